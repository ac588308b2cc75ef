"""The units of an XLIFF 1.2 or 2.x file, and the pairs that are finished in it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...text.pair import Pair
from ...utils.errors import PenaltyBeamError
from ...utils.languages import languages_conflict
from ..xml.elements import XML_LANG, XML_SPACE, Element, parse_xml

# Inline elements that hold translatable text. All others are codes, or hold the original's markup.
TEXT_ELEMENTS = ("g", "pc", "mrk")
UNTRANSLATED_STATES = ("new", "needs-translation", "initial")
_INDENTED_BREAK = re.compile(r"(?<![ \t\n])[ \t]*+\n[ \t]++(?!\n)")


class XliffSegment(NamedTuple):
    """A source and its target. In 1.2 these may be `<mrk>` segments inside the unit's elements."""

    source: Element
    target: Element | None
    state: str

    @property
    def is_draft(self) -> bool:
        return self.state in UNTRANSLATED_STATES or self.state.startswith("needs-")

    @property
    def is_ignorable(self) -> bool:
        return bool(self.source.parent and self.source.parent.name == "ignorable")


class XliffFile:
    """A parsed file, which hides the differences between versions 1.2 and 2.x."""

    def __init__(self, text: str, name: str) -> None:
        self.name, self.data = name, text.encode(errors="surrogatepass")
        self.line_end = "\r\n" if "\r\n" in text else "\n"
        self.root = parse_xml(self.data, name)
        if self.root.name != "xliff":
            raise PenaltyBeamError(
                f"{name} is XML with <{self.root.name}> at its root. The only XML that is read "
                "here is XLIFF."
            )
        version = self.root.get("version") or self.root.namespace.rpartition(":")[2]
        if not version.startswith(("1.", "2.")):
            raise PenaltyBeamError(f"{name}: XLIFF's version must be 1.2 or 2.x, not {version!r}.")
        self.is_v2 = version.startswith("2.")
        self.source_attribute = "srcLang" if self.is_v2 else "source-language"
        self.target_attribute = "trgLang" if self.is_v2 else "target-language"

    def content(self, element: Element) -> str:
        """The XML inside an element, as it is written."""
        return self.data[slice(*element.inside)].decode()

    def language_elements(self) -> list[Element]:
        """The elements whose attributes declare the languages."""
        return [self.root] if self.is_v2 else list(self.root.children("file"))

    def units(self, parent: Element | None = None) -> Iterator[Element]:
        names = ("file", "body", "group", "bin-unit", "unit", "trans-unit")
        for child in (parent or self.root).children(*names):
            yield from [child] if child.name in ("unit", "trans-unit") else self.units(child)

    def segments(self, unit: Element) -> Iterator[XliffSegment]:
        """A unit's segments, including the `<ignorable>` elements of 2.x."""
        for container in unit.children("segment", "ignorable") if self.is_v2 else [unit]:
            source, target = container.child("seg-source"), container.child("target")
            marked = list(_marked_segments(source)) if source else []
            if not (source := container.child("source")):
                raise PenaltyBeamError(f"{self.name}: unit {unit.get('id')!r} has no <source>.")
            state = (container if self.is_v2 else target or container).get("state")
            if container.get("approved") == "yes":
                state = "final"
            elif "needs-review" in container.get("subState"):
                state = "needs-review"
            target_marks = {mark.get("mid"): mark for mark in _marked_segments(target or source)}
            if marked and (target_marks or is_blank(target)):
                for mark in marked:
                    yield XliffSegment(mark, target_marks.get(mark.get("mid")), state)
            else:
                yield XliffSegment(source, target, state)

    def languages(self, unit: Element) -> tuple[str, str]:
        source, target = unit.child("source") or unit, unit.child("target") or unit
        return (
            unit.inherited(self.source_attribute) or source.get(XML_LANG),
            unit.inherited(self.target_attribute) or target.get(XML_LANG),
        )

    def pairs(self, unit: Element) -> Iterator[Pair]:
        """A unit's sources that have a finished translation, each with that."""
        for segment in self.segments(unit) if unit.inherited("translate") != "no" else ():
            source, target, _ = segment
            if target and not (segment.is_draft or segment.is_ignorable):
                pair = Pair(_plain_text(source).strip(), _plain_text(target).strip())
                yield from [pair] if all(pair) else ()


def xliff_pairs(
    text: str, name: str, source_lang: str | None = None, target_lang: str | None = None
) -> list[tuple[str, str]]:
    """The finished pairs. Paired codes are left out, and a placeholder is written as `{id}`."""
    file, pairs = XliffFile(text, name), list[tuple[str, str]]()
    found: dict[str, bool] = {}
    for unit in file.units():
        source, target = file.languages(unit)
        is_other_source = languages_conflict(source, source_lang, is_source=True)
        fits = not (is_other_source or languages_conflict(target, target_lang))
        found[f"{source or '?'} to {target or '?'}"] = fits
        pairs += file.pairs(unit) if fits else ()
    if found and not any(found.values()):
        wanted = f"{source_lang or '?'} to {target_lang or '?'}"
        raise PenaltyBeamError(f"{name} is from {next(iter(found))}, not from {wanted}.")
    return pairs


def is_blank(target: Element | None) -> bool:
    return not target or not (target.text().strip() or any(target.children()))


def collapse_indentation(text: str, parent: Element) -> str:
    """Replace the line breaks that only indent the XML with spaces."""
    return text if parent.inherited(XML_SPACE) == "preserve" else _INDENTED_BREAK.sub(" ", text)


def placeholder_label(element: Element) -> str:
    return "{" + re.sub(r"\W", "_", element.get("id") or element.name) + "}"


def _marked_segments(element: Element) -> Iterator[Element]:
    for child in element.children(*TEXT_ELEMENTS):
        yield from [child] if child.get("mtype") == "seg" else _marked_segments(child)


def _plain_text(element: Element) -> str:
    texts = []
    for part in element.content:
        if isinstance(part, str):
            texts.append(collapse_indentation(part, element))
        elif part.name in TEXT_ELEMENTS:
            texts.append(_plain_text(part))
        elif part.name in ("x", "ph"):
            texts.append(placeholder_label(part))
    return "".join(texts)
