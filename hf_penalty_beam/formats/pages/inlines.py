"""Parse Markdown with markdown-it, and find where in the source each inline token is."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin

from .containers import site_blocks
from .dialects import WITH_JSX, Dialect
from .extensions import extension_piece, extension_rule, text_pieces
from .pieces import SPACES, Piece, escaped
from .tags import read_tag
from .templates import mask_bars, mask_destinations

MAX_DEPTH = 100

Rule = Callable[[StateInline, bool], bool]

_LINE_BREAK = re.compile(r"\\?[ ]*\n[ \t]*")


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
    tails: list[Piece]


class _Parser(MarkdownIt):
    """Nothing is rendered, so every address is a link, as it is written."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


@cache
def _parser(has_jsx: bool) -> MarkdownIt:
    """Its `parse` gives blocks only."""
    options = {
        "maxNesting": MAX_DEPTH,
        "store_labels": True,
        "inline_definitions": True,
        "strikethrough_single_tilde": True,
    }
    md = _Parser("commonmark", options).enable(["table", "strikethrough"])
    md.use(footnote_plugin, inline=False, move_to_end=False).disable("footnote_ref").use(
        site_blocks
    )
    md.block.ruler.disable(["code"] * has_jsx)
    md.core.ruler.disable(["inline", "text_join"])
    md.inline.ruler.at("backticks", _noting_end(rules_inline.backtick))
    # An extension gives way to a link, and goes before the other rules.
    for rule in (rules_inline.link, rules_inline.image, rules_inline.autolink):
        md.inline.ruler.disable(rule.__name__)
        md.inline.ruler.before("newline", f"early_{rule.__name__}", _noting_end(rule))
    md.inline.add_terminator_char("(")
    md.inline.ruler.before("newline", "extension", extension_rule)
    return md


@dataclass(frozen=True)
class Syntax:
    """How one page is parsed: its dialect, and what it has defined."""

    dialect: Dialect
    references: dict[str, Any] = field(default_factory=dict)
    abbreviations: dict[str, list[str]] = field(default_factory=dict)  # By their first words.

    def blocks(self, text: str) -> list[Token]:
        """This adds the links that `text` defines to `references`."""
        env = {"dialect": self.dialect, "references": self.references}
        text = mask_bars(mask_destinations(text), in_code=self.dialect == "mkdocs")
        return _parser(self.dialect in WITH_JSX).parse(text, env)

    def inline(self, text: str) -> Inline:
        md, inline = _parser(self.dialect in WITH_JSX), Inline([], [], [], [])
        env = {"dialect": self.dialect, "references": self.references}
        tokens = md.inline.parse(mask_destinations(text), md, env, [])
        inline.pieces.extend(_with_tails(_pieces(text, 0, tokens, inline, self), inline))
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


def _pieces(
    text: str, base: int, tokens: Sequence[Token], inline: Inline, syntax: Syntax
) -> Iterator[Piece]:
    at, stream, links = base, iter(tokens), list[tuple[Token, Piece]]()
    for token in stream:
        if token.type == "text":
            yield from text_pieces(text, at, at + len(token.content), syntax.abbreviations)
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
            piece = extension_piece(text, at, token)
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
            description = list(_pieces(text, at + 2, token.children or [], inline, syntax))
            closing = Piece("break", at + 2 + len(token.content), end)
            closing.label = _label(text, token, at + 2, closing)
            inline.images.append(Image(piece, description + [closing] * bool(closing.label)))
            inline.titles.extend(_title(token, piece, end))
        elif token.nesting:
            piece.kind = "open" if token.nesting > 0 else "close"
            is_strict = token.tag == "s" and syntax.dialect == "mkdocs"
            piece.needs_space = is_strict or token.tag in ("mark", "ins")
        elif token.type == "code_inline":
            piece.shown = token.content
        if piece.kind not in ("text", "space"):
            address = token.attrs.get("href") or token.attrs.get("src") or ""
            is_copied = token.type in ("code_inline", "extension") and token.info != "tag"
            content = token.content if is_copied else ""
            role = "" if piece.is_program else piece.kind  # A template's depends on its place.
            piece.reading = f"\0{role} {piece.name} {address}{content}\0"
        yield piece
        at = piece.end


def _with_tails(pieces: Iterable[Piece], inline: Inline) -> list[Piece]:
    """An attribute list applies to what it touches, so it becomes part of that."""
    result: list[Piece] = []
    for piece in pieces:
        last = result[-1] if result else None
        if (
            piece.name == "attributes"
            and last
            and last.kind in ("close", "placeholder")
            and not last.tail
        ):
            last.end, last.tail, last.reading = piece.end, piece, last.reading + piece.reading
            inline.tails.append(piece)
        else:
            result.append(piece)
    return result


def _label(text: str, token: Token, start: int, close: Piece) -> str | None:
    """The text of `[label]` and `[label][]`."""
    is_short = "label" in token.meta and text[close.start : close.end] in ("]", "][]")
    return SPACES.sub(" ", text[start : close.start]) if is_short else None


def _title(token: Token, owner: Piece, end: int) -> Iterator[Title]:
    if "title" in token.attrs and "label" not in token.meta:
        yield Title(owner, end - 1, str(token.attrs["title"]))
