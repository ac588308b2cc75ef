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
from .extensions import (
    extension_piece,
    extension_rule,
    text_pieces,
    unfenced_code,
    unfenced_code_rule,
)
from .pieces import SPACES, Piece, escape_piece
from .tags import read_tag
from .templates import mask_bars, mask_destinations

MAX_DEPTH = 100

InlineRule = Callable[[StateInline, bool], bool]

_LINE_BREAK = re.compile(r"\\?[ ]*\n[ \t]*")


class ParsedInline(NamedTuple):
    """A block's inline content: its pieces, and the parts nested in them that hold text too."""

    pieces: list[Piece]
    # A link or an image, an offset at or just after its title's closing quote, and the title.
    titles: list[tuple[Piece, int, str]]
    images: list[tuple[Piece, list[Piece]]]  # Each with its description.
    attribute_lists: list[Piece]

    def add_title(self, token: Token, owner: Piece, end: int) -> None:
        if "title" in token.attrs and "label" not in token.meta:
            self.titles.append((owner, end - 1, str(token.attrs["title"])))


class _PermissiveParser(MarkdownIt):
    """Accepts every link address unchanged, which is safe because nothing is rendered."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


@cache
def _parser(has_jsx: bool) -> MarkdownIt:
    """A parser whose `parse` stops at blocks. `PageParser.inline` runs the inline rules."""
    options = {
        "maxNesting": MAX_DEPTH,
        "store_labels": True,
        "inline_definitions": True,
        "strikethrough_single_tilde": True,
    }
    md = _PermissiveParser("commonmark", options).enable(["table", "strikethrough"])
    md.use(footnote_plugin, inline=False, move_to_end=False).disable("footnote_ref")
    md.use(site_blocks)
    if has_jsx:
        md.block.ruler.disable("code")
    md.core.ruler.disable(["inline", "text_join"])
    md.inline.ruler.at("backticks", _recording_end(rules_inline.backtick))
    # The order of the rules: links, then extensions, then the rest.
    for rule in (rules_inline.link, rules_inline.image, rules_inline.autolink):
        md.inline.ruler.disable(rule.__name__)
        md.inline.ruler.before("newline", f"early_{rule.__name__}", _recording_end(rule))
    md.inline.ruler.before("text", "unfenced_code", unfenced_code_rule)
    md.inline.add_terminator_char("(")
    md.inline.ruler.before("newline", "extension", extension_rule)
    return md


@dataclass(frozen=True)
class PageParser:
    """Parses one page, with its dialect, its link definitions and its abbreviations."""

    dialect: Dialect
    references: dict[str, Any] = field(default_factory=dict)
    abbreviations: dict[str, list[str]] = field(default_factory=dict)  # By their first words.

    def blocks(self, text: str) -> list[Token]:
        """The block tokens of `text`. Its link definitions are added to `references`."""
        env = {"dialect": self.dialect, "references": self.references}
        text = mask_bars(mask_destinations(text), in_code=self.dialect == "mkdocs")
        return _parser(self.dialect in WITH_JSX).parse(text, env)

    def inline(self, text: str) -> ParsedInline:
        md, inline = _parser(self.dialect in WITH_JSX), ParsedInline([], [], [], [])
        env = {"dialect": self.dialect, "references": self.references, "code": unfenced_code(text)}
        tokens = md.inline.parse(mask_destinations(text), md, env, [])
        inline.pieces.extend(_merge_attribute_lists(_pieces(text, 0, tokens, inline, self), inline))
        return inline


def _recording_end(rule: InlineRule) -> InlineRule:
    """Make `rule` record where its token ends, for tokens whose source length is not otherwise known."""

    def recording(state: StateInline, silent: bool) -> bool:
        count = len(state.tokens)
        found = rule(state, silent)
        if len(state.tokens) > count:
            state.tokens[-1].meta["end"] = state.pos
        return found

    return recording


def _pieces(
    text: str, base: int, tokens: Sequence[Token], inline: ParsedInline, parser: PageParser
) -> Iterator[Piece]:
    at, stream, links = base, iter(tokens), list[tuple[Token, Piece]]()
    for token in stream:
        if token.type == "text":
            yield from text_pieces(text, at, at + len(token.content), parser.abbreviations)
            at += len(token.content)
            continue
        end = base + token.meta["end"] if "end" in token.meta else at + len(token.markup)
        piece = Piece("placeholder", at, end, name=token.tag, is_markdown=True)
        if token.type == "text_special":
            piece = escape_piece(token.content, at, end)
        elif token.type in ("softbreak", "hardbreak"):
            piece.end = found.end() if (found := _LINE_BREAK.match(text, at)) else at
            piece.kind, piece.parsed_text = "space" if token.type == "softbreak" else "break", " "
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
            piece.label = _reference_label(text, opener, owner.end, piece)
            inline.add_title(opener, owner, end)
        elif token.type == "image":
            piece.is_word = False
            description = list(_pieces(text, at + 2, token.children or [], inline, parser))
            closing = Piece("break", at + 2 + len(token.content), end)
            closing.label = _reference_label(text, token, at + 2, closing)
            if closing.label:
                description.append(closing)
            inline.images.append((piece, description))
            inline.add_title(token, piece, end)
        elif token.nesting:
            piece.kind = "open" if token.nesting > 0 else "close"
            is_strict = token.tag == "s" and parser.dialect == "mkdocs"
            piece.needs_space = is_strict or token.tag in ("mark", "ins")
        elif token.type == "code_inline":
            piece.visible_text = token.content
        if piece.kind not in ("text", "space"):
            address = token.attrs.get("href") or token.attrs.get("src") or ""
            is_copied = token.type in ("code_inline", "extension") and token.info != "tag"
            content = token.content if is_copied else ""
            # A template tag's kind depends on its position, which translation may change.
            role = "" if piece.is_template_code else piece.kind
            piece.parsed_text = f"\0{role} {piece.name} {address}{content}\0"
        yield piece
        at = piece.end


def _merge_attribute_lists(pieces: Iterable[Piece], inline: ParsedInline) -> list[Piece]:
    """Merge each attribute list, such as `{.class}`, into the piece that it directly follows."""
    result: list[Piece] = []
    for piece in pieces:
        last = result[-1] if result and piece.name == "attributes" else None
        if last and last.kind in ("close", "placeholder") and not last.attribute_list:
            last.end, last.attribute_list = piece.end, piece
            last.parsed_text += piece.parsed_text
            inline.attribute_lists.append(piece)
        else:
            result.append(piece)
    return result


def _reference_label(text: str, token: Token, start: int, close: Piece) -> str | None:
    """For a link of the form `[label]` or `[label][]`, its label."""
    is_short = "label" in token.meta and text[close.start : close.end] in ("]", "][]")
    return SPACES.sub(" ", text[start : close.start]) if is_short else None
