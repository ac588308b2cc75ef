"""The guard of outputs: a run must not overwrite its inputs, or the files of another run.

Call `check_outputs` before any work is done, and do the work inside `locking_outputs`.
"""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import PenaltyBeamError
from .files import StrPath, check_folder, check_writable, is_stream, remove_temporary_files

_STDIN, _STDOUT = 0, 1


def check_outputs(
    files: Sequence[StrPath | None],
    inputs: Iterable[StrPath | None] = (),
    create_parents: bool = False,
) -> None:
    """Refuse output files that cannot be written, or that are an input or each other.

    With `create_parents`, a file's folder need not exist yet, as long as it can be created.
    """
    check_distinct(files, inputs)
    for file in (each for each in files if each is not None):
        if create_parents and not Path(file).parent.is_dir():
            check_folder(Path(file).parent)
        else:
            check_writable(file)


def check_distinct(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Refuse an output that is the same file as an input, or as another output."""
    read = {
        _file_identity(path, _STDIN): path
        for path in inputs
        if path and (path == "-" or os.path.exists(path))
    }
    written: set[object] = set()
    for path in filter(None, outputs):
        identity = _file_identity(path, _STDOUT)
        if identity is None:
            continue
        name = "standard output" if str(path) == "-" else path
        if identity in read:
            lost = "standard input" if read[identity] == "-" else f"the input {read[identity]}"
            raise PenaltyBeamError(f"Writing to {name} would destroy {lost}. Name another output.")
        if identity in written:
            raise PenaltyBeamError(f"Two outputs would go to {name}. Give each its own file.")
        written.add(identity)


def _file_identity(path: StrPath, dash_descriptor: int) -> object | None:
    """A key that is equal for all paths and links to one file. None if it is no regular file."""
    try:
        status = os.stat(dash_descriptor if str(path) == "-" else path)
    except (OSError, ValueError):
        return None if str(path) == "-" else os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


@contextmanager
def locking_outputs(*paths: StrPath | None) -> Iterator[None]:
    """Lock these files or folders against other runs, and delete a killed run's temporary files."""
    with ExitStack() as locks:
        for path in paths:
            if path is not None and not is_stream(path):
                locks.enter_context(_locked(path))
        yield


@contextmanager
def _locked(path: StrPath) -> Iterator[None]:
    final = Path(path).resolve()
    # The output's parent may not exist yet, and the parent of an output folder may be read-only.
    folder = next((parent for parent in final.parents if parent.is_dir()), final)
    folder = folder if os.access(folder, os.W_OK) else final
    lock_path = folder / f".{'.'.join(final.relative_to(folder).parts) or 'penalty-beam'}.lock"
    lock = FileLock(lock_path, blocking=False, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise PenaltyBeamError(
            f"Another run is writing {path}. Wait for it, or name another output."
        ) from None
    try:
        if lock.lock_counter == 1:  # The lock is re-entrant, and this is its outermost use.
            remove_temporary_files(final)
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # Windows removes the file on release, and not before.
                lock_path.unlink()
        lock.release()
