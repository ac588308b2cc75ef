"""A finished translation."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .message import Code, Message
from .pair import Pair


class Alternative(NamedTuple):
    text: str
    score: float | None
    codes: tuple[Code, ...] = ()


class TokenScore(NamedTuple):
    text: str
    log_probability: float  # The model's own.
    charges: dict[str, float]  # What each scorer added to that, before rows were normalised again.


class Explanation(NamedTuple):
    """Of one segment. Its texts are as the model read and wrote them, with placeholders."""

    source: str
    output: str
    tokens: list[TokenScore]
    alignment: list[tuple[int, int]]  # Pairs of a word of `source` and one of `output`, by number.
    source_words: list[str]
    output_words: list[str]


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
    origin: Literal["search", "memory"] = "search"
    alternatives: tuple[Alternative, ...] = ()  # On request. The first is `text` itself.
    explanation: tuple[Explanation, ...] = ()  # On request, for each segment.
    matches: tuple[Pair, ...] = ()  # The stored pairs that it came from, or that steered it.

    @property
    def message(self) -> Message:
        return Message(self.text, self.codes)


Translate = Callable[[Iterable[str]], Iterator[Translation]]
