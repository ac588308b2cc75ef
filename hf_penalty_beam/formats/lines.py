"""One line in, one line out."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from typing import TextIO

from ..text.message import Message
from ..text.translation import Translation
from .document import Block, Document


class Lines(Document):
    """`lines` have their ends. An iterator, such as a pipe, allows one call of each method."""

    def __init__(self, lines: Iterable[str]) -> None:
        copies: Sequence[Iterable[str]] = tee(lines) if isinstance(lines, Iterator) else [lines] * 2
        self._to_read, self._to_write = copies

    def messages(self) -> Iterator[Message]:
        for number, line in enumerate(self._to_read, 1):
            yield Message(_split(line)[1], place=f"line {number}")

    def blocks(self) -> Iterator[Block]:
        at = 0
        for number, line in enumerate(self._to_read):
            mark, text, _ = _split(line)
            if text.strip():
                message, start = Message(text, place=f"line {number + 1}"), at + len(mark)
                yield Block(start, start + len(text), "line", message, (number,))
            at += len(line)

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        for number, (result, line) in enumerate(zip(results, self._to_write, strict=True), 1):
            out.write(self._line(number, line, result))

    def _line(self, number: int, line: str, result: Translation) -> str:
        mark, _, end = _split(line)
        return mark + re.sub("[\r\n]+", " ", result.text) + end


class ScoredLines(Lines):
    """Writes each line as JSON, with what is known of its translation."""

    def _line(self, number: int, line: str, result: Translation) -> str:
        record: dict[str, object] = {
            "line": number,
            "source": result.source,
            "translation": result.text,
        }
        record |= {"score": result.score, "flags": result.flags, "risk": result.risk}
        record["origin"] = result.origin
        if result.alternatives:
            record["alternatives"] = [
                {"text": one.text, "score": one.score} for one in result.alternatives
            ]
        if result.explanation:
            record["explanation"] = [
                one._asdict() | {"tokens": [token._asdict() for token in one.tokens]}
                for one in result.explanation
            ]
        return json_line(record) + "\n"


def _split(line: str) -> tuple[str, str, str]:
    """The BOM that `cat` leaves where a file began, the text, and the line end."""
    text, mark = line.rstrip("\r\n"), "\ufeff" * line.startswith("\ufeff")
    return mark, text[len(mark) :], line[len(text) :]


def json_line(value: object) -> str:
    """Readable JSON, less the characters that some readers take for line ends."""
    escapes = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
    return json.dumps(value, ensure_ascii=False).translate(escapes)
