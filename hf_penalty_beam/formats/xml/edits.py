"""Change an XML file in place, in its own layout."""

import re
from bisect import bisect_left, insort
from xml.sax.saxutils import quoteattr

from .elements import Element, Range

_NAME = re.compile(r"<([^\s/>]+)")
_ATTRIBUTE = re.compile(r"""(?<=\s)([^\s=]++)\s*=\s*("[^"]*"|'[^']*')""")
_INDENT = re.compile(rb"(?:\r\n?|\n)[ \t]*\Z")
_LONGEST_INDENT = 400


class Edits:
    def __init__(self, data: bytes) -> None:
        self.data, self.changes = data, list[tuple[Range, str]]()

    def original(self, where: Range) -> str:
        return self.data[where.start : where.end].decode()

    def edited(self, where: Range) -> str:
        """With the changes that begin in it. Those at one place come in the order they were made."""
        texts, at = [], where.start
        for index in range(bisect_left(self.changes, ((at,),)), len(self.changes)):
            changed, text = self.changes[index]
            if changed.start >= where.end:
                break
            texts += [self.original(Range(at, changed.start)), text]
            at = changed.end
        return "".join([*texts, self.original(Range(at, where.end))])

    def prefix(self, element: Element) -> str:
        """Of its namespace, with the colon."""
        return "".join(_NAME.findall(self.original(element.opening))[0].rpartition(":")[:2])

    def attributes(self, element: Element) -> dict[str, str]:
        """By the names that the file gives them, and with their values as they are written."""
        return attributes_of(self.original(element.opening))

    def indent(self, element: Element) -> str:
        """The line break and the spaces before it, if it begins a line."""
        start = element.opening.start
        found = _INDENT.search(self.data, max(0, start - _LONGEST_INDENT), start)
        return found[0].decode() if found else ""

    def insert(self, at: int, xml: str) -> None:
        self._replace(Range(at, at), xml)

    def replace(self, element: Element, xml: str) -> None:
        self._replace(element.whole, xml)

    def remove(self, element: Element) -> None:
        start, end = element.whole
        self._replace(Range(start - len(self.indent(element)), end), "")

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

    def _replace(self, where: Range, xml: str) -> None:
        insort(self.changes, (where, xml), key=lambda change: change[0])


def attributes_of(tag: str) -> dict[str, str]:
    return {name: value[1:-1] for name, value in _ATTRIBUTE.findall(tag)}


def with_attributes(tag: str, attributes: dict[str, str]) -> str:
    left = {name: quoteattr(value) for name, value in attributes.items()}
    tag = _ATTRIBUTE.sub(lambda m: f"{m[1]}={left.pop(m[1])}" if m[1] in left else m[0], tag)
    end = len(tag.removesuffix(">").removesuffix("/").rstrip())
    return tag[:end] + "".join(f" {name}={value}" for name, value in left.items()) + tag[end:]
