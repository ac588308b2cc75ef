"""Split a page into parts: blocks of prose, each with its frame, and the other lines between them."""

import hashlib
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import accumulate
from typing import NamedTuple

from ....formats.document import Block
from ....formats.registry import parse
from ....text.message import Message, concatenate
from ....text.translation import Translation
from ..entries import FramedText, LockEntry
from ..matching import word_similarity
from ..rules import Rules

PAGE_END = "end"  # The kind of a page's last part, which has only the trailing blank lines.
MAX_JOINED = 4  # How many blocks of one page may translate as one.
_JOINABLE_KINDS = ("paragraph", "p", "li", "line", "cue")
_FIRST_TOKEN = re.compile(r"^\s*(\w+[:=]|[^\w\s])")
_BLOCK_SUFFIX = re.compile(r"[^\n]*\n|(?:\s*</[^<>]*>)*")
_LINE = re.compile(r"((?:[^\S\n]*\n)*)([^\n]*)(\n?)")


class PagePart(NamedTuple):
    """A *block* of prose, or one *line* with no prose, such as code or a lone tag."""

    text: FramedText
    kind: str = ""  # The block's kind, or "" for a line.
    block: Block | None = None
    context_digest: str = ""  # As in `LockEntry`.

    @property
    def identity(self) -> tuple[str, str]:
        """What stays the same when a block is moved, rewrapped, or given another level of heading."""
        return self.kind.rstrip("123456"), self.text.unwrapped


class ParsedPage:
    """A page's messages and parts. `text` must have LF line ends, and end with one."""

    def __init__(self, text: str, format: str, name: str, rules: Rules) -> None:
        self.document = parse(text, format, name)
        self.document.set_languages(rules.source_lang, rules.language)
        self.messages = list(self.document.messages())
        blocks = list(self.document.blocks())
        uses = Counter(number for block in blocks for number in block.message_indices)
        self.parts: list[PagePart] = []
        at = 0
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            blank_lines, prefix = self._add_lines(text[at : block.start], block.kind)
            limit = following.start if following else len(text)
            suffix = _BLOCK_SUFFIX.match(text, block.end, limit)
            assert suffix
            framed = FramedText(text[block.start : block.end], blank_lines, prefix, suffix[0])
            if block.message.text != framed.unwrapped:
                framed = framed._replace(unescaped_text=block.message.text)
            shared = [self.messages[number] for number in block.message_indices if uses[number] > 1]
            self.parts.append(PagePart(framed, block.kind, block, _context_digest(shared)))
            at = suffix.end()
        trailing = "".join(self._add_lines(text[at:], PAGE_END))
        self.parts.append(PagePart(FramedText("", trailing, "", ""), PAGE_END))

    def index_at(self, offset: int) -> int:
        """The index of the part that has this offset of the text."""
        return bisect_right(list(accumulate(len(p.text.full_text) for p in self.parts)), offset)

    def _add_lines(self, text: str, kind: str) -> tuple[str, str]:
        """Add a part for each whole line before a block. Return the block's blank lines and prefix."""
        *lines, (blank_lines, prefix) = _split_lines(text)
        # A cue's number and timing belong to its prefix, so that they move with its text.
        is_timed = kind == "cue" and lines and "-->" in lines[-1][1]
        while is_timed and lines and not blank_lines:
            blank_lines, line = lines.pop()
            prefix = f"{line}\n{prefix}"
        self.parts += [PagePart(FramedText(line, blank)) for blank, line in lines]
        return blank_lines, prefix


def can_join(parts: Sequence[PagePart], span: range) -> bool:
    kinds = {parts[n].kind for n in span}
    return len(span) == 1 or (len(span) <= MAX_JOINED and kinds in ({k} for k in _JOINABLE_KINDS))


def join_parts(parts: Sequence[PagePart]) -> PagePart:
    """One part for neighbouring blocks."""
    if len(parts) == 1:
        return parts[0]
    first, blocks = parts[0], [part.block for part in parts if part.block]
    if blocks:
        message = concatenate(each for block in blocks for each in (block.message, Message(" ")))
        indices = dict.fromkeys(n for block in blocks for n in block.message_indices)
        message = replace(message, markup=blocks[0].message.markup)
        block = blocks[0]._replace(message=message, message_indices=(*indices,))
        first = first._replace(block=block)
    return first._replace(text=reduce(FramedText.joined, (part.text for part in parts)))


def joined_parts(parts: Sequence[PagePart], spans: Sequence[range]) -> list[PagePart]:
    return [join_parts(parts[each.start : each.stop]) for each in spans]


def join_entries(entries: Sequence[LockEntry]) -> None:
    """Give the first of neighbouring entries the texts of all. The others keep only their history."""

    def joined(texts: list[FramedText | None]) -> FramedText | None:
        return reduce(FramedText.joined, filter(None, texts)) if any(texts) else None

    first, *others = entries
    for entry in entries if others else ():
        entry.remember_text()
    if any(entry.is_stale for entry in entries):
        first.written_for = joined([entry.written_for or entry.source for entry in entries])
    first.source = joined([entry.source for entry in entries])
    first.target = joined([entry.target for entry in entries])
    for entry in others:
        first.author = entry.author if first.author == "person" else first.author
        first.suggestion, entry.source, entry.target = "", None, None
        entry.take_state_of(LockEntry())


def in_source_order(entries: Sequence[LockEntry]) -> list[LockEntry]:
    return sorted((e for e in entries if e.source), key=lambda entry: entry.source_index or 0)


def as_line(part: PagePart) -> PagePart | None:
    """Read a block as a line, as where a translator gave `/// tip` a title."""
    text = part.text
    if part.kind not in ("title", "tab"):
        return None if part.kind else part
    line = text.prefix + text.body + text.suffix.rstrip("\n")
    return PagePart(FramedText(line, text.blank_lines))


def are_alike(first: str, second: str) -> bool:
    """Whether one text may be a version of the other: they share words, or begin alike."""
    if first == second:
        return True
    starts = [_FIRST_TOKEN.findall(text)[:1] for text in (first, second)]
    return bool(starts[0] == starts[1] != []) or word_similarity(first, second) > 0.3


def untranslated(message: Message, suffix: str = "") -> Translation:
    return Translation(message.text, message.text + suffix, None, (), message.codes)


def _split_lines(text: str) -> Iterator[tuple[str, str]]:
    """Pairs of blank lines and the line that follows them. The last is the text after the last line end."""
    for found in _LINE.finditer(text):
        yield found[1], found[2]
        if not found[3]:
            return


def _context_digest(messages: list[Message]) -> str:
    text = "\n".join(message.text for message in messages)
    return hashlib.sha256(text.encode()).hexdigest()[:8] if text else ""
