"""What GitHub and site generators read as syntax inside a block, though CommonMark takes it for text."""

import re
from collections.abc import Iterator, Mapping, Sequence

from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from .dialects import WITH_JSX
from .pieces import Piece, prose
from .tags import TAG, read_attributes, read_tag
from .templates import BRACES, ENCLOSED, TEMPLATE, template_piece

Abbreviations = Mapping[str, Sequence[str]]  # By their first words.

_ATTRIBUTES = r"\{(?:[ ]?[\#:.]|[ ]?[\w-]++=)[^{}\n]*+\}"
# These are copied whole. A `word` has a part in its sentence, and an `aside` has none.
_ATOMS = re.compile(
    rf"""(?P<break>\A\[[ xX]\](?=\s) | ~>(?=[^{{}}~]*+~~\}}))
    | (?P<enclosed>{ENCLOSED})
    | (?P<template>{TEMPLATE})
    | (?P<tag>{TAG})
    | (?P<attributes>{_ATTRIBUTES} | \\\{{\#[^\s{{}}]++\}}$ | \{{/\*[ ]?\#[^\s{{}}]++[ ]?\*/\}})
    | (?P<note>\[\^[^\s\[\]]++\])
    | (?P<icon>(?<![A-Za-z0-9]):(?:[a-z][a-z0-9_-]*+|[-+]1|100):)
    | (?P<aside>%%[^%]++%% | (?<=\s)\^[\w-]++\Z)
    | (?P<word>(?<![A-Za-z0-9])\$(?!\s)(?:[^$`]|(?<=\\)\$)++(?<!\s)\$(?![A-Za-z0-9]) | \$`[^`]++`\$
        | !\[\[[^\[\]\n]++\]\] | \[\[[^\[\]|\n]++\]\] | \[-?@[^\[\]]++\] | \[[\w.`]++\]\[\]
        | \{{[\w:-]++\}}`[^`]++`
        | (?<![A-Za-z0-9+])\+\+(?:[\w-]++|"[^"+]++")(?:\+(?:[\w-]++|"[^"+]++"))*+\+\+)
    | (?<=[A-Za-z0-9])(?P<script>(?:(?P<sign>[~^])[A-Za-z0-9+-]++(?P=sign)[A-Za-z0-9]*+)++)
    | (?:(?<=http)|(?<=https))(?P<url>://(?=\w)(?:(?![<>`\[\]\\])[!-~]|\w)++)""",
    re.S | re.X,
)
_OWN_ATOMS = {
    **dict.fromkeys(WITH_JSX, re.compile(rf"(?!\{{/\* ?#|\{{#)(?P<expression>{BRACES})", re.S)),
    # It takes even `$5到$10` for mathematics, and `(1)` marks an annotation.
    "mkdocs": re.compile(r"(?P<word>\$(?!\s)(?:[^$`]|(?<=\\)\$)++(?<!\s)\$)|(?P<aside>\(\d++\))"),
}
_WORD_END = re.compile(r"[A-Za-z0-9]{1,40}\Z")


def _pair(opener: str, closer: str, stops: str) -> re.Pattern[str]:
    inside = rf"(?:`[^`]*+`|\\.|\[[^\[\]]*+\]|(?!{closer})[^`{stops}])++"
    return re.compile(rf"({opener})({inside})({closer})", re.S)


# These go around prose. Each is named for the element that it stands for.
_PAIRS = [
    ("mark", _pair(r"(?<![A-Za-z0-9=])==(?![\s=])", r"(?<!\s)==(?![A-Za-z0-9=])", "=")),
    ("ins", _pair(r"(?<![A-Za-z0-9^])\^\^(?![\s^])", r"(?<!\s)\^\^(?![A-Za-z0-9^])", r"\^")),
    ("note", _pair(r"\^\[", r"\]", r"\[\]")),
    ("note", _pair(r"\{>>", r"<<\}", "{}")),
    ("span", _pair(r"\{(?:\+\+|--|==|~~)", r"(?:\+\+|--|==|~~)\}", "{}")),
    ("span", _pair(r"\[\[[^\[\]|\n]++\|", r"\]\]", r"\[\]")),
    ("span", _pair(r"\[", rf"\]{_ATTRIBUTES}", r"\[\]")),
    # A plugin or an included file may define a label that this page does not.
    ("span", _pair(r"(?<![A-Za-z0-9\]])\[", r"\]\[\w[\w .:/#-]*+\](?![\[(])", r"\[\]<*")),
]
_ADDRESS = re.compile(r"(?<![\w.+-])(?:www\.\w[!-;=-~]*+|[\w.+-]++@[\w-]++(?:\.[\w-]++)+)", re.A)
WORD = re.compile(r"\w+")


