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

AUTHOR = "penalty-beam"
_NEEDS_REVIEW_V1 = {"state": "needs-review-translation"}
_NEEDS_REVIEW_V2 = {"state": "translated", "subState": f"{AUTHOR}:needs-review"}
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
    first, second = (file.data[slice(*side.inside)] for side in (source, target))
    return state in UNTRANSLATED_STATES and (first == second or not target.text().strip())


def target_xml(
    file: XliffFile,
    part: TranslatableSegment,
    results: Iterator[Translation],
    flags: list[str],
    line_end: str,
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
                escape_text(piece, file.is_v2).replace("<cp ", cp).replace("\n", line_end)
                if isinstance(piece, str)
                else edits.edited(piece)
                for piece in content.parts(result.message)
            )
        edits.change(content.source, {}, xml)
    return xml


def write_targets(
    edits: XmlEdits,
    file: XliffFile,
    unit: Element,
    targets: dict[XliffSegment, str],
    flags: list[str],
    notes: Sequence[str] = (),
) -> None:
    """Write each segment's target, marked for review. Add `notes`, which are XML, and one on `flags`."""
    name = f"{edits.prefix(unit)}note"
    if flags:
        by = f'category="{AUTHOR}" appliesTo="target"' if file.is_v2 else f'from="{AUTHOR}"'
        text = escape_text(f"Check this translation. {reasons(flags)}")
        notes = [*notes, f"<{name} {by}>{text}</{name}>"]
    if file.is_v2:
        _add_notes_v2(edits, unit, notes)
        _write_targets_v2(edits, file, unit, targets)
    else:
        _write_targets_v1(edits, unit, targets, notes)


def approve(edits: XmlEdits, file: XliffFile, unit: Element, segments: list[XliffSegment]) -> None:
    if file.is_v2:
        state = {"state": "reviewed", "subState": f"{AUTHOR}:approved"}
        for segment in segments:
            edits.change(segment.source.parent or unit, state)
    elif target := unit.child("target"):
        edits.change(target, {"state": "translated"})


def _write_targets_v1(
    edits: XmlEdits, unit: Element, targets: dict[XliffSegment, str], notes: Sequence[str]
) -> None:
    source, target = unit.child("seg-source") or unit.child("source"), unit.child("target")
    assert source
    if unit.get("approved") == "yes":
        edits.change(unit, {"approved": "no"})
    if (first := next(iter(targets)).source).name == "source":
        _put_target(edits, first, target, "".join(targets.values()), _NEEDS_REVIEW_V1, after=source)
    elif target and not is_blank(target):
        edits.change(target, _NEEDS_REVIEW_V1)
        for segment, xml in targets.items():
            if segment.target:
                edits.change(segment.target, {}, xml)
            else:
                tags = segment.source.opening, segment.source.closing
                edits.insert(target.closing.start, xml.join(map(edits.original, tags)))
    else:
        copy = XmlEdits(edits.data)
        for segment, xml in targets.items():
            copy.change(segment.source, {}, xml)
        _put_target(edits, source, target, copy.edited(source.inside), _NEEDS_REVIEW_V1)
    for note in notes:
        edits.insert((target or source).closing.end, edits.indent(source) + note)


def _write_targets_v2(
    edits: XmlEdits, file: XliffFile, unit: Element, targets: dict[XliffSegment, str]
) -> None:
    numbered = {str(number): each for number, each in enumerate(file.segments(unit), 1)}
    orders = {n: each.target.get("order") or n for n, each in numbered.items() if each.target}
    # A new target takes its source's position in the unit, unless another target's `order` claims it.
    claimed = set(orders.values())
    free_orders = (number for number in orders if number not in claimed)
    for number, segment in numbered.items():
        source, target, _ = segment
        order = {"order": next(free_orders, "1")} if not target and number in claimed else {}
        if segment in targets and source.parent:
            edits.change(source.parent, _NEEDS_REVIEW_V2)
            _put_target(edits, source, target, targets[segment], order)
        elif not target and any(source.children()):
            # Its codes may be the other halves of codes that are now in a target.
            _put_target(edits, source, None, edits.original(source.inside), order)


def _put_target(
    edits: XmlEdits,
    source: Element,
    target: Element | None,
    xml: str,
    attributes: dict[str, str],
    after: Element | None = None,
) -> None:
    # The codes that are copied need the source's namespaces.
    written = edits.attributes(source).items()
    inherited = {key: html.unescape(value) for key, value in written if re.match(r"xmlns\b", key)}
    if source.get(XML_SPACE):
        inherited["xml:space"] = source.get(XML_SPACE)
    if target:
        lacking = {key: inherited[key] for key in inherited if key not in edits.attributes(target)}
        edits.change(target, lacking | attributes, xml)
    else:
        name = f"{edits.prefix(source)}target"
        tag = with_attributes(f"<{name}>", inherited | attributes)
        edits.insert((after or source).closing.end, f"{edits.indent(source)}{tag}{xml}</{name}>")


def _add_notes_v2(edits: XmlEdits, unit: Element, notes: Sequence[str]) -> None:
    name, container = f"{edits.prefix(unit)}notes", unit.child("notes")
    if container and (earlier := list(container.children())):
        for note in notes:
            edits.insert(earlier[-1].closing.end, edits.indent(earlier[-1]) + note)
    elif container and notes:
        edits.change(container, {}, "".join(notes))
    elif notes:
        first = next(unit.children("originalData", "segment", "ignorable"))
        edits.insert(first.opening.start, f"<{name}>{''.join(notes)}</{name}>{edits.indent(first)}")
