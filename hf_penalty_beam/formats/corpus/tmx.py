"""TMX translation memories."""

from collections.abc import Iterator
from xml.etree import ElementTree

from ...utils.errors import PenaltyBeamError
from ...utils.languages import Variety, best_variety_indices, parse_variety
from ...utils.reading import TextFile
from ..tables.columns import Columns

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
TmxUnit = dict[str, str]  # Text by language.


def tmx_pairs(file: TextFile, columns: Columns) -> Iterator[tuple[str, str]]:
    declared, units = _read_units(file)
    labels = {label: parse_variety(label) for unit in units for label in unit}
    if not units:
        return
    if columns.chosen:
        first, second = (list(labels)[index] for index in columns.find(list(labels), file.name))
        yield from ((unit.get(first, ""), unit.get(second, "")) for unit in units)
        return
    source, target = _choose_languages(labels, columns, declared, file.name)
    # Units may write a language's code in different ways, so choose for each set of codes.
    chosen: dict[tuple[str, ...], tuple[str, str]] = {}
    for unit in units:
        names = tuple(unit)
        if names not in chosen:
            offered = [labels[name] for name in names]
            sources = best_variety_indices(source, offered, is_source=True)[:1]
            others = [None if index in sources else found for index, found in enumerate(offered)]
            targets = [names[at] for at in best_variety_indices(target, others, is_source=False)]
            if len(targets) > 1:
                raise PenaltyBeamError(
                    f"{file.name} has both {' and '.join(targets)}. Choose with --to or --columns."
                )
            chosen[names] = names[sources[0]] if sources else "?", targets[0] if targets else "?"
        yield unit.get(chosen[names][0], ""), unit.get(chosen[names][1], "")


def _choose_languages(
    labels: dict[str, Variety | None], columns: Columns, declared: str | None, name: str
) -> tuple[Variety | None, Variety | None]:
    """Choose the source and target languages among those in the file."""
    offered = [found for found in labels.values() if found]
    target = parse_variety(columns.target_lang)
    source = parse_variety(columns.source_lang) or parse_variety(declared)
    if source and target and not columns.source_lang and source.language == target.language:
        source = None  # The memory is read the other way round.
    taken = [side.language for side in (source, target) if side]
    rest = list(dict.fromkeys(found.language for found in offered if found.language not in taken))
    if len(rest) == 2 - len(taken):
        source = source or Variety(rest.pop(0), None)
        target = target or Variety(rest.pop(0), None)
    has_source = best_variety_indices(source, offered, is_source=True)
    if not (has_source and best_variety_indices(target, offered, is_source=False)):
        raise PenaltyBeamError(
            f"{name}: found the languages {', '.join(labels)}, and need "
            f"{columns.source_lang or 'a source'} and {columns.target_lang or 'a target'}. "
            "Name them with --columns SOURCE,TARGET."
        )
    return source, target


def _read_units(file: TextFile) -> tuple[str | None, list[TmxUnit]]:
    """The memory's source language, and its units."""
    source_lang, units = None, []
    try:
        for element in _elements(file):
            if _local_name(element) == "header":
                source_lang = element.get("srclang")
            elif _local_name(element) == "tu":
                units.append(dict(map(_language_and_text, element.iterfind("{*}tuv"))))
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


def _local_name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _language_and_text(element: ElementTree.Element) -> tuple[str, str]:
    language = element.get(_XML_LANG) or element.get("lang", "")
    return language.strip().lower(), "".join(map(_segment_text, element.iterfind("{*}seg")))


def _segment_text(segment: ElementTree.Element) -> str:
    """A segment's text with its original markup, except tags whose partner is missing."""
    opened, closed = (
        {code.get("i") for code in segment.iterfind(f".//{{*}}{tag}")} for tag in ("bpt", "ept")
    )
    paired = opened & closed
    for code in segment.iter():
        name = _local_name(code)
        if name == "it" or (name in ("bpt", "ept") and code.get("i") not in paired):
            code.text = None
        elif name == "ph" and not code.text and not len(code):
            code.text = f"{{{code.get('x', '')}}}"
    return "".join(segment.itertext())
