"""A memory's pairs with their exact and fuzzy indexes, for one model's tokenizer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...generation.scorers.request import Request
from ...models.vocabulary import TokenTable
from ...text.pair import Pair
from .cache import Arrays
from .exact import ExactIndex
from .fuzzy import FuzzyIndex, Ids, Rows

_STEERING_SIMILARITY = 0.4


class FuzzyMatch(NamedTuple):
    """A stored segment that is similar to a new one."""

    similarity: float
    source: Ids  # Without the prompt and special tokens.
    target: Ids  # From the start token to the end token.
    pair: Pair | None = None  # The stored pair that the segment is from.
    # `MeaningGuard` sets these two. `changes` has the ranges of the new source's ids that differ
    # from `source`, if there are few. A deletion is an empty range.
    changes: Sequence[range] = ()
    shifts: np.ndarray | None = None  # For each token of `target` but the start token.

    @property
    def steers(self) -> bool:
        """Whether the match is close enough to shape the whole output, and not just a word or two."""
        return self.similarity >= _STEERING_SIMILARITY or bool(self.changes)


def text_positions(request: Request, table: TokenTable) -> list[int]:
    """The positions in `request.ids` that are neither the prompt nor special tokens."""
    last = len(table.texts) - 1
    return [at for at in request.span if table.texts[min(request.ids[at], last)]]


def text_ids(request: Request, table: TokenTable) -> list[int]:
    return [request.ids[at] for at in text_positions(request, table)]


@dataclass(frozen=True, eq=False)
class IndexedPairs:
    pairs: Sequence[Pair]
    exact: ExactIndex
    fuzzy: FuzzyIndex
    targets: Rows  # One for each of `fuzzy.sources`.
    owners: Ids | None  # For each of those, the index of its pair.

    def nearest(self, source: Sequence[int], count: int) -> list[FuzzyMatch]:
        return [
            FuzzyMatch(
                similarity,
                self.fuzzy.sources.row(row),
                self.targets.row(row),
                None if self.owners is None else self.pairs[self.owners[row]],
            )
            for row, similarity in zip(*self.fuzzy.nearest(source, count), strict=True)
        ]

    def to_arrays(self) -> Arrays:
        """The cache's format. It omits the pairs' text, which the user's own file has."""
        parts: dict[str, dict[str, Any]] = {
            "sources": self.fuzzy.sources._asdict(),
            "postings": self.fuzzy.postings._asdict(),
            "exact": vars(self.exact),
            "targets": self.targets._asdict() | {"owners": self.owners},
        }
        return {
            f"{part}.{name}": np.ascontiguousarray(values)
            for part, arrays in parts.items()
            for name, values in arrays.items()
        }

    @classmethod
    def from_arrays(cls, pairs: Sequence[Pair], arrays: Arrays) -> "IndexedPairs":
        exact = ExactIndex(*(arrays[f"exact.{name}"] for name in ("units", "hashes", "owners")))
        sources, postings, targets = (
            Rows(arrays[f"{part}.ids"], arrays[f"{part}.starts"])
            for part in ("sources", "postings", "targets")
        )
        owners = arrays.get("targets.owners")  # Optional in the cache's format.
        return cls(pairs, exact, FuzzyIndex(sources, postings), targets, owners)
