"""Translated files, kept until their client fetches them."""

import secrets
import time
from typing import NamedTuple

KEPT_SECONDS, KEPT_BYTES, KEPT_FILES = 30 * 60, 256 << 20, 10_000


class File(NamedTuple):
    name: str
    content: bytes


class Downloads:
    """Translated files, in memory, under names that cannot be guessed. The oldest go first."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[float, File]] = {}
        self._bytes = 0

    def add(self, file: File) -> str:
        token = secrets.token_urlsafe(24)
        self._files[token] = time.monotonic() + KEPT_SECONDS, file
        self._bytes += len(file.content)
        self._forget()
        return token

    def get(self, token: str) -> File | None:
        self._forget()
        return self._files[token][1] if token in self._files else None

    def _forget(self) -> None:
        while self._files:
            token, (expires, file) = next(iter(self._files.items()))
            is_full = self._bytes > KEPT_BYTES or len(self._files) > KEPT_FILES
            if expires > time.monotonic() and not is_full:
                break
            del self._files[token]
            self._bytes -= len(file.content)
