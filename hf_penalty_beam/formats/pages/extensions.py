"""Inline syntax that GitHub and site generators add to CommonMark."""

import re
from collections.abc import Iterator, Mapping, Sequence

from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from ...text.marks import Mark
from ...text.protecting import code_blocks
from .dialects import WITH_JSX
from .pieces import Piece, prose_pieces
from .tags import TAG, read_attributes, read_tag
from .templates import BRACES, ENCLOSED, TEMPLATE, template_piece

Abbreviations = Mapping[str, Sequence[str]]  # The abbreviations that start with each word.

_ATTRIBUTES = r"\{(?:[ ]?[\#:.]|[ ]?[\w-]++=)[^{}\n]*+\}"
# Syntax that is copied unchanged. A `word` is part of its sentence, and an `aside` is not.
# A `script` is a subscript or superscript, as in `H~2~O`.
_VERBATIM = re.compile(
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
        | \{{[\w:+-]++\}}`[^`]++`
        | (?<![A-Za-z0-9+])\+\+(?:[\w-]++|"[^"+]++")(?:\+(?:[\w-]++|"[^"+]++"))*+\+\+)
    | (?<=[A-Za-z0-9])(?P<script>(?:(?P<sign>[~^])[A-Za-z0-9+-]++(?P=sign)[A-Za-z0-9]*+)++)
    | (?:(?<=http)|(?<=https))(?P<url>://(?=\w)(?:(?![<>`\[\]\\])[!-~]|\w)++)""",
    re.S | re.X,
)
_VERBATIM_BY_DIALECT = {
    **dict.fromkeys(WITH_JSX, re.compile(rf"(?!\{{/\* ?#|\{{#)(?P<expression>{BRACES})", re.S)),
    # MkDocs reads even `$5到$10` as mathematics, and `(1)` as an annotation.
    "mkdocs": re.compile(r"(?P<word>\$(?!\s)(?:[^$`]|(?<=\\)\$)++(?<!\s)\$)|(?P<aside>\(\d++\))"),
}
_OWN_RULES = ("$", "\\", "<", "{{", "{%", "`")
_WORD_END = re.compile(r"[A-Za-z0-9]{1,40}\Z")


def _delimited(opener: str, closer: str, stops: str) -> re.Pattern[str]:
    inside = rf"(?:`[^`]*+`|\\.|\[[^\[\]]*+\]|(?!{closer})[^`{stops}])++"
    return re.compile(rf"({opener})({inside})({closer})", re.S)


# Delimiters around prose, each with the name of the element that it stands for.
_PAIRS = [
    ("mark", _delimited(r"(?<![A-Za-z0-9=])==(?![\s=])", r"(?<!\s)==(?![A-Za-z0-9=])", "=")),
    ("ins", _delimited(r"(?<![A-Za-z0-9^])\^\^(?![\s^])", r"(?<!\s)\^\^(?![A-Za-z0-9^])", r"\^")),
    ("note", _delimited(r"\^\[", r"\]", r"\[\]")),
    ("note", _delimited(r"\{>>", r"<<\}", "{}")),
    ("span", _delimited(r"\{(?:\+\+|--|==|~~)", r"(?:\+\+|--|==|~~)\}", "{}")),
    ("span", _delimited(r"\[\[[^\[\]|\n]++\|", r"\]\]", r"\[\]")),
    ("span", _delimited(r"\[", rf"\]{_ATTRIBUTES}", r"\[\]")),
    # A reference link whose label is not defined here: a plugin or an included file may define it.
    ("span", _delimited(r"(?<![A-Za-z0-9\]])\[", r"\]\[\w[\w .:/#-]*+\](?![\[(])", r"\[\]<*")),
]
_ADDRESS = re.compile(r"(?<![\w.+-])(?:www\.\w[!-;=-~]*+|[\w.+-]++@[\w-]++(?:\.[\w-]++)+)", re.A)
WORD = re.compile(r"\w+")


def extension_rule(state: StateInline, silent: bool) -> bool:
    character = state.src[state.pos]
    # `silent` is set while markdown-it scans a link's text, where `[` would count as a nested link.
    if character not in "([:!{$\\<^=+~%" or (silent and character == "["):
        return False
    return _read_pair(state, silent) or _read_verbatim(state, silent)


def unfenced_code(text: str) -> dict[int, Mark]:
    """The lines of a paragraph that are code, by their start. They must not be joined."""
    marks = code_blocks.find(text) if "\n" in text else []
    # Formulas, tags and templates have rules of their own.
    breaks = (mark for mark in marks if mark.role == "break")
    return {mark.start: mark for mark in breaks if not text.startswith(_OWN_RULES, mark.start)}


def unfenced_code_rule(state: StateInline, silent: bool) -> bool:
    code = state.env["code"].get(state.pos)
    if silent or not code or code.end > state.posMax:
        return False
    token = state.push("extension", "", 0)
    token.content = state.src[code.start : code.end]
    token.info, state.pos = "doubtful" if code.in_doubt else "break", code.end
    return True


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


def _read_verbatim(state: StateInline, silent: bool) -> bool:
    dialect_pattern = _VERBATIM_BY_DIALECT.get(state.env["dialect"])
    where = state.src, state.pos, state.posMax
    match = (dialect_pattern and dialect_pattern.match(*where)) or _VERBATIM.match(*where)
    if not match:
        return False
    start, end = match.span()
    if match.lastgroup in ("url", "script"):  # These start in the text before `state.pos`.
        word = None if silent else _WORD_END.search(state.pending[-40:])
        if not word:
            return False
        length = len(word[0])
        if match.lastgroup == "url":
            scheme = "https" if word[0].endswith("s") else "http"
            length, end = min(length, len(scheme)), start + _url_length(match[0])
        state.pending, start = state.pending[:-length], start - length
    if not silent:
        token = state.push("extension", "", 0)
        token.content, token.info = state.src[start:end], match.lastgroup or ""
    state.pos = end
    return True


def _url_length(url: str) -> int:
    """The length of `url` without its sentence's trailing punctuation, by GitHub's rule."""
    end, unopened = len(url), url.count(")") - url.count("(")
    while url[end - 1] in "?!.,:;*_~'\"" or (url[end - 1] == ")" and unopened > 0):
        if url[end - 1] == ")":
            unopened -= 1
        end -= 1
    return end


def text_pieces(text: str, start: int, end: int, abbreviations: Abbreviations) -> Iterator[Piece]:
    """The pieces of plain text. Bare URLs and emails, which GitHub links, become placeholders."""
    for match in _ADDRESS.finditer(text, start, end):
        yield from _prose_and_abbreviations(text, start, match.start(), abbreviations)
        start = match.start() + _url_length(match[0])
        address = text[match.start() : start]
        yield Piece("placeholder", match.start(), start, address, "a", is_bare_url=True)
    yield from _prose_and_abbreviations(text, start, end, abbreviations)


def _prose_and_abbreviations(
    text: str, start: int, end: int, abbreviations: Abbreviations
) -> Iterator[Piece]:
    """Abbreviations become placeholders, since a translated one would lose its tooltip."""
    for word in WORD.finditer(text, start, end) if abbreviations else ():
        at = word.start()
        for term in abbreviations.get(word[0], ()):
            stop = at + len(term)
            if at >= start and text.startswith(term, at, end) and not WORD.match(text, stop, end):
                yield from prose_pieces(text[start:at], start)
                yield Piece("placeholder", at, stop, term, visible_text=term, needs_space=True)
                start = stop
    yield from prose_pieces(text[start:end], start)


def extension_piece(text: str, at: int, token: Token) -> Piece:
    """The piece for a token from `extension_rule` that starts at `at`."""
    end, kind = at + len(token.content), token.info
    if kind == "template":
        return template_piece(text, at, end)
    if kind == "tag":
        return read_tag(text, at, end)
    if kind in ("break", "doubtful"):
        return Piece("break", at, end, name=kind)
    piece = Piece("placeholder", at, end)
    piece.is_bare_url, piece.is_template_code = kind == "url", kind == "expression"
    piece.name = {"url": "a", "note": "a", "icon": kind, "attributes": kind}.get(kind, "")
    is_comment = token.content.startswith(("{/*", "{::"))
    piece.is_word = not is_comment and kind not in ("attributes", "note", "icon", "aside")
    piece.visible_text = token.content if kind in ("url", "word", "script") else ""
    if kind == "attributes":
        piece.attributes, _ = read_attributes(text, at + 1, end - 1)
    return piece
