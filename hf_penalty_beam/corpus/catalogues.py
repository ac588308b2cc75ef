"""Gettext PO files and TMX translation memories."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import polib

from ..base.errors import PenaltyBeamError
from ..base.files import Location, read_lines

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
# These hold the original document's formatting codes, not text.
_CODES = ("bpt", "ept", "it", "ph", "ut")


def read_po(path: Location) -> polib.POFile:
    for _ in read_lines(path):  # Refuse other encodings and endless lines as for any text file.
        pass
    try:
        return polib.pofile(str(Path(path)), encoding="utf-8")
    except OSError as error:
        line = re.search(r"\(line (\d+)\)", str(error))
        where = f"{path}, line {line[1]}" if line else path
        raise PenaltyBeamError(f"{where}: not valid in a PO file.") from error


def po_pairs(path: Location) -> Iterator[tuple[str, str]]:
    """Fuzzy and obsolete entries come with an empty translation, so they count as left out."""
    for entry in read_po(path):
        forms = [text for _, text in sorted(entry.msgstr_plural.items())] or [entry.msgstr]
        if entry.fuzzy or entry.obsolete:
            yield entry.msgid, ""
        elif not entry.msgid_plural:
            yield entry.msgid, forms[0]
        else:
            if len(forms) > 1:
                yield entry.msgid, forms[0]
            yield entry.msgid_plural, forms[min(1, len(forms) - 1)]


def read_tmx(path: Location) -> tuple[str | None, list[dict[str, str]]]:
    """The memory's source language, and each unit's text by language."""
    source_lang, units = None, []
    try:
        with open(path, "rb") as file:
            for _, element in ElementTree.iterparse(file):
                tag = element.tag.rpartition("}")[2]
                if tag == "header":
                    source_lang = element.get("srclang")
                elif tag == "tu":
                    units.append(dict(map(_variant, element.iterfind("{*}tuv"))))
                    element.clear()
    except (ElementTree.ParseError, ValueError) as error:
        raise PenaltyBeamError(f"{path}: not valid TMX ({error}).") from error
    return source_lang, units


def _variant(element: ElementTree.Element) -> tuple[str, str]:
    language = element.get(_XML_LANG) or element.get("lang", "")
    return language.lower(), "".join(map(_text, element.iterfind("{*}seg")))


def _text(element: ElementTree.Element) -> str:
    if element.tag.rpartition("}")[2] in _CODES:
        return ""
    return (element.text or "") + "".join(_text(child) + (child.tail or "") for child in element)
