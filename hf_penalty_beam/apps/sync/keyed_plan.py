"""The plan for a file of keyed messages, PO and XLIFF among them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

from ...formats import registry
from ...formats.document import Change, Skipped, Unit
from ...formats.program_strings import BROKEN
from ...text.translation import Translation
from .entries import Entry, Piece, Record
from .faults import unit_fault
from .matching import closest, similarity
from .plan import CHANGED, MISSING, MOVED, REMOVED, Correction, Gap, Plan, interleaved, settled

_REWORDED = 0.5  # The similarity at which a new key's source is taken for a removed key's, changed.


class KeyedPlan(Plan):
    def open(self, record: Record | None, corrections: Mapping[str, Correction]) -> None:
        self.is_shared = self.target.path == self.target.source
        self._read(self.text)
        self.known = settled(record, self._holds, lambda entry: [entry.key]) if record else []
        self.entries = self._observed(self.known)
        if corrected := self.correct(corrections):
            texts = {each.key: each.target.body for each in corrected if each.target}
            changes = {key: text for key, text in texts.items() if text != self.units[key].text}
            self._read(self.merge.write(changes, texts.keys()))
            self.entries = self._observed(self.entries)
            for entry in self.entries:
                if entry.target and entry.key in texts:
                    self._check(entry, self.units[entry.key], is_known=False)
        self.changes: dict[str, Change] = {}
        self.approved: set[str] = set()
        self._decide()

    def _read(self, text: str | None) -> None:
        self.text, target = text, self.target
        self.merge = registry.merge(
            target.format,
            text if self.is_shared and text else self.source,
            text,
            self.source_lang,
            target.language,
            source_name=target.source,
            target_name=target.path,
            column=target.column,
            into=target.into,
        )
        self.units = {unit.key: unit for unit in self.merge.units()}

    def _holds(self, entry: Entry) -> tuple[bool, bool]:
        unit = self.units.get(entry.key, Unit("", (), None))
        is_held = bool(entry.target and entry.target.body == unit.text)
        return is_held, bool(entry.source and entry.source == _source(unit))

    def _observed(self, known: list[Entry]) -> list[Entry]:
        """An entry for each text of the file. Its source is the one that the text was written for."""
        by_key = {entry.key: entry for entry in known if entry.target}
        loose = defaultdict(list)  # By text, the entries that their own keys no longer have.
        for entry in by_key.values():
            if not self._holds(entry)[0]:
                loose[entry.target].append(entry)
        found: dict[str, Entry] = {}
        for key, unit in self.units.items():
            if unit.text is not None:
                old, text = by_key.get(key), Piece(unit.text)
                same = old if old and old.target == text else self._moved(unit, old, loose[text])
                found[key] = _kept(same, unit) if same else self._edited(unit, old, bool(known))
                if same and old:
                    found[key].was, found[key].is_unlisted = old.was, old.is_unlisted
                self._check(found[key], unit, is_known=same is not None)
        # What has left the file keeps its place in the lock.
        after, last = defaultdict[Entry | None, list[Entry]](list), None
        for entry in known:
            if entry.target and entry.key in found:
                last = found[entry.key]
            elif not entry.target or entry in loose[entry.target]:
                is_deleted = self.text is not None and self._holds(entry)[1]
                gone = entry.successor(may_return=not is_deleted)
                after[last] += [gone] * bool(gone.was)
        return interleaved(found.values(), after)

    def _moved(self, unit: Unit, old: Entry | None, loose: list[Entry]) -> Entry | None:
        """The entry whose text has come to this key: with its source, or as a tool's fuzzy match."""
        is_matched = not old and (unit.is_draft or self.is_shared)
        alike = [each for each in loose if each.source == _source(unit)] or (
            loose if is_matched else []
        )
        return loose.pop(loose.index(alike[0])) if alike else None

    def _edited(self, unit: Unit, old: Entry | None, is_locked: bool) -> Entry:
        source, text = _source(unit), Piece(unit.text or "")
        if old is None:
            # A key that the source lacks is a leftover at first, and later a person's addition.
            source = source or (None if is_locked else Piece(""))
            return Entry(unit.key, source, text, "draft" if unit.is_draft else "person")
        entry = old.edited(text)
        if source and unit.is_draft is not None and not self.is_shared:
            entry.source = source  # Such a file shows its source to the person who edits it.
        return entry

    def _check(self, entry: Entry, unit: Unit, is_known: bool) -> None:
        """Take what the file says of an entry. A text that the lock knows to be sound is not read."""
        entry.line, entry.is_marked = unit.line, bool(unit.is_draft)
        entry.source = (
            entry.source or _source(unit) if unit.made_from is None else Piece(unit.made_from)
        )
        if unit.messages and entry.source == _source(unit):
            is_sound = entry.is_approved or (is_known and not entry.fault)
            entry.fault = unit.fault or ("" if is_sound else unit_fault(unit, self.keep))

    def _decide(self) -> None:
        held = {entry.key: entry for entry in self.entries if entry.target}
        self.leaving = [
            each for key, each in held.items() if each.source != _source(self.units[key])
        ]
        self.next = {entry.key: entry.successor() for entry in self.leaving}
        # A renamed key takes its text along, even if the old key has left the translation already.
        vanished = [each for each in self.known if each.target and each.key not in self.units]
        spare = defaultdict(list)
        for entry in (*self.leaving, *vanished):
            spare[entry.source].append(entry)
        for key, unit in self.units.items():
            if not (source := _source(unit)) or (key in held and key not in self.next):
                continue
            entry = self.next.setdefault(key, Entry(key))
            entry.source = source
            if spare[source]:
                self._carry(spare[source].pop(0), entry, unit)
            else:
                self.gaps.append(Gap(entry, unit.messages))
                self._report(unit, *(("stale", CHANGED) if key in held else ("missing", MISSING)))
        for entry in self.leaving:
            if not self.units[entry.key].messages:
                self.changes[entry.key] = None
                self._report(self.units[entry.key], "stale", REMOVED)
        self._pair_reworded()

    def _report(self, unit: Unit, kind: str, message: str) -> None:
        self.report(unit.line, kind, f"{shown(unit.key)}: {message}")

    def _carry(self, old: Entry, entry: Entry, unit: Unit) -> None:
        assert old.target
        self.next[entry.key] = replace(
            old, key=entry.key, was=entry.was, is_unlisted=entry.is_unlisted
        )
        self.changes[entry.key] = old.target.body
        self.approved |= {entry.key} if old.by == "person" and not old.is_marked else set()
        line = old.line if unit.text is None else unit.line
        self._report(unit._replace(line=line), "stale", MOVED)

    def _pair_reworded(self) -> None:
        """Where the source is the key, as in PO, a changed message looks like one removed and one new."""
        carried = {each.target for each in self.next.values()}
        gone = [each for each in self.next.values() if each.was and not each.source]
        gone = [each for each in gone if each.was[-1].target not in carried]
        new = [gap.entry for gap in self.gaps if self.units[gap.entry.key].text is None]

        def score(i: int, j: int) -> float:
            return similarity(gone[i].was[-1].source.body, (new[j].source or Piece("")).body)

        for j, i in closest(range(len(gone)), range(len(new)), score, _REWORDED).items():
            new[j].was, new[j].is_unlisted, gone[i].was = gone[i].was, gone[i].is_unlisted, ()

    def finish(self, results: Iterator[Translation]) -> tuple[str, list[Entry]]:
        for gap in self.gaps:
            key, own = gap.entry.key, [] if gap.reused else list(islice(results, len(gap.messages)))
            gap.fill(Piece(""), own)
            self.changes[key] = gap.reused.target.body if gap.reused else own
            self.approved |= {key} if gap.reused else set()
        if self.text is not None and not self.changes:
            return self.text, self.entries
        self._read(text := self.merge.write(self.changes, self.approved))
        unwritten = [gap.entry.key for gap in self.gaps if self.units[gap.entry.key].text is None]
        self.skipped = [Skipped(shown(key), BROKEN) for key in unwritten]
        return text, self._written()

    def _written(self) -> list[Entry]:
        """The entries of the new file, with each text as the file has it."""
        planned = {entry.key: entry for entry in self.entries if entry.target} | self.next
        found = {}
        for key, unit in self.units.items():
            if unit.text is not None:
                found[key] = entry = planned.get(key) or Entry(key, _source(unit), by="draft")
                entry.target = Piece(unit.text)
                if (
                    unit.is_draft is False and entry.by != "person"
                ):  # As PO revives an obsolete entry.
                    entry.by, entry.flags, entry.is_new = "person", (), False
                self._check(entry, unit, is_known=key not in self.next)
        after, last = defaultdict(list), None
        for old in self.entries:
            entry = planned[old.key] if old.target else old
            if found.get(old.key) is entry:
                last = entry
            elif entry.was:
                after[last].append(Entry(entry.key, was=entry.was, is_unlisted=entry.is_unlisted))
        return interleaved(found.values(), after)


def _kept(old: Entry, unit: Unit) -> Entry:
    """A person approves a text by taking its mark away, and withdraws it by marking it."""
    entry = replace(old, key=unit.key)
    if unit.is_draft is False and old.by != "person":
        return entry.edited(old.target)
    if unit.is_draft and not old.is_marked and old.source == _source(unit) and old.by == "person":
        entry.by = "draft"
    return entry


def _source(unit: Unit) -> Piece | None:
    return Piece(unit.messages[-1].text) if unit.messages else None


def shown(key: str) -> str:
    """On one short line. A key may be a whole message."""
    key = " ".join(key.replace("\x04", " | ").split())
    return key if len(key) <= 60 else key[:59] + "…"
