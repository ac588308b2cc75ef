"""The content of an XLIFF source as a message, and its translation as content again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.sax.saxutils import escape

from ...text.message import Kind, Message
from ..xml.elements import Element, Range
from .units import SPANS, placeholder_label, prose

# Angular writes an element's tags as <x id="START_LINK_1"/> and <x id="CLOSE_LINK"/>.
_ANGULAR_TAG = re.compile(r"(START|CLOSE)_(.+?)(?:_\d+)?")
# Code that would break if it changed places with its like: a tag, `%s` or `{}`.
_POSITIONAL = re.compile(r"<|%(?!\d+\$|[({])|\{\}")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass
class InlineCode:
    """A code. It is written as the file's bytes at `xml`, or as `label` if it is protected text."""

    label: str
    kind: Kind
    xml: Range | None = None
    is_fixed: bool = False  # canReorder forbids it to pass another code.
    partner: "InlineCode | None" = field(default=None, repr=False, compare=False)


class Content:
    """`marks` are the open annotations that say whether to translate. They outlast a segment."""

    def __init__(self, source: Element, marks: dict[str, bool], data: dict[str, str]) -> None:
        self.source, self.marks, self.data = source, marks, data
        self.subflows: list[Element] = []
        parts = self._read(source)
        self.has_prose = any(map(_is_prose, parts))
        self.codes = [part for part in parts if isinstance(part, InlineCode)]
        # Half of a pair is no word, so the model need not see one that ends the text.
        filled = [part for part in parts if isinstance(part, InlineCode) or part.strip()]
        for edge in (filled, reversed(filled)):
            for part in edge:
                if isinstance(part, str) or part.kind != "ordered" or part.label[0] != "<":
                    break
                part.kind = "break"
        texts = [part if isinstance(part, str) else (part.label, part.kind) for part in parts]
        self.message = Message.join(texts, markup=True)

    def _is_translated(self) -> bool:
        return next(reversed(self.marks.values()), self.source.inherited("translate") != "no")

    def _read(self, parent: Element) -> list[str | InlineCode]:
        parts: list[str | InlineCode] = []
        waiting: dict[str, list[InlineCode]] = {}
        opened: dict[int, InlineCode] = {}
        for child in parent.content:
            if isinstance(child, str):
                is_free = self._is_translated() or not child.strip()
                parts.append(prose(child, parent) if is_free else InlineCode(child, "placeholder"))
            elif child.name in SPANS:
                parts += self._span(child)
            else:
                parts.append(code := self._code(child))
                side, key = _half(child)
                if side == "open":
                    waiting.setdefault(key, []).append(code)
                    opened[id(code)] = code
                elif waiting.get(key) and id(first := waiting[key].pop()) in opened:
                    # Codes that were opened since overlap this pair, so they stay single.
                    while opened.popitem()[1] is not first:
                        pass
                    _pair(first, code)
        return parts

    def _span(self, element: Element) -> list[str | InlineCode]:
        self._annotate(element)
        is_protected, inside = not self._is_translated(), self._read(element)
        self.marks.pop(element.get("id") or str(element.opening), None)
        name, is_fixed = element.get("id") or element.name, _is_fixed(element)
        if not any(map(_is_prose, inside)):
            label = (is_protected and element.text().strip()) or placeholder_label(element)
            codes = [part for part in inside if isinstance(part, InlineCode)]
            is_fixed = is_fixed or any(code.is_fixed for code in codes)
            is_ordered = is_fixed or any(code.kind in ("ordered", "break") for code in codes)
            return [
                InlineCode(
                    label, "ordered" if is_ordered else "placeholder", element.whole, is_fixed
                )
            ]
        first = InlineCode(f"<{name}>", "open", element.opening, is_fixed)
        last = InlineCode(f"</{name}>", "close", element.closing, is_fixed)
        _pair(first, last)
        return [first, *inside, last]

    def _code(self, element: Element) -> InlineCode:
        self._annotate(element)
        if self._is_translated():
            self.subflows += element.children("sub")
        (side, key), is_fixed = _half(element), _is_fixed(element)
        names = ("equiv-text", "equiv", "disp")
        native = " ".join([element.text(), *map(element.get, names)])
        native += self.data.get(element.get("dataRef"), "")
        kind: Kind = "ordered" if side or is_fixed or _POSITIONAL.search(native) else "placeholder"
        if element.get("ctype") in ("lb", "pb", "cb") or element.get("canOverlap") == "no":
            kind = "break"
        if element.get("subType") in ("xlf:lb", "xlf:pb") or element.get("equiv") == "LINE_BREAK":
            kind = "break"
        label = f"<{'/' * (side == 'close')}{key}>" if side else placeholder_label(element)
        return InlineCode(label, kind, element.whole, is_fixed)

    def _annotate(self, element: Element) -> None:
        key = element.get("id") or str(element.opening)
        if element.name == "em":
            self.marks.pop(element.get("startRef"), None)
        elif element.get("mtype") == "protected" or element.get("translate"):
            self.marks[key] = element.get("translate") == "yes"

    def allows(self, translation: Message) -> bool:
        """Whether the codes are all there, nested, and in an order that the file permits."""
        order = [part for part in translation.parts() if isinstance(part, int)]
        if sorted(order) != list(range(len(self.codes))):
            return False
        fixed = [index for index, code in enumerate(self.codes) if code.is_fixed]
        run = list(range(fixed[0], fixed[-1] + 1)) if fixed else []
        if run and order[order.index(run[0]) :][: len(run)] != run:
            return False
        expected = []
        for code in (self.codes[index] for index in order):
            if code.kind == "open":
                expected.append(code.partner)
            elif code.kind == "close" and not (expected and expected.pop() is code):
                return False
        return True

    def parts(self, translation: Message) -> Iterator[str | Range]:
        """Text, and XML to copy. Codes in an order that is not allowed take the source's order."""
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
    return _NOT_XML.sub(lambda match: f'<cp hex="{ord(match[0]):04X}"/>' * has_cp, text)


def _is_prose(part: str | InlineCode) -> bool:
    return isinstance(part, str) and bool(part.strip())


def _is_fixed(element: Element) -> bool:
    return element.get("canReorder") in ("no", "firstNo")


def _pair(first: InlineCode, last: InlineCode) -> None:
    first.kind, last.kind, first.partner = "open", "close", last


def _half(element: Element) -> tuple[str, str]:
    """Which end of a pair a code is, if any, and what it shares with the other end."""
    key = element.get("startRef") or element.get("rid") or element.get("id")
    if element.name == "x" and (tag := _ANGULAR_TAG.fullmatch(key)):
        return "open" if tag[1] == "START" else "close", tag[2]
    if element.name in ("bx", "bpt", "sc", "sm") or element.get("pos") == "open":
        return "open", key
    return ("close", key) if element.name in ("ex", "ept", "ec", "em", "it") else ("", "")
