"""The plan for a file whose messages have keys, such as JSON, PO or XLIFF."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

from ...formats import registry
from ...formats.document import Change, Skipped, Unit
from ...formats.program_strings import BROKEN_FORMAT_STRING
from ...text.translation import Translation
from .entries import FramedText, LockEntry, LockRecord, with_insertions
from .faults import unit_fault
from .matching import match_greedily, word_similarity
from .plan import (
    NO_TRANSLATION,
    SOURCE_CHANGED,
    SOURCE_MOVED,
    SOURCE_REMOVED,
    Correction,
    PendingEntry,
    Plan,
    resolve_conflicts,
)

_MIN_REWORDED_SIMILARITY = 0.5  # At which a new message counts as a removed one, reworded.


class KeyedPlan(Plan):
    """Matches messages by their keys, and edits the file through its format's `Merge`."""

    def compare(self, record: LockRecord | None, corrections: Mapping[str, Correction]) -> None:
        self._parse(self.target_text)
        self.locked = resolve_conflicts(record, self._is_in_files, lambda entry: [entry.key])
        self.entries = self._current_entries(self.locked)
        if corrected := self.apply_corrections(corrections):
            texts = {each.key: each.target.body for each in corrected if each.target}
            changes = {key: text for key, text in texts.items() if text != self.units[key].text}
            self._parse(self.merge.write(changes, texts.keys()))
            self.entries = self._current_entries(self.entries)
            for entry in self.entries:
                if entry.target and entry.key in texts:
                    self._update_from_unit(entry, self.units[entry.key], is_unchanged=False)
        self.changes: dict[str, Change] = {}
        self.approved_keys: set[str] = set()
        self._plan_changes()

    def _parse(self, text: str | None) -> None:
        """Take `text` as the translated file, and read its units beside the source's."""
        self.target_text, target = text, self.target
        self.merge = registry.merge(
            target.format,
            text if target.is_own_source and text else self.source_text,
            text,
            self.source_lang,
            target.language,
            source_name=target.source,
            target_name=target.path,
            column=target.column,
            into=target.into,
        )
        self.units = {unit.key: unit for unit in self.merge.units()}

    def _is_in_files(self, entry: LockEntry) -> tuple[bool, bool]:
        """Whether the entry's key still has its translation, and whether it still has its source."""
        unit = self.units.get(entry.key, Unit("", (), None))
        has_target = bool(entry.target and entry.target.body == unit.text)
        return has_target, bool(entry.source and entry.source == _source_of(unit))

    def _current_entries(self, locked: list[LockEntry]) -> list[LockEntry]:
        """Update the lock's entries with what people and tools have done to the translated file."""
        by_key = {entry.key: entry for entry in locked if entry.target}
        detached = defaultdict(list)  # By translation, the entries whose keys no longer have it.
        for entry in by_key.values():
            if not self._is_in_files(entry)[0]:
                detached[entry.target].append(entry)
        current: dict[str, LockEntry] = {}
        for key, unit in self.units.items():
            if unit.text is None:
                continue
            old, text = by_key.get(key), FramedText(unit.text)
            same = old if old and old.target == text else self._pop_moved(unit, old, detached[text])
            entry = _unedited_entry(same, unit) if same else self._edited(unit, old, bool(locked))
            if same and old:
                entry.copy_history_from(old)
            self._update_from_unit(entry, unit, is_unchanged=same is not None)
            current[key] = entry
        # People's texts that have left the file keep their position in the lock.
        insertions, last = defaultdict[LockEntry | None, list[LockEntry]](list), None
        for entry in locked:
            if entry.target and entry.key in current:
                last = current[entry.key]
            elif not entry.target or entry in detached[entry.target]:
                deleted_by_person = self.target_text is not None and self._is_in_files(entry)[1]
                history = entry.replacement(allow_reuse=not deleted_by_person)
                if history.previous_texts:
                    insertions[last].append(history)
        return with_insertions(current.values(), insertions)

    def _pop_moved(
        self, unit: Unit, old: LockEntry | None, detached: list[LockEntry]
    ) -> LockEntry | None:
        """The entry whose translation moved to this key: with its source, or as a tool's fuzzy match."""
        candidates = [each for each in detached if each.source == _source_of(unit)]
        if not candidates and not old and (unit.is_draft or self.target.is_own_source):
            candidates = detached
        return detached.pop(detached.index(candidates[0])) if candidates else None

    def _edited(self, unit: Unit, old: LockEntry | None, has_record: bool) -> LockEntry:
        """The entry for a translation that the lock has not seen."""
        source, text = _source_of(unit), FramedText(unit.text or "")
        if old is None:
            # A key that the source lacks is a leftover on the first run, and later a person's addition.
            source = source or (None if has_record else FramedText(""))
            return LockEntry(unit.key, source, text, "draft" if unit.is_draft else "person")
        entry = old.edited_by_person(text)
        if source and unit.is_draft is not None and not self.target.is_own_source:
            entry.source = source  # PO and XLIFF show the source to the person who edits them.
        return entry

    def _update_from_unit(self, entry: LockEntry, unit: Unit, is_unchanged: bool) -> None:
        """Set the line, mark, source and fault. An unchanged text with no fault is not checked again."""
        entry.line, entry.marked_for_review = unit.line, bool(unit.is_draft)
        if unit.outdated_source is not None:
            entry.source = FramedText(unit.outdated_source)
        elif not entry.source:
            entry.source = _source_of(unit)
        if unit.messages and entry.source == _source_of(unit):
            is_trusted = entry.fault_accepted or (is_unchanged and not entry.fault)
            entry.fault = unit.fault or ("" if is_trusted else unit_fault(unit, self.keep))

    def _plan_changes(self) -> None:
        """Find the translations to add, replace, move or remove, and make their `new_entries`."""
        translated = {entry.key: entry for entry in self.entries if entry.target}
        self.outdated = [e for k, e in translated.items() if e.source != _source_of(self.units[k])]
        self.new_entries = {entry.key: entry.replacement() for entry in self.outdated}
        # A renamed key takes its translation along, even if the old key has left both files.
        vanished = [each for each in self.locked if each.target and each.key not in self.units]
        movable = defaultdict(list)
        for entry in (*self.outdated, *vanished):
            movable[entry.source].append(entry)
        for key, unit in self.units.items():
            is_current = key in translated and key not in self.new_entries
            if is_current or not (source := _source_of(unit)):
                continue
            entry = self.new_entries.setdefault(key, LockEntry(key))
            entry.source = source
            if movable[source]:
                self._move_translation(movable[source].pop(0), entry, unit)
                continue
            self.pending.append(PendingEntry(entry, unit.messages))
            if key in translated:
                self._add_unit_problem(unit, "stale", SOURCE_CHANGED)
            else:
                self._add_unit_problem(unit, "missing", NO_TRANSLATION)
        for entry in self.outdated:
            if not self.units[entry.key].messages:
                self.changes[entry.key] = None
                self._add_unit_problem(self.units[entry.key], "stale", SOURCE_REMOVED)
        self._pass_history_to_reworded()

    def _add_unit_problem(self, unit: Unit, kind: str, message: str) -> None:
        self.add_problem(unit.line, kind, f"{display_key(unit.key)}: {message}")

    def _move_translation(self, old: LockEntry, new: LockEntry, unit: Unit) -> None:
        assert old.target
        self.new_entries[new.key] = moved = replace(old, key=new.key)
        moved.copy_history_from(new)
        self.changes[new.key] = old.target.body
        if old.author == "person" and not old.marked_for_review:
            self.approved_keys.add(new.key)
        line = old.line if unit.text is None else unit.line
        self._add_unit_problem(unit._replace(line=line), "stale", SOURCE_MOVED)

    def _pass_history_to_reworded(self) -> None:
        """Where the source is the key, as in PO, a reworded message looks like one removed and one added."""
        moved = {each.target for each in self.new_entries.values()}
        removed = [e for e in self.new_entries.values() if e.previous_texts and not e.source]
        removed = [each for each in removed if each.previous_texts[-1].target not in moved]
        added = [each.entry for each in self.pending if self.units[each.entry.key].text is None]

        def score(i: int, j: int) -> float:
            old, new = removed[i].previous_texts[-1].source, added[j].source
            return word_similarity(old.body, new.body if new else "")

        olds, news = range(len(removed)), range(len(added))
        for j, i in match_greedily(olds, news, score, _MIN_REWORDED_SIMILARITY).items():
            added[j].copy_history_from(removed[i])
            removed[i].previous_texts = ()

    def build_file(self, results: Iterator[Translation]) -> tuple[str, list[LockEntry]]:
        for pending in self.pending:
            key, translations = pending.entry.key, list[Translation]()
            if pending.reused:
                self.changes[key] = pending.reused.target.body
                self.approved_keys.add(key)
            else:
                self.changes[key] = translations = list(islice(results, len(pending.messages)))
            pending.set_target(FramedText(""), translations)  # The text is read back below.
        if self.target_text is not None and not self.changes:
            return self.target_text, self.entries
        self._parse(text := self.merge.write(self.changes, self.approved_keys))
        units = [self.units[pending.entry.key] for pending in self.pending]
        self.skipped = [
            Skipped(display_key(u.key), BROKEN_FORMAT_STRING) for u in units if u.text is None
        ]
        return text, self._entries_as_written()

    def _entries_as_written(self) -> list[LockEntry]:
        """The entries of the new file, with each translation read back from that file."""
        planned = {entry.key: entry for entry in self.entries if entry.target} | self.new_entries
        written = {}
        for key, unit in self.units.items():
            if unit.text is not None:
                entry = planned.get(key) or LockEntry(key, _source_of(unit), author="draft")
                written[key], entry.target = entry, FramedText(unit.text)
                # Writing a PO file may revive an obsolete entry that a person had approved.
                if unit.is_draft is False and entry.author != "person":
                    entry.author, entry.flags, entry.is_newly_translated = "person", (), False
                self._update_from_unit(entry, unit, is_unchanged=key not in self.new_entries)
        insertions, last = defaultdict(list), None
        for old in self.entries:
            entry = planned[old.key] if old.target else old
            if written.get(old.key) is entry:
                last = entry
            elif entry.previous_texts:
                insertions[last].append(history := LockEntry(entry.key))
                history.copy_history_from(entry)
        return with_insertions(written.values(), insertions)


def _unedited_entry(old: LockEntry, unit: Unit) -> LockEntry:
    """Only the review mark can differ. Removing it approves the text, and adding it withdraws approval."""
    entry = replace(old, key=unit.key)
    if unit.is_draft is False and old.author != "person":
        return entry.edited_by_person(old.target)
    is_newly_marked = unit.is_draft and not old.marked_for_review
    if is_newly_marked and old.source == _source_of(unit) and old.author == "person":
        entry.author = "draft"
    return entry


def _source_of(unit: Unit) -> FramedText | None:
    return FramedText(unit.messages[-1].text) if unit.messages else None


def display_key(key: str) -> str:
    """The key on one short line. In PO, a key is a whole message."""
    key = " ".join(key.replace("\x04", " | ").split())
    return key if len(key) <= 60 else key[:59] + "…"
