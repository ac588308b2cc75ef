"""Find what an XLIFF unit has to translate, and write its targets."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ...text.message import Message
from ...text.translation import Translation
from ..reasons import reasons
from ..xml.edits import Edits, with_attributes
from ..xml.elements import XML_SPACE, Element
from .codes import Content, escape_text
from .units import NOT_BEGUN, XliffFile, XliffSegment, is_blank

AUTHOR = "penalty-beam"
_REVIEW_1 = {"state": "needs-review-translation"}
_REVIEW_2 = {"state": "translated", "subState": f"{AUTHOR}:needs-review"}
_SIGNED_OFF = ("final", "signed-off", "reviewed")


class Translatable(NamedTuple):
    """A segment that needs a translation. `subflows` are texts inside its codes."""

    segment: XliffSegment
    content: Content
    subflows: list[Content]

    def messages(self, place: str) -> tuple[Message, ...]:
        return tuple(replace(each.message, place=place) for each in (*self.subflows, self.content))


def parts(file: XliffFile, unit: Element) -> Iterator[Translatable]:
    marks: dict[str, bool] = {}
    data = (unit.child("originalData") or unit).children("data")
    native = {element.get("id"): element.text() for element in data}
    for segment in file.segments(unit):
        content = Content(segment.source, marks, native)
        is_wanted = content.has_prose or unit.inherited("translate") != "no"
        is_ignorable = (segment.source.parent or unit).name == "ignorable"
        if is_wanted and content.message.text.strip() and not is_ignorable:
            yield Translatable(segment, content, [Content(sub, {}, {}) for sub in content.subflows])


def is_open(file: XliffFile, segment: XliffSegment) -> bool:
    source, target, state = segment
    if target and state in _SIGNED_OFF:
        return False
    if not target or is_blank(target):
        return True
    # Some tools begin a target as a copy of its source, or of its codes.
    first, second = (file.data[slice(*side.inside)] for side in (source, target))
    return state in NOT_BEGUN and (first == second or not target.text().strip())


def target_xml(
    file: XliffFile,
    part: Translatable,
    results: Iterator[Translation],
    flags: list[str],
    line_end: str,
) -> str:
    """The content of a target. Subflows come first, since they are copied with their codes."""
    edits, xml = Edits(file.data), ""
    cp = f"<{edits.prefix(part.segment.source)}cp "
    for content in (*part.subflows, part.content):
        result = next(results)
        flags += result.flags
        if (result.text, result.codes) == (content.message.text, content.message.codes):
            xml = edits.edited(content.source.inside)
        else:
            flags += [] if content.allows(result.message) else ["markup"]
            xml = "".join(
                escape_text(piece, file.is_2).replace("<cp ", cp).replace("\n", line_end)
                if isinstance(piece, str)
                else edits.edited(piece)
                for piece in content.parts(result.message)
            )
        edits.change(content.source, {}, xml)
    return xml


def note_on(flags: list[str]) -> str:
    return escape_text(f"Check this translation. {reasons(flags)}") if flags else ""


def fill(
    edits: Edits, file: XliffFile, unit: Element, targets: dict[XliffSegment, str], note: str
) -> None:
    """Give segments their targets' content, marked for review."""
    if file.is_2:
        _fill_2(edits, file, unit, targets, note)
    else:
        _fill_1(edits, unit, targets, note)


def approve(edits: Edits, file: XliffFile, unit: Element, segments: list[XliffSegment]) -> None:
    if not file.is_2 and (target := unit.child("target")):
        edits.change(target, {"state": "translated"})
    for segment in segments if file.is_2 else ():
        state = {"state": "reviewed", "subState": f"{AUTHOR}:approved"}
        edits.change(segment.source.parent or unit, state)


def _fill_1(edits: Edits, unit: Element, targets: dict[XliffSegment, str], note: str) -> None:
    source, target = unit.child("seg-source") or unit.child("source"), unit.child("target")
    assert source
    if unit.get("approved") == "yes":
        edits.change(unit, {"approved": "no"})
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
        xml = f'{edits.indent(source)}<{name} from="{AUTHOR}">{note}</{name}>'
        edits.insert((target or source).closing.end, xml)


def _fill_2(
    edits: Edits, file: XliffFile, unit: Element, targets: dict[XliffSegment, str], note: str
) -> None:
    if note:
        _add_note_2(edits, unit, note)
    segments = list(file.segments(unit))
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
    note = f'<{prefix}note category="{AUTHOR}" appliesTo="target">{text}</{prefix}note>'
    if not notes:
        first = next(unit.children("originalData", "segment", "ignorable"))
        xml = f"<{prefix}notes>{note}</{prefix}notes>{edits.indent(first)}"
        edits.insert(first.opening.start, xml)
    elif earlier := list(notes.children()):
        edits.insert(earlier[-1].closing.end, edits.indent(earlier[-1]) + note)
    else:
        edits.change(notes, {}, note)
