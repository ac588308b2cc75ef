"""A gettext PO file."""

import re
from collections.abc import Iterator
from typing import TextIO

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from ..base.errors import PenaltyBeamError
from ..base.languages import variety
from ..corpus import Pair
from ..corpus.po import Entry, Part, Plurals, PoFile, spell
from ..text.message import Message
from ..text.translation import Translation
from .directives import FormatString
from .document import Document
from .reasons import reasons

_COMMENT = "# penalty-beam: "


class Catalogue(Document):
    """Entries with no translation get one, marked fuzzy. All other text stays as it is written."""

    has_contexts = True

    def __init__(self, text: str, name: str) -> None:
        self.text, self.name, self.po = text, name, PoFile(text, name)
        self.target_language = self.po.language
        self.line_end = next(iter(re.findall(r"\r\n?|\n", text[: 1 << 16])), "\n")
        self.plurals = Plurals.read(self.po.fields.get("plural-forms", ""), name)
        self.is_template = False

    def settle(self, source_lang: str | None, target_lang: str | None) -> None:
        """A catalogue in the source language is a template: every entry is to be translated."""
        declared, source, target = map(variety, (self.target_language, source_lang, target_lang))
        if declared and target and declared.language != target.language:
            self.is_template = source is not None and source.language == declared.language
        if self.is_template or not self.plurals:
            self.plurals = Plurals.read(_usual_rule(target_lang), self.name)
        self._check(target_lang)

    def _check(self, language: str | None) -> None:
        declared, target = variety(self.target_language), variety(language)
        if declared and target and declared.language != target.language and not self.is_template:
            cure = f" If it is the source catalogue, pass --from {self.target_language}."
            raise PenaltyBeamError(
                f"{self.name} is for {self.target_language}, and the model writes {language}."
                + cure * (declared.language.code != target.language.code)
            )

    def _open(self) -> Iterator[tuple[Entry, list[FormatString]]]:
        """Each entry to fill, with its sources. A singular that no form can use is left out."""
        for entry in self.po.entries:
            texts, forms = entry.sources, [part.value for part in entry.forms]
            if not texts[0].strip() or (any(forms) and not self.is_template):
                continue
            if all(forms):  # A source catalogue's msgids may be keys, or an earlier wording.
                texts = [forms[0], forms[-1]][: len(texts)]
            sources = [FormatString(text, entry.flags, f"line {entry.line}") for text in texts]
            is_used = len(sources) == 1 or _uses_singular(sources, self.plurals)
            yield entry, sources if is_used else sources[1:]

    def messages(self) -> Iterator[Message]:
        return (source.message for _, sources in self._open() for source in sources)

    def finished(self) -> Iterator[Pair]:
        pairs = () if self.is_template else self.po.pairs()
        return (Pair(*pair) for pair in pairs if all(pair))

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        self._check(language)
        rule = self.plurals or Plurals.read(_usual_rule(language), self.name)
        assert rule
        edits = []
        for entry, sources in self._open():
            edits += self._fill(entry, sources, [next(results) for _ in sources], rule)
        at = 0
        for text, start, end in sorted(
            edits and self._header(language) + edits, key=lambda e: e[1:]
        ):
            out.write(self.text[at:start] + text)
            at = end
        out.write(self.text[at:])

    def _fill(
        self, entry: Entry, sources: list[FormatString], results: list[Translation], rule: Plurals
    ) -> list[Part]:
        """Edits, each the new text of a range."""
        written = [_written(*each, entry) for each in zip(sources, results, strict=True)]
        texts = [text or "" for text in written] if all(written) else [""]
        forms = {"msgstr": texts[0]}
        if len(entry.sources) > 1:
            forms = {f"msgstr[{form}]": texts[-1] for form in range(rule.forms)}
            if len(sources) > 1 and _uses_singular(sources, rule):
                forms[f"msgstr[{rule.one}]"] = texts[0]
        lines = (spell(keyword, text, self.line_end) for keyword, text in forms.items())
        edits = [Part(self.line_end.join(lines), entry.forms[0].start, entry.forms[-1].end)]
        note = reasons(flag for result in results for flag in result.flags)
        if not all(written):
            note = "Left empty, since the translation broke its format string."
        return edits + self._comments(entry, note, is_fuzzy=all(written))

    def _comments(self, entry: Entry, note: str, is_fuzzy: bool) -> list[Part]:
        # Gettext's order: translators' comments, references, flags, earlier msgids, the entry.
        parts = [*entry.comments, next(iter(entry.parts.values()))]
        edits = [
            Part("", part.start, after.start)
            for part, after in zip(entry.comments, parts[1:], strict=True)
            if part.value.startswith(_COMMENT)
        ]
        start = next(p.start for p in parts if p is parts[-1] or re.match("#[.:,|]", p.value))
        edits += [Part(_COMMENT + note + self.line_end, start, start)] if note else []
        if is_fuzzy and "fuzzy" not in entry.flags:
            if flags := [part for part in entry.comments if part.value.startswith("#,")]:
                edits.append(Part(" fuzzy,", flags[-1].start + 2, flags[-1].start + 2))
            else:
                start = next(p.start for p in parts if p is parts[-1] or p.value.startswith("#|"))
                edits.append(Part("#, fuzzy" + self.line_end, start, start))
        return edits

    def _header(self, language: str | None) -> list[Part]:
        """Fill in what a template leaves open."""
        fields, target, new = self.po.fields, variety(language), {}
        if target and (self.is_template or not variety(self.target_language)):
            new["Language"] = target.code
        if not re.search(r"charset=(?!CHARSET)\w", fields.get("content-type", "")):
            new["Content-Type"] = "text/plain; charset=UTF-8"
        is_needed = "plural-forms" in fields or any(len(e.sources) > 1 for e in self.po.entries)
        if is_needed and (self.is_template or not Plurals.read(fields.get("plural-forms", ""), "")):
            new["Plural-Forms"] = _usual_rule(language)
        value = self.po.header.forms[0].value if self.po.header else ""
        for key, text in new.items():
            value, count = re.subn(f"(?im)^{key}:.*", f"{key}: {text}", value)
            value = value if count else f"{value.rstrip()}\n{key}: {text}\n".lstrip()
        header = spell("msgstr", value, self.line_end)
        if self.po.header:
            return [self.po.header.forms[0]._replace(value=header)] if new else []
        return [Part(self.line_end.join(['msgid ""', header, "", ""]), 0, 0)]


def _usual_rule(language: str | None) -> str:
    target = variety(language)
    try:
        return get_plural(target.code if target else "en").plural_forms
    except UnknownLocaleError:
        return _usual_rule(target.language.code if target and "_" in target.code else None)


def _uses_singular(sources: list[FormatString], rule: Plurals | None) -> bool:
    """Russian's form for 1 also serves 21, so it takes `%d file` and never `One file`."""
    singular, plural = sources
    if not singular.can_stand_for(plural) or (rule and rule.one == rule.many):
        return False
    has_count = bool(singular.directives) and sorted(singular.directives) == sorted(
        plural.directives
    )
    return not rule or rule.one_is_alone or has_count


def _written(source: FormatString, result: Translation, entry: Entry) -> str | None:
    """Gettext wants a line break at either end exactly where the msgid has one."""
    # A translator that knows no codes leaves the directives to be found again.
    found = result.message if result.codes else source.found_in(result.text)
    written, msgid = source.written(found), entry.sources[0]
    if not written or not (text := written.text).strip():
        return None
    before, after = (len(msgid) - len(strip(msgid, "\n")) for strip in (str.lstrip, str.rstrip))
    return "\n" * before + text.strip("\n") + "\n" * after
