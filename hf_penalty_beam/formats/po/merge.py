"""Update a PO file from its template, as `msgmerge` does."""

import re
from collections.abc import Iterator, Mapping, Set

from ...text.edits import Edit, splice
from ..document import Change, Merge, Unit
from ..format_strings import FormatString
from ..program_strings import ProgramString
from .document import PoDocument
from .entries import build_msgstr, entry_strings, review_note, serialize_msgstrs, update_comments
from .parser import PoEntry

_LINE_END = re.compile(r"\r\n?|\n")


class PoMerge(Merge):
    def __init__(
        self,
        template: PoDocument,
        text: str | None,
        name: str,
        source_lang: str | None,
        target_lang: str,
    ) -> None:
        template.is_template = template.is_in_source_language(source_lang, target_lang)
        if text and text.strip():
            target = PoDocument(text, name)
            target.set_languages(None, target_lang)
        else:
            target = PoDocument(_new_header(template), name)
            target.is_template, target.language = bool(template.target_language), target_lang
        self.template, self.target, self.text = template, target, text
        self.line_end, rule = target.line_end, target.rule
        self.target_entries = {entry.key: entry for entry in target.po.entries}
        self.template_entries = {entry.key: entry for entry in template.po.entries}
        # A team that strips the `#:` lines from its translations does not want them back.
        entries = target.po.entries
        has_references = not entries or any(entry.comment_lines("#:") for entry in entries)
        self.copied_comments = ("#.", "#:") if has_references else ("#.",)
        self.forms = {
            key: entry_strings(entry, template.sources(entry), rule, target.language)
            for key, entry in self.template_entries.items()
        }

    def units(self) -> Iterator[Unit]:
        for key, entry in self.template_entries.items():
            existing, forms = self.target_entries.get(key), self.forms[key]
            texts = _translations(existing)
            for unit_key, form in zip(_unit_keys(entry, len(forms)), forms, strict=True):
                if existing and texts.get(unit_key):
                    yield self._translated_unit(unit_key, form, texts[unit_key], entry, existing)
                elif form.text.strip():
                    unit = Unit(unit_key, form.messages, None, entry.line)
                    yield unit._replace(count_variable=form.count_variable)
        for key, existing in self.target_entries.items():
            wanted = self.template_entries.get(key)
            needed = _unit_keys(wanted, len(self.forms[key])) if wanted else []
            for unit_key, text in _translations(existing).items():
                if text and unit_key not in needed:
                    is_singular = unit_key.endswith("[0]") and len(existing.forms) > 1
                    source = _unescape(existing.sources[0 if is_singular else -1], existing)
                    text = _unescape(text, existing)
                    yield Unit(unit_key, (), text, existing.line, "fuzzy" in existing.flags, source)

    def _translated_unit(
        self, key: str, form: ProgramString, text: str, entry: PoEntry, existing: PoEntry
    ) -> Unit:
        is_fuzzy, msgid = "fuzzy" in existing.flags, entry.sources[0]
        earlier = (is_fuzzy and existing.previous_sources) or existing.sources
        outdated = None
        if earlier != entry.sources:
            is_singular = form.text == msgid and len(entry.sources) > 1
            outdated = _unescape(earlier[0 if is_singular else -1], existing)
            outdated = None if outdated == form.messages[-1].text else outdated
        fault = form.fault(text)
        if (text[0] == "\n", text[-1] == "\n") != (msgid[:1] == "\n", msgid[-1:] == "\n"):
            fault = "It must begin and end with a line break just as its msgid does."
        if entry.key in self.target.po.repeated_keys:
            fault = "The file has it twice, which gettext refuses."
        unit = Unit(key, form.messages, _unescape(text, entry), existing.line, is_fuzzy, outdated)
        return unit._replace(
            fault=fault, count_variable=form.count_variable, has_arguments=form.has_arguments
        )

    def write(
        self, changes: Mapping[str, Change], approved: Set[str], moved_from: Mapping[str, str] = {}
    ) -> str:
        if self.text is not None and not changes and not approved:
            return self.text
        text, blank_line = self.target.text, self.line_end * 2
        obsolete = {entry.key: entry for entry in self.target.po.obsolete()}
        edits = self.target.header_edits(self.template.po.has_plurals)
        header, end = self.target.po.header, len(text.rstrip())
        insert_at = header.end if header else 0
        removed = {
            key: existing
            for key, existing in self.target_entries.items()
            if key not in self.template_entries
            if not any(changes.get(k, old or None) for k, old in _translations(existing).items())
        }
        by_unit = {key: each for each in removed.values() for key in _translations(each)}
        reworded = set()
        for key, entry in self.template_entries.items():
            existing = self.target_entries.get(key)
            first = _unit_keys(entry, 1)[0]
            is_moved = first in moved_from and isinstance(changes.get(first), str)
            earlier = by_unit.get(moved_from[first]) if is_moved else None
            reworded |= {earlier.key} if earlier else set()
            written = self._serialize_entry(
                entry, existing, obsolete.get(key), earlier, changes, approved
            )
            if existing:
                edits.append((existing.start, existing.end, written))
                insert_at = existing.end
                continue
            separated = blank_line + written if insert_at else written + blank_line
            edits.append((insert_at, insert_at, separated))
            if key in obsolete:  # Gettext allows no key twice.
                edits.append(self._removal(obsolete[key]))
        for key, existing in removed.items():
            edits.append(self._removal(existing))
            has_notes = update_comments(existing.notes, is_fuzzy=False)  # Without our own.
            if key not in reworded and (has_notes or any(p.value for p in existing.forms)):
                edits.append((end, end, blank_line + self._as_obsolete(existing)))
        return splice(text, edits).strip("\r\n") + self.line_end

    def _removal(self, entry: PoEntry) -> Edit:
        """An edit that deletes the entry and the blank line before it."""
        start = entry.start
        while start and self.target.text[start - 1].isspace():
            start -= 1
        return start, entry.end, ""

    def _as_obsolete(self, entry: PoEntry) -> str:
        comments = [line for line in entry.comment_lines() if line[1:2] not in (".", ":")]
        comments = [re.sub(r"^#\|", "#~|", line) for line in comments]
        lines = _LINE_END.split(self.target.text[entry.keywords_start : entry.end])
        return self.line_end.join([*comments, *(f"#~ {line.strip()}" for line in lines)])

    def _serialize_entry(
        self,
        entry: PoEntry,
        existing: PoEntry | None,
        obsolete: PoEntry | None,
        earlier: PoEntry | None,  # The removed entry whose translation this one takes over.
        changes: Mapping[str, Change],
        approved: Set[str],
    ) -> str:
        """Write the template's entry, with the translation and the translator's comments."""
        forms = self.forms[entry.key]
        keys, texts = _unit_keys(entry, len(forms)), _translations(existing)
        changed = {key: changes[key] for key in {*keys, *texts} if key in changes}
        is_fuzzy = bool(existing and "fuzzy" in existing.flags)
        if existing and is_fuzzy and not approved & {*keys}:  # It is marked already.
            changed = {k: v for k, v in changed.items() if v != _unescape(texts.get(k, ""), entry)}
        earlier_version = existing or earlier
        if obsolete and not existing and _is_reusable(obsolete, entry, changed):
            texts, changed, earlier_version = _translations(obsolete), {}, earlier or obsolete
        results = []
        for key, form in zip(keys, forms, strict=True):
            if key not in changed:
                continue
            change = changed[key]
            if change is None or isinstance(change, str):
                texts[key] = form.format.escape_text(change or "").text
            else:
                texts[key] = build_msgstr(form, change, entry.sources[0]) or ""
                results.append(change)
        is_approved = all(key in approved for key in keys)
        is_fuzzy = not is_approved and (is_fuzzy or any(map(texts.get, changed)))
        comments = self._comments(entry, earlier_version)
        for other in filter(None, (earlier, None if existing else obsolete)):
            comments = [line for line in other.notes if line not in comments] + comments
        if changed or is_approved:
            comments = [line for line in comments if not line.startswith("#|")]
            comments = update_comments(comments, is_fuzzy, review_note(results) if is_fuzzy else "")
            comments += self._previous_ids(earlier) if earlier and is_fuzzy else []
        if existing and not changed:
            body = self.target.text[existing.keywords_start : existing.end]
        else:
            ids = self.template.text[entry.keywords_start : entry.forms[0].start]
            body = _LINE_END.sub(self.line_end, ids)
            body += serialize_msgstrs(entry, [texts.get(key, "") for key in keys], self.line_end)
        return self.line_end.join([*comments, body])

    def _previous_ids(self, entry: PoEntry) -> list[str]:
        """The `#|` lines that say which message an entry's translation was written for."""
        own = entry.comment_lines("#|") if "fuzzy" in entry.flags else []
        ids = self.target.text[entry.keywords_start : entry.forms[0].start].strip()
        return own or [f"#| {line}" for line in _LINE_END.split(ids)]

    def _comments(self, entry: PoEntry, existing: PoEntry | None) -> list[str]:
        """An entry's comments. References, extracted comments and format flags come from the template."""
        from_template = entry.comment_lines(*self.copied_comments)
        flags = [flag for flag in entry.flags if flag != "fuzzy"]
        if existing:
            kept_flags = [flag for flag in existing.flags if not flag.endswith("-format")]
            flags = list(dict.fromkeys(kept_flags + flags))
            references = existing.comment_lines("#.", "#:")
            if references == from_template and set(flags) == set(existing.flags):
                return existing.comment_lines()
        earlier = existing.comment_lines("#|") if existing else []
        flag_lines = ["#, " + ", ".join(flags)] if flags else []
        return [*(existing or entry).notes, *from_template, *flag_lines, *earlier]


