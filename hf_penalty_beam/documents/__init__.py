"""Translate files: lines of text, gettext catalogues, and a column of a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol, TextIO

from ..base.errors import PenaltyBeamError
from ..base.files import Location
from ..text.translation import Translate
from .catalogue import Catalogue
from .lines import Lines
from .records import Records
from .table import Table


class Document(Protocol):
    def texts(self) -> Iterator[str]:
        """What there is to translate, in order."""

    def write(self, translate: Translate, out: TextIO, language: str | None) -> None:
        """Write the document again, with the translations in it."""


def open_document(
    path: Location, column: str | None = None, into: str = "translation", jsonl: bool = False
) -> Document:
    """The file's suffix tells its format. `jsonl` writes plain lines with their scores and flags."""
    suffix = Path(path).suffix.lower()
    is_records, is_catalogue = suffix in (".jsonl", ".ndjson"), suffix in (".po", ".pot")
    if jsonl and (column is not None or is_catalogue):
        raise PenaltyBeamError(
            "--jsonl is for lines of text. Tables and catalogues keep their format."
        )
    if column is None:
        if is_records or suffix == ".csv":
            raise PenaltyBeamError(f"Say which column of {path} to translate, with --column.")
        return Catalogue(path) if is_catalogue else Lines(path, jsonl)
    if is_records:
        return Records(path, column, into)
    if suffix in (".csv", ".tsv"):
        return Table(path, column, into)
    raise PenaltyBeamError("--column is for files that end in .csv, .tsv or .jsonl.")
