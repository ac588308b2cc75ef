"""TMX translation memories."""

from collections.abc import Iterator
from xml.etree import ElementTree

from ...utils.errors import PenaltyBeamError
from ...utils.languages import Variety, closest, variety
from ...utils.reading import TextFile
from ..tables.columns import Columns

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
Unit = dict[str, str]  # Text by language.


def tmx_pairs(file: TextFile, columns: Columns) -> Iterator[tuple[str, str]]:
    declared, units = _read(file)
    labels = {label: variety(label) for unit in units for label in unit}
    if not units:
        return
    if columns.chosen:
        source_label, target_label = (
            list(labels)[i] for i in columns.find(list(labels), file.name)
        )
        yield from ((unit.get(source_label, ""), unit.get(target_label, "")) for unit in units)
        return
    source, target = _sides(labels, columns, declared, file.name)
    # Units of one memory spell a language in several ways, so the choice is made for each.
    chosen: dict[tuple[str, ...], tuple[str, str]] = {}
    for unit in units:
        names = tuple(unit)
        if names not in chosen:
            offered = [labels[name] for name in names]
            sources = closest(source, offered, is_source=True)[:1]
            others = [None if place in sources else found for place, found in enumerate(offered)]
            targets = [names[place] for place in closest(target, others, is_source=False)]
            if len(targets) > 1:
                raise PenaltyBeamError(
                    f"{file.name} has both {' and '.join(targets)}. Choose with --to or --columns."
                )
            chosen[names] = names[sources[0]] if sources else "?", targets[0] if targets else "?"
        yield unit.get(chosen[names][0], ""), unit.get(chosen[names][1], "")


def _sides(
    labels: dict[str, Variety | None], columns: Columns, declared: str | None, name: str
) -> tuple[Variety, Variety]:
    offered = [found for found in labels.values() if found]
    target = variety(columns.target_lang)
    source = variety(columns.source_lang) or variety(declared)
    if source and target and not columns.source_lang and source.language == target.language:
        source = None  # The memory is read the other way round.
    taken = [side.language for side in (source, target) if side]
    rest = list(dict.fromkeys(found.language for found in offered if found.language not in taken))
    if len(rest) == 2 - len(taken):
        source = source or Variety(rest.pop(0), None)
        target = target or Variety(rest.pop(0), None)
    if not (
        source and target and closest(source, offered, True) and closest(target, offered, False)
    ):
        raise PenaltyBeamError(
            f"{name}: found the languages {', '.join(labels)}, and need "
            f"{columns.source_lang or 'a source'} and {columns.target_lang or 'a target'}. "
            "Name them with --columns SOURCE,TARGET."
        )
    return source, target


def _read(file: TextFile) -> tuple[str | None, list[Unit]]:
    """The memory's source language, and its units."""
    source_lang, units = None, []
    try:
        for element in _elements(file):
            if _tag(element) == "header":
                source_lang = element.get("srclang")
            elif _tag(element) == "tu":
                units.append(dict(map(_variant, element.iterfind("{*}tuv"))))
                element.clear()
    except ElementTree.ParseError as error:
        raise PenaltyBeamError(f"{file.name}: not valid TMX ({error}).") from error
    return source_lang, units


def _elements(file: TextFile) -> Iterator[ElementTree.Element]:
    parser: ElementTree.XMLPullParser = ElementTree.XMLPullParser()
    for block in file.blocks():
        parser.feed(block)
        yield from (element for _, element in parser.read_events())  # type: ignore[misc]
    parser.close()
    yield from (element for _, element in parser.read_events())  # type: ignore[misc]


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _variant(element: ElementTree.Element) -> tuple[str, str]:
    language = element.get(_XML_LANG) or element.get("lang", "")
    return language.strip().lower(), "".join(map(_text, element.iterfind("{*}seg")))


def _text(segment: ElementTree.Element) -> str:
    """As the original document had it, less any half of a pair of tags."""
    opened, closed = (
        {code.get("i") for code in segment.iterfind(f".//{{*}}{tag}")} for tag in ("bpt", "ept")
    )
    paired = opened & closed
    for code in segment.iter():
        if _tag(code) == "it" or (_tag(code) in ("bpt", "ept") and code.get("i") not in paired):
            code.text = None
        elif _tag(code) == "ph" and not code.text and not len(code):
            code.text = f"{{{code.get('x', '')}}}"
    return "".join(segment.itertext())
