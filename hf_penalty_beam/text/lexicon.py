"""Each language's function words and abbreviations, which show where sentences begin and end."""

from dataclasses import dataclass
from functools import cache

import stop_words

from ..utils.languages import cldr_locale, parse_language
from .html_elements import word_set

# The English list of stop_words has a thousand nouns and verbs, so these lists replace it.
_ENGLISH_OPENERS = word_set(
    """a an the this that these those there here it its i we you he she they my our your his her
    their please thank thanks sorry but and so then now if when what why how where who do does did
    don is are can could would will let no not never always very must cannot yes all some try see
    click press check use go come make take nobody nothing everyone everything someone maybe perhaps
    however also after before only just today tomorrow yesterday in on at to have has was were should
    wait enter choose contact call ask tell give"""
)
_ENGLISH_CONNECTIVES = word_set(
    """a an the of to and or but with from for by at in that than is are was were if when because
    your my our their mr. mrs. dr."""
)
_POLITE = {"de": "bitte danke leider", "es": "gracias", "fr": "merci veuillez"}
# Abbreviations that sentencex lacks. It already has each language's titles.
_ABBREVIATIONS = {
    "en": """abbr acct addr adj alt amt appt apt approx attn avg bldg cca cf ch chap def dept diam dia
    doc ea encl eq equiv esp est etc excl ext fig govt hr hrs incl intl lb lbs max mgmt min mins misc
    mo mos num opp opt org orig oz para pcs pkg pp prev pt qty ref reg req resp rev sec secs sect sq
    std tbsp tel temp tsp ver viz vol vs wk wks yr yrs e.g i.e
    mon tue tues wed thu thur thurs fri jan feb apr jun jul aug sep sept oct nov dec""",
    "de": """abb abs bspw bzgl ca evtl exkl ggf inkl max min mind mio mrd nr okt prof sog std tel usw
    vgl zzgl""",
    "ru": "св млн млрд тыс",
}
ALL_ABBREVIATIONS = word_set(" ".join(_ABBREVIATIONS.values()))


@dataclass(frozen=True)
class Lexicon:
    """One language's word lists, in lower case."""

    code: str
    sentence_openers: frozenset[str]  # Function words, which begin a sentence when capitalised.
    connectives: frozenset[str]  # A line that ends with one of these probably continues.
    abbreviations: frozenset[str]
    has_dotted_ordinals: bool  # As in `65. Minute`.
    capitalises_nouns: bool

    def opens_sentence(self, word: str) -> bool:
        return word[:1].isupper() and word.lower() in self.sentence_openers


@cache
def lexicon_of(language: str | None) -> Lexicon:
    """An unknown language gets the English lexicon, whose words other languages seldom have."""
    code = parsed.code if (parsed := parse_language(language)) else "en"
    common = frozenset(stop_words.safe_get_stop_words({"no": "nb"}.get(code, code)))
    locale = cldr_locale(code)
    return Lexicon(
        code,
        _ENGLISH_OPENERS if code == "en" else common | word_set(_POLITE.get(code, "")),
        _ENGLISH_CONNECTIVES if code == "en" else common,
        word_set(_ABBREVIATIONS.get(code, "")),
        # A long date format shows how the language writes an ordinal.
        has_dotted_ordinals=locale is not None and "d." in locale.date_formats["long"].pattern,
        capitalises_nouns=code in ("de", "gsw", "lb"),
    )
