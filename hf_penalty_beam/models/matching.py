"""Find the source in ids that someone else has encoded, by matching them against a prompt.

Ids are spelt as bytes, in which a control token stands as its number between the bytes 0 and 1.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ..utils.cached import cached_property
from ..utils.errors import PenaltyBeamError
from ..utils.languages import parse_language
from .families import template
from .families.family import Family, Languages
from .vocabulary import vocabulary_of

_PART = re.compile(rf"{template.FIELD.pattern}|\s+|(?:(?!{template.FIELD.pattern})\S)+")


class Found(NamedTuple):
    text: str
    span: range  # The ids that spell it.
    languages: Languages  # Those that the prompt names.


class SourceFinder:
    """For a `prompt`, or else the family's own. `languages` are those that are known beforehand."""

    def __init__(self, family: Family, prompt: str | None, languages: Languages) -> None:
        self.family, self.languages = family, languages
        self.prompt = family.default_prompt() if prompt is None else prompt
        self.vocabulary = vocabulary_of(family.tokenizer)

    def find(self, ids: Sequence[int], is_required: bool) -> Found:
        """An encoder's input may have no prompt at all, unless one `is_required`."""
        table, pieces = self.vocabulary.source, self._spell(ids)
        named, prefix = self.family.read_prompt(table.join(ids))
        patterns = [self._pattern(prefix, "")] if prefix else self._patterns
        for pattern in patterns:
            # In a conversation, the earlier turns are examples.
            if match := [None, *pattern.finditer(b"".join(pieces))][-1]:
                ends, (start, end) = list(accumulate(map(len, pieces))), match.span("text")
                first = sum(at <= start for at in ends)
                span = range(first, max(first, sum(at < end for at in ends) + (start < end)))
                text = match["text"].decode(errors="ignore")
                return Found(text, span, named.or_else(self._named(match)))
        if is_required or self.family.continues_prompt:
            raise PenaltyBeamError(
                f"Cannot tell the source from the prompt in {table.join(ids).strip()[:200]!r}: it does "
                f"not match {self.prompt or 'the chat template'!r}. Pass the `prompt` that it was made "
                "with, with {text} for the source, and `source_lang` and `target_lang`."
            )
        return Found(table.join(ids).strip(), range(len(ids)), named)

    def _spell(self, ids: Sequence[int]) -> list[bytes]:
        table, controls = self.vocabulary.source, self.vocabulary.controls
        return [b"\0%d\1" % token if token in controls else table.spell([token]) for token in ids]

    @cached_property
    def _patterns(self) -> list[re.Pattern[bytes]]:
        return [self._pattern(*one) for one in self.family.frames(self.prompt, self.languages)]

    def _pattern(self, before: str, after: str) -> re.Pattern[bytes]:
        """It reaches from the last control token before the source to the first after it."""
        seen: set[str] = set()
        head, tail = (b"".join(self._parts(part.strip(), seen)) for part in (before, after))
        head = head[max(0, head.rfind(b"\0")) :] or rb"\A(?:\x00\d+\x01)*+"
        tail, closed, _ = tail.partition(b"\1")
        end = closed or (rb"\s*(?=\x00|\Z)" if before.strip() else rb"\s*(?:\x00\d+\x01)*\Z")
        return re.compile(head + rb"\s*+(?P<text>[^\x00]*?)\s*" + tail + end)

    def _parts(self, literal: str, seen: set[str]) -> Iterator[bytes]:
        """Words go through the tokenizer, which may normalise them or not know them."""
        for part in _PART.finditer(literal):
            if side := part[1]:
                name = b"" if side in seen else b"?P<%s>" % side.encode()
                seen.add(side)
                yield b"(" + name + rb"[\w\x80-\xff() -]{1,40}?)"
            elif part[0].isspace():
                yield rb"\s+"
            else:
                ids = self.family.tokenizer(part[0], add_special_tokens=False).input_ids
                yield re.escape(b"".join(self._spell(ids)).strip())

    def _named(self, match: re.Match[bytes]) -> Languages:
        names = (
            match.groupdict().get(side, b"").decode(errors="ignore") for side in Languages._fields
        )
        found = (self.family.language_named(name) for name in names)
        return Languages(*(name if parse_language(name) else None for name in found))
