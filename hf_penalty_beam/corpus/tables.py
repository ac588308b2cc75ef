"""Rows of TSV, CSV and JSON Lines files, each with the number of the line that it starts on."""

import csv
import json
import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from ..base.errors import PenaltyBeamError
from ..base.files import Location, raw_lines, read_lines
from ..base.limits import MAX_LINE_CHARACTERS

logger = logging.getLogger(__name__)

Row = tuple[int, list[str]]
_EXCEL_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)+"')


def tsv_rows(path: Location) -> Iterator[Row]:
    """Quotes are text, so a row is a line."""
    warned = False
    for number, line in enumerate(read_lines(path), 1):
        if not warned and '""' in line and any(map(_EXCEL_QUOTED.fullmatch, line.split("\t"))):
            warned = True
            logger.warning(
                "%s, line %d: quotes in a TSV are read as text. If a spreadsheet added these, "
                "save the file as CSV.",
                path,
                number,
            )
        yield number, line.split("\t")


class CsvFile:
    """A CSV file with commas, or with the semicolons or tabs that Excel writes in some locales."""

    def __init__(self, path: Location) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
        self.path = path
        sample = list(islice(raw_lines(path), 200))
        first = sample[0] if sample else ""
        self.line_end = "\r\n" if first.endswith("\r\n") else "\n"
        declared = re.match(r'"?sep=(.)"?\s*$', first)
        self.preamble = first if declared else ""
        self.delimiter = declared[1] if declared else max(",;\t", key=lambda d: _fit(sample, d))

    def __iter__(self) -> Iterator[Row]:
        skipped = int(bool(self.preamble))
        lines = islice(raw_lines(self.path), skipped, None)
        reader = csv.reader(lines, delimiter=self.delimiter, strict=True)
        number = skipped + 1
        try:
            for cells in reader:
                yield number, cells
                number = skipped + reader.line_num + 1
        except csv.Error as error:
            raise PenaltyBeamError(
                f"{self.path}, line {number}: broken CSV row ({error}). Check its quotes."
            ) from error


def _fit(sample: list[str], delimiter: str) -> int:
    """How many rows `delimiter` cuts into the commonest number of cells, if that is several."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        for row in filter(None, csv.reader(sample, delimiter=delimiter, strict=True)):
            widths[len(row)] += 1
    return sum(rows for width, rows in widths.most_common(1) if width > 1)


def jsonl_rows(path: Location) -> Iterator[tuple[int, str, dict[str, Any] | None]]:
    """Each line with its object, which is None for a blank line."""
    for number, line in enumerate(read_lines(path), 1):
        try:
            record = json.loads(line) if line.strip() else None
        except (ValueError, RecursionError) as error:
            raise PenaltyBeamError(
                f"{path}, line {number}: not JSON ({error}). JSON Lines has one object a line."
            ) from error
        if line.strip() and not isinstance(record, dict):
            raise PenaltyBeamError(f"{path}, line {number}: expected a JSON object.")
        yield number, line, record
