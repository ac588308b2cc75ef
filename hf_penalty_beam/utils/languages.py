"""One identity for the many spellings of a language: `zh`, `zho_Hans`, `cmn`, `zh_CN`, `Chinese`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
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


class Languages(NamedTuple):
    """A source and a target language. Either may be unknown."""

    source: str | None = None
    target: str | None = None

    def or_else(self, other: "Languages") -> "Languages":
        """Fill each unknown language from `other`."""
        return Languages(self.source or other.source, self.target or other.target)


class Language(NamedTuple):
    """An ISO 639 language code and an ISO 15924 script code, such as `zh` and `Hans`."""

    code: str
    script: str


@cache
def _codes_by_english_name() -> dict[str, str]:
    return {name.lower(): code for code, name in Locale("en").languages.items()}


def _normalise_language(name: str) -> Language | None:
    """Normalise a code or an English name through CLDR's aliases and likely subtags."""
    is_code = len(name) <= 3 and not name.istitle() and name.lower() in Locale("en").languages
    # `ga` is the code of Irish, and `Ga` the name of another language.
    tag = name if is_code else _codes_by_english_name().get(name.lower(), name)
    code, *subtags = re.split("[-_]", tag)
    aliases, likely = get_global("language_aliases"), get_global("likely_subtags")
    code, *implied = aliases.get(code.lower(), code.lower()).split("_")
    code = {"nb": "no"}.get(code, code)
    # Marian names groups of languages as `mul`, or as `en_el_es`.
    if (
        code in ("und", "mul")
        or not re.fullmatch(r"([A-Za-z]{4})?([A-Za-z]{2}|\d{3})?", "".join(subtags))
        or (len(subtags) > 1 and len(subtags[0]) != 4)
    ):
        return None
    if code not in likely and code not in Locale("en").languages:
        return None
    scripts = [part.title() for part in subtags + implied if len(part) == 4]
    scripts = [{"Hang": "Kore"}.get(script, script) for script in scripts]  # NLLB has `kor_Hang`.
    usual = likely.get("_".join([code, *map(str.upper, subtags)])) or likely.get(code, "_")
    return Language(code, scripts[0] if scripts else usual.split("_")[1])


@dataclass(frozen=True)
class Variety:
    """A language and, if one was named, its region: `pt` and `pt-BR` are two varieties."""

    language: Language
    region: str | None
    # `nb` is the same language as `no`, but another locale to Xcode, Rails and gettext.
    is_bokmal: bool = field(default=False, compare=False)

    @property
    def subtag(self) -> str:
        """The language's code in the name of a locale."""
        return "nb" if self.is_bokmal else self.language.code

    @property
    def code(self) -> str:
        """The locale code in gettext's style, with a script only if that is not the usual one."""
        short = "_".join(filter(None, (self.subtag, self.region)))
        if parse_language(short) == self.language and short != "zh":
            return short
        return "_".join(filter(None, (self.subtag, self.language.script, self.region)))


@cache
def parse_variety(name: str | None) -> Variety | None:
    """Parse a code such as `pt-BR` or `sr_RS.UTF-8@latin`, or an English name. None if unknown."""
    name, _, modifier = (name or "").strip().partition("@")
    name = _codes_by_english_name().get(name.lower(), name) if " " in name else name
    first, *subtags = re.split("[-_]", _VARIANTS.sub("", name.partition(".")[0]))
    script = _GETTEXT_SCRIPTS.get(modifier.lower(), "")
    language = _normalise_language("_".join([first + script, *subtags]))
    # mBART writes `XX` for no region.
    regions = [part.upper() for part in subtags if len(part) < 4 and part != "XX"]
    is_bokmal = first.lower() in ("nb", "nob")
    return Variety(language, next(iter(regions), None), is_bokmal) if language else None


def parse_language(name: str | None) -> Language | None:
    """The language of a code or of an English name, with its usual script unless one is given."""
    found = parse_variety(name)
    return found.language if found else None


def language_tag(name: str | None) -> str | None:
    """The BCP 47 tag: `de` for `deu_Latn`, `pt-BR` for `pt_BR`, `zh-Hant` for `zh_TW`, but `zh-HK`."""
    if not (found := parse_variety(name)):
        return None
    code, script = found.language
    if code == "zh":
        is_usual = found.region in (None, "CN", "TW")
        return f"zh-{script}" if is_usual else found.code.replace("_", "-")
    scripts = [script] if found.language != parse_language(code) else []
    return "-".join(filter(None, [found.subtag, *scripts, found.region]))


def varieties_match(wanted: Variety, offered: Variety, is_source: bool = False) -> bool:
    """Whether language and script are equal and, for a target language, the regions do not conflict."""
    regions = {wanted.region, offered.region} - {None}
    return wanted.language == offered.language and (is_source or len(regions) < 2)


def languages_conflict(declared: str | None, wanted: str | None, is_source: bool = False) -> bool:
    """Whether both names are known languages, and their varieties do not match."""
    first, second = parse_variety(declared), parse_variety(wanted)
    return bool(first and second and not varieties_match(first, second, is_source))


def best_variety_indices(
    wanted: Variety | None, offered: Sequence[Variety | None], is_source: bool
) -> list[int]:
    """The indices of the best matches in `offered`: the same region, else no region, else any."""
    ranks = {
        index: (found.region != wanted.region, found.region is not None)
        for index, found in enumerate(offered)
        if wanted and found and varieties_match(wanted, found, is_source)
    }
    best = min(ranks.values(), default=None)
    return [index for index, rank in ranks.items() if rank == best]


def best_language_match(wanted: str, offered: Iterable[str]) -> str | None:
    """The name in `offered` for the language `wanted`, preferably with its script and region."""
    offered, asked = list(offered), parse_variety(wanted)
    for name in offered:
        if name.lower().replace("-", "_") == wanted.lower().replace("-", "_"):
            return name
    ranks = []
    for name in offered:
        if asked and (found := parse_variety(name)) and found.language.code == asked.language.code:
            mismatch = found.language != asked.language, not varieties_match(asked, found)
            # A code that names the script is preferred: opus-mt has `cmn`, `cmn_Hans` and `cmn_Hant`.
            ranks.append((mismatch, found.language.script not in name, len(name), name))
    return min(ranks)[-1] if ranks else None


def matches_script_and_region(asked: str, offered: str | None) -> bool:
    """False if `asked` names a script or a region, and the target `offered` conflicts with it."""
    return not (re.search("[-_ ]", asked.strip()) and languages_conflict(asked, offered))


def how_to_set_language(side: str) -> str:
    """The advice, for an error message, on how to name the `source` or the `target` language."""
    return f"Pass `{side}_lang` ({'--from' if side == 'source' else '--to'} on the command line)"


def script_of(name: str | None) -> str | None:
    """The ISO 15924 code of a language's script, such as `Latn` or `Hans`."""
    language = parse_language(name)
    return language.script if language else None


@cache
def cldr_locale(name: str | None) -> Locale | None:
    """Babel's CLDR data for a language in its script, or None if Babel has none."""
    language = parse_language(name)
    codes = ["_".join(language), language.code] if language else []
    return next((Locale.parse(code) for code in codes if localedata.exists(code)), None)


def is_chinese(name: str | None) -> bool:
    return script_of(name) in ("Hans", "Hant", "Hani")


def is_unspaced(name: str | None) -> bool:
    """Whether the language puts no space between sentences. Thai omits it only between words."""
    return is_chinese(name) or script_of(name) == "Jpan"


def is_right_to_left(name: str | None) -> bool:
    return script_of(name) in _RIGHT_TO_LEFT
