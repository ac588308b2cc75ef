"""Never write over a person's work: a file is replaced only if it is what we last wrote there."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from .errors import PenaltyBeamError
from .files import Location, cache_folder, is_stream


def digest_of(path: Location | None) -> str | None:
    """None if there is no such file."""
    if path is None or is_stream(path) or not Path(path).is_file():
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Watched:
    """A file as it was when the run began. Pass `ready` to `writing`."""

    def __init__(self, path: Location | None) -> None:
        self.path, self.digest = path, digest_of(path)

    def check_ours(self) -> None:
        if self.digest and os.path.getsize(str(self.path)) and not self.is_ours():
            raise PenaltyBeamError(
                f"{self.path} exists, and is not what penalty-beam last wrote there. "
                "Name another file, or pass --overwrite to replace it."
            )

    def is_ours(self) -> bool:
        try:
            return str(self.digest).encode() in self._receipt().read_bytes().split()
        except OSError:
            return False

    def has_changed(self) -> bool:
        return digest_of(self.path) != self.digest

    def check_unchanged(self, cure: str = "") -> None:
        if self.has_changed():
            raise PenaltyBeamError(
                f"{self.path} was changed during the run, so nothing was written. {cure}".strip()
            )

    def ready(self, draft: Path, cure: str = "") -> None:
        """`draft` is about to replace the file. A kill may prevent that, so either counts as ours."""
        self.check_unchanged(cure)
        ours = [str(digest_of(draft)), *[str(self.digest)] * self.is_ours()]
        with suppress(OSError):  # Without a receipt, the next run only asks for --overwrite.
            self._receipt().parent.mkdir(0o700, parents=True, exist_ok=True)
            self._receipt().write_text(" ".join(ours), "ascii")

    def _receipt(self) -> Path:
        name = hashlib.sha256(os.fsencode(os.path.realpath(str(self.path)))).hexdigest()[:32]
        return cache_folder() / "written" / name
