"""Read UTF-8 lines, and write files and folders atomically."""

import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TextIO

from .errors import PenaltyBeamError
from .limits import MAX_LINE_CHARACTERS

Location = str | PathLike[str]

# Undecodable bytes arrive as surrogates. NULs are the high bytes of UTF-16.
_NOT_UTF8 = re.compile("[\0\udc80-\udcff]")


def raw_lines(path: Location) -> Iterator[str]:
    """The lines of a file, or of standard input for `-`, with their line ends and without a BOM."""
    piped = str(path) == "-"
    name = "standard input" if piped else path
    with open(
        sys.stdin.fileno() if piped else path,
        encoding="utf-8-sig",
        errors="surrogateescape",
        newline="",
        closefd=not piped,
    ) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 2), ""), 1):
            if _NOT_UTF8.search(line):
                raise PenaltyBeamError(f"{name}, line {number}: not UTF-8 text. Save it as UTF-8.")
            if len(line.rstrip("\r\n")) > MAX_LINE_CHARACTERS:
                raise PenaltyBeamError(
                    f"{name}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters."
                )
            yield line


def read_lines(path: Location) -> Iterator[str]:
    # Files that were joined with `cat` have a BOM where each began.
    return (line.rstrip("\r\n").removeprefix("\ufeff") for line in raw_lines(path))


def check_writable(path: Location) -> None:
    """Fail now, and not after an hour's work, if a file cannot go at `path`."""
    if Path(path).is_dir():
        raise PenaltyBeamError(f"Cannot write {path}: it is a folder.")
    if not Path(path).absolute().parent.is_dir():
        raise PenaltyBeamError(f"Cannot write {path}: its folder does not exist.")


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")


@contextmanager
def replacing(path: Location) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block succeeds."""
    check_writable(path)
    if Path(path).exists() and not Path(path).is_file():  # A pipe or a device.
        yield Path(path)
        return
    final = Path(path).resolve()
    draft = _beside(final)
    try:
        draft.touch()
        if final.exists():
            shutil.copymode(final, draft)
        yield draft
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing(path: Location | None) -> Iterator[TextIO]:
    """A UTF-8 file that appears whole or not at all. None and `-` are standard output."""
    if path is None or str(path) == "-":
        sys.stdout.flush()
        with open(sys.stdout.fileno(), "w", 1, "utf-8", newline="", closefd=False) as file:
            yield file
    else:
        with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            yield file


def write_text(path: Location | None, text: str) -> None:
    with writing(path) as file:
        file.write(text)


@contextmanager
def new_folder(path: Location) -> Iterator[Path]:
    """A folder to fill, which appears at `path` only if the block succeeds."""
    final = Path(path).resolve()
    if final.exists() and (not final.is_dir() or any(final.iterdir())):
        raise PenaltyBeamError(f"{path} exists already. Name a new or an empty folder.")
    draft = _beside(final)
    draft.mkdir(parents=True)
    try:
        yield draft
        draft.replace(final)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
