"""A page as a flat list of prose and markup, each piece with its place in the source."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import regex

SPACE = " \t\n\r\f"  # A no-break space is prose.
SPACES = re.compile(f"[{SPACE}]+")
# Requiring a capital letter separates prose from class lists and commands.
SENTENCE_START = r"\p{Lu}\p{L}*+,? \p{Ll}++\b(?![(=.]\S)|\p{Lo}{4}"
_SENTENCE = regex.compile(rf"\s*+(?:{SENTENCE_START})")


class Attribute(NamedTuple):
    """An attribute's value. `start` and `end` include its quotes."""

    start: int
    end: int
    value: str


@dataclass(slots=True, eq=False)
class Piece:
    """A range of the source that is text, white space or one item of markup."""

    kind: Literal["text", "space", "open", "close", "placeholder", "break"]
    start: int
    end: int
    # For text, the unescaped text. For Markdown's markup, a key that says what it parses as.
    parsed_text: str = ""
    name: str = ""  # The HTML element that it is, or stands for.
    attributes: dict[str, Attribute] = field(default_factory=dict)
    is_markdown: bool = False
    is_word: bool = True  # False for a comment, an icon or an anchor, which no sentence needs.
    is_bare_url: bool = False  # A URL or an email with no brackets around it.
    is_template_code: bool = False  # A template tag or an expression.
    needs_space: bool = False  # Its syntax fails if a letter touches it, even a Chinese one.
    visible_text: str = ""  # What a reader sees of a placeholder, such as the text of a code span.
    attribute_list: "Piece | None" = None  # Such as `{.class}`, if the piece ends with one.
    label: str | None = None  # The label of a `[label]` link, whose text also names its definition.
    translate: bool = True
    parent_block: str = ""  # The name of the block or code element around it.
    partner: "Piece | None" = field(default=None, repr=False)  # The matching start or end tag.

    @property
    def is_component(self) -> bool:
        return self.name[:1].isupper() or "-" in self.name

    def attribute(self, name: str) -> str:
        """An attribute's value in lower case. Empty if the tag lacks it."""
        return self.attributes[name].value.lower() if name in self.attributes else ""


class SourceView(NamedTuple):
    """The text that pieces point into, and a map from its offsets to the file's.

    The offsets differ in Markdown, where a block's lines lose their `> ` and their indent.
    """

    text: str
    file_offset: Callable[[int], int] = lambda offset: offset
    kind: str = ""  # Such as `h2`, if it is one block of Markdown.

    def file_span(self) -> tuple[int, int]:
        return self.file_offset(0), self.file_offset(len(self.text))

    def source(self, piece: Piece) -> str:
        return self.text[piece.start : piece.end]


def prose_pieces(text: str, start: int) -> Iterator[Piece]:
    """The pieces of plain `text`. White space at either end gets its own piece, as it may be layout."""
    words = text.strip(SPACE)
    first = start + len(text) - len(text.lstrip(SPACE))
    last, end = first + len(words), start + len(text)
    if start < first:
        yield Piece("space", start, first, " ")
    if words:
        yield Piece("text", first, last, SPACES.sub(" ", words))
    if last < end:
        yield Piece("space", last, end, " ")


def escape_piece(character: str, start: int, end: int) -> Piece:
    """The piece for an entity or a backslash escape."""
    if character.strip(SPACE):
        return Piece("text", start, end, character)
    return Piece("space", start, end, " ")


def is_sentence(text: str) -> bool:
    return bool(_SENTENCE.match(text))


def has_words(text: str) -> bool:
    return any(map(str.isalpha, text))
