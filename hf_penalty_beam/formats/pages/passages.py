"""Ask for each run as a message, and splice the translations into the source."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TextIO

from ...text.edits import Edit, splice
from ...text.message import Kind, Message
from ...text.translation import Translation
from ..document import Block, Document, Skipped
from .pieces import SPACES, Piece, View
from .runs import Run

LINE_END = re.compile(r"\r\n?|\n")
_LONGEST_LABEL = 200  # A code may hold a whole image.

Parts = list[str | Piece]
Copy = Callable[[Piece], str]  # A code as the file has it, with its own passages translated.


class Unread(NamedTuple):
    """Prose that no passage holds."""

    offset: int
    reason: str


class Value(NamedTuple):
    """A passage whose markup the page does not parse, such as a title in front matter."""

    start: int
    end: int
    text: str
    kind: str
    spell: Callable[[str], str]

    def span(self) -> tuple[int, int]:
        return self.start, self.end

    def offset(self) -> int:
        return self.start

    def block(self) -> tuple[int, int, str]:
        return self.start, self.end, self.kind

    def message(self, place: str = "") -> Message:
        return Message(self.text, place=place)

    def written(self, translation: Message, copy: Callable[[int, int], str]) -> str | None:
        return self.spell(translation.text)


@dataclass(frozen=True)
class Passage:
    """A run, and how to write it again. It may lie inside a code of another, as a title does."""

    view: View
    run: Run
    write: Callable[["Passage", Parts, Copy], str | None]
    is_tab: bool = False  # The title of one.

    def span(self) -> tuple[int, int]:
        before, body, after, *_ = self.run
        return self.view.locate((before or body)[0].start), self.view.locate(
            (after or body)[-1].end
        )

    def offset(self) -> int:
        return self.view.locate(self.run.body[0].start)

    def block(self) -> tuple[int, int, str]:
        """The range and the kind of the block that it belongs to."""
        if self.view.kind:
            return self.view.locate(0), self.view.locate(len(self.view.text)), self.view.kind
        return *self.span(), self.run.body[0].within or "attribute"

    def message(self, place: str = "") -> Message:
        parts: list[str | tuple[str, Kind]] = []
        for piece in self.run.body:
            if piece.kind == "text" or piece.kind == "space":
                parts.append(piece.reading)
                continue
            label = SPACES.sub(" ", self.view.source(piece)) or " "
            is_long = len(label) > _LONGEST_LABEL
            parts.append((label[:_LONGEST_LABEL] + "…" * is_long, piece.kind))
        return Message.join(parts, place=place)

    def spellings(self) -> dict[str, str]:
        """The characters that the source always escapes, such as a no-break space, and how."""
        texts = [(self.view.source(p), p.reading) for p in self.run.body if p.kind == "text"]
        spelled = {read: source for source, read in texts if len(read) == 1 and read != source}
        plain = {c for source, read in texts if len(read) > 1 or read == source for c in read}
        return {
            character: source + ";" * (source[0] == "&" and source[-1] != ";")
            for character, source in spelled.items()
            if character not in plain and not (character.isascii() and character.isalnum())
        }

    def written(self, translation: Message, copy: Callable[[int, int], str]) -> str | None:
        locate = self.view.locate
        return self.write(
            self,
            self._parts(translation),
            lambda piece: copy(locate(piece.start), locate(piece.end)),
        )

    def _parts(self, translation: Message) -> Parts:
        """The translation on one line, with pieces for its codes."""
        codes = [piece for piece in self.run.body if piece.kind not in ("text", "space")]
        parts: Parts = [
            SPACES.sub(" ", part) if isinstance(part, str) else codes[part]
            for part in translation.parts()
        ]
        for at, strip in ((0, str.lstrip), (-1, str.rstrip)):
            if isinstance(edge := parts[at], str):
                parts[at] = strip(edge, " ")
        if self.run.initial_end:
            first = parts.pop(0) if isinstance(parts[0], str) else ""
            parts[:0] = [str(first)[:1], self.run.initial_end, str(first)[1:]]
        return [*self.run.before, *_unnest_links(parts, codes), *self.run.after]


class Page(Document):
    """A document of passages. All that lies outside them is copied."""

    def __init__(
        self, text: str, passages: Iterable[Passage | Value], unread: Iterable[Unread]
    ) -> None:
        self._text, self._unread = text, list(unread)
        self._passages = sorted(passages, key=lambda passage: _order(*passage.span()))
        self._line_ends = [match.end() for match in LINE_END.finditer(text)]
        self._unwritten: list[Unread] = []

    def messages(self) -> Iterator[Message]:
        return (passage.message(self._place(passage.offset())) for passage in self._passages)

    def blocks(self) -> Iterator[Block]:
        messages, first = list(self.messages()), 0
        while first < len(messages):
            (start, end, kind), last = self._passages[first].block(), first + 1
            while last < len(messages) and self._passages[last].span()[0] < end:
                last += 1
            yield Block(start, end, kind, messages[first], tuple(range(first, last)))
            first = last

    def skipped(self) -> Iterator[Skipped]:
        for offset, reason in sorted([*self._unread, *self._unwritten]):
            yield Skipped(self._place(offset), reason)

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        changed, self._unwritten = [], []
        for passage in self._passages:
            result = next(results).message
            if not result.text.strip():
                self._unwritten.append(Unread(passage.offset(), "Its translation is empty."))
            elif [*result.parts()] != [*passage.message().parts()]:
                changed.append((passage, result))
        edits: list[Edit] = []  # From the last to the first, so that inner passages are ready.
        for passage, result in reversed(changed):
            (start, end), inner = passage.span(), []
            while edits and edits[-1][0] < end:
                inner.append(edits.pop())
            text = passage.written(result, partial(self._copy, inner))
            if text is None:
                reason = "Its translation would break the page."
                self._unwritten.append(Unread(passage.offset(), reason))
            edits += reversed(inner) if text is None else [(start, end, text)]
        text = splice(self._text, edits)
        out.write(self._declare(text, language) if edits else text)

    def _declare(self, text: str, language: str | None) -> str:
        """Correct what a translated page says of itself."""
        return text

    def _place(self, offset: int) -> str:
        return f"line {bisect_right(self._line_ends, offset) + 1}"

    def _copy(self, edits: Sequence[Edit], start: int, end: int) -> str:
        """A range of the file, with those of the sorted `edits` that begin in it."""
        inside = edits[bisect_left(edits, (start,)) : bisect_left(edits, (end,))]
        return splice(self._text[start:end], [(a - start, b - start, new) for a, b, new in inside])


def _order(start: int, end: int) -> tuple[int, int]:
    return start, -end


def _links(parts: Iterable[str | Piece]) -> Iterator[tuple[str | Piece, int]]:
    """Each part, and how many links are open after it."""
    depth = 0
    for part in parts:
        if isinstance(part, Piece) and part.name == "a":
            depth += (part.kind == "open") - (part.kind == "close")
        yield part, depth


def _unnest_links(parts: Parts, codes: list[Piece]) -> Iterator[str | Piece]:
    """A link cannot hold another, so one that has moved into a link is put after it."""
    outside = {code for code, depth in _links(codes) if depth == 0}
    held: Parts = []
    for part, depth in _links(parts):
        is_link = isinstance(part, Piece) and (part.kind, part.name) == ("placeholder", "a")
        if depth and is_link and part in outside:
            held.append(part)
            continue
        yield part
        if not depth:
            yield from held
            held = []
