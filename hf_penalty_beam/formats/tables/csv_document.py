"""A column of a CSV or TSV file."""

import re
from collections.abc import Iterable, Iterator
from typing import TextIO

from ...text.pair import Pair
from ...utils.errors import PenaltyBeamError
from .columns import column, plain
from .csv_rows import Row, TableRows
from .paired import Fill, PairedRows

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"\s*[+-]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?%?\s*")


def as_text(cell: str) -> str:
    """A cell that no spreadsheet will run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


class Table(PairedRows):
    """Translations fill the empty cells of the column `into`, which is added if it is not there.

    A column that is given by number, and not by name, means that the table has no header.
    """

    def __init__(self, lines: Iterable[str], name: str, source: str, into: str, tabs: bool) -> None:
        self.rows, self.into = TableRows(lines, name, tabs), into
        if not (top := self.rows.top()):
            raise PenaltyBeamError(f"{name} is empty, so it has no column {source!r}.")
        self.header = self.rows.header(lambda cells: plain(source) in map(plain, cells))
        if source.isdecimal() and self.header and self.header.line != top[0].line:
            self.header = None  # The number is only some row's value.
        first = self.header or max(top, key=lambda row: len(row.cells))
        where, self.width = f"{name}, line {first.line}", len(first.cells)
        names = first.cells if self.header or not source.isdecimal() else [""] * self.width
        self.source = column(source, names, where)
        exists = plain(into) in map(plain, names) or (into.isdecimal() and int(into) <= self.width)
        self.target = column(into, names, where) if exists else self.width
        if self.target == self.source:
            raise PenaltyBeamError("Name another column for the translations, with --into.")

    def _pair(self, row: Row) -> Pair:
        """Empty for the header, and for a title above it."""
        if self.header and row.line <= self.header.line:
            return Pair("", "")
        if any(map(str.strip, row.cells[self.width :])):
            raise PenaltyBeamError(
                f"{self.rows.name}, line {row.line}: {len(row.cells)} columns, "
                f"where the table has {self.width}."
            )
        cells = row.cells + [""] * (self.width + 1 - len(row.cells))
        target = cells[self.target]
        return Pair(cells[self.source], target[1:] if as_text(target[1:]) == target else target)

    def pairs(self) -> Iterator[tuple[int, Pair]]:
        return ((row.line, self._pair(row)) for row in self.rows)

    def rewrite(self, fill: Fill, out: TextIO) -> None:
        out.write(self.rows.preamble)
        is_new, first_line = self.target == self.width, self.header.line if self.header else 0
        for row in self.rows:
            if (text := fill(row.line, self._pair(row))) is not None:
                out.write(self._with(row, text))
            elif is_new and row.filled and row.line >= first_line:
                out.write(self._with(row, self.into if row.line == first_line else ""))
            else:
                out.write(row.text)

    def _with(self, row: Row, text: str) -> str:
        """The row with `text` in the target's cell, and every other cell as it was written."""
        cells = self.rows.written(row)
        end = row.text[len(self.rows.delimiter.join(cells)) :]
        cells += [""] * (self.target + 1 - len(cells))
        cells[self.target] = self.rows.quote(as_text(text))
        return self.rows.delimiter.join(cells) + end
