"""The fields of a JSON Lines file."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import TextIO

from ...text.edits import splice
from ..lines import json_line
from .document import RowChange, RowDocument
from .fields import ColumnChoice, KeyPath, Record
from .jsonl_rows import jsonl_rows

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


def _value_range(line: str, path: KeyPath, pos: int = 0) -> tuple[int, int]:
    """The offsets of a value in the valid JSON at `pos`. If a key is repeated, the last counts."""
    decoder, items, spans = json.JSONDecoder(), [], []
    while punctuation := _PUNCTUATION.match(line, pos):
        item, pos = decoder.raw_decode(line, punctuation.end())
        items.append(item)
        spans.append((punctuation.end(), pos))
    key, *rest = path
    span = (
        spans[key] if isinstance(key, int) else dict(zip(items[::2], spans[1::2], strict=True))[key]
    )
    return _value_range(line, tuple(rest), span[0]) if rest else span
