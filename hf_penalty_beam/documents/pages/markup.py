"""The passages of HTML, in a page or in Markdown: its text, and the attributes that people read."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from .passages import Copy, Parts, Passage
from .pieces import Piece, View, names
from .runs import find_runs
from .tags import read_text

_SHOWN = names(
    "alt title placeholder aria-label aria-description aria-placeholder aria-roledescription"
)
_DESCRIPTIONS = re.compile(r"description|(og|twitter):(title|description|image:alt)", re.I)
_IN_TEXT = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_QUOTES = {'"': "&quot;", "'": "&#39;"}
_IN_MARKDOWN = {"|": "&#124;", "`": "&#96;"}  # These would end a cell, or a code span.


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
            if not _is_shown(tag, name) or _holds_program(value):
                continue
            is_quoted = len(value) < end - start
            quote = view.text[start] if is_quoted else '"'
            escapes = _IN_TEXT | {quote: _QUOTES[quote]} | (_IN_MARKDOWN if in_markdown else {})
            write = partial(_write, escapes, "" if is_quoted else quote)
            for run in find_runs([*read_text(view.text, start + is_quoted, end - is_quoted)]):
                yield Passage(view, run, write)


def _is_shown(tag: Piece, name: str) -> bool:
    def value(key: str) -> str:
        return tag.attributes[key].value.lower() if key in tag.attributes else ""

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


def _holds_program(value: str) -> bool:
    """PHP, or a template tag that its own quotes have cut short."""
    is_cut = value.count("{{") > value.count("}}") or value.count("{%") > value.count("%}")
    return is_cut or "<?" in value or "<%" in value


def _write(escapes: dict[str, str], quote: str, passage: Passage, parts: Parts, copy: Copy) -> str:
    table = str.maketrans(escapes | passage.spellings())
    text = "".join(part.translate(table) if isinstance(part, str) else copy(part) for part in parts)
    return quote + text + quote
