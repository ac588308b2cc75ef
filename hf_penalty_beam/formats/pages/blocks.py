"""Find the blocks of a Markdown file, and where each one's content lies in the file."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, cast

from markdown_it.token import Token

from ...utils.errors import PenaltyBeamError
from .extensions import WORD
from .inlines import MAX_DEPTH, PageParser
from .passages import LINE_END
from .pieces import SourceView
from .templates import unmask

_DASHES = re.compile(r"[>\s]*+[-=|:][-=|:\s]*+")
_CELL_END = re.compile(r"\s*(?:\||$)")
_TAB = re.compile(r"===|[/:{] ?tab\b")

BlockKind = Literal[
    # These hold inline Markdown. `title` is that of an admonition or a tab.
    "paragraph", "heading", "underlined", "cell", "title",
    # `tags` is a line of tags around Markdown. `source_code` is an MDX import or export, or a
    # fence's opening line. `code` is a code block that may really be prose.
    "html", "tags", "definition", "abbreviation", "option", "source_code", "code",
]  # fmt: skip
_KIND_OF_TOKEN: dict[str, BlockKind] = {
    "html_block": "html",
    "tags": "tags",
    "module": "source_code",
    "code_block": "code",
}


class MarkdownBlock(NamedTuple):
    """A block's content, and the context that decides what its translation must escape."""

    kind: BlockKind
    view: SourceView
    starts_line: bool = True  # A leading `-` or `#` would start another block.
    follows_definition: bool = False  # A leading quote would become the link definition's title.
    precedes_dashes: bool = False  # A line of dashes follows, so a `|` would make a table.
    in_brackets: bool = False  # A `]` would end the block.
    title: str = ""  # The title of a link definition.


def read_blocks(text: str, start: int, parser: PageParser, name: str) -> list[MarkdownBlock]:
    """The blocks of `text[start:]`. The page's link definitions and abbreviations go into `parser`."""
    source = "\n" * len(LINE_END.findall(text, 0, start)) + LINE_END.sub("\n", text[start:])
    source = unmask(source).replace("\0", "\ufffd")
    tokens = parser.blocks(source)
    if any(token.level >= MAX_DEPTH - 1 and token.nesting > 0 for token in tokens):
        raise PenaltyBeamError(f"{name} nests its blocks {MAX_DEPTH} deep or more.")
    for term in sorted({t.info for t in tokens if t.type == "marker"}, key=len, reverse=True):
        if word := WORD.match(term):
            parser.abbreviations.setdefault(word[0], []).append(term)
    starts = [0, *(match.end() for match in LINE_END.finditer(text))]
    return list(_blocks(tokens, source.split("\n"), starts))


def _blocks(tokens: list[Token], lines: list[str], starts: list[int]) -> Iterator[MarkdownBlock]:
    column, after_definition = 0, -1
    for at, token in enumerate(tokens):
        (row, end), content = token.map or (0, 0), unmask(token.content)
        if token.type == "tr_open":
            column = 0
        elif token.type == "definition":
            after_definition = end
            view = _source_view("\n".join(lines[row:end]), row, lines, starts)
            yield MarkdownBlock("definition", view, title=unmask(token.meta["title"]))
        elif token.type in _KIND_OF_TOKEN:
            yield MarkdownBlock(
                _KIND_OF_TOKEN[token.type],
                _source_view(content.removesuffix("\n"), row, lines, starts),
            )
        elif token.type == "fence":
            yield MarkdownBlock("source_code", SourceView(lines[row], _offset_by(starts[row])))
            if token.info.startswith("mdx-code-block") and content.strip():
                yield MarkdownBlock(
                    "code", _source_view(content.removesuffix("\n"), row + 1, lines, starts)
                )
        elif token.type == "marker" and content:
            start = starts[row] + len(lines[row]) - len(token.markup) - len(content)
            kind = "tab" if _TAB.search(lines[row], 0, start - starts[row]) else "title"
            view = SourceView(content, _offset_by(start), kind)
            in_brackets = token.markup[:1] == "]"
            yield MarkdownBlock(cast(BlockKind, token.tag), view, False, in_brackets=in_brackets)
        elif token.type == "inline" and content and tokens[at - 1].tag in ("th", "td"):
            cell, line = unmask(token.content.replace("|", "\\|")), lines[row]
            start = line.find(cell, column)
            while start >= 0 and not _CELL_END.match(line, start + len(cell)):
                start = line.find(cell, start + 1)
            starts_line = column == 0 and "|" not in line[:start]
            column = start + len(cell)
            yield MarkdownBlock(
                "cell", SourceView(cell, _offset_by(starts[row] + start), "cell"), starts_line
            )
        elif token.type == "inline" and content:
            view, opener = _source_view(content, row, lines, starts), tokens[at - 1]
            precedes_dashes = any(map(_DASHES.fullmatch, lines[end : end + 1]))
            block = MarkdownBlock("paragraph", view, True, row == after_definition, precedes_dashes)
            if opener.markup.startswith("#"):
                yield _with_view_kind(block, opener.tag)._replace(kind="heading", starts_line=False)
            elif opener.markup:
                yield _with_view_kind(block, opener.tag)._replace(kind="underlined")
            elif any(each.type == "description_open" for each in tokens[at + 2 : at + 3]):
                # A definition list has one term on each line.
                terms = enumerate(content.split("\n"), row)
                for number, term in (each for each in terms if each[1].strip()):
                    yield _with_view_kind(
                        block._replace(view=_source_view(term.strip(), number, lines, starts)),
                        "term",
                    )
            else:
                yield _with_view_kind(block, "paragraph")


def _offset_by(start: int) -> Callable[[int], int]:
    return lambda at: start + at


def _with_view_kind(block: MarkdownBlock, kind: str) -> MarkdownBlock:
    return block._replace(view=block.view._replace(kind=kind))


def _source_view(content: str, row: int, lines: list[str], starts: list[int]) -> SourceView:
    """Map `content` back to the file, from line `row` on.

    Each line of `content` is the end of a line of the file, apart from white space and closing `#`s.
    """
    offsets, shifts, offset = [], [], 0
    while content.partition("\n")[0].lstrip(" \t") not in lines[row]:
        row += 1  # The parser has trimmed a line of form feeds.
    for at, line in enumerate(content.split("\n"), row):
        words = line.lstrip(" \t")
        offsets.append(offset)
        offset += len(line) + 1
        shifts.append(starts[at] + lines[at].rfind(words) + len(words) - (offset - 1))
    return SourceView(content, lambda at: at + shifts[bisect_right(offsets, at) - 1])
