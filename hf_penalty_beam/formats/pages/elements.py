"""Follow which elements are open, to pair tags and to know what may be translated."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ...text.html_elements import BLOCKS, CODE, PREFORMATTED, names
from ...utils.errors import PenaltyBeamError
from .pieces import Piece

MAX_OPEN_ELEMENTS = 512  # Browsers go no deeper.

_IN_PARAGRAPH = names(
    "title option optgroup param source track iframe link meta noscript template text desc"
    " foreignobject"
)
_HEADINGS = names("h1 h2 h3 h4 h5 h6")
_CELLS = ("td", "th")
_SECTIONS = ("thead", "tbody", "tfoot", "caption", "colgroup")
_WALLS = ("table", "template")
# A start tag ends the first elements, unless one of the second lies between.
_IMPLIED_ENDS = {
    "li": (("li",), ("ul", "ol", "menu", *_WALLS)),
    "a": (("a",), _WALLS),
    "body": (("head",), ()),
    "option": (("option",), ()),
    "optgroup": (("option", "optgroup"), ()),
    "tr": (("tr", *_CELLS), _WALLS),
    **dict.fromkeys(("dt", "dd"), (("dt", "dd"), ("dl", *_WALLS))),
    **dict.fromkeys(("rt", "rp"), (("rt", "rp"), ("ruby",))),
    **dict.fromkeys(_CELLS, (_CELLS, _WALLS)),
    **dict.fromkeys(_SECTIONS, ((*_SECTIONS, "tr", *_CELLS), _WALLS)),
}


class _Open(NamedTuple):
    tag: Piece
    translate: bool
    is_preformatted: bool
    block: str = "body"


class Elements:
    """In Markdown, one of these reads every block, as an element may stay open over several."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._stack = [_Open(Piece("open", 0, 0), True, False)]
        self._counts = Counter[str]()

    def read(self, pieces: Iterable[Piece], enclosed: bool = False) -> list[Piece]:
        """Set each piece's `translate` and `partner`. `enclosed` ends the elements begun here."""
        pieces, here = list(pieces), set[Piece]()
        for piece in pieces:
            if piece.kind == "close":
                opener = self._close(piece)
                if opener in here and opener is not None:
                    piece.partner, opener.partner = opener, piece
                continue
            if piece.name and not piece.is_markdown:
                self._end_implied(piece.name)
            piece.translate, piece.within = self._translates(piece), self._stack[-1].block
            if piece.kind == "open":
                here.add(piece)
                self._push(piece)
        while enclosed and self._stack[-1].tag in here:
            self._cut(len(self._stack) - 1)
        return pieces

    def _translates(self, piece: Piece) -> bool:
        parent = self._stack[-1]
        if not piece.attributes:
            return parent.translate
        if "notranslate" in _value(piece, "class").split() or _value(piece, "translate") == "no":
            return False
        is_asked = "translate" in piece.attributes and _value(piece, "translate") in ("", "yes")
        return parent.translate or (is_asked and not parent.is_preformatted)

    def _push(self, tag: Piece) -> None:
        if len(self._stack) > MAX_OPEN_ELEMENTS:
            raise PenaltyBeamError(
                f"{self._name} nests its elements more than {MAX_OPEN_ELEMENTS} deep."
            )
        is_preformatted = self._stack[-1].is_preformatted or tag.name in PREFORMATTED
        is_code = tag.name in CODE and _value(tag, "translate") != "yes"
        translate = self._translates(tag) and not is_preformatted and not is_code
        is_named = is_code or tag.name in BLOCKS or tag.name in PREFORMATTED
        block = tag.name if is_named else self._stack[-1].block
        self._stack.append(_Open(tag, translate, is_preformatted, block))
        self._counts[tag.name] += 1

    def _cut(self, depth: int) -> list[Piece]:
        ended = [entry.tag for entry in self._stack[depth:]]
        del self._stack[depth:]
        for tag in ended:
            self._counts[tag.name] -= 1
        return ended

    def _find(self, wanted: Collection[str], walls: Collection[str]) -> int | None:
        """The depth of the innermost of `wanted`. No tag ends an element from inside Markdown's."""
        if any(self._counts[name] for name in wanted):
            for depth in range(len(self._stack) - 1, 0, -1):
                tag = self._stack[depth].tag
                if tag.name in wanted and not tag.is_markdown:
                    return depth
                if tag.name in walls or tag.is_markdown:
                    break
        return None

    def _end_implied(self, name: str) -> None:
        if name in _IMPLIED_ENDS:
            while depth := self._find(*_IMPLIED_ENDS[name]):
                self._cut(depth)
        ends_paragraph = name in BLOCKS and name not in _IN_PARAGRAPH
        if ends_paragraph and (depth := self._find(("p",), ("button", "object", "svg", *_WALLS))):
            self._cut(depth)

    def _close(self, tag: Piece) -> Piece | None:
        if tag.is_markdown:
            while not self._stack[-1].tag.is_markdown:
                self._cut(len(self._stack) - 1)
            return self._cut(len(self._stack) - 1)[0]
        depth = self._find(_HEADINGS if tag.name in _HEADINGS else (tag.name,), _WALLS)
        if depth is None:
            return None
        opener, *inside = self._cut(depth)
        if tag.name in BLOCKS or not any(each.name in BLOCKS for each in inside):
            return opener
        # In `<b><p></b>`, the paragraph goes on.
        for each in inside:
            self._push(each)
        return None


def _value(tag: Piece, name: str) -> str:
    return tag.attributes[name].value.lower() if name in tag.attributes else ""
