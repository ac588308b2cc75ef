"""What GitHub and site generators read as syntax, though CommonMark takes it for text.

Task boxes, alerts, footnote marks, emoji, mathematics, template tags and bare addresses.
"""

import re
from collections.abc import Iterator

from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from .pieces import TEMPLATE, Piece, prose
from .tags import template

_TEMPLATE = re.compile(TEMPLATE, re.S)
_EXTENSIONS = re.compile(
    rf"""(?P<line>\A\[[ xX]\](?=\s) | ^(?:\[![A-Za-z]+\](?![(\[])|:::|!!![ ])[^\n]*)
    | (?P<template>{TEMPLATE})
    | (?P<note>\[\^[^\s\[\]]++\](?!\() | \{{[ ]?[\#:.][^{{}}\n]*+\}} | (?<![A-Za-z0-9]):[a-z][a-z0-9_]*+:)
    | \$\$[^$]++\$\$ | (?<![A-Za-z0-9])\$(?![\s\d])[^$\n`]++(?<!\s)\$(?![A-Za-z0-9]) | \$`[^`]++`\$
    | (?:(?<=http)|(?<=https))(?P<url>://(?=\w)(?:(?![<>`\[\]\\])[!-~]|\w)++)""",
    re.M | re.S | re.X,
)
_ADDRESS = re.compile(r"(?<![\w.+-])(?:www\.\w[!-;=-~]*+|[\w.+-]++@[\w-]++(?:\.[\w-]++)+)", re.A)


def mask_templates(text: str) -> str:
    """Hide the spaces in `[a]({{ url }})`, which is a link once its template is filled."""
    return _TEMPLATE.sub(lambda tag: tag[0] if "`" in tag[0] else tag[0].replace(" ", "\x01"), text)


def extension_rule(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "[:!{$":
        return False
    match = _EXTENSIONS.match(state.src, state.pos, state.posMax)
    if not match or (silent and (match["note"] or match["line"])):
        return False
    start, end = match.span()
    if match["url"]:
        scheme = "https" if state.src[start - 1] == "s" else "http"
        if silent or not state.pending.endswith(scheme):
            return False
        state.pending = state.pending.removesuffix(scheme)
        start, end = start - len(scheme), start + _url_length(match[0])
    if not silent:
        token = state.push("extension", "", 0)
        token.content, token.info = state.src[start:end], match.lastgroup or "math"
    state.pos = end
    return True


def _url_length(url: str) -> int:
    """Less the punctuation of its sentence, by GitHub's rule."""
    end, unopened = len(url), url.count(")") - url.count("(")
    while url[end - 1] in "?!.,:;*_~'\"" or (url[end - 1] == ")" and unopened > 0):
        unopened -= url[end - 1] == ")"
        end -= 1
    return end


def text_pieces(text: str, start: int, end: int) -> Iterator[Piece]:
    """GitHub makes links of bare addresses."""
    for match in _ADDRESS.finditer(text, start, end):
        yield from prose(text[start : match.start()], start)
        start = match.start() + _url_length(match[0])
        address = text[match.start() : start]
        yield Piece("placeholder", match.start(), start, address, "a", is_address=True)
    yield from prose(text[start:end], start)


def extension_piece(text: str, at: int, token: Token) -> Piece:
    end = at + len(token.content)
    if token.info == "template" and (match := _TEMPLATE.match(text, at)):
        return template(match)
    if token.info == "line":
        return Piece("break", at, end)
    if token.info == "url":
        return Piece("placeholder", at, end, name="a", is_address=True)
    name = "a" if token.content.startswith("[^") else ""
    return Piece("placeholder", at, end, name=name, is_word=token.info != "note")
