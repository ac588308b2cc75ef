"""Translated files, kept until their client fetches them."""

import secrets
import time
from typing import NamedTuple

MAX_SECONDS, MAX_BYTES, MAX_FILES = 30 * 60, 256 << 20, 10_000


class TranslatedFile(NamedTuple):
    name: str
    content: bytes


class Downloads:
    """Translated files, in memory, under tokens that cannot be guessed. The oldest are evicted first."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[float, TranslatedFile]] = {}
        self._bytes = 0

    def add(self, file: TranslatedFile) -> str:
        token = secrets.token_urlsafe(24)
        self._files[token] = time.monotonic() + MAX_SECONDS, file
        self._bytes += len(file.content)
        self._evict()
        return token

    def get(self, token: str) -> TranslatedFile | None:
        self._evict()
        return self._files[token][1] if token in self._files else None

    def _evict(self) -> None:
        while self._files:
            token, (expires, file) = next(iter(self._files.items()))
            is_full = self._bytes > MAX_BYTES or len(self._files) > MAX_FILES
            if expires > time.monotonic() and not is_full:
                break
            del self._files[token]
            self._bytes -= len(file.content)
