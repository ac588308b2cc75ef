"""The fields of a JSON Lines file."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from ...text.edits import splice
from ...utils.errors import PenaltyBeamError
from ..lines import json_line
from .document import RowChange, RowDocument
from .fields import ColumnChoice, KeyPath, Record

_PUNCTUATION = re.compile(r"[\s\ufeff]*[\[{:,]\s*")


class JsonlDocument(RowDocument):
    """Each line's own text is edited, so that 1.10 and the other values stay as written."""

    def __init__(self, lines: Iterable[str], name: str, choice: ColumnChoice) -> None:
        self.lines, self.name = lines, name
        self.names = list({key: None for _, record in self.records() for key in record})
        self.choose(choice)

    def records(self) -> Iterator[tuple[int, Record]]:
        rows = jsonl_rows(self.lines, self.name)
        return ((number, record) for number, _, record in rows if record is not None)

    def write_changes(self, change: RowChange, out: TextIO) -> None:
        for number, line, record in jsonl_rows(self.lines, self.name):
            if record is not None:
                edits, added = [], {}
                for path, value in change(number, record).items():
                    if path[0] in record:
                        edits.append((*_value_range(line, path), json_line(value)))
                    else:
                        added[path[0]] = value
                if added:
                    end = len(line.rstrip()[:-1].rstrip())
                    edits.append((end, end, (", " if record else "") + json_line(added)[1:-1]))
                line = splice(line, sorted(edits))
            out.write(line)


def jsonl_rows(lines: Iterable[str], name: str) -> Iterator[tuple[int, str, Record | None]]:
    """Each line's number, its text, and its object, which is None for a blank line."""
    for number, line in enumerate(lines, 1):
        text = line.removeprefix("\ufeff").strip()
        try:
            record = json.loads(text) if text else None
        except (ValueError, RecursionError) as error:
            raise PenaltyBeamError(
                f"{name}, line {number}: not JSON ({error}). JSON Lines has one object a line."
            ) from error
        if text and not isinstance(record, dict):
            raise PenaltyBeamError(f"{name}, line {number}: expected a JSON object.")
        yield number, line, record


def _value_range(line: str, path: KeyPath, pos: int = 0) -> tuple[int, int]:
    """The offsets of a value in the valid JSON at `pos`. If a key is repeated, the last counts."""
    decoder, items, spans = json.JSONDecoder(), [], []
    while punctuation := _PUNCTUATION.match(line, pos):
        item, pos = decoder.raw_decode(line, punctuation.end())
        items.append(item)
        spans.append((punctuation.end(), pos))
    key, *rest = path
    by_key: Any = spans if isinstance(key, int) else dict(zip(items[::2], spans[1::2], strict=True))
    return _value_range(line, tuple(rest), by_key[key][0]) if rest else by_key[key]
