"""How a language writes quantities, from CLDR: large numbers, units, currencies, times of day."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from itertools import product

import regex
from babel import Locale
from babel.numbers import format_compact_decimal, get_currency_name, get_group_symbol
from babel.units import format_unit
from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from ..utils.cached import cached_property
from ..utils.languages import UNSPACED, cldr_locale

_UNITS = {
    "length": "millimeter centimeter meter kilometer inch foot yard mile",
    "area": "square-meter square-kilometer square-foot square-mile hectare acre",
    "mass": "milligram gram kilogram ounce pound",
    "volume": "milliliter liter gallon pint",
    "temperature": "celsius fahrenheit",
    "speed": "kilometer-per-hour mile-per-hour",
    "digital": "byte kilobyte megabyte gigabyte terabyte",
    "duration": "millisecond second minute hour day week month year",
}
# A currency's short name is the word that two currencies share: US and Australian "dollar".
_CURRENCIES = {"$": ("USD", "AUD"), "€": ("EUR", "EUR"), "£": ("GBP", "EGP")}
# Writers mix these with their own language's spellings: `metres`, `公斤`, `10億`.
_RELATED = {"en": ("en_GB",), "zh": ("zh_Hans", "zh_Hant")}
_COUNTS = (1, 2, 5)  # Enough to get every plural form of most languages.
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_NAME = regex.compile(r"[\p{L}°][\p{L}\p{M}°² '/-]*(?<![ '/-])")
_ENDING = r"\p{Ll}{0,3}"  # A case ending that CLDR does not list, as in `5 Metern`.
_WORD_END = rf"(?![^\W\d{UNSPACED}])"


class NameTable:
    """Maps names to meanings. Words match in any case and with an ending; symbols match exactly."""

    def __init__(self, found: Iterable[tuple[str, str]]) -> None:
        self.meanings: dict[str, set[str]] = defaultdict(set)
        for name, meaning in found:
            self.meanings[name.lower() if _is_word(name) else name].add(meaning)
        longest_first = sorted(self.meanings, key=len, reverse=True)
        self._pattern = regex.compile(f"(?|{'|'.join(map(_pattern, longest_first)) or '(?!)'})")

    def at(self, text: str, start: int) -> tuple[frozenset[str], int]:
        """The meanings of the name at `start`, and where the name ends."""
        if not (match := self._pattern.match(text, start)):
            return frozenset(), start
        meanings = self.meanings.get(match[1]) or self.meanings.get(match[1].lower(), set())
        return frozenset(meanings), match.end()

    def of(self, meanings: frozenset[str]) -> tuple[str, ...]:
        """The words for these meanings, both capitalised and not."""
        found = [
            name for name, own in self.meanings.items() if own & meanings and _stands_alone(name)
        ]
        return tuple(dict.fromkeys([*found, *map(str.capitalize, found)]))

    def mentioned(self, text: str) -> set[str]:
        """The meanings of all the words in `text`. Symbols are ignored."""
        text = text.lower()
        found = (name for name in self.meanings if name in text and _stands_alone(name))
        return {meaning for name in found for meaning in self.meanings[name]}


def _is_word(name: str) -> bool:
    return len(name) > 2 and not name.isupper()


def _stands_alone(name: str) -> bool:
    """Whether `name` is unambiguous even without a number before it."""
    return _is_word(name) or name in _CURRENCIES or bool(_UNSPACED.match(name))


def _pattern(name: str) -> str:
    literal = f"({regex.escape(name)})"
    if _UNSPACED.match(name[-1]) or not name[-1].isalpha():
        return literal
    ending = _ENDING if len(name) > 3 else ""
    return (f"(?i:{literal})" if _is_word(name) else literal) + ending + _WORD_END


class Quantities:
    """A language's words for quantities. One that CLDR lacks gets those of English and Chinese."""

    def __init__(self, language: str | None) -> None:
        own = cldr_locale(language)
        self.is_known = own is not None
        main = [own] if own else [Locale("en"), Locale("zh")]
        related = [Locale.parse(code) for one in main for code in _RELATED.get(one.language, ())]
        self.locales = main + related

    @cached_property
    def group_mark(self) -> str:
        return get_group_symbol(self.locales[0]) if self.is_known else ""

    @cached_property
    def scales(self) -> NameTable:
        """Words for powers of ten: `Millionen` means `6`."""
        found = [("bn", "9"), ("m", "6"), ("k", "3")]
        for locale in self.locales:
            for plurals in locale.compact_decimal_formats.values():
                for size, form in (item for forms in plurals.values() for item in forms.items()):
                    power = len(size) - form.pattern.count("0")
                    found += [(name, str(power)) for name in _NAME.findall(form.suffix[0])]
        # Chinese and Japanese multiply these, as in `百万`.
        factors = {"十": 1, "百": 2, "千": 3}
        myriads = [(name, int(power)) for name, power in found if name in "万萬亿億"]
        found += [(a + b, str(m + n)) for a, m in factors.items() for b, n in myriads]
        return NameTable([*found, ("千", "3")] if myriads else found)

    @cached_property
    def units(self) -> NameTable:
        """`feet` means `length-foot`, and `Dollar` means `$`. English symbols count in any language."""
        found = [(sign, sign) for sign in _CURRENCIES] + [*_unit_names(Locale("en"), "short")]
        for locale in self.locales:
            found += [*_unit_names(locale, "long", "short"), *_currency_names(locale)]
        # These are ordinary words far more often than they are short for inch, year or day.
        return NameTable(one for one in found if one[0] not in ("in", "a", "j", "J", "T"))

    @cached_property
    def evening(self) -> regex.Pattern[str]:
        """The words that put a time after noon."""
        found = self._periods("afternoon1", "afternoon2", "evening1", "evening2", "night1", "pm")
        # Chinese builds other words from the first character, such as `今晚` from `晚上`.
        found |= {name[0] for name in self._periods("evening1") if _UNSPACED.match(name)}
        return regex.compile(r"(?i)(?<![a-z])p\.? ?m\b|\L<names>", names=found)

    @cached_property
    def night(self) -> regex.Pattern[str]:
        """The words that make 12 o'clock mean midnight."""
        found = self._periods("midnight", "night1", "night2")
        return regex.compile(r"(?i)(?<=\d ?)a\.? ?m\b|\L<names>", names=found)

    def _periods(self, *keys: str) -> set[str]:
        kinds = product(self.locales, ("format", "stand-alone"), ("wide", "abbreviated"), keys)
        found = {locale.day_periods[use][width].get(key, "") for locale, use, width, key in kinds}
        return {name for name in found if len(name) > 2 or not name.isascii()} | {"midnight"}

    def compact(self, value: str) -> list[str]:
        """Short forms of `value` that lose no digit, such as `5 Millionen` or `500万`."""
        if not regex.fullmatch(r"\d{1,10}000", value):
            return []
        forms = (
            format_compact_decimal(
                Decimal(value), format_type="long", fraction_digits=9, locale=one
            )
            for one in self.locales
        )
        return [form.replace("\xa0", " ") for form in forms]

    @lru_cache(maxsize=1024)  # noqa: B019  # There is one instance for each language.
    def in_words(self, value: str) -> set[str]:
        """A number as words, in lower case: `three`, `third`, and the third month's name."""
        if not regex.fullmatch(r"\d{1,13}", value):
            return set()
        number, found = int(value), set()
        for locale in self.locales:
            months = locale.months["format"]
            found |= {
                months[width].get(number, "").rstrip(".") for width in ("wide", "abbreviated")
            }
            if not (engine := _spelling_engine(locale.language)):
                continue
            for purpose in FormatPurpose:
                with suppress(RbnfError, ValueError):  # The language lacks such rules.
                    spelt = engine.format_number(Decimal(number), purpose)
                    found |= set(spelt.text_by_ruleset.values())
        return {word.lower() for word in found if word[:1].isalpha()}


@cache
def quantities_of(language: str | None) -> Quantities:
    return Quantities(language)


@cache
def _spelling_engine(code: str) -> RbnfEngine | None:
    return RbnfEngine.for_language(code) if code in RbnfEngine.get_supported_languages() else None


def _unit_names(locale: Locale, *lengths: str) -> Iterator[tuple[str, str]]:
    for unit in (f"{kind}-{one}" for kind, units in _UNITS.items() for one in units.split()):
        for length, count in ((length, count) for length in lengths for count in _COUNTS):
            written = format_unit(count, unit, length, locale=locale)  # type: ignore[arg-type]
            yield from ((name, unit) for name in _NAME.findall(written)[-1:])


def _currency_names(locale: Locale) -> Iterator[tuple[str, str]]:
    for sign, codes in _CURRENCIES.items():
        yield codes[0], sign
        for count in _COUNTS:
            own, other = (regex.split("[ -]", get_currency_name(c, count, locale)) for c in codes)
            shared = [word for word in own if word in other and _is_word(word)]
            yield from ((name, sign) for name in shared or [" ".join(own)])
