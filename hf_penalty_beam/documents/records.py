"""A field of a JSON Lines file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

from ..base.errors import PenaltyBeamError
from ..base.files import Location
from ..corpus.tables import jsonl_rows
from ..text.translation import Translate
from .lines import json_line


@dataclass(frozen=True)
class Records:
    path: Location
    column: str
    into: str

    def texts(self) -> Iterator[str]:
        for number, _, record in jsonl_rows(self.path):
            where = f"{self.path}, line {number}"
            if record is not None and not isinstance(record.get(self.column, 0), str | None):
                raise PenaltyBeamError(f"{where}: {self.column!r} is missing or is not text.")
            if record is not None and self.into in record:
                raise PenaltyBeamError(
                    f"{where} has {self.into!r} already. Name a new field with --into."
                )
            yield (record or {}).get(self.column) or ""

    def write(self, translate: Translate, out: TextIO, language: str | None) -> None:
        results = translate(self.texts())
        for (_, line, record), result in zip(jsonl_rows(self.path), results, strict=True):
            if record is not None:
                # Added to the line's own text, so that 1.10 and the other fields stay as written.
                text = None if record[self.column] is None else result.text
                line = f"{line.rstrip()[:-1]}, {json_line({self.into: text})[1:]}"
            out.write(line + "\n")
