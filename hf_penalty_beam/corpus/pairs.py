"""The one reader of parallel text that every command uses."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

from ..base.errors import PenaltyBeamError
from ..base.files import Location, read_lines
from .catalogues import po_pairs, read_tmx
from .columns import Columns
from .tables import CsvFile, Row, jsonl_rows, tsv_rows

logger = logging.getLogger(__name__)

Corpus = Location | Sequence[Location]
Texts = Iterator[tuple[str, str]]
_SUFFIXES = (".tsv", ".csv", ".jsonl", ".ndjson", ".json", ".parquet", ".po", ".tmx")
_TITLE_ROWS = 10


class Pair(NamedTuple):
    source: str
    target: str


def is_corpus_file(path: Location) -> bool:
    return Path(path).suffix.lower() in _SUFFIXES


def read_pairs(
    corpus: Corpus,
    source_lang: str | None = None,
    target_lang: str | None = None,
    columns: Sequence[str] | None = None,
) -> list[Pair]:
    """Read one file, two aligned files, or a `datasets` name as `NAME[:CONFIG[:SPLIT]]`.

    The languages choose among columns that are named after languages; `columns` names them outright.
    Pairs with an empty side are left out, and their number is logged.
    """
    paths = [corpus] if isinstance(corpus, str) or not isinstance(corpus, Sequence) else corpus
    name = " and ".join(map(str, paths))
    if len(paths) == 1:
        texts = _read(paths[0], Columns(columns, source_lang, target_lang))
    elif len(paths) == 2:
        texts = _aligned(paths[0], paths[1])
    else:
        raise PenaltyBeamError(f"A corpus is one file or two aligned files, not {len(paths)}.")
    found = [Pair(source.strip(), target.strip()) for source, target in texts]
    pairs = [pair for pair in found if all(pair)]
    if len(pairs) < len(found):
        left_out = len(found) - len(pairs)
        logger.warning("%s: left out %d of %d rows for an empty side.", name, left_out, len(found))
    if not pairs:
        raise PenaltyBeamError(f"{name}: no pair of a source and a translation was found.")
    return pairs


def _read(path: Location, columns: Columns) -> Texts:
    suffix = Path(path).suffix.lower()
    if not Path(path).is_file() and suffix not in (*_SUFFIXES, ".txt"):
        return _records(path, "row", enumerate(_dataset(str(path)), 1), columns)
    if suffix == ".csv":
        return _table(path, CsvFile(path), columns)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _records(path, "line", ((n, row) for n, _, row in jsonl_rows(path)), columns)
    if suffix == ".parquet":
        return _records(path, "row", enumerate(_parquet(path), 1), columns)
    if suffix == ".po":
        return po_pairs(path)
    if suffix == ".tmx":
        return _memory(path, columns)
    return _table(path, tsv_rows(path), columns)


def _aligned(source_path: Location, target_path: Location) -> Texts:
    sides = [list(read_lines(path)) for path in (source_path, target_path)]
    shorter = min(map(len, sides))
    if any(line.strip() for side in sides for line in side[shorter:]):
        raise PenaltyBeamError(
            f"{source_path} has {len(sides[0])} lines and {target_path} has {len(sides[1])}: "
            f"line {shorter + 1} has no partner."
        )
    return zip(*sides, strict=False)


def _filled(cells: list[str]) -> list[int]:
    return [place for place, cell in enumerate(cells) if cell.strip()]


def _table(path: Location, table: Iterable[Row], columns: Columns) -> Texts:
    rows = iter(table)
    top = list(islice(dropwhile(lambda row: not _filled(row[1]), rows), _TITLE_ROWS))
    # Rows of one cell above a header are a title.
    start = next((place for place, row in enumerate(top) if len(_filled(row[1])) > 1), 0)
    rows = chain(top[start if top and columns.is_header(top[start][1]) else 0 :], rows)
    number, first = next(rows, (0, []))
    if not first:
        return
    yield from [("", "")] * (number - 1)
    # Spreadsheets add empty columns on either side.
    filled = _filled(first)
    left = 0 if columns.chosen or len(filled) < 2 else filled[0]
    right = min(len(first), max(2, filled[-1] + 1))
    has_header = columns.is_header(first)
    names = first[left:right] if has_header else [""] * (right - left)
    source, target = (left + place for place in columns.find(names, f"{path}, line {number}"))
    if has_header:
        logger.info("%s: read columns %r and %r.", path, first[source], first[target])
    for line, cells in chain([] if has_header else [(number, first)], rows):
        if not _filled(cells):
            yield "", ""
        elif (
            len(cells) < right
            or any(map(str.strip, cells[len(first) :]))
            or (not columns.chosen and any(map(str.strip, cells[right:])))
        ):
            raise PenaltyBeamError(
                f"{path}, line {line}: {len(cells)} column(s), where line {number} has {right}."
            )
        else:
            yield cells[source], cells[target]


def _records(
    name: Location, unit: str, records: Iterable[tuple[int, Any]], columns: Columns
) -> Texts:
    keys: list[str] = []
    for number, record in records:
        if record is None:
            yield "", ""
            continue
        where = f"{name}, {unit} {number}"
        if isinstance(record.get("translation"), Mapping):
            record = record["translation"]
        keys = keys or [list(record)[place] for place in columns.find(list(record), where)]
        for key in keys:
            if not isinstance(record.get(key, 0), str | None):
                raise PenaltyBeamError(f"{where}: {key!r} is missing or is not text.")
        yield record[keys[0]] or "", record[keys[1]] or ""


def _memory(path: Location, columns: Columns) -> Texts:
    declared, units = read_tmx(path)
    if not units:
        return
    languages = list(dict.fromkeys(language for unit in units for language in unit))
    columns = replace(columns, source_lang=columns.source_lang or declared)
    source, target = (languages[place] for place in columns.find(languages, str(path)))
    for unit in units:
        yield unit.get(source, ""), unit.get(target, "")


def _parquet(path: Location) -> Iterator[dict[str, Any]]:
    import pyarrow.parquet

    try:
        for batch in pyarrow.parquet.ParquetFile(path).iter_batches():
            yield from batch.to_pylist()
    except pyarrow.ArrowInvalid as error:
        raise PenaltyBeamError(f"{path}: not a Parquet file ({error}).") from error


def _dataset(spec: str) -> Iterable[dict[str, Any]]:
    import datasets

    name, config, split = [*spec.split(":", 2), "", ""][:3]
    try:
        return datasets.load_dataset(name, config or None, split=split or "train")
    except (OSError, ValueError) as error:
        raise PenaltyBeamError(
            f"{spec} is not a file, and did not load as a dataset: {error}"
        ) from error
