"""Never overwrite a person's work: a file is replaced only if it is what this package last wrote.

Each write records the file's SHA-256 in the cache folder, for the next run to compare.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from .errors import PenaltyBeamError
from .files import StrPath, cache_folder, is_stream


def digest_of(path: StrPath | None) -> str | None:
    """The SHA-256 of a file's content, or None if there is no such file."""
    if path is None or is_stream(path) or not Path(path).is_file():
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class FileSnapshot:
    """A file's digest at the start of a run. Pass its `before_replace` to `atomic_write`."""

    def __init__(self, path: StrPath | None) -> None:
        self.path, self.digest = path, digest_of(path)

    def check_replaceable(self) -> None:
        """Raise if the file has content that this package did not write."""
        if self.digest and os.path.getsize(str(self.path)) and not self.is_our_output():
            raise PenaltyBeamError(
                f"{self.path} exists, and is not what penalty-beam last wrote there. "
                "Name another file, or pass --overwrite to replace it."
            )

    def is_our_output(self) -> bool:
        return self._is_recorded(str(self.digest))

    def was_made_by(self, recipe: str) -> bool:
        """Whether the file is still what we wrote with this digest of a source and its settings."""
        return self._is_recorded(f"{self.digest}:{recipe}")

    def _is_recorded(self, entry: str) -> bool:
        try:
            return entry.encode() in self._record_path().read_bytes().split()
        except OSError:
            return False

    def has_changed(self) -> bool:
        return digest_of(self.path) != self.digest

    def check_unchanged(self, advice: str = "") -> None:
        if self.has_changed():
            raise PenaltyBeamError(
                f"{self.path} was changed during the run, so nothing was written. {advice}".strip()
            )

    def before_replace(self, temporary: Path, advice: str = "", recipe: str = "") -> None:
        """Check that the file is unchanged, and record that `temporary` is about to replace it."""
        self.check_unchanged(advice)
        digest = digest_of(temporary)
        digests = [str(digest), f"{digest}:{recipe}"]
        # The run may be killed before the rename, so the old digest stays valid.
        if self.is_our_output():
            digests.append(str(self.digest))
        with suppress(OSError):  # Without the record, the next run only asks for --overwrite.
            self._record_path().parent.mkdir(0o700, parents=True, exist_ok=True)
            self._record_path().write_text(" ".join(digests), "ascii")

    def _record_path(self) -> Path:
        name = hashlib.sha256(os.fsencode(os.path.realpath(str(self.path)))).hexdigest()[:32]
        return cache_folder() / "written" / name
