"""Translations kept beside an unfinished output file, so that a run can be resumed."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ...text.message import Message
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath

_TRANSLATION = TypeAdapter(Translation)
_KEY_BYTES = 32


def journal_path(output: StrPath) -> Path:
    if Path(output).name in ("", ".."):  # No suffix can be added to `.` or `..`.
        output = Path(output).resolve()
    return Path(f"{Path(output)}.partial")


def _key(message: Message, scope: str) -> bytes:
    """A message's hash. `scope` separates the messages of a file that has its own translation memory."""
    serialized = (scope + json.dumps([message.text, message.codes, message.markup])).encode(
        errors="replace"
    )
    return hashlib.sha256(serialized).hexdigest()[:_KEY_BYTES].encode()


class Journal:
    """An append-only file: a line of settings, then each message's hash and translation as JSON.

    Translations are found by hash, not by position, so a run can resume after its input was edited.
    """

    def __init__(self, output: StrPath, settings: dict[str, Any]) -> None:
        self.path = journal_path(output)
        self.header = json.dumps({"journal": 2, **settings}).encode() + b"\n"
        self.offsets: dict[bytes, int] = {}
        if self.path.exists() and self.path.stat().st_size:
            self._read_offsets()

    def _read_offsets(self) -> None:
        with self.path.open("r+b") as file:
            if file.readline(len(self.header)) != self.header:
                raise PenaltyBeamError(
                    f"{self.path} is from another model, other settings or an older release. "
                    "Resume with those, or delete it to start again."
                )
            offset = len(self.header)
            for line in file:
                if line.endswith(b"\n"):
                    self.offsets[line[:_KEY_BYTES]] = offset
                    offset += len(line)
            file.truncate(offset)  # Drop a last line that was only partly written.

    def get(self, message: Message, scope: str = "") -> Translation | None:
        if not self.offsets or (offset := self.offsets.get(_key(message, scope))) is None:
            return None
        with self.path.open("rb") as file:
            file.seek(offset + _KEY_BYTES)
            try:
                return _TRANSLATION.validate_python(json.loads(file.readline()))
            except ValueError:
                return None

    def append(
        self, messages: Sequence[Message], results: Sequence[Translation], scope: str = ""
    ) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # The journal holds the user's text, so only its owner may read it.
        with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            if not file.tell():
                file.write(self.header)
            for message, result in zip(messages, results, strict=True):
                fields = json.dumps(_TRANSLATION.dump_python(result)).encode()
                file.write(_key(message, scope) + b" " + fields + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
