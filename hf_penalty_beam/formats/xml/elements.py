"""An XML tree whose elements have byte offsets, so that the file can be edited in place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn
from xml.parsers import expat

from ...utils.errors import PenaltyBeamError
from ...utils.limits import MAX_NESTING

XML_LANG = "http://www.w3.org/XML/1998/namespace lang"
XML_SPACE = "http://www.w3.org/XML/1998/namespace space"
_TAG = re.compile(rb"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")


class ByteRange(NamedTuple):
    """Offsets into the file's UTF-8 bytes."""

    start: int
    end: int


@dataclass(eq=False, slots=True)
class Element:
    """`opening` and `closing` locate the tags. For `<a/>`, `closing` is empty and follows `opening`."""

    namespace: str
    name: str
    attributes: dict[str, str]
    parent: "Element | None"
    opening: ByteRange
    closing: ByteRange
    line: int = 0
    content: "list[Element | str]" = field(default_factory=list)

    @property
    def whole(self) -> ByteRange:
        return ByteRange(self.opening.start, self.closing.end)

    @property
    def inside(self) -> ByteRange:
        return ByteRange(self.opening.end, self.closing.start)

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute, "")

    def inherited(self, attribute: str) -> str:
        return self.get(attribute) or (self.parent.inherited(attribute) if self.parent else "")

    def children(self, *names: str) -> "Iterator[Element]":
        """The children in this element's namespace with one of `names`, or all children."""
        for child in (each for each in self.content if isinstance(each, Element)):
            if not names or (child.name in names and child.namespace == self.namespace):
                yield child

    def child(self, name: str) -> "Element | None":
        return next(self.children(name), None)

    def text(self) -> str:
        return "".join(part if isinstance(part, str) else part.text() for part in self.content)


def parse_xml(data: bytes, name: str) -> Element:
    """Return the root element. External resources are never read, and entities cannot be declared."""
    parser = expat.ParserCreate("utf-8", " ")
    parser.buffer_text = True
    stack = [Element("", "", {}, None, ByteRange(0, 0), ByteRange(0, 0))]

    def refuse(reason: str) -> NoReturn:
        raise PenaltyBeamError(f"{name}, line {parser.CurrentLineNumber}: {reason}.")

    def tag() -> ByteRange:
        match = _TAG.match(data, parser.CurrentByteIndex)
        assert match
        return ByteRange(*match.span())

    def start(qualified: str, attributes: dict[str, str]) -> None:
        if len(stack) > MAX_NESTING:
            refuse(f"elements are nested more than {MAX_NESTING} deep")
        namespace, _, local = qualified.rpartition(" ")
        opening = tag()
        closing, line = ByteRange(opening.end, opening.end), parser.CurrentLineNumber
        element = Element(namespace, local, attributes, stack[-1], opening, closing, line)
        stack[-1].content.append(element)
        stack.append(element)

    def end(_: str) -> None:
        element = stack.pop()
        if not data.endswith(b"/>", *element.opening):
            element.closing = tag()

    def doctype(_name: str, _system: str | None, _public: str | None, has_subset: bool) -> None:
        if has_subset:
            refuse("a DOCTYPE that declares entities or anything else is not read. Remove it")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda text: stack[-1].content.append(text)
    parser.StartDoctypeDeclHandler = doctype
    parser.SkippedEntityHandler = lambda entity, _: refuse(f"&{entity}; is not defined in XML")
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        reason = expat.ErrorString(error.code)
        raise PenaltyBeamError(f"{name}, line {error.lineno}: not valid XML ({reason}).") from error
    return next(stack[0].children())
