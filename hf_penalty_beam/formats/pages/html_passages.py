"""The passages of HTML, in a page or in Markdown: its text, and the attributes that people read."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from ...text.html_elements import word_set
from .passages import CopyCode, Parts, Passage
from .pieces import Piece, SourceView, is_sentence
from .runs import find_runs
from .tags import read_text

_VISIBLE_ATTRIBUTES = word_set(
    "alt title placeholder aria-label aria-description aria-placeholder aria-roledescription"
    " data-toc-label fig-alt fig-cap"
)
_VISIBLE_COMPONENT_PROPS = word_set(
    "label text description summary caption header heading subtitle details tooltip"
)
# Any other prop is shown if it reads as a sentence, unless it is bound to code or identifies something.
_HIDDEN_PROP = re.compile(r"\W.*|v-.*|.*(?:value|id|key|name|path|type|code|icon|default|query)")
_VISIBLE_META = re.compile(r"description|(og|twitter):(title|description|image:alt)", re.I)
_TEXT_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_QUOTE_ESCAPES = {'"': "&quot;", "'": "&#39;"}
_MARKDOWN_ESCAPES = {"|": "&#124;", "`": "&#96;"}  # These would end a cell, or a code span.
# `{: ...}` has no escapes, so use look-alikes.
_ATTRIBUTE_LIST_ESCAPES = dict(zip("\"'{}|`*", "”’｛｝｜’＊", strict=True))


def text_passages(view: SourceView, pieces: Sequence[Piece]) -> Iterator[Passage]:
    for run in find_runs(pieces):
        yield Passage(view, run, partial(_write, _TEXT_ESCAPES, ""))


def attribute_passages(
    view: SourceView, pieces: Iterable[Piece], in_markdown: bool = False
) -> Iterator[Passage]:
    for tag in pieces:
        if not tag.translate or tag.kind == "close":
            continue
        for name, (start, end, value) in tag.attributes.items():
            if not is_visible_attribute(view, tag, name):
                continue
            is_quoted = len(value) < end - start
            quote = view.text[start] if is_quoted else '"'
            escapes = _TEXT_ESCAPES | {quote: _QUOTE_ESCAPES[quote]}
            if in_markdown:
                escapes |= _MARKDOWN_ESCAPES
            if tag.name == "attributes":
                escapes = _ATTRIBUTE_LIST_ESCAPES
            write = partial(_write, escapes, "" if is_quoted else quote)
            inside = (start + 1, end - 1) if is_quoted else (start, end)
            for run in find_runs(list(read_text(view.text, *inside))):
                yield Passage(view, run, write, is_tab=tag.is_component and "Tab" in tag.name)


def is_visible_attribute(view: SourceView, tag: Piece, name: str) -> bool:
    """Whether the value of `tag`'s attribute `name` is text for readers."""
    if view.text.startswith("{", tag.attributes[name].start):
        return False  # A JSX expression.
    if tag.is_component:
        is_prose = is_sentence(tag.attributes[name].value) and not _HIDDEN_PROP.fullmatch(name)
        return is_prose or name in _VISIBLE_ATTRIBUTES or name in _VISIBLE_COMPONENT_PROPS
    if tag.name == "meta":
        described = tag.attribute("name") or tag.attribute("property")
        return name == "content" and bool(_VISIBLE_META.fullmatch(described))
    if name == "value":  # A submit button that has a name sends its value to the server.
        shown = ("button", "reset") if tag.attribute("name") else ("button", "reset", "submit")
        return tag.name == "input" and tag.attribute("type") in shown
    if name == "label":
        return tag.name in ("option", "optgroup", "track")
    return name in _VISIBLE_ATTRIBUTES and tag.name not in ("link", "style")


def _write(
    escapes: dict[str, str], quote: str, passage: Passage, parts: Parts, copy: CopyCode
) -> str:
    table = str.maketrans(escapes | passage.source_escapes())
    text = "".join(part.translate(table) if isinstance(part, str) else copy(part) for part in parts)
    return quote + text + quote
