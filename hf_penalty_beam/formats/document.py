"""The interfaces of a file format: `Document` to translate a file, `Merge` to update a translation."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple, Protocol, TextIO

from ..text.message import Message
from ..text.pair import Pair
from ..text.translation import Translation


class Skipped(NamedTuple):
    """Text that is left untranslated, and why."""

    place: str  # Such as `line 12`.
    reason: str  # A sentence.


class Block(NamedTuple):
    """A range of a file that holds prose: a paragraph, a heading, a cell, a cue or a line."""

    start: int
    end: int
    kind: str  # Such as `h2` or `paragraph`. The translated block has the same kind.
    message: Message
    message_indices: tuple[int, ...]  # The messages that its translation is built from.


class Document(Protocol):
    """A file to translate. A reader inherits from this, and overrides what its format supports."""

    # The languages that the file itself names.
    source_language: str | None = None
    target_language: str | None = None
    is_template: bool = False  # The format usually only fills gaps, but this file is rewritten.
    has_contexts: bool = False  # A source text is repeated only where its meaning may differ.

    def set_languages(self, source_lang: str | None, target_lang: str | None) -> None:
        """Take the model's languages, or raise. This may change the messages, such as plural forms."""
        return None

    def messages(self) -> Iterator[Message]:
        """The messages to translate, in order. May be called more than once."""

    def finished(self) -> Iterator[Pair]:
        """The translations that the file holds already."""
        return iter(())

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        """Write the translated file, given one result per message. Everything else is unchanged."""

    def skipped(self) -> Iterator[Skipped]:
        """The text that the reader skipped, and what the last `write` could not write."""
        return iter(())

    def blocks(self) -> Iterator[Block]:
        """The ranges of prose, in order and not overlapping. A format with a `Merge` has none."""
        return iter(())


class Unit(NamedTuple):
    """A key of a source file, of its translation, or of both. Each plural form is a unit."""

    key: str
    # The messages to translate. The last is the source text itself. Empty if the source lacks the key.
    messages: tuple[Message, ...]
    text: str | None  # The translation, if any, with codes written as in the message.
    line: int = 0  # In the translated file if it has a translation, or else in the source.
    is_draft: bool | None = None  # Marked fuzzy or for review. None if the format has no such mark.
    outdated_source: str | None = None  # The outdated source that the file says `text` translates.
    fault: str = ""  # A sentence on why the platform would reject the translation.
    count_variable: str = ""  # Matches a plural's count, if this form may omit or add it.
    has_arguments: bool = False  # It is a printf format, whose directives `fault` has judged.
    constant: str | None = None  # What the source has in place of a message, such as an alias.


# One result per message of a unit; or a text, written like `Unit.text`; or None, to remove the key
# or copy the source's constant.
Change = Sequence[Translation] | str | None


def numbered_key(key: str, seen: Counter[str]) -> str:
    """Count `key` in `seen`, and make a repeated one unique: `key`, `key#2`, `key#3`."""
    seen[key] += 1
    return numbered_key(f"{key}#{seen[key]}", seen) if seen[key] > 1 else key


class Merge(Protocol):
    """A source file of keyed messages, paired with one translated file, which may not exist yet."""

    def units(self) -> Iterator[Unit]:
        """The keys that the target language needs, and then those that only the translation has."""

    def comments(self, key: str) -> Iterator[str]:
        """What translators noted on a key in the translated file, as it is written there."""
        return iter(())

    def write(
        self, changes: Mapping[str, Change], approved: Set[str], moved_from: Mapping[str, str] = {}
    ) -> str:
        """Return the translated file with `changes` applied, and everything else unchanged.

        If the format marks drafts, changed keys become drafts, and `approved` keys lose the mark.
        `moved_from` gives the key that a changed message had. Translators' comments move with it.
        """
