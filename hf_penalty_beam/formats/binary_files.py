"""Recognize binary files by their first bytes."""

import re

from ..utils.errors import PenaltyBeamError
from ..utils.reading import TextFile

_MAGIC_BYTES = {
    rb"PK\x03\x04": "a ZIP archive, such as a DOCX, XLSX, ODT or EPUB file",
    rb"\xd0\xcf\x11\xe0": "an old Microsoft Office file",
    rb"%PDF-\d": "a PDF file",
    rb"\{\\rtf\d": "an RTF file",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "a compressed file",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"\xde\x12\x04\x95|\x95\x04\x12\xde": "a compiled gettext catalogue (MO)",
    rb"PAR1\x15": "a Parquet file",
    rb"SQLite format 3\0": "an SQLite database",
}


def check_not_binary(file: TextFile) -> None:
    for signature, kind in _MAGIC_BYTES.items():
        if re.match(signature, file.head):
            raise PenaltyBeamError(
                f"{file.name} is {kind}, which cannot be read here. Save its text in another format."
            )
