"""Pairs, indexed for one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..corpus import Pair
from ..scorers.source import Source
from .cache import Arrays
from .exact import ExactIndex
from .near import Ids, NearIndex, Rows


class NearMatch(NamedTuple):
    similarity: float
    source: Ids  # Its text alone.
    target: Ids  # From the start token to the end token.


def text_ids(source: Source) -> list[list[int]]:
    """Each row without its padding, prompt and special tokens."""
    rows = zip(source.ids.numpy(force=True), source.is_text.numpy(force=True), strict=True)
    return [ids[is_text].tolist() for ids, is_text in rows]


@dataclass(frozen=True, eq=False)
class Prepared:
    pairs: Sequence[Pair]
    exact: ExactIndex
    near: NearIndex
    targets: Rows  # One for each of `near.sources`.

    def nearest(self, source: Sequence[int], count: int) -> list[NearMatch]:
        rows, similarities = self.near.nearest(source, count)
        return [
            NearMatch(similarity, self.near.sources.row(row), self.targets.row(row))
            for row, similarity in zip(rows, similarities, strict=True)
        ]

    def to_arrays(self) -> Arrays:
        """All but the pairs' text, which the user's own file has."""
        parts: dict[str, Any] = {"exact": vars(self.exact), "targets": self.targets._asdict()}
        parts |= {name: getattr(self.near, name)._asdict() for name in ("sources", "postings")}
        return {
            f"{part}.{name}": np.ascontiguousarray(values)
            for part, arrays in parts.items()
            for name, values in arrays.items()
        }

    @classmethod
    def from_arrays(cls, pairs: Sequence[Pair], arrays: Arrays) -> "Prepared":
        exact = ExactIndex(*(arrays[f"exact.{name}"] for name in ("units", "hashes", "owners")))
        sources, postings, targets = (
            Rows(arrays[f"{part}.ids"], arrays[f"{part}.starts"])
            for part in ("sources", "postings", "targets")
        )
        return cls(pairs, exact, NearIndex(sources, postings), targets)
