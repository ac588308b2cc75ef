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
from ...utils.languages import languages_conflict, parse_language, parse_variety
from ..document import Document, Skipped
from ..lines import detect_line_end
from ..program_strings import BROKEN_FORMAT_STRING, ProgramString
from .entries import build_msgstr, entry_strings, review_note, serialize_msgstrs, update_comments
from .parser import PluralRule, PoEntry, PoFile, serialize_keyword


class PoDocument(Document):
    """Fills untranslated entries and marks them fuzzy. The rest of the file is unchanged."""

    has_contexts = True

    def __init__(self, text: str, name: str) -> None:
        self.text, self.name, self.po = text, name, PoFile(text, name)
        self.source_language = self.po.fields.get("x-source-language")
        self.target_language = self.po.language
        self.line_end = detect_line_end(text)
        self._declared_rule = PluralRule.read(self.po.fields.get("plural-forms", ""), name)
        self.language: str | None = None  # The language to translate into.
        self._unwritten: list[Skipped] = []

    def set_languages(self, source_lang: str | None, target_lang: str | None) -> None:
        self.is_template = self.is_in_source_language(source_lang, target_lang)
        self.language = target_lang
        if languages_conflict(self.target_language, target_lang) and not self.is_template:
            declared, target = map(parse_language, (self.target_language, target_lang))
            text = f"{self.name} is for {self.target_language}, and the model writes {target_lang}."
            if declared and target and declared.code != target.code:
                text += f" If it is the source catalogue, pass --from {self.target_language}."
            raise PenaltyBeamError(text)

    def is_in_source_language(self, source_lang: str | None, target_lang: str | None) -> bool:
        """Whether the file is in the source language, which makes it a template to translate whole."""
        is_source = parse_language(self.target_language) == parse_language(source_lang)
        return is_source and languages_conflict(self.target_language, target_lang)

    @property
    def rule(self) -> PluralRule:
        declared = None if self.is_template else self._declared_rule
        rule = declared or PluralRule.read(_default_plural_rule(self.language), self.name)
        assert rule
        return rule

    def sources(self, entry: PoEntry) -> list[str]:
        """The texts to translate. A source catalogue has them as msgstrs, since msgids may be keys."""
        forms = [part.value for part in entry.forms]
        uses_msgstrs = self.is_template and all(forms)
        return [forms[0], forms[-1]][: len(entry.sources)] if uses_msgstrs else entry.sources

    def _untranslated(self) -> Iterator[tuple[PoEntry, list[ProgramString]]]:
        rule = self.rule
        for entry in self.po.entries:
            is_empty = self.is_template or not any(part.value for part in entry.forms)
            if is_empty and entry.sources[0].strip():
                yield entry, entry_strings(entry, self.sources(entry), rule, self.language)

    def messages(self) -> Iterator[Message]:
        for _, forms in self._untranslated():
            yield from (message for form in dict.fromkeys(forms) for message in form.messages)

    def finished(self) -> Iterator[Pair]:
        pairs = () if self.is_template else self.po.pairs()
        return (Pair(*pair) for pair in pairs if all(pair))

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        self._unwritten = []
        edits = []
        for entry, forms in self._untranslated():
            edits += self._entry_edits(entry, forms, results)
        if edits:
            edits = self.header_edits(self.po.has_plurals) + edits
        out.write(splice(self.text, edits))

    def skipped(self) -> Iterator[Skipped]:
        return iter(self._unwritten)

    def _entry_edits(
        self, entry: PoEntry, forms: list[ProgramString], results: Iterator[Translation]
    ) -> list[Edit]:
        by_form = {form: list(islice(results, len(form.messages))) for form in dict.fromkeys(forms)}
        texts = [build_msgstr(form, by_form[form], entry.sources[0]) or "" for form in forms]
        is_written, note = all(texts), review_note(list(by_form.values()))
        if not is_written:
            texts, note = [""] * len(texts), f"Left empty. {BROKEN_FORMAT_STRING}"
            self._unwritten.append(Skipped(f"line {entry.line}", BROKEN_FORMAT_STRING))
        comments = update_comments(entry.comment_lines(), is_written, note)
        return [
            (entry.start, entry.keywords_start, "".join(line + self.line_end for line in comments)),
            (entry.forms[0].start, entry.end, serialize_msgstrs(entry, texts, self.line_end)),
        ]

    def header_edits(self, has_plurals: bool) -> list[Edit]:
        """Edits that set the language, charset and plural rule where the header lacks them."""
        fields, target, new = self.po.fields, parse_variety(self.language), {}
        if target and (self.is_template or not parse_variety(self.target_language)):
            new["Language"] = target.code
        if not re.search(r"charset=(?!CHARSET)\w", fields.get("content-type", "")):
            new["Content-Type"] = "text/plain; charset=UTF-8"
        needs_rule = has_plurals or "plural-forms" in fields
        if needs_rule and (self.is_template or not self._declared_rule):
            new["Plural-Forms"] = _default_plural_rule(self.language)
        value = self.po.header.forms[0].value if self.po.header else ""
        for key, text in new.items():
            value, count = re.subn(f"(?im)^{key}:.*", f"{key}: {text}", value)
            value = value if count else f"{value.rstrip()}\n{key}: {text}\n".lstrip()
        header = serialize_keyword("msgstr", value, self.line_end)
        if self.po.header:
            return [(self.po.header.forms[0].start, self.po.header.end, header)] if new else []
        return [(0, 0, self.line_end.join(['msgid ""', header, "", ""]))]


def _default_plural_rule(language: str | None) -> str:
    target = parse_variety(language)
    try:
        return get_plural(target.code if target else "en").plural_forms
    except UnknownLocaleError:
        return _default_plural_rule(target.language.code if target and "_" in target.code else None)
