"""Parse Markdown with markdown-it, and find where in the source each inline token is."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin

from .pieces import SPACES, TEMPLATE, Piece, escaped, prose
from .tags import read_tag, template

MAX_DEPTH = 100

Rule = Callable[[StateInline, bool], bool]
References = dict[str, Any]

_TEMPLATE = re.compile(TEMPLATE, re.S)
_LINE_BREAK = re.compile(r"\\?[ ]*\n[ \t]*")
# What GitHub and the site generators read, though CommonMark takes it for text.
_EXTENSIONS = re.compile(
    rf"""(?P<line>\A\[[ xX]\](?=\s) | ^(?:\[![A-Za-z]+\](?![(\[])|:::|!!![ ])[^\n]*)
    | (?P<template>{TEMPLATE})
    | (?P<note>\[\^[^\s\[\]]++\](?!\() | \{{[ ]?[\#:.][^{{}}\n]*+\}} | (?<![A-Za-z0-9]):[a-z][a-z0-9_]*+:)
    | \$\$[^$]++\$\$ | (?<![A-Za-z0-9])\$(?![\s\d])[^$\n`]++(?<!\s)\$(?![A-Za-z0-9]) | \$`[^`]++`\$
    | (?:(?<=http)|(?<=https))(?P<url>://(?=\w)(?:(?![<>`\[\]\\])[!-~]|\w)++)""",
    re.M | re.S | re.X,
)
_ADDRESS = re.compile(r"(?<![\w.+-])(?:www\.\w[!-;=-~]*+|[\w.+-]++@[\w-]++(?:\.[\w-]++)+)", re.A)


class Title(NamedTuple):
    """Of a link or an image. It ends, with its quote, at or just before `end`."""

    owner: Piece
    end: int
    text: str


class Image(NamedTuple):
    owner: Piece
    description: list[Piece]


class Inline(NamedTuple):
    pieces: list[Piece]
    titles: list[Title]
    images: list[Image]


class _Parser(MarkdownIt):
    """Nothing is rendered, so every address is a link, as it is written."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


@cache
def parser() -> MarkdownIt:
    """`parse` gives blocks only. `read_inline` reads their content."""
    options = {
        "maxNesting": MAX_DEPTH,
        "store_labels": True,
        "inline_definitions": True,
        "strikethrough_single_tilde": True,
    }
    md = _Parser("commonmark", options).enable(["table", "strikethrough"])
    md.use(footnote_plugin, inline=False, move_to_end=False).disable("footnote_ref")
    md.core.ruler.disable(["inline", "text_join"])
    md.inline.ruler.before("text", "extension", _extension)
    md.inline.ruler.at("backticks", _noting_end(rules_inline.backtick))
    md.inline.ruler.at("link", _noting_end(rules_inline.link))
    md.inline.ruler.at("image", _noting_end(rules_inline.image))
    md.inline.ruler.at("autolink", _noting_end(rules_inline.autolink))
    return md


def read_inline(text: str, references: References) -> Inline:
    # `[a]({{ url }})` is a link once its template is filled.
    masked = _TEMPLATE.sub(lambda match: match[0].replace(" ", "\x01"), text)
    tokens = parser().inline.parse(masked, parser(), {"references": references}, [])
    inline = Inline([], [], [])
    inline.pieces.extend(_pieces(text, 0, tokens, inline))
    return inline


def _noting_end(rule: Rule) -> Rule:
    """For the tokens that do not show how long their source is."""

    def noted(state: StateInline, silent: bool) -> bool:
        count = len(state.tokens)
        found = rule(state, silent)
        if len(state.tokens) > count:
            state.tokens[-1].meta["end"] = state.pos
        return found

    return noted


def _extension(state: StateInline, silent: bool) -> bool:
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


def _pieces(text: str, base: int, tokens: Sequence[Token], inline: Inline) -> Iterator[Piece]:
    at, stream, links = base, iter(tokens), list[tuple[Token, Piece]]()
    for token in stream:
        if token.type == "text":
            yield from _text(text, at, at + len(token.content))
            at += len(token.content)
            continue
        end = base + token.meta["end"] if "end" in token.meta else at + len(token.markup)
        piece = Piece("placeholder", at, end, name=token.tag, is_markdown=True)
        if token.type == "text_special":
            piece = escaped(token.content, at, end)
        elif token.type in ("softbreak", "hardbreak"):
            piece.end = found.end() if (found := _LINE_BREAK.match(text, at)) else at
            piece.kind, piece.reading = "space" if token.type == "softbreak" else "break", " "
        elif token.type == "html_inline":
            piece = read_tag(text, at, at + len(token.content))
        elif token.type == "extension":
            piece = _extension_piece(text, at, token)
        elif token.markup == "autolink":
            _, close = next(stream), next(stream)
            piece.end = base + close.meta["end"]
        elif token.type == "link_open":
            piece.kind, piece.end = "open", at + 1
            links.append((token, piece))
        elif token.type == "link_close":
            piece.kind, (opener, owner) = "close", links.pop()
            piece.label = _label(text, opener, owner.end, piece)
            inline.titles.extend(_title(opener, owner, end))
        elif token.type == "image":
            piece.is_word = False
            description = list(_pieces(text, at + 2, token.children or [], inline))
            close = Piece("break", at + 2 + len(token.content), end)
            close.label = _label(text, token, at + 2, close)
            inline.images.append(Image(piece, description + [close] * bool(close.label)))
            inline.titles.extend(_title(token, piece, end))
        elif token.nesting:
            piece.kind = "open" if token.nesting > 0 else "close"
        if piece.kind not in ("text", "space"):
            address = token.attrs.get("href") or token.attrs.get("src") or ""
            content = token.content if token.type == "code_inline" else ""
            piece.reading = f"\0{piece.kind} {piece.name} {address}{content}\0"
            piece.reading += token.content if token.type == "extension" else ""
        yield piece
        at = piece.end


def _text(text: str, start: int, end: int) -> Iterator[Piece]:
    """GitHub makes links of bare addresses."""
    for match in _ADDRESS.finditer(text, start, end):
        yield from prose(text[start : match.start()], start)
        start = match.start() + _url_length(match[0])
        address = text[match.start() : start]
        yield Piece("placeholder", match.start(), start, address, "a", is_address=True)
    yield from prose(text[start:end], start)


def _extension_piece(text: str, at: int, token: Token) -> Piece:
    end = at + len(token.content)
    if token.info == "template" and (match := _TEMPLATE.match(text, at)):
        return template(match)
    if token.info == "line":
        return Piece("break", at, end)
    if token.info == "url":
        return Piece("placeholder", at, end, name="a", is_address=True)
    name = "a" if token.content.startswith("[^") else ""
    return Piece("placeholder", at, end, name=name, is_word=token.info != "note")


def _label(text: str, token: Token, start: int, close: Piece) -> str | None:
    """The text of `[label]` and `[label][]`."""
    is_short = "label" in token.meta and text[close.start : close.end] in ("]", "][]")
    return SPACES.sub(" ", text[start : close.start]) if is_short else None


def _title(token: Token, owner: Piece, end: int) -> Iterator[Title]:
    if "title" in token.attrs and "label" not in token.meta:
        yield Title(owner, end - 1, str(token.attrs["title"]))
