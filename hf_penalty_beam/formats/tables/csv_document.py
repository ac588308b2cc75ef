"""A column of a CSV or TSV file."""

import re
from collections.abc import Iterable, Iterator
from typing import TextIO

from ...text.pair import Pair
from ...utils.errors import PenaltyBeamError
from .columns import column_index, normalized
from .csv_rows import Row, TableRows
from .document import Fill, RowDocument

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"\s*[+-]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?%?\s*")


def escape_formula(cell: str) -> str:
    """Prefix a cell with an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


class CsvDocument(RowDocument):
    """Translations fill the empty cells of the column `into`, which is added if it is not there.

    A column that is given by number, and not by name, means that the table has no header.
    """

    def __init__(self, lines: Iterable[str], name: str, source: str, into: str, tabs: bool) -> None:
        self.rows, self.into = TableRows(lines, name, tabs), into
        if not (top := self.rows.first_rows()):
            raise PenaltyBeamError(f"{name} is empty, so it has no column {source!r}.")
        self.header = self.rows.header(lambda cells: normalized(source) in map(normalized, cells))
        if source.isdecimal() and self.header and self.header.line != top[0].line:
            self.header = None  # The number matched a data cell, not a heading.
        first = self.header or max(top, key=lambda row: len(row.cells))
        where, self.width = f"{name}, line {first.line}", len(first.cells)
        names = first.cells if self.header or not source.isdecimal() else [""] * self.width
        self.source = column_index(source, names, where)
        exists = normalized(into) in map(normalized, names) or (
            into.isdecimal() and int(into) <= self.width
        )
        self.target = column_index(into, names, where) if exists else self.width
        if self.target == self.source:
            raise PenaltyBeamError("Name another column for the translations, with --into.")

    def _pair(self, row: Row) -> Pair:
        """A row's source and translation. Both are empty for the header and any title above it."""
        if self.header and row.line <= self.header.line:
            return Pair("", "")
        if any(map(str.strip, row.cells[self.width :])):
            raise PenaltyBeamError(
                f"{self.rows.name}, line {row.line}: {len(row.cells)} columns, "
                f"where the table has {self.width}."
            )
        cells = row.cells + [""] * (self.width + 1 - len(row.cells))
        target = cells[self.target]
        return Pair(
            cells[self.source], target[1:] if escape_formula(target[1:]) == target else target
        )

    def pairs(self) -> Iterator[tuple[int, Pair]]:
        return ((row.line, self._pair(row)) for row in self.rows)

    def rewrite(self, fill: Fill, out: TextIO) -> None:
        out.write(self.rows.preamble)
        is_new_column, first_line = (
            self.target == self.width,
            self.header.line if self.header else 0,
        )
        for row in self.rows:
            if (text := fill(row.line, self._pair(row))) is not None:
                out.write(self._with_target(row, text))
            elif is_new_column and row.filled and row.line >= first_line:
                out.write(self._with_target(row, self.into if row.line == first_line else ""))
            else:
                out.write(row.text)

    def _with_target(self, row: Row, text: str) -> str:
        """The row with `text` in the target's cell, and every other cell as it was written."""
        cells = self.rows.raw_cells(row)
        end = row.text[len(self.rows.delimiter.join(cells)) :]
        cells += [""] * (self.target + 1 - len(cells))
        cells[self.target] = self.rows.quote(escape_formula(text))
        return self.rows.delimiter.join(cells) + end
