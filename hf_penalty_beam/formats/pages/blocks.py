"""Find the blocks of a Markdown file, and where each one's content lies in the file."""

import re
from bisect import bisect_right
from collections.abc import Iterator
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
    return list(_blocks(tokens, _SourceLines(source.split("\n"), starts)))


class _SourceLines(NamedTuple):
    """The lines that the parser read, and where each starts in the file."""

    texts: list[str]
    starts: list[int]

    def part(self, content: str, row: int, column: int, kind: str = "") -> SourceView:
        """Map `content`, which stands at `column` of one line, back to the file."""
        return SourceView(content, lambda at: self.starts[row] + column + at, kind)

    def view(self, content: str, row: int, kind: str = "") -> SourceView:
        """Map `content` back to the file, from line `row` on.

        Each of its lines is the end of a line of the file, apart from white space and closing `#`s.
        """
        offsets, shifts, offset = [], [], 0
        while content.partition("\n")[0].lstrip(" \t") not in self.texts[row]:
            row += 1  # The parser has trimmed a line of form feeds.
        for at, line in enumerate(content.split("\n"), row):
            words = line.lstrip(" \t")
            offsets.append(offset)
            offset += len(line) + 1
            shifts.append(self.starts[at] + self.texts[at].rfind(words) + len(words) - (offset - 1))
        return SourceView(content, lambda at: at + shifts[bisect_right(offsets, at) - 1], kind)


def _blocks(tokens: list[Token], source: _SourceLines) -> Iterator[MarkdownBlock]:
    lines, column, after_definition = source.texts, 0, -1
    for at, token in enumerate(tokens):
        (row, end), content = token.map or (0, 0), unmask(token.content).removesuffix("\n")
        if token.type == "tr_open":
            column = 0
        elif token.type == "definition":
            after_definition, view = end, source.view("\n".join(lines[row:end]), row)
            yield MarkdownBlock("definition", view, title=unmask(token.meta["title"]))
        elif token.type in _KIND_OF_TOKEN:
            yield MarkdownBlock(_KIND_OF_TOKEN[token.type], source.view(content, row))
        elif token.type == "fence":
            yield MarkdownBlock("source_code", source.part(lines[row], row, 0))
            if token.info.startswith("mdx-code-block") and content.strip():
                yield MarkdownBlock("code", source.view(content, row + 1))
        elif token.type == "marker" and content:
            start = len(lines[row]) - len(token.markup) - len(content)
            kind = "tab" if _TAB.search(lines[row], 0, start) else "title"
            view, in_brackets = source.part(content, row, start, kind), token.markup[:1] == "]"
            yield MarkdownBlock(cast(BlockKind, token.tag), view, False, in_brackets=in_brackets)
        elif token.type == "inline" and content and tokens[at - 1].tag in ("th", "td"):
            cell, line = unmask(token.content.replace("|", "\\|")), lines[row]
            start = line.find(cell, column)
            while start >= 0 and not _CELL_END.match(line, start + len(cell)):
                start = line.find(cell, start + 1)
            starts_line = column == 0 and "|" not in line[:start]
            column = start + len(cell)
            yield MarkdownBlock("cell", source.part(cell, row, start, "cell"), starts_line)
        elif token.type == "inline" and content:
            opener = tokens[at - 1]
            view = source.view(content, row, opener.tag if opener.markup else "paragraph")
            precedes_dashes = any(map(_DASHES.fullmatch, lines[end : end + 1]))
            block = MarkdownBlock("paragraph", view, True, row == after_definition, precedes_dashes)
            if opener.markup.startswith("#"):
                yield block._replace(kind="heading", starts_line=False)
            elif opener.markup:
                yield block._replace(kind="underlined")
            elif any(each.type == "description_open" for each in tokens[at + 2 : at + 3]):
                # A definition list has one term on each line.
                for number, term in enumerate(content.split("\n"), row):
                    if term.strip():
                        yield block._replace(view=source.view(term.strip(), number, "term"))
            else:
                yield block
