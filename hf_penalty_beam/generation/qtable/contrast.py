"""Learns the default Q-table: logit offsets that make the model predict the references' tokens.

It is a logistic regression on top of the model, with a weight for each state and action. Each chunk of
data is read once: a weight's value and precision so far are the Gaussian prior for the next chunk.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .states import TOKEN_BITS, StateKind, state
from .table import Entries

_PRIOR_PRECISION = 1.5
_SWEEPS = 2
# Smaller probabilities and values are dropped, to save memory and time.
_MIN_PROBABILITY, _MIN_VALUE = 0.01, 0.1
# Entries seen only once could spell out a line of the corpus, so a shareable table leaves them out.
_MIN_COUNT = 2
_MAX_WEIGHTS = 4_000_000  # For each kind of state, while learning.
_WEIGHT_DTYPE = np.dtype([("value", "f4"), ("precision", "f4"), ("count", "f4")])


class ReferenceSteps(NamedTuple):
    """The model's predictions along references, with one row for each reference token."""

    pair: NDArray[np.int64]  # The index of the token's pair.
    states: NDArray[np.int64]  # A column for each `StateKind`. Source states need alignment heads.
    actions: NDArray[np.int64]  # The reference's token, then the model's other top tokens.
    probabilities: NDArray[np.float32]  # Of `actions`.

    def select(self, rows: NDArray[np.bool_]) -> "ReferenceSteps":
        return ReferenceSteps._make(column[rows] for column in self)


class _Weights:
    """The weights for one kind of state, sorted by their (state, action) keys."""

    def __init__(self, kind: StateKind) -> None:
        self.kind, self.keys, self.table = kind, np.zeros(0, np.int64), np.zeros(0, _WEIGHT_DTYPE)

    def find(
        self, states: NDArray[np.int64], actions: NDArray[np.int64]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The table indices of the distinct (state, action) keys, adding new ones; and each input's key."""
        keys, inverse = np.unique(
            (states - state(self.kind, 0)) << TOKEN_BITS | actions, return_inverse=True
        )
        indices = np.searchsorted(self.keys, keys)
        new = indices == np.searchsorted(self.keys, keys, "right")
        self.keys = np.insert(self.keys, indices[new], keys[new])
        self.table = np.insert(
            self.table, indices[new], np.array((0, _PRIOR_PRECISION, 0), _WEIGHT_DTYPE)
        )
        return indices + new.cumsum() - new, inverse

    def drop_weakest(self) -> None:
        if len(self.keys) > _MAX_WEIGHTS:
            evidence = self.table["value"] ** 2 * self.table["precision"]
            kept = evidence > np.partition(evidence, -_MAX_WEIGHTS // 2)[-_MAX_WEIGHTS // 2]
            self.keys, self.table = self.keys[kept], self.table[kept]

    def entries(self, min_count: int) -> Entries:
        values = self.table["value"]
        kept = (np.abs(values) >= _MIN_VALUE) & (self.table["count"] >= min_count)
        tokens, actions = np.divmod(self.keys[kept], 1 << TOKEN_BITS)
        return state(self.kind, 0) + tokens, actions, values[kept]


def _learn(kinds: Sequence[_Weights], steps: ReferenceSteps) -> None:
    """Update the weights from one chunk, one kind of state at a time."""
    likely = steps.probabilities >= _MIN_PROBABILITY
    likely[:, 0] = True
    rows, ranks = np.nonzero(likely)
    actions, odds = steps.actions[rows, ranks], steps.probabilities[rows, ranks].astype(float)
    other_mass = np.maximum(1e-4, 1 - np.bincount(rows, odds))

    found = [weights.find(steps.states[rows, weights.kind], actions) for weights in kinds]
    priors = [weights.table[indices] for weights, (indices, _) in zip(kinds, found, strict=True)]
    for prior, (_, inverse) in zip(priors, found, strict=True):
        odds *= np.exp(prior["value"])[inverse]
    for _ in range(_SWEEPS):
        for weights, prior, (indices, inverse) in zip(kinds, priors, found, strict=True):
            probs = odds / (np.bincount(rows, odds) + other_mass)[rows]
            observed, expected = np.bincount(inverse, ranks == 0), np.bincount(inverse, probs)
            current = weights.table[indices]
            shrinkage = prior["precision"] * (current["value"] - prior["value"])
            # A damped Newton step, since the weights of one row all move at once.
            change = ((observed - expected - shrinkage) / (expected + prior["precision"])).clip(
                -1, 1
            )
            odds *= np.exp(change)[inverse]
            current["value"] += change
            current["precision"] = prior["precision"] + np.bincount(inverse, probs * (1 - probs))
            current["count"] = prior["count"] + np.bincount(inverse)
            weights.table[indices] = current


def learn_contrast(
    chunks: Iterable[ReferenceSteps],
    kinds: Sequence[StateKind] = tuple(StateKind),
    private: bool = False,
) -> list[Entries]:
    """Learn the sorted entries for each of `kinds`. A `private` table also keeps those seen only once."""
    learned = [_Weights(kind) for kind in kinds]
    for steps in chunks:
        if len(steps.pair):
            _learn([one for one in learned if one.kind < steps.states.shape[1]], steps)
        for weights in learned:
            weights.drop_weakest()
    return [weights.entries(1 if private else _MIN_COUNT) for weights in learned]
