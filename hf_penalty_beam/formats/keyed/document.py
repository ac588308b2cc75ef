"""A file of keyed messages that is translated whole, into a new file."""

from collections.abc import Iterator
from typing import TextIO

from ...text.message import Message
from ...text.translation import Translation
from ...utils.cached import cached_property
from ..document import Document, Skipped
from .file import KeyedFile
from .merge import KeyedMerge


class KeyedDocument(Document):
    def __init__(self, file: KeyedFile) -> None:
        self.file, self.source_language = file, file.language
        self._languages: tuple[str | None, str | None] = (None, None)

    def settle(self, source_lang: str | None, target_lang: str | None) -> None:
        self._languages = (source_lang, target_lang)
        vars(self).pop("_copy", None)

    @cached_property
    def _copy(self) -> KeyedMerge:
        return KeyedMerge(self.file, None, self.file.name, *self._languages, keeps_all=True)

    def merge(
        self, target: str | None, name: str, source_lang: str | None, target_lang: str
    ) -> KeyedMerge:
        return KeyedMerge(self.file, target, name, source_lang, target_lang)

    def messages(self) -> Iterator[Message]:
        return self._copy.missing()

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        out.write(self._copy.filled(results, language))

    def skipped(self) -> Iterator[Skipped]:
        yield from self.file.skipped()
        yield from self._copy.unwritten
