"""Read CSV and TSV files, keeping each row's original text."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

from ...utils.errors import PenaltyBeamError
from ...utils.limits import MAX_LINE_CHARACTERS

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 200
_TITLE_ROWS = 10
_reader = partial(csv.reader, strict=True, skipinitialspace=True)


class Row(NamedTuple):
    line: int  # The line on which the row starts.
    cells: list[str]
    text: str  # The raw text, with its line end.

    @property
    def filled(self) -> list[int]:
        """The indices of the cells that are not blank."""
        return [index for index, cell in enumerate(self.cells) if cell.strip()]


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
        self.preamble = sample[0] if declared else ""  # Excel's `sep=;` line.
        self._preamble_lines = 1 if declared else 0
        known = declared[1] if declared else "\t" if tabs else None
        self.delimiter = known or _detect_delimiter(sample, name)
        self.quoted = self.delimiter != "\t" or self._is_quoted()

    def __iter__(self) -> Iterator[Row]:
        if self.quoted:
            return self._quoted_rows()
        return (
            Row(number, line.rstrip("\r\n").removeprefix("\ufeff").split("\t"), line)
            for number, line in islice(enumerate(self.lines, 1), self._preamble_lines, None)
        )

    def _quoted_rows(self) -> Iterator[Row]:
        row_lines: list[str] = []

        def lines() -> Iterator[str]:
            for line in islice(self.lines, self._preamble_lines, None):
                row_lines.append(line)
                # Files that were joined with `cat` have a BOM where each began.
                yield line.removeprefix("\ufeff") if len(row_lines) == 1 else line

        number = 1 + self._preamble_lines
        try:
            for cells in _reader(lines(), delimiter=self.delimiter):
                yield Row(number, cells, "".join(row_lines))
                number += len(row_lines)
                row_lines.clear()
        except csv.Error as error:
            raise PenaltyBeamError(
                f"{self.name}, line {number}: broken CSV row ({error}). Check its quotes."
            ) from error

    def _is_quoted(self) -> bool:
        """Whether the quotes in a tab-separated file are CSV quoting, not part of the text."""
        has_quoted_break = has_stray_quote = has_doubled_quote = False
        # A writer quotes all text, or else (as Excel does) the cells that hold a comma.
        quotes_all_text = quotes_only_commas = True
        if not any('"' in line for line in self.lines):
            return not self.tabs
        try:
            for row in self._quoted_rows():
                for cell, raw in zip(row.cells, self._raw_quoted_cells(row), strict=True):
                    quoted = raw.lstrip(" ").startswith('"')
                    has_quoted_break |= quoted and bool(re.search("[\t\r\n]", cell))
                    has_doubled_quote |= quoted and '"' in cell
                    has_stray_quote |= not quoted and '"' in cell
                    quotes_all_text &= quoted or not re.search(r"[^\W\d]", cell)
                    quotes_only_commas &= quoted == ("," in cell)
        except PenaltyBeamError:
            return False
        # A quotation over several rows looks like one cell, but leaves every row whole.
        if has_quoted_break:
            widths = {line.count("\t") for line in self.lines if line.strip()}
            return len(widths) > 1 or (widths == {0} and not has_stray_quote)
        is_systematic = has_doubled_quote or quotes_all_text or quotes_only_commas
        return not has_stray_quote and (is_systematic or not self.tabs)

    def raw_cells(self, row: Row) -> list[str]:
        """The row's cells as written in the file, with their quotes."""
        return self._raw_quoted_cells(row) if self.quoted else row.text.rstrip("\r\n").split("\t")

    def _raw_quoted_cells(self, row: Row) -> list[str]:
        raw, pos = [], 0
        for cell in row.cells:
            end = 1 if pos == 0 and row.text.startswith("\ufeff") else pos
            while row.text.startswith(" ", end):
                end += 1
            quotes = cell.count('"') + 2 if row.text.startswith('"', end) else 0
            end += len(cell) + quotes
            raw.append(row.text[pos:end])
            pos = end + 1
        return raw

    def quote(self, cell: str) -> str:
        if not self.quoted:
            return re.sub("[\t\r\n]+", " ", cell)
        is_plain = not set(cell) & {self.delimiter, '"', "\r", "\n"}
        return cell if is_plain else '"' + cell.replace('"', '""') + '"'

    def first_rows(self) -> list[Row]:
        """The first few rows that are not blank."""
        return list(islice((row for row in self if row.filled), _TITLE_ROWS))

    def header(self, is_header: Callable[[list[str]], bool]) -> Row | None:
        """Find the header. Title rows may precede it, and a one-cell title may look like a header."""
        found = [row for row in self.first_rows() if is_header(row.cells)]
        return next((row for row in found if len(row.filled) > 1), found[0] if found else None)


def _detect_delimiter(sample: list[str], name: str) -> str:
    scores = {delimiter: _delimiter_score(sample, delimiter) for delimiter in _DELIMITERS}
    best, *tied = [delimiter for delimiter in scores if scores[delimiter] == max(scores.values())]
    if tied and scores[best][1]:
        raise PenaltyBeamError(
            f"{name}: its columns may be divided by {best!r} or by {tied[0]!r}. "
            f"Add a header, or a first line such as sep={tied[0]}"
        )
    return best


def _delimiter_score(sample: list[str], delimiter: str) -> tuple[int, int, int]:
    """Score a delimiter; the highest tuple wins. Only rows with the commonest cell count are counted.

    The counts are: rows where no space follows the delimiter, rows that it splits, and (for a
    one-column table) rows that it leaves whole. A delimiter that a space always follows is taken
    for punctuation, unless every row has the same cell count.
    """
    widths: Counter[int] = Counter()
    unspaced: Counter[int] = Counter()
    with suppress(csv.Error):
        reader, pos = _reader(sample, delimiter=delimiter), 0
        for cells in reader:
            text, pos = "".join(sample[pos : reader.line_num]), reader.line_num
            if text.strip():
                widths[len(cells)] += 1
                bare = re.sub(r'"[^"]*"', '""', text)
                unspaced[len(cells)] += bool(re.search(f"[{delimiter}](?! )", bare))
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    if width > 1 and (unspaced[width] or len(widths) == 1):
        return unspaced[width], widths[width], 0
    return 0, 0, widths[1]
