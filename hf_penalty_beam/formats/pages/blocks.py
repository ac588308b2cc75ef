"""Find where in a Markdown file the content of each block is."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Literal, NamedTuple

from markdown_it.token import Token

from ...utils.errors import PenaltyBeamError
from .extensions import WORD
from .inlines import MAX_DEPTH, Syntax
from .passages import LINE_END
from .pieces import View
from .templates import unmask

_RULE = re.compile(r"[>\s]*+[-=|:][-=|:\s]*+")
_CELL_END = re.compile(r"\s*(?:\||$)")
_TAB = re.compile(r"===|[/:] ?tab\b")
_DIRECTIVE = re.compile(r"\{[\w-]+\}|mdx-code-block")  # A fence that holds Markdown.

Kind = Literal[
    "paragraph", "heading", "underlined", "cell", "title",  # These hold inline Markdown.
    "html", "tags", "definition", "abbreviation", "program", "code",
]  # fmt: skip
_WHOLE: dict[str, Kind] = {
    "html_block": "html",
    "tags": "tags",
    "module": "program",
    "code_block": "code",
}


class Block(NamedTuple):
    kind: Kind
    view: View
    starts_line: bool = True  # So that a `-` or a `#` at its start would begin another block.
    follows_definition: bool = False  # So that a quotation would be read as its title.
    precedes_rule: bool = False  # So that a `|` in it would make a table.
    in_brackets: bool = False  # So that a `]` would end it.
    title: str = ""  # Of a definition.


def read_blocks(text: str, start: int, syntax: Syntax, name: str) -> list[Block]:
    """Of `text` from `start` on. What the page defines is added to `syntax`."""
    source = "\n" * len(LINE_END.findall(text, 0, start)) + LINE_END.sub("\n", text[start:])
    source = unmask(source).replace("\0", "\ufffd")
    tokens = syntax.blocks(source)
    if any(token.level >= MAX_DEPTH - 1 and token.nesting > 0 for token in tokens):
        raise PenaltyBeamError(f"{name} nests its blocks {MAX_DEPTH} deep or more.")
    for term in sorted({t.info for t in tokens if t.type == "marker"}, key=len, reverse=True):
        if word := WORD.match(term):
            syntax.abbreviations.setdefault(word[0], []).append(term)
    starts = [0, *(match.end() for match in LINE_END.finditer(text))]
    return list(_blocks(tokens, source.split("\n"), starts))


def _blocks(tokens: list[Token], lines: list[str], starts: list[int]) -> Iterator[Block]:
    column, after_definition = 0, -1
    for at, token in enumerate(tokens):
        (row, end), content = token.map or (0, 0), unmask(token.content)
        if token.type == "tr_open":
            column = 0
        elif token.type == "definition":
            after_definition = end
            view = _view("\n".join(lines[row:end]), row, lines, starts)
            yield Block("definition", view, title=unmask(token.meta["title"]))
        elif token.type in _WHOLE:
            yield Block(_WHOLE[token.type], _view(content.removesuffix("\n"), row, lines, starts))
        elif token.type == "fence":
            yield Block("program", View(lines[row], starts[row].__add__))
            if _DIRECTIVE.match(token.info) and content.strip():
                yield Block("code", _view(content.removesuffix("\n"), row + 1, lines, starts))
        elif token.type == "marker" and content:
            start = starts[row] + len(lines[row]) - len(token.markup) - len(content)
            kind = "tab" if _TAB.search(lines[row], 0, start - starts[row]) else "title"
            view, in_brackets = View(content, start.__add__, kind), token.markup[:1] == "]"
            yield Block(
                "abbreviation" if token.info else "title", view, False, in_brackets=in_brackets
            )
        elif token.type == "inline" and content and tokens[at - 1].tag in ("th", "td"):
            cell, line = unmask(token.content.replace("|", "\\|")), lines[row]
            start = line.find(cell, column)
            while start >= 0 and not _CELL_END.match(line, start + len(cell)):
                start = line.find(cell, start + 1)
            starts_line = column == 0 and "|" not in line[:start]
            column = start + len(cell)
            yield Block("cell", View(cell, (starts[row] + start).__add__, "cell"), starts_line)
        elif token.type == "inline" and content:
            view, opener = _view(content, row, lines, starts), tokens[at - 1]
            precedes_rule = any(map(_RULE.fullmatch, lines[end : end + 1]))
            block = Block("paragraph", view, True, row == after_definition, precedes_rule)
            if opener.markup.startswith("#"):
                yield _named(block, opener.tag)._replace(kind="heading", starts_line=False)
            elif opener.markup:
                yield _named(block, opener.tag)._replace(kind="underlined")
            elif any(each.type == "description_open" for each in tokens[at + 2 : at + 3]):
                terms = enumerate(content.split("\n"), row)  # One on each line.
                for number, term in (each for each in terms if each[1].strip()):
                    yield _named(
                        block._replace(view=_view(term.strip(), number, lines, starts)), "term"
                    )
            else:
                yield _named(block, "paragraph")


def _named(block: Block, kind: str) -> Block:
    return block._replace(view=block.view._replace(kind=kind))


def _view(content: str, row: int, lines: list[str], starts: list[int]) -> View:
    """Each line of `content` ends a line of the file, but for white space and closing `#`s."""
    offsets, shifts, offset = [], [], 0
    while content.partition("\n")[0].lstrip(" \t") not in lines[row]:
        row += 1  # The parser has trimmed a line of form feeds.
    for at, line in enumerate(content.split("\n"), row):
        words = line.lstrip(" \t")
        offsets.append(offset)
        offset += len(line) + 1
        shifts.append(starts[at] + lines[at].rfind(words) + len(words) - (offset - 1))
    return View(content, lambda at: at + shifts[bisect_right(offsets, at) - 1])
