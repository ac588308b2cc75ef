"""Learns the paper's Q-table from a model's outputs and their references, sparsely and in chunks.

A sequence is a sentence's ids from the decoder's start token to the end token.
"""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...utils.errors import PenaltyBeamError

TokenIds = Sequence[int]

_CHUNK = 50_000
_HASH_BITS = 46  # The rest of the 64 bits hold the sentence's index.


class _Sequences:
    """Many sequences in one flat array."""

    def __init__(self, sequences: Sequence[TokenIds]) -> None:
        lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
        self.steps = lengths - 1
        self.ids = np.fromiter(chain.from_iterable(sequences), np.int32, int(lengths.sum()))
        self.sentence = np.repeat(np.arange(len(sequences)), lengths)

    def transitions(self, reward: NDArray[Any], size: int) -> sparse.csr_array:
        """For each (previous token, token), the summed `reward` of the sequences that contain it."""
        inside = self.sentence[1:] == self.sentence[:-1]
        places = self.ids[:-1][inside], self.ids[1:][inside]
        values = reward.astype(np.float32)[self.sentence[1:][inside]]
        return sparse.csr_array((values, places), shape=(size, size))

    def ngrams(self, order: int) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        """Sorted keys of (sentence, n-gram) without the start and end tokens, and their counts."""
        count = max(0, len(self.ids) - order - 1)
        hashes = np.zeros(count, np.uint64)
        for offset in range(1, order + 1):
            hashes += self.ids[offset : offset + count].astype(np.uint64) + np.uint64(1)
            hashes *= np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> np.uint64(31)
        sentence = self.sentence[:count]
        keys = sentence.astype(np.uint64) << np.uint64(_HASH_BITS) | hashes >> np.uint64(
            64 - _HASH_BITS
        )
        return np.unique(keys[sentence == self.sentence[order + 1 :]], return_counts=True)


def sentence_bleu(outputs: _Sequences, references: _Sequences) -> NDArray[np.float64]:
    """sacrebleu's sentence BLEU over token ids, from 0 to 1, for a whole chunk at once."""
    length, reference_length = outputs.steps - 1, references.steps - 1
    logs, orders, halvings = np.zeros((3, len(length)))
    matched = np.zeros(len(length), bool)
    for order in range(1, 5):
        keys, counts = outputs.ngrams(order)
        reference_keys, reference_counts = references.ngrams(order)
        _, in_output, in_reference = np.intersect1d(keys, reference_keys, True, return_indices=True)
        sentences = (keys[in_output] >> np.uint64(_HASH_BITS)).astype(np.int64)
        clipped = np.minimum(counts[in_output], reference_counts[in_reference])
        matches = np.bincount(sentences, clipped, len(length))
        total = np.maximum(0, length - order + 1)
        matched |= matches > 0
        halvings += matches == 0
        precision = np.where(matches > 0, matches, 0.5**halvings) / np.maximum(1, total)
        logs += np.log(precision) * (total > 0)
        orders += total > 0
    brevity = np.minimum(0, 1 - reference_length / np.maximum(1, length))
    return np.exp(brevity + logs / np.maximum(1, orders)) * matched


def rewards(pairs: Iterable[tuple[TokenIds, TokenIds]], size: int, form: str) -> sparse.csr_array:
    """The reward of each (state, action), from (output, reference) sequences, as a CSR array.

    - `published`: each step of a reference earns `BLEU / length`, and each of the output loses it.
    - `inverse`: the same with `1 - BLEU`, so that the worst outputs teach most.
    """
    remaining = iter(pairs)
    gained, lost = (sparse.csr_array((size, size), dtype=np.float32) for _ in range(2))
    while chunk := list(islice(remaining, _CHUNK)):
        outputs, references = (_Sequences(side) for side in zip(*chunk, strict=True))
        score = sentence_bleu(outputs, references)
        score = score if form == "published" else 1 - score
        gained += references.transitions(score / references.steps, size)
        lost += outputs.transitions(score / outputs.steps, size)
    # Keep the entry of a transition whose rewards cancel exactly: its next state still has a value.
    gained.data *= 1 + np.finfo(np.float32).eps
    return gained - lost


def check_gamma(gamma: float) -> None:
    if not 0 <= gamma < 1:
        raise PenaltyBeamError(f"gamma must be at least 0 and below 1, not {gamma}.")


def solve(reward: sparse.csr_array, end: int, gamma: float) -> sparse.csr_array:
    """The fixed point of `Q(s, a) = R(s, a) + γ · max Q(a, ·)`, by value iteration.

    The token `end` is terminal, and an action with no entry is worth 0.
    """
    size, sizes = reward.shape[0], np.diff(reward.indptr)
    filled = np.flatnonzero(sizes)
    floor = np.where(sizes < size, 0, -np.inf).astype(np.float32)
    best, q = np.zeros(size, np.float32), reward.data.astype(np.float32)
    while gamma and len(filled):
        previous, best = best, floor.copy()
        best[filled] = np.maximum(floor[filled], np.maximum.reduceat(q, reward.indptr[filled]))
        best[end] = 0
        if np.abs(best - previous).max() <= 1e-6 * np.abs(best).max():
            break
        q = (gamma * best)[reward.indices]
        q += reward.data
    return sparse.csr_array((q, reward.indices, reward.indptr), shape=reward.shape)
