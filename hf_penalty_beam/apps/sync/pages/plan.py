"""The plan for a page: Markdown, HTML, subtitles or lines of text, whose blocks have no keys."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ....formats.document import Skipped
from ....text.message import Message
from ....text.translation import Translation
from ....utils.errors import PenaltyBeamError
from ..entries import FramedText, LockEntry, LockRecord
from ..faults import block_fault
from ..matching import Matches, align, unmatched_runs, unmoved_indices, word_similarity
from ..plan import (
    NO_TRANSLATION,
    SOURCE_CHANGED,
    SOURCE_MOVED,
    SOURCE_REMOVED,
    Correction,
    PendingEntry,
    Plan,
    resolve_conflicts,
)
from .adoption import adopt_page
from .edits import entries_after_edits, match_parts
from .layout import PageLayout, merge_frames, reset_frames_beside
from .parts import PAGE_END, PagePart, ParsedPage

_LINE_END = re.compile(r"\r\n?|\n")
_MERGE_CONFLICT = re.compile(r"(?m)^<{7} ")
_MARKUP_CHANGED = "The source's code or markup has changed here."
# A person's added block translates a new source block if it is this similar to the model's translation.
_MIN_TRANSLATION_SIMILARITY = 0.4


class UnmatchedPageError(PenaltyBeamError):
    """It is not clear which block of a page translates which block of its source."""


class PagePlan(Plan):
    """Compares each of the two pages with its version in the lock, by the text and order of its parts."""

    def compare(self, record: LockRecord | None, corrections: Mapping[str, Correction]) -> None:
        source, text = _with_lf(self.source_text), _with_lf(self.target_text or "")
        locked = resolve_conflicts(record, lambda e: _is_in_files(e, source, text), _identities)
        _restore_source_indices(locked)
        self.source_page: ParsedPage | None = None  # It stays None if there is nothing to do.
        is_locked = any(entry.key == PAGE_END and entry.target for entry in locked)
        is_unchanged = is_locked and (source, text) == (join_sources(locked), _join_targets(locked))
        if is_unchanged and not corrections:
            self.entries = _with_line_numbers(locked)
            return
        if _MERGE_CONFLICT.search(text) and not _MERGE_CONFLICT.search(source):
            raise PenaltyBeamError(f"{self.target.path} has the marks of a merge conflict.")
        self.source_page = self._parse(source, self.target.source)
        self._read_translation(locked, text, is_locked)
        if self.apply_corrections(corrections):
            self._read_translation(self.entries, _join_targets(self.entries), is_locked=True)
        self._plan_changes(self.source_page.parts)

    def _parse(self, text: str, name: str) -> ParsedPage:
        return ParsedPage(text, self.target.format, name, self.source_lang, self.target.language)

    def _read_translation(self, locked: list[LockEntry], text: str, is_locked: bool) -> None:
        """Set `entries` to what the translated page has now."""
        assert self.source_page
        if text.strip() and (is_locked or text != _with_lf(self.source_text)):
            parts = self._parse(text, self.target.path).parts
        else:  # A copy of the source counts as an empty page.
            parts = [self.source_page.parts[-1]]
        if is_locked:
            current = entries_after_edits(locked, parts)
        elif len(parts) == 1:
            current = [(LockEntry(PAGE_END, parts[0].text, parts[0].text, source_index=0), None)]
        elif (adopted := adopt_page(self.source_page.parts, parts)) is not None:
            current = adopted
        else:
            reason = f"Its blocks cannot be matched with those of {self.target.source}."
            raise UnmatchedPageError(reason)
        history = [] if is_locked else locked  # People's texts from a page that was removed.
        self.entries = _with_line_numbers([*history, *(entry for entry, _ in current)])
        self._target_parts = dict(current)

    def _plan_changes(self, parts: list[PagePart]) -> None:
        """Match the source's parts with the sources of `entries`, and make a new entry for each part."""
        entries = self.entries
        olds = [i for i, entry in enumerate(entries) if entry.source]
        olds.sort(key=lambda i: entries[i].source_index or 0)
        locked = [PagePart(source, entries[i].key) for i in olds if (source := entries[i].source)]
        old_keys, new_keys = ([part.identity for part in side] for side in (locked, parts))
        same, changed = match_parts(locked, parts, old_keys, new_keys)
        changed = {j: i for j, i in changed.items() if bool(locked[i].kind) == bool(parts[j].kind)}
        unmoved = unmoved_indices(same | changed)
        # From an index in `parts` and `new_entries` to one in `entries`.
        self.matches: Matches = {j: olds[i] for j, i in (same | changed).items()}
        self.new_entries: list[LockEntry] = []
        # The parts that need a new text, by index. None is for a line that is only copied.
        self.to_write: dict[int, PendingEntry | None] = {}
        line = 1
        for j, part in enumerate(parts):
            old = entries[self.matches[j]] if j in self.matches else None
            if old and j in same and _is_up_to_date(old, part):
                new = self._keep_entry(old, part, has_moved=j not in unmoved)
            else:
                new = self._replace_entry(old, j, line + _lines_before_body(part.text))
            new.key, new.source, new.source_index = part.kind, part.text, j
            new.context_digest = part.context_digest
            self.new_entries.append(new)
            line += part.text.full_text.count("\n")
        for i in set(olds) - set(self.matches.values()):
            if (old := entries[i]).target:
                self.outdated.append(old)
                self.add_problem(old.line, "stale", SOURCE_REMOVED if old.key else _MARKUP_CHANGED)

    def _keep_entry(self, old: LockEntry, part: PagePart, has_moved: bool) -> LockEntry:
        """Check an entry whose source text is unchanged, and return a copy."""
        assert old.source
        is_reframed = (old.source.prefix, old.source.suffix) != (part.text.prefix, part.text.suffix)
        if old.target and has_moved:
            self.add_problem(old.line, "stale", SOURCE_MOVED if part.kind else _MARKUP_CHANGED)
        elif old.target and is_reframed:
            self.add_problem(old.line, "stale", "The markup around its source has changed.")
        if part.block and (translated := self._target_parts.get(old)) and not old.fault_accepted:
            if translated.block and old.author == "person":
                old.fault = block_fault(part.block.message, translated.block.message, self.keep)
            elif not translated.block and old.author != "person":
                old.fault = "It no longer reads as prose. Is a tag or a fence left open?"
            else:
                old.fault = ""
        return replace(old)

    def _replace_entry(self, old: LockEntry | None, j: int, source_line: int) -> LockEntry:
        """Mark the source's part `j` as needing a new text, and return its blank entry."""
        assert self.source_page
        new, pending = old.replacement() if old else LockEntry(), None
        if block := self.source_page.parts[j].block:
            pending = PendingEntry(
                new, [self.source_page.messages[n] for n in block.message_indices]
            )
            self.pending.append(pending)
        self.to_write[j] = pending
        if old and old.target:
            self.outdated.append(old)
            self.add_problem(old.line, "stale", SOURCE_CHANGED if block else _MARKUP_CHANGED)
        else:
            reason = NO_TRANSLATION if block else "The line has no copy."
            self.add_problem(source_line, "missing", reason)
        return new

    def _message_indices(self, page: ParsedPage) -> list[int]:
        """Which messages to translate, each once, though several cues may share one."""
        blocks = (
            page.parts[j].block for j, each in self.to_write.items() if each and not each.reused
        )
        return sorted({n for block in blocks if block for n in block.message_indices})

    def messages_to_translate(self) -> list[Message]:
        page = self.source_page
        return [page.messages[n] for n in self._message_indices(page)] if page else []

    def build_file(self, results: Iterator[Translation]) -> tuple[str, list[LockEntry]]:
        if not (page := self.source_page):
            return self.target_text or "", _compact_for_lock(self.entries)
        translations = {n: next(results) for n in self._message_indices(page)}
        rendered = self._render(page, translations) if self.problems else page.parts
        self._adopt_additions(rendered)
        refilled = set()  # The entries that a person had emptied, and whose source has changed.
        for j, (new, part) in enumerate(zip(self.new_entries, page.parts, strict=True)):
            old = self.entries[self.matches[j]] if j in self.matches else None
            text = rendered[j].text
            if old and old.target and old.source:
                text = merge_frames(new, old, text)
            if j not in self.to_write:
                new.target = _put_in_frame(new.target, text) if new.target else None
                continue
            if old and old.author == "person" and not old.target:
                refilled.add(new)
            if (pending := self.to_write[j]) is None:
                new.target = text
            elif pending.reused:
                pending.set_target(_put_in_frame(pending.reused.target, text), [])
            else:
                assert part.block
                pending.set_target(text, [translations[n] for n in part.block.message_indices])
        entries = PageLayout(self.entries, self.new_entries, self.matches).arrange()
        reset_frames_beside(entries, refilled)
        return self._restore_line_ends(_join_targets(entries)), _compact_for_lock(entries)

    def _restore_line_ends(self, text: str) -> str:
        """Use the line ends of the translated file or, for a new file, of its source."""
        if self.target_text is not None and text == _with_lf(self.target_text):
            return self.target_text
        original = self.target_text or self.source_text
        text = text if original.endswith(("\n", "\r")) else text.removesuffix("\n")
        line_end = _LINE_END.search(original)
        return text.replace("\n", line_end[0] if line_end else "\n")

    def _render(self, page: ParsedPage, results: dict[int, Translation]) -> list[PagePart]:
        """Write the results into the source page, and return the parts of that page.

        Bisection finds any result that changes the page's structure. It is replaced by its source text.
        """
        kinds, rendered = [part.kind for part in page.parts], page.parts
        accepted: dict[int, Translation] = {}
        # A page declares its new language only if something in it is translated.
        dummy = {0: _untranslated(page.messages[0], "x")} if page.messages and not results else {}
        batches = [list((results or dummy).items())]
        while batches:
            trial, out = accepted | dict(batch := batches.pop()), io.StringIO(newline="")
            written = (trial.get(n) or _untranslated(each) for n, each in enumerate(page.messages))
            page.document.write(written, out, self.target.language)
            parts = self._parse(out.getvalue(), self.target.path).parts
            if [part.kind for part in parts] == kinds:
                rendered, accepted = parts, trial
            elif len(batch) > 1:
                batches += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
            elif results:
                message = page.messages[n := batch[0][0]]
                results[n] = replace(_untranslated(message), flags=("untranslated",), risk=1.0)
                self.skipped.append(Skipped(message.place, "Its translation would break the page."))
        self.skipped += page.document.skipped()
        return rendered

    def _adopt_additions(self, rendered: Sequence[PagePart]) -> None:
        """Where a person added both a block to the source and its translation, use that translation."""
        entries = self.entries

        def score(i: int, j: int) -> float:
            added, part = entries[i].target, rendered[j]
            if not added or entries[i].source or entries[i].key != part.kind:
                return 0
            if not part.kind:
                return float(added.body == part.text.body)
            similarity = word_similarity(added.message_text, part.text.message_text)
            return similarity if similarity >= _MIN_TRANSLATION_SIMILARITY else 0

        for olds, news in list(unmatched_runs(self.matches, len(entries), len(rendered))):
            matches = align(olds, news, score).matches
            for j, i in matches.items():
                # A matching code fence or table cell counts only if most of its run matches too.
                text, kind = rendered[j].text, rendered[j].kind
                stands_alone = kind not in ("", "cell") and text.suffix.endswith("\n")
                if stands_alone or 4 * len(matches) > 3 * len(news):
                    self.matches[j], new, old = i, self.new_entries[j], entries[i]
                    old.source, new.target = new.source, old.target
                    new.previous_texts = old.previous_texts
                    new.author = "person" if self.to_write.pop(j) else "source"


