"""A run's translations so far, kept beside its unfinished output so that it can be resumed."""

import hashlib
import json
import os
import sqlite3
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import TypeAdapter

from ...formats.tables.fields import has_failed
from ...text.message import Message
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath

_TRANSLATION = TypeAdapter(Translation)
_KEY_BYTES = 32
_INSERT = "REPLACE INTO offsets VALUES (?, ?)"


def journal_path(output: StrPath) -> Path:
    if Path(output).name in ("", ".."):  # No suffix can be added to `.` or `..`.
        output = Path(output).resolve()
    return Path(f"{Path(output)}.partial")


def _key(message: Message, scope: str) -> bytes:
    """A message's hash. `scope` separates the messages of a file that has its own translation memory."""
    parts: list[object] = [message.text, message.codes, message.markup]
    if message.context.key or message.context.comment:
        parts += [message.context.key, message.context.comment]
    serialized = (scope + json.dumps(parts)).encode(errors="replace")
    return hashlib.sha256(serialized).hexdigest()[:_KEY_BYTES].encode()


class Journal:
    """An append-only file: a line of settings, then each message's hash and translation as JSON.

    Translations are found by hash, so a repeated text is translated once, and a run can resume
    after its input was edited. Without an `output`, the file is temporary.
    """

    def __init__(
        self, output: StrPath | None = None, settings: dict[str, Any] | None = None
    ) -> None:
        self.path = None if output is None else journal_path(output)
        self.header = json.dumps({"journal": 2, **(settings or {})}).encode() + b"\n"
        self._file: BinaryIO | None = None
        self._closing = ExitStack()
        self._closing.enter_context(suppress(OSError))  # A full disk has been reported by then.
        self.close = weakref.finalize(self, self._closing.close)
        # An unnamed database spills to a temporary file, so memory does not grow with the input.
        self._index = sqlite3.connect("", check_same_thread=False)
        self._closing.callback(self._index.close)
        self._index.execute("CREATE TABLE offsets (key PRIMARY KEY, offset) WITHOUT ROWID")
        if self.path and self.path.exists() and self.path.stat().st_size:
            self._read_offsets()

    def _opened(self) -> BinaryIO:
        """The file is created at first use, so that a run that fails at once leaves none."""
        if self._file is None and self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(0o600)  # It holds the user's text, so only its owner may read it.
        self._file = self._file or self._closing.enter_context(
            self.path.open("r+b") if self.path else tempfile.TemporaryFile()  # noqa: SIM115
        )
        return self._file

    def _read_offsets(self) -> None:
        file = self._opened()
        if file.readline(len(self.header)) != self.header:
            raise PenaltyBeamError(
                f"{self.path} is from another model, other settings or an older release. "
                "Resume with those, or delete it to start again."
            )
        offset = len(self.header)
        for line in file:
            if line.endswith(b"\n"):
                self._index.execute(_INSERT, (line[:_KEY_BYTES], offset))
                offset += len(line)
        file.truncate(offset)  # Drop a last line that was only partly written.

    def get(self, message: Message, scope: str = "") -> Translation | None:
        query = "SELECT offset FROM offsets WHERE key = ?"
        if not (found := self._index.execute(query, (_key(message, scope),)).fetchone()):
            return None
        file = self._opened()
        file.seek(found[0] + _KEY_BYTES)
        try:
            return _TRANSLATION.validate_python(json.loads(file.readline()))
        except ValueError:
            return None

    def append(self, message: Message, result: Translation, scope: str = "") -> None:
        file, key = self._opened(), _key(message, scope)
        if not (offset := file.seek(0, os.SEEK_END)):
            offset = file.write(self.header)
        if not message.context.before:  # In running text, a repeat may mean something else.
            self._index.execute(_INSERT, (key, offset))
        file.write(key + b" " + json.dumps(_TRANSLATION.dump_python(result)).encode() + b"\n")
        file.flush()

    def complete(
        self,
        messages: Sequence[Message],
        known: Sequence[Translation | None],
        translate: Callable[[list[Message]], Iterable[Translation]],
        scope: str = "",
    ) -> list[Translation]:
        """Fill the gaps in `known`. Each distinct message is translated once, and kept at once."""
        keys, new = [(message, message.context) for message in messages], {}
        missing = {key: key[0] for key, old in zip(keys, known, strict=True) if not old}
        for key, result in zip(missing, translate(list(missing.values())), strict=True):
            new[key] = result
            if not has_failed(result):  # A resumed run tries such a text again.
                self.append(missing[key], result, scope)
        if self.path and self._file:
            os.fsync(self._file.fileno())
        return [old or new[key] for key, old in zip(keys, known, strict=True)]

    def remove(self) -> None:
        self.close()
        if self.path:
            self.path.unlink(missing_ok=True)
