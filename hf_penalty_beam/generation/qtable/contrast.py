"""The default Q-table: what to add to a model's logits, so that it expects what references take.

It is a logistic regression on top of the model, with a weight for each state and action. Chunks are
read once: each weight keeps its value and how sure that is, as the prior for the next chunk.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .states import TOKEN_BITS, Kind, state
from .table import Entries

_PRIOR_PRECISION = 1.5
_SWEEPS = 2
# Smaller probabilities and values would only take room and time.
_UNLIKELY, _NEGLIGIBLE = 0.01, 0.1
# What came up only once could spell out a line of the corpus, so a table to share leaves it out.
_FEWEST_SIGHTINGS = 2
_MOST_WEIGHTS = 4_000_000  # Of one kind, while learning.
_WEIGHT = np.dtype([("value", "f4"), ("precision", "f4"), ("sightings", "f4")])


class Steps(NamedTuple):
    """Tokens of references, one in each row."""

    pair: NDArray[np.int64]  # The number of the pair that it is in.
    states: NDArray[np.int64]  # One for each `Kind`; those of the source only if attention shows.
    actions: NDArray[np.int64]  # The reference's token, and then the model's other guesses.
    probabilities: NDArray[np.float32]  # Of `actions`.

    def select(self, rows: NDArray[np.bool_]) -> "Steps":
        return Steps._make(column[rows] for column in self)


class _Weights:
    """Those of one kind of state, in the order of their keys."""

    def __init__(self, kind: Kind) -> None:
        self.kind, self.keys, self.table = kind, np.zeros(0, np.int64), np.zeros(0, _WEIGHT)

    def find(
        self, states: NDArray[np.int64], actions: NDArray[np.int64]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The places of the distinct pairs, new ones included, and which of those each pair is."""
        keys, which = np.unique(
            (states - state(self.kind, 0)) << TOKEN_BITS | actions, return_inverse=True
        )
        places = np.searchsorted(self.keys, keys)
        new = places == np.searchsorted(self.keys, keys, "right")
        self.keys = np.insert(self.keys, places[new], keys[new])
        self.table = np.insert(self.table, places[new], np.array((0, _PRIOR_PRECISION, 0), _WEIGHT))
        return places + new.cumsum() - new, which

    def forget_the_weakest(self) -> None:
        if len(self.keys) > _MOST_WEIGHTS:
            evidence = self.table["value"] ** 2 * self.table["precision"]
            kept = evidence > np.partition(evidence, -_MOST_WEIGHTS // 2)[-_MOST_WEIGHTS // 2]
            self.keys, self.table = self.keys[kept], self.table[kept]

    def entries(self, sightings: int) -> Entries:
        values = self.table["value"]
        kept = (np.abs(values) >= _NEGLIGIBLE) & (self.table["sightings"] >= sightings)
        tokens, actions = np.divmod(self.keys[kept], 1 << TOKEN_BITS)
        return state(self.kind, 0) + tokens, actions, values[kept]


def _learn(kinds: Sequence[_Weights], steps: Steps) -> None:
    likely = steps.probabilities >= _UNLIKELY
    likely[:, 0] = True
    rows, ranks = np.nonzero(likely)
    actions, odds = steps.actions[rows, ranks], steps.probabilities[rows, ranks].astype(float)
    others = np.maximum(1e-4, 1 - np.bincount(rows, odds))

    found = [weights.find(steps.states[rows, weights.kind], actions) for weights in kinds]
    priors = [weights.table[places] for weights, (places, _) in zip(kinds, found, strict=True)]
    for prior, (_, which) in zip(priors, found, strict=True):
        odds *= np.exp(prior["value"])[which]
    for _ in range(_SWEEPS):
        for weights, prior, (places, which) in zip(kinds, priors, found, strict=True):
            chances = odds / (np.bincount(rows, odds) + others)[rows]
            taken, expected = np.bincount(which, ranks == 0), np.bincount(which, chances)
            own = weights.table[places]
            pull = prior["precision"] * (own["value"] - prior["value"])
            # Newton's step, shortened: weights that share a step move at once.
            change = ((taken - expected - pull) / (expected + prior["precision"])).clip(-1, 1)
            odds *= np.exp(change)[which]
            own["value"] += change
            own["precision"] = prior["precision"] + np.bincount(which, chances * (1 - chances))
            own["sightings"] = prior["sightings"] + np.bincount(which)
            weights.table[places] = own


def contrasts(
    chunks: Iterable[Steps], kinds: Sequence[Kind] = tuple(Kind), private: bool = False
) -> list[Entries]:
    """The entries of each of `kinds`, in ascending order. A `private` table keeps the rare ones too."""
    learned = [_Weights(kind) for kind in kinds]
    for steps in chunks:
        if len(steps.pair):
            _learn([one for one in learned if one.kind < steps.states.shape[1]], steps)
        for weights in learned:
            weights.forget_the_weakest()
    return [weights.entries(1 if private else _FEWEST_SIGHTINGS) for weights in learned]
