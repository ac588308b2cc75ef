"""One identity for the many spellings of a language: `zh`, `zho_Hans`, `cmn`, `zh_CN`, `Chinese`."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from babel import Locale
from babel.core import get_global


class Language(NamedTuple):
    code: str
    script: str


@cache
def _names() -> dict[str, str]:
    return {name.lower(): code for code, name in Locale("en").languages.items()}


@cache
def parse_language(name: str) -> Language | None:
    """The language of a code or of an English name, with its usual script unless one is given."""
    code, *rest = re.split("[-_]", _names().get(name.strip().lower(), name.strip()))
    aliases, likely = get_global("language_aliases"), get_global("likely_subtags")
    code, *implied = aliases.get(code.lower(), code.lower()).split("_")
    code = {"nb": "no"}.get(code, code)
    if code == "und" or not all(
        re.fullmatch(r"[A-Za-z]{2}|[A-Za-z]{4}|\d{3}", part) for part in rest
    ):
        return None
    if code not in likely and code not in Locale("en").languages:
        return None
    scripts = [part.title() for part in rest + implied if len(part) == 4]
    usual = likely.get("_".join([code, *map(str.upper, rest)])) or likely.get(code, "_")
    return Language(code, scripts[0] if scripts else usual.split("_")[1])


def best_match(wanted: str, offered: Iterable[str]) -> str | None:
    """The spelling in `offered` of the language `wanted`: in its script, where there is a choice."""
    offered, language = list(offered), parse_language(wanted)
    if wanted in offered:
        return wanted
    known = {name: parsed for name in offered if (parsed := parse_language(name))}
    same = [name for name, parsed in known.items() if language and parsed.code == language.code]
    # A code that names the script is the surer one: opus-mt has `cmn`, `cmn_Hans` and `cmn_Hant`.
    return min(
        same,
        key=lambda name: (known[name] != language, known[name].script not in name, len(name), name),
        default=None,
    )


def is_chinese(name: str | None) -> bool:
    language = parse_language(name) if name else None
    return language is not None and language.script in ("Hans", "Hant", "Hani")


def is_unspaced(name: str | None) -> bool:
    """Whether sentences follow each other without a space."""
    language = parse_language(name) if name else None
    return is_chinese(name) or (language is not None and language.script == "Jpan")
