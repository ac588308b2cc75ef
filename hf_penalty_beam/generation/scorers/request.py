"""One row of a batch: the model's input, and the text that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...models.families.family import Languages
from ...models.prompt_formats import NO_HINTS, Hints
from ...models.prompts import Prompting
from ...text.segmenting.segment import Phrase, Segment


@dataclass(frozen=True, eq=False)
class Request:
    """One sentence to translate. Inside `generate`, which gets only ids, just four fields are set."""

    text: str  # As the model reads it, with placeholders and without the prompt.
    ids: list[int]  # The model's whole input.
    span: range  # The ids that spell `text`.
    languages: Languages
    segment: Segment | None = None
    index: int | None = None  # Which of the caller's texts it is part of, counted from 0.
    original: str = ""  # That whole text.
    phrases: tuple[Phrase, ...] = ()  # What the output must contain, with offsets in `text`.
    matches: tuple[Any, ...] = ()  # Its fuzzy matches in the translation memory.
    ignores_memory: bool = False  # Search without the memory's steering.
    hints: Hints = NO_HINTS  # What its prompt has beside `text`.

    @classmethod
    def of(
        cls, prompting: Prompting, texts: Sequence[str], hints: Sequence[Hints] | None = None
    ) -> list["Request"]:
        """A request for each text. Its `hints` go into the prompt, if the model takes them."""
        rows = zip(texts, prompting.encode_with_spans(texts, hints), strict=True)
        return [cls(text, ids, span, prompting.languages) for text, (ids, span) in rows]
