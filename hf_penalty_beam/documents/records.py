"""A field of a JSON Lines file."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TextIO

from ..base.errors import PenaltyBeamError
from ..corpus import Pair
from ..corpus.records import jsonl_rows, text_field
from ..text.message import Message
from ..text.translation import Translation
from .document import Document
from .lines import json_line

_BETWEEN = re.compile(r"[\s\ufeff]*[{:,]\s*")


@dataclass(frozen=True)
class Records(Document):
    """Translations go in the field `into`, where a record lacks it or has it empty."""

    lines: Iterable[str]
    name: str
    column: str
    into: str

    def __post_init__(self) -> None:
        if self.column == self.into:
            raise PenaltyBeamError("Name another field for the translations, with --into.")

    def _records(self) -> Iterator[tuple[int, str, dict[str, Any], Pair]]:
        for number, line, record in jsonl_rows(self.lines, self.name):
            where, pair = f"{self.name}, line {number}", Pair("", "")
            if record is not None:
                if not isinstance(record.get(self.into), str | None):
                    raise PenaltyBeamError(
                        f"{where} has {self.into!r} already. Name a new field with --into."
                    )
                pair = Pair(text_field(record, self.column, where), record.get(self.into) or "")
            yield number, line, record or {}, pair

    def messages(self) -> Iterator[Message]:
        for number, _, _, pair in self._records():
            if _is_open(pair):
                yield Message(pair.source, place=f"line {number}")

    def finished(self) -> Iterator[Pair]:
        return (pair for *_, pair in self._records() if all(map(str.strip, pair)))

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        # The line's own text is edited, so that 1.10 and the other fields stay as written.
        for _, line, record, pair in self._records():
            text = next(results).text if _is_open(pair) else record.get(self.column)
            if record and self.into not in record:
                end = len(line.rstrip()[:-1].rstrip())
                line = f"{line[:end]}, {json_line({self.into: text})[1:-1]}{line[end:]}"
            elif _is_open(pair):
                start, end = _value_range(line, self.into)
                line = line[:start] + json_line(text) + line[end:]
            out.write(line)


def _is_open(pair: Pair) -> bool:
    return bool(pair.source.strip()) and not pair.target.strip()


def _value_range(line: str, wanted: str) -> tuple[int, int]:
    """Where the value of a key stands in a valid object. Of two such keys the last counts."""
    decoder, items, at = json.JSONDecoder(), [], 0
    while between := _BETWEEN.match(line, at):
        item, at = decoder.raw_decode(line, between.end())
        items.append((item, (between.end(), at)))
    return {key: where for (key, _), (_, where) in zip(items[::2], items[1::2], strict=True)}[
        wanted
    ]
