"""Pairs, indexed for one model."""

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

_STEERING = 0.4
_ROWS = "sources", "postings"


class FuzzyMatch(NamedTuple):
    similarity: float
    source: Ids  # Its text alone.
    target: Ids  # From the start token to the end token.
    pair: Pair | None = None  # The stored pair that it is a segment of.
    # These two are for `meaning.py`.
    changes: Sequence[
        range
    ] = ()  # The new source's ids that differ, if they are few. One may be empty.
    shifts: np.ndarray | None = None  # For each token of `target` but the start token.

    @property
    def steers(self) -> bool:
        """Whether it is like enough to lend its sentence, and not only a word or two."""
        return self.similarity >= _STEERING or bool(self.changes)


def text_places(request: Request, table: TokenTable) -> list[int]:
    """Where its ids are neither the prompt nor special tokens."""
    last = len(table.texts) - 1
    return [at for at in request.span if table.texts[min(request.ids[at], last)]]


def text_ids(request: Request, table: TokenTable) -> list[int]:
    return [request.ids[at] for at in text_places(request, table)]


@dataclass(frozen=True, eq=False)
class Prepared:
    pairs: Sequence[Pair]
    exact: ExactIndex
    fuzzy: FuzzyIndex
    targets: Rows  # One for each of `fuzzy.sources`.
    owners: Ids | None  # The number of the pair that each of those is from.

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
        """All but the pairs' text, which the user's own file has."""
        parts: dict[str, Any] = {name: getattr(self.fuzzy, name)._asdict() for name in _ROWS}
        parts["exact"] = vars(self.exact)
        parts["targets"] = self.targets._asdict() | {"owners": self.owners}
        return {
            f"{part}.{name}": np.ascontiguousarray(values)
            for part, arrays in parts.items()
            for name, values in arrays.items()
        }

    @classmethod
    def from_arrays(cls, pairs: Sequence[Pair], arrays: Arrays) -> "Prepared":
        exact = ExactIndex(*(arrays[f"exact.{name}"] for name in ("units", "hashes", "owners")))
        sources, postings, targets = (
            Rows(arrays[f"{part}.ids"], arrays[f"{part}.starts"]) for part in (*_ROWS, "targets")
        )
        owners = arrays.get("targets.owners")  # The format lets an entry leave them out.
        return cls(pairs, exact, FuzzyIndex(sources, postings), targets, owners)
