"""Marks: the ranges of a message that are not plain prose, and how they are nested and merged."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

import regex

from .edits import Edit
from .message import Code

# placeholder: the model reads a short name in its place.
# decoration: a placeholder with no grammatical role, so it is left out at a sentence's edge.
# open, close: the model reads nothing. The pair goes around the translation of its words.
# break: stays where it is, between segments.
# space: the model reads a space, as for a line break in the middle of a sentence.
# letter: an entity or an escape. The model reads the character that it spells.
# key: the sign before a menu's access key.
Role = Literal["placeholder", "decoration", "open", "close", "break", "space", "letter", "key"]
PLACEHOLDER_ROLES = ("placeholder", "decoration")
# These overwrite a mark while the rest is scanned: `WALL` a break, and `BLANK` any other.
# No later mark may reach across a `WALL`.
BLANK, WALL = "\0", "\1"
_OUTLINES = {"placeholder": "X", "decoration": "X", "space": " "}
_MAX_DEPTH = 512
compiled = cache(regex.compile)  # For patterns that many runs never need.
LETTER = regex.compile(r"\p{L}")
# A word's characters. Not `\w`, since Chinese puts no space between its own words and a name.
WORD = r"\p{Latin}0-9_"


class Mark(NamedTuple):
    """A range of a message that the model does not read as it is written."""

    start: int
    end: int
    role: Role = "placeholder"
    partner: int = -1  # Where the other mark of a pair starts.
    reading: str = ""  # What the model reads for a "letter".
    ordered: bool = False  # Whether it must keep its order relative to other ordered marks.
    branches: tuple[tuple[int, int], ...] = ()  # Plural or select forms, as offsets from `start`.
    in_plural: bool = False  # Whether `#` stands for the count in `branches`.
    words: tuple[Edit, ...] = ()  # Glossary terms to write into it, as offsets from `start`.
    is_code: bool = False  # Whether it has no delimiters, and only looks like code or a setting.
    in_doubt: bool = False  # Whether it may well be prose, so that the translation is flagged.


class PlacedMark(NamedTuple):
    """A mark of a segment's source, with the range of the segment's text that stands for it."""

    mark: Mark
    start: int
    end: int
    # Whether the placeholder touched a word, so that a space was added beside its name.
    joined_left: bool = False
    joined_right: bool = False


def mark_of(match: regex.Match[str], role: Role = "placeholder", ordered: bool = False) -> Mark:
    return Mark(match.start(), match.end(), role, ordered=ordered)


@dataclass(frozen=True, eq=False)
class PatternFinder:
    """Marks each match of a pattern, which is compiled when a text first needs it."""

    pattern: str
    role: Role = "placeholder"
    ordered: bool = False
    hint: str = ""  # A quicker pattern, which is found in every text that has a match.

    def __call__(self, text: str) -> list[Mark]:
        if self.hint and not compiled(self.hint).search(text):
            return []
        matches = compiled(self.pattern).finditer(text)
        return [mark_of(match, self.role, self.ordered) for match in matches if match[0]]


def pair(opening: Sequence[int], closing: Sequence[int]) -> list[Mark]:
    """The two marks of a pair of tags, from their (start, end) ranges."""
    return [
        Mark(opening[0], opening[1], "open", closing[0]),
        Mark(closing[0], closing[1], "close", opening[0]),
    ]


def from_codes(codes: Iterable[Code]) -> list[Mark]:
    """The marks for a document's codes. A tag without a partner is an ordered placeholder."""
    marks, opened = [], []
    for start, end, kind in codes:
        if kind == "open":
            opened.append((start, end))
        elif kind == "close" and opened:
            marks += pair(opened.pop(), (start, end))
        elif kind in ("break", "doubtful"):
            marks.append(Mark(start, end, "break", in_doubt=kind == "doubtful"))
        else:
            marks.append(Mark(start, end, ordered=kind != "placeholder"))
    return marks + [Mark(*span, ordered=True) for span in opened]


