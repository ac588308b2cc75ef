"""Find the source text in ids that the caller has encoded, by matching them against a prompt.

Matching is done on the ids' bytes, where a control token is its id between the bytes 0 and 1.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ..utils.cached import cached_property
from ..utils.errors import PenaltyBeamError
from ..utils.languages import parse_language
from . import template
from .families.family import Family, Languages
from .vocabulary import vocabulary_of

_PART = re.compile(rf"{template.FIELD.pattern}|\s+|(?:(?!{template.FIELD.pattern})\S)+")


class FoundSource(NamedTuple):
    text: str
    span: range  # The positions of its ids.
    languages: Languages  # The languages that the prompt names.


class SourceFinder:
    """Matches `prompt`, or else the family's default. `languages` are those known in advance."""

    def __init__(
        self, family: Family, prompt: template.Prompt | None, languages: Languages
    ) -> None:
        self.family, self.languages = family, languages
        self.prompts = family.prompt_format.prompts(languages) if prompt is None else [prompt]
        self.vocabulary = vocabulary_of(family.tokenizer)

    def find(self, ids: Sequence[int], is_required: bool) -> FoundSource:
        """Locate the source. If no prompt matches, an encoder's whole input is it, unless `is_required`."""
        table, pieces = self.vocabulary.source, self._to_bytes(ids)
        named, prefix = self.family.read_prompt(table.join(ids))
        patterns = [self._pattern(prefix, "")] if prefix else self._patterns
        for pattern in patterns:
            # Take the last match: in a conversation, the earlier turns are examples.
            if matches := list(pattern.finditer(b"".join(pieces))):
                match = matches[-1]
                ends, (start, end) = list(accumulate(map(len, pieces))), match.span("text")
                first = sum(at <= start for at in ends)
                span = range(first, max(first, sum(at < end for at in ends) + (start < end)))
                text = match["text"].decode(errors="ignore")
                return FoundSource(text, span, named.or_else(self._languages_in(match)))
        if is_required or self.family.continues_prompt:
            raise PenaltyBeamError(
                f"Cannot tell the source from the prompt in {table.join(ids).strip()[:200]!r}: it does "
                f"not match {self.prompts[0] or 'the chat template'!r}. Pass the `prompt` that it was made "
                "with, with {text} for the source, and `source_lang` and `target_lang`."
            )
        return FoundSource(table.join(ids).strip(), range(len(ids)), named)

    def _to_bytes(self, ids: Sequence[int]) -> list[bytes]:
        table, controls = self.vocabulary.source, self.vocabulary.controls
        return [b"\0%d\1" % token if token in controls else table.spell([token]) for token in ids]

    @cached_property
    def _patterns(self) -> list[re.Pattern[bytes]]:
        return [
            self._pattern(*frame)
            for prompt in self.prompts
            for frame in self.family.possible_frames(prompt, self.languages)
        ]

    def _pattern(self, before: str, after: str) -> re.Pattern[bytes]:
        """Matches the source and the names of its languages, with the nearest control token on each side."""
        seen: set[str] = set()
        head, tail = (b"".join(self._pattern_parts(part.strip(), seen)) for part in (before, after))
        start = head.partition(b"(?P<")[0].rfind(b"\0")
        head = head[max(0, start) :] or rb"\A(?:\x00\d+\x01)*+"
        tail, closed, _ = tail.partition(b"\1")
        end = closed or (rb"\s*(?=\x00|\Z)" if before.strip() else rb"\s*(?:\x00\d+\x01)*\Z")
        return re.compile(head + rb"\s*+(?P<text>[^\x00]*?)\s*" + tail + end)

    def _pattern_parts(self, literal: str, seen: set[str]) -> Iterator[bytes]:
        """A regex for each part of `literal`. Words go through the tokenizer, which may alter them."""
        for part in _PART.finditer(literal):
            if side := part[1]:
                name = b"" if side in seen else b"?P<%s>" % side.encode()
                seen.add(side)
                yield b"(" + name + rb"[\w\x80-\xff() -]{1,40}?)"
            elif part[0].isspace():
                yield rb"\s+"
            else:
                ids = self.family.tokenizer(part[0], add_special_tokens=False).input_ids
                yield re.escape(b"".join(self._to_bytes(ids)).strip())

    def _languages_in(self, match: re.Match[bytes]) -> Languages:
        names = (
            match.groupdict().get(side, b"").decode(errors="ignore") for side in Languages._fields
        )
        found = (self.family.language_from_prompt(name) for name in names)
        return Languages(*(name if parse_language(name) else None for name in found))
