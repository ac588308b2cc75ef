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
        comments = (part.value for entry in target.po.entries for part in entry.comments)
        has_references = not target.po.entries or any(line[:2] == "#:" for line in comments)
        self.copied_comments = ("#.", "#:") if has_references else ("#.",)
        self.forms = {
            key: entry_strings(entry, template.sources(entry), rule, target.language)
            for key, entry in self.template_entries.items()
        }

    def _unit_keys(self, entry: PoEntry, count: int) -> list[str]:
        is_plural = len(entry.sources) > 1
        return [f"{entry.key}[{form}]" for form in range(count)] if is_plural else [entry.key]

    def _translations(self, existing: PoEntry | None) -> dict[str, str]:
        """An entry's translations, by unit key."""
        if not existing:
            return {}
        forms = [part.value for part in existing.forms]
        return dict(zip(self._unit_keys(existing, len(forms)), forms, strict=False))

    def units(self) -> Iterator[Unit]:
        for key, entry in self.template_entries.items():
            existing, forms = self.target_entries.get(key), self.forms[key]
            texts = self._translations(existing)
            for unit_key, form in zip(self._unit_keys(entry, len(forms)), forms, strict=True):
                if existing and texts.get(unit_key):
                    yield self._translated_unit(unit_key, form, texts[unit_key], entry, existing)
                elif form.text.strip():
                    yield Unit(
                        unit_key,
                        form.messages,
                        None,
                        entry.line,
                        count_variable=form.count_variable,
                    )
        for key, existing in self.target_entries.items():
            wanted = self.template_entries.get(key)
            needed = self._unit_keys(wanted, len(self.forms[key])) if wanted else []
            for unit_key, text in self._translations(existing).items():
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
            and all(
                changes.get(unit, old or None) is None
                for unit, old in self._translations(existing).items()
            )
        }
        by_unit = {key: each for each in removed.values() for key in self._translations(each)}
        reworded = set()
        for key, entry in self.template_entries.items():
            existing = self.target_entries.get(key)
            first = self._unit_keys(entry, 1)[0]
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
        comments = [part.value for part in entry.comments if part.value[1:2] not in (".", ":")]
        lines = re.split(r"\r\n?|\n", self.target.text[entry.keywords_start : entry.end])
        comments = [re.sub(r"^#\|", "#~|", line) for line in comments]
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
        keys, texts = self._unit_keys(entry, len(forms)), self._translations(existing)
        changed = {key: changes[key] for key in {*keys, *texts} if key in changes}
        is_fuzzy = bool(existing and "fuzzy" in existing.flags)
        if existing and is_fuzzy and not approved & {*keys}:  # It is marked already.
            changed = {
                k: new for k, new in changed.items() if new != _unescape(texts.get(k, ""), entry)
            }
        reuses_obsolete = bool(
            not existing
            and obsolete
            and "fuzzy" not in obsolete.flags
            and all(part.value for part in obsolete.forms)
            and obsolete.sources == entry.sources
            and not any(isinstance(change, str) for change in changed.values())
        )
        if reuses_obsolete:  # Prefer the translation approved before the message was removed.
            texts, changed = self._translations(obsolete), {}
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
        comments = self._comments(
            entry, existing or earlier or (obsolete if reuses_obsolete else None)
        )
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
            body = re.sub(r"\r\n?|\n", self.line_end, ids)
            body += serialize_msgstrs(entry, [texts.get(key, "") for key in keys], self.line_end)
        return self.line_end.join([*comments, body])

    def _previous_ids(self, entry: PoEntry) -> list[str]:
        """The `#|` lines that say which message an entry's translation was written for."""
        own = [part.value for part in entry.comments if part.value.startswith("#|")]
        ids = self.target.text[entry.keywords_start : entry.forms[0].start].strip()
        return ("fuzzy" in entry.flags and own) or [
            f"#| {line}" for line in re.split(r"\r\n?|\n", ids)
        ]

    def _comments(self, entry: PoEntry, existing: PoEntry | None) -> list[str]:
        """An entry's comments. References, extracted comments and format flags come from the template."""
        from_template = [
            part.value for part in entry.comments if part.value[:2] in self.copied_comments
        ]
        current = [part.value for part in (existing or entry).comments]
        flags = [flag for flag in entry.flags if flag != "fuzzy"]
        if existing:
            kept_flags = [flag for flag in existing.flags if not flag.endswith("-format")]
            flags = list(dict.fromkeys(kept_flags + flags))
            references = [line for line in current if line[1:2] in (".", ":")]
            if references == from_template and set(flags) == set(existing.flags):
                return current
        earlier = [line for line in current if existing and line.startswith("#|")]
        flag_lines = ["#, " + ", ".join(flags)] if flags else []
        return [*(existing or entry).notes, *from_template, *flag_lines, *earlier]


def _unescape(text: str, entry: PoEntry) -> str:
    return FormatString(text, entry.flags).message.text


def _new_header(template: PoDocument) -> str:
    """The header for a new translation. It must not be fuzzy, or Babel would not compile the file."""
    if not (header := template.po.header):
        return ""
    comments = update_comments([part.value for part in header.comments], is_fuzzy=False)
    return template.line_end.join(
        [*comments, template.text[header.keywords_start : header.end], ""]
    )
