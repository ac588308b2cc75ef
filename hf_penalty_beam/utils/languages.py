"""One identity for the many spellings of a language: `zh`, `zho_Hans`, `cmn`, `zh_CN`, `Chinese`."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import regex
from babel import Locale, localedata
from babel.core import get_global

# For a regular expression's character class: the scripts that put no space between words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
NOT_LATIN = regex.compile(r"(?![\p{Latin}\p{Common}])\p{L}")
_RIGHT_TO_LEFT = ("Arab", "Hebr", "Thaa", "Syrc", "Nkoo", "Adlm", "Rohg")
_GETTEXT_SCRIPTS = {"latin": "_Latn", "cyrillic": "_Cyrl"}
# A variant or an extension, as in `de-CH-1996`, changes neither language, script nor region.
_VARIANTS = re.compile(r"[-_](?:\d[a-z\d]{3}|[A-Za-z\d]{5,8}|[a-z](?=[-_]))(?:[-_].*)?$")


class Language(NamedTuple):
    code: str
    script: str


@cache
def _names() -> dict[str, str]:
    return {name.lower(): code for code, name in Locale("en").languages.items()}


def _language(name: str) -> Language | None:
    is_code = len(name) <= 3 and not name.istitle() and name.lower() in Locale("en").languages
    # `ga` is the code of Irish, and `Ga` the name of another language.
    code, *rest = re.split("[-_]", name if is_code else _names().get(name.lower(), name))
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


class Variety(NamedTuple):
    language: Language
    region: str | None

    @property
    def code(self) -> str:
        """As gettext writes it, with a script only where it is not the usual one."""
        short = "_".join(filter(None, (self.language.code, self.region)))
        if parse_language(short) == self.language and short != "zh":
            return short
        return "_".join(filter(None, (*self.language, self.region)))


@cache
def variety(name: str | None) -> Variety | None:
    """Of a code such as `pt-BR` or gettext's `sr_RS.UTF-8@latin`, or of an English name."""
    name, _, modifier = (name or "").strip().partition("@")
    name = _names().get(name.lower(), name) if " " in name else name
    first, *rest = re.split("[-_]", _VARIANTS.sub("", name.partition(".")[0]))
    language = _language("_".join([first + _GETTEXT_SCRIPTS.get(modifier.lower(), ""), *rest]))
    # mBART writes `XX` for no region.
    regions = [part.upper() for part in rest if len(part) < 4 and part != "XX"]
    return Variety(language, next(iter(regions), None)) if language else None


def parse_language(name: str | None) -> Language | None:
    """The language of a code or of an English name, with its usual script unless one is given."""
    found = variety(name)
    return found.language if found else None


def language_tag(name: str | None) -> str | None:
    """In BCP 47: `de` for `deu_Latn`, `pt-BR` for `pt_BR`, and `zh-Hans` for `cmn`."""
    if not (found := variety(name)):
        return None
    code, script = found.language
    has_script = code == "zh" or found.language != parse_language(code)
    regions = [found.region] if found.region and code != "zh" else []
    return "-".join([code, *[script] * has_script, *regions])


def fits(wanted: Variety, offered: Variety, is_source: bool = False) -> bool:
    """The rule for all matching: one language in one script and, for a target, no two regions."""
    regions = {wanted.region, offered.region} - {None}
    return wanted.language == offered.language and (is_source or len(regions) < 2)


def differ(declared: str | None, wanted: str | None, is_source: bool = False) -> bool:
    """Whether both are known, and do not fit."""
    first, second = variety(declared), variety(wanted)
    return bool(first and second and not fits(first, second, is_source))


def closest(wanted: Variety, offered: Sequence[Variety | None], is_source: bool) -> list[int]:
    """The places in `offered` that fit best."""
    ranks = {
        place: (found.region != wanted.region, found.region is not None)
        for place, found in enumerate(offered)
        if found and fits(wanted, found, is_source)
    }
    best = min(ranks.values(), default=None)
    return [place for place, rank in ranks.items() if rank == best]


def best_match(wanted: str, offered: Iterable[str]) -> str | None:
    """The spelling in `offered` of the language `wanted`: one that fits, if there is a choice."""
    offered, asked = list(offered), variety(wanted)
    for name in offered:
        if name.lower().replace("-", "_") == wanted.lower().replace("-", "_"):
            return name
    ranks = []
    for name in offered:
        if asked and (found := variety(name)) and found.language.code == asked.language.code:
            misfit = found.language != asked.language, not fits(asked, found)
            # A code that names the script is surer: opus-mt has `cmn`, `cmn_Hans` and `cmn_Hant`.
            ranks.append((misfit, found.language.script not in name, len(name), name))
    return min(ranks)[-1] if ranks else None


def is_written_as(asked: str, offered: str | None) -> bool:
    """False if `asked` names a script or a region, and the target `offered` does not fit that."""
    return not (re.search("[-_ ]", asked.strip()) and differ(asked, offered))


def ask_for(side: str) -> str:
    return f"Pass `{side}_lang` ({'--from' if side == 'source' else '--to'} on the command line)"


def script_of(name: str | None) -> str | None:
    """Its ISO 15924 code, such as `Latn` or `Hans`."""
    language = parse_language(name)
    return language.script if language else None


@cache
def cldr_locale(name: str | None) -> Locale | None:
    """Babel's data for a language in its script, if there is any."""
    language = parse_language(name)
    codes = ["_".join(language), language.code] if language else []
    return next((Locale.parse(code) for code in codes if localedata.exists(code)), None)


def is_chinese(name: str | None) -> bool:
    return script_of(name) in ("Hans", "Hant", "Hani")


def is_unspaced(name: str | None) -> bool:
    """Whether sentences follow each other without a space. In Thai, only words do."""
    return is_chinese(name) or script_of(name) == "Jpan"


def is_right_to_left(name: str | None) -> bool:
    return script_of(name) in _RIGHT_TO_LEFT
