"""Find where in a Markdown file the content of each block is."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Literal, NamedTuple

from markdown_it.token import Token

from ...base.errors import PenaltyBeamError
from .inlines import MAX_DEPTH, References, parser
from .passages import LINE_END
from .pieces import View

# Without a key on its first line, this is a rule and a heading.
_FRONT_MATTER = re.compile(
    r"""(?:---[ \t]*\n(?=(?:[ \t]*(?:\#.*)?\n)*+(?:\{|["']?[\w$@][^\n:]*:\s))(?s:.*?)^(?:---|\.\.\.)
    | \+\+\+[ \t]*\n(?s:.*?)^\+\+\+)[ \t]*$""",
    re.M | re.X,
)
_RULE = re.compile(r"[>\s]*+[-=|:][-=|:\s]*+")
_CELL_END = re.compile(r"\s*(?:\||$)")


class Block(NamedTuple):
    kind: Literal["paragraph", "heading", "underlined", "cell", "html", "definition"]
    view: View
    starts_line: bool = True  # So that a `-` or a `#` at its start would begin another block.
    follows_definition: bool = False  # So that a quotation would be read as its title.
    precedes_rule: bool = False  # So that a `|` in it would make a table.
    title: str = ""  # Of a definition.


def read_blocks(text: str, name: str) -> tuple[list[Block], References]:
    source = LINE_END.sub("\n", text).replace("\0", "\ufffd")
    if front := _FRONT_MATTER.match(source):
        source = "\n" * front[0].count("\n") + source[front.end() :]
    env: dict[str, References] = {"references": {}}
    tokens = parser().parse(source, env)
    if any(token.level >= MAX_DEPTH - 1 and token.nesting > 0 for token in tokens):
        raise PenaltyBeamError(f"{name} nests its quotes and lists {MAX_DEPTH} deep or more.")
    starts = [0, *(match.end() for match in LINE_END.finditer(text))]
    return list(_blocks(tokens, source.split("\n"), starts)), env["references"]


def _blocks(tokens: list[Token], lines: list[str], starts: list[int]) -> Iterator[Block]:
    column, after_definition = 0, -1
    for at, token in enumerate(tokens):
        row, end = token.map or (0, 0)
        if token.type == "tr_open":
            column = 0
        elif token.type == "definition":
            after_definition = end
            view = _view("\n".join(lines[row:end]), row, lines, starts)
            yield Block("definition", view, title=token.meta["title"])
        elif token.type == "html_block":
            yield Block("html", _view(token.content.removesuffix("\n"), row, lines, starts))
        elif token.type == "inline" and token.content:
            opener = tokens[at - 1]
            if opener.tag in ("th", "td"):
                cell, line = token.content.replace("|", "\\|"), lines[row]
                start = line.find(cell, column)
                while start >= 0 and not _CELL_END.match(line, start + len(cell)):
                    start = line.find(cell, start + 1)
                starts_line = column == 0 and "|" not in line[:start]
                column = start + len(cell)
                yield Block("cell", View(cell, (starts[row] + start).__add__, "cell"), starts_line)
                continue
            kind = "paragraph" if opener.tag == "p" else opener.tag
            view = _view(token.content, row, lines, starts)._replace(kind=kind)
            precedes_rule = any(map(_RULE.fullmatch, lines[end : end + 1]))
            block = Block("paragraph", view, True, row == after_definition, precedes_rule)
            if opener.markup.startswith("#"):
                yield block._replace(kind="heading", starts_line=False)
            else:
                yield block._replace(kind="underlined") if opener.markup else block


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
