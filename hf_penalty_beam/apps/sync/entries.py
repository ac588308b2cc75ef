"""What the lock records about one message: its source, its translation, and who wrote the translation."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Literal, NamedTuple

from ...text.pair import Pair

# source: a line copied from the source, such as code.
# draft: a text that sync did not write and nobody has approved, such as one marked fuzzy.
Author = Literal["source", "model", "memory", "draft", "person"]
UNREVIEWED_AUTHORS = ("model", "memory", "draft")

_LINE_WRAP = re.compile(r"\n[ \t>]*")


def text_digest(text: str) -> str:
    """It ignores line ends and surrounding white space, which spreadsheets change."""
    return hashlib.sha256(text.replace("\r\n", "\n").strip().encode()).hexdigest()[:8]


class FramedText(NamedTuple):
    """A text and its *frame*, the markup around it. A keyed message uses only `body`.

    Joining the `full_text` of all parts of a page gives the page. The lock stores the fields in order.
    """

    body: str
    blank_lines: str = "\n"  # Those before the prefix.
    prefix: str = ""  # Such as `## `, or a cue's number and timing.
    suffix: str = "\n"
    unescaped_text: str = ""  # The body without escapes or an anchor, if it has any.

    @property
    def full_text(self) -> str:
        return self.blank_lines + self.prefix + self.body + self.suffix

    @property
    def unwrapped(self) -> str:
        """The body on one line, so that rewrapping a paragraph does not count as a change."""
        return _LINE_WRAP.sub(" ", self.body)

    @property
    def message_text(self) -> str:
        return self.unescaped_text or self.body

    @property
    def digest(self) -> str:
        return text_digest(self.unwrapped)

    def joined(self, other: "FramedText") -> "FramedText":
        """One text for this block and the next."""
        body = self.body + self.suffix + other.blank_lines + other.prefix + other.body
        unescaped = f"{self.message_text}\n\n{other.message_text}"
        return self._replace(body=body, suffix=other.suffix, unescaped_text=unescaped)


class PreviousText(NamedTuple):
    """A person's translation that is no longer in its file, and the source that it translated."""

    source: FramedText
    target: FramedText
    is_reusable: bool = False  # It translates a whole message, and is neither a draft nor broken.

    @property
    def pair(self) -> Pair:
        return Pair(self.source.message_text, self.target.message_text)


class EarlierText(NamedTuple):
    """A translation that an entry once had, so that it is recognised if someone restores it."""

    digest: str
    author: Author
    source: str  # What it translated or, if sync wrote it, just the digest of that.


