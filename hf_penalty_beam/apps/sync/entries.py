"""What the lock records about one message: its source, its translation, and who wrote the translation."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ...text.pair import Pair

# source: a line copied from the source, such as code.
# draft: a text that sync did not write, and that its file marks as fuzzy or for review.
Author = Literal["source", "model", "memory", "draft", "person"]
UNREVIEWED_AUTHORS = ("model", "memory", "draft")

_LINE_WRAP = re.compile(r"\n[ \t>]*")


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


class PreviousText(NamedTuple):
    """A person's translation that is no longer in its file, and the source that it translated."""

    source: FramedText
    target: FramedText
    is_reusable: bool = False  # It translates a whole message, and is neither a draft nor broken.

    @property
    def pair(self) -> Pair:
        return Pair(self.source.message_text, self.target.message_text)


@dataclass(eq=False, slots=True)
class LockEntry:
    """One keyed message, or one block or line of a page. Entries compare by identity.

    With no `source`, a person added it to the translation. With no `target`, it is not in the
    translated file. With neither, it exists only to hold `previous_texts`.
    """

    key: str = ""  # In a page: the kind of block, or "" for a line with no prose.
    source: FramedText | None = None  # The source that `target` was written for.
    target: FramedText | None = None
    author: Author = "source"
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
    # These are not stored: its line in the translated file, and what this run did to translate it.
    line: int = field(default=1, kw_only=True)
    is_newly_translated: bool = field(default=False, kw_only=True)
    memory_matches: tuple[Pair, ...] = field(default=(), kw_only=True)

    @property
    def is_empty(self) -> bool:
        return not (self.source or self.target or self.previous_texts)

    def edited_by_person(self, target: FramedText | None) -> "LockEntry":
        """A copy with a person's translation."""
        return replace(
            self, target=target, author="person", flags=(), risk=0.0, fault="", fault_accepted=False
        )

    def as_previous_text(self) -> PreviousText | None:
        """What the lock must keep if the translation is replaced. None if sync wrote it."""
        if not self.target or self.author not in ("person", "draft"):
            return None
        is_whole_message = bool(self.key and self.source and not self.context_digest)
        is_reusable = self.author == "person" and is_whole_message and not self.fault
        return PreviousText(self.source or FramedText(""), self.target, is_reusable)

    def add_previous_text(self, text: PreviousText) -> None:
        self.previous_texts = (*(each for each in self.previous_texts if each != text), text)
        self.needs_reporting = True

    def copy_history_from(self, other: "LockEntry") -> None:
        self.previous_texts, self.needs_reporting = other.previous_texts, other.needs_reporting

    def replacement(self, allow_reuse: bool = True) -> "LockEntry":
        """A blank entry to take this one's place. A person's translation joins its `previous_texts`.

        Pass `allow_reuse=False` if the person deleted that translation, so that it does not come back.
        """
        entry = LockEntry(self.key)
        entry.copy_history_from(self)
        if text := self.as_previous_text():
            entry.add_previous_text(text if allow_reuse else text._replace(is_reusable=False))
        return entry


@dataclass
class LockRecord:
    """The entries of one translated file, in that file's order."""

    source_path: str
    entries: list[LockEntry]


# The entries to insert after each entry. Those under None go first.
Insertions = Mapping[LockEntry | None, list[LockEntry]]


def with_insertions(entries: Iterable[LockEntry], insertions: Insertions) -> list[LockEntry]:
    result = list(insertions.get(None, ()))
    for entry in entries:
        result += [entry, *insertions.get(entry, ())]
    return result
