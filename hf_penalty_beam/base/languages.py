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
    name = name.strip()
    is_code = len(name) <= 3 and not name.istitle() and name.lower() in Locale("en").languages
    code, *rest = re.split(
        "[-_]", name if is_code else _names().get(name.lower(), name)
    )  # Ga is one too.
    aliases, likely = get_global("language_aliases"), get_global("likely_subtags")
    code, *implied = aliases.get(code.lower(), code.lower()).split("_")
    code = {"nb": "no"}.get(code, code)
    # Marian names groups of languages as `mul`, or as `en_el_es`.
    if (
        code in ("und", "mul")
        or not re.fullmatch(r"([A-Za-z]{4})?([A-Za-z]{2}|\d{3})?", "".join(rest))
        or (len(rest) > 1 and len(rest[0]) != 4)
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
    for name in offered:
        if name.lower().replace("-", "_") == wanted.lower().replace("-", "_"):
            return name
    known = {name: parsed for name in offered if (parsed := parse_language(name))}
    same = [name for name, parsed in known.items() if language and parsed.code == language.code]
    # A code that names the script is the surer one: opus-mt has `cmn`, `cmn_Hans` and `cmn_Hant`.
    return min(
        same,
        key=lambda name: (known[name] != language, known[name].script not in name, len(name), name),
        default=None,
    )


def is_written_as(asked: str, offered: str | None) -> bool:
    """False if `asked` names a script or a region, and `offered` is written in another script."""
    ours, theirs = parse_language(asked), parse_language(offered or "")
    if ours is None or theirs is None or ours.script == theirs.script:
        return True
    return not re.search("[-_ ]", asked.strip())


def ask_for(side: str) -> str:
    return f"Pass `{side}_lang` ({'--from' if side == 'source' else '--to'} on the command line)"


def is_chinese(name: str | None) -> bool:
    language = parse_language(name) if name else None
    return language is not None and language.script in ("Hans", "Hant", "Hani")


def is_unspaced(name: str | None) -> bool:
    """Whether sentences follow each other without a space."""
    language = parse_language(name) if name else None
    return is_chinese(name) or (language is not None and language.script == "Jpan")
