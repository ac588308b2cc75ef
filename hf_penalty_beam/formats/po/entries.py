"""The strings to translate for a PO entry, and how to write its translation and comments."""

import re
from collections.abc import Sequence
from functools import partial

from ...text.message import Message
from ...text.translation import Translation
from ..format_strings import INTEGER_DIRECTIVE, FormatString
from ..plurals import needs_count, sample_numbers
from ..program_strings import ProgramString, count_pattern
from ..reasons import reasons
from .parser import PluralRule, PoEntry, serialize_keyword
from .sphinx import SphinxString

_OUR_COMMENT = "# penalty-beam: "
_NAMED_COUNT = r"%\((?:count|n|num|number)\)[sd]|%?\{(?:count|n|num|number)\}"


def entry_strings(
    entry: PoEntry, texts: list[str], rule: PluralRule, language: str | None
) -> list[ProgramString]:
    """One string per `msgstr` that the entry needs. Forms with equal messages share one object."""
    parse = partial(SphinxString, flags=entry.flags, place=f"line {entry.line}")
    plural = ProgramString(texts[-1], parse, language, context=entry.context)
    if len(texts) == 1:
        return [plural]
    usual = f"{INTEGER_DIRECTIVE.pattern}|{_NAMED_COUNT}"
    count = count_pattern(parse(texts[0]), plural.format, usual)
    singular = rule.one if _uses_singular(parse(texts[0]), plural.format, rule) else None
    forms: dict[tuple[tuple[Message, ...], bool], ProgramString] = {}
    strings = []
    for i, numbers in enumerate(rule.numbers):
        text = texts[0] if i == singular else texts[1]
        form = ProgramString(text, parse, language, count, sample_numbers(numbers), entry.context)
        form.set_plural(plural.format, count, numbers)
        strings.append(forms.setdefault((form.messages, needs_count(numbers)), form))
    return strings


def _uses_singular(singular: FormatString, plural: FormatString, rule: PluralRule) -> bool:
    """Whether the form for 1 can use the singular. Russian's also covers 21, so not `One file`."""
    if not singular.accepts_arguments_of(plural) or rule.one == rule.many:
        return False
    has_count = bool(plural.directives) and sorted(singular.directives) == sorted(plural.directives)
    return rule.one_has_own_form or has_count


def build_msgstr(string: ProgramString, results: Sequence[Translation], msgid: str) -> str | None:
    """The text for a `msgstr`, or None. Gettext requires the msgid's line breaks at both ends."""
    written = string.build_translation(results)
    if not written or not written.text.strip():
        return None
    before, after = (len(msgid) - len(strip(msgid, "\n")) for strip in (str.lstrip, str.rstrip))
    return "\n" * before + written.text.strip("\n") + "\n" * after


def review_note(results: Sequence[Sequence[Translation]]) -> str:
    return reasons(flag for form_results in results for flag in form_results[-1].flags)


def update_comments(comments: list[str], is_fuzzy: bool, note: str = "") -> list[str]:
    """Set or clear the `fuzzy` flag in an entry's comments, and replace our comment with `note`."""
    lines = [line for line in comments if not line.startswith(_OUR_COMMENT)]
    # Gettext's order: translators' comments, references, flags, earlier msgids, the entry.
    if note:
        lines.insert(_first_match(lines, "#[.:,|]"), _OUR_COMMENT + note)
    flags = [i for i, line in enumerate(lines) if line.startswith("#,")]
    fuzzy = [i for i in flags if "fuzzy" in re.split(r"[\s,]+", lines[i])]
    if is_fuzzy and not fuzzy and flags:
        lines[flags[-1]] = "#, fuzzy," + lines[flags[-1]][2:]
    elif is_fuzzy and not fuzzy:
        lines.insert(_first_match(lines, r"#\|"), "#, fuzzy")
    elif not is_fuzzy:
        for i in fuzzy:
            lines[i] = re.sub(r",\s*fuzzy\b", "", lines[i])
    return [line for i, line in enumerate(lines) if line != "#" or i not in fuzzy]


def _first_match(lines: list[str], pattern: str) -> int:
    return next((i for i, line in enumerate(lines) if re.match(pattern, line)), len(lines))


def serialize_msgstrs(entry: PoEntry, texts: Sequence[str], line_end: str) -> str:
    if len(entry.sources) == 1:
        return serialize_keyword("msgstr", texts[0], line_end)
    forms = (serialize_keyword(f"msgstr[{i}]", text, line_end) for i, text in enumerate(texts))
    return line_end.join(forms)
