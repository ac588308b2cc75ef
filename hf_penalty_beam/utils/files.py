"""Read lines, and write files and folders atomically."""

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TextIO

import platformdirs

from .errors import PenaltyBeamError
from .reading import TextFile

Location = str | PathLike[str]
Ready = Callable[[Path], None]  # Hears of a finished draft just before it is used, and may refuse.


def read_lines(path: Location, encoding: str | None = None) -> Iterator[str]:
    """The lines of a file, or of standard input for `-`, without their ends."""
    # Files that were joined with `cat` have a BOM where each began.
    return (line.rstrip("\r\n").removeprefix("\ufeff") for line in TextFile(path, encoding))


def is_stream(path: Location | None) -> bool:
    """Whether this is standard output, a pipe or a device, and so cannot be replaced."""
    if path is None or str(path) == "-":
        return True
    return Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir())


def check_writable(path: Location) -> None:
    """Fail now, and not after an hour's work, if a file cannot go at `path`."""
    if is_stream(path):
        return
    final = Path(os.path.realpath(path))
    if final.is_dir() or str(path).endswith(("/", os.sep)):
        raise PenaltyBeamError(f"Cannot write {path}: it is a folder.")
    if not final.parent.is_dir():
        raise PenaltyBeamError(f"Cannot write {path}: its folder does not exist.")
    if not all(os.access(part, os.W_OK) for part in (final, final.parent) if part.exists()):
        raise PenaltyBeamError(f"Cannot write {path}: you lack the permission.")


def check_folder(path: Location, new: bool = False) -> None:
    """Fail now if there can be no folder to write in at `path`. A `new` one must hold nothing."""
    final = Path(os.path.realpath(path))
    if new and final.exists() and (not final.is_dir() or any(final.iterdir())):
        raise PenaltyBeamError(f"{path} exists already. Name a new or an empty folder.")
    nearest = next(folder for folder in (final, *final.parents) if folder.exists())
    if not nearest.is_dir():
        raise PenaltyBeamError(f"Cannot write {path}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK):
        raise PenaltyBeamError(f"Cannot write {path}: you lack the permission.")


def cache_folder() -> Path:
    return Path(
        os.environ.get("PENALTY_BEAM_CACHE") or platformdirs.user_cache_dir("hf-penalty-beam")
    )


def remove_drafts(*paths: Location) -> None:
    """Remove what killed runs left of these. The caller must be the only one that writes them."""
    finals = {Path(path).resolve() for path in paths}
    for folder in {final.parent for final in finals}:
        for draft in folder.glob(f".*.{'[0-9a-f]' * 8}.tmp"):
            if folder / draft.name[1:].rsplit(".", 2)[0] in finals:
                shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")


@contextmanager
def replacing(path: Location, ready: Ready | None = None) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block succeeds.

    The file keeps its mode and its owner.
    """
    check_writable(path)
    if is_stream(path):
        yield Path(path)
        return
    final = Path(path).resolve()
    draft = _beside(final)
    try:
        draft.touch()
        if final.exists():
            shutil.copymode(final, draft)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if ready:
            ready(draft)
        if not final.exists() or _take_owner(final, draft):
            draft.replace(final)
        else:
            _copy_over(final, draft.read_bytes())
    finally:
        draft.unlink(missing_ok=True)


def _take_owner(final: Path, draft: Path) -> bool:
    """False if the system refuses, as it does when anyone but root gives a file to another user."""
    old, new = final.stat(), draft.stat()
    try:
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            os.chown(draft, old.st_uid, old.st_gid)
    except OSError:
        return False
    return True


def _copy_over(final: Path, content: bytes) -> None:
    """What it grows by is written first, so that a full disk leaves it as it was."""
    size = final.stat().st_size
    try:
        with final.open("ab") as file:
            file.write(content[size:])
    except OSError:
        os.truncate(final, size)
        raise
    with final.open("r+b") as file:
        file.write(content)
        file.truncate()


@contextmanager
def writing(
    path: Location | None, encoding: str = "utf-8", ready: Ready | None = None
) -> Iterator[TextIO]:
    """A file that appears whole or not at all. None and `-` are standard output."""
    if path is None or str(path) == "-":
        sys.stdout.flush()
        with open(sys.stdout.fileno(), "w", 1, encoding, newline="", closefd=False) as file:
            yield file
    else:
        with (
            replacing(path, ready) as draft,
            draft.open("w", encoding=encoding, newline="") as file,
        ):
            yield file


def write_text(path: Location | None, text: str, ready: Ready | None = None) -> None:
    with writing(path, ready=ready) as file:
        file.write(text)


@contextmanager
def new_folder(path: Location) -> Iterator[Path]:
    """A folder to fill, which appears at `path` only if the block succeeds."""
    check_folder(path, new=True)
    final = Path(path).resolve()
    draft = _beside(final)
    draft.mkdir(parents=True)
    try:
        yield draft
        draft.replace(final)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
