"""The changes that one translated file needs. Making a plan needs no model, and writes nothing."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...formats.document import Skipped
from ...text.message import Message
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ..files.review import Finding
from .entries import FramedText, LockEntry, LockRecord, text_digest, without_empty
from .problems import Problem
from .rules import Rules
from .targets import Target

NO_TRANSLATION = "It has no translation."
SOURCE_CHANGED = "Its source has changed."
SOURCE_MOVED = "Its source has moved."
SOURCE_REMOVED = "Its source is gone."
WHOLE_PAGE = "page"  # The key of the one entry of a page that cannot be matched with its source.


class NeedsPersonError(PenaltyBeamError):
    """A file cannot be updated safely, and so stays stale."""


class Correction(NamedTuple):
    """A row of a review that a person has changed or approved."""

    original_digest: str  # Of the translation that the row had when the review was written.
    text: str


@dataclass
class PendingEntry:
    """An entry that needs a translation: a person's that is `reused`, or else the model's of `messages`."""

    entry: LockEntry
    messages: Sequence[Message]
    reused: LockEntry | None = None
    is_suggestion: bool = False  # The translation goes into the review, and not into the file.

    def set_target(self, target: FramedText, results: Sequence[Translation]) -> None:
        """`results` are those that `target` was made from. A reused text has none."""
        entry = self.entry
        entry.target = target
        if self.reused:
            entry.take_state_of(self.reused)
            entry.is_edited = True
        else:
            finding = Finding.from_results("", "", "", results)
            entry.author = "memory" if finding.origin == "memory" else "model"
            entry.flags, entry.risk = finding.flags, round(finding.risk, 2)
            entry.is_newly_translated, entry.memory_matches = True, finding.matches


@dataclass(eq=False)
class Plan(ABC):
    """Call `compare`, translate `messages_to_translate()`, and pass the results to `build_file`."""

    target: Target
    source_text: str
    target_text: str | None  # None if the translated file does not exist.
    rules: Rules
    entries: list[LockEntry] = field(default_factory=list)  # What the translated file has now.
    outdated: list[LockEntry] = field(default_factory=list)  # Those to replace or remove.
    pending: list[PendingEntry] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    changes_file: bool = False  # Whether `build_file` will fix any of the problems.
    skipped: list[Skipped] = field(default_factory=list)
    applied_ids: set[str] = field(default_factory=set)  # Of the corrections that were applied.

    @abstractmethod
    def compare(self, record: LockRecord | None, corrections: Mapping[str, Correction]) -> None:
        """Compare the source and the translation with the lock's record, and fill this plan's lists."""

    @abstractmethod
    def read_translation(self, record: LockRecord) -> None:
        """Only set `entries`, for a file whose source is gone."""

    @abstractmethod
    def build_file(self, results: Iterator[Translation]) -> tuple[str, list[LockEntry]]:
        """The text of the updated translation, and its entries."""

    def messages_to_translate(self) -> list[Message]:
        return [message for each in self.pending if not each.reused for message in each.messages]

    def add_problem(self, line: int, kind: str, message: str, key: str = "") -> None:
        """Add one that `build_file` will fix. What is missing is reported at a line of the source."""
        self.problems.append(self.problem(line, kind, message, key, in_source=kind == "missing"))
        self.changes_file = True

    def problem(self, line: int, kind: str, message: str, key: str, in_source: bool) -> Problem:
        if self.target.has_keys:
            message = f"{display_key(key)}: {message}"
        if in_source:
            return Problem(self.target.source, line, kind, f"{message[:-1]} in {self.target.path}.")
        return Problem(self.target.path, line, kind, message)

    def problems_for_people(self, entries: Iterable[LockEntry]) -> Iterator[Problem]:
        """The problems that stay after a sync."""
        for entry in entries:
            if entry.is_persons and (found := problem_for_people(entry, self.rules)):
                yield self.problem(entry.line, *found, entry.key, in_source=not entry.target)

    def add_problems_for_people(self) -> None:
        outdated = set(self.outdated)
        self.problems += self.problems_for_people(e for e in self.entries if e not in outdated)

    def follow(
        self, old: LockEntry, source: FramedText, messages: Sequence[Message]
    ) -> LockEntry | None:
        """Apply the rules to an entry. None if it is to be translated again."""
        entry = self.rules.follow(old, source)
        if entry is None or entry.target != old.target:
            is_same = old.source == source and not old.is_stale
            reason = "It does not follow the glossary." if is_same else SOURCE_CHANGED
            self.add_problem(old.line, "stale", reason, old.key)
        if entry and messages and self.rules.needs_suggestion(entry):
            self.pending.append(PendingEntry(entry, messages, is_suggestion=True))
        return entry

    def fit_correction(self, entry: LockEntry, text: str) -> FramedText | None:
        """A reviewer's text as the entry's translation. None if it cannot stand there."""
        old = entry.source.body if entry.source else text
        # A line break at the end of a cell cannot be seen, and gettext must have the source's.
        return FramedText(text.rstrip("\n") + old[len(old.rstrip("\n")) :])

    def apply_corrections(self, corrections: Mapping[str, Correction]) -> list[LockEntry]:
        """Apply the rows whose translation has not changed since the review. Return the new entries."""
        corrected = []
        for n, entry in enumerate(number_copies(self.entries) if corrections else ()):
            if not (entry.source and (row := corrections.get(id := entry_id(entry)))):
                continue
            shown = text_digest(review_text(self.target, entry.key, entry.target))
            is_row_current = row.original_digest == shown
            is_approval = text_digest(row.text) == shown
            target = entry.target if is_approval else self.fit_correction(entry, row.text)
            is_same = is_approval or (target and target == entry.target)
            if not (is_same or (is_row_current and target)):
                continue
            new = entry.approved(target)
            if (
                is_same
            ):  # An approval overrules the check of tags only if the review showed that fault.
                new.fault_accepted = entry.fault_accepted or (is_row_current and bool(entry.fault))
            self.entries[n] = new
            corrected.append(new)
            self.applied_ids.add(id)
        return corrected


def problem_for_people(entry: LockEntry, rules: Rules) -> tuple[str, str] | None:
    """The kind and the message of what only a person can mend in an entry."""
    if rules.is_untranslated(entry):
        return "untranslated", "It has the words of its source."
    if entry.written_for and entry.source and entry.written_for.body == entry.source.body:
        return "stale", "The source has a new address here, in place of one that was localised."
    if entry.is_stale:
        return "stale", SOURCE_CHANGED if entry.target else "It has changed, and is left out."
    if not entry.in_doubt:
        return None
    if entry.key == WHOLE_PAGE:
        return "unmatched", "Its blocks cannot be matched with those of its source."
    if entry.source and entry.target:
        return "unmatched", "It may translate another part of the source."
    if entry.source:
        return "unmatched", NO_TRANSLATION if entry.key else "The line has no copy."
    return ("unmatched", "It matches nothing in the source.") if entry.key else None


def display_key(key: str) -> str:
    """The key on one short line. In PO, a key is a whole message."""
    key = " ".join(key.replace("\x04", " | ").split())
    return key if len(key) <= 60 else key[:59] + "…"


def is_plain_value(target: Target, kind: str) -> bool:
    """Whether a page's block is an attribute or in front matter, and so has no markup."""
    return not target.has_keys and kind.startswith(("attribute", "front matter"))


