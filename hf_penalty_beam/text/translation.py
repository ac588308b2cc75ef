"""A finished translation."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from .message import Code, Message


@dataclass(frozen=True)
class Translation:
    """`score` is the mean over the message's segments, or None if our search scored none.

    `flags` say why a person should check it, and `risk`, from 0 to 1, how likely it is to be bad.
    """

    source: str
    text: str
    score: float | None
    flags: tuple[str, ...]
    codes: tuple[Code, ...] = ()  # Where each of the message's codes has gone.
    risk: float = 0.0

    @property
    def message(self) -> Message:
        return Message(self.text, self.codes)


Translate = Callable[[Iterable[str]], Iterator[Translation]]