def overwrite(text: str, ranges: Iterable[tuple[int, int, str]]) -> str:
    """`text` with each range filled with its character, so that offsets stay as they are."""
    parts, done = [], 0
    for start, end, character in sorted(ranges):
        if end > done:
            parts += [text[done:start], character * (end - max(start, done))]
            done = end
    return "".join(parts) + text[done:]


def blank(text: str, marks: Iterable[Mark]) -> str:
    """`text` with each mark overwritten by `WALL`, by `BLANK`, or by the letter that it spells."""
    return overwrite(text, map(_blanked_range, marks)) if marks else text


def _blanked_range(mark: Mark) -> tuple[int, int, str]:
    filler = WALL if mark.role == "break" else mark.reading if mark.reading.isalpha() else BLANK
    return mark.start, mark.end, filler


def outline_of(prose: str, marks: Iterable[Mark]) -> str:
    """Blanked `prose` with each placeholder as `XXX`, and with the spaces that the model reads."""
    return overwrite(
        prose, [(m.start, m.end, _OUTLINES[m.role]) for m in marks if m.role in _OUTLINES]
    )


def outermost(marks: Iterable[Mark]) -> list[Mark]:
    """The marks in order, with overlapping ones merged into the first."""
    kept: list[Mark] = []
    for mark in sorted(marks, key=lambda mark: (mark.start, -mark.end)):
        if not kept or kept[-1].end <= mark.start:
            kept.append(mark)
            continue
        last = kept[-1]
        splits_pair = mark.partner >= 0 and not last.start <= mark.partner < last.end
        ordered = last.ordered or mark.ordered or splits_pair
        kept[-1] = last._replace(end=max(last.end, mark.end), ordered=ordered)
    return kept


def untangle(marks: list[Mark]) -> list[Mark]:
    """Pairs become ordered placeholders if they cross, nest too deep, or could swap two values."""
    opened, nested = list[int](), True
    for mark in marks:
        if mark.role == "open":
            opened.append(mark.start)
            nested = nested and len(opened) <= _MAX_DEPTH
        elif mark.role == "close":
            nested = nested and bool(opened) and opened.pop() == mark.partner
    ordered = [mark for mark in marks if mark.ordered]
    if nested and not opened and (len(ordered) < 2 or all(m.partner < 0 for m in ordered)):
        return marks
    return [m if m.partner < 0 else Mark(m.start, m.end, "decoration", ordered=True) for m in marks]


def merge(marks: list[Mark], prose: str) -> list[Mark]:
    """Make one placeholder of a pair without words, and of adjacent placeholders such as `%H:%M`."""
    merged: list[Mark] = []
    opened: list[int] = []  # Indices in `merged` of open pairs that have no word yet.
    done = 0
    for mark in marks:
        if opened and (mark.role in ("break", "letter") or LETTER.search(prose, done, mark.start)):
            opened.clear()
        done = mark.end
        if mark.role == "open":
            opened.append(len(merged))
        elif mark.role == "close" and opened:
            place = opened.pop()
            mark = _as_one_mark([*merged[place:], mark], prose)
            del merged[place:]
        last = merged[-1] if merged else None
        # Marks with branches stay separate: merging a long row of them takes quadratic time.
        if last and all(one.role in PLACEHOLDER_ROLES and not one.branches for one in (last, mark)):
            gap = prose[last.end : mark.start]
            if not gap.strip() or gap in tuple(":/-._"):
                mark = _as_one_mark([merged.pop(), mark], prose)
        elif mark.branches:
            opened.clear()
        merged.append(mark)
    return merged


def _as_one_mark(marks: list[Mark], prose: str) -> Mark:
    gaps = (prose[left.end : right.start] for left, right in pairwise(marks))
    has_content = any(mark.role == "placeholder" for mark in marks) or any(map(str.strip, gaps))
    role: Role = "placeholder" if has_content else "decoration"
    return Mark(marks[0].start, marks[-1].end, role, ordered=any(mark.ordered for mark in marks))
