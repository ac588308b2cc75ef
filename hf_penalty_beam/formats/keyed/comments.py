"""Find the comments of a keyed file's entries, and move them from one entry to another."""

import re
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from ...text.edits import Edit
from .tree import Node

# The first group is a comment. What else a pattern matches, such as a quoted key, is skipped.
C_COMMENT = re.compile(r"""(?s)"(?:[^"\\]|\\.)*+"|(//[^\r\n]*|/\*.*?\*/)""")
YAML_COMMENT = re.compile(r"""(?<![^\s,{])(?:"(?:[^"\\]|\\.)*+"|'[^']*+')|(?<!\S)(#[^\r\n]*)""")
PROPERTIES_COMMENT = re.compile(r"(?<![^\r\n])[ \t\f]*([#!][^\r\n]*)")
XML_COMMENT = re.compile(r"(?s)(<!--.*?-->)")

_DELIMITERS = re.compile(r"\A(?:[#!]+|//+|/\*+|<!--)|(?:\*/|-->)\Z")
_BLANK_LINE = re.compile(r"(?>\r\n?|\n)[ \t]*[\r\n]")
_LINE_BREAK = re.compile(r"[\r\n]")
_REST_OF_LINE = re.compile(r"[ \t]*(?:\r\n?|\n|\Z)")


class Comment(NamedTuple):
    """A comment with its delimiters, and its offset in the file."""

    text: str
    start: int
    follows_value: bool

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def words(self) -> str:
        return " ".join(_DELIMITERS.sub("", self.text).split())


class Surroundings(NamedTuple):
    """A leaf, and the range of the file in which its comments may stand."""

    leaf: Node
    start: int
    end: int

    def comments(self, text: str, pattern: re.Pattern[str]) -> list[Comment]:
        start, end = self.leaf.value
        found = (*pattern.finditer(text, self.start, start), *pattern.finditer(text, end, self.end))
        return [Comment(each[1], each.start(1), each.start(1) >= end) for each in found if each[1]]

    def attached(self, text: str, pattern: re.Pattern[str]) -> list[Comment]:
        """Those on the entry's line, and those above it with no blank line between."""
        attached, below = list[Comment](), self.leaf.value[0]
        for comment in reversed(self.comments(text, pattern)):
            if not comment.follows_value:
                is_on_first_line = not _LINE_BREAK.search(text, self.start, comment.start)
                gap, below = text[comment.end : below], comment.start
                ends_earlier_line = self.start and is_on_first_line and _LINE_BREAK.search(gap)
                if ends_earlier_line or _BLANK_LINE.search(gap):
                    break
            attached.insert(0, comment)
        return attached


def surroundings(
    group: Node, kept: Set[str], start: int | None = None, end: int | None = None
) -> Iterator[Surroundings]:
    """Of each leaf. The comments around a group that is not `kept` go to its first and last."""
    children = group.children or []
    for child in children:
        first = start if start is not None and child is children[0] else child.gap_start
        last = end if end is not None and child is children[-1] else child.end
        if child.children is None:
            yield Surroundings(child, first, last)
        else:
            yield from surroundings(child, kept, *(() if child.key in kept else (first, last)))


def removal(text: str, comment: Comment) -> Edit:
    """An edit that deletes the comment, with its line if that has nothing else."""
    before, rest = _line_before(text, comment.start), _REST_OF_LINE.match(text, comment.end)
    if rest and not before.strip():
        return comment.start - len(before), rest.end(), ""
    return comment.start - len(before) + len(before.rstrip()), comment.end, ""


def insertions(text: str, leaf: Node, comments: Sequence[Comment], line_end: str) -> Iterator[Edit]:
    """Edits that add comments above an entry. One that ended a line does so again, if there is room."""
    has_comment = re.search(r"#|/[/*]|<!--", text[leaf.value[1] : leaf.end])
    is_one_line = not _LINE_BREAK.search(text, *leaf.value) and _REST_OF_LINE.match(text, leaf.end)
    before = _line_before(text, leaf.start)
    space, indent = " " if before[-1:].strip() else "", re.sub(r"\S", " ", before)
    for comment in comments:
        if comment is comments[-1] and comment.follows_value and is_one_line and not has_comment:
            yield leaf.end, leaf.end, f" {comment.text}"
        else:
            yield leaf.start, leaf.start, space + comment.text + line_end + indent


def _line_before(text: str, offset: int) -> str:
    return text[text.rfind("\n", 0, offset) + 1 : offset].rpartition("\r")[2]
