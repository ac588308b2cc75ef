"""The plan for a file whose messages have keys, such as JSON, PO or XLIFF."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Set
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache
from itertools import islice

from ...formats import registry
from ...formats.document import Change, Skipped, Unit
from ...formats.program_strings import BROKEN_FORMAT_STRING
from ...text.translation import Translation
from .entries import (
    EarlierText,
    FramedText,
    Insertions,
    LockEntry,
    LockRecord,
    PreviousText,
)
from .faults import figure_flags, unit_fault
from .matching import match_changed, match_greedily, word_similarity
from .plan import (
    NO_TRANSLATION,
    SOURCE_CHANGED,
    SOURCE_MOVED,
    SOURCE_REMOVED,
    Correction,
    PendingEntry,
    Plan,
    display_key,
    resolve_conflicts,
)
from .rules import with_found_text

_MIN_REWORDED_SIMILARITY = 0.5  # At which a new message counts as a removed one, reworded.
_MIN_RESPELT_SIMILARITY = 0.8  # The same, by the letters of a message of one word.
_POSITION = re.compile(r"(?<=\.)\d+\b")  # In the key of a list's item.


class KeyedPlan(Plan):
    """Matches messages by their keys, and edits the file through its format's `Merge`."""

    def compare(self, record: LockRecord | None, corrections: Mapping[str, Correction]) -> None:
        self._parse(self.target_text)
        self._read_entries(resolve_conflicts(record, self._is_in_files, lambda entry: [entry.key]))
        if corrected := self.apply_corrections(corrections):
            texts = {each.key: each.target.body for each in corrected if each.target}
            changes = {key: text for key, text in texts.items() if text != self.units[key].text}
            self._parse(self.merge.write(changes, texts.keys()))
            for entry in self.entries:
                if entry.target and (unit := self.units.get(entry.key)) and unit.text:
                    entry.target = FramedText(unit.text)
                    self._update_from_unit(entry, unit, is_unchanged=entry.key not in texts)
        self.changes: dict[str, Change] = {}
        self.approved_keys: set[str] = set()
        self.moved_from: dict[str, str] = {}  # The key that a message had.
        self.new_entries: dict[str, LockEntry] = {}  # For the keys that `changes` will have.
        self._plan_changes()
        self.add_problems_for_people()

    def read_translation(self, record: LockRecord) -> None:
        self.source_text = self.target_text or ""  # It stands in for the source, to give the keys.
        self._parse(self.target_text)
        self._read_entries(record.entries)
        sources = {entry.key: entry.source for entry in record.entries if entry.target}
        for entry in self.entries:
            if entry.is_copy_of_source:
                entry.source = sources.get(entry.key)

    def _parse(self, text: str | None) -> None:
        """Take `text` as the translated file, and read its units beside the source's."""
        self.target_text, target = text, self.target
        self.merge = registry.merge(
            target.format,
            text if target.is_own_source and text else self.source_text,
            text,
            self.rules.source_lang,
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

    def _read_entries(self, locked: list[LockEntry]) -> None:
        """Update the lock's entries with what people and tools have done to the translated file."""
        by_key = {entry.key: entry for entry in locked if entry.target}
        detached = defaultdict(list)  # By translation, the entries whose keys no longer have it.
        for entry in by_key.values():
            if not self._is_in_files(entry)[0]:
                detached[entry.target].append(entry)
        known = cache(lambda: self._known_texts(locked))
        in_place = self._rewritten_rows(by_key) if self.target.column else {}
        current: dict[str, LockEntry] = {}
        for key, unit in self.units.items():
            if unit.text is None:
                continue
            old, text = by_key.get(key), FramedText(unit.text)
            same = old if old and old.target == text else self._pop_moved(unit, old, detached[text])
            if same:
                entry = _unedited_entry(same, unit)
                entry.copy_history_from(old or same)
            else:
                old = old or in_place.get(key)
                # A key that the source lacks is a leftover on the first run, and later a person's addition.
                blank = LockEntry(key, _source_of(unit) or (None if locked else FramedText("")))
                keys = (key, (old or blank).key)
                names = [*map(self._history_name, keys)] if unit.messages else [None]
                entry = with_found_text(old or blank, text, [t for n in names for t in known()[n]])
                entry.key, entry.source = key, entry.source or entry.written_for
                if entry.is_edited and unit.is_draft and not old:
                    entry.author = "draft"
            # PO and XLIFF say what a text translates, unless it is stale and the lock knows that.
            is_tracked = unit.is_draft and old and entry.source == _source_of(unit)
            if unit.outdated_source is not None and not is_tracked:
                entry.source, entry.is_edited = FramedText(unit.outdated_source), False
            self._update_from_unit(entry, unit, is_unchanged=same is not None)
            current[key] = entry
        self.vanished = [e for each in detached.values() for e in each if e.key not in self.units]
        # People's texts that have left the file keep their position in the lock.
        insertions, last = Insertions(), None
        for entry in locked:
            if entry.target and entry.key in current:
                last = current[entry.key]
            elif not entry.target or entry in detached[entry.target]:
                deleted_by_person = self.target_text is not None and self._is_in_files(entry)[1]
                insertions[last].append(entry.replacement(allow_reuse=not deleted_by_person))
        self.entries = insertions.into(current.values())

    def _history_name(self, key: str) -> str:
        """A table's rows with one source are only numbered, so they share their history."""
        return re.sub(r"#\d+$", "", key) if self.target.column else key

    def _known_texts(self, locked: list[LockEntry]) -> dict[str | None, list[EarlierText]]:
        """The translations that each key has had and, under None, all of them."""
        known = defaultdict[str | None, list[EarlierText]](list)
        for entry in locked:
            texts = entry.approved(None).earlier_texts
            known[self._history_name(entry.key)] += texts
            known[None] += texts
        return known

    def _rewritten_rows(self, by_key: dict[str, LockEntry]) -> dict[str, LockEntry]:
        """A table's row has a new key when its source changes, so it is found by its position."""
        old, new = list(by_key), list(self.units)
        indices = {key: i for i, key in enumerate(old)}
        same = {j: indices[key] for j, key in enumerate(new) if key in indices}
        changed = match_changed(
            same, len(old), len(new), lambda i, j: 0.1 + word_similarity(old[i], new[j]), 0.7
        )
        return {new[j]: by_key[old[i]] for j, i in changed.items()}

    def _pop_moved(
        self, unit: Unit, old: LockEntry | None, detached: list[LockEntry]
    ) -> LockEntry | None:
        """The entry whose translation moved to this key: with its source, or as a tool's fuzzy match."""
        candidates = [each for each in detached if each.source == _source_of(unit)]
        if not candidates and (self.target.column or (unit.is_draft and not old)):
            candidates = detached
        return detached.pop(detached.index(candidates[0])) if candidates else None

    def _update_from_unit(self, entry: LockEntry, unit: Unit, is_unchanged: bool) -> None:
        """Set the line, mark and fault. An unchanged text with no fault is not checked again."""
        entry.line, entry.marked_for_review = unit.line, bool(unit.is_draft)
        entry.source = entry.source or _source_of(unit)
        if unit.text == unit.constant:
            entry.author, entry.source = "source", _source_of(unit)
        elif unit.messages and (entry.is_edited or entry.source == _source_of(unit)):
            is_trusted = entry.fault_accepted or (is_unchanged and not entry.fault)
            entry.fault = unit.fault
            if not (unit.fault or is_trusted):
                entry.fault = unit_fault(unit, self.rules.keep, self.target.format)
            if entry.is_persons and not (is_unchanged or entry.fault_accepted):
                entry.flags = figure_flags(unit.messages[-1], unit.text or "", self.rules)

    def _plan_changes(self) -> None:
        """Find the translations to add, replace, move or remove."""
        translated = {entry.key: entry for entry in self.entries if entry.target}
        changed = [e for key, e in translated.items() if e.source != _source_of(self.units[key])]
        donors = self._moved(changed, translated.keys())
        donors |= (similar := self._reworded(changed, donors))
        self.moved_from = {key: old.key for key, old in donors.items() if old.key != key}
        reworded = set(similar.values())
        moved, kept = set(donors.values()), dict[LockEntry, LockEntry]()
        for key, unit in self.units.items():
            own, source = translated.get(key), _source_of(unit)
            is_settled = own and own.source == source and not (own.is_edited or own.is_stale)
            if own and is_settled and not self.rules.may_change(own):
                continue
            old = donors.get(key) or (own if own not in moved else None)
            entry = None
            if old and source and (unit.messages or (old.is_persons and source.body.strip())):
                entry = self.follow(old, source, unit.messages[-1:])
            elif old and (old.source == source or (source and old.is_edited)):
                entry = replace(old, source=source)
            if entry and old and old is own:
                kept[own] = entry
                self._keep(entry, old, unit)
                continue
            # A text that only moves is not lost, so it is not listed.
            leaving = own.approved(None) if own and own in moved else own
            if own in reworded:  # Its history goes with it.
                leaving = None
            self.outdated += [leaving] if leaving and leaving.target else []
            self.new_entries[key] = new = replace((leaving or LockEntry()).replacement(), key=key)
            if entry and old:
                self._move(entry, old, new, unit)
            elif unit.messages:
                self._translate(new, old, unit)
            else:
                self.changes[key] = None
                if not own:
                    self.add_problem(unit.line, "missing", "It has no copy.", key)
                elif own not in moved:
                    self.add_problem(unit.line, "stale", SOURCE_REMOVED, key)
        self.entries = [kept.get(entry, entry) for entry in self.entries]

    def _translate(self, new: LockEntry, old: LockEntry | None, unit: Unit) -> None:
        new.source = _source_of(unit)
        self.pending.append(PendingEntry(new, unit.messages))
        if not old:
            kind, reason = ("stale", SOURCE_MOVED) if unit.text else ("missing", NO_TRANSLATION)
            self.add_problem(unit.line, kind, reason, unit.key)
        elif old.key != unit.key:
            new.copy_history_from(old.replacement())

    def _keep(self, entry: LockEntry, old: LockEntry, unit: Unit) -> None:
        """A format with a mark for review has to show that a text is stale, or no longer is."""
        has_new_source = old.source != entry.source and not old.is_edited
        lacks_mark = entry.is_stale and not unit.is_draft
        needs_marking = unit.is_draft is not None and (has_new_source or lacks_mark)
        if entry.target != old.target or needs_marking:
            self._write_text(entry, old)
        elif entry.is_stale and has_new_source:
            self._update_from_unit(entry, unit, is_unchanged=False)

    def _move(self, entry: LockEntry, old: LockEntry, vacated: LockEntry, unit: Unit) -> None:
        entry.key, entry.earlier_texts = unit.key, (*vacated.earlier_texts, *entry.earlier_texts)
        for text in vacated.previous_texts:
            entry.add_previous_text(text)
        entry.is_edited = True
        self._write_text(entry, old)
        if entry.target == old.target:
            reason = SOURCE_MOVED if old.source == entry.source else SOURCE_CHANGED
            line = old.line if unit.text is None else unit.line
            self.add_problem(line, "stale", reason, unit.key)

    def _write_text(self, entry: LockEntry, old: LockEntry) -> None:
        assert entry.target
        self.changes[entry.key], self.new_entries[entry.key] = entry.target.body, entry
        self.changes_file = True
        if _is_approved(entry) and (old.is_stale or not old.marked_for_review):
            self.approved_keys.add(entry.key)

    def _moved(self, changed: list[LockEntry], translated: Set[str]) -> dict[str, LockEntry]:
        """For each key whose source was at another key, the entry that was there."""
        if not (changed or self.vanished):
            return {}
        old_sources = {each.source for each in changed}
        olds, news = defaultdict(list), defaultdict(list)
        # A person who edits a text whose source changes has updated it, unless the sources only shifted.
        sources = {each: _source_of(self.units[each.key]) for each in changed}
        loose = [e for e, new in sources.items() if not (e.is_edited and new) or new in old_sources]
        for entry in (*loose, *self.vanished):
            olds[entry.source].append(entry)
        loose_keys = {entry.key for entry in loose}
        for key, unit in self.units.items():
            if unit.messages and (key not in translated or key in loose_keys):
                news[_source_of(unit)].append(key)
        for entry in sources.keys() - loose:
            if entry.source in news and _POSITION.search(entry.key):
                entry.put_in_doubt()  # The edit may be for the item that has shifted away.
        shared = news.keys() & olds.keys()
        return dict(pair for source in shared for pair in _by_key_name(olds[source], news[source]))

    def _reworded(
        self, changed: list[LockEntry], moved: dict[str, LockEntry]
    ) -> dict[str, LockEntry]:
        """Where a key comes from a source or a position, rewording looks like removing and adding."""
        taken, is_bilingual = set(moved.values()), self.target.format in ("po", "xliff")
        left = (e for e in changed if e.key in moved or not self.units[e.key].messages)
        left = (e for e in left if is_bilingual or (e.is_persons and _POSITION.search(e.key)))
        removed = [entry for entry in left if entry not in taken]
        vacated = {e.key for e in changed if e in taken or e.author == "source"} if removed else ()
        free = (unit for key, unit in self.units.items() if unit.text is None or key in vacated)
        added = [unit for unit in free if unit.messages and unit.key not in moved]
        contexts = Counter(key.partition("\x04")[0] for key in self.units if "\x04" in key)

        def score(i: int, j: int) -> float:
            entry, unit = removed[i], added[j]
            if not entry.source or _plural_index(entry.key) != _plural_index(unit.key):
                return 0
            if not is_bilingual and _POSITION.sub("", entry.key) != _POSITION.sub("", unit.key):
                return 0
            old, new = entry.source.body, unit.messages[-1].text
            spelling = 0 if " " in old + new else SequenceMatcher(None, old, new).ratio()
            is_respelt = spelling >= _MIN_RESPELT_SIMILARITY
            similarity = spelling if is_respelt else word_similarity(old, new)
            context = entry.key.partition("\x04")[0]  # One that only these two have is their key.
            return similarity + (contexts[context] == 2 and unit.key.startswith(f"{context}\x04"))

        olds, news = range(len(removed)), range(len(added))
        matches = match_greedily(olds, news, score, _MIN_REWORDED_SIMILARITY)
        return {added[j].key: removed[i] for j, i in matches.items()}

    def build_file(self, results: Iterator[Translation]) -> tuple[str, list[LockEntry]]:
        for pending in self.pending:
            key, translations = pending.entry.key, list[Translation]()
            if pending.is_suggestion:
                pending.entry.suggestion = next(results).text
                continue
            if pending.reused and pending.reused.target:
                self.changes[key] = pending.reused.target.body
            else:
                self.changes[key] = translations = list(islice(results, len(pending.messages)))
            pending.set_target(FramedText(""), translations)  # The text is read back below.
            if _is_approved(pending.entry):
                self.approved_keys.add(key)
        if self.target_text is not None and not self.changes:
            return self.target_text, self.entries
        text = self.merge.write(self.changes, self.approved_keys, self.moved_from)
        self.entries = self._lost_comments(text).into(self.entries)
        self._parse(text)
        for key in (pending.entry.key for pending in self.pending):
            if self.units[key].text is None:
                self.skipped.append(Skipped(display_key(key), BROKEN_FORMAT_STRING))
        return text, self._entries_as_written()

    def _lost_comments(self, text: str) -> Insertions:
        """Entries that list the comments on people's translations which `text` no longer has."""
        moved, lost = set(self.moved_from.values()), Insertions()
        for entry in self.entries:
            if entry.key in moved or (entry.is_persons and entry.key in self.changes):
                for comment in self.merge.comments(entry.key):
                    if comment not in text:
                        lost[entry].append(history := LockEntry(entry.key))
                        source = entry.source or FramedText("")
                        history.add_previous_text(PreviousText(source, FramedText(comment)))
        return lost

    def _entries_as_written(self) -> list[LockEntry]:
        """The entries of the new file, with each translation read back from that file."""
        planned = {entry.key: entry for entry in self.entries if entry.target} | self.new_entries
        written = {}
        for key, unit in self.units.items():
            if unit.text is not None:
                entry = planned.get(key) or LockEntry(key, _source_of(unit), author="draft")
                written[key], entry.target = entry, FramedText(unit.text)
                # Writing a PO file may revive an obsolete entry that a person had approved.
                if unit.is_draft is False and entry.is_newly_translated:
                    entry.author, entry.flags, entry.is_newly_translated = "person", (), False
                self._update_from_unit(entry, unit, is_unchanged=key not in self.new_entries)
        insertions, last = Insertions(), None
        for old in self.entries:
            entry = planned[old.key] if old.target else old
            if written.get(old.key) is entry:
                last = entry
            else:
                insertions[last].append(entry.history())
        return insertions.into(written.values())


def _unedited_entry(old: LockEntry, unit: Unit) -> LockEntry:
    """Only the review mark can differ. Removing it approves the text, and adding it withdraws approval."""
    entry = old.copy()
    entry.key = unit.key
    if unit.is_draft is False and old.marked_for_review:
        return entry.approved(old.target)
    is_newly_marked = unit.is_draft and not old.marked_for_review
    if is_newly_marked and old.source == _source_of(unit) and old.author == "person":
        entry.author = "draft"
    return entry


def _is_approved(entry: LockEntry) -> bool:
    return entry.author == "person" and not entry.is_stale


def _source_of(unit: Unit) -> FramedText | None:
    text = unit.messages[-1].text if unit.messages else unit.constant
    return None if text is None else FramedText(text)


def _plural_index(key: str) -> list[str]:
    return re.findall(r"\[\d+\]$", key)


def _by_key_name(olds: list[LockEntry], keys: list[str]) -> Iterator[tuple[str, LockEntry]]:
    """Share out the translations of one source by the words of their keys. A tie leaves doubt."""

    def score(i: int, j: int) -> float:
        return word_similarity(olds[i].key.replace("_", " "), keys[j].replace("_", " "))

    is_ambiguous = len({entry.target for entry in olds}) > 1
    for j, i in match_greedily(range(len(olds)), range(len(keys)), score, 0).items():
        rivals = (n for n, each in enumerate(olds) if each.target != olds[i].target)
        if is_ambiguous and any(score(n, j) >= score(i, j) for n in rivals):
            olds[i].put_in_doubt()
        yield keys[j], olds[i]
