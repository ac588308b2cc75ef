"""Cut HTML into pieces, as the HTML standard's tokenizer does.

`html.parser` does not say where an attribute is, and takes quadratic time on unfinished tags.
"""

import html
import re
from collections.abc import Iterator

from .pieces import SPACE, TEMPLATE, Attribute, Piece, escaped, names, prose

VOID = names("area base basefont br col embed frame hr img input link meta param source track wbr")
_RAW_END = {
    name: re.compile(rf"</{name}(?=[{SPACE}/>])", re.I)
    for name in ("style", "title", "textarea", "xmp", "iframe", "noembed", "noframes")
}
_IN_SCRIPT = re.compile(rf"<!(?=--)|-->|</?script(?=[{SPACE}/>])", re.I)
_NAME = rf"[^{SPACE}/>][^{SPACE}/>=]*+"
_VALUE = rf""""[^"]*+"?|'[^']*+'?|[^{SPACE}>]*+"""
_EQUALS = rf"[{SPACE}]*+=[{SPACE}]*+"
_ATTRIBUTE = re.compile(rf"({_NAME})(?:{_EQUALS}({_VALUE}))?")
# What is never finished runs to the end of the text, so nothing is searched twice.
_MARKUP = re.compile(
    rf"""<(?P<slash>/?)(?P<name>[A-Za-z][^{SPACE}/>]*+)
        (?P<attributes>(?:[{SPACE}/]*+{_NAME}(?:{_EQUALS}(?:{_VALUE}))?)*+)[{SPACE}/]*+(?P<end>>?)
    | (?P<comment><!--(?:-?>|.*?(?:--!?>|\Z)))
    | (?P<value><[?%]=.*?(?:[?%]>|\Z))
    | <\?php.*?(?:\?>|\Z) | <%(?:(?!<%).)*?%> | <!\[CDATA\[.*?(?:\]\]>|\Z) | <[!?/][^>]*+>?
    | (?P<template>{TEMPLATE}|\{{\#(?:(?!\{{\#).)*?\#\}})""",
    re.S | re.X,
)
_IN_TEXT = re.compile(rf"&(?:#\d{{1,9}}|#[xX][\da-fA-F]{{1,8}}|[A-Za-z]\w*+);?|{TEMPLATE}", re.S)


def read_html(text: str) -> Iterator[Piece]:
    at, is_xml = 0, text.startswith("<?xml")
    while match := _MARKUP.search(text, at):
        yield from read_text(text, at, match.start())
        yield (piece := _piece(match))
        at = piece.end
        # Browsers take no notice of the slash in `<script/>`.
        is_script = piece.name in ("script", "style") and not match["slash"] and not is_xml
        if is_script:
            piece.kind = "open"
        if piece.kind == "open" and (piece.name == "script" or piece.name in _RAW_END):
            end = _raw_end(text, at, piece.name)
            yield from read_text(text, at, end) if piece.name == "title" else ()
            at = end
    yield from read_text(text, at, len(text))


def read_tag(text: str, start: int, end: int) -> Piece:
    """A tag or a comment that another parser has found."""
    match = _MARKUP.match(text, start, end)
    return _piece(match) if match and match.end() == end else Piece("break", start, end)


def read_text(text: str, start: int, end: int) -> Iterator[Piece]:
    """Text with entities, between tags or in an attribute."""
    for match in _IN_TEXT.finditer(text, start, end):
        yield from prose(text[start : match.start()], start)
        if match[0].startswith("&"):
            yield escaped(html.unescape(match[0]), *match.span())
        else:
            yield template(match)
        start = match.end()
    yield from prose(text[start:end], start)


def template(match: re.Match[str]) -> Piece:
    """A value may move in its sentence. A statement, such as `{% if %}` or `{{/if}}`, may not."""
    is_value = match[0].startswith("{{") and not re.match(
        r"..\W?([#/^<>!%]|else\b|end\b)", match[0]
    )
    return Piece("placeholder" if is_value else "break", *match.span())


def _piece(match: re.Match[str]) -> Piece:
    if match["template"]:
        return template(match)
    if match["comment"] or match["value"]:
        return Piece("placeholder", *match.span(), is_word=not match["comment"])
    if not match["end"]:
        return Piece("break", *match.span())
    piece = Piece("open", *match.span(), name=match["name"].lower(), is_word=False)
    for found in _ATTRIBUTE.finditer(match.string, *match.span("attributes")):
        start, end = found.span(2) if found[2] is not None else (found.end(), found.end())
        value = found[2] or ""
        value = value[1:-1] if value.startswith(("'", '"')) else value
        piece.attributes.setdefault(found[1].lower(), Attribute(start, end, value))
    if piece.name in ("br", "hr"):
        piece.kind = "break"
    elif match["slash"]:
        piece.kind = "close"
    elif piece.name in VOID or match.string.endswith("/>", match.end("attributes"), piece.end):
        piece.kind = "placeholder"
    return piece


def _raw_end(text: str, start: int, name: str) -> int:
    """Where the content ends, of an element that holds no tags."""
    if name != "script":
        found = _RAW_END[name].search(text, start)
        return found.start() if found else len(text)
    # A script in `<!-- -->` may write a script, whose end tag is not its own.
    in_comment = in_inner_script = False
    for match in _IN_SCRIPT.finditer(text, start):
        if match[0] == "<!":
            in_comment = True
        elif match[0] == "-->":
            in_comment = in_inner_script = False
        elif match[0][1] != "/":
            in_inner_script = in_comment
        elif in_inner_script:
            in_inner_script = False
        else:
            return match.start()
    return len(text)
