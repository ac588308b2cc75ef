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
from ...utils.files import Location

_TRANSLATION = TypeAdapter(Translation)
_KEY_BYTES = 32


def journal_path(output: Location) -> Path:
    if Path(output).name in ("", ".."):  # Such as `.`, to which no suffix can be added.
        output = Path(output).resolve()
    return Path(f"{Path(output)}.partial")


def _key(message: Message, scope: str) -> bytes:
    """`scope` sets apart the messages of a file that has a memory of its own."""
    spelled = (scope + json.dumps([message.text, message.codes, message.markup])).encode(
        errors="replace"
    )
    return hashlib.sha256(spelled).hexdigest()[:_KEY_BYTES].encode()


class Journal:
    """A line of settings, then a line for each message: its hash, and its translation as JSON.

    It only grows, and is looked up by message, so it still serves after the input has been corrected.
    """

    def __init__(self, output: Location, settings: dict[str, Any]) -> None:
        self.path = journal_path(output)
        self.header = json.dumps({"journal": 2, **settings}).encode() + b"\n"
        self.offsets: dict[bytes, int] = {}
        if self.path.exists() and self.path.stat().st_size:
            self._index()

    def _index(self) -> None:
        with self.path.open("r+b") as file:
            if file.readline(len(self.header)) != self.header:
                raise PenaltyBeamError(
                    f"{self.path} is from another model, other settings or an older release. "
                    "Resume with those, or delete it to start again."
                )
            at = len(self.header)
            for line in file:
                if line.endswith(b"\n"):
                    self.offsets[line[:_KEY_BYTES]] = at
                    at += len(line)
            file.truncate(at)  # The last write may have been torn.

    def recall(self, message: Message, scope: str = "") -> Translation | None:
        if not self.offsets or (at := self.offsets.get(_key(message, scope))) is None:
            return None
        with self.path.open("rb") as file:
            file.seek(at + _KEY_BYTES)
            try:
                return _TRANSLATION.validate_python(json.loads(file.readline()))
            except ValueError:
                return None

    def record(
        self, messages: Sequence[Message], results: Sequence[Translation], scope: str = ""
    ) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # It holds the text, so it is no more readable than a private output file would be.
        with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(b"" if file.tell() else self.header)
            for message, result in zip(messages, results, strict=True):
                fields = json.dumps(_TRANSLATION.dump_python(result)).encode()
                file.write(_key(message, scope) + b" " + fields + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
