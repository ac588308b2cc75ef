"""Markdown as GitHub and site generators read it, and MDX."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import regex

from ..keyed.yaml_scalars import serialize_scalar
from .anchors import HeadingAnchors
from .blocks import MarkdownBlock, read_blocks
from .dialects import Dialect, dialect_of
from .elements import ElementStack
from .front_matter import read_front_matter
from .html_passages import attribute_passages, text_passages
from .inlines import PageParser
from .passages import LINE_END, CopyCode, Page, Parts, Passage, PlainPassage, Prose, Untranslated
from .pieces import SPACE, SPACES, Piece, has_words
from .runs import find_runs
from .serializer import Serializer
from .tags import read_html
from .untranslated import (
    untranslated_in_code_block,
    untranslated_in_pieces,
    untranslated_in_source_code,
)

_ONE_WORD = regex.compile(r"[\p{Lu}\p{Ll}][\w.+#-]*")
_LOWER_CASE_WORD = regex.compile(r"(?<= )\p{Ll}++(?=[,.:]?(?: |$))")


class Markdown(Page):
    dialect: Dialect | None = None  # Without one, the page's name and syntax tell.

    def _read(self, language: str | None) -> list[Prose]:
        text, name = self._text, self._name
        front = read_front_matter(text, name)
        named = "pandoc" if name.lower().endswith((".qmd", ".rmd")) else self.dialect
        parser = PageParser(dialect_of(LINE_END.sub("\n", text), named))
        anchors = HeadingAnchors(text, parser.dialect)
        reader = _BlockReader(parser, anchors, ElementStack(name, language), name)
        blocks = read_blocks(text, front.end, parser, name)
        found = [each for block in blocks for each in reader.read(block)]
        return [*front.prose, *_protect_tab_names(found)]


class Mdx(Markdown):
    dialect = "mdx"


class _BlockReader:
    """Finds the prose in one page's blocks, which must be read in order."""

    def __init__(
        self, parser: PageParser, anchors: HeadingAnchors, elements: ElementStack, name: str
    ) -> None:
        self._parser, self._anchors, self._elements, self._name = parser, anchors, elements, name

    def read(self, block: MarkdownBlock) -> Iterator[Prose]:
        view = block.view
        if block.kind == "html":
            yield from self._html(block)
        elif block.kind == "definition":
            yield from _title_passages(Serializer(block, self._parser), len(view.text), block.title)
        elif block.kind == "abbreviation":
            if has_words(view.text):
                yield PlainPassage(*view.file_span(), view.text, "title", _on_one_line)
        elif block.kind == "option":
            text = json.loads(view.text, strict=False) if view.text[0] == '"' else view.text
            write = partial(serialize_scalar, old=view.text)
            yield PlainPassage(*view.file_span(), text, "title", write)
        elif block.kind == "source_code":
            yield from untranslated_in_source_code(view, 0, len(view.text))
        elif block.kind == "code":
            yield from untranslated_in_code_block(view)
        else:
            yield from self._inline(block)

    def _html(self, block: MarkdownBlock) -> Iterator[Passage | Untranslated]:
        # A processing instruction ends at `?>`, which `read_html` does not know.
        if block.view.text.lstrip().startswith("<?"):
            return
        pieces = self._elements.read(read_html(block.view.text, in_markdown=True))
        yield from attribute_passages(block.view, pieces)
        yield from untranslated_in_pieces(block.view, pieces)
        # The first tag is what makes this an HTML block, so it must not move.
        first = next(piece for piece in pieces if piece.kind != "space")
        if first.partner:
            first.partner.partner = None
        first.kind, first.partner = "break", None
        yield from text_passages(block.view, pieces)

    def _inline(self, block: MarkdownBlock) -> Iterator[Passage | Untranslated]:
        view = block.view
        pieces, titles, images, attribute_lists = self._parser.inline(view.text)
        self._elements.read(pieces, enclosed=block.kind != "tags")
        outer = Serializer(block, self._parser)
        inner, write = replace(outer, is_nested=True), outer.write
        if block.kind in ("heading", "underlined"):
            write = partial(
                _write_heading, outer, self._anchors.anchor_adder(view.text, pieces, view.kind)
            )
        for run in find_runs(pieces, split=False):
            yield Passage(view, run, inner.write if run.is_nested else write, view.kind == "tab")
        # Leave a leading tag with multi-line attributes alone: on one line it might start an HTML block.
        is_wrapped = block.kind != "tags" and any(
            "\n" in a.value for a in pieces[0].attributes.values()
        )
        tags = pieces[1:] if is_wrapped else pieces
        yield from attribute_passages(view, tags + attribute_lists, in_markdown=True)
        yield from untranslated_in_pieces(view, pieces + attribute_lists)
        for owner, description in images:
            if owner.translate:
                for run in find_runs(ElementStack(self._name).read(description), split=False):
                    yield Passage(view, run, inner.write_description)
        for owner, end, title in titles:
            if owner.translate:
                yield from _title_passages(outer, end, title)


def _protect_tab_names(found: Sequence[Prose]) -> Iterator[Prose]:
    """Leave one-word tab titles untranslated, since most are names, such as `Windows`.

    A capitalised word that the page also uses in lower case, such as `Example`, is translated.
    """
    passages = [each for each in found if isinstance(each, Passage)]
    texts = (
        piece.parsed_text for each in passages for piece in each.run.body if piece.kind == "text"
    )
    common = {word for text in texts for word in _LOWER_CASE_WORD.findall(f" {text}")}
    for each in found:
        if isinstance(each, Passage) and each.is_tab and len(each.run.body) == 1:
            word = each.run.body[0].parsed_text
            if _ONE_WORD.fullmatch(word) and not (word.istitle() and word.lower() in common):
                if word.istitle():
                    reason = "A tab's title of one word is taken for a name."
                    yield Untranslated(each.offset(), reason)
                # It stays a passage, so that the page has the same blocks as its translation.
                name = replace(each.run.body[0], kind="placeholder")
                each = replace(each, run=each.run._replace(body=[name]))
        yield each


def _write_heading(
    writer: Serializer,
    add_anchors: Callable[[str], str],
    passage: Passage,
    parts: Parts,
    copy: CopyCode,
) -> str | None:
    text = writer.write(passage, parts, copy)
    return text and add_anchors(text)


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
    # Search back for the opening quote. A quote inside the title follows a backslash.
    quote = "(" if text[end] == ")" else text[end]
    start = text.rindex(quote, 0, end)
    while text[start - 1] == "\\":
        start = text.rindex(quote, 0, start)
    for run in find_runs([Piece("text", start + 1, end, SPACES.sub(" ", title).strip(" "))]):
        yield Passage(view, run, writer.write_title)
