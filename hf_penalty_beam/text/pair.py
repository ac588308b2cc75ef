"""A source with its translation."""

from typing import NamedTuple


class Pair(NamedTuple):
    """A source text and its translation.

    Args:
        source (`str`): The text that was translated.
        target (`str`): Its translation.
    """

    source: str
    target: str
