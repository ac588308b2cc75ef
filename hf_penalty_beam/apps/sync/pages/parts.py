"""Split a page into parts: blocks of prose, each with its frame, and the other lines between them."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ....formats.document import Block, Document
from ....formats.registry import parse
from ....text.message import Message
from ..entries import FramedText

PAGE_END = "end"  # The kind of a page's last part, which has only the trailing blank lines.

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

    def __init__(
        self, text: str, format: str, name: str, source_lang: str | None, target_lang: str | None
    ) -> None:
        self.document: Document = parse(text, format, name)
        self.document.set_languages(source_lang, target_lang)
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


def _split_lines(text: str) -> Iterator[tuple[str, str]]:
    """Pairs of blank lines and the line that follows them. The last is the text after the last line end."""
    for found in _LINE.finditer(text):
        yield found[1], found[2]
        if not found[3]:
            return


def _context_digest(messages: list[Message]) -> str:
    text = "\n".join(message.text for message in messages)
    return hashlib.sha256(text.encode()).hexdigest()[:8] if text else ""
