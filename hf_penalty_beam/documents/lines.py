"""One line in, one line out."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

from ..base.files import Location, read_lines
from ..text.translation import Translate


@dataclass(frozen=True)
class Lines:
    path: Location
    jsonl: bool

    def texts(self) -> Iterator[str]:
        return read_lines(self.path)

    def write(self, translate: Translate, out: TextIO, language: str | None) -> None:
        for number, result in enumerate(translate(self.texts()), 1):
            record = {
                "line": number,
                "source": result.source,
                "translation": result.text,
                "score": result.score,
                "flags": result.flags,
            }
            out.write((json_line(record) if self.jsonl else result.text) + "\n")


def json_line(value: object) -> str:
    """Readable JSON, less the characters that some readers take for line ends."""
    escapes = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
    return json.dumps(value, ensure_ascii=False).translate(escapes)
