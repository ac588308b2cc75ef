"""Plain text, translated line by line."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, tee
from typing import TextIO

from ..text.message import Code, Message, in_sequence
from ..text.translation import Translation
from .document import Block, Document

_WINDOW = 1000  # How many lines are read ahead, to find where a block of code ends.


class Lines(Document):
    """`lines` include their line ends. If it is an iterator, such as a pipe, it can be read only once."""

    def __init__(self, lines: Iterable[str]) -> None:
        copies: Sequence[Iterable[str]] = tee(lines) if isinstance(lines, Iterator) else [lines] * 2
        self._to_read, self._to_write = copies

    def messages(self) -> Iterator[Message]:
        return in_sequence(
            Message(_split_line(line)[1], codes, place=f"line {number}")
            for number, (line, codes) in enumerate(_with_codes(self._to_read), 1)
        )

    def blocks(self) -> Iterator[Block]:
        offset = 0
        for number, (line, codes) in enumerate(_with_codes(self._to_read)):
            bom, text, _ = _split_line(line)
            if text.strip():
                message, start = Message(text, codes, place=f"line {number + 1}"), offset + len(bom)
                yield Block(start, start + len(text), "line", message, (number,))
            offset += len(line)

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        for result, line in zip(results, self._to_write, strict=True):
            bom, _, end = _split_line(line)
            out.write(bom + re.sub("[\r\n]+", " ", result.text) + end)


class ScoredLines(Lines):
    """Writes each line as a JSON object, with its score, flags and other details."""

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        for number, (result, _) in enumerate(zip(results, self._to_write, strict=True), 1):
            record = {"line": number, "source": result.source, "translation": result.text}
            record |= {name: getattr(result, name) for name in ("score", "flags", "risk", "origin")}
            if others := result.alternatives:
                record["alternatives"] = [
                    {"text": one.text, "score": one.score, "flags": one.flags} for one in others
                ]
            if result.explanation:
                record["explanation"] = [
                    each._asdict() | {"tokens": [token._asdict() for token in each.tokens]}
                    for each in result.explanation
                ]
            out.write(json_line(record) + "\n")


def _with_codes(lines: Iterable[str]) -> Iterator[tuple[str, tuple[Code, ...]]]:
    """Each line with its part of any block of code, which one line alone would not show."""
    from ..text.protecting.code_blocks import codes_by_line  # It is slow to import.

    unread, window = iter(lines), list[str]()
    while more := list(islice(unread, max(_WINDOW, len(window)))):
        window += more
        codes = codes_by_line([_split_line(line)[1] for line in window])
        # A block may go on past the window, so stop well before its end, at a line of prose.
        earlier = range(len(window) - _WINDOW, 0, -1)
        count = next((at for at in earlier if window[at].strip() and not codes[at]), 0)
        yield from zip(window[:count], codes, strict=False)
        window = window[count:]
    yield from zip(window, codes_by_line([_split_line(line)[1] for line in window]), strict=True)


def _split_line(line: str) -> tuple[str, str, str]:
    """Split into a BOM (which `cat` leaves where a file began), the text and the line end."""
    text, bom = line.rstrip("\r\n"), "\ufeff" if line.startswith("\ufeff") else ""
    return bom, text[len(bom) :], line[len(text) :]


def detect_line_end(text: str) -> str:
    found = re.search(r"\r\n?|\n", text[: 1 << 16])
    return found[0] if found else "\n"


def json_line(value: object, default: Callable[[object], str] | None = None) -> str:
    """One line of JSON. Unicode is kept, except characters that some readers treat as line ends."""
    escapes = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
    return json.dumps(value, ensure_ascii=False, default=default).translate(escapes)
