"""Edit an XML file in place, keeping its layout."""

import re
from bisect import bisect_left, insort
from html import escape

from .elements import ByteRange, Element

_NAME = re.compile(r"<([^\s/>]+)")
_ATTRIBUTE = re.compile(r"""(?<=\s)([^\s=]++)\s*=\s*("[^"]*"|'[^']*')""")
_INDENT = re.compile(rb"(?:\r\n?|\n)[ \t]*\Z")
_LONGEST_INDENT = 400


class XmlEdits:
    """Collects replacements of byte ranges, and applies them on request."""

    def __init__(self, data: bytes) -> None:
        self.data, self.changes = data, list[tuple[ByteRange, str]]()

    def original(self, span: ByteRange) -> str:
        return self.data[span.start : span.end].decode()

    def edited(self, span: ByteRange) -> str:
        """A range's text, with the changes that start in it. Those at one offset keep their order."""
        texts, pos = [], span.start
        for index in range(bisect_left(self.changes, ((pos,),)), len(self.changes)):
            changed, text = self.changes[index]
            if changed.start >= span.end:
                break
            texts += [self.original(ByteRange(pos, changed.start)), text]
            pos = changed.end
        return "".join([*texts, self.original(ByteRange(pos, span.end))])

    def edited_file(self) -> str:
        return self.edited(ByteRange(0, len(self.data)))

    def prefix(self, element: Element) -> str:
        """The element's namespace prefix with its colon, or an empty string."""
        return "".join(_NAME.findall(self.original(element.opening))[0].rpartition(":")[:2])

    def attributes(self, element: Element) -> dict[str, str]:
        """The element's attributes as written: prefixed names and escaped values."""
        return attributes_of(self.original(element.opening))

    def indent(self, element: Element) -> str:
        """The line break and indentation before the element, if it begins a line."""
        start = element.opening.start
        found = _INDENT.search(self.data, max(0, start - _LONGEST_INDENT), start)
        return found[0].decode() if found else ""

    def insert(self, pos: int, xml: str) -> None:
        self._replace(ByteRange(pos, pos), xml)

    def replace(self, element: Element, xml: str) -> None:
        self._replace(element.whole, xml)

    def remove(self, element: Element) -> None:
        start, end = element.whole
        self._replace(ByteRange(start - len(self.indent(element)), end), "")

    def change(self, element: Element, attributes: dict[str, str], xml: str | None = None) -> None:
        """Set attributes and, with `xml`, the content."""
        tag = with_attributes(self.original(element.opening), attributes)
        if xml is None:
            self._replace(element.opening, tag)
            return
        if tag.endswith("/>"):
            tag = f"{tag[:-2].rstrip()}>"
        closing = self.original(element.closing) or f"</{_NAME.findall(tag)[0]}>"
        self._replace(element.whole, tag + xml + closing)

    def _replace(self, span: ByteRange, xml: str) -> None:
        insort(self.changes, (span, xml), key=lambda change: change[0])


def attributes_of(tag: str) -> dict[str, str]:
    return {name: value[1:-1] for name, value in _ATTRIBUTE.findall(tag)}


def with_attributes(tag: str, attributes: dict[str, str]) -> str:
    new = {name: f'"{escape(value)}"' for name, value in attributes.items()}
    tag = _ATTRIBUTE.sub(lambda m: f"{m[1]}={new.pop(m[1])}" if m[1] in new else m[0], tag)
    end = len(tag.removesuffix(">").removesuffix("/").rstrip())
    return tag[:end] + "".join(f" {name}={value}" for name, value in new.items()) + tag[end:]
