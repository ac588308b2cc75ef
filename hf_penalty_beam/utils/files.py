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

StrPath = str | PathLike[str]
# Called with the finished temporary file, just before that replaces the output. It may raise to abort.
BeforeReplace = Callable[[Path], None]


def read_lines(path: StrPath, encoding: str | None = None) -> Iterator[str]:
    """The lines of a file, or of standard input for `-`, without their line endings."""
    # Files that were joined with `cat` have a BOM where each began.
    return (line.rstrip("\r\n").removeprefix("\ufeff") for line in TextFile(path, encoding))


def is_stream(path: StrPath | None) -> bool:
    """Whether `path` is standard output, a pipe or a device, which a rename cannot replace."""
    if path is None or str(path) == "-":
        return True
    return Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir())


def check_writable(path: StrPath) -> None:
    """Raise if no file can be written at `path`, so that a long run fails before it starts."""
    if is_stream(path):
        return
    final = Path(os.path.realpath(path))
    if final.is_dir() or str(path).endswith(("/", os.sep)):
        raise PenaltyBeamError(f"Cannot write {path}: it is a folder.")
    if not final.parent.is_dir():
        raise PenaltyBeamError(f"Cannot write {path}: its folder does not exist.")
    if not all(os.access(part, os.W_OK) for part in (final, final.parent) if part.exists()):
        raise PenaltyBeamError(f"Cannot write {path}: you lack the permission.")


def check_folder(path: StrPath, new: bool = False) -> None:
    """Raise unless `path` is, or can become, a writable folder. With `new`, it must be empty."""
    final = Path(os.path.realpath(path))
    if new and final.exists() and (not final.is_dir() or any(final.iterdir())):
        raise PenaltyBeamError(f"{path} exists already. Name a new or an empty folder.")
    nearest = next(folder for folder in (final, *final.parents) if folder.exists())
    if not nearest.is_dir():
        raise PenaltyBeamError(f"Cannot write {path}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK):
        raise PenaltyBeamError(f"Cannot write {path}: you lack the permission.")


def cache_folder() -> Path:
    chosen = os.environ.get("PENALTY_BEAM_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("hf-penalty-beam"))


def remove_temporary_files(*paths: StrPath) -> None:
    """Delete the temporary files that killed runs left for `paths`. No other run may be writing them."""
    finals = {Path(path).resolve() for path in paths}
    for folder in {final.parent for final in finals}:
        for temporary in folder.glob(f".*.{'[0-9a-f]' * 8}.tmp"):
            if folder / temporary.name[1:].rsplit(".", 2)[0] in finals:
                if temporary.is_dir():
                    shutil.rmtree(temporary)
                else:
                    temporary.unlink()


def _temporary_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")


@contextmanager
def atomic_replace(path: StrPath, before_replace: BeforeReplace | None = None) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` only if the block succeeds.

    A file that is replaced keeps its mode and its owner.
    """
    check_writable(path)
    if is_stream(path):
        yield Path(path)
        return
    final = Path(path).resolve()
    temporary = _temporary_path(final)
    try:
        temporary.touch()
        if final.exists():
            shutil.copymode(final, temporary)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if before_replace:
            before_replace(temporary)
        if not final.exists() or _copy_owner(final, temporary):
            temporary.replace(final)
        else:
            _overwrite_in_place(final, temporary.read_bytes())
    finally:
        temporary.unlink(missing_ok=True)


def _copy_owner(final: Path, temporary: Path) -> bool:
    """Give `temporary` the owner of `final`. False if that is not allowed, as for most users but root."""
    old, new = final.stat(), temporary.stat()
    try:
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            os.chown(temporary, old.st_uid, old.st_gid)
    except OSError:
        return False
    return True


def _overwrite_in_place(final: Path, content: bytes) -> None:
    """Overwrite `final` in place. The extra bytes are appended first, so a full disk leaves it intact."""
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
def atomic_write(
    path: StrPath | None, encoding: str = "utf-8", before_replace: BeforeReplace | None = None
) -> Iterator[TextIO]:
    """Open a text file that appears complete or not at all. None and `-` mean standard output."""
    if path is None or str(path) == "-":
        sys.stdout.flush()
        with open(sys.stdout.fileno(), "w", 1, encoding, newline="", closefd=False) as file:
            yield file
    else:
        with (
            atomic_replace(path, before_replace) as temporary,
            temporary.open("w", encoding=encoding, newline="") as file,
        ):
            yield file


def write_text(
    path: StrPath | None, text: str, before_replace: BeforeReplace | None = None
) -> None:
    with atomic_write(path, before_replace=before_replace) as file:
        file.write(text)


@contextmanager
def atomic_folder(path: StrPath) -> Iterator[Path]:
    """Yield a temporary folder to fill, which is renamed to `path` only if the block succeeds."""
    check_folder(path, new=True)
    final = Path(path).resolve()
    temporary = _temporary_path(final)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        temporary.replace(final)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
