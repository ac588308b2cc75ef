"""Short lists of words, in any two languages, in which it is known which word translates which.

Names and numbers are copied. Countries, months and units are in Unicode's CLDR for most languages.
"""

import random
from typing import NamedTuple

from babel import Locale

from ..utils.languages import is_unspaced
from .families.family import Languages
from .families.template import locale_of

_COPIED = ("X1", "X2", "7", "8", "42", "365", "Linux", "Python", "NASA")
_COUNTRIES = ("DE", "FR", "CN", "JP", "RU", "IN", "BR", "IT", "ES", "CA")
_UNITS = ("year", "month", "week", "day", "hour", "minute", "second")
_LISTS, _LISTED_WORDS, _LISTED_COPIES = 6, 4, 3
# A model that has learnt few words may still copy these.
_BARE = (("X1", "7", "X2"), ("8", "X2", "X1", "7"), ("X2", "8", "7"), ("7", "X1", "8", "X2"))


class Line(NamedTuple):
    text: str
    words: list[range]  # Each word's place in it.


def probe_lines(languages: Languages) -> list[tuple[Line, Line]]:
    """Sources with their translations. Word `n` of one is word `n` of the other."""
    source, target = (
        locale_of(language) for language in (languages.source or "en", languages.target)
    )
    both = zip(_words(source), _words(target), strict=True) if source and target else ()
    translated = [pair for pair in both if all(pair)]
    chance, lists = random.Random(0), [([(word, word) for word in some], False) for some in _BARE]
    for _ in range(_LISTS):
        words = chance.sample(translated, min(_LISTED_WORDS, len(translated)))
        words += [(word, word) for word in chance.sample(_COPIED, _LISTED_COPIES)]
        lists.append((chance.sample(words, len(words)), True))
    return [
        (
            _line([word for word, _ in words], languages.source, has_commas),
            _line([word for _, word in words], languages.target, has_commas),
        )
        for words, has_commas in lists
    ]


def _words(locale: Locale) -> list[str]:
    return [
        *(locale.territories.get(country, "") for country in _COUNTRIES),
        *locale.months["format"]["wide"].values(),
        *locale.days["format"]["wide"].values(),
        *(locale.unit_display_names.get(f"duration-{unit}", {}).get("long", "") for unit in _UNITS),
    ]


def _line(words: list[str], language: str | None, has_commas: bool) -> Line:
    comma, stop = ("，", "。") if is_unspaced(language) else (", ", ".")
    separator, places, start = comma if has_commas else " ", [], 0
    for word in words:
        places.append(range(start, start + len(word)))
        start += len(word) + len(separator)
    return Line(separator.join(words) + stop, places)
