"""The passages of HTML, in a page or in Markdown: its text, and the attributes that people read."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from ...text.html_elements import names
from .passages import Copy, Parts, Passage
from .pieces import Piece, View
from .runs import find_runs
from .tags import read_text

_SHOWN = names(
    "alt title placeholder aria-label aria-description aria-placeholder aria-roledescription"
    " data-toc-label"
)
_PROPERTIES = names(
    "label text description summary caption header heading subtitle details tooltip"
)
_DESCRIPTIONS = re.compile(r"description|(og|twitter):(title|description|image:alt)", re.I)
_IN_TEXT = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_QUOTES = {'"': "&quot;", "'": "&#39;"}
_IN_MARKDOWN = {"|": "&#124;", "`": "&#96;"}  # These would end a cell, or a code span.
_IN_LIST = dict(zip("\"'{}|`*", "”’｛｝｜’＊", strict=True))  # An attribute list has no escapes.


def text_passages(view: View, pieces: Sequence[Piece]) -> Iterator[Passage]:
    for run in find_runs(pieces):
        yield Passage(view, run, partial(_write, _IN_TEXT, ""))


def attribute_passages(
    view: View, pieces: Iterable[Piece], in_markdown: bool = False
) -> Iterator[Passage]:
    for tag in pieces:
        if not tag.translate or tag.kind == "close":
            continue
        for name, (start, end, value) in tag.attributes.items():
            if not is_shown(view, tag, name):
                continue
            is_quoted = len(value) < end - start
            quote = view.text[start] if is_quoted else '"'
            escapes = _IN_TEXT | {quote: _QUOTES[quote]} | (_IN_MARKDOWN if in_markdown else {})
            if tag.name == "attributes":
                escapes = _IN_LIST
            write = partial(_write, escapes, "" if is_quoted else quote)
            for run in find_runs([*read_text(view.text, start + is_quoted, end - is_quoted)]):
                yield Passage(view, run, write, is_tab=tag.is_component and "Tab" in tag.name)


def is_shown(view: View, tag: Piece, name: str) -> bool:
    def value(key: str) -> str:
        return tag.attributes[key].value.lower() if key in tag.attributes else ""

    if view.text.startswith("{", tag.attributes[name].start):
        return False  # An expression of JSX.
    if tag.is_component:
        return name in _SHOWN or name in _PROPERTIES
    if tag.name == "meta":
        return name == "content" and bool(
            _DESCRIPTIONS.fullmatch(value("name") or value("property"))
        )
    if name == "value":  # A button that has a name sends its value to the server.
        is_button = tag.name == "input" and value("type") in ("button", "reset", "submit")
        return is_button and not (value("type") == "submit" and value("name"))
    if name == "label":
        return tag.name in ("option", "optgroup", "track")
    return name in _SHOWN and tag.name not in ("link", "style")


def _write(escapes: dict[str, str], quote: str, passage: Passage, parts: Parts, copy: Copy) -> str:
    table = str.maketrans(escapes | passage.spellings())
    text = "".join(part.translate(table) if isinstance(part, str) else copy(part) for part in parts)
    return quote + text + quote
