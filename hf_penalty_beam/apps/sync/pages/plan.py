"""The plan for a page: Markdown, HTML, subtitles or lines of text, whose blocks have no keys."""

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

from ....formats.document import Skipped
from ....text.message import Message
from ....text.translation import Translation
from ..entries import FramedText, LockEntry, LockRecord
from ..faults import block_fault, figure_flags
from ..matching import unmoved_indices
from ..plan import (
    NO_TRANSLATION,
    SOURCE_CHANGED,
    SOURCE_MOVED,
    SOURCE_REMOVED,
    WHOLE_PAGE,
    Correction,
    NeedsPersonError,
    PendingEntry,
    Plan,
    is_plain_value,
    resolve_conflicts,
    review_text,
)
from ..rules import with_found_text
from .adoption import Adoption, UnmatchedPageError
from .edits import compare_page, doubt_duplicates, entries_after_edits
from .entry_lists import (
    join_sources,
    join_targets,
    lines_before_body,
    parts_of,
    restore_source_indices,
    with_line_numbers,
    with_whole_code,
)
from .frames import localised_addresses, merge_frames, put_in_frame
from .layout import PageLayout
from .parts import (
    PAGE_END,
    PagePart,
    ParsedPage,
    are_alike,
    in_source_order,
    joined_parts,
    untranslated,
)

_LINE_END = re.compile(r"\r\n?|\n")
_MAX_REWRITTEN_BLOCKS = 8
_MARKUP_CHANGED = "The source's code or markup has changed here."


