"""Convert an XLIFF source's inline content to a message, and its translation back to XML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.sax.saxutils import escape

from ...text.message import Kind, Message
from ..xml.elements import ByteRange, Element
from .units import TEXT_ELEMENTS, collapse_indentation, placeholder_label

# Angular writes an element's tags as <x id="START_LINK_1"/> and <x id="CLOSE_LINK"/>.
_ANGULAR_TAG = re.compile(r"(START|CLOSE)_(.+?)(?:_\d+)?")
# Original markup that must keep its order: a tag, `%s` or `{}`.
_POSITIONAL = re.compile(r"<|%(?!\d+\$|[({])|\{\}")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass
class InlineCode:
    """An inline element, copied from the bytes at `xml`, or protected text, written as `label`."""

    label: str
    kind: Kind
    xml: ByteRange | None = None
    is_fixed: bool = False  # `canReorder` forbids moving it past another code.
    partner: "InlineCode | None" = field(default=None, repr=False, compare=False)


class InlineContent:
    """The text and inline codes of a `<source>` or `<target>`.

    `annotations` maps the open annotations, which may span segments, to whether they allow
    translation. `original_data` is the unit's `<originalData>`, by id.
    """

    def __init__(
        self, source: Element, annotations: dict[str, bool], original_data: dict[str, str]
    ) -> None:
        self.source, self.annotations, self.original_data = source, annotations, original_data
        self.subflows: list[Element] = []
        parts = self._read(source)
        self.has_prose = any(map(_is_prose, parts))
        self.codes = [part for part in parts if isinstance(part, InlineCode)]
        # An unpaired tag at either end of the text is not a word, so the model need not see it.
        non_blank = [part for part in parts if isinstance(part, InlineCode) or part.strip()]
        for edge in (non_blank, reversed(non_blank)):
            for part in edge:
                if isinstance(part, str) or part.kind != "ordered" or part.label[0] != "<":
                    break
                part.kind = "break"
        texts = [part if isinstance(part, str) else (part.label, part.kind) for part in parts]
        self.message = Message.join(texts, markup=True)

    def _is_translatable(self) -> bool:
        return next(reversed(self.annotations.values()), self.source.inherited("translate") != "no")

    def _read(self, parent: Element) -> list[str | InlineCode]:
        parts: list[str | InlineCode] = []
        unclosed_by_id: dict[str, list[InlineCode]] = {}
        opened: dict[int, InlineCode] = {}
        for child in parent.content:
            if isinstance(child, str):
                if self._is_translatable() or not child.strip():
                    parts.append(collapse_indentation(child, parent))
                else:
                    parts.append(InlineCode(child, "placeholder"))
            elif child.name in TEXT_ELEMENTS:
                parts += self._read_span(child)
            else:
                parts.append(code := self._read_code(child))
                side, key = _side_and_id(child)
                if side == "open":
                    unclosed_by_id.setdefault(key, []).append(code)
                    opened[id(code)] = code
                elif unclosed_by_id.get(key) and id(first := unclosed_by_id[key].pop()) in opened:
                    # Codes opened after `first` overlap this pair, so they stay unpaired.
                    while opened.popitem()[1] is not first:
                        pass
                    _link_pair(first, code)
        return parts

    def _read_span(self, element: Element) -> list[str | InlineCode]:
        self._update_annotations(element)
        is_protected, inside = not self._is_translatable(), self._read(element)
        self.annotations.pop(element.get("id") or str(element.opening), None)
        name, is_fixed = element.get("id") or element.name, _is_fixed(element)
        if not any(map(_is_prose, inside)):
            label = (is_protected and element.text().strip()) or placeholder_label(element)
            codes = [part for part in inside if isinstance(part, InlineCode)]
            is_fixed = is_fixed or any(code.is_fixed for code in codes)
            is_ordered = is_fixed or any(code.kind in ("ordered", "break") for code in codes)
            kind: Kind = "ordered" if is_ordered else "placeholder"
            return [InlineCode(label, kind, element.whole, is_fixed)]
        first = InlineCode(f"<{name}>", "open", element.opening, is_fixed)
        last = InlineCode(f"</{name}>", "close", element.closing, is_fixed)
        _link_pair(first, last)
        return [first, *inside, last]

    def _read_code(self, element: Element) -> InlineCode:
        self._update_annotations(element)
        if self._is_translatable():
            self.subflows += element.children("sub")
        (side, key), is_fixed = _side_and_id(element), _is_fixed(element)
        names = ("equiv-text", "equiv", "disp")
        native = " ".join([element.text(), *map(element.get, names)])
        native += self.original_data.get(element.get("dataRef"), "")
        kind: Kind = "ordered" if side or is_fixed or _POSITIONAL.search(native) else "placeholder"
        if element.get("ctype") in ("lb", "pb", "cb") or element.get("canOverlap") == "no":
            kind = "break"
        if element.get("subType") in ("xlf:lb", "xlf:pb") or element.get("equiv") == "LINE_BREAK":
            kind = "break"
        tag = f"</{key}>" if side == "close" else f"<{key}>"
        label = tag if side else placeholder_label(element)
        return InlineCode(label, kind, element.whole, is_fixed)

    def _update_annotations(self, element: Element) -> None:
        key = element.get("id") or str(element.opening)
        if element.name == "em":
            self.annotations.pop(element.get("startRef"), None)
        elif element.get("mtype") == "protected" or element.get("translate"):
            self.annotations[key] = element.get("translate") == "yes"

    def allows(self, translation: Message) -> bool:
        """Whether every code is present, properly nested, and in an order that the file permits."""
        order = [part for part in translation.parts() if isinstance(part, int)]
        if sorted(order) != list(range(len(self.codes))):
            return False
        fixed = [index for index, code in enumerate(self.codes) if code.is_fixed]
        fixed_run = list(range(fixed[0], fixed[-1] + 1)) if fixed else []
        if fixed_run and order[order.index(fixed_run[0]) :][: len(fixed_run)] != fixed_run:
            return False
        expected = []
        for code in (self.codes[index] for index in order):
            if code.kind == "open":
                expected.append(code.partner)
            elif code.kind == "close" and not (expected and expected.pop() is code):
                return False
        return True

    def parts(self, translation: Message) -> Iterator[str | ByteRange]:
        """Yield text, and ranges of XML to copy. If `allows` fails, codes take the source's order."""
        is_allowed, in_order = self.allows(translation), iter(self.codes)
        for part in translation.parts():
            if isinstance(part, str):
                yield part
            elif code := self.codes[part] if is_allowed else next(in_order, None):
                yield code.xml or code.label
        if not is_allowed:
            yield from (code.xml or code.label for code in in_order)


def escape_text(text: str, has_cp: bool = False) -> str:
    """XML cannot hold most control characters. XLIFF 2 has `<cp/>` for them."""
    text = escape(text, {"\r": "&#13;"})
    return _NOT_XML.sub(lambda match: f'<cp hex="{ord(match[0]):04X}"/>' if has_cp else "", text)


def _is_prose(part: str | InlineCode) -> bool:
    return isinstance(part, str) and bool(part.strip())


def _is_fixed(element: Element) -> bool:
    return element.get("canReorder") in ("no", "firstNo")


def _link_pair(first: InlineCode, last: InlineCode) -> None:
    first.kind, last.kind, first.partner = "open", "close", last


def _side_and_id(element: Element) -> tuple[str, str]:
    """Whether a code opens or closes a pair (or neither), and the id that the two ends share."""
    key = element.get("startRef") or element.get("rid") or element.get("id")
    if element.name == "x" and (tag := _ANGULAR_TAG.fullmatch(key)):
        return "open" if tag[1] == "START" else "close", tag[2]
    if element.name in ("bx", "bpt", "sc", "sm") or element.get("pos") == "open":
        return "open", key
    return ("close", key) if element.name in ("ex", "ept", "ec", "em", "it") else ("", "")
