"""The tree of a keyed file's entries, with their offsets in the text."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from ...text.message import Kind

# message: is translated.
# constant: is copied into a translation unchanged, such as a number or an alias.
# local: stays in the source file only, such as a note or an untranslatable string.
Role = Literal["message", "constant", "local"]


@dataclass(eq=False, slots=True)
class Node:
    """An entry: a group or a list if it has `children`, and otherwise a leaf.

    `start` and `end` include the key and the entry's own comment, and stop before any separator.
    """

    name: str
    start: int
    end: int
    # The offsets of a leaf's raw value. For a group, where its entries may begin.
    value: tuple[int, int]
    text: str | None = None  # A leaf's unescaped string.
    role: Role = "constant"
    children: "list[Node] | None" = None
    separator: str = ""  # What goes between the children.
    is_list: bool = False  # Children are identified by index, so none can be left out.
    accepts_entries: bool = False  # Entries can be inserted at `value` even if the group is empty.
    replace_whole: bool = False  # A new value replaces the whole entry, whose syntax depends on it.
    is_draft: bool | None = None
    tags: dict[str, Kind] = field(default_factory=dict)  # XML markup in `text`, not to be escaped.
    key: str = ""  # Unique among the file's leaves, or among its groups.
    gap_start: int = 0  # Where the whitespace and comments before the entry begin.
    original: "Node | None" = None  # The node that this was derived from, if it was not parsed.

    @property
    def identity(self) -> tuple[str, bool, bool]:
        """Equal for a source node and the corresponding node of a translation."""
        return self.key, self.children is None, self.is_list

    def as_leaf(self, value: "Node") -> "Node":
        """This group as one entry, which has the value of a leaf inside it."""
        return replace(value, name=self.name, start=self.start, end=self.end)

    def leaves(self) -> "Iterator[Node]":
        if self.children is None:
            yield self
        for child in self.children or ():
            yield from child.leaves()

    def groups(self) -> "Iterator[Node]":
        for child in self.children or ():
            if child.children is not None:
                yield from (child, *child.groups())


def string_leaf(name: str, start: int, end: int, value: tuple[int, int], text: str) -> Node:
    """A leaf that is a message, unless it is blank."""
    return Node(name, start, end, value, text, "message" if text.strip() else "constant")


def flat_root(entries: list[Node], text: str) -> Node:
    """The root of a file that has no groups."""
    offset = 0 if entries else len(text.rstrip())
    return Node("", 0, len(text), (offset, offset), children=entries, accepts_entries=True)
