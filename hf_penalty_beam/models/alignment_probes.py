"""Word lists in any two languages whose word alignment is known, for scoring attention heads.

Names and numbers are the same in both. Countries, dates and units come from Unicode's CLDR.
"""

import random
from typing import NamedTuple

from babel import Locale

from ..utils.languages import cldr_locale, is_unspaced
from .families.family import Languages

_COPIED = ("X1", "X2", "7", "8", "42", "365", "Linux", "Python", "NASA")
_COUNTRIES = ("DE", "FR", "CN", "JP", "RU", "IN", "BR", "IT", "ES", "CA")
_UNITS = ("year", "month", "week", "day", "hour", "minute", "second")
_LIST_COUNT, _TRANSLATED_PER_LIST, _COPIED_PER_LIST = 6, 4, 3
# A model that has learnt few words may still copy these.
_COPY_ONLY = (("X1", "7", "X2"), ("8", "X2", "X1", "7"), ("X2", "8", "7"), ("7", "X1", "8", "X2"))


class ProbeLine(NamedTuple):
    text: str
    words: list[range]  # Each word's range in `text`.


def probe_lines(languages: Languages) -> list[tuple[ProbeLine, ProbeLine]]:
    """Pairs of a source and its translation. Word `n` of one translates word `n` of the other."""
    source, target = (
        cldr_locale(language) for language in (languages.source or "en", languages.target)
    )
    both = zip(_cldr_words(source), _cldr_words(target), strict=True) if source and target else ()
    translated = [pair for pair in both if all(pair)]
    generator = random.Random(0)
    lists = [([(word, word) for word in copied], False) for copied in _COPY_ONLY]
    for _ in range(_LIST_COUNT):
        words = generator.sample(translated, min(_TRANSLATED_PER_LIST, len(translated)))
        words += [(word, word) for word in generator.sample(_COPIED, _COPIED_PER_LIST)]
        lists.append((generator.sample(words, len(words)), True))
    return [
        (
            _line([word for word, _ in words], languages.source, has_commas),
            _line([word for _, word in words], languages.target, has_commas),
        )
        for words, has_commas in lists
    ]


def _cldr_words(locale: Locale) -> list[str]:
    return [
        *(locale.territories.get(country, "") for country in _COUNTRIES),
        *locale.months["format"]["wide"].values(),
        *locale.days["format"]["wide"].values(),
        *(locale.unit_display_names.get(f"duration-{unit}", {}).get("long", "") for unit in _UNITS),
    ]


def _line(words: list[str], language: str | None, has_commas: bool) -> ProbeLine:
    comma, stop = ("，", "。") if is_unspaced(language) else (", ", ".")
    separator, ranges, start = comma if has_commas else " ", [], 0
    for word in words:
        ranges.append(range(start, start + len(word)))
        start += len(word) + len(separator)
    return ProbeLine(separator.join(words) + stop, ranges)
