"""Track the open HTML elements, to pair tags and to know which text may be translated."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ...text.html_elements import BLOCKS, CODE, PREFORMATTED, word_set
from ...utils.errors import PenaltyBeamError
from ...utils.languages import parse_language
from .pieces import Piece

MAX_OPEN_ELEMENTS = 512  # Browsers go no deeper.

_ALLOWED_IN_PARAGRAPH = word_set(
    "title option optgroup param source track iframe link meta noscript template text desc"
    " foreignobject"
)
_HEADINGS = word_set("h1 h2 h3 h4 h5 h6")
_CELLS = ("td", "th")
_SECTIONS = ("thead", "tbody", "tfoot", "caption", "colgroup")
_SCOPES = ("table", "template")
# HTML's optional end tags. For each start tag: the open elements that it closes, and the
# elements at which the search for those stops.
_IMPLIED_ENDS = {
    "li": (("li",), ("ul", "ol", "menu", *_SCOPES)),
    "a": (("a",), _SCOPES),
    "body": (("head",), ()),
    "option": (("option",), ()),
    "optgroup": (("option", "optgroup"), ()),
    "tr": (("tr", *_CELLS), _SCOPES),
    **dict.fromkeys(("dt", "dd"), (("dt", "dd"), ("dl", *_SCOPES))),
    **dict.fromkeys(("rt", "rp"), (("rt", "rp"), ("ruby",))),
    **dict.fromkeys(_CELLS, (_CELLS, _SCOPES)),
    **dict.fromkeys(_SECTIONS, ((*_SECTIONS, "tr", *_CELLS), _SCOPES)),
}


class _OpenElement(NamedTuple):
    tag: Piece
    translate: bool
    is_preformatted: bool
    block: str = "body"


class ElementStack:
    """The stack of open elements. A Markdown page has one, since an element can span several blocks."""

    def __init__(self, name: str, language: str | None = None) -> None:
        self._name, self._language = name, parse_language(language)
        self._stack = [_OpenElement(Piece("open", 0, 0), True, False)]
        self._counts = Counter[str]()

    def read(self, pieces: Iterable[Piece], enclosed: bool = False) -> list[Piece]:
        """Set each piece's `translate`, `parent_block` and `partner`.

        With `enclosed`, the elements that these pieces leave open are closed at the end.
        """
        pieces, opened_here = list(pieces), set[Piece]()
        for piece in pieces:
            if piece.kind == "close":
                opener = self._close(piece)
                if opener in opened_here and opener is not None:
                    piece.partner, opener.partner = opener, piece
                continue
            if piece.name and not piece.is_markdown:
                self._end_implied(piece.name)
            piece.translate, piece.parent_block = self._translates(piece), self._stack[-1].block
            if piece.kind == "open":
                opened_here.add(piece)
                self._push(piece)
        while enclosed and self._stack[-1].tag in opened_here:
            self._pop_to(len(self._stack) - 1)
        return pieces

    def _translates(self, piece: Piece) -> bool:
        parent = self._stack[-1]
        if not piece.attributes:
            return parent.translate
        setting = piece.attribute("translate")
        if "notranslate" in piece.attribute("class").split() or setting == "no":
            return False
        is_requested = "translate" in piece.attributes and setting in ("", "yes")
        if not is_requested and self._is_in_other_language(piece):
            return False
        return parent.translate or (is_requested and not parent.is_preformatted)

    def _is_in_other_language(self, tag: Piece) -> bool:
        """Whether `lang` differs from the source language: the given one, the page's, or English."""
        marked = None if tag.is_component else parse_language(tag.attribute("lang"))
        if tag.name in ("html", "body"):
            self._language = self._language or marked
            return False
        return bool(marked and marked.code != (self._language.code if self._language else "en"))

    def _push(self, tag: Piece) -> None:
        if len(self._stack) > (limit := MAX_OPEN_ELEMENTS):
            raise PenaltyBeamError(f"{self._name} nests its elements more than {limit} deep.")
        is_preformatted = self._stack[-1].is_preformatted or tag.name in PREFORMATTED
        is_code = tag.name in CODE and tag.attribute("translate") != "yes"
        translate = self._translates(tag) and not is_preformatted and not is_code
        is_block = is_code or tag.name in BLOCKS or tag.name in PREFORMATTED
        block = tag.name if is_block else self._stack[-1].block
        self._stack.append(_OpenElement(tag, translate, is_preformatted, block))
        self._counts[tag.name] += 1

    def _pop_to(self, depth: int) -> list[Piece]:
        """Close the elements from `depth` inwards, and return their start tags."""
        ended = [entry.tag for entry in self._stack[depth:]]
        del self._stack[depth:]
        self._counts.subtract(tag.name for tag in ended)
        return ended

    def _find(self, wanted: Collection[str], boundaries: Collection[str]) -> int | None:
        """The depth of the innermost `wanted` element. The search stops at `boundaries` and at Markdown."""
        if any(self._counts[name] for name in wanted):
            for depth in range(len(self._stack) - 1, 0, -1):
                tag = self._stack[depth].tag
                if tag.name in wanted and not tag.is_markdown:
                    return depth
                if tag.name in boundaries or tag.is_markdown:
                    break
        return None

    def _end_implied(self, name: str) -> None:
        if name in _IMPLIED_ENDS:
            while depth := self._find(*_IMPLIED_ENDS[name]):
                self._pop_to(depth)
        ends_paragraph = name in BLOCKS and name not in _ALLOWED_IN_PARAGRAPH
        if ends_paragraph and (depth := self._find(("p",), ("button", "object", "svg", *_SCOPES))):
            self._pop_to(depth)

    def _close(self, tag: Piece) -> Piece | None:
        """Apply an end tag, and return its start tag if they form a pair."""
        if tag.is_markdown:
            while not self._stack[-1].tag.is_markdown:
                self._pop_to(len(self._stack) - 1)
            return self._pop_to(len(self._stack) - 1)[0]
        depth = self._find(_HEADINGS if tag.name in _HEADINGS else (tag.name,), _SCOPES)
        if depth is None:
            return None
        opener, *inside = self._pop_to(depth)
        if tag.name in BLOCKS or not any(each.name in BLOCKS for each in inside):
            return opener
        # In `<b><p></b>`, the paragraph stays open.
        for each in inside:
            self._push(each)
        return None