def _is_up_to_date(entry: LockEntry, part: PagePart) -> bool:
    """For an unchanged source: whether its translation, or a person's deletion of that, may stay."""
    is_present = bool(entry.target) or entry.key == PAGE_END
    return entry.author == "person" or (is_present and entry.context_digest == part.context_digest)


def _with_lf(text: str) -> str:
    """The text with LF line ends, and one at its end."""
    text = _LINE_END.sub("\n", text) if "\r" in text else text
    return text if text.endswith("\n") or not text else f"{text}\n"


def _join_targets(entries: list[LockEntry]) -> str:
    return "".join(entry.target.full_text for entry in entries if entry.target)


def join_sources(entries: list[LockEntry]) -> str:
    """The source page that the entries were made from."""
    ordered = sorted(entries, key=lambda entry: entry.source_index or 0)
    return "".join(entry.source.full_text for entry in ordered if entry.source)


def _restore_source_indices(entries: list[LockEntry]) -> None:
    """Fill in the indices that `_compact_for_lock` left out."""
    index = -1
    for entry in entries:
        if entry.source:
            index = index + 1 if entry.source_index is None else entry.source_index
            entry.source_index = index


def _compact_for_lock(entries: list[LockEntry]) -> list[LockEntry]:
    """Drop each source index that follows the one before, and the unescaped text of machine translations."""
    previous = -1
    for entry in _with_line_numbers(entries):
        if (index := entry.source_index) is not None:
            entry.source_index = None if index == previous + 1 else index
            previous = index
        if entry.target and entry.author != "person" and entry.target.unescaped_text:
            entry.target = entry.target._replace(unescaped_text="")
    return entries