def extension_rule(state: StateInline, silent: bool) -> bool:
    sign = state.src[state.pos]
    # While a link's text is measured, whatever begins with a bracket would pass for a link in it.
    if sign not in "([:!{$\\<^=+~%" or (silent and sign == "["):
        return False
    return _read_pair(state, silent) or _read_atom(state, silent)


def _read_pair(state: StateInline, silent: bool) -> bool:
    for name, pattern in _PAIRS:
        if match := pattern.match(state.src, state.pos, state.posMax):
            if not silent:
                state.push("pair_open", name, 1).markup = match[1]
                end, (state.pos, state.posMax) = state.posMax, match.span(2)
                state.md.inline.tokenize(state)
                state.posMax = end
                state.push("pair_close", name, -1).markup = match[3]
            state.pos = match.end()
            return True
    return False


def _read_atom(state: StateInline, silent: bool) -> bool:
    own, place = _OWN_ATOMS.get(state.env["dialect"]), (state.src, state.pos, state.posMax)
    match = (own and own.match(*place)) or _ATOMS.match(*place)
    if not match:
        return False
    start, end = match.span()
    if match.lastgroup in ("url", "script"):  # These began in the text that is already read.
        word = None if silent else _WORD_END.search(state.pending[-40:])
        if not word:
            return False
        length = len(word[0])
        if match.lastgroup == "url":
            length, end = min(length, 4 + word[0].endswith("s")), start + _url_length(match[0])
        state.pending, start = state.pending[:-length], start - length
    if not silent:
        token = state.push("extension", "", 0)
        token.content, token.info = state.src[start:end], match.lastgroup or ""
    state.pos = end
    return True


def _url_length(url: str) -> int:
    """Less the punctuation of its sentence, by GitHub's rule."""
    end, unopened = len(url), url.count(")") - url.count("(")
    while url[end - 1] in "?!.,:;*_~'\"" or (url[end - 1] == ")" and unopened > 0):
        unopened -= url[end - 1] == ")"
        end -= 1
    return end


def text_pieces(text: str, start: int, end: int, abbreviations: Abbreviations) -> Iterator[Piece]:
    """GitHub makes links of bare addresses."""
    for match in _ADDRESS.finditer(text, start, end):
        yield from _words(text, start, match.start(), abbreviations)
        start = match.start() + _url_length(match[0])
        address = text[match.start() : start]
        yield Piece("placeholder", match.start(), start, address, "a", is_address=True)
    yield from _words(text, start, end, abbreviations)


def _words(text: str, start: int, end: int, abbreviations: Abbreviations) -> Iterator[Piece]:
    """An abbreviation keeps its tooltip only as long as it is spelled the same."""
    for word in WORD.finditer(text, start, end) if abbreviations else ():
        at = word.start()
        for term in abbreviations.get(word[0], ()):
            stop = at + len(term)
            if at >= start and text.startswith(term, at, end) and not WORD.match(text, stop, end):
                yield from prose(text[start:at], start)
                yield Piece("placeholder", at, stop, term, shown=term, needs_space=True)
                start = stop
    yield from prose(text[start:end], start)


def extension_piece(text: str, at: int, token: Token) -> Piece:
    end, kind = at + len(token.content), token.info
    if kind == "template":
        return template_piece(text, at, end)
    if kind == "tag":
        return read_tag(text, at, end)
    if kind == "break":
        return Piece("break", at, end)
    piece = Piece("placeholder", at, end, is_address=kind == "url", is_program=kind == "expression")
    piece.name = {"url": "a", "note": "a", "icon": kind, "attributes": kind}.get(kind, "")
    is_comment = token.content.startswith(("{/*", "{::"))
    piece.is_word = not is_comment and kind not in ("attributes", "note", "icon", "aside")
    piece.shown = token.content * (kind in ("url", "word", "script"))
    if kind == "attributes":
        piece.attributes, _ = read_attributes(text, at + 1, end - 1)
    return piece
