"""An XLIFF file beside the one that was extracted from the program."""

from collections import Counter
from collections.abc import Iterator, Mapping, Set

from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.languages import differ, language_tag
from ..document import Change, Merge, Unit
from ..format_strings import find_codes
from ..xml.edits import Edits
from ..xml.elements import Element, Range
from .codes import Content
from .document import Xliff
from .targets import AUTHOR, Translatable, approve, fill, is_open, note_on, parts, target_xml
from .units import XliffFile, is_blank

Units = dict[
    str, tuple[Element, dict[str, Translatable]]
]  # By key: a unit, and its segments by theirs.


class XliffMerge(Merge):
    """First the units are made the template's, and then the targets are written."""

    def __init__(
        self, template: Xliff, text: str | None, name: str, source_lang: str | None, language: str
    ) -> None:
        self.template, self.text, self.name, self.language = template, text, name, language
        # Symfony's source file has keys as its sources, and their wording as its targets.
        is_worded = differ(template.target_language, language) and not differ(
            template.target_language, source_lang or template.source_language, is_source=True
        )
        self.has_files = len(list(template.file.root.children("file"))) > 1
        self.wanted = self._units(template.file)
        self.sources = {key: part for _, own in self.wanted.values() for key, part in own.items()}
        for key, part in self.sources.items():
            if is_worded and not is_blank(part.segment.target):
                self.sources[key] = part._replace(content=_target(part))
        self.target = XliffFile(text if text and text.strip() else self._begun(), name)
        if self.target.is_2 != template.file.is_2:
            raise PenaltyBeamError(f"{name} and {template.name} are different versions of XLIFF.")
        self.held = self._units(self.target)
        for unit, _ in self.held.values():
            if differ(declared := self.target.languages(unit)[1], language):
                raise PenaltyBeamError(f"{name} is for {declared}, not for {language}.")

    def _units(self, file: XliffFile) -> Units:
        units, seen = Units(), Counter[str]()
        for holder in file.root.children("file"):
            for unit in file.units(holder):
                key = f"{_name(holder)}: " * self.has_files + unit.get("id")
                seen[key] += 1
                key += f"#{seen[key]}" * (seen[key] > 1)
                own = enumerate(parts(file, unit), 1)
                units[key] = unit, {key + f" ({n})" * (n > 1): part for n, part in own}
        return units

    def _copy(self, element: Element) -> str:
        """A part of the template, with no translation."""
        file, edits = self.template.file, Edits(self.template.file.data)
        tag = {file.target_attribute: language_tag(self.language) or "und"}
        if element is file.root and file.is_2:
            edits.change(element, tag)
        for holder in () if file.is_2 else [element, *element.children("file")]:
            if holder.name == "file":
                edits.change(holder, tag)
        for unit in [element] if element.name.endswith("unit") else file.units(element):
            for holder in unit.children("segment", "ignorable") if file.is_2 else [unit]:
                if target := holder.child("target"):
                    edits.remove(target)
        is_root = element is file.root
        return edits.edited(Range(0, len(file.data)) if is_root else element.whole)

    def _begun(self) -> str:
        return self._copy(self.template.file.root)

    def units(self) -> Iterator[Unit]:
        held = {key: part for _, own in self.held.values() for key, part in own.items()}
        originals = {key: part for _, own in self.wanted.values() for key, part in own.items()}
        for key, source in self.sources.items():
            messages, part = source.messages(key), held.get(key)
            if not part or is_open(self.target, part.segment):
                yield Unit(key, messages, None, source.segment.source.line)
            elif not is_blank(part.segment.target):  # One that is signed off may be empty.
                earlier = part.content.message.text
                is_same = earlier.split() == originals[key].content.message.text.split()
                yield _unit(key, part)._replace(
                    messages=messages, made_from=None if is_same else earlier
                )
        for key, part in held.items():
            if key not in self.sources and not is_open(self.target, part.segment):
                yield _unit(key, part)._replace(made_from=part.content.message.text)

    def write(self, changes: Mapping[str, Change], approved: Set[str]) -> str:
        if self.text is not None and not changes and not approved:
            return self.text
        changes, approved = dict(changes), set(approved)
        file = XliffFile(self._with_units(changes, approved), self.name)
        edits = Edits(file.data)
        for holder in [file.root] if file.is_2 else file.root.children("file"):
            if holder.get(file.target_attribute) in ("", "und"):
                edits.change(holder, {file.target_attribute: language_tag(self.language) or "und"})
        for unit, own in self._units(file).values():
            flags: list[str] = []
            targets = {
                part.segment: self._xml(self.sources[key], change, flags)
                for key, part in own.items()
                if (change := changes.get(key))
            }
            if targets:
                fill(edits, file, unit, targets, note_on(flags))
        text = edits.edited(Range(0, len(file.data)))
        return self._approving(XliffFile(text, self.name), approved) if approved else text

    def _xml(self, source: Translatable, change: Change, flags: list[str]) -> str:
        assert change
        if isinstance(change, str):
            codes = find_codes(
                change, [(code.label, code.kind) for code in source.content.codes]
            ).codes
            source, change = (
                source._replace(subflows=[]),
                [Translation("", change, None, (), codes)],
            )
        return target_xml(self.template.file, source, iter(change), flags, self.template.line_end)

    def _approving(self, file: XliffFile, approved: Set[str]) -> str:
        edits = Edits(file.data)
        for unit, own in self._units(file).values():
            drafts = {key: part.segment for key, part in own.items() if part.segment.is_draft}
            # In 1.2, a unit's segments share one state.
            if drafts and (file.is_2 or drafts.keys() <= approved):
                approve(edits, file, unit, [drafts[key] for key in drafts if key in approved])
        return edits.edited(Range(0, len(file.data)))

    def _with_units(self, changes: dict[str, Change], approved: set[str]) -> str:
        """The target with the template's units. What must be written again is added to `changes`."""
        edits, touched = Edits(self.target.data), changes.keys() | approved
        for key, (unit, own) in self.held.items():
            is_gone = (
                changes.get(each, "") is None or is_open(self.target, part.segment)
                for each, part in own.items()
            )
            if key not in self.wanted and all(is_gone):
                edits.remove(unit)
            elif key in self.wanted and touched & {*own, *self.wanted[key][1]}:
                self._update(edits, key, changes, approved)
        self._add_units(edits)
        return edits.edited(Range(0, len(edits.data)))

    def _update(
        self, edits: Edits, key: str, changes: dict[str, Change], approved: set[str]
    ) -> None:
        (unit, own), (model, wanted) = self.held[key], self.wanted[key]
        theirs = Edits(self.template.file.data)
        is_alike = own.keys() == wanted.keys() and all(
            [edits.original(each.inside) for each in unit.children(name)]
            == [theirs.original(each.inside) for each in model.children(name)]
            for name in ("originalData", "seg-source")
        )
        if not is_alike or any(changes.get(each, "") is None for each in own):
            edits.replace(unit, self._copy(model))
            for each, part in own.items():
                if (
                    each in wanted
                    and each not in changes
                    and not is_open(self.target, part.segment)
                ):
                    changes[each] = _target(part).message.text
                    approved |= set() if part.segment.is_draft else {each}
            return
        for each in (each for each in own if each in changes or each in approved):
            edits.change(
                own[each].segment.source, {}, theirs.original(wanted[each].segment.source.inside)
            )
        notes = unit.child("notes") or unit
        ours = [n for n in notes.children("note") if AUTHOR in (n.get("from"), n.get("category"))]
        is_all_ours = notes is not unit and len(ours) == len(list(notes.children()))
        for note in [notes] if is_all_ours else ours:
            edits.remove(note)

    def _add_units(self, edits: Edits) -> None:
        """Each after the one that it follows in the template."""
        files = {_name(each) * self.has_files: each for each in self.target.root.children("file")}
        keys = {unit: key for key, (unit, _) in self.wanted.items()}
        for holder in self.template.file.root.children("file"):
            own = files.get(_name(holder) * self.has_files)
            if not own or not (first := next(self.target.units(own), None)):
                if own:
                    edits.replace(own, self._copy(holder))
                else:
                    edits.insert(self.target.root.closing.start, self._copy(holder))
                continue
            after = None
            for unit in self.template.file.units(holder):
                if keys[unit] in self.held:
                    after = self.held[keys[unit]][0]
                else:
                    space = edits.indent(after or first)
                    at = after.closing.end if after else first.opening.start - len(space)
                    edits.insert(at, space + self._copy(unit))


def _name(file: Element) -> str:
    return file.get("original") or file.get("id")


def _target(part: Translatable) -> Content:
    return Content(part.segment.target or part.segment.source, {}, part.content.data)


def _unit(key: str, part: Translatable) -> Unit:
    content = _target(part)
    return Unit(key, (), content.message.text, content.source.line, part.segment.is_draft)
