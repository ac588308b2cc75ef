"""An XLIFF 1.2 or 2.x file."""

from collections.abc import Iterator
from itertools import chain
from typing import TextIO

from ...text.message import Message
from ...text.pair import Pair
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.languages import language_tag, languages_conflict
from ..document import Document
from .targets import TargetWriter, is_untranslated, target_xml, translatable_segments
from .units import XliffFile


class XliffDocument(Document):
    """Fills untranslated segments and marks them for review. The rest of the file is unchanged."""

    def __init__(self, text: str, name: str) -> None:
        self.name, self.file = name, XliffFile(text, name)
        declared = next(map(self.file.languages, self.file.units()), (None, None))
        self.source_language, self.target_language = declared
        self.untranslated = {}
        for unit in self.file.units():
            segments = translatable_segments(self.file, unit)
            if pending := [part for part in segments if is_untranslated(self.file, part.segment)]:
                self.untranslated[unit] = pending

    def set_languages(self, source_lang: str | None, target_lang: str | None) -> None:
        for pending in self.untranslated.values():
            pending[:] = [part.for_language(target_lang) for part in pending]

    def messages(self) -> Iterator[Message]:
        for unit, pending in self.untranslated.items():
            for number, part in enumerate(pending, 1):
                suffix = f" ({number})" if len(pending) > 1 else ""
                yield from part.messages(f"unit {unit.get('id')}{suffix}")

    def finished(self) -> Iterator[Pair]:
        return chain.from_iterable(map(self.file.pairs, self.file.units()))

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        edits = TargetWriter(self.file)
        self._declare_target_language(edits, language)
        for unit, pending in self.untranslated.items():
            flags: list[str] = []
            targets = {p.segment: target_xml(self.file, p, results, flags) for p in pending}
            edits.write(unit, targets, flags)
        out.write(edits.edited_file())

    def _declare_target_language(self, edits: TargetWriter, language: str | None) -> None:
        attribute = self.file.target_attribute
        # XLIFF 2 must name a language once it has a target. "und" stands for an unknown one.
        tag = language_tag(language) or ("und" if self.file.is_v2 else "")
        for file in self.file.language_elements():
            units = list(self.file.units(file))
            for declared in dict.fromkeys(self.file.languages(unit)[1] for unit in units):
                if languages_conflict(declared, language):
                    conflict = f"is for {declared}, and the model writes {language}"
                    raise PenaltyBeamError(f"{self.name} {conflict}.")
            is_undeclared = file.get(attribute) in ("", "und")
            if tag and is_undeclared and any(map(self.untranslated.get, units)):
                edits.change(file, {attribute: tag})
