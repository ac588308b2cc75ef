"""Cut a message into the segments that the model translates and the parts that stay as they are."""

from collections.abc import Callable, Iterator
from functools import cache

import regex

from ..base.languages import is_unspaced, parse_language
from . import masking, spans
from .message import Code, Message
from .segment import Alignment, Phrase, Placeholder, Segment
from .sentences import Halves, find_middle, halve, join, sentence_starts

__all__ = ["Alignment", "Halves", "Phrase", "Segment", "Segmenter", "halve", "join"]

_LETTER = regex.compile(r"\p{L}")
_LAYOUT = regex.compile(r"[\t\r\n]\s*")
_SEPARATORS = dict.fromkeys(map(ord, "\v\f\x1c\x1d\x1e\x85\u2028\u2029"), " ")
_LOOKALIKE = regex.compile(masking.LOOKALIKE)
_ORDERED = regex.compile(f"{spans.POSITIONAL}|{spans.TAG}")
# Emoji and tags at either end play no part in the grammar. Placeholders and names do.
_DECORATION = regex.compile(r"(?:<[^<>]*>|[^\p{L}\p{N}%{$`<])+")


class Segmenter:
    """`can_read` says whether the model knows a character, and `fits` whether it can take a text.

    Without `protect`, only a message's own codes are kept from the model.
    """

    def __init__(
        self,
        *,
        source_lang: str | None,
        target_lang: str | None,
        can_read: Callable[[str], bool],
        fits: Callable[[str], bool],
        split_sentences: bool,
        protect: bool,
        identifiers: bool,
        restore_punctuation: bool,
    ) -> None:
        language = parse_language(source_lang) if source_lang else None
        self.language = language.code if language else "en"
        self.fits, self.split_sentences, self.protect = fits, split_sentences, protect
        self.restore_punctuation = restore_punctuation
        self.pattern = spans._VERBATIM_OR_IDENTIFIER if identifiers else spans.VERBATIM
        self.units = spans._OWN_CHARACTER if is_unspaced(source_lang) else spans._FOREIGN_RUN
        latin = language is not None and language.script == "Latn"
        self.can_read = cache(
            lambda c: (
                can_read(c)
                and not (latin and spans._NOT_LATIN.match(c))
                and not spans._EMOJI.match(c)
            )
        )

    def split(self, message: Message) -> list[Message | Segment]:
        """Its parts in order. A `Message` stays as it is, and each `Segment` fits the model."""
        text = message.text
        if not _LETTER.search(text):
            return [message]
        if not (self.split_sentences or self.protect or message.codes) and self.fits(text):
            return [Segment(0, len(text), text, widen_punctuation=self.restore_punctuation)]
        prose = _blank(text.translate(_SEPARATORS), message.codes, "\0")
        breaks = [code[:2] for code in message.codes if code.kind == "break"]
        breaks += [match.span() for match in _LAYOUT.finditer(prose)]
        parts: list[Message | Segment] = []
        done = 0
        for start, end in [*sorted(breaks), (len(text), len(text))]:
            parts += self._block(message.slice(done, start), prose[done:start], done)
            parts.append(message.slice(start, end))
            done = end
        return [part for part in parts if part.text]

    def _find(self, block: Message, prose: str) -> list[Code]:
        """What is hidden, in order. Ranges with only white space between them are one."""
        found = [Code(*match.span()) for match in self.pattern.finditer(prose) if self.protect]
        if self.protect or block.codes:
            found += [Code(*match.span()) for match in _LOOKALIKE.finditer(prose)]
        unknown = {
            c
            for c in set(prose) - {"\0"}
            if self.protect and not (self.can_read(c) or self.can_read(spans._PLAINER.get(c, c)[0]))
        }
        if unknown:
            found += [Code(*u.span()) for u in self.units.finditer(prose) if unknown & set(u[0])]
        merged: list[Code] = []
        for start, end, kind in sorted([*found, *block.codes]):
            if kind != "placeholder" or _ORDERED.search(prose, start, end):
                kind = "ordered"
            if merged and not prose[merged[-1].end : start].strip():
                last = merged.pop()
                start, end, kind = last.start, max(end, last.end), min(kind, last.kind)
            merged.append(Code(start, end, kind))
        return merged

    def _block(self, block: Message, prose: str, offset: int) -> Iterator[Message | Segment]:
        hidden = self._find(block, prose)
        # With these blanked out, nothing inside one can look like a place to cut.
        outline = _blank(prose, hidden, "X")

        def sentence(start: int, end: int, own: list[Code]) -> Iterator[Message | Segment]:
            first, last, own = _core(block.text, outline, start, end, own)
            if not _LETTER.search(
                _blank(prose[first:last], [(c.start - first, c.end - first) for c in own], " ")
            ):
                yield block.slice(start, end)
                return
            yield block.slice(start, first)
            segment = self._segment(block, prose, first, last, own, offset)
            whole = [code[:2] for code in own]
            if self.fits(segment.text) or not (middle := find_middle(outline, first, last, whole)):
                yield segment
            else:
                yield from sentence(first, middle, [c for c in own if c.start < middle])
                yield from sentence(middle, last, [c for c in own if c.start >= middle])
            yield block.slice(last, end)

        pending = hidden[::-1]
        starts = sentence_starts(outline, self.language) if self.split_sentences else [0]
        for start, end in zip(starts, [*starts[1:], len(prose)], strict=True):
            own = []
            while pending and pending[-1].start < end:
                own.append(pending.pop())
            yield from sentence(start, end, own)

    def _segment(
        self, block: Message, prose: str, first: int, last: int, own: list[Code], offset: int
    ) -> Segment:
        text, placeholders, done = "", [], first
        for index, (start, end, kind) in enumerate(own):
            left = prose[done:start][-1:].isalnum()
            right = end < last and prose[end].isalnum()
            placeholders.append(
                Placeholder(block.slice(start, end), kind == "ordered", left, right)
            )
            text += f"{prose[done:start]}{' ' * left}{masking.name(index)}{' ' * right}"
            done = end
        text += prose[done:last]
        for character in spans._PLAINER.keys() & set(text):
            if self.protect and not self.can_read(character):
                text = text.replace(character, spans._PLAINER[character])
        return Segment(
            offset + first, offset + last, text, tuple(placeholders), self.restore_punctuation
        )


def _blank(
    text: str, ranges: "list[Code] | tuple[Code, ...] | list[tuple[int, int]]", mark: str
) -> str:
    characters = list(text)
    for one in ranges:
        characters[one[0] : one[1]] = mark * (one[1] - one[0])
    return "".join(characters)


def _core(
    text: str, outline: str, start: int, end: int, own: list[Code]
) -> tuple[int, int, list[Code]]:
    """The range, and the codes, that are left without white space and decoration at the ends."""
    while True:
        start = end - len(outline[start:end].lstrip())
        end = start + len(outline[start:end].rstrip())
        if own and own[0].start == start and _DECORATION.fullmatch(text, *own[0][:2]):
            start, own = own[0].end, own[1:]
        elif own and own[-1].end == end and _DECORATION.fullmatch(text, *own[-1][:2]):
            end, own = own[-1].start, own[:-1]
        else:
            return start, end, own
