"""What every file format offers, and what `sync` needs of one besides."""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple, Protocol, TextIO

from ..text.message import Message
from ..text.pair import Pair
from ..text.translation import Translation


class Skipped(NamedTuple):
    """Prose that stays in the source language."""

    place: str  # Such as `line 12`.
    reason: str  # A sentence.


class Block(NamedTuple):
    """A range of a file that holds prose: a paragraph, a heading, a cell, a cue or a line."""

    start: int
    end: int
    kind: str  # What its translation shares with it, such as `h2` or `paragraph`.
    message: Message  # What it says.
    needs: tuple[int, ...]  # The document's messages from which it is written, by their numbers.


class Document(Protocol):
    """A reader inherits from this, and overrides what its format has."""

    # The languages that the file itself names.
    source_language: str | None = None
    target_language: str | None = None
    is_template: bool = False  # Its format fills gaps, but this file is rewritten whole.
    has_contexts: bool = False  # It repeats a source only where that may mean something else.

    def settle(self, source_lang: str | None, target_lang: str | None) -> None:
        """Learn the model's languages, or refuse them. The messages may change, as plurals do."""
        return None

    def messages(self) -> Iterator[Message]:
        """What there is to translate, in order. It may be called more than once."""

    def finished(self) -> Iterator[Pair]:
        """The translations that the file holds already."""
        return iter(())

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        """Write the document again, with a result for each message. All else stays as it was."""

    def skipped(self) -> Iterator[Skipped]:
        """What the reader passed over, and what the last `write` could not write."""
        return iter(())

    def blocks(self) -> Iterator[Block]:
        """Where its prose lies, in order and with no overlap. A format with a `Merge` has none."""
        return iter(())


class Unit(NamedTuple):
    """A key of a source file, of its translation, or of both. Each plural form is a unit."""

    key: str
    # What it is written from. The last is its own text. There are none if the source lacks the key.
    messages: tuple[Message, ...]
    text: str | None  # Its translation, with codes spelled as in the message, if it has one.
    line: int = 0  # In the translated file if it has a translation, or else in the source.
    is_draft: bool | None = None  # Marked fuzzy or for review. None if the format has no such mark.
    made_from: str | None = None  # The source that the file says this translates, if it is another.
    fault: str = ""  # Why the platform would refuse it, as a sentence.
    optional: str = ""  # A plural's count, such as `%d`, which a form may leave out or add.


# The results of a unit's messages; or a text, spelled as `Unit.text` is; or None, to remove the key.
Change = Sequence[Translation] | str | None


class Merge(Protocol):
    """A file of keyed messages, beside its translation into one language, which may not exist."""

    def units(self) -> Iterator[Unit]:
        """The keys that the target language needs, and then those that only the translation has."""

    def write(self, changes: Mapping[str, Change], approved: Set[str]) -> str:
        """The translated file with these changes, and all else as it was.

        Where the format marks drafts, what is changed becomes one, and what is `approved` does not.
        """