def _with_line_numbers(entries: list[LockEntry]) -> list[LockEntry]:
    line = 1
    for entry in entries:
        text = entry.target or FramedText("", "", "", "")
        entry.line = line + _lines_before_body(text)
        line += text.full_text.count("\n")
    return entries


def _lines_before_body(text: FramedText) -> int:
    return text.blank_lines.count("\n") + text.prefix.count("\n")


def _is_in_files(entry: LockEntry, source_text: str, target_text: str) -> tuple[bool, bool]:
    def occurs(text: FramedText | None, page: str) -> bool:
        return text is not None and text.prefix + text.body + text.suffix in page

    return occurs(entry.target, target_text), occurs(entry.source, source_text)


def _identities(entry: LockEntry) -> list[tuple[str, str]]:
    sides = {"source": entry.source, "target": entry.target}
    return [(side, text.body) for side, text in sides.items() if text]


def _untranslated(message: Message, suffix: str = "") -> Translation:
    return Translation(message.text, message.text + suffix, None, (), message.codes)


def _put_in_frame(text: FramedText, frame: FramedText) -> FramedText:
    """The body of `text` in another frame, re-indented if it moves into or out of a list or a quote."""
    old_indent, indent = (re.sub(r"[^>\s]", " ", each.prefix) for each in (text, frame))
    needs_indenting = old_indent != indent and not re.search(r"[<\n]", text.prefix + frame.prefix)
    body = re.sub(r"\n[ \t>]*", f"\n{indent}", text.body) if needs_indenting else text.body
    return frame._replace(body=body, unescaped_text=text.unescaped_text)
