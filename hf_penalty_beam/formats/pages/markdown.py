"""Markdown as GitHub and site generators read it, and MDX."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from .anchors import Anchors
from .blocks import Block, read_blocks
from .dialects import dialect_of
from .elements import Elements
from .front_matter import read_front_matter
from .html_passages import attribute_passages, text_passages
from .inlines import Syntax
from .passages import LINE_END, Copy, Page, Parts, Passage, Unread, Value
from .pieces import SPACE, SPACES, Piece, has_words
from .runs import find_runs
from .serializer import Serializer
from .tabs import with_names_kept
from .tags import read_html
from .unread import unread_in, unread_in_code, unread_in_program


class Markdown(Page):
    is_mdx = False  # A page that uses MDX's syntax is read as MDX all the same.

    def __init__(self, text: str, name: str) -> None:
        front = read_front_matter(text, name)
        syntax = Syntax(dialect_of(LINE_END.sub("\n", text), self.is_mdx))
        reader = _Reader(syntax, Anchors(text, syntax.dialect), name)
        blocks = read_blocks(text, front.end, syntax, name)
        found = list(with_names_kept([each for block in blocks for each in reader.read(block)]))
        passages = [each for each in found if not isinstance(each, Unread)]
        unread = [each for each in found if isinstance(each, Unread)]
        super().__init__(text, [*front.values, *passages], front.unread + unread)


class Mdx(Markdown):
    is_mdx = True


class _Reader:
    """Finds the prose in the blocks of one page, which it is given in order."""

    def __init__(self, syntax: Syntax, anchors: Anchors, name: str) -> None:
        self._syntax, self._anchors, self._name = syntax, anchors, name
        self._elements = Elements(name)

    def read(self, block: Block) -> Iterator[Passage | Value | Unread]:
        view = block.view
        if block.kind == "html":
            yield from self._html(block)
        elif block.kind == "definition":
            yield from _title_passages(Serializer(block, self._syntax), len(view.text), block.title)
        elif block.kind == "abbreviation":
            value = Value(
                view.locate(0), view.locate(len(view.text)), view.text, "title", _on_one_line
            )
            yield from [value] * has_words(view.text)
        elif block.kind == "program":
            yield from unread_in_program(view, 0, len(view.text))
        elif block.kind == "code":
            yield from unread_in_code(view)
        else:
            yield from self._inline(block)

    def _html(self, block: Block) -> Iterator[Passage | Unread]:
        if block.view.text.lstrip().startswith("<?"):  # This ends at `?>`, and not at HTML's `>`.
            return
        pieces = self._elements.read(read_html(block.view.text, in_markdown=True))
        yield from attribute_passages(block.view, pieces)
        yield from unread_in(block.view, pieces)
        # The tag that begins the block makes it HTML, and so must stay where it is.
        first = next(piece for piece in pieces if piece.kind != "space")
        if first.partner:
            first.partner.partner = None
        first.kind, first.partner = "break", None
        yield from text_passages(block.view, pieces)

    def _inline(self, block: Block) -> Iterator[Passage | Unread]:
        view, (pieces, titles, images, tails) = block.view, self._syntax.inline(block.view.text)
        self._elements.read(pieces, enclosed=block.kind != "tags")
        outer = Serializer(block, self._syntax)
        inner, write = replace(outer, is_inner=True), outer.write
        if block.kind in ("heading", "underlined"):
            write = partial(
                _write_heading, outer, self._anchors.keeper(view.text, pieces, view.kind)
            )
        for run in find_runs(pieces, split=False):
            yield Passage(view, run, inner.write if run.is_inner else write, view.kind == "tab")
        # With its lines joined, a tag that begins a paragraph might begin a block of HTML instead.
        is_wrapped = block.kind != "tags" and any(
            "\n" in a.value for a in pieces[0].attributes.values()
        )
        yield from attribute_passages(view, pieces[is_wrapped:] + tails, in_markdown=True)
        yield from unread_in(view, pieces + tails)
        for owner, description in images:
            if owner.translate:
                for run in find_runs(Elements(self._name).read(description), split=False):
                    yield Passage(view, run, inner.write_description)
        for owner, end, title in titles:
            if owner.translate:
                yield from _title_passages(outer, end, title)


def _write_heading(
    writer: Serializer,
    keep_anchor: Callable[[str], str],
    passage: Passage,
    parts: Parts,
    copy: Copy,
) -> str | None:
    text = writer.write(passage, parts, copy)
    return text and keep_anchor(text)


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def _title_passages(writer: Serializer, end: int, title: str) -> Iterator[Passage]:
    if not title:
        return
    view = writer.block.view
    text = view.text
    end -= 1
    while text[end] in SPACE:
        end -= 1
    # The quote that opens a title follows white space, and any inside it follows a backslash.
    quote = "(" if text[end] == ")" else text[end]
    start = text.rindex(quote, 0, end)
    while text[start - 1] == "\\":
        start = text.rindex(quote, 0, start)
    for run in find_runs([Piece("text", start + 1, end, SPACES.sub(" ", title).strip(" "))]):
        yield Passage(view, run, writer.write_title)
