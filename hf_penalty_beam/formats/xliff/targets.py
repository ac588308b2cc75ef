"""Find what an XLIFF unit has to translate, and write its targets."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from ...text.message import Context, Message
from ...text.translation import Translation
from ..format_strings import FormatString
from ..plurals import is_symfony_plural
from ..program_strings import ProgramString
from ..reasons import reasons
from ..xml.edits import XmlEdits, with_attributes
from ..xml.elements import XML_SPACE, Element
from .codes import InlineContent, escape_text
from .units import UNTRANSLATED_STATES, XliffFile, XliffSegment, is_blank

Targets = dict[XliffSegment, str]  # The XML content of each segment's new target.

AUTHOR = "penalty-beam"
_NEEDS_REVIEW_V1 = {"state": "needs-review-translation"}
_NEEDS_REVIEW_V2 = {"state": "translated", "subState": f"{AUTHOR}:needs-review"}
_APPROVED_V2 = {"state": "reviewed", "subState": f"{AUTHOR}:approved"}
_SIGNED_OFF = ("final", "signed-off", "reviewed")


class TranslatableSegment(NamedTuple):
    """A segment that needs a translation. `subflows` are texts inside its codes."""

    segment: XliffSegment
    content: InlineContent
    subflows: list[InlineContent]
    context: Context
    plural: ProgramString | None = None  # Symfony's forms, which depend on the language.

    def for_language(self, language: str | None) -> "TranslatableSegment":
        text = self.content.message.text
        if self.content.codes or not is_symfony_plural(text):
            return self
        return self._replace(plural=ProgramString(text, partial(FormatString, flags=()), language))

    def messages(self, place: str) -> tuple[Message, ...]:
        contents = (each.message for each in (*self.subflows, self.content))
        messages = self.plural.messages if self.plural else contents
        return tuple(replace(each, place=place, context=self.context) for each in messages)


def translatable_segments(file: XliffFile, unit: Element) -> Iterator[TranslatableSegment]:
    annotations: dict[str, bool] = {}
    data = (unit.child("originalData") or unit).children("data")
    original_data = {element.get("id"): element.text() for element in data}
    comments = (note.text() for note in notes_of(unit) if author_of(note) != AUTHOR)
    context = Context(unit.get("resname") or unit.get("name") or unit.get("id"), " ".join(comments))
    for segment in file.segments(unit):
        content = InlineContent(segment.source, annotations, original_data)
        is_wanted = content.has_prose or unit.inherited("translate") != "no"
        if is_wanted and content.message.text.strip() and not segment.is_ignorable:
            subflows = [InlineContent(sub, {}, {}) for sub in content.subflows]
            yield TranslatableSegment(segment, content, subflows, context)


def notes_of(unit: Element) -> list[Element]:
    return list((unit.child("notes") or unit).children("note"))


def author_of(note: Element) -> str:
    return note.get("from") or note.get("category")


def is_untranslated(file: XliffFile, segment: XliffSegment) -> bool:
    source, target, state = segment
    if target and state in _SIGNED_OFF:
        return False
    if not target or is_blank(target):
        return True
    # Some tools begin a target as a copy of its source, or of its codes.
    is_copy = file.content(source) == file.content(target)
    return state in UNTRANSLATED_STATES and (is_copy or not target.text().strip())


def target_xml(
    file: XliffFile, part: TranslatableSegment, results: Iterator[Translation], flags: list[str]
) -> str:
    """Build a target's XML content from the next results, and add their flags to `flags`.

    Subflows are translated first, since they are copied along with the codes that contain them.
    """
    edits, xml = XmlEdits(file.data), ""
    cp = f"<{edits.prefix(part.segment.source)}cp "
    if part.plural:
        forms = list(islice(results, len(part.plural.messages)))
        built = part.plural.build_translation(forms) or forms[-1]
        results = iter([replace(forms[-1], text=built.text)])
    for content in (*part.subflows, part.content):
        result = next(results)
        flags += result.flags
        if (result.text, result.codes) == (content.message.text, content.message.codes):
            xml = edits.edited(content.source.inside)
        else:
            if not content.allows(result.message):
                flags.append("markup")
            xml = "".join(
                escape_text(piece, file.is_v2).replace("<cp ", cp).replace("\n", file.line_end)
                if isinstance(piece, str)
                else edits.edited(piece)
                for piece in content.parts(result.message)
            )
        edits.change(content.source, {}, xml)
    return xml


class TargetWriter(XmlEdits):
    """Edits a file's targets, their states, and the notes on them."""

    def __init__(self, file: XliffFile) -> None:
        super().__init__(file.data)
        self.file = file

    def write(
        self, unit: Element, targets: Targets, flags: list[str], notes: Sequence[str] = ()
    ) -> None:
        """Write each target, marked for review. Add `notes`, which are XML, and one on `flags`."""
        name, is_v2 = f"{self.prefix(unit)}note", self.file.is_v2
        if flags:
            by = f'category="{AUTHOR}" appliesTo="target"' if is_v2 else f'from="{AUTHOR}"'
            text = escape_text(f"Check this translation. {reasons(flags)}")
            notes = [*notes, f"<{name} {by}>{text}</{name}>"]
        if is_v2:
            self._add_notes_v2(unit, notes)
            self._write_v2(unit, targets)
        else:
            self._write_v1(unit, targets, notes)

    def approve(self, unit: Element, segments: list[XliffSegment]) -> None:
        if self.file.is_v2:
            for segment in segments:
                self.change(segment.source.parent or unit, _APPROVED_V2)
        elif target := unit.child("target"):
            self.change(target, {"state": "translated"})

    def _write_v1(self, unit: Element, targets: Targets, notes: Sequence[str]) -> None:
        source, target = unit.child("seg-source") or unit.child("source"), unit.child("target")
        assert source
        if unit.get("approved") == "yes":
            self.change(unit, {"approved": "no"})
        if (first := next(iter(targets)).source).name == "source":
            self._put_target(first, target, "".join(targets.values()), _NEEDS_REVIEW_V1)
        elif target and not is_blank(target):
            self.change(target, _NEEDS_REVIEW_V1)
            for segment, xml in targets.items():
                if segment.target:
                    self.change(segment.target, {}, xml)
                else:
                    tags = segment.source.opening, segment.source.closing
                    self.insert(target.closing.start, xml.join(map(self.original, tags)))
        else:
            copy = XmlEdits(self.data)
            for segment, xml in targets.items():
                copy.change(segment.source, {}, xml)
            self._put_target(source, target, copy.edited(source.inside), _NEEDS_REVIEW_V1)
        for note in notes:
            self.insert((target or source).closing.end, self.indent(source) + note)

    def _write_v2(self, unit: Element, targets: Targets) -> None:
        numbered = {str(number): each for number, each in enumerate(self.file.segments(unit), 1)}
        orders = {n: each.target.get("order") or n for n, each in numbered.items() if each.target}
        # A new target takes its source's position in the unit, unless another's `order` claims it.
        claimed = set(orders.values())
        free_orders = (number for number in orders if number not in claimed)
        for number, segment in numbered.items():
            source, target, _ = segment
            order = {"order": next(free_orders, "1")} if not target and number in claimed else {}
            if segment in targets and source.parent:
                self.change(source.parent, _NEEDS_REVIEW_V2)
                self._put_target(source, target, targets[segment], order)
            elif not target and any(source.children()):
                # Its codes may be the other halves of codes that are now in a target.
                self._put_target(source, None, self.original(source.inside), order)

    def _put_target(
        self, source: Element, target: Element | None, xml: str, attributes: dict[str, str]
    ) -> None:
        # The codes that are copied need the source's namespaces.
        written = self.attributes(source).items()
        inherited = {k: html.unescape(value) for k, value in written if re.match(r"xmlns\b", k)}
        if source.get(XML_SPACE):
            inherited["xml:space"] = source.get(XML_SPACE)
        if target:
            lacking = {k: inherited[k] for k in inherited if k not in self.attributes(target)}
            self.change(target, lacking | attributes, xml)
        else:
            name = f"{self.prefix(source)}target"
            tag = with_attributes(f"<{name}>", inherited | attributes)
            after = (source.parent or source).child("seg-source") or source
            self.insert(after.closing.end, f"{self.indent(source)}{tag}{xml}</{name}>")

    def _add_notes_v2(self, unit: Element, notes: Sequence[str]) -> None:
        name, container = f"{self.prefix(unit)}notes", unit.child("notes")
        if container and (earlier := list(container.children())):
            for note in notes:
                self.insert(earlier[-1].closing.end, self.indent(earlier[-1]) + note)
        elif container and notes:
            self.change(container, {}, "".join(notes))
        elif notes:
            first = next(unit.children("originalData", "segment", "ignorable"))
            xml = f"<{name}>{''.join(notes)}</{name}>"
            self.insert(first.opening.start, xml + self.indent(first))
