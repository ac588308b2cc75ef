"""Markdown as GitHub and site generators read it, and MDX."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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
from .pieces import SPACE, SPACES, Piece, SourceView, has_words, prose_pieces
from .runs import find_runs
from .serializer import Serializer
from .tags import read_html
from .untranslated import untranslated_in_code, untranslated_in_pieces, untranslated_in_program

# A MyST cross-reference with a title of its own, to a page, a place or a program's `object`.
_ROLE_WITH_TITLE = regex.compile(
    r"\{(?:[\w+-]++:)*(?:ref|doc|term|download|numref|any|pep|rfc"
    r"|(?P<object>mod|func|class|meth|attr|data|exc|obj))\}`(?P<title>[^`<]++)<[^<>`]++>`"
)
_ONE_WORD = regex.compile(r"[\p{Lu}\p{Ll}][\w.+#-]*")
_LOWER_CASE_WORD = regex.compile(r"(?<= )\p{Ll}++(?=[,.:]?(?: |$))")


class Markdown(Page):
    dialect: Dialect | None = None  # Without one, the page's name and syntax tell.

    def _read(self, language: str | None) -> list[Prose]:
        text, name = self._text, self._name
        start, front = read_front_matter(text, name)
        named = "pandoc" if name.lower().endswith((".qmd", ".rmd")) else self.dialect
        parser = PageParser(dialect_of(LINE_END.sub("\n", text), named))
        anchors = HeadingAnchors(text, parser.dialect)
        reader = _BlockReader(parser, anchors, ElementStack(name, language), name)
        blocks = read_blocks(text, start, parser, name)
        found = [each for block in blocks for each in reader.read(block)]
        return [*front, *_protect_tab_names(found)]


class Mdx(Markdown):
    dialect = "mdx"


@dataclass
class _BlockReader:
    """Finds the prose in one page's blocks, which must be read in order."""

    parser: PageParser
    anchors: HeadingAnchors
    elements: ElementStack
    name: str

    def read(self, block: MarkdownBlock) -> Iterator[Prose]:
        view = block.view
        if block.kind == "html":
            yield from self._html(block)
        elif block.kind == "definition":
            yield from _title_passages(Serializer(block, self.parser), len(view.text), block.title)
        elif block.kind == "abbreviation":
            if has_words(view.text):
                yield PlainPassage(*view.file_span(), view.text, "title", _on_one_line)
        elif block.kind == "option":
            text = json.loads(view.text, strict=False) if view.text[0] == '"' else view.text
            write = partial(serialize_scalar, old=view.text)
            yield PlainPassage(*view.file_span(), text, "title", write)
        elif block.kind == "source_code":
            yield from untranslated_in_program(view, 0, len(view.text))
        elif block.kind == "code":
            yield from untranslated_in_code(view)
        else:
            yield from self._inline(block)

    def _html(self, block: MarkdownBlock) -> Iterator[Passage | Untranslated]:
        # A processing instruction ends at `?>`, which `read_html` does not know.
        if block.view.text.lstrip().startswith("<?"):
            return
        pieces = self.elements.read(read_html(block.view.text, in_markdown=True))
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
        pieces, titles, images, attribute_lists = self.parser.inline(view.text)
        self.elements.read(pieces, enclosed=block.kind != "tags")
        outer = Serializer(block, self.parser)
        inner = replace(outer, is_nested=True)
        if block.kind in ("heading", "underlined"):
            outer.add_anchors = self.anchors.anchor_adder(view.text, pieces, view.kind)
        for run in find_runs(pieces, split=False):
            yield Passage(view, run, (inner if run.is_nested else outer).write, view.kind == "tab")
        yield from _role_titles(view, pieces)
        # Leave a leading tag with multi-line attributes alone: on one line it might start an HTML block.
        is_wrapped = any("\n" in attribute.value for attribute in pieces[0].attributes.values())
        tags = pieces[1:] if is_wrapped and block.kind != "tags" else pieces
        yield from attribute_passages(view, tags + attribute_lists, in_markdown=True)
        yield from untranslated_in_pieces(view, pieces + attribute_lists)
        for owner, description in images:
            if owner.translate:
                for run in find_runs(ElementStack(self.name).read(description), split=False):
                    yield Passage(view, run, inner.write_description)
        for owner, end, title in titles:
            if owner.translate:
                yield from _title_passages(outer, end, title)


def _protect_tab_names(found: Sequence[Prose]) -> Iterator[Prose]:
    """Leave one-word tab titles untranslated, since most are names, such as `Windows`.

    A capitalised word that the page also uses in lower case, such as `Example`, is translated.
    """
    passages = [each for each in found if isinstance(each, Passage)]
    pieces = (piece for each in passages for piece in each.run.body)
    texts = (piece.parsed_text for piece in pieces if piece.kind == "text")
    common = {word for text in texts for word in _LOWER_CASE_WORD.findall(f" {text}")}
    for each in found:
        if isinstance(each, Passage) and each.is_tab and len(each.run.body) == 1:
            word = each.run.body[0].parsed_text
            if _ONE_WORD.fullmatch(word) and not (word.istitle() and word.lower() in common):
                if word.istitle():
                    reason = "A tab's title of one word is taken for a name."
                    yield Untranslated(each.start, reason)
                each = _as_name(each)
        yield each


def _as_name(passage: Passage) -> Passage:
    """Protect a passage's one word. It stays a passage, so that a translation has the same blocks."""
    name = replace(passage.run.body[0], kind="placeholder")
    return replace(passage, run=passage.run._replace(body=[name]))


def _role_titles(view: SourceView, pieces: Sequence[Piece]) -> Iterator[Passage]:
    for piece in pieces:
        is_candidate = piece.kind == "placeholder" and piece.translate
        if is_candidate and (role := _ROLE_WITH_TITLE.match(view.text, piece.start)):
            is_name = role["object"] and len(role["title"].split()) == 1
            for run in find_runs(list(prose_pieces(role["title"], role.start("title")))):
                passage = Passage(view, run, _write_role_title)
                yield _as_name(passage) if is_name else passage


def _write_role_title(passage: Passage, parts: Parts, copy: CopyCode) -> str:
    """A role has no escapes, so a sign that would end it, or its cell, becomes a look-alike."""
    look_alikes = str.maketrans("`<>|", "’＜＞｜")
    return "".join(p.translate(look_alikes) if isinstance(p, str) else copy(p) for p in parts)


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def _title_passages(writer: Serializer, end: int, title: str) -> Iterator[Passage]:
    if not title:
        return
    view, text = writer.block.view, writer.block.view.text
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
