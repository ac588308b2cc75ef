"""Keep a run from writing over its own inputs, or over another run."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import PenaltyBeamError
from .files import Location, is_stream, remove_drafts


def _identity(path: Location, standard: int) -> object | None:
    """What all names of a file share, links included. `-` is the descriptor `standard`."""
    try:
        status = os.stat(standard if str(path) == "-" else path)
    except (OSError, ValueError):
        return None if str(path) == "-" else os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def check_distinct(outputs: Iterable[Location | None], inputs: Iterable[Location | None]) -> None:
    """Refuse an output that is an input, or another output."""
    read = {
        _identity(path, 0): path
        for path in inputs
        if path and (path == "-" or os.path.exists(path))
    }
    written: set[object] = set()
    for path in filter(None, outputs):
        identity = _identity(path, 1)
        name = "standard output" if str(path) == "-" else path
        if identity is not None and identity in read:
            source = "standard input" if read[identity] == "-" else f"the input {read[identity]}"
            raise PenaltyBeamError(
                f"Writing to {name} would destroy {source}. Name another output."
            )
        if identity is not None and identity in written:
            raise PenaltyBeamError(f"Two outputs would go to {name}. Give each its own file.")
        written.add(identity)


@contextmanager
def claiming(path: Location | None) -> Iterator[None]:
    """Be the one run that writes this file or folder, and clear away what a killed run left."""
    if path is None or is_stream(path):
        yield
        return
    final = Path(path).resolve()
    # The output's own folder may not exist yet, and the folder above a run may be someone else's.
    home = next((folder for folder in final.parents if folder.is_dir()), final)
    home = home if os.access(home, os.W_OK) else final
    name = home / f".{'.'.join(final.relative_to(home).parts) or 'penalty-beam'}.lock"
    lock = FileLock(name, blocking=False, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise PenaltyBeamError(
            f"Another run is writing {path}. Wait for it, or name another output."
        ) from None
    try:
        if lock.lock_counter == 1:
            remove_drafts(final)
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # Windows removes it on release, and not before.
                name.unlink()
        lock.release()
