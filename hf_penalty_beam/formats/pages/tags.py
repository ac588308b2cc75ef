"""Cut HTML into pieces, as the HTML standard's tokenizer does.

`html.parser` does not say where an attribute is, and takes quadratic time on unfinished tags.
"""

import html
import re
from collections.abc import Iterator

from ...text.html_elements import CODE, PREFORMATTED, VOID
from .pieces import SPACE, Attribute, Piece, escape_piece, prose_pieces
from .templates import BRACES, DIRECTIVE, ENCLOSED, TEMPLATE, template_piece

_RAW_END = {
    name: re.compile(rf"</{name}(?=[{SPACE}/>])", re.I)
    for name in ("style", "title", "textarea", "xmp", "iframe", "noembed", "noframes")
}
_IN_SCRIPT = re.compile(rf"<!(?=--)|-->|</?script(?=[{SPACE}/>])", re.I)
# Template code inside a tag may contain quotes and `>`.
_TEMPLATE_CODE = rf"{TEMPLATE}|@\w++[ ]?\((?:[^()]|\([^()]*+\))*+\)"
_QUOTED = "|".join(rf"{q}(?:[^{q}{{<]++|{TEMPLATE}|[{{<])*+(?:{q}|\Z)" for q in "\"'")
_NAME = rf"[^{SPACE}/>][^{SPACE}/>={{<]*+"
_VALUE = rf"{_QUOTED}|{BRACES}|(?:{TEMPLATE}|[^{SPACE}>])*+"
_EQUALS = rf"[{SPACE}]*+=[{SPACE}]*+"
_ATTRIBUTE = re.compile(rf"{_TEMPLATE_CODE}|{BRACES}|({_NAME})(?:{_EQUALS}({_VALUE}))?", re.S)
_TAG_START = re.compile(rf"<(?P<slash>/?)(?P<name>[A-Za-z][^{SPACE}/>{{<]*+)?")
_GAP = re.compile(rf"[{SPACE}/]*+")
# Unclosed markup matches to the end of the text, which keeps the search linear.
_MARKUP = re.compile(
    rf"""(?P<tag></?(?:[A-Za-z]|\{{\{{)) | (?P<comment><!--(?:-?>|.*?(?:--!?>|\Z)))
    | (?P<enclosed>{ENCLOSED}) | (?P<template>{TEMPLATE}|(?-x:{DIRECTIVE}))
    | <\?php.*+ | <!\[CDATA\[.*?(?:\]\]>|\Z) | <[!?/][^>]*+>? | \{{\#(?:(?!\{{\#).)*?\#\}}""",
    re.S | re.X,
)
_ENTITY_OR_TEMPLATE = re.compile(
    rf"&(?:#\d{{1,9}}|#[xX][\da-fA-F]{{1,8}}|[A-Za-z]\w*+);?|{TEMPLATE}|{DIRECTIVE}", re.S
)
# In Markdown a tag must be well formed, as HTML, JSX or Vue. Anything else is text.
_MARKDOWN_NAME = r"[A-Za-z_:@\#][\w.:\[\]-]*+"
_MARKDOWN_VALUE = rf"""{TEMPLATE}|{BRACES}|"(?:[^"{{]++|{TEMPLATE}|\{{)*+"|'[^']*+'|[^\s"'=<>`]++"""
TAG = (
    rf"</?>|</[A-Za-z][\w.-]*+\s*+>|<[A-Za-z][\w.-]*+(?=[\s/>])"
    rf"(?:\s*+(?:{TEMPLATE}|{BRACES}|{_MARKDOWN_NAME}(?:\s*+=\s*+(?:{_MARKDOWN_VALUE}))?))*+\s*+/?>"
)


def read_html(text: str, at: int = 0, in_markdown: bool = False) -> Iterator[Piece]:
    is_xml = text.startswith("<?xml")
    while match := _MARKUP.search(text, at):
        yield from read_text(text, at, match.start())
        piece = _piece(match, len(text), in_markdown)
        # Browsers ignore the slash in `<script/>`.
        if piece.name in ("script", "style") and piece.kind == "placeholder" and not is_xml:
            piece.kind = "open"
        yield piece
        at = piece.end
        if piece.kind == "open" and (piece.name == "script" or piece.name in _RAW_END):
            end = _raw_end(text, at, piece.name)
            if piece.name == "title":
                yield from read_text(text, at, end)
            at = end
    yield from read_text(text, at, len(text))


def read_tag(text: str, start: int, end: int) -> Piece:
    """The piece for a tag or a comment that Markdown's parser found."""
    match = _MARKUP.match(text, start, end)
    piece = match and _piece(match, end, in_markdown=True)
    return piece if piece and piece.end == end else Piece("break", start, end)


def read_text(text: str, start: int, end: int) -> Iterator[Piece]:
    """The pieces of text between tags or in an attribute, which may have entities and templates."""
    for match in _ENTITY_OR_TEMPLATE.finditer(text, start, end):
        yield from prose_pieces(text[start : match.start()], start)
        if match[0].startswith("&"):
            yield escape_piece(html.unescape(match[0]), *match.span())
        else:
            yield template_piece(text, *match.span())
        start = match.end()
    yield from prose_pieces(text[start:end], start)


def read_attributes(text: str, at: int, end: int) -> tuple[dict[str, Attribute], int]:
    """Read attributes up to `end` or a `>`. Return them, and where the last one ends."""
    attributes: dict[str, Attribute] = {}
    while (gap := _GAP.match(text, at, end)) and (found := _ATTRIBUTE.match(text, gap.end(), end)):
        at, value = found.end(), found[2] or ""
        start = at - len(value)
        value = value[1:-1] if value.startswith(("'", '"')) else value
        if found[1]:
            attributes.setdefault(found[1].lower(), Attribute(start, at, value))
    return attributes, at


def _piece(match: re.Match[str], limit: int, in_markdown: bool) -> Piece:
    if match["tag"]:
        return _tag(match.string, match.start(), limit, in_markdown)
    if match["template"]:
        return template_piece(match.string, *match.span())
    if match["comment"] or match["enclosed"]:
        return Piece("placeholder", *match.span(), is_word=not match["comment"])
    return Piece("break", *match.span())


def _tag(text: str, start: int, limit: int, in_markdown: bool) -> Piece:
    opening = _TAG_START.match(text, start)
    assert opening
    attributes, last = read_attributes(text, opening.end(), limit)
    end = text.find(">", last, limit) + 1
    if not end:
        return Piece("break", start, limit)
    written = opening["name"] or ""  # Empty if a template supplies the name.
    name = written.lower()
    # `<Link>` is a component, not HTML's `<link>`. But `<Code>` and `<Pre>` still hold code.
    if in_markdown and re.match("[A-Z].*[a-z]", written) and name not in CODE | PREFORMATTED:
        name = written
    if name == "wbr" and text[start - 1 : start].isalpha() and text[end : end + 1].islower():
        return Piece("text", start, end)
    piece = Piece("open", start, end, name=name, attributes=attributes, is_word=False)
    if name in ("br", "hr"):
        piece.kind = "break"
    elif opening["slash"]:
        piece.kind = "close"
    elif name in VOID or text.endswith("/>", last, end):
        piece.kind = "placeholder"
    return piece


def _raw_end(text: str, start: int, name: str) -> int:
    """Where the content of a raw-text element, such as `<style>` or `<script>`, ends."""
    if name != "script":
        found = _RAW_END[name].search(text, start)
        return found.start() if found else len(text)
    # Inside `<!-- -->`, a script may write another script, whose end tag does not end this one.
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
