"""Turn each run of prose into a message, and splice the translations into the page."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TextIO

from ...text.edits import Edit, splice
from ...text.message import Kind, Message, in_sequence
from ...text.translation import Translation
from ..document import Block, Document, Skipped
from .pieces import SPACES, Piece, SourceView
from .runs import ProseRun

LINE_END = re.compile(r"\r\n?|\n")
_LANGUAGE_ATTRIBUTE = re.compile(r"(?i)(?<!<html)\slang\s*=")
_MAX_CODE_LABEL = 200  # A code's source can be huge, such as an image in a data URL.

Parts = list[str | Piece]
# Gives a code's source, with the passages nested in it translated.
CopyCode = Callable[[Piece], str]


class Untranslated(NamedTuple):
    """Prose that stays in the source language, and why."""

    offset: int
    reason: str


class PlainPassage(NamedTuple):
    """A passage whose markup the page does not parse, such as a title in front matter."""

    start: int
    end: int
    text: str
    kind: str
    serialize: Callable[[str], str]

    def span(self) -> tuple[int, int]:
        return self.start, self.end

    def block(self) -> tuple[int, int, str]:
        return self.start, self.end, self.kind

    def message(self, place: str = "") -> Message:
        return Message(self.text, place=place)

    def render(self, translation: Message, copy: Callable[[int, int], str]) -> str | None:
        return self.serialize(translation.text)


@dataclass(frozen=True)
class Passage:
    """A run of prose, and the function that writes its translation.

    A passage can be nested in a code of another, as a link's title is.
    """

    view: SourceView
    run: ProseRun
    write: Callable[["Passage", Parts, CopyCode], str | None]
    is_tab: bool = False  # Whether it is the title of a tab.

    def span(self) -> tuple[int, int]:
        before, body, after, *_ = self.run
        first, last = (before or body)[0], (after or body)[-1]
        return self.view.file_offset(first.start), self.view.file_offset(last.end)

    @property
    def start(self) -> int:
        """Where its prose begins in the file."""
        return self.view.file_offset(self.run.body[0].start)

    def block(self) -> tuple[int, int, str]:
        """The range and the kind of the block that it belongs to."""
        if self.view.kind:
            return *self.view.file_span(), self.view.kind
        return *self.span(), self.run.body[0].parent_block or "attribute"

    def message(self, place: str = "") -> Message:
        parts: list[str | tuple[str, Kind]] = []
        for piece in self.run.body:
            if piece.kind == "text" or piece.kind == "space":
                parts.append(piece.parsed_text)
                continue
            label = SPACES.sub(" ", self.view.source(piece)) or " "
            if len(label) > _MAX_CODE_LABEL:
                label = label[:_MAX_CODE_LABEL] + "…"
            parts.append((label, piece.kind))
        return Message.join(parts, place=place)

    def source_escapes(self) -> dict[str, str]:
        """Map each character that the source always escapes, such as a no-break space, to its escape."""
        texts = [(self.view.source(p), p.parsed_text) for p in self.run.body if p.kind == "text"]
        escapes = {text: source for source, text in texts if len(text) == 1 and text != source}
        plain = {c for source, text in texts if len(text) > 1 or text == source for c in text}
        return {
            character: source + ";" if source[0] == "&" and source[-1] != ";" else source
            for character, source in escapes.items()
            if character not in plain and not (character.isascii() and character.isalnum())
        }

    def render(self, translation: Message, copy: Callable[[int, int], str]) -> str | None:
        """The source text that replaces this passage, or None if it cannot be written safely."""

        def copy_code(piece: Piece) -> str:
            return copy(self.view.file_offset(piece.start), self.view.file_offset(piece.end))

        return self.write(self, self._parts(translation), copy_code)

    def _parts(self, translation: Message) -> Parts:
        """The translation on one line, with each code replaced by its piece."""
        codes = [piece for piece in self.run.body if piece.kind not in ("text", "space")]
        parts: Parts = [
            SPACES.sub(" ", part) if isinstance(part, str) else codes[part]
            for part in translation.parts()
        ]
        for at, strip in ((0, str.lstrip), (-1, str.rstrip)):
            if isinstance(edge := parts[at], str):
                parts[at] = strip(edge, " ")
        if self.run.drop_cap_end:
            first = parts.pop(0) if isinstance(parts[0], str) else ""
            parts[:0] = [str(first)[:1], self.run.drop_cap_end, str(first)[1:]]
        return [*self.run.before, *_unnest_links(parts, codes), *self.run.after]


Prose = Passage | PlainPassage | Untranslated


class Page(Document):
    """A document made of passages. Everything outside them is copied unchanged."""

    def __init__(self, text: str, name: str) -> None:
        self._text, self._name = text, name
        self._line_ends = [match.end() for match in LINE_END.finditer(text)]
        self._unwritten: list[Untranslated] = []
        self._load(None)

    def _read(self, language: str | None) -> Sequence[Prose]:
        """The prose of the page, which is in `language`."""
        raise NotImplementedError

    def _load(self, language: str | None) -> None:
        found = self._read(language)
        passages = (each for each in found if not isinstance(each, Untranslated))
        # A passage comes before those nested in it.
        self._passages = sorted(passages, key=lambda one: (one.span()[0], -one.span()[1]))
        self._untranslated = [each for each in found if isinstance(each, Untranslated)]

    def set_languages(self, source_lang: str | None, target_lang: str | None) -> None:
        if _LANGUAGE_ATTRIBUTE.search(self._text):  # It tells which text is in another language.
            self._load(source_lang)

    def messages(self) -> Iterator[Message]:
        return in_sequence(one.message(self._place(one.start)) for one in self._passages)

    def blocks(self) -> Iterator[Block]:
        messages, first = list(self.messages()), 0
        while first < len(messages):
            (start, end, kind), last = self._passages[first].block(), first + 1
            while last < len(messages) and self._passages[last].span()[0] < end:
                last += 1
            yield Block(start, end, kind, messages[first], tuple(range(first, last)))
            first = last

    def skipped(self) -> Iterator[Skipped]:
        for offset, reason in sorted([*self._untranslated, *self._unwritten]):
            yield Skipped(self._place(offset), reason)

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        changed, self._unwritten = [], []
        for passage in self._passages:
            result = next(results).message
            if not result.text.strip():
                self._unwritten.append(Untranslated(passage.start, "Its translation is empty."))
            elif [*result.parts()] != [*passage.message().parts()]:
                changed.append((passage, result))
        # Built from last to first, so nested passages are written before the ones around them.
        edits: list[Edit] = []
        for passage, result in reversed(changed):
            (start, end), inner = passage.span(), []
            while edits and edits[-1][0] < end:
                inner.append(edits.pop())
            text = passage.render(result, partial(self._copy_with_edits, inner))
            if text is None:
                reason = "Its translation would break the page."
                self._unwritten.append(Untranslated(passage.start, reason))
            edits += reversed(inner) if text is None else [(start, end, text)]
        text = splice(self._text, edits)
        out.write(self._update_declarations(text, language) if edits else text)

    def _update_declarations(self, text: str, language: str | None) -> str:
        """Update what the page declares about itself, such as its language and encoding."""
        return text

    def _place(self, offset: int) -> str:
        return f"line {bisect_right(self._line_ends, offset) + 1}"

    def _copy_with_edits(self, edits: Sequence[Edit], start: int, end: int) -> str:
        """A range of the file, with those of the sorted `edits` that begin in it."""
        inside = edits[bisect_left(edits, (start,)) : bisect_left(edits, (end,))]
        return splice(self._text[start:end], [(a - start, b - start, new) for a, b, new in inside])


def _with_link_depth(parts: Iterable[str | Piece]) -> Iterator[tuple[str | Piece, int]]:
    """Each part, and how many links are open after it."""
    depth = 0
    for part in parts:
        if isinstance(part, Piece) and part.name == "a":
            depth += (part.kind == "open") - (part.kind == "close")
        yield part, depth


def _unnest_links(parts: Parts, codes: list[Piece]) -> Iterator[str | Piece]:
    """Links cannot nest, so a link that the translation moved into another is put after it."""
    outside = {code for code, depth in _with_link_depth(codes) if depth == 0}
    postponed: Parts = []
    for part, depth in _with_link_depth(parts):
        is_link = isinstance(part, Piece) and (part.kind, part.name) == ("placeholder", "a")
        if depth and is_link and part in outside:
            postponed.append(part)
            continue
        yield part
        if not depth:
            yield from postponed
            postponed = []
