"""A file whose rows each hold a source and its translation: a table, or JSON Lines."""

import io
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import TextIO

from ...text.message import Message
from ...text.pair import Pair
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ..document import Change, Document, Merge, Skipped, Unit, numbered_key
from .fields import Changes, ColumnChoice, Fields, Record

RowChange = Callable[[int, Record], Changes]  # Takes a row's number and values.


class RowDocument(Document):
    """Translates the chosen columns of each row, without holding the file in memory."""

    name: str
    names: list[str]  # The top-level columns.
    fields: Fields
    unit = "line"  # What the rows' numbers count.
    _unusable = "", 0  # The first row with a value that cannot be translated, and their number.

    def records(self) -> Iterator[tuple[int, Record]]:
        """Each row's number and values."""
        raise NotImplementedError

    def write_changes(self, change: RowChange, out: TextIO) -> None:
        raise NotImplementedError

    def choose(self, choice: ColumnChoice, *examples: Record) -> None:
        """Take the user's columns. Raises unless they are in `examples` or in the rows."""
        self.fields = Fields(choice, self.names)
        self.is_template = self.fields.replaces
        self.fields.check_found(chain(examples, (row for _, row in self.records())), self.name)

    def messages(self) -> Iterator[Message]:
        first_unusable, unusable_rows = "", 0
        for number, record in self.records():
            place = f"{self.unit} {number}"
            texts, unusable = self.fields.texts(record, f"{self.name}, {place}")
            if unusable:
                first_unusable, unusable_rows = first_unusable or place, unusable_rows + 1
            for path, text in texts.items():
                suffix = f", {'.'.join(map(str, path))}" if len(texts) > 1 else ""
                yield Message(text, place=place + suffix)
        self._unusable = first_unusable, unusable_rows

    def skipped(self) -> Iterator[Skipped]:
        place, count = self._unusable
        if count:
            reason = f"The first of {count:,} row(s) flagged `failed`: a value is no usable text."
            yield Skipped(place, reason)

    def finished(self) -> Iterator[Pair]:
        for column, into in self.fields.fills.items():
            if into in self.names:
                pairs = (_pair(record, column, into) for _, record in self.records())
                yield from (pair for pair in pairs if all(map(str.strip, pair)))

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        self.write_changes(lambda _, record: self.fields.changes(record, results), out)


def _pair(record: Record, *columns: str) -> Pair:
    values = map(record.get, columns)
    return Pair(*(value if isinstance(value, str) else "" for value in values))


class RowsMerge(Merge):
    """A row's key is its source text, numbered if an earlier row has the same source."""

    def __init__(self, document: RowDocument, text: str, *_: object) -> None:
        if document.fields.replaces:
            raise PenaltyBeamError(f"{document.name}: name a flat column, and another to fill.")
        ((column, self._into),) = document.fields.fills.items()
        self.document, self.text, seen = document, text, Counter[str]()
        self._units: dict[int, Unit] = {}
        for line, record in document.records():
            document.fields.texts(record, f"{document.name}, line {line}")  # Checks the values.
            source, target = _pair(record, column, self._into)
            if source.strip():
                key = numbered_key(source, seen)
                message = Message(source, place=f"line {line}")
                self._units[line] = Unit(key, (message,), target if target.strip() else None, line)

    def units(self) -> Iterator[Unit]:
        return iter(self._units.values())

    def write(self, changes: Mapping[str, Change], *_: object) -> str:
        def change_row(line: int, _: Record) -> Changes:
            if line not in self._units or self._units[line].key not in changes:
                return {}
            change = changes[self._units[line].key] or ""
            return {(self._into,): change if isinstance(change, str) else change[-1].text}

        if not changes:
            return self.text
        self.document.write_changes(change_row, out := io.StringIO(newline=""))
        return out.getvalue()
