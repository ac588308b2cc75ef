"""The columns of a CSV or TSV file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TextIO

from ...utils.errors import PenaltyBeamError
from .columns import column_index, normalized
from .csv_rows import Row, TableRows
from .document import RowChange, RowDocument
from .fields import ColumnChoice, Fields, Record

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"\s*[+-]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?%?\s*")


def escape_formula(cell: str) -> str:
    """Prefix a cell with an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


class CsvDocument(RowDocument):
    """A column that is given by number, and not by name, means that the table has no header."""

    def __init__(self, lines: Iterable[str], name: str, choice: ColumnChoice, tabs: bool) -> None:
        self.rows, self.name, source = TableRows(lines, name, tabs), name, choice.columns[0]
        if not (top := self.rows.first_rows()):
            raise PenaltyBeamError(f"{name} is empty, so it has no column {source!r}.")
        header = self.rows.header(lambda cells: normalized(source) in map(normalized, cells))
        if source.isdecimal() and header and header.line != top[0].line:
            header = None  # The number matched a data cell, not a heading.
        self.header_line = header.line if header else 0
        first = header or max(top, key=lambda row: len(row.cells))
        where = f"{name}, line {first.line}"
        headings = first.cells if header or not source.isdecimal() else [""] * len(first.cells)
        self.names = [
            heading if heading and headings.count(heading) == 1 else f"column {number}"
            for number, heading in enumerate(headings, 1)
        ]

        def existing(column: str) -> str:
            return self.names[column_index(column, headings, where)]

        def existing_or_new(column: str) -> str:
            is_number = column.isdecimal() and int(column) <= len(headings)
            exists = is_number or normalized(column) in map(normalized, headings)
            return existing(column) if exists else column

        columns = list(map(existing, choice.columns))
        into = choice.into or Fields(replace(choice, columns=columns), self.names).fills.values()
        self.choose(ColumnChoice(columns, list(map(existing_or_new, into)), choice.flags))

    def _data(self, row: Row) -> Record | None:
        """A row's values. None for a blank row, the header, and any title above it."""
        if row.line <= self.header_line or not row.filled:
            return None
        if row.filled[-1] >= len(self.names):
            raise PenaltyBeamError(
                f"{self.name}, line {row.line}: {len(row.cells)} columns, "
                f"where the table has {len(self.names)}."
            )
        record = dict.fromkeys(self.names, "") | dict(zip(self.names, row.cells, strict=False))
        for into in self.fields.fills.values():
            if (cell := record.get(into)) and escape_formula(cell[1:]) == cell:
                record[into] = cell[1:]
        return record

    def records(self) -> Iterator[tuple[int, Record]]:
        return ((row.line, record) for row in self.rows if (record := self._data(row)))

    def write_changes(self, change: RowChange, out: TextIO) -> None:
        out.write(self.rows.preamble)
        added = [name for name in self.fields.written_columns if name not in self.names]
        indices = {name: index for index, name in enumerate([*self.names, *added])}
        for row in self.rows:
            values: dict[str, object] = {}
            if row.line == self.header_line:
                values = {name: name for name in added}
            elif record := self._data(row):
                values = dict.fromkeys(added)
                values |= {name: value for (name,), value in change(row.line, record).items()}
            out.write(self._with_cells(row, {indices[name]: values[name] for name in values}))

    def _with_cells(self, row: Row, values: dict[int, object]) -> str:
        """The row with new values in some cells, and every other cell as it was written."""
        cells = self.rows.raw_cells(row)
        end = row.text[len(self.rows.delimiter.join(cells)) :]
        for index, value in values.items():
            cells += [""] * (index + 1 - len(cells))
            cells[index] = self.rows.quote(escape_formula("" if value is None else str(value)))
        return self.rows.delimiter.join(cells) + end
