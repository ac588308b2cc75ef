"""The entries of a file, with their places in its text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from ...text.message import Kind

# message: is translated.
# constant: is copied into a translation, as a number or an alias is.
# local: belongs to the source, as a note or a string that is not to be translated does.
Role = Literal["message", "constant", "local"]


@dataclass(eq=False, slots=True)
class Node:
    """An entry. One with `children` is a group or a list, and any other is a leaf.

    `start` and `end` take in its key and its own comment, and end at the separator if one follows.
    """

    name: str
    start: int
    end: int
    # Where a leaf's text is spelled. For a group, where its entries may begin.
    value: tuple[int, int]
    text: str | None = None  # A leaf's string, as the program gets it.
    role: Role = "constant"
    children: "list[Node] | None" = None
    separator: str = ""  # Between its children.
    is_list: bool = False  # Its children are known by their numbers, so none can be left out.
    is_open: bool = False  # Entries can be added at `value` though it has none.
    is_whole: bool = False  # What surrounds its text depends on it, and is replaced with it.
    is_draft: bool | None = None
    tags: dict[str, Kind] = field(default_factory=dict)  # Markup in `text` that is the file's own.
    key: str = ""  # Unique among the file's leaves, or among its groups.
    lead: int = 0  # Where the space and the comments before it begin.
    original: "Node | None" = None  # What it is made from, if it is not read from the file.

    @property
    def identity(self) -> tuple[str, bool, bool]:
        """What it shares with its twin in a translation."""
        return self.key, self.children is None, self.is_list

    def leaves(self) -> "Iterator[Node]":
        if self.children is None:
            yield self
        for child in self.children or ():
            yield from child.leaves()


def string(name: str, start: int, end: int, value: tuple[int, int], text: str) -> Node:
    """A leaf that is a message, unless it is blank."""
    return Node(name, start, end, value, text, "message" if text.strip() else "constant")


def flat(entries: list[Node], text: str) -> Node:
    """The root of a file that has no groups."""
    at = 0 if entries else len(text.rstrip())
    return Node("", 0, len(text), (at, at), children=entries, is_open=True)
