"""What an entry of a PO file asks to have translated, and the entry with its translation."""

import re
from collections.abc import Sequence
from functools import partial

from ...text.message import Message
from ...text.translation import Translation
from ..format_strings import INTEGER, FormatString
from ..plurals import samples
from ..program_strings import Wording
from ..reasons import reasons
from .parser import Plurals, PoEntry, spell
from .sphinx import SphinxString

_OUR_COMMENT = "# penalty-beam: "
_NAMED_COUNT = r"%\((?:count|n|num|number)\)[sd]|%?\{(?:count|n|num|number)\}"


def wordings(
    entry: PoEntry, texts: list[str], rule: Plurals, language: str | None
) -> list[Wording]:
    """One for each `msgstr` that the entry needs. Forms that are made alike share theirs."""
    string = partial(SphinxString, flags=entry.flags, place=f"line {entry.line}")
    plural = Wording(texts[-1], string, language)
    if len(texts) == 1:
        return [plural]
    directives = plural.format.directives
    sole = [re.escape(directives[0][0])] if len(directives) == 1 else []
    count = re.compile("|".join([*sole, INTEGER.pattern, _NAMED_COUNT]))
    found = count.search(plural.format.message.text)
    singular = rule.one if _uses_singular(string(texts[0]), plural.format, rule) else None
    forms: dict[tuple[Message, ...], Wording] = {}
    own = []
    for at, numbers in enumerate(rule.numbers):
        form = Wording(texts[at != singular], string, language, count, samples(numbers))
        form.count = found[0] if found else ""
        own.append(forms.setdefault(form.messages, form))
    return own


def _uses_singular(singular: FormatString, plural: FormatString, rule: Plurals) -> bool:
    """Russian's form for 1 also serves 21, so it takes `%d file` and never `One file`."""
    if not singular.can_stand_for(plural) or rule.one == rule.many:
        return False
    has_count = bool(plural.directives) and sorted(singular.directives) == sorted(plural.directives)
    return rule.one_is_alone or has_count


def translation(wording: Wording, results: Sequence[Translation], msgid: str) -> str | None:
    """Gettext wants a line break at either end exactly where the msgid has one."""
    written = wording.written(results)
    if not written or not written.text.strip():
        return None
    before, after = (len(msgid) - len(strip(msgid, "\n")) for strip in (str.lstrip, str.rstrip))
    return "\n" * before + written.text.strip("\n") + "\n" * after


def note_on(results: Sequence[Sequence[Translation]]) -> str:
    return reasons(flag for some in results for flag in some[-1].flags)


def marked(comments: list[str], is_fuzzy: bool, note: str = "") -> list[str]:
    """An entry's comments, with or without the flag `fuzzy`, and with no note of ours but `note`."""
    lines = [line for line in comments if not line.startswith(_OUR_COMMENT)]
    # Gettext's order: translators' comments, references, flags, earlier msgids, the entry.
    if note:
        lines.insert(_first(lines, "#[.:,|]"), _OUR_COMMENT + note)
    flags = [at for at, line in enumerate(lines) if line.startswith("#,")]
    fuzzy = [at for at in flags if "fuzzy" in re.split(r"[\s,]+", lines[at])]
    if is_fuzzy and not fuzzy and flags:
        lines[flags[-1]] = "#, fuzzy," + lines[flags[-1]][2:]
    elif is_fuzzy and not fuzzy:
        lines.insert(_first(lines, r"#\|"), "#, fuzzy")
    for at in () if is_fuzzy else fuzzy:
        lines[at] = re.sub(r",\s*fuzzy\b", "", lines[at])
    return [line for at, line in enumerate(lines) if line != "#" or at not in fuzzy]


def _first(lines: list[str], pattern: str) -> int:
    return next((at for at, line in enumerate(lines) if re.match(pattern, line)), len(lines))


def spell_forms(entry: PoEntry, texts: Sequence[str], line_end: str) -> str:
    if len(entry.sources) == 1:
        return spell("msgstr", texts[0], line_end)
    return line_end.join(spell(f"msgstr[{at}]", text, line_end) for at, text in enumerate(texts))
