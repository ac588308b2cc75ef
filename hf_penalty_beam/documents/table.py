"""A column of a CSV or TSV file."""

import codecs
import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

from ..base.errors import PenaltyBeamError
from ..base.files import Location
from ..corpus.columns import column
from ..corpus.tables import CsvFile, Row, tsv_rows
from ..text.translation import Translate

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"\s*[+-]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?%?\s*")


def as_text(cell: str) -> str:
    """A cell that no spreadsheet will run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


class Table:
    """Translations fill the empty cells of the column `into`, which is added if it is not there.

    A column that is given by number, and not by name, means that the table has no header.
    """

    def __init__(self, path: Location, name: str, into: str) -> None:
        self.path, self.into = path, into
        self.csv = CsvFile(path) if Path(path).suffix.lower() == ".csv" else None
        rows = enumerate(self._rows())
        filled = ((index, row) for index, row in rows if any(map(str.strip, row[1])))
        index, (line, first) = next(filled, (0, (1, [])))
        self.source, self.width = column(name, first, f"{path}, line {line}"), len(first)
        self.header = index if not name.isdigit() or name in first else None
        self.start = index + (self.header is not None)
        exists = self.header is not None and into.lower() in (
            cell.strip().lower() for cell in first
        )
        self.target = column(into, first, f"{path}, line {line}") if exists else self.width
        if self.target == self.source:
            raise PenaltyBeamError("Name another column for the translations, with --into.")

    def _rows(self) -> Iterator[Row]:
        return iter(self.csv) if self.csv else tsv_rows(self.path)

    def _padded(self, cells: list[str]) -> list[str]:
        return (cells + [""] * (self.width + 1))[: max(self.width, self.target + 1)]

    def texts(self) -> Iterator[str]:
        for line, cells in islice(self._rows(), self.start, None):
            if any(cells[self.width :]):
                raise PenaltyBeamError(
                    f"{self.path}, line {line}: {len(cells)} columns, where the first row has {self.width}."
                )
            cells = self._padded(cells)
            yield "" if cells[self.target].strip() else cells[self.source]

    def write(self, translate: Translate, out: TextIO, language: str | None) -> None:
        with open(self.path, "rb") as file:  # Excel needs the BOM to read the file as UTF-8.
            out.write("\ufeff" * (file.read(3) == codecs.BOM_UTF8))
        out.write(self.csv.preamble if self.csv else "")
        results = translate(self.texts())
        for index, (_, cells) in enumerate(self._rows()):
            text = next(results).text if index >= self.start else ""
            if any(cells):
                cells = self._padded(cells)
                if not cells[self.target].strip():
                    cells[self.target] = as_text(self.into if index == self.header else text)
            if self.csv:
                style = {"delimiter": self.csv.delimiter, "lineterminator": self.csv.line_end}
                csv.writer(out, **style).writerow(cells)  # type: ignore[arg-type]
            else:
                out.write("\t".join(cells) + "\n")