@dataclass(eq=False, slots=True)
class LockEntry:
    """One keyed message, one line of a page, or its blocks that translate one another.

    With no `source`, a person added it to the translation. With no `target`, it is not in the
    translated file. With neither, it exists only to hold history. Entries compare by identity.
    """

    key: str = ""  # In a page: the kind of block, or "" for a line with no prose.
    source: FramedText | None = None  # As it was at the last sync.
    target: FramedText | None = None
    author: Author = "source"
    written_for: FramedText | None = None  # The older source that a stale `target` translates.
    suggestion: str = ""  # Our translation of `source`, where a person's text must stay.
    in_doubt: bool = False  # It is only a guess that `target`, or its absence, belongs to `source`.
    copy_number: int = 1  # Tells apart, in a review, entries with the same key and source.
    flags: tuple[str, ...] = ()
    risk: float = 0.0
    fault: str = ""  # Why the translation is broken.
    marked_for_review: bool = False  # By its file, as PO's `fuzzy` does.
    fault_accepted: bool = False  # A reviewer approved it though its tags differ from the source's.
    context_digest: str = ""  # Of the sentences that it shares with its neighbours, as cues do.
    source_index: int | None = None  # Its position in the source page, which people may reorder.
    conflict_side: int = 0  # 1 or 2 if only that side of a merge conflict in the lock has it.
    previous_texts: tuple[PreviousText, ...] = ()
    needs_reporting: bool = False  # No finished run has shown the user `previous_texts` yet.
    earlier_texts: tuple[EarlierText, ...] = ()
    # These are not stored: its line, whether its text is new in this place, and what this run did.
    line: int = 1
    is_edited: bool = False
    has_new_address: bool = False  # In its frame. Changing that approves no words.
    is_newly_translated: bool = False
    memory_matches: tuple[Pair, ...] = ()

    @property
    def is_persons(self) -> bool:
        return self.author in ("person", "draft")

    @property
    def is_stale(self) -> bool:
        return self.written_for is not None

    @property
    def is_copy_of_source(self) -> bool:
        source = self.written_for or self.source
        return bool(source and self.target and source.unwrapped == self.target.unwrapped)

    def copy(self) -> "LockEntry":
        """Several times as fast as `dataclasses.replace`."""
        return LockEntry(*_FIELD_VALUES(self))

    def approved(self, target: FramedText | None) -> "LockEntry":
        """A copy with the translation that a person has given for `source`."""
        entry = self.copy()
        if target != self.target:
            entry.remember_text()
        entry.take_state_of(LockEntry(author="person"))
        entry.target = target
        return entry

    def take_state_of(self, other: "LockEntry") -> None:
        """Copy who wrote the translation, and how far it is trusted."""
        self.author, self.in_doubt = other.author, other.in_doubt
        self.written_for, self.suggestion = other.written_for, other.suggestion
        self.flags, self.risk = other.flags, other.risk
        self.fault, self.fault_accepted = other.fault, other.fault_accepted

    def put_in_doubt(self) -> None:
        self.in_doubt = self.is_persons
        self.author = "draft" if self.is_persons else self.author

    def remember_text(self, source: FramedText | None = None) -> None:
        """Add the translation to `earlier_texts`, before it is replaced."""
        if self.target and (source := source or self.written_for or self.source):
            is_whole = self.is_persons or self.written_for  # A restored one has a digest already.
            text = source.unwrapped if is_whole else source.digest
            new = EarlierText(self.target.digest, self.author, text)
            self.earlier_texts = (*(e for e in self.earlier_texts if e.digest != new.digest), new)

    def as_previous_text(self) -> PreviousText | None:
        """What the lock must keep if the translation is replaced. None if sync wrote it."""
        if not (self.target and self.is_persons):
            return None
        source = self.written_for or self.source or FramedText("")
        is_one_message = self.key and source.body and not self.context_digest
        is_joined = "\n\n" in source.unescaped_text + self.target.unescaped_text
        is_sound = self.author == "person" and not (self.fault or self.is_copy_of_source)
        is_reusable = bool(is_one_message and is_sound and not is_joined)
        return PreviousText(source, self.target, is_reusable)

    def add_previous_text(self, text: PreviousText) -> None:
        self.previous_texts = (*(each for each in self.previous_texts if each != text), text)
        self.needs_reporting = True

    def copy_history_from(self, other: "LockEntry") -> None:
        self.previous_texts, self.needs_reporting = other.previous_texts, other.needs_reporting
        self.earlier_texts = other.earlier_texts

    def history(self) -> "LockEntry":
        entry = LockEntry(self.key)
        entry.copy_history_from(self)
        return entry

    def replacement(self, allow_reuse: bool = True) -> "LockEntry":
        """A blank entry to take this one's place. A person's translation joins its `previous_texts`.

        Pass `allow_reuse=False` if the person deleted that translation, so that it does not come back.
        """
        entry = self.approved(None).history()
        entry.copy_number = 0
        if text := self.as_previous_text():
            entry.add_previous_text(text if allow_reuse else text._replace(is_reusable=False))
        return entry


_FIELD_VALUES = attrgetter(*(field.name for field in fields(LockEntry)))


@dataclass
class LockRecord:
    """The entries of one translated file, in that file's order."""

    source_path: str
    entries: list[LockEntry]
    glossary_digest: str = ""  # Of the glossary that our translations in it were held to.
    removed_text: str = ""  # A whole file of keyed messages, kept when its source was deleted.


def without_empty(entries: Iterable[LockEntry]) -> list[LockEntry]:
    return [e for e in entries if e.source or e.target or e.previous_texts or e.earlier_texts]


class Insertions(defaultdict[LockEntry | None, list[LockEntry]]):
    """The entries to insert after each entry. Those under None go first."""

    def __init__(self) -> None:
        super().__init__(list)

    def into(self, entries: Iterable[LockEntry]) -> list[LockEntry]:
        result = list(self[None])
        for entry in entries:
            result += [entry, *self.get(entry, ())]
        return without_empty(result)
