"""Read parallel text from files and datasets."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...text.pair import Pair
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath, read_lines
from ...utils.languages import languages_conflict
from ...utils.reading import XML_DECLARATION, TextFile
from ..language_labels import are_swapped
from ..po.parser import PO_DECLARATION, PoFile
from ..registry import check_not_binary
from ..tables.columns import Columns, normalized
from ..tables.csv_rows import Row, TableRows
from ..tables.fields import Record, text_fault
from ..tables.jsonl_document import jsonl_rows
from ..xliff.units import xliff_pairs
from .tmx import tmx_pairs

logger = logging.getLogger(__name__)

Corpus = StrPath | Sequence[StrPath]
TextPairs = Iterator[tuple[str, str]]
_XLIFF = (".xlf", ".xliff")
_SUFFIXES = (".tsv", ".csv", ".jsonl", ".ndjson", ".json", ".parquet", ".po", ".tmx", *_XLIFF)
_XML = (".tmx", ".tbx", ".xml", *_XLIFF)


def is_corpus_file(path: StrPath) -> bool:
    return Path(path).suffix.lower() in _SUFFIXES


def open_corpus_file(path: StrPath, encoding: str | None) -> TextFile:
    """A text file that can be read more than once."""
    declarations = {".po": PO_DECLARATION, **dict.fromkeys(_XML, XML_DECLARATION)}
    file = TextFile(path, encoding, declarations.get(Path(path).suffix.lower()))
    check_not_binary(file)
    file.buffer_pipe()
    return file


def read_pairs(
    corpus: Corpus,
    source_lang: str | None = None,
    target_lang: str | None = None,
    columns: Sequence[str] | None = None,
    encoding: str | None = None,
) -> list[Pair]:
    """Read a parallel corpus. Pairs with an empty side are left out, and a warning counts them.

    Args:
        corpus (`str`, `Path` or `Sequence`): One file (TSV, CSV, JSON Lines, Parquet, PO, TMX or
            XLIFF), two line-aligned files, or a `datasets` name as `NAME[:CONFIG[:SPLIT]]`.
        source_lang (`str`, *optional*): The source language. It selects among columns that are
            named after languages. Without it, the headings or the order of the columns decide.
        target_lang (`str`, *optional*): The target language, used in the same way.
        columns (`Sequence[str]`, *optional*): The source and target columns, as two names or two
            numbers counted from 1. Without it, they are detected.
        encoding (`str`, *optional*): The encoding of files that declare none. Without it, UTF-8.

    Returns:
        `list[Pair]`: The pairs in order, with surrounding whitespace removed.
    """
    paths = [corpus] if isinstance(corpus, str) or not isinstance(corpus, Sequence) else corpus
    name = " and ".join(map(str, paths))
    if len(paths) == 1:
        wanted = Columns(columns, source_lang, target_lang)
        texts = _read_file_or_dataset(paths[0], wanted, encoding)
    elif len(paths) == 2:
        texts = _read_aligned(paths[0], paths[1], encoding)
    else:
        raise PenaltyBeamError(f"A corpus is one file or two aligned files, not {len(paths)}.")
    found = [Pair(source.strip(), target.strip()) for source, target in texts]
    pairs = [pair for pair in found if all(pair)]
    if len(pairs) < len(found):
        left_out = len(found) - len(pairs)
        logger.warning("%s: left out %d of %d rows for an empty side.", name, left_out, len(found))
    if not pairs:
        raise PenaltyBeamError(f"{name}: no pair of a source and a translation was found.")
    if not columns and are_swapped(pairs, source_lang, target_lang):
        raise PenaltyBeamError(
            f"{name}: by their scripts, the sources are in {target_lang} and the targets in "
            f"{source_lang}. Swap them, or name a table's columns, as with --columns 2,1."
        )
    return pairs


def _read_file_or_dataset(path: StrPath, columns: Columns, encoding: str | None) -> TextPairs:
    suffix, name = Path(path).suffix.lower(), str(path)
    is_file = name == "-" or (Path(path).exists() and not Path(path).is_dir())
    if not is_file and suffix not in (*_SUFFIXES, ".txt"):
        return _read_records(f"{name}, row", load_named_dataset(name, "train"), columns)
    if suffix == ".parquet":
        from ..tables.arrow_document import parquet_batches

        rows = (row for batch in parquet_batches(path) for row in batch.to_pylist())
        return _read_records(f"{name}, row", rows, columns)
    file = open_corpus_file(path, encoding)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _read_records(f"{name}, line", (row for *_, row in jsonl_rows(file, name)), columns)
    if suffix == ".po":
        catalogue = PoFile(file.text(), name)
        if languages_conflict(declared := catalogue.language, wanted := columns.target_lang):
            raise PenaltyBeamError(f"{name} holds translations into {declared}, not into {wanted}.")
        return catalogue.pairs()
    if suffix in _XLIFF:
        return iter(xliff_pairs(file.text(), name, columns.source_lang, columns.target_lang))
    if suffix == ".tmx":
        return tmx_pairs(file, columns)
    return _read_table(TableRows(file, name, tabs=suffix != ".csv"), columns)


def _read_aligned(source_path: StrPath, target_path: StrPath, encoding: str | None) -> TextPairs:
    sides = [list(read_lines(path, encoding)) for path in (source_path, target_path)]
    shorter = min(map(len, sides))
    if any(line.strip() for side in sides for line in side[shorter:]):
        raise PenaltyBeamError(
            f"{source_path} has {len(sides[0])} lines and {target_path} has {len(sides[1])}: "
            f"line {shorter + 1} has no partner."
        )
    return zip(*sides, strict=False)


def _read_table(rows: TableRows, columns: Columns) -> TextPairs:
    top, header = rows.first_rows(), rows.header(columns.is_header)
    if not top:
        return
    first = header or top[0]
    is_named = header or any(not name.isdigit() for name in columns.chosen or ())
    # Spreadsheets add empty columns on either side.
    first_filled = [] if header else [row.filled[0] for row in top]
    used = sorted({*first_filled, *first.filled})
    left = 0 if columns.chosen or len(used) < 2 else used[0]
    right = min(len(first.cells), max(2, used[-1] + 1))
    names = first.cells[left:right] if is_named else [""] * (right - left)
    source, target = (left + i for i in columns.find(names, f"{rows.name}, line {first.line}"))
    if header:
        read = header.cells[source], header.cells[target]
        logger.info("%s: read columns %r and %r, below line %d.", rows.name, *read, header.line)
    elif not columns.chosen:
        _check_both_are_text(rows.name, top, source, target)
    headings = list(map(normalized, header.cells)) if header else None
    width = len(first.cells) if columns.chosen else right
    for row in rows:
        cells = row.cells
        # Concatenated tables repeat their header.
        if header and (row.line <= header.line or list(map(normalized, cells)) == headings):
            continue
        if not row.filled:
            yield "", ""
        elif len(cells) < right or row.filled[-1] >= width:
            raise PenaltyBeamError(
                f"{rows.name}, line {row.line}: {len(cells)} column(s), "
                f"where line {first.line} has {right}."
            )
        else:
            yield cells[source], cells[target]


def _check_both_are_text(name: str, top: list[Row], *indices: int) -> None:
    """Reject a column of line numbers. The first row is ignored: it may be an unrecognized header."""
    cells = {at: ["".join(row.cells[at : at + 1]) for row in top[1:] or top] for at in indices}
    numeric = [at for at in indices if all(cell.strip().isdecimal() for cell in cells[at])]
    if len(numeric) == 1:
        raise PenaltyBeamError(
            f"{name}: column {numeric[0] + 1} holds numbers, so it is no source or target. "
            "If it is, pass --columns SOURCE,TARGET."
        )


def _read_records(unit: str, records: Iterable[Record | None], columns: Columns) -> TextPairs:
    """`unit` is what a record's number follows in an error, such as `dev.jsonl, line`."""
    keys: list[str] = []
    for number, record in enumerate(records, 1):
        if record is None:
            yield "", ""
            continue
        where = f"{unit} {number}"
        if isinstance(record.get("translation"), Mapping):
            record = record["translation"]
        keys = keys or [list(record)[index] for index in columns.find(list(record), where)]
        for key in keys:
            value = record.get(key, NotImplemented)  # A null is empty. A missing key is a fault.
            if value is not None and (fault := text_fault(value)):
                raise PenaltyBeamError(f"{where}: {key!r} {fault}")
        yield record[keys[0]] or "", record[keys[1]] or ""


def load_named_dataset(spec: str, default_split: str | None = None) -> Any:
    """Load `NAME[:CONFIG[:SPLIT]]`. Without any split, the result is a `DatasetDict`."""
    import datasets

    name, config, split = [*spec.split(":", 2), "", ""][:3]
    try:
        return datasets.load_dataset(name, config or None, split=split or default_split)
    except (OSError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise PenaltyBeamError(
            f"{spec} is not a file, and did not load as a dataset: {error}"
        ) from error