class PagePlan(Plan):
    """Compares each of the two pages with its version in the lock, by the text and order of its parts."""

    source_page: ParsedPage | None = None  # It stays None if no block needs work.

    def compare(self, record: LockRecord | None, corrections: Mapping[str, Correction]) -> None:
        source, text = _with_lf(self.source_text), _with_lf(self.target_text or "")
        locked = resolve_conflicts(record, lambda e: _is_in_files(e, source, text), _identities)
        restore_source_indices(locked)
        locked_pages = (join_sources(locked), join_targets(locked)) if _has_page(locked) else None
        whole = next((entry for entry in locked if entry.key == WHOLE_PAGE and entry.target), None)
        if whole and whole.target != (found := FramedText(text, "", "", "")):
            at = locked.index(whole)
            locked[at] = whole = with_found_text(whole, found, whole.earlier_texts)
            if whole.is_edited:  # It may match its source now.
                locked[at], whole = LockEntry(earlier_texts=whole.earlier_texts), None
        # A fault is judged again, since an earlier release may have found it by other rules.
        may_change = any(entry.fault or self.rules.may_change(entry) for entry in locked)
        if (source, text) == locked_pages and not (corrections or may_change):
            self.entries = with_line_numbers(locked)
        elif whole:
            self._plan_whole_page(locked, source, corrections)
        else:
            try:
                self._plan_blocks(locked, source, text, corrections)
            except UnmatchedPageError:
                first, second = (FramedText(each, "", "", "") for each in (source, text))
                whole = LockEntry(WHOLE_PAGE, first, second, "draft", in_doubt=True)
                self.entries, self.source_page = [*locked, whole], None
        self.add_problems_for_people()

    def read_translation(self, record: LockRecord) -> None:
        restore_source_indices(record.entries)
        parts = self._parse(_with_lf(self.target_text or "")).parts
        self.entries = with_line_numbers(entries_after_edits(record.entries, parts))

    def _plan_whole_page(
        self, locked: list[LockEntry], source: str, corrections: Mapping[str, Correction]
    ) -> None:
        """A page whose blocks cannot be matched is one message, which is never translated again."""
        self.entries, self.rules = locked, replace(self.rules, replace_stale=False)
        self.apply_corrections(corrections)
        text = FramedText(source, "", "", "")
        self.entries = [(e.target and self.follow(e, text, ())) or e for e in self.entries]

    def _plan_blocks(
        self, locked: list[LockEntry], source: str, text: str, corrections: Mapping[str, Correction]
    ) -> None:
        is_locked = _has_page(locked)
        self.source_page = page = self._parse(source, self.target.source)
        is_blank = not text.strip() or (not is_locked and text == source)  # So is a mere copy.
        parts = page.parts[-1:] if is_blank else self._parse(text).parts
        if is_locked:
            self.entries = entries_after_edits(locked, parts)
        else:  # The lock may have people's texts from a page that was removed.
            end = LockEntry(PAGE_END, page.parts[-1].text, parts[-1].text, source_index=0)
            self.entries = [*locked, *entries_after_edits([end], parts)]
        if self.apply_corrections(corrections):
            parts = self._parse(join_targets(self.entries)).parts
        known = self._compare_source() if is_locked or is_blank else None
        source_parts = self.parts if known else page.parts
        if not is_blank and (adopted := Adoption(self.entries, source_parts, known).adopt()):
            self.entries = adopted
            known = self._compare_source()
        self._plan_changes(known or {}, parts)

    def _parse(self, text: str, name: str | None = None) -> ParsedPage:
        return ParsedPage(text, self.target.format, name or self.target.path, self.rules)

    def fit_correction(self, entry: LockEntry, text: str) -> FramedText | None:
        from .corrections import fit_correction  # It imports the memory, which is slow.

        if entry.key == WHOLE_PAGE:
            return None
        return fit_correction(self.target, self.entries, entry, text, self._parse)

    def _compare_source(self) -> dict[int, LockEntry]:
        """Set the source's `parts`, and return the entry that each had, by its index."""
        assert self.source_page
        positions = {entry: n for n, entry in enumerate(e for e in self.entries if e.target)}

        def may_join(entries: list[LockEntry]) -> bool:
            if not all(entry.target and entry.is_persons for entry in entries):
                return False
            return all(positions[a] + 1 == positions[b] for a, b in pairwise(entries))

        self.spans, self.parts, known, self.unmoved = compare_page(
            in_source_order(self.entries),
            lambda entry: entry.source,
            self.source_page.parts,
            lambda part: part.identity,
            may_join,
        )
        known = {j: old for j, old in known.items() if bool(old.key) == bool(self.parts[j].kind)}
        # Position alone pairs a few blocks. It pairs no person's line, and no page with its successor.
        bodies = {j: old.source.body for j, old in known.items() if old.source}
        unlike = {j: known[j] for j in bodies if not are_alike(bodies[j], self.parts[j].text.body)}
        blocks = [sum(bool(old.key) for old in each.values()) for each in (unlike, known)]
        is_replaced = blocks[0] > max(_MAX_REWRITTEN_BLOCKS, blocks[1] / 2)
        for j, old in unlike.items():
            if is_replaced or (old.is_persons and not old.key and not old.is_edited):
                del known[j]
        # What a person has moved in the same way needs no moving.
        self.unmoved |= unmoved_indices({j: positions[e] for j, e in known.items() if e.target})
        return known

    def _plan_changes(self, known: dict[int, LockEntry], translated: list[PagePart]) -> None:
        """Make a new entry for each part of the source."""
        doubt_duplicates(in_source_order(self.entries), known, self.unmoved)
        old_entries = self.old_entries = with_line_numbers(self.entries)
        indices = {entry: i for i, entry in enumerate(old_entries)}
        self.matches = {j: indices[entry] for j, entry in known.items()}
        self.new_entries: list[LockEntry] = []
        # The parts that need a new text, by index. None is for a line that is only copied.
        self.to_write: dict[int, PendingEntry | None] = {}
        written, kept, line = parts_of(old_entries, translated), {}, 1
        self.blocks_read_as_lines = _blocks_read_as_lines(written)
        for j, part in enumerate(self.parts):
            old, source_line = known.get(j), line + lines_before_body(part.text)
            if old and (new := self._keep_entry(old, j, known)):
                self._find_fault(new, part, written.get(old) if new.target == old.target else None)
                new.line, kept[old] = old.line if old.target else source_line, new
            else:
                new = self._replace_entry(old, j, source_line)
            new.key, new.source, new.source_index = part.kind, part.text, j
            new.context_digest = part.context_digest
            self.new_entries.append(new)
            line += part.text.full_text.count("\n")
        for old in sorted(set(old_entries) - set(known.values()), key=indices.__getitem__):
            if old.source and old.target:
                self._remove_entry(old, old.source.message_text.split("\n\n"))
        self.entries = [
            kept.get(old) or (old if old.target or not old.source else old.replacement())
            for old in old_entries
        ]

    def _remove_entry(self, old: LockEntry, paragraphs: list[str]) -> None:
        """Its source is gone. But a text that may translate something which is still there stays."""
        is_joined = old.is_persons and len(paragraphs) > 1
        is_partly_there = is_joined and any(p.text.message_text in paragraphs for p in self.parts)
        if old.in_doubt or is_partly_there:
            old.put_in_doubt()
            old.source = old.written_for = None
        else:
            self.outdated.append(old)
            self.add_problem(old.line, "stale", SOURCE_REMOVED if old.key else _MARKUP_CHANGED)

    def _keep_entry(self, old: LockEntry, j: int, known: dict[int, LockEntry]) -> LockEntry | None:
        """The entry's new version, unless its part needs a new text."""
        assert old.source
        part = self.parts[j]
        if not old.target:
            if not old.is_persons:
                return None
            # A left-out block may have been worked into its neighbour.
            neighbours = (known[n] for n in (j - 1, j + 1) if n in known)
            old.is_edited = not part.kind or any(each.is_edited for each in neighbours)
            return self.follow(old, part.text, self._messages(part))
        if not old.is_persons and old.context_digest != part.context_digest:
            self.add_problem(old.line, "stale", SOURCE_CHANGED)
            return None
        if old.is_edited and part.identity[0] != old.key.rstrip("123456"):
            old.put_in_doubt()  # This may be a new block, in the place of one that was removed.
        written_for = old.written_for or old.source
        addresses = localised_addresses(written_for, old.target, part.text)
        is_updated = old.is_edited or old.has_new_address or self.rules.replace_stale
        has_stale_address = not is_updated and any(was != now for was, _, now in addresses)
        if has_stale_address and not old.is_persons:
            old.author = "draft"
        if not (new := self.follow(old, part.text, self._messages(part))):
            return None
        if has_stale_address:
            new.written_for = written_for
        frames = [(text.prefix, text.suffix) for text in (old.source, old.target, part.text)]
        if j not in self.unmoved:
            self.add_problem(old.line, "stale", SOURCE_MOVED if part.kind else _MARKUP_CHANGED)
        elif frames[-1] not in frames[:-1]:
            self.add_problem(old.line, "stale", "The markup around its source has changed.")
        if not part.kind and new.is_stale:
            new.suggestion = part.text.body
        return new

    def _find_fault(self, entry: LockEntry, part: PagePart, translated: PagePart | None) -> None:
        if not (part.block and translated) or entry.fault_accepted:
            return
        if translated.block and entry.author == "person" and not entry.is_stale:
            if not (entry.is_edited or entry.fault or self.applied_ids):
                return  # It was judged when it was written.
            source, text = part.block.message, translated.block.message
            entry.fault = block_fault(source, text, self.rules.keep)
            entry.flags = figure_flags(source, text.text, self.rules)
        elif not (translated.block or entry.is_persons):
            entry.fault = "It no longer reads as prose. Is a tag or a fence left open?"
        else:
            entry.fault = ""

    def _messages(self, part: PagePart) -> list[Message]:
        assert self.source_page
        indices = part.block.message_indices if part.block else ()
        return [self.source_page.messages[n] for n in indices]

    def _replace_entry(self, old: LockEntry | None, j: int, source_line: int) -> LockEntry:
        """Mark the source's part `j` as needing a new text, and return its blank entry."""
        new, part = (old or LockEntry()).replacement(), self.parts[j]
        self.to_write[j] = pending = PendingEntry(new, self._messages(part)) if part.block else None
        if pending:
            self.pending.append(pending)
        if old and old.target:
            self.outdated.append(old)
        else:
            reason = NO_TRANSLATION if part.block else "The line has no copy."
            self.add_problem(source_line, "missing", reason)
        return new

    def _message_indices(self) -> list[int]:
        """Which messages to translate, each once, though several cues may share one."""
        parts = (self.parts[e.entry.source_index or 0] for e in self.pending if not e.reused)
        return sorted({n for part in parts if part.block for n in part.block.message_indices})

    def messages_to_translate(self) -> list[Message]:
        page = self.source_page
        return [page.messages[n] for n in self._message_indices()] if page else []

    def build_file(self, results: Iterator[Translation]) -> tuple[str, list[LockEntry]]:
        entries = self.entries
        if (page := self.source_page) and (self.changes_file or self.pending):
            translations = {n: next(results) for n in self._message_indices()}
            parts = self._render(page, translations)
            rendered = [part.text for part in joined_parts(parts, self.spans)]
            for entry in (each.entry for each in self.pending if each.is_suggestion):
                text = rendered[entry.source_index or 0]
                entry.suggestion = review_text(self.target, entry.key, text)
            if self.changes_file:
                entries = self._updated_entries(rendered, translations)
                if self._swallows_prose(entries) and self._swallows_prose(with_whole_code(entries)):
                    raise NeedsPersonError("The source's changes to code must be made by hand.")
        elif not (self.changes_file or self.applied_ids):
            return self.target_text or "", self._compact_for_lock(entries)
        return self._restore_line_ends(join_targets(entries)), self._compact_for_lock(entries)

    def _swallows_prose(self, entries: list[LockEntry]) -> bool:
        """Where a page's code differs much from its source's, merging the two may leave a fence open."""
        if not any(entry.is_persons and not entry.key for entry in (*entries, *self.old_entries)):
            return False
        parts = self._parse(join_targets(entries)).parts
        return _blocks_read_as_lines(parts_of(entries, parts)) > self.blocks_read_as_lines

    def _updated_entries(
        self, rendered: list[FramedText], translations: dict[int, Translation]
    ) -> list[LockEntry]:
        for j, new in enumerate(self.new_entries):
            part, text = self.parts[j], rendered[j]
            old = self.old_entries[self.matches[j]] if j in self.matches else None
            if old and old.target and old.source:
                text = merge_frames(new, old, text, self.rules.replace_stale)
            if j not in self.to_write:
                new.target = put_in_frame(new.target, text) if new.target else None
            elif (pending := self.to_write[j]) is None:
                new.target = text
            elif pending.reused and pending.reused.target:
                pending.set_target(put_in_frame(pending.reused.target, text), [])
            else:
                assert part.block
                pending.set_target(text, [translations[n] for n in part.block.message_indices])
        return PageLayout(self.old_entries, self.new_entries, self.matches).arrange()

    def _compact_for_lock(self, entries: list[LockEntry]) -> list[LockEntry]:
        """Drop each source index that follows the one before, and unescaped text that nothing needs."""
        previous = -1
        for entry in with_line_numbers(entries):
            if not entry.source:
                entry.source_index = None
            elif (index := entry.source_index) is not None:
                entry.source_index = None if index == previous + 1 else index
                previous = index
            has_spare_text = entry.target and entry.target.unescaped_text and not entry.is_persons
            if entry.target and has_spare_text and not is_plain_value(self.target, entry.key):
                entry.target = entry.target._replace(unescaped_text="")
        return entries

    def _restore_line_ends(self, text: str) -> str:
        """Use the line ends of the translated file or, for a new file, of its source."""
        if self.target_text is not None and text == _with_lf(self.target_text):
            return self.target_text
        original = self.target_text or self.source_text
        text = text if original.endswith(("\n", "\r")) else re.sub(r"(?<!\n)\n\Z", "", text)
        line_end = _LINE_END.search(original)
        return text.replace("\n", line_end[0] if line_end else "\n")

    def _render(self, page: ParsedPage, results: dict[int, Translation]) -> list[PagePart]:
        """Write the results into the source page, and return the parts of that page.

        Bisection finds any result that changes the page's structure. It is replaced by its source text.
        """
        kinds, rendered = [part.kind for part in page.parts], page.parts
        accepted: dict[int, Translation] = {}
        # A page declares its new language only if something in it is translated.
        dummy = {0: untranslated(page.messages[0], "x")} if page.messages and not results else {}
        batches = [list((results or dummy).items())]
        while batches:
            trial, out = accepted | dict(batch := batches.pop()), io.StringIO(newline="")
            written = (trial.get(n) or untranslated(each) for n, each in enumerate(page.messages))
            page.document.write(written, out, self.target.language)
            parts = self._parse(out.getvalue()).parts
            if [part.kind for part in parts] == kinds:
                rendered, accepted = parts, trial
            elif len(batch) > 1:
                batches += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
            elif results:
                message = page.messages[n := batch[0][0]]
                results[n] = replace(untranslated(message), flags=("untranslated",), risk=1.0)
                self.skipped.append(Skipped(message.place, "Its translation would break the page."))
        self.skipped += page.document.skipped()
        return rendered


def _has_page(locked: list[LockEntry]) -> bool:
    return any(entry.key == PAGE_END and entry.target for entry in locked)


def _blocks_read_as_lines(parts: dict[LockEntry, PagePart]) -> int:
    return sum(bool(entry.key and not part.kind) for entry, part in parts.items())


def _with_lf(text: str) -> str:
    """The text with LF line ends, and one at its end."""
    text = _LINE_END.sub("\n", text) if "\r" in text else text
    return text if text.endswith("\n") or not text else f"{text}\n"


def _is_in_files(entry: LockEntry, source_text: str, target_text: str) -> tuple[bool, bool]:
    def occurs(text: FramedText | None, page: str) -> bool:
        return text is not None and text.prefix + text.body + text.suffix in page

    return occurs(entry.target, target_text), occurs(entry.source, source_text)


def _identities(entry: LockEntry) -> list[tuple[str, str]]:
    sides = {"source": entry.source, "target": entry.target}
    return [(side, text.body) for side, text in sides.items() if text]
