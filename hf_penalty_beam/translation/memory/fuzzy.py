"""An inverted index that finds the stored sources most similar to a new one.

A source's terms are its tokens and bigrams, weighted by their rarity. A look-up reads the posting
lists of the rarest terms up to a fixed total length, so its time hardly grows with the memory.
"""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...utils.cached import cached_property

Ids = NDArray[np.int32]

_MAX_POSTINGS, _MAX_CANDIDATES = 4000, 64
_MIN_BITS, _MAX_BITS = 16, 23  # The size of a term's hash.
_CHUNK = 50_000  # Rows whose terms are in memory at once.
_LOW_BITS = (1 << 32) - 1
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Rows(NamedTuple):
    """Lists of ids in one flat array, with the offset at which each starts."""

    ids: Ids
    starts: NDArray[np.int64]

    @classmethod
    def of(cls, rows: Iterable[Sequence[int]]) -> "Rows":
        growing = RowsBuilder()
        for row in rows:
            growing.append(row)
        return growing.rows()

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def row(self, index: int) -> Ids:
        return self.ids[self.starts[index] : self.starts[index + 1]]

    def select(self, indices: NDArray[np.integer]) -> "Rows":
        firsts = self.starts[indices]
        sizes = self.starts[indices + 1] - firsts
        return Rows(self.ids[_ranges(firsts, sizes)], np.append(0, sizes.cumsum()))

    def terms(self, bits: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The hash of each distinct term of each row, ascending, and that row."""
        owners = np.repeat(np.arange(self.size), self.starts[1:] - self.starts[:-1])
        ids = self.ids.astype(np.int64) + 2
        before = np.ones(len(ids) + 1, np.int64)
        before[1:] = ids
        before[self.starts] = 1
        terms = np.concatenate([ids, before[:-1] << 32 | ids]).view(np.uint64)
        hashes = (terms * _HASH_MULTIPLIER >> np.uint64(64 - bits)).view(np.int64)
        packed = np.sort(hashes << 32 | np.concatenate([owners, owners]))
        packed = np.concatenate([packed[:1], packed[1:][packed[1:] != packed[:-1]]])
        return packed >> 32, packed & _LOW_BITS


class RowsBuilder:
    """Builds `Rows` by appending, at four bytes an id."""

    def __init__(self) -> None:
        self.ids, self.starts = array("i"), array("q", [0])

    def append(self, row: Sequence[int]) -> None:
        self.ids.extend(row)
        self.starts.append(len(self.ids))

    def rows(self) -> Rows:
        return Rows(np.asarray(self.ids), np.asarray(self.starts))


@dataclass(frozen=True)
class FuzzyIndex:
    sources: Rows
    postings: Rows  # For each hash of a term, the sources that have it.

    @classmethod
    def build(cls, sources: Rows) -> "FuzzyIndex":
        bits = min(_MAX_BITS, max(_MIN_BITS, len(sources.ids).bit_length() + 2))

        def chunks() -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
            for first in range(0, sources.size, _CHUNK):
                some = sources.select(np.arange(first, min(first + _CHUNK, sources.size)))
                hashes, owners = some.terms(bits)
                yield hashes, owners + first

        # A counting sort, which needs no memory beyond its result.
        starts = np.zeros((1 << bits) + 1, np.int64)
        for hashes, _ in chunks():
            distinct, sizes = np.unique(hashes, return_counts=True)
            starts[distinct + 1] += sizes
        starts = starts.cumsum()
        postings, ends = np.zeros(starts[-1], np.int32), starts.copy()
        for hashes, owners in chunks():
            distinct, sizes = np.unique(hashes, return_counts=True)
            postings[_ranges(ends[distinct], sizes)] = owners
            ends[distinct] += sizes
        return cls(sources, Rows(postings, starts))

    def nearest(self, source: Sequence[int], count: int) -> tuple[list[int], list[float]]:
        """Up to `count` rows, with Dice's coefficient of their terms and those of `source`.

        Each chosen row halves the weights of its terms, so that later rows cover the rest of `source`.
        """
        terms, _ = Rows.of([source]).terms(self._bits)
        weights = self._weights(terms)
        rows = self._candidates(terms, weights)
        if not len(rows):
            return [], []
        theirs, owners = self.sources.select(rows).terms(self._bits)
        places = terms.searchsorted(theirs).clip(max=len(terms) - 1)
        is_shared = terms[places] == theirs
        shares = np.zeros((len(rows), len(terms)))
        shares[owners[is_shared], places[is_shared]] = 1
        scales = 2 / (weights.sum() + np.bincount(owners, self._weights(theirs), len(rows)))
        scaled, discounts, chosen = shares * scales[:, None], 1 - shares / 2, []
        similarities = scaled @ weights
        for _ in range(min(count, len(rows))):
            chosen.append(best := scaled.dot(weights).argmax())
            scaled[best] = -1
            weights *= discounts[best]
        return rows[chosen].tolist(), similarities[chosen].clip(max=1).tolist()

    def novelty(self, sources: Sequence[Sequence[int]]) -> NDArray[np.float64]:
        """Each source's share of unseen terms, minus the share expected of text like the memory's."""
        terms, owners = Rows.of(sources).terms(self._bits)
        new, every = (
            np.bincount(owners, one, len(sources)) for one in (self._frequencies(terms) == 0, None)
        )
        return new / every.clip(1) - self._usual_novelty

    @cached_property
    def _usual_novelty(self) -> float:
        """The Good-Turing estimate: the share of terms that occur only once."""
        singles = np.count_nonzero(np.diff(self.postings.starts) == 1)
        return singles / max(1, len(self.postings.ids))

    @property
    def _bits(self) -> int:
        return self.postings.size.bit_length() - 1

    def _frequencies(self, terms: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.postings.starts[terms + 1] - self.postings.starts[terms]

    def _weights(self, terms: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.log1p(max(1, self.sources.size) / self._frequencies(terms).clip(1))

    def _candidates(
        self, terms: NDArray[np.int64], weights: NDArray[np.float64]
    ) -> NDArray[np.int64]:
        """The rows that are worth scoring exactly. The newest come first, so that they win ties."""
        order = np.argsort(-weights, kind="stable")
        sizes = self._frequencies(terms[order])
        sizes = sizes.clip(0, (_MAX_POSTINGS - sizes.cumsum() + sizes).clip(0))
        found = self.postings.ids[_ranges(self.postings.starts[terms[order] + 1] - sizes, sizes)]
        # Sorting numbers is many times as fast as `argsort`, so each row carries its term's index.
        packed = np.sort(found.astype(np.int64) << 32 | np.repeat(order, sizes))
        found = packed >> 32
        (firsts,) = np.diff(found, prepend=-1).nonzero()
        rows = found[firsts]
        lengths = self.sources.starts[rows + 1] - self.sources.starts[rows]
        shared = np.add.reduceat(weights[packed & _LOW_BITS], firsts) / (len(terms) + 2 * lengths)
        if len(rows) > _MAX_CANDIDATES:
            (best,) = np.nonzero(shared >= np.partition(shared, -_MAX_CANDIDATES)[-_MAX_CANDIDATES])
            rows = rows[np.sort(best[shared[best].argsort(kind="stable")[-_MAX_CANDIDATES:]])]
        return rows[::-1]


def _ranges(firsts: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """`arange(first, first + size)` for each first and size, concatenated."""
    return np.repeat(firsts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
