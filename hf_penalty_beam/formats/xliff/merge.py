"""Update a translated XLIFF file from its template, the file extracted from the program."""

from collections import Counter
from collections.abc import Iterator, Mapping, Set

from ...text.translation import Translation
from ...utils.cached import cached_property
from ...utils.errors import PenaltyBeamError
from ...utils.languages import language_tag, languages_conflict
from ..document import Change, Merge, Unit, numbered_key
from ..format_strings import find_codes
from ..xml.edits import XmlEdits
from ..xml.elements import Element
from .codes import InlineContent
from .document import XliffDocument
from .targets import (
    AUTHOR,
    TargetWriter,
    TranslatableSegment,
    author_of,
    is_untranslated,
    notes_of,
    target_xml,
    translatable_segments,
)
from .units import XliffFile, is_blank

# Maps a unit's key to its element and to its segments, which have keys of their own.
Units = dict[str, tuple[Element, dict[str, TranslatableSegment]]]


class XliffMerge(Merge):
    """Writes in two passes: first the units are made to match the template, then targets are set."""

    def __init__(
        self,
        template: XliffDocument,
        text: str | None,
        name: str,
        source_lang: str | None,
        language: str,
    ) -> None:
        self.template, self.text, self.name = template, text, name
        self.language_attribute = {template.file.target_attribute: language_tag(language) or "und"}
        # Symfony's source file has keys in `<source>`, and the text to translate in `<target>`.
        declared, source_lang = template.target_language, source_lang or template.source_language
        is_source = not languages_conflict(declared, source_lang, is_source=True)
        uses_targets = is_source and languages_conflict(declared, language)
        self.has_several_files = len(list(template.file.root.children("file"))) > 1
        self.template_units = self._units_by_key(template.file)
        self.sources = _all_segments(self.template_units)
        for key, part in self.sources.items():
            if uses_targets and not is_blank(part.segment.target):
                part = part._replace(content=_target_content(part))
            self.sources[key] = part.for_language(language)
        if not text or not text.strip():
            text = self._copy_untranslated(template.file.root)
        self.target = XliffFile(text, name)
        if self.target.is_v2 != template.file.is_v2:
            raise PenaltyBeamError(f"{name} and {template.name} are different versions of XLIFF.")
        self.target_units = self._units_by_key(self.target)
        for unit, _ in self.target_units.values():
            if languages_conflict(declared := self.target.languages(unit)[1], language):
                raise PenaltyBeamError(f"{name} is for {declared}, not for {language}.")

    def _units_by_key(self, file: XliffFile) -> Units:
        units, seen = Units(), Counter[str]()
        for container in file.root.children("file"):
            for unit in file.units(container):
                prefix = f"{self._file_key(container)}: " if self.has_several_files else ""
                key = numbered_key(prefix + unit.get("id"), seen)
                segments = enumerate(translatable_segments(file, unit), 1)
                units[key] = unit, {f"{key} ({n})" if n > 1 else key: part for n, part in segments}
        return units

    def _file_key(self, file: Element) -> str:
        return (file.get("original") or file.get("id")) if self.has_several_files else ""

    def _copy_untranslated(self, element: Element) -> str:
        """Copy an element of the template, without its targets and with the target language set."""
        file, edits = self.template.file, XmlEdits(self.template.file.data)
        for container in file.language_elements():
            if element in (container, file.root):
                edits.change(container, self.language_attribute)
        for unit in [element] if element.name.endswith("unit") else file.units(element):
            for container in unit.children("segment", "ignorable") if file.is_v2 else [unit]:
                if target := container.child("target"):
                    edits.remove(target)
        return edits.edited_file() if element is file.root else edits.edited(element.whole)

    def units(self) -> Iterator[Unit]:
        existing = _all_segments(self.target_units)
        originals = _all_segments(self.template_units)
        for key, source in self.sources.items():
            messages, part = source.messages(key), existing.get(key)
            if not part or is_untranslated(self.target, part.segment):
                yield Unit(key, messages, None, source.segment.source.line)
            elif not is_blank(part.segment.target):  # A signed-off target may be empty.
                earlier = part.content.message.text
                is_same = earlier.split() == originals[key].content.message.text.split()
                unit = _translated_unit(key, part)
                fault = source.plural.fault(unit.text or "") if source.plural else ""
                outdated = None if is_same else earlier
                yield unit._replace(messages=messages, outdated_source=outdated, fault=fault)
        for key, part in existing.items():
            if key not in self.sources and not is_untranslated(self.target, part.segment):
                unit = _translated_unit(key, part)
                yield unit._replace(outdated_source=part.content.message.text)

    @cached_property
    def _template_notes(self) -> set[str]:
        """The texts and the authors of the developers' notes, which were copied with their units."""
        notes = [note for unit, _ in self.template_units.values() for note in notes_of(unit)]
        return {AUTHOR, *map(author_of, notes), *(note.text() for note in notes)} - {""}

    def _own_notes(self, key: str) -> list[Element]:
        notes = notes_of(self.target_units[key][0]) if key in self.target_units else []
        return [each for each in notes if not {author_of(each), each.text()} & self._template_notes]

    def comments(self, key: str) -> Iterator[str]:
        return map(self.target.content, self._own_notes(key))

    def write(
        self, changes: Mapping[str, Change], approved: Set[str], moved_from: Mapping[str, str] = {}
    ) -> str:
        if self.text is not None and not changes and not approved:
            return self.text
        changes, approved = dict(changes), set(approved)
        moved_away = {old for key, old in moved_from.items() if changes.get(key)}
        file = XliffFile(self._with_template_units(changes, approved, moved_away), self.name)
        edits, original = TargetWriter(file), XmlEdits(self.target.data).original
        for container in file.language_elements():
            if container.get(file.target_attribute) in ("", "und"):
                edits.change(container, self.language_attribute)
        for unit_key, (unit, segments) in self._units_by_key(file).items():
            flags: list[str] = []
            targets = {
                part.segment: self._target_xml(self.sources[key], change, flags)
                for key, part in segments.items()
                if (change := changes.get(key))
            }
            if targets:
                # A unit that was replaced by the template's gets its own notes back too.
                origins = {unit_key} - moved_away | {moved_from.get(unit_key, "")}
                notes = [original(n.whole) for key in sorted(origins) for n in self._own_notes(key)]
                lacking = [note for note in notes if note not in edits.original(unit.whole)]
                edits.write(unit, targets, flags, lacking)
        text = edits.edited_file()
        return self._with_approvals(XliffFile(text, self.name), approved) if approved else text

    def _target_xml(self, source: TranslatableSegment, change: Change, flags: list[str]) -> str:
        assert change
        if isinstance(change, str):
            labels = [(code.label, code.kind) for code in source.content.codes]
            change = [Translation("", change, None, (), find_codes(change, labels).codes)]
            source = source._replace(subflows=[], plural=None)
        return target_xml(self.template.file, source, iter(change), flags)

    def _with_approvals(self, file: XliffFile, approved: Set[str]) -> str:
        edits = TargetWriter(file)
        for unit, segments in self._units_by_key(file).values():
            drafts = {key: part.segment for key, part in segments.items() if part.segment.is_draft}
            # In 1.2, a unit's segments share one state.
            if drafts and (file.is_v2 or drafts.keys() <= approved):
                edits.approve(unit, [drafts[key] for key in drafts if key in approved])
        return edits.edited_file()

    def _with_template_units(
        self, changes: dict[str, Change], approved: set[str], moved_away: Set[str]
    ) -> str:
        """Give the target the template's units. Translations to write again are added to `changes`."""
        edits, touched = XmlEdits(self.target.data), changes.keys() | approved
        for key, (unit, segments) in self.target_units.items():
            removable = (
                changes.get(each, "") is None or is_untranslated(self.target, part.segment)
                for each, part in segments.items()
            )
            if key not in self.template_units and all(removable):
                edits.remove(unit)
            elif key in self.template_units and touched & {*segments, *self.template_units[key][1]}:
                self._update_unit(edits, key, changes, approved, key in moved_away)
        self._add_units(edits)
        return edits.edited_file()

    def _update_unit(
        self,
        edits: XmlEdits,
        key: str,
        changes: dict[str, Change],
        approved: set[str],
        has_moved: bool,
    ) -> None:
        """Update a unit's sources, or replace the whole unit if its structure has changed."""
        unit, segments = self.target_units[key]
        template_unit, template_segments = self.template_units[key]
        content, template_content = self.target.content, self.template.file.content
        parts = "originalData", "seg-source"
        same_structure = segments.keys() == template_segments.keys() and (
            [*map(content, unit.children(*parts))]
            == [*map(template_content, template_unit.children(*parts))]
        )
        if not same_structure or any(changes.get(each, "") is None for each in segments):
            edits.replace(unit, self._copy_untranslated(template_unit))
            for each, part in segments.items():
                is_kept = each in template_segments and each not in changes
                if is_kept and not is_untranslated(self.target, part.segment):
                    changes[each] = _target_content(part).message.text
                    if not part.segment.is_draft:
                        approved.add(each)
            return
        for each, part in segments.items():
            if each in changes or each in approved:
                new_source = template_content(template_segments[each].segment.source)
                edits.change(part.segment.source, {}, new_source)
        leaving = [note for note in notes_of(unit) if author_of(note) == AUTHOR]
        leaving += self._own_notes(key) if has_moved else []
        notes = unit.child("notes")
        for note in [notes] if notes and len(leaving) == len([*notes.children()]) else leaving:
            edits.remove(note)

    def _add_units(self, edits: XmlEdits) -> None:
        """Insert each missing unit after the one that precedes it in the template."""
        files = {self._file_key(each): each for each in self.target.root.children("file")}
        keys = {unit: key for key, (unit, _) in self.template_units.items()}
        for template_file in self.template.file.root.children("file"):
            target_file = files.get(self._file_key(template_file))
            if not target_file or not (first := next(self.target.units(target_file), None)):
                copy = self._copy_untranslated(template_file)
                if target_file:
                    edits.replace(target_file, copy)
                else:
                    edits.insert(self.target.root.closing.start, copy)
                continue
            after = None
            for unit in self.template.file.units(template_file):
                if keys[unit] in self.target_units:
                    after = self.target_units[keys[unit]][0]
                else:
                    space = edits.indent(after or first)
                    at = after.closing.end if after else first.opening.start - len(space)
                    edits.insert(at, space + self._copy_untranslated(unit))


def _all_segments(units: Units) -> dict[str, TranslatableSegment]:
    return {key: part for _, segments in units.values() for key, part in segments.items()}


def _target_content(part: TranslatableSegment) -> InlineContent:
    return InlineContent(part.segment.target or part.segment.source, {}, part.content.original_data)


def _translated_unit(key: str, part: TranslatableSegment) -> Unit:
    content = _target_content(part)
    return Unit(key, (), content.message.text, content.source.line, part.segment.is_draft)
