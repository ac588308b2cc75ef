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
    """Translates a keyed file by merging it into an empty translation."""

    def __init__(self, file: KeyedFile) -> None:
        self.file, self.source_language = file, file.language
        self.output_name = file.name  # It may say how to spell the target language.
        self._languages: tuple[str | None, str | None] = (None, None)

    def set_languages(self, source_lang: str | None, target_lang: str | None) -> None:
        self._languages = (source_lang, target_lang)
        vars(self).pop("_merge", None)

    @cached_property
    def _merge(self) -> KeyedMerge:
        return KeyedMerge(self.file, None, self.output_name, *self._languages, copy_all=True)

    def merge(
        self, target: str | None, name: str, source_lang: str | None, target_lang: str
    ) -> KeyedMerge:
        return KeyedMerge(self.file, target, name, source_lang, target_lang)

    def messages(self) -> Iterator[Message]:
        return self._merge.missing()

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        out.write(self._merge.filled(results, language))

    def skipped(self) -> Iterator[Skipped]:
        yield from self.file.skipped()
        yield from self._merge.unwritten
