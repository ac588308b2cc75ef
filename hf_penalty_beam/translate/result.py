"""A finished translation."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Translation:
    """`score` is the mean over the line's pieces, or None if our search scored none.

    `flags` say why a person should check it: looped, short, untranslated, numbers (one is missing),
    placeholders (one was put back by guess) or cut (it reached the model's window).
    """

    source: str
    text: str
    score: float | None
    flags: tuple[str, ...]


Translate = Callable[[Iterable[str]], Iterator[Translation]]
