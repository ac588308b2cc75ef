"""The changes that one translated file needs. Making a plan needs no model, and writes nothing."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...formats.document import Skipped
from ...formats.pages.anchors import trailing_anchors
from ...formats.registry import FORMATS
from ...text.message import Message
from ...text.translation import Translation
from ..files.review import Finding
from .entries import FramedText, LockEntry, LockRecord, PreviousText
from .problems import Problem
from .targets import Target

NO_TRANSLATION = "It has no translation."
SOURCE_CHANGED = "Its source has changed."
SOURCE_MOVED = "Its source has moved."
SOURCE_REMOVED = "Its source is gone."


class Correction(NamedTuple):
    """A row of a review that a person has changed or approved."""

    original_digest: str  # Of the translation that the row had when the review was written.
    text: str


@dataclass
class PendingEntry:
    """An entry that needs a translation: a person's that is `reused`, or else the model's of `messages`."""

    entry: LockEntry
    messages: Sequence[Message]
    reused: PreviousText | None = None

    def set_target(self, target: FramedText, results: Sequence[Translation]) -> None:
        """`results` are those that `target` was made from. A reused text has none."""
        entry = self.entry
        entry.target, entry.author = target, "person"
        if results:
            finding = Finding.from_results("", "", "", results)
            entry.author = "memory" if finding.origin == "memory" else "model"
            entry.flags, entry.risk = finding.flags, round(finding.risk, 2)
            entry.is_newly_translated, entry.memory_matches = True, finding.matches


class Plan(ABC):
    """Call `compare`, translate `messages_to_translate()`, and pass the results to `build_file`."""

    def __init__(
        self,
        target: Target,
        source_text: str,
        target_text: str | None,  # None if the translated file does not exist.
        source_lang: str | None,
        keep: Sequence[str],
    ) -> None:
        self.target, self.source_text, self.target_text = target, source_text, target_text
        self.source_lang, self.keep = source_lang, keep
        self.entries: list[LockEntry] = []  # What the translated file has now, and who wrote it.
        self.outdated: list[LockEntry] = []  # Those that will be replaced or removed.
        self.pending: list[PendingEntry] = []
        self.problems: list[Problem] = []  # What `build_file` will fix.
        self.skipped: list[Skipped] = []
        self.applied_ids: set[str] = set()  # Of the corrections that were applied.

    @abstractmethod
    def compare(self, record: LockRecord | None, corrections: Mapping[str, Correction]) -> None:
        """Compare the source and the translation with the lock's record, and fill this plan's lists."""

    @abstractmethod
    def build_file(self, results: Iterator[Translation]) -> tuple[str, list[LockEntry]]:
        """The text of the updated translation, and its entries."""

    def messages_to_translate(self) -> list[Message]:
        return [message for each in self.pending if not each.reused for message in each.messages]

    def add_problem(self, line: int, kind: str, message: str) -> None:
        """A missing translation is reported at a line of the source, and all else in the translation."""
        file = self.target.path
        if kind == "missing":
            file, message = self.target.source, f"{message[:-1]} in {self.target.path}."
        self.problems.append(Problem(file, line, kind, message))

    def apply_corrections(self, corrections: Mapping[str, Correction]) -> list[LockEntry]:
        """Apply the rows whose translation has not changed since the review. Return the new entries."""
        corrected = []
        for n, (id, entry) in enumerate(zip(entry_ids(self.entries), self.entries, strict=True)):
            if not (entry.target and (row := corrections.get(id))):
                continue
            text, target = row.text, entry.target
            if is_heading(self.target.format, entry) and not trailing_anchors(text):
                text = text.strip() + trailing_anchors(
                    target.body
                )  # So that links to it still work.
            is_row_current = row.original_digest == text_digest(target.body)
            if text_digest(text) == text_digest(target.body):
                # An approval overrules the check of tags only if the review showed that fault.
                accepted = entry.fault_accepted or (is_row_current and bool(entry.fault))
                new = replace(entry.edited_by_person(target), fault_accepted=accepted)
            elif is_row_current:
                new = entry.edited_by_person(target._replace(body=text, unescaped_text=""))
            else:
                continue
            self.entries[n] = new
            corrected.append(new)
            self.applied_ids.add(id)
        return corrected


def is_heading(format: str, entry: LockEntry) -> bool:
    """Whether the entry is a page's block of the kind `h1` to `h6`."""
    return not FORMATS[format].has_merge and entry.key[1:].isdecimal()


def text_digest(text: str) -> str:
    """It ignores line ends and surrounding white space, which spreadsheets change."""
    return hashlib.sha256(text.replace("\r\n", "\n").strip().encode()).hexdigest()[:8]


def entry_ids(entries: Iterable[LockEntry]) -> Iterator[str]:
    """Each entry's id in a review. Adding or removing other messages does not change it."""
    seen = Counter[str]()
    for entry in entries:
        name = f"{entry.key}\n{entry.source.unwrapped if entry.source else None}"
        seen[name] += 1
        yield text_digest(f"{seen[name]}\n{name}")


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
    copies = (e.replacement() if e in losers else replace(e, conflict_side=0) for e in entries)
    return [entry for entry in copies if not entry.is_empty]
