"""Cut a page into its blocks of prose, each with its frame, and the lines that lie between them."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ....formats.document import Block, Document
from ....formats.registry import parse
from ....text.message import Message
from ..entries import Piece

END = "end"  # The kind of a page's last part, which has only the blank lines before it.

_CLOSING = re.compile(r"[^\n]*\n|(?:\s*</[^<>]*>)*")
_LINE = re.compile(r"((?:[^\S\n]*\n)*)([^\n]*)(\n?)")


class Part(NamedTuple):
    piece: Piece
    kind: str = ""  # Nothing for a line with no prose.
    block: Block | None = None
    context: str = ""  # As in `Entry`.


class Page:
    """The text has LF line ends, and one at its end."""

    def __init__(self, text: str, format: str, name: str, *languages: str | None) -> None:
        self.document: Document = parse(text, format, name)
        self.document.settle(*languages or (None, None))
        self.messages = list(self.document.messages())
        blocks = list(self.document.blocks())
        shared = Counter(number for block in blocks for number in block.needs)
        self.parts: list[Part] = []
        at = 0
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            gap, before = self._add_lines(text[at : block.start], block.kind)
            closing = _CLOSING.match(text, block.end, following.start if following else len(text))
            assert closing
            piece, at = Piece(text[block.start : block.end], gap, before, closing[0]), closing.end()
            if block.message.text != piece.unwrapped:
                piece = piece._replace(says=block.message.text)
            sentences = [self.messages[number] for number in block.needs if shared[number] > 1]
            self.parts.append(Part(piece, block.kind, block, _digest(sentences)))
        self.parts.append(Part(Piece("", "".join(self._add_lines(text[at:], END)), "", ""), END))

    def _add_lines(self, text: str, kind: str) -> tuple[str, str]:
        """Add the whole lines before a block, and give its gap and the start of its frame."""
        *lines, (gap, before) = _lines(text)
        # A cue's number and timing go wherever its text goes.
        is_timed = kind == "cue" and lines and "-->" in lines[-1][1]
        while is_timed and lines and not gap:
            gap, line = lines.pop()
            before = f"{line}\n{before}"
        self.parts += [Part(Piece(line, blank)) for blank, line in lines]
        return gap, before


def _lines(text: str) -> Iterator[tuple[str, str]]:
    """Each line, after the blank ones before it. The last has no line end."""
    for found in _LINE.finditer(text):
        yield found[1], found[2]
        if not found[3]:
            return


def _digest(messages: list[Message]) -> str:
    text = "\n".join(message.text for message in messages)
    return hashlib.sha256(text.encode()).hexdigest()[:8] if text else ""


def identity(kind: str, piece: Piece) -> tuple[str, str]:
    """What a block keeps when it is moved, wrapped anew, or given another level of heading."""
    return kind.rstrip("123456"), piece.unwrapped
