"""Cache a memory's index and Q-table on disk, readable only by their owner.

An entry is one safetensors file. One that is damaged, or of an unknown format, is prepared again.
"""

import logging
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy
from filelock import FileLock
from numpy.typing import NDArray

from ...utils.files import StrPath, atomic_replace, remove_temporary_files

logger = logging.getLogger(__name__)

Arrays = dict[str, NDArray[Any]]

FORMAT_VERSION = "1"
_MAX_ENTRIES = 8


def cached(folder: StrPath, key: str, prepare: Callable[[], Arrays]) -> Arrays:
    """Read the entry, or prepare it. If several processes ask at once, all but one wait."""
    path = Path(folder, f"memory-{key}.safetensors")
    if (arrays := read_entry(path)) is not None:
        with suppress(OSError):
            path.touch()  # The least recently used entries are evicted.
        return arrays
    with ExitStack() as lock:
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            lock.enter_context(FileLock(path.with_suffix(".lock"), mode=0o600))
            if (arrays := read_entry(path)) is None:
                arrays = prepare()
                remove_temporary_files(path)
                write_entry(path, arrays)
                _evict(path.parent)
        except OSError as error:
            logger.warning("The memory cannot be kept for later runs: %s", error)
    return prepare() if arrays is None else arrays


def read_entry(path: Path) -> Arrays | None:
    try:
        with safetensors.safe_open(path, "np") as file:
            metadata, names = file.metadata(), file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
    except (OSError, TypeError, ValueError, safetensors.SafetensorError):
        return None
    return arrays if metadata == _metadata(arrays) else None


def write_entry(path: Path, arrays: Arrays) -> None:
    with atomic_replace(path) as draft:
        draft.chmod(0o600)
        safetensors.numpy.save_file(arrays, draft, _metadata(arrays))
        draft.chmod(0o600)  # Some releases of safetensors recreate the file.


def _metadata(arrays: Arrays) -> dict[str, str]:
    checksum = 0
    for name, values in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {values.dtype} {values.shape}".encode(), checksum)
        checksum = zlib.crc32(values.ravel().data, checksum)
    return {"format_version": FORMAT_VERSION, "checksum": str(checksum)}


def _evict(folder: Path) -> None:
    entries = sorted(folder.glob("memory-*.safetensors"), key=lambda path: path.stat().st_mtime)
    for path in entries[:-_MAX_ENTRIES]:
        path.unlink(missing_ok=True)
        path.with_suffix(".lock").unlink(missing_ok=True)
