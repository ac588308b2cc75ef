"""A page as a flat list of prose and markup, each piece with its place in the source."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

SPACE = " \t\n\r\f"  # A no-break space is prose.
SPACES = re.compile(f"[{SPACE}]+")


class Attribute(NamedTuple):
    """Where a value is, with its quotes."""

    start: int
    end: int
    value: str


@dataclass(slots=True, eq=False)
class Piece:
    kind: Literal["text", "space", "open", "close", "placeholder", "break"]
    start: int
    end: int
    reading: str = ""  # Prose without its escapes. For Markdown's markup, what it parses as.
    name: str = ""  # The HTML element that it is, or stands for.
    attributes: dict[str, Attribute] = field(default_factory=dict)
    is_markdown: bool = False
    is_word: bool = True  # False for a comment, an icon or an anchor, which no sentence needs.
    is_address: bool = False  # With no brackets around it.
    is_program: bool = False  # A template tag or an expression.
    needs_space: bool = False  # It is not recognised if a letter touches it, even a Chinese one.
    shown: str = ""  # What a reader sees of a placeholder, such as the text of a code span.
    tail: "Piece | None" = None  # The attribute list that it ends with.
    label: str | None = None  # Of a link whose text is also the name of its definition.
    translate: bool = True
    within: str = ""  # The name of the block or code element around it.
    partner: "Piece | None" = field(default=None, repr=False)

    @property
    def is_component(self) -> bool:
        return self.name[:1].isupper() or "-" in self.name


class View(NamedTuple):
    """The text that pieces point into, and where each of its offsets is in the file.

    They differ in Markdown, where the lines of a block lose their `> ` and their indent.
    """

    text: str
    locate: Callable[[int], int] = int
    kind: str = ""  # Such as `h2`, if it is one block of Markdown.

    def source(self, piece: Piece) -> str:
        return self.text[piece.start : piece.end]


def prose(text: str, start: int) -> Iterator[Piece]:
    """The pieces of plain `text`. White space at its ends is set apart, as it may be layout."""
    words = text.strip(SPACE)
    first = start + len(text) - len(text.lstrip(SPACE))
    last, end = first + len(words), start + len(text)
    if start < first:
        yield Piece("space", start, first, " ")
    if words:
        yield Piece("text", first, last, SPACES.sub(" ", words))
    if last < end:
        yield Piece("space", last, end, " ")


def escaped(character: str, start: int, end: int) -> Piece:
    """An entity, or a character behind a backslash."""
    if character.strip(SPACE):
        return Piece("text", start, end, character)
    return Piece("space", start, end, " ")


def has_words(text: str) -> bool:
    return any(map(str.isalpha, text))
