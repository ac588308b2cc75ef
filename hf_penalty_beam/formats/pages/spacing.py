"""Adjust the spacing around emphasis delimiters and bare URLs, so that Markdown recognises them.

A delimiter must touch its text, and must not have punctuation inside it and a letter outside.
That is common in Chinese, which has no spaces: `**警告：**不要`.
"""

from typing import Literal, NamedTuple

import regex

from .pieces import Piece

# Where to add spaces around codes: only where their syntax needs it, next to letters, or everywhere.
Spacing = Literal["needed", "words", "all"]

_EMPHASES = ("em", "strong", "s", "mark", "ins")
_LETTER = regex.compile(r"[^\s\p{P}\p{S}]")
_AFTER_ADDRESS = regex.compile(r"""[?!.,:;)'"]*+(\s)?""")
_SPACE_AND_PUNCTUATION = regex.compile(r"[\s\p{P}\p{S}]*")


class InlineSequence(NamedTuple):
    """A passage's translation. `codes[i]` stands between `texts[i]` and `texts[i + 1]`."""

    texts: list[str]
    codes: list[Piece]

    def mirrored(self) -> "InlineSequence":
        return InlineSequence([text[::-1] for text in reversed(self.texts)], self.codes[::-1])


def is_emphasis(code: Piece) -> bool:
    return code.is_markdown and code.name in _EMPHASES and code.kind != "break"


def fix_spacing(line: InlineSequence, spacing: Spacing) -> InlineSequence:
    """Move white space and punctuation out of emphasis or, failing that, add a space beside it."""
    line = InlineSequence(list(line.texts), line.codes)
    _space_bare_urls(line)
    line = _fix_side(line, "open", spacing)
    return _fix_side(line.mirrored(), "close", spacing).mirrored()


def emphasis_delimiters(line: InlineSequence, source: str, alternate: bool) -> dict[Piece, str]:
    """Each emphasis code's delimiter: the source's, but with `*` where `_` would touch a word.

    With `alternate`, nested emphasis takes `*` and `_` in turn.
    """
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
        delimiter = source[code.start : code.end]
        outside = texts[at][-1:] + texts[places[code.partner] + 1][:1]
        if code.name in ("em", "strong") and alternate:
            delimiter = ("_" if stack[-1][0] == "*" else "*") * len(delimiter)
        elif _LETTER.search(outside):
            delimiter = delimiter.replace("_", "*")
        chosen[code] = delimiter
        stack.append(delimiter)
    return chosen


def _fix_side(line: InlineSequence, kind: str, spacing: Spacing) -> InlineSequence:
    """Fix the opening delimiters. For the closing ones, call it on the mirrored line."""
    texts, codes = line
    first = 0
    for at, code in enumerate(codes):
        if (spacing != "needed" or code.needs_space) and code.kind in (kind, "placeholder"):
            _add_space_before(line, at, kind, spacing)
        if not (is_emphasis(code) and code.kind == kind):
            first = at + 1
            continue
        following, inside = codes[at + 1], texts[at + 1]
        if not inside and is_emphasis(following) and following.kind == kind:
            continue  # Adjacent delimiters are parsed as one run.
        kept = inside.lstrip()
        if kept == inside and _LETTER.match(texts[first][-1:]) and not _LETTER.match(inside):
            kept = inside[_SPACE_AND_PUNCTUATION.match(inside).end() :]
            if not kept:
                kept, texts[first] = inside, texts[first] + " "
        texts[first] += inside[: len(inside) - len(kept)]
        texts[at + 1], first = kept, at + 1
    return line


def _space_bare_urls(line: InlineSequence) -> None:
    """Add spaces around bare URLs: GitHub reads one from space to space, less trailing punctuation."""
    texts, codes = line
    for at, code in enumerate(codes):
        if not code.is_bare_url:
            continue
        if texts[at][-1:].strip(" (") or (not texts[at] and at and _touches(codes[at - 1], "open")):
            texts[at] += " "
        after = _AFTER_ADDRESS.match(texts[at + 1])
        touches_next = at + 1 < len(codes) and _touches(codes[at + 1], "close")
        if not after[1] and (after.end() < len(texts[at + 1]) or touches_next):
            texts[at + 1] = " " + texts[at + 1]


def _touches(neighbour: Piece, enclosing: str) -> bool:
    """Whether `neighbour` counts as touching, as layout and an `enclosing` tag do not."""
    return neighbour.kind not in (enclosing, "space", "break")


def _add_space_before(line: InlineSequence, at: int, kind: str, spacing: Spacing) -> None:
    texts, codes = line
    if texts[at]:
        touches = _LETTER.match(texts[at][-1]) or (spacing == "all" and not texts[at][-1].isspace())
    else:
        touches = at > 0 and _touches(codes[at - 1], kind)
    if touches:
        texts[at] += " "
