"""A PO file beside its template. It is brought up to date as `msgmerge` would do it."""

import re
from collections.abc import Iterator, Mapping, Set

from ...text.edits import Edit, splice
from ..document import Change, Merge, Unit
from ..format_strings import FormatString
from ..program_strings import Wording
from .document import Catalogue
from .entries import marked, note_on, spell_forms, translation, wordings
from .parser import PoEntry


class PoMerge(Merge):
    def __init__(
        self,
        template: Catalogue,
        text: str | None,
        name: str,
        source_lang: str | None,
        target_lang: str,
    ) -> None:
        template.is_template = template.is_source(source_lang, target_lang)
        if text and text.strip():
            target = Catalogue(text, name)
            target.settle(None, target_lang)
        else:
            target = Catalogue(_header(template), name)
            target.is_template, target.language = bool(template.target_language), target_lang
        self.template, self.target, self.text = template, target, text
        self.line_end, rule = target.line_end, target.rule
        self.held = {entry.key: entry for entry in target.po.entries}
        self.wanted = {entry.key: entry for entry in template.po.entries}
        self.forms = {
            key: wordings(entry, template.sources(entry), rule, target.language)
            for key, entry in self.wanted.items()
        }

    def _keys(self, entry: PoEntry, count: int) -> list[str]:
        is_plural = len(entry.sources) > 1
        return [f"{entry.key}[{form}]" for form in range(count)] if is_plural else [entry.key]

    def _texts(self, held: PoEntry | None) -> dict[str, str]:
        """By the keys of its units."""
        forms = [part.value for part in held.forms] if held else []
        return dict(zip(self._keys(held, len(forms)), forms, strict=False)) if held else {}

    def units(self) -> Iterator[Unit]:
        for key, entry in self.wanted.items():
            held, forms = self.held.get(key), self.forms[key]
            texts = self._texts(held)
            for own, form in zip(self._keys(entry, len(forms)), forms, strict=True):
                if held and texts.get(own):
                    yield self._unit(own, form, texts[own], entry, held)
                elif form.text.strip():
                    yield Unit(own, form.messages, None, entry.line, optional=form.count)
        for key, held in self.held.items():
            needed = (
                self._keys(self.wanted[key], len(self.forms[key])) if key in self.wanted else []
            )
            for own, text in self._texts(held).items():
                if text and own not in needed:
                    source = held.sources[0 if own.endswith("[0]") and len(held.forms) > 1 else -1]
                    text, source = (
                        FormatString(each, held.flags).message.text for each in (text, source)
                    )
                    yield Unit(own, (), text, held.line, "fuzzy" in held.flags, source)

    def _unit(self, key: str, form: Wording, text: str, entry: PoEntry, held: PoEntry) -> Unit:
        is_fuzzy, msgid = "fuzzy" in held.flags, entry.sources[0]
        earlier = (is_fuzzy and held.earlier_sources) or held.sources
        made_from = None
        if earlier != entry.sources:
            is_singular = form.text == msgid and len(entry.sources) > 1
            made_from = FormatString(earlier[0 if is_singular else -1], held.flags).message.text
            made_from = None if made_from == form.messages[-1].text else made_from
        fault = form.fault(text)
        if (text[0] == "\n", text[-1] == "\n") != (msgid[:1] == "\n", msgid[-1:] == "\n"):
            fault = "It must begin and end with a line break just as its msgid does."
        read = FormatString(text, entry.flags).message.text
        return Unit(key, form.messages, read, held.line, is_fuzzy, made_from, fault, form.count)

    def write(self, changes: Mapping[str, Change], approved: Set[str]) -> str:
        if self.text is not None and not changes and not approved:
            return self.text
        text, gap = self.target.text, self.line_end * 2
        obsolete = {entry.key: entry for entry in self.target.po.obsolete()}
        has_plurals = any(len(entry.sources) > 1 for entry in self.wanted.values())
        edits: list[Edit] = self.target.header_edits(has_plurals)
        header, end = self.target.po.header, len(text.rstrip())
        after = header.end if header else None
        for key, entry in self.wanted.items():
            held = self.held.get(key)
            written = self._entry(entry, held, obsolete.get(key), changes, approved)
            if held:
                edits.append((held.start, held.end, written))
                after = held.end
                continue
            edits.append((after, after, gap + written) if after else (0, 0, written + gap))
            if key in obsolete:  # Gettext allows no key twice.
                edits.append(self._removal(obsolete[key]))
        for key, held in self.held.items():
            texts = self._texts(held)
            is_gone = all(changes.get(own, old or None) is None for own, old in texts.items())
            if key not in self.wanted and is_gone:
                edits.append(self._removal(held))
                if any(texts.values()):
                    edits.append((end, end, gap + self._obsolete(held)))
        return splice(text, edits).strip("\r\n") + self.line_end

    def _removal(self, entry: PoEntry) -> Edit:
        """With the blank line before it."""
        start = entry.start
        while start and self.target.text[start - 1].isspace():
            start -= 1
        return start, entry.end, ""

    def _obsolete(self, entry: PoEntry) -> str:
        comments = [part.value for part in entry.comments if part.value[1:2] not in (".", ":")]
        lines = re.split(r"\r\n?|\n", self.target.text[entry.keywords_start : entry.end])
        comments = [re.sub(r"^#\|", "#~|", line) for line in comments]
        return self.line_end.join([*comments, *(f"#~ {line.strip()}" for line in lines)])

    def _entry(
        self,
        entry: PoEntry,
        held: PoEntry | None,
        obsolete: PoEntry | None,
        changes: Mapping[str, Change],
        approved: Set[str],
    ) -> str:
        """The template's entry, with the translation and the translator's comments."""
        forms = self.forms[entry.key]
        keys, texts = self._keys(entry, len(forms)), self._texts(held)
        changed = {key: changes[key] for key in {*keys, *texts} if key in changes}
        is_fuzzy = bool(held and "fuzzy" in held.flags)
        is_revived = bool(
            not held
            and obsolete
            and "fuzzy" not in obsolete.flags
            and all(part.value for part in obsolete.forms)
            and obsolete.sources == entry.sources
            and not any(isinstance(change, str) for change in changed.values())
        )
        if is_revived:  # What a person approved before the message was removed is better than ours.
            texts, changed = self._texts(obsolete), {}
        results = []
        for key, form in zip(keys, forms, strict=True):
            if key not in changed:
                continue
            change = changed[key]
            if change is None or isinstance(change, str):
                texts[key] = form.format.spelled(change or "").text
            else:
                texts[key] = translation(form, change, entry.sources[0]) or ""
                results.append(change)
        is_approved = all(key in approved for key in keys)
        is_fuzzy = not is_approved and (is_fuzzy or any(changed.values()))
        comments = self._comments(entry, held or (obsolete if is_revived else None))
        if changed or is_approved:
            comments = [line for line in comments if not line.startswith("#|")]
            comments = marked(comments, is_fuzzy, note_on(results))
        if held and not changed:
            body = self.target.text[held.keywords_start : held.end]
        else:
            ids = self.template.text[entry.keywords_start : entry.forms[0].start]
            body = re.sub(r"\r\n?|\n", self.line_end, ids)
            body += spell_forms(entry, [texts.get(key, "") for key in keys], self.line_end)
        return self.line_end.join([*comments, body])

    def _comments(self, entry: PoEntry, held: PoEntry | None) -> list[str]:
        """References, programmers' comments and format flags follow the template."""
        theirs = [part.value for part in entry.comments if part.value[1:2] in (".", ":")]
        ours = [part.value for part in (held or entry).comments]
        flags = [flag for flag in entry.flags if flag != "fuzzy"]
        if held:
            own = [flag for flag in held.flags if not flag.endswith("-format")]
            flags = list(dict.fromkeys(own + flags))
            references = [line for line in ours if line[1:2] in (".", ":")]
            if references == theirs and set(flags) == set(held.flags):
                return ours
        notes = [line for line in ours if line[1:2] not in (".", ":", ",", "|")]
        earlier = [line for line in ours if held and line.startswith("#|")]
        return [*notes, *theirs, *["#, " + ", ".join(flags)] * bool(flags), *earlier]


def _header(template: Catalogue) -> str:
    """With which a translation begins. It is not fuzzy, or Babel would not compile the file."""
    if not (header := template.po.header):
        return ""
    comments = marked([part.value for part in header.comments], is_fuzzy=False)
    return template.line_end.join(
        [*comments, template.text[header.keywords_start : header.end], ""]
    )
