"""What the lock knows of one message: its source, its translation, and who wrote that."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ...text.pair import Pair

# source: a line that is copied, such as code. draft: not ours, and marked by its file for review.
Author = Literal["source", "model", "memory", "draft", "person"]
UNREVIEWED = ("model", "memory", "draft")

_WRAP = re.compile(r"\n[ \t>]*")


class Piece(NamedTuple):
    """A text. In a page it has a frame around it, and the pieces in a row spell the whole page."""

    body: str
    gap: str = "\n"  # The blank lines before it.
    before: str = ""  # Such as `## `, or a cue's number and timing.
    after: str = "\n"
    says: str = ""  # The message, where escapes or an anchor make the body differ from it.

    @property
    def text(self) -> str:
        return self.gap + self.before + self.body + self.after

    @property
    def unwrapped(self) -> str:
        """The same wherever its lines are broken."""
        return _WRAP.sub(" ", self.body)

    @property
    def message(self) -> str:
        return self.says or self.body


class Earlier(NamedTuple):
    """A person's text that is no longer in its file, and the source that it translated."""

    source: Piece
    target: Piece
    is_sound: bool = False  # Whole, approved and not broken, so that it may be used again.

    @property
    def pair(self) -> Pair:
        return Pair(self.source.message, self.target.message)


@dataclass(eq=False, slots=True)
class Entry:
    """With no `source` it is a person's addition, and with no `target` a person's deletion.

    With neither, it only keeps what `was` in its place.
    """

    key: str = ""  # In a page, the kind of block, or nothing for a line with no prose.
    source: Piece | None = None
    target: Piece | None = None
    by: Author = "source"
    flags: tuple[str, ...] = ()
    risk: float = 0.0
    fault: str = ""  # Why it is broken.
    is_marked: bool = False  # By its file, as fuzzy or for review.
    is_approved: bool = False  # In a review, and so even if its tags differ from the source's.
    context: str = ""  # A digest of the sentences that it shares with its neighbours, as cues do.
    rank: int | None = None  # Its place in the source, if a person has reordered the page.
    branch: int = 0  # After a conflict in the lock, 1 or 2 if only that side has it.
    was: tuple[Earlier, ...] = ()
    is_unlisted: bool = False  # No finished run has told the user what it `was`.
    # These are not stored. The last two are of this run's own work.
    line: int = field(default=1, kw_only=True)
    is_new: bool = field(default=False, kw_only=True)
    matches: tuple[Pair, ...] = field(default=(), kw_only=True)

    def edited(self, target: Piece | None) -> "Entry":
        """With a person's text in place of its own."""
        return replace(
            self, target=target, by="person", flags=(), risk=0.0, fault="", is_approved=False
        )

    @property
    def earlier(self) -> Earlier | None:
        """What must be kept if its text is taken away."""
        if not self.target or self.by not in ("person", "draft"):
            return None
        is_sound = self.by == "person" and self.key and not (self.fault or self.context)
        return Earlier(self.source or Piece(""), self.target, bool(is_sound and self.source))

    def keep(self, earlier: Earlier | None) -> None:
        if earlier:
            self.was, self.is_unlisted = (*(e for e in self.was if e != earlier), earlier), True

    def successor(self, may_return: bool = True) -> "Entry":
        """An entry to take its place, which has only people's earlier texts so far.

        A text that a person has deleted is kept too, but may not return.
        """
        entry, earlier = Entry(self.key, was=self.was, is_unlisted=self.is_unlisted), self.earlier
        entry.keep(earlier if may_return or not earlier else earlier._replace(is_sound=False))
        return entry


@dataclass
class Record:
    """The entries of one translated file, in its own order."""

    source: str
    entries: list[Entry]
