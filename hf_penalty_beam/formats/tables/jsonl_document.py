"""A field of a JSON Lines file."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TextIO

from ...text.edits import splice
from ...text.pair import Pair
from ...utils.errors import PenaltyBeamError
from ..lines import json_line
from .document import Fill, RowDocument
from .jsonl_rows import jsonl_rows, text_field

_PUNCTUATION = re.compile(r"[\s\ufeff]*[{:,]\s*")


@dataclass(frozen=True)
class JsonlDocument(RowDocument):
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

    def pairs(self) -> Iterator[tuple[int, Pair]]:
        return ((number, pair) for number, *_, pair in self._records())

    def rewrite(self, fill: Fill, out: TextIO) -> None:
        # The line's own text is edited, so that 1.10 and the other fields stay as written.
        for number, line, record, pair in self._records():
            text = fill(number, pair)
            if record and self.into not in record and (text is not None or not pair.source.strip()):
                end = len(line.rstrip()[:-1].rstrip())
                new = record.get(self.column) if text is None else text
                line = splice(line, [(end, end, f", {json_line({self.into: new})[1:-1]}")])
            elif text is not None:
                line = splice(line, [(*_value_range(line, self.into), json_line(text))])
            out.write(line)


def _value_range(line: str, wanted: str) -> tuple[int, int]:
    """The offsets of a key's value in a valid JSON object. If the key is repeated, the last counts."""
    decoder, items, pos = json.JSONDecoder(), [], 0
    while punctuation := _PUNCTUATION.match(line, pos):
        item, pos = decoder.raw_decode(line, punctuation.end())
        items.append((item, (punctuation.end(), pos)))
    ranges = {key: span for (key, _), (_, span) in zip(items[::2], items[1::2], strict=True)}
    return ranges[wanted]
