"""The units of an XLIFF 1.2 or 2.x file, and the pairs that are finished in it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...utils.errors import PenaltyBeamError
from ...utils.languages import differ
from ..xml.elements import XML_LANG, XML_SPACE, Element, parse_xml

# These hold text. Every other inline element is a code, or holds the original document's code.
SPANS = ("g", "pc", "mrk")
NOT_BEGUN = ("new", "needs-translation", "initial")
_INDENTED_BREAK = re.compile(r"(?<![ \t\n])[ \t]*+\n[ \t]++(?!\n)")


class XliffSegment(NamedTuple):
    """In 1.2, `source` and `target` may be segments that are marked inside those elements."""

    source: Element
    target: Element | None
    state: str

    @property
    def is_draft(self) -> bool:
        return self.state in NOT_BEGUN or self.state.startswith("needs-")


class XliffFile:
    def __init__(self, text: str, name: str) -> None:
        self.name, self.data = name, text.encode(errors="surrogatepass")
        self.root = parse_xml(self.data, name)
        if self.root.name != "xliff":
            raise PenaltyBeamError(
                f"{name} is XML with <{self.root.name}> at its root. The only XML that is read "
                "here is XLIFF."
            )
        version = self.root.get("version") or self.root.namespace.rpartition(":")[2]
        if not version.startswith(("1.", "2.")):
            raise PenaltyBeamError(f"{name}: XLIFF's version must be 1.2 or 2.x, not {version!r}.")
        self.is_2 = version.startswith("2.")
        self.source_attribute = "srcLang" if self.is_2 else "source-language"
        self.target_attribute = "trgLang" if self.is_2 else "target-language"

    def units(self, parent: Element | None = None) -> Iterator[Element]:
        names = ("file", "body", "group", "bin-unit", "unit", "trans-unit")
        for child in (parent or self.root).children(*names):
            yield from [child] if child.name in ("unit", "trans-unit") else self.units(child)

    def segments(self, unit: Element) -> Iterator[XliffSegment]:
        """In 2.x, the ignorables too."""
        for holder in unit.children("segment", "ignorable") if self.is_2 else [unit]:
            source, target = holder.child("seg-source"), holder.child("target")
            marked = list(_marked_segments(source)) if source else []
            if not (source := holder.child("source")):
                raise PenaltyBeamError(f"{self.name}: unit {unit.get('id')!r} has no <source>.")
            state = (holder if self.is_2 else target or holder).get("state")
            if holder.get("approved") == "yes":
                state = "final"
            elif "needs-review" in holder.get("subState"):
                state = "needs-review"
            partners = {mark.get("mid"): mark for mark in _marked_segments(target or source)}
            if marked and (partners or is_blank(target)):
                yield from (
                    XliffSegment(mark, partners.get(mark.get("mid")), state) for mark in marked
                )
            else:
                yield XliffSegment(source, target, state)

    def languages(self, unit: Element) -> tuple[str, str]:
        source, target = unit.child("source") or unit, unit.child("target") or unit
        return (
            unit.inherited(self.source_attribute) or source.get(XML_LANG),
            unit.inherited(self.target_attribute) or target.get(XML_LANG),
        )

    def pairs(self, unit: Element) -> Iterator[tuple[str, str]]:
        """A segment that is not finished comes with an empty translation."""
        if unit.inherited("translate") == "no":
            return
        for segment in self.segments(unit):
            source, target, _ = segment
            if source.parent and source.parent.name != "ignorable":
                text = _plain(target) if target and not segment.is_draft else ""
                yield _plain(source).strip(), text.strip()


def xliff_pairs(
    text: str, name: str, source_lang: str | None = None, target_lang: str | None = None
) -> list[tuple[str, str]]:
    """The finished pairs. Paired codes are left out, and a placeholder is written as `{id}`."""
    file, pairs = XliffFile(text, name), []
    found: dict[str, bool] = {}
    for unit in file.units():
        source, target = file.languages(unit)
        fits = not differ(source, source_lang, is_source=True) and not differ(target, target_lang)
        found[f"{source or '?'} to {target or '?'}"] = fits
        pairs += [pair for pair in file.pairs(unit) if fits and all(pair)]
    if found and not any(found.values()):
        raise PenaltyBeamError(
            f"{name} is from {next(iter(found))}, not from {source_lang or '?'} to "
            f"{target_lang or '?'}."
        )
    return pairs


def is_blank(target: Element | None) -> bool:
    return not target or not (target.text().strip() or any(target.children()))


def prose(text: str, parent: Element) -> str:
    """Less the line breaks that only lay out the XML."""
    return text if parent.inherited(XML_SPACE) == "preserve" else _INDENTED_BREAK.sub(" ", text)


def placeholder_label(element: Element) -> str:
    return "{" + re.sub(r"\W", "_", element.get("id") or element.name) + "}"


def _marked_segments(element: Element) -> Iterator[Element]:
    for child in element.children(*SPANS):
        yield from [child] if child.get("mtype") == "seg" else _marked_segments(child)


def _plain(element: Element) -> str:
    texts = []
    for part in element.content:
        if isinstance(part, str):
            texts.append(prose(part, element))
        elif part.name in SPANS:
            texts.append(_plain(part))
        elif part.name in ("x", "ph"):
            texts.append(placeholder_label(part))
    return "".join(texts)