def review_text(target: Target, kind: str, text: FramedText | None, is_whole: bool = False) -> str:
    """A text as a review shows it: with its markup, but a plain value without quotes or escapes."""
    if not text:
        return ""
    if kind == WHOLE_PAGE and not is_whole:  # A spreadsheet's cell may be too small for it.
        return text.body.strip().partition("\n")[0]
    return text.message_text if is_plain_value(target, kind) else text.body


def is_heading(target: Target, entry: LockEntry) -> bool:
    """Whether the entry is a page's block of the kind `h1` to `h6`."""
    return not target.has_keys and entry.key[1:].isdecimal()


def _entry_name(entry: LockEntry) -> str:
    return f"{entry.key}\n{entry.source.unwrapped if entry.source else None}"


def entry_id(entry: LockEntry) -> str:
    """An entry's id in a review. It changes with its source, and not with other messages."""
    return text_digest(f"{entry.copy_number}\n{_entry_name(entry)}")


def number_copies(entries: list[LockEntry]) -> list[LockEntry]:
    """Give each entry that lacks a `copy_number` of its own the next one for its key and source."""
    taken, unnumbered = defaultdict[str, set[int]](set), []
    for entry in entries:
        if entry.source and (entry.key or entry.is_persons):
            numbers = taken[_entry_name(entry)]
            if entry.copy_number in numbers or not entry.copy_number:
                unnumbered.append((entry, numbers))
            numbers.add(entry.copy_number)
        else:
            entry.copy_number = 1
    for entry, numbers in unnumbered:
        entry.copy_number = max(numbers) + 1
        numbers.add(entry.copy_number)
    return entries


def resolve_conflicts(
    record: LockRecord | None,
    is_in_files: Callable[[LockEntry], tuple[bool, bool]],
    identities: Callable[[LockEntry], Iterable[Hashable]],
) -> list[LockEntry]:
    """Copy a record's entries. Of two sides of a merge conflict, keep the one that the files agree with.

    `is_in_files` tells whether the files have an entry's translation, and whether they have its source.
    Entries of opposite sides that share one of their `identities` are versions of one message.
    """
    entries = record.entries if record else []
    conflicted = [(is_in_files(entry), entry) for entry in entries if entry.conflict_side]
    claimed, losers = Counter[tuple[int, Hashable]](), set()
    for presence, entry in sorted(conflicted, key=lambda each: each[0], reverse=True):
        other_side = 3 - entry.conflict_side
        rivals = [(other_side, each) for each in identities(entry) if claimed[other_side, each] > 0]
        if rivals or not any(presence):
            claimed.subtract(rivals)
            losers.add(entry)
        else:
            claimed.update((entry.conflict_side, each) for each in identities(entry))
    copies = [entry.replacement() if entry in losers else entry.copy() for entry in entries]
    for entry in copies if conflicted else ():
        entry.conflict_side = 0
    return without_empty(copies)
