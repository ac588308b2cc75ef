"""A gettext PO file."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from ...text.edits import Edit, splice
from ...text.message import Message
from ...text.pair import Pair
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.languages import differ, parse_language, variety
from ..document import Document, Skipped
from ..program_strings import BROKEN, Wording
from .entries import marked, note_on, spell_forms, translation, wordings
from .parser import Plurals, PoEntry, PoFile, spell


class Catalogue(Document):
    """Entries with no translation get one, marked fuzzy. All other text stays as it is written."""

    has_contexts = True

    def __init__(self, text: str, name: str) -> None:
        self.text, self.name, self.po = text, name, PoFile(text, name)
        self.source_language = self.po.fields.get("x-source-language")
        self.target_language = self.po.language
        self.line_end = next(iter(re.findall(r"\r\n?|\n", text[: 1 << 16])), "\n")
        self._own_rule = Plurals.read(self.po.fields.get("plural-forms", ""), name)
        self.language: str | None = None  # That it is filled in.
        self._unwritten: list[Skipped] = []

    def settle(self, source_lang: str | None, target_lang: str | None) -> None:
        self.is_template = self.is_source(source_lang, target_lang)
        self.language = target_lang
        if differ(self.target_language, target_lang) and not self.is_template:
            declared, target = map(parse_language, (self.target_language, target_lang))
            cure = f" If it is the source catalogue, pass --from {self.target_language}."
            raise PenaltyBeamError(
                f"{self.name} is for {self.target_language}, and the model writes {target_lang}."
                + cure * bool(declared and target and declared.code != target.code)
            )

    def is_source(self, source_lang: str | None, target_lang: str | None) -> bool:
        """A catalogue in the source language is a template: every entry is to be translated."""
        declared = parse_language(self.target_language)
        return differ(self.target_language, target_lang) and declared == parse_language(source_lang)

    @property
    def rule(self) -> Plurals:
        own = None if self.is_template else self._own_rule
        rule = own or Plurals.read(_usual_rule(self.language), self.name)
        assert rule
        return rule

    def sources(self, entry: PoEntry) -> list[str]:
        """A source catalogue's msgids may be keys, or an earlier wording."""
        forms = [part.value for part in entry.forms]
        is_worded = self.is_template and all(forms)
        return [forms[0], forms[-1]][: len(entry.sources)] if is_worded else entry.sources

    def _open(self) -> Iterator[tuple[PoEntry, list[Wording]]]:
        rule = self.rule
        for entry in self.po.entries:
            is_empty = self.is_template or not any(part.value for part in entry.forms)
            if is_empty and entry.sources[0].strip():
                yield entry, wordings(entry, self.sources(entry), rule, self.language)

    def messages(self) -> Iterator[Message]:
        for _, forms in self._open():
            yield from (message for form in dict.fromkeys(forms) for message in form.messages)

    def finished(self) -> Iterator[Pair]:
        pairs = () if self.is_template else self.po.pairs()
        return (Pair(*pair) for pair in pairs if all(pair))

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        self._unwritten = []
        edits = [
            edit for entry, forms in self._open() for edit in self._fill(entry, forms, results)
        ]
        has_plurals = any(len(entry.sources) > 1 for entry in self.po.entries)
        out.write(splice(self.text, edits and self.header_edits(has_plurals) + edits))

    def skipped(self) -> Iterator[Skipped]:
        return iter(self._unwritten)

    def _fill(
        self, entry: PoEntry, forms: list[Wording], results: Iterator[Translation]
    ) -> list[Edit]:
        own = {form: list(islice(results, len(form.messages))) for form in dict.fromkeys(forms)}
        texts = [translation(form, own[form], entry.sources[0]) or "" for form in forms]
        is_written, note = all(texts), note_on(list(own.values()))
        if not is_written:
            texts, note = [""] * len(texts), f"Left empty. {BROKEN}"
            self._unwritten.append(Skipped(f"line {entry.line}", BROKEN))
        comments = marked([part.value for part in entry.comments], is_written, note)
        return [
            (entry.start, entry.keywords_start, "".join(line + self.line_end for line in comments)),
            (entry.forms[0].start, entry.end, spell_forms(entry, texts, self.line_end)),
        ]

    def header_edits(self, has_plurals: bool) -> list[Edit]:
        """Fill in what a template leaves open."""
        fields, target, new = self.po.fields, variety(self.language), {}
        if target and (self.is_template or not variety(self.target_language)):
            new["Language"] = target.code
        if not re.search(r"charset=(?!CHARSET)\w", fields.get("content-type", "")):
            new["Content-Type"] = "text/plain; charset=UTF-8"
        if (has_plurals or "plural-forms" in fields) and (self.is_template or not self._own_rule):
            new["Plural-Forms"] = _usual_rule(self.language)
        value = self.po.header.forms[0].value if self.po.header else ""
        for key, text in new.items():
            value, count = re.subn(f"(?im)^{key}:.*", f"{key}: {text}", value)
            value = value if count else f"{value.rstrip()}\n{key}: {text}\n".lstrip()
        header = spell("msgstr", value, self.line_end)
        if self.po.header:
            return [(self.po.header.forms[0].start, self.po.header.end, header)] if new else []
        return [(0, 0, self.line_end.join(['msgid ""', header, "", ""]))]


def _usual_rule(language: str | None) -> str:
    target = variety(language)
    try:
        return get_plural(target.code if target else "en").plural_forms
    except UnknownLocaleError:
        return _usual_rule(target.language.code if target and "_" in target.code else None)
