"""The results that users get: a translation, its alternatives and its explanation."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from .message import Code, Message
from .pair import Pair


class Alternative(NamedTuple):
    """One of the n best translations of a text.

    Args:
        text (`str`): The translation.
        score (`float` or `None`): Its score, as in `Translation`.
        codes (`tuple[Code, ...]`, *optional*, defaults to `()`): Its codes, as in `Translation`.
        flags (`tuple[str, ...]`, *optional*, defaults to `()`): Its flags, as in `Translation`.
    """

    text: str
    score: float | None
    codes: tuple[Code, ...] = ()
    flags: tuple[str, ...] = ()


class TokenScore(NamedTuple):
    """How one output token was scored.

    Args:
        text (`str`): The token.
        log_probability (`float`): The model's own log-probability for the token.
        charges (`dict[str, float]`): What each scorer added to that, by the scorer's name and
            before the scores were renormalised. A penalty is negative.
    """

    text: str
    log_probability: float
    charges: dict[str, float]


class Explanation(NamedTuple):
    """How one sentence was translated.

    Args:
        source (`str`): The sentence as the model read it, with placeholders such as `X1`.
        output (`str`): The translation as the model wrote it, with the same placeholders.
        tokens (`list[TokenScore]`): The scores of each output token.
        alignment (`list[tuple[int, int]]`): Pairs `(i, j)`: the model attended most to
            `source_words[i]` while it wrote `output_words[j]`.
        source_words (`list[str]`): The words of `source`.
        output_words (`list[str]`): The words of `output`.
    """

    source: str
    output: str
    tokens: list[TokenScore]
    alignment: list[tuple[int, int]]
    source_words: list[str]
    output_words: list[str]


@dataclass(frozen=True)
class Translation:
    """A finished translation, with what is known of its quality.

    Args:
        source (`str`): The text that was translated.
        text (`str`): The translation.
        score (`float` or `None`): The mean log-probability of a token after penalties and
            rescoring, averaged over sentences. Nearer 0 is better. `None` if our search did not run.
        flags (`tuple[str, ...]`): Why a person should check it, such as `"numbers"` or `"looped"`.
        codes (`tuple[Code, ...]`, *optional*, defaults to `()`): For a message from a document,
            the range of `text` to which each of the source's inline codes has moved.
        risk (`float`, *optional*, defaults to `0.0`): From 0 to 1, higher for a flagged or unsure
            translation. It is an order in which to review, not a probability.
        origin (`str`, *optional*, defaults to `"search"`): `"search"`, or `"memory"` for an exact
            match in a translation memory.
        alternatives (`tuple[Alternative, ...]`, *optional*, defaults to `()`): The n best
            translations, starting with this one. Filled by `stream(texts, alternatives=n)`.
        explanation (`tuple[Explanation, ...]`, *optional*, defaults to `()`): One for each
            sentence. Filled by `stream(texts, explain=True)`.
        matches (`tuple[Pair, ...]`, *optional*, defaults to `()`): The memory's pairs that it came
            from or that steered it.
    """

    source: str
    text: str
    score: float | None
    flags: tuple[str, ...]
    codes: tuple[Code, ...] = ()
    risk: float = 0.0
    origin: Literal["search", "memory"] = "search"
    alternatives: tuple[Alternative, ...] = ()
    explanation: tuple[Explanation, ...] = ()
    matches: tuple[Pair, ...] = ()

    @property
    def message(self) -> Message:
        """The translation together with its inline codes."""
        return Message(self.text, self.codes)