def _unit_keys(entry: PoEntry, count: int) -> list[str]:
    is_plural = len(entry.sources) > 1
    return [f"{entry.key}[{form}]" for form in range(count)] if is_plural else [entry.key]


def _translations(entry: PoEntry | None) -> dict[str, str]:
    """An entry's translations, by unit key."""
    forms = [part.value for part in entry.forms] if entry else []
    return dict(zip(_unit_keys(entry, len(forms)), forms, strict=False)) if entry else {}


def _is_reusable(obsolete: PoEntry, entry: PoEntry, changes: Mapping[str, Change]) -> bool:
    """A translation that was approved before its message was removed is better than the model's."""
    is_finished = "fuzzy" not in obsolete.flags and all(part.value for part in obsolete.forms)
    is_given = any(isinstance(change, str) for change in changes.values())
    return is_finished and obsolete.sources == entry.sources and not is_given


def _unescape(text: str, entry: PoEntry) -> str:
    return FormatString(text, entry.flags).message.text


def _new_header(template: PoDocument) -> str:
    """The header for a new translation. It must not be fuzzy, or Babel would not compile the file."""
    if not (header := template.po.header):
        return ""
    comments = update_comments(header.comment_lines(), is_fuzzy=False)
    keywords = template.text[header.keywords_start : header.end]
    return template.line_end.join([*comments, keywords, ""])
