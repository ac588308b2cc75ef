"""CommonMark, with GitHub's tables, task lists, footnotes and alerts, and front matter."""

from collections.abc import Iterator
from dataclasses import replace

from .pages.blocks import Block, read_blocks
from .pages.elements import Elements
from .pages.inlines import References, read_inline
from .pages.markup import attribute_passages, text_passages
from .pages.passages import Page, Passage
from .pages.pieces import SPACE, SPACES, Piece
from .pages.runs import find_runs
from .pages.spelling import Speller
from .pages.tags import read_html


class Markdown(Page):
    def __init__(self, text: str, name: str) -> None:
        blocks, references = read_blocks(text, name)
        elements, passages = Elements(name), list[Passage]()
        for block in blocks:
            if block.kind == "html":
                passages += _html_passages(block, elements)
            elif block.kind == "definition":
                passages += _title_passages(block, len(block.view.text), block.title)
            else:
                passages += _inline_passages(block, references, elements, name)
        super().__init__(text, passages)


def _html_passages(block: Block, elements: Elements) -> Iterator[Passage]:
    if block.view.text.lstrip().startswith("<?"):  # This ends at `?>`, and not at HTML's `>`.
        return
    pieces = elements.read(read_html(block.view.text))
    yield from attribute_passages(block.view, pieces)
    # The tag that begins the block makes it HTML, and so must stay where it is.
    first = next(piece for piece in pieces if piece.kind != "space")
    if first.partner:
        first.partner.partner = None
    first.kind, first.partner = "break", None
    yield from text_passages(block.view, pieces)


def _inline_passages(
    block: Block, references: References, elements: Elements, name: str
) -> Iterator[Passage]:
    view, (pieces, titles, images) = block.view, read_inline(block.view.text, references)
    elements.read(pieces, enclosed=True)
    outer = Speller(block, references)
    inner = replace(outer, is_inner=True)
    for run in find_runs(pieces, split=False):
        yield Passage(view, run, (inner if run.is_inner else outer).write)
    # With its lines joined, a tag that begins a paragraph might begin a block of HTML instead.
    is_wrapped = any("\n" in attribute.value for attribute in pieces[0].attributes.values())
    yield from attribute_passages(view, pieces[is_wrapped:], in_markdown=True)
    for owner, description in images:
        if owner.translate:
            for run in find_runs(Elements(name).read(description), split=False):
                yield Passage(view, run, inner.write_description)
    for owner, end, title in titles:
        if owner.translate:
            yield from _title_passages(block, end, title)


def _title_passages(block: Block, end: int, title: str) -> Iterator[Passage]:
    if not title:
        return
    text = block.view.text
    end -= 1
    while text[end] in SPACE:
        end -= 1
    # The quote that opens a title follows white space, and any inside it follows a backslash.
    quote = "(" if text[end] == ")" else text[end]
    start = text.rindex(quote, 0, end)
    while text[start - 1] == "\\":
        start = text.rindex(quote, 0, start)
    for run in find_runs([Piece("text", start + 1, end, SPACES.sub(" ", title).strip(" "))]):
        yield Passage(block.view, run, Speller(block, {}).write_title)
