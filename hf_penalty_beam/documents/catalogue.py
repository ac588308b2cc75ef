"""A gettext PO file."""

import re
from collections.abc import Iterator
from typing import TextIO

import polib
import regex
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from ..base.errors import PenaltyBeamError
from ..base.files import Location
from ..base.languages import best_match, parse_language
from ..corpus.catalogues import read_po
from ..text.spans import VERBATIM
from ..text.translation import Translate


class Catalogue:
    """Entries with no translation get one, marked fuzzy. All others stay as they are."""

    def __init__(self, path: Location) -> None:
        self.path, self.po = path, read_po(path)
        self.open = [
            entry
            for entry in self.po
            if entry.msgid
            and not (entry.obsolete or entry.msgstr or any(entry.msgstr_plural.values()))
        ]

    def texts(self) -> Iterator[str]:
        for entry in self.open:
            yield from filter(None, (entry.msgid, entry.msgid_plural))

    def write(self, translate: Translate, out: TextIO, language: str | None) -> None:
        forms = self._complete_header(language)
        results = translate(self.texts())
        for entry in self.open:
            text = _formattable(entry, entry.msgid, next(results).text)
            if entry.msgid_plural:
                plural = _formattable(entry, entry.msgid_plural, next(results).text)
                # A language with one form uses it for every count, so it takes the plural.
                entry.msgstr_plural = dict(
                    enumerate([text] * (forms > 1) + [plural] * max(1, forms - 1))
                )
            else:
                entry.msgstr = text
            if not entry.fuzzy:
                entry.flags.insert(0, "fuzzy")
        out.write(str(self.po))

    def _complete_header(self, language: str | None) -> int:
        """Fill in what a template leaves open, and return the number of plural forms."""
        header, parsed = self.po.metadata, parse_language(language) if language else None
        declared = header.get("Language", "")
        if parsed and parse_language(declared) and not best_match(declared, [parsed.code]):
            raise PenaltyBeamError(
                f"{self.path} is for {declared}, and the model writes {language}."
            )
        header["Content-Type"] = "text/plain; charset=UTF-8"
        if parsed and not declared:
            header["Language"] = f"zh_{parsed.script}" if parsed.code == "zh" else parsed.code
        if found := re.search(r"nplurals\s*=\s*(\d{1,2})\b", header.get("Plural-Forms", "")):
            return int(found[1])
        try:
            plural = get_plural(parsed.code if parsed else "en")
        except UnknownLocaleError:
            plural = get_plural("en")
        header["Plural-Forms"] = plural.plural_forms
        return plural.num_plurals


def _formattable(entry: polib.POEntry, source: str, text: str) -> str:
    """In a printf string, a percent sign that the model wrote itself must be doubled."""
    if not {"c-format", "python-format"} & set(entry.flags):
        return text
    kept = sorted((m[0] for m in VERBATIM.finditer(source) if "%" in m[0]), key=len, reverse=True)
    pattern = "|".join([*map(regex.escape, kept), "%"])
    return regex.sub(pattern, lambda match: "%%" if match[0] == "%" else match[0], text)
