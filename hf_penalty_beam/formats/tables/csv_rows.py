"""The one reader of CSV and TSV files."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ...utils.errors import PenaltyBeamError
from ...utils.limits import MAX_LINE_CHARACTERS

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 200
_TITLE_ROWS = 10


class Row(NamedTuple):
    line: int  # Where it starts.
    cells: list[str]
    text: str  # As it is written, with its line end.

    @property
    def filled(self) -> list[int]:
        return [place for place, cell in enumerate(self.cells) if cell.strip()]


class TableRows:
    """A table's rows. `lines` have their ends, and are read more than once.

    A CSV file has commas, or the semicolons or tabs that Excel writes in some locales. In a TSV file
    quotes are text, unless the whole file is quoted as a spreadsheet would quote it.
    """

    def __init__(self, lines: Iterable[str], name: str, tabs: bool) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
        self.lines, self.name, self.tabs = lines, name, tabs
        sample = list(islice(lines, _SAMPLE_LINES))
        declared = re.match(r'"?sep=([^"\r\n])"?\W*$', sample[0]) if sample else None
        self.preamble = sample[0] if declared else ""
        self.delimiter = declared[1] if declared else "\t" if tabs else _delimiter(sample, name)
        self.quoted = self.delimiter != "\t" or self._is_quoted()

    def __iter__(self) -> Iterator[Row]:
        if self.quoted:
            return self._quoted_rows()
        return (
            Row(number, line.rstrip("\r\n").removeprefix("\ufeff").split("\t"), line)
            for number, line in islice(enumerate(self.lines, 1), bool(self.preamble), None)
        )

    def _quoted_rows(self) -> Iterator[Row]:
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for line in islice(self.lines, bool(self.preamble), None):
                taken.append(line)
                # Files that were joined with `cat` have a BOM where each began.
                yield line.removeprefix("\ufeff") if len(taken) == 1 else line

        number = 1 + bool(self.preamble)
        try:
            for cells in _reader(lines(), self.delimiter):
                yield Row(number, cells, "".join(taken))
                number += len(taken)
                taken.clear()
        except csv.Error as error:
            raise PenaltyBeamError(
                f"{self.name}, line {number}: broken CSV row ({error}). Check its quotes."
            ) from error

    def _is_quoted(self) -> bool:
        """Whether a writer of quoted cells explains every quote, and text that has quotes does not."""
        spans = stray = doubled = False
        # A writer quotes all text, or else (as Excel does) the cells that hold a comma.
        all_text = commas = True
        if not any('"' in line for line in self.lines):
            return not self.tabs
        try:
            for row in self._quoted_rows():
                for cell, written in zip(row.cells, self._spell(row), strict=True):
                    quoted = written.lstrip(" ").startswith('"')
                    spans |= quoted and bool(re.search("[\t\r\n]", cell))
                    doubled |= quoted and '"' in cell
                    stray |= not quoted and '"' in cell
                    all_text &= quoted or not re.search(r"[^\W\d]", cell)
                    commas &= quoted == ("," in cell)
        except PenaltyBeamError:
            return False
        if spans:  # A quotation over several rows looks like one cell, but leaves every row whole.
            widths = {line.count("\t") for line in self.lines if line.strip()}
            return len(widths) > 1 or (widths == {0} and not stray)
        return not stray and (doubled or all_text or commas or not self.tabs)

    def written(self, row: Row) -> list[str]:
        """The row's cells as the file spells them, with their quotes."""
        return self._spell(row) if self.quoted else row.text.rstrip("\r\n").split("\t")

    def _spell(self, row: Row) -> list[str]:
        spelled, at = [], 0
        for cell in row.cells:
            end = at + (at == 0 and row.text.startswith("\ufeff"))
            while row.text.startswith(" ", end):
                end += 1
            end += len(cell) + (cell.count('"') + 2) * row.text.startswith('"', end)
            spelled.append(row.text[at:end])
            at = end + 1
        return spelled

    def quote(self, cell: str) -> str:
        if not self.quoted:
            return re.sub("[\t\r\n]+", " ", cell)
        is_plain = not set(cell) & {self.delimiter, '"', "\r", "\n"}
        return cell if is_plain else '"' + cell.replace('"', '""') + '"'

    def top(self) -> list[Row]:
        """The first rows that hold anything."""
        return list(islice((row for row in self if row.filled), _TITLE_ROWS))

    def header(self, is_header: Callable[[list[str]], bool]) -> Row | None:
        """TableRows above it are a title. A title of one cell may itself look like a header."""
        found = [row for row in self.top() if is_header(row.cells)]
        return next((row for row in found if len(row.filled) > 1), found[0] if found else None)


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)


def _delimiter(sample: list[str], name: str) -> str:
    fits = {delimiter: _fit(sample, delimiter) for delimiter in _DELIMITERS}
    best, *equal = [delimiter for delimiter in fits if fits[delimiter] == max(fits.values())]
    if equal and fits[best][1]:
        raise PenaltyBeamError(
            f"{name}: its columns may be divided by {best!r} or by {equal[0]!r}. "
            f"Add a header, or a first line such as sep={equal[0]}"
        )
    return best


def _fit(sample: list[str], delimiter: str) -> tuple[int, int, int]:
    """How many rows `delimiter` cuts into the commonest number of cells: with no space after it, in
    all, and, for a table of one column, how many it leaves whole.

    A mark with a space after it is punctuation, unless every row agrees.
    """
    widths: Counter[int] = Counter()
    tight: Counter[int] = Counter()
    with suppress(csv.Error):
        reader, at = csv.reader(sample, delimiter=delimiter, strict=True, skipinitialspace=True), 0
        for cells in reader:
            text, at = "".join(sample[at : reader.line_num]), reader.line_num
            if text.strip():
                widths[len(cells)] += 1
                bare = re.sub(r'"[^"]*"', '""', text)
                tight[len(cells)] += bool(re.search(f"[{delimiter}](?! )", bare))
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    if width > 1 and (tight[width] or len(widths) == 1):
        return tight[width], widths[width], 0
    return 0, 0, widths[1]
