"""An XLIFF 1.2 or 2.x file."""

from collections.abc import Iterator
from itertools import chain
from typing import TextIO

from ...text.message import Message
from ...text.pair import Pair
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.languages import differ, language_tag
from ..document import Document
from ..xml.edits import Edits
from ..xml.elements import Range
from .targets import fill, is_open, note_on, parts, target_xml
from .units import XliffFile


class Xliff(Document):
    """Segments with no translation get one, marked for review. All others stay as they are."""

    def __init__(self, text: str, name: str) -> None:
        self.name, self.file = name, XliffFile(text, name)
        self.line_end = "\r\n" if "\r\n" in text else "\n"
        declared = next(map(self.file.languages, self.file.units()), (None, None))
        self.source_language, self.target_language = declared
        found = {
            unit: [part for part in parts(self.file, unit) if is_open(self.file, part.segment)]
            for unit in self.file.units()
        }
        self.gaps = {unit: gaps for unit, gaps in found.items() if gaps}

    def messages(self) -> Iterator[Message]:
        for unit, gaps in self.gaps.items():
            for number, gap in enumerate(gaps, 1):
                yield from gap.messages(f"unit {unit.get('id')}" + f" ({number})" * (len(gaps) > 1))

    def finished(self) -> Iterator[Pair]:
        pairs = chain.from_iterable(map(self.file.pairs, self.file.units()))
        return (Pair(*pair) for pair in pairs if all(pair))

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        edits = Edits(self.file.data)
        self._set_language(edits, language)
        for unit, gaps in self.gaps.items():
            flags: list[str] = []
            targets = {
                gap.segment: target_xml(self.file, gap, results, flags, self.line_end)
                for gap in gaps
            }
            fill(edits, self.file, unit, targets, note_on(flags))
        out.write(edits.edited(Range(0, len(edits.data))))

    def _set_language(self, edits: Edits, language: str | None) -> None:
        attribute = self.file.target_attribute
        # XLIFF 2 must name a language once it has a target. "und" stands for an unknown one.
        tag = language_tag(language) or ("und" if self.file.is_2 else "")
        for file in [self.file.root] if self.file.is_2 else self.file.root.children("file"):
            units = list(self.file.units(file))
            for declared in dict.fromkeys(self.file.languages(unit)[1] for unit in units):
                if differ(declared, language):
                    raise PenaltyBeamError(
                        f"{self.name} is for {declared}, and the model writes {language}."
                    )
            if tag and file.get(attribute) in ("", "und") and any(map(self.gaps.get, units)):
                edits.change(file, {attribute: tag})
