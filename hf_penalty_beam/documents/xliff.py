"""An XLIFF 1.2 or 2.x file."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, TextIO

from ..base.errors import PenaltyBeamError
from ..base.languages import differ, language_tag
from ..corpus import Pair
from ..corpus.elements import XML_SPACE, Element, Range
from ..corpus.xliff import NOT_BEGUN, Segment, XliffFile, is_blank
from ..text.message import Message
from ..text.translation import Translation
from .document import Document
from .reasons import reasons
from .xliff_codes import Content, escape_text
from .xml_edits import Edits, with_attributes

_AUTHOR = "penalty-beam"
_REVIEW_1 = {"state": "needs-review-translation"}
_REVIEW_2 = {"state": "translated", "subState": f"{_AUTHOR}:needs-review"}
_SIGNED_OFF = ("final", "signed-off", "reviewed")


class Gap(NamedTuple):
    """A segment that lacks a translation. `subflows` are texts inside its codes."""

    segment: Segment
    content: Content
    subflows: list[Content]


class Xliff(Document):
    """Segments with no translation get one, marked for review. All others stay as they are."""

    def __init__(self, text: str, name: str) -> None:
        self.name, self.file = name, XliffFile(text, name)
        self.line_end = "\r\n" if "\r\n" in text else "\n"
        self.gaps = {unit: gaps for unit in self.file.units() if (gaps := list(self._gaps(unit)))}
        declared = next(map(self.file.languages, self.file.units()), (None, None))
        self.source_language, self.target_language = declared

    def _gaps(self, unit: Element) -> Iterator[Gap]:
        marks: dict[str, bool] = {}
        data = (unit.child("originalData") or unit).children("data")
        native = {element.get("id"): element.text() for element in data}
        for segment in self.file.segments(unit):
            content = Content(segment.source, marks, native)
            is_wanted = content.has_prose or unit.inherited("translate") != "no"
            if is_wanted and content.message.text.strip() and self._is_open(segment):
                yield Gap(segment, content, [Content(sub, {}, {}) for sub in content.subflows])

    def _is_open(self, segment: Segment) -> bool:
        source, target, state = segment
        holder = source.parent or source
        if holder.name == "ignorable" or (target and state in _SIGNED_OFF):
            return False
        if not target or is_blank(target):
            return True
        # Some tools begin a target as a copy of its source, or of its codes.
        first, second = (self.file.data[slice(*side.inside)] for side in (source, target))
        return state in NOT_BEGUN and (first == second or not target.text().strip())

    def messages(self) -> Iterator[Message]:
        for unit, gaps in self.gaps.items():
            for number, gap in enumerate(gaps, 1):
                place = f"unit {unit.get('id')}" + f" ({number})" * (len(gaps) > 1)
                for content in (*gap.subflows, gap.content):
                    yield replace(content.message, place=place)

    def finished(self) -> Iterator[Pair]:
        pairs = chain.from_iterable(map(self.file.pairs, self.file.units()))
        return (Pair(*pair) for pair in pairs if all(pair))

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        edits = Edits(self.file.data)
        self._set_language(edits, language)
        for unit, gaps in self.gaps.items():
            flags: list[str] = []
            targets = {gap.segment: self._translated(gap, results, flags) for gap in gaps}
            note = escape_text(f"Check this translation. {reasons(flags)}")
            fill = self._fill_2 if self.file.is_2 else self._fill_1
            fill(edits, unit, targets, note if flags else "")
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

    def _translated(self, gap: Gap, results: Iterator[Translation], flags: list[str]) -> str:
        """The content of a target. Subflows come first, since they are copied with their codes."""
        edits, xml = Edits(self.file.data), ""
        cp = f"<{edits.prefix(gap.segment.source)}cp "
        for content in (*gap.subflows, gap.content):
            result = next(results)
            flags += result.flags
            if (result.text, result.codes) == (content.message.text, content.message.codes):
                xml = edits.edited(content.source.inside)
            else:
                flags += [] if content.allows(result.message) else ["markup"]
                xml = "".join(
                    escape_text(part, self.file.is_2)
                    .replace("<cp ", cp)
                    .replace("\n", self.line_end)
                    if isinstance(part, str)
                    else edits.edited(part)
                    for part in content.parts(result.message)
                )
            edits.change(content.source, {}, xml)
        return xml

    def _fill_1(self, edits: Edits, unit: Element, targets: dict[Segment, str], note: str) -> None:
        source, target = unit.child("seg-source") or unit.child("source"), unit.child("target")
        assert source
        if (first := next(iter(targets)).source).name == "source":
            _put_target(edits, first, target, "".join(targets.values()), _REVIEW_1, after=source)
        elif target and not is_blank(target):
            edits.change(target, _REVIEW_1)
            for segment, xml in targets.items():
                if segment.target:
                    edits.change(segment.target, {}, xml)
                else:
                    edits.insert(target.closing.start, _with_content(edits, segment.source, xml))
        else:
            copy = Edits(edits.data)
            for segment, xml in targets.items():
                copy.change(segment.source, {}, xml)
            _put_target(edits, source, target, copy.edited(source.inside), _REVIEW_1)
        if note:
            name = f"{edits.prefix(unit)}note"
            xml = f'{edits.indent(source)}<{name} from="{_AUTHOR}">{note}</{name}>'
            edits.insert((target or source).closing.end, xml)

    def _fill_2(self, edits: Edits, unit: Element, targets: dict[Segment, str], note: str) -> None:
        if note:
            _add_note_2(edits, unit, note)
        segments = list(self.file.segments(unit))
        taken = {
            each.target.get("order") or str(number)
            for number, each in enumerate(segments, 1)
            if each.target
        }
        # A new target has its source's place in the unit, unless another target has moved there.
        free = (
            str(number)
            for number, each in enumerate(segments, 1)
            if each.target and str(number) not in taken
        )
        for number, segment in enumerate(segments, 1):
            source, target, _ = segment
            order = {"order": next(free, "1")} if not target and str(number) in taken else {}
            if segment in targets and source.parent:
                edits.change(source.parent, _REVIEW_2)
                _put_target(edits, source, target, targets[segment], order)
            elif not target and any(source.children()):
                # Its codes may be the other halves of codes that are now in a target.
                _put_target(edits, source, None, edits.original(source.inside), order)


def _with_content(edits: Edits, element: Element, xml: str) -> str:
    return edits.original(element.opening) + xml + edits.original(element.closing)


def _put_target(
    edits: Edits,
    source: Element,
    target: Element | None,
    xml: str,
    attributes: dict[str, str],
    after: Element | None = None,
) -> None:
    # The codes that are copied need the source's namespaces.
    own = {
        name: html.unescape(value)
        for name, value in edits.attributes(source).items()
        if re.match(r"xmlns\b", name)
    }
    if source.get(XML_SPACE):
        own["xml:space"] = source.get(XML_SPACE)
    if target:
        written = edits.attributes(target)
        edits.change(target, {k: v for k, v in own.items() if k not in written} | attributes, xml)
    else:
        name = f"{edits.prefix(source)}target"
        tag = with_attributes(f"<{name}>", own | attributes)
        edits.insert((after or source).closing.end, f"{edits.indent(source)}{tag}{xml}</{name}>")


def _add_note_2(edits: Edits, unit: Element, text: str) -> None:
    prefix, notes = edits.prefix(unit), unit.child("notes")
    note = f'<{prefix}note category="{_AUTHOR}" appliesTo="target">{text}</{prefix}note>'
    if not notes:
        first = next(unit.children("originalData", "segment", "ignorable"))
        xml = f"<{prefix}notes>{note}</{prefix}notes>{edits.indent(first)}"
        edits.insert(first.opening.start, xml)
    elif earlier := list(notes.children()):
        edits.insert(earlier[-1].closing.end, edits.indent(earlier[-1]) + note)
    else:
        edits.change(notes, {}, note)
