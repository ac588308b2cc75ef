"""One row of a batch: what the model reads, and what it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...models.families.family import Languages, Terms
from ...models.prompts import Prompting
from ...text.segmenting.segment import Phrase, Segment


@dataclass(frozen=True, eq=False)
class Request:
    """`generate` is given ids alone, so its requests have only the first four fields."""

    text: str  # As the model reads it, with placeholders and without the prompt.
    ids: list[int]  # The model's whole input.
    span: range  # The ids that spell `text`.
    languages: Languages
    segment: Segment | None = None
    index: int | None = None  # Which of the caller's texts it is part of, counted from 0.
    original: str = ""  # That text.
    phrases: tuple[Phrase, ...] = ()  # What the output must have, by offsets in `text`.
    matches: tuple[Any, ...] = ()  # Its fuzzy matches in a memory.
    unaided: bool = False  # The memory must not steer it.

    @classmethod
    def of(
        cls, prompting: Prompting, texts: Sequence[str], terms: Sequence[Terms] | None = None
    ) -> list["Request"]:
        """Each text's glossary `terms` go into its prompt, if the model has a place for them."""
        rows = zip(texts, prompting.encode_with_spans(texts, terms), strict=True)
        return [cls(text, ids, span, prompting.languages) for text, (ids, span) in rows]
