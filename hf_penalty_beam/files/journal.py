"""Translations kept beside an unfinished output file, so that a run can be resumed."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import Any, BinaryIO

from ..base.errors import PenaltyBeamError
from ..base.files import Location
from ..text.translation import Translation


def journal_path(output: Location) -> Path:
    return Path(f"{output}.partial")


class Journal:
    """JSON Lines: the settings, then a line for each chunk. A torn last line is dropped."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file

    def recall(self, texts: list[str]) -> list[Translation] | None:
        """The next chunk, if it is of these texts. If not, all that follows is forgotten."""
        start, line = self.file.tell(), self.file.readline()
        try:
            found = [
                Translation(source, text, score, tuple(flags))
                for source, text, score, flags in json.loads(line)
            ]
        except (ValueError, TypeError):
            found = []
        if line.endswith(b"\n") and [result.source for result in found] == texts:
            return found
        self.file.seek(start)
        self.file.truncate()
        return None

    def record(self, results: list[Translation]) -> None:
        self.file.write(json.dumps([astuple(result) for result in results]).encode() + b"\n")
        self.file.flush()
        os.fsync(self.file.fileno())


@contextmanager
def journal(output: Location, settings: dict[str, Any], resume: bool) -> Iterator[Journal]:
    """Removed if the block succeeds, or if it fails before anything was recorded."""
    path, header = journal_path(output), json.dumps(settings).encode() + b"\n"
    resuming = resume and path.exists()
    # It holds the text, so it is no more readable than a private output file would be.
    with open(path, "r+b" if resuming else "w+b", opener=lambda p, f: os.open(p, f, 0o600)) as file:
        if resuming and file.readline() != header:
            raise PenaltyBeamError(
                f"{path} is from another model or other settings. Use those, or leave out --resume."
            )
        try:
            file.write(b"" if resuming else header)
            yield Journal(file)
        except BaseException:
            if path.stat().st_size <= len(header):
                path.unlink()
            raise
    path.unlink()
