"""Set emphasis marks and bare addresses where they will be read as such.

A mark must touch its text, and may not stand between punctuation inside and a letter outside.
Chinese, which has no spaces, often puts it there: `**警告：**不要`.
"""

from typing import Literal, NamedTuple

import regex

from .pieces import Piece

Spacing = Literal["needed", "words", "all"]

_LETTER = regex.compile(r"[^\s\p{P}\p{S}]")
_AFTER_ADDRESS = regex.compile(r"""[?!.,:;)'"]*+(\s)?""")
_MARKS = regex.compile(r"[\s\p{P}\p{S}]*")


class Line(NamedTuple):
    """`codes[i]` stands between `texts[i]` and `texts[i + 1]`."""

    texts: list[str]
    codes: list[Piece]

    def mirrored(self) -> "Line":
        return Line([text[::-1] for text in reversed(self.texts)], self.codes[::-1])


def is_emphasis(code: Piece) -> bool:
    return (
        code.is_markdown
        and code.name in ("em", "strong", "s", "mark", "ins")
        and code.kind != "break"
    )


def arrange(line: Line, spacing: Spacing) -> Line:
    """Move white space and punctuation out of emphasis, or else set it apart with a space."""
    line = Line(list(line.texts), line.codes)
    _set_addresses_apart(line)
    line = _arrange_side(line, "open", spacing)
    return _arrange_side(line.mirrored(), "close", spacing).mirrored()


def marks(line: Line, source: str, alternate: bool) -> dict[Piece, str]:
    """The source's marks, but `*` where `_` would touch a word, or by turns if they `alternate`."""
    texts, codes = line
    places = {code: at for at, code in enumerate(codes)}
    chosen: dict[Piece, str] = {}
    stack = ["_"]
    for at, code in enumerate(codes):
        if not is_emphasis(code) or code.partner is None:
            continue
        if code.kind == "close":
            chosen[code] = stack.pop()
            continue
        mark = source[code.start : code.end]
        outside = texts[at][-1:] + texts[places[code.partner] + 1][:1]
        if code.name in ("em", "strong") and alternate:
            mark = ("_" if stack[-1][0] == "*" else "*") * len(mark)
        elif _LETTER.search(outside):
            mark = mark.replace("_", "*")
        chosen[code] = mark
        stack.append(mark)
    return chosen


def _arrange_side(line: Line, kind: str, spacing: Spacing) -> Line:
    """Written for opening marks. Closing marks are opening marks in a mirror."""
    texts, codes = line
    first = 0
    for at, code in enumerate(codes):
        if (spacing != "needed" or code.needs_space) and code.kind in (kind, "placeholder"):
            _set_apart(line, at, kind, spacing)
        if not (is_emphasis(code) and code.kind == kind):
            first = at + 1
            continue
        following, inside = codes[at + 1], texts[at + 1]
        if not inside and is_emphasis(following) and following.kind == kind:
            continue  # Marks in a row are read as one.
        kept = inside.lstrip()
        if kept == inside and _LETTER.match(texts[first][-1:]) and not _LETTER.match(inside):
            kept = inside[_MARKS.match(inside).end() :]
            if not kept:
                kept, texts[first] = inside, texts[first] + " "
        texts[first] += inside[: len(inside) - len(kept)]
        texts[at + 1], first = kept, at + 1
    return line


def _set_addresses_apart(line: Line) -> None:
    """GitHub reads an address from one space to the next, less the punctuation at its end."""
    texts, codes = line
    for at, code in enumerate(codes):
        if not code.is_address:
            continue
        if texts[at][-1:].strip(" (") or (
            not texts[at] and at and _takes_room(codes[at - 1], "open")
        ):
            texts[at] += " "
        after = _AFTER_ADDRESS.match(texts[at + 1])
        goes_on = at + 1 < len(codes) and _takes_room(codes[at + 1], "close")
        if not after[1] and (after.end() < len(texts[at + 1]) or goes_on):
            texts[at + 1] = " " + texts[at + 1]


def _takes_room(neighbour: Piece, enclosing: str) -> bool:
    return neighbour.kind not in (enclosing, "space", "break")


def _set_apart(line: Line, at: int, kind: str, spacing: Spacing) -> None:
    texts, codes = line
    if texts[at]:
        touches = _LETTER.match(texts[at][-1]) or (spacing == "all" and not texts[at][-1].isspace())
    else:
        touches = at > 0 and _takes_room(codes[at - 1], kind)
    texts[at] += " " * bool(touches)
