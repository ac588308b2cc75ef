"""What is to happen to one translated file. Making a plan needs no model, and writes nothing."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...formats.document import Skipped
from ...formats.pages.anchors import anchor_of
from ...formats.registry import FORMATS
from ...text.message import Message
from ...text.translation import Translation
from ..files.review import Finding
from .entries import Earlier, Entry, Piece, Record
from .targets import Target

MISSING = "It has no translation."
CHANGED = "Its source has changed."
MOVED = "Its source has moved."
REMOVED = "Its source is gone."


class Problem(NamedTuple):
    """`kind` is missing, stale, broken, terms, unreviewed or unmatched."""

    file: str
    line: int
    kind: str
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.kind}: {self.message}"


class Correction(NamedTuple):
    """A row of a review that a person has changed or approved."""

    shown: str  # The digest of the translation that the row had at first.
    text: str


@dataclass
class Gap:
    """An entry that is to get a text: a person's from elsewhere, or else that of its `messages`."""

    entry: Entry
    messages: Sequence[Message]
    reused: Earlier | None = None

    def fill(self, target: Piece, results: Sequence[Translation]) -> None:
        entry = self.entry
        entry.target, entry.by = target, "person"
        if results:
            found = Finding.of("", "", "", results)
            entry.by = "memory" if found.origin == "memory" else "model"
            entry.flags, entry.risk = found.flags, round(found.risk, 2)
            entry.is_new, entry.matches = True, found.matches


class Plan(ABC):
    """`text` is the translated file, if it exists. `entries` say what it holds, and by whom."""

    def __init__(
        self,
        target: Target,
        source: str,
        text: str | None,
        source_lang: str | None,
        keep: Sequence[str],
    ) -> None:
        self.target, self.source, self.text = target, source, text
        self.source_lang, self.keep = source_lang, keep
        self.entries: list[Entry] = []
        self.problems: list[Problem] = []  # What `finish` will mend.
        self.gaps: list[Gap] = []
        self.leaving: list[Entry] = []  # Those of `entries` whose text is to go.
        self.skipped: list[Skipped] = []
        self.applied: set[str] = set()  # The ids of the corrections that the file now has.

    @abstractmethod
    def open(self, record: Record | None, corrections: Mapping[str, Correction]) -> None:
        """Compare the source and the translation with the lock's `record` of them."""

    @abstractmethod
    def finish(self, results: Iterator[Translation]) -> tuple[str, list[Entry]]:
        """The new file and its entries, given the results of `messages`."""

    def messages(self) -> list[Message]:
        return [message for gap in self.gaps if not gap.reused for message in gap.messages]

    def report(self, line: int, kind: str, message: str) -> None:
        file = self.target.source if kind == "missing" else self.target.path
        if kind == "missing":
            message = f"{message[:-1]} in {self.target.path}."
        self.problems.append(Problem(file, line, kind, message))

    def correct(self, corrections: Mapping[str, Correction]) -> list[Entry]:
        """Apply those rows of a review that still show what the file has. Give the entries changed."""
        done = []
        for place, (id, entry) in enumerate(zip(ids(self.entries), self.entries, strict=True)):
            if not (entry.target and (row := corrections.get(id))):
                continue
            # Links to a heading must go on working.
            if is_heading(self.target.format, entry) and not anchor_of(row.text):
                row = row._replace(text=row.text.strip() + anchor_of(entry.target.body))
            is_approval = digest(row.text) == digest(entry.target.body)
            if is_approval or row.shown == digest(entry.target.body):
                target = (
                    entry.target if is_approval else entry.target._replace(body=row.text, says="")
                )
                # An approval overrules the check of tags only if the review had named that fault.
                is_approved = is_approval and row.shown == digest(row.text) and bool(entry.fault)
                self.entries[place] = replace(
                    entry.edited(target),
                    is_approved=is_approved or (is_approval and entry.is_approved),
                )
                done.append(self.entries[place])
                self.applied.add(id)
        return done


def is_heading(format: str, entry: Entry) -> bool:
    return not FORMATS[format].merges and entry.key[1:].isdecimal()


def digest(text: str) -> str:
    """Spreadsheets change line ends and the white space around a cell, so neither counts."""
    return hashlib.sha256(text.replace("\r\n", "\n").strip().encode()).hexdigest()[:8]


def ids(entries: Iterable[Entry]) -> Iterator[str]:
    """A name for each, which lasts while other entries come and go."""
    seen = Counter[str]()
    for entry in entries:
        name = f"{entry.key}\n{entry.source and entry.source.unwrapped}"
        seen[name] += 1
        yield digest(f"{seen[name]}\n{name}")


def settled(
    record: Record,
    holds: Callable[[Entry], tuple[bool, bool]],
    marks: Callable[[Entry], Iterable[Hashable]],
) -> list[Entry]:
    """Copies of a record's entries, less the losing side of each conflict.

    `holds` tells whether the files have an entry's translation, and its source. Entries of the two
    sides that share one of their `marks` are versions of one message.
    """
    ranked = [(holds(entry), entry.branch, entry) for entry in record.entries if entry.branch]
    claimed, lost = Counter[tuple[int, Hashable]](), set()
    for held, side, entry in sorted(ranked, key=lambda each: each[0], reverse=True):
        rivals = [(3 - side, mark) for mark in marks(entry) if claimed[3 - side, mark] > 0]
        if rivals or not any(held):
            claimed.subtract(rivals)
            lost.add(entry)
        else:
            claimed.update((side, mark) for mark in marks(entry))
    entries = [
        entry.successor() if entry in lost else replace(entry, branch=0) for entry in record.entries
    ]
    return [entry for entry in entries if entry.source or entry.target or entry.was]


def interleaved(entries: Iterable[Entry], after: Mapping[Entry | None, list[Entry]]) -> list[Entry]:
    """With more entries after some of them. Those after None come first."""
    return [
        *after.get(None, ()),
        *(one for entry in entries for one in (entry, *after.get(entry, ()))),
    ]
