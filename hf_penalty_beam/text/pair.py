"""A source with its translation."""

from typing import NamedTuple


class Pair(NamedTuple):
    """A source text and its translation, the target."""

    source: str
    target: str
