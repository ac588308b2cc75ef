"""How a language writes quantities, from CLDR: large numbers, units, currencies, times of day."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from difflib import SequenceMatcher
from functools import cache, lru_cache, partial
from itertools import product

import regex
from babel import Locale
from babel.numbers import format_compact_decimal, get_currency_name, get_group_symbol
from babel.units import format_unit
from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from ..utils.cached import cached_property
from ..utils.languages import UNSPACED, cldr_locale

# CLDR's units, each with its size among those of its kind.
_UNITS = {
    "length": "millimeter=.001 centimeter=.01 meter=1 kilometer=1000 inch=.0254 foot=.3048 "
    "yard=.9144 mile=1609",
    "area": "square-meter=1 square-kilometer=1e6 square-foot=.0929 square-mile=2.59e6 hectare=1e4 "
    "acre=4047",
    "mass": "milligram=.001 gram=1 kilogram=1000 ounce=28.35 pound=453.6",
    "volume": "milliliter=.001 liter=1 gallon=3.785 pint=.4732",
    "temperature": "celsius=9 fahrenheit=5",
    "digital": "byte=1 kilobyte=1e3 megabyte=1e6 gigabyte=1e9 terabyte=1e12",
    "duration": "millisecond=.001 second=1 minute=60 hour=3600 day=86400 week=604800 month=2.63e6 "
    "year=3.156e7 decade=3.156e8 century=3.156e9",
}
_SIZES = {
    f"{kind}-{name}": float(size)
    for kind, units in _UNITS.items()
    for name, size in (unit.split("=") for unit in units.split())
}
MEASURES = frozenset(unit for unit in _SIZES if not unit.startswith("duration"))
DEGREES = frozenset({"temperature-celsius", "temperature-fahrenheit"})
# Languages word "per hour" too freely to match, so a speed counts as its length.
_MEANINGS = {unit: {unit} for unit in _SIZES} | {
    "speed-kilometer-per-hour": {"length-kilometer"},
    "speed-mile-per-hour": {"length-mile"},
    "angle-degree": {*DEGREES},
}
# A currency's short name is the word that two currencies share: US and Australian "dollar".
_CURRENCIES = {"$": ("USD", "AUD"), "€": ("EUR", "EUR"), "£": ("GBP", "EGP")}
# Writers mix these with their own language's spellings: `metres`, `公斤`, `10億`.
_RELATED = {"en": ("en_GB",), "zh": ("zh_Hans", "zh_Hant")}
# Words for numbers that CLDR does not spell. In a time, Chinese says "half" for 30 minutes.
_OTHER_WORDS: dict[str, dict[float, str]] = {
    "en": {0.5: "half", 2: "both couple double pair twice", 10: "teen", 12: "dozen"},
    **{code: {0.5: "半", 30: "半"} for code in ("zh", "ja")},
}
_COUNTS = (1, 2, 5)  # Enough to get every plural form of most languages.
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_NAME = regex.compile(r"[\p{L}°][\p{L}\p{M}°² '/-]*(?<![ '/-])")
_ENDING = r"[\p{Ll}\p{Lo}\p{M}]{0,3}"  # A case ending that CLDR does not list, as in `5 Metern`.
_WORD_END = rf"(?![^\W\d{UNSPACED}])"
# Any letter may follow a name in these scripts, unless it is only an initial.
_JOINS_NEXT_WORD = regex.compile(rf"[\p{{Han}}\p{{Hangul}}]|[{UNSPACED}]{{2}}")
_OPTIONAL_MARKS = regex.compile(r"[\p{Diacritic}&&\p{M}]|\p{Cf}", regex.V1)
_LAST_WORD = regex.compile(r"(?r)\p{Han}|[^\s\u200b]++|^")
_ILLION = regex.compile("([MB])[AEI]?L+[AEIOY]*N")
_HAN = regex.compile(r"\p{Han}")


def folded(text: str) -> str:
    """`text` without the differences that writers make freely: case, accents and hyphens."""
    text = text.lower().replace("-", " ")
    return text if text.isascii() else _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", text))


def conversions(value: float, units: Collection[str], others: Collection[str]) -> Iterator[float]:
    """What `value` in any of `units` may be in any other unit of `others`."""
    for unit, other in product(units, others):
        if unit != other and unit in _SIZES and unit.split("-")[0] == other.split("-")[0]:
            yield (scaled := value * _SIZES[unit] / _SIZES[other])
            if unit in DEGREES:  # That was a difference in temperature, and this is a reading.
                yield scaled + 32 if unit.endswith("celsius") else scaled - 32 * 5 / 9


class NameTable:
    """Maps names to meanings. Words match in any case and with an ending; symbols match exactly.

    `hints` are too vague to be names, and count only for `mentioned`.
    """

    def __init__(
        self, found: Iterable[tuple[str, str]], hints: Iterable[tuple[str, str]] = ()
    ) -> None:
        self.meanings: dict[str, set[str]] = defaultdict(set)
        for name, meaning in found:
            self.meanings[name.lower() if _is_word(name) else name].add(meaning)
        longest_first = sorted(self.meanings, key=len, reverse=True)
        names = [(name, one) for name, own in self.meanings.items() for one in own]
        # A word's last letters may change with its case: `punta`, `punnan`.
        stems = [(name[: max(3, len(name) - 2)], one) for name, one in names if _stands_alone(name)]
        self._stems = {(folded(stem), meaning) for stem, meaning in (*stems, *hints)}
        self._pattern = regex.compile(f"(?|{'|'.join(map(_pattern, longest_first)) or '(?!)'})")

    def at(self, text: str, start: int) -> tuple[frozenset[str], int]:
        """The meanings of the name at `start`, and where the name ends."""
        if not (match := self._pattern.match(text, start)):
            return frozenset(), start
        meanings = self.meanings.get(match[1]) or self.meanings.get(match[1].lower(), set())
        return frozenset(meanings), match.end()

    def of(self, meanings: frozenset[str]) -> tuple[str, ...]:
        """The words for these meanings, both capitalised and not."""
        found = [name for name, own in self.meanings.items() if own & meanings]
        found = list(filter(_stands_alone, found))
        return tuple(dict.fromkeys([*found, *map(str.capitalize, found)]))

    def mentioned(self, text: str) -> set[str]:
        """The meanings of the words that a `folded` text may have. Symbols are ignored."""
        return {meaning for stem, meaning in self._stems if stem in text}


def _is_word(name: str) -> bool:
    return len(name) > 2 and not name.isupper()


def _stands_alone(name: str) -> bool:
    """Whether `name` is unambiguous even without a number before it."""
    return _is_word(name) or name in _CURRENCIES or bool(_JOINS_NEXT_WORD.match(name))


def _pattern(name: str) -> str:
    literal = f"({regex.escape(name)})"
    if _JOINS_NEXT_WORD.search(name[-2:]) or name[-1] in "$€£°²":
        return literal
    if _UNSPACED.match(name):
        return literal + r"(?!\w)"
    ending = _ENDING if len(name) > 3 else ""
    return (f"(?i:{literal})" if _is_word(name) else literal) + ending + _WORD_END


class Quantities:
    """A language's words for quantities. One that CLDR lacks gets those of English and Chinese."""

    def __init__(self, language: str | None) -> None:
        own = cldr_locale(language)
        self.is_known = own is not None
        # For some languages CLDR has only the international symbols.
        self.names_units = self.is_known and format_unit(2, "length-mile", locale=own) != "2 mi"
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
                    power = len(size) - form.int_prec[0]
                    names = _NAME.findall(f"{form.prefix[0]}0{form.suffix[0]}")
                    found += [(name, str(power)) for name in names]
        # Languages that count in ten thousands multiply those, as in `百万`.
        myriads = [(name, int(n)) for name, n in found if n in ("4", "8") and len(name) == 1]
        factors = [(word, n) for n in (1, 2, 3) for word in self._tens(n) if len(word) == 1]
        found += [(a + b, str(m + n)) for a, m in factors for b, n in myriads]
        return NameTable(found + [(word, "3") for word, n in factors if myriads and n == 3])

    def _tens(self, power: int) -> set[str]:
        """The words for a power of ten without a leading "one": `hundred`, `百`."""
        return {_LAST_WORD.search(word)[0] for word in self._spelt(10**power)}

    def scales_in(self, text: str) -> set[str]:
        """The powers of ten that `text` may name anywhere, as in `5 to 10 million`."""
        found = self.scales.mentioned(folded(text))
        if self.is_known and self._counts_in_millions:
            return found
        # Where CLDR shows no word for a million, own or borrowed, any word may be one.
        return found | (_borrowed_scales(text) if self._borrows_million else {"6", "9"})

    @cached_property
    def _counts_in_millions(self) -> bool:
        return bool(self.scales.of(frozenset("6")))

    @cached_property
    def _borrows_million(self) -> bool:
        """Whether CLDR's "parts per million" or "per billion" has the borrowed word."""
        units = self.locales[0].unit_display_names.items()
        names = (name.get("long", "") for unit, name in units if "concentr" in str(unit))
        return any(map(_borrowed_scales, names))

    @cached_property
    def units(self) -> NameTable:
        """`feet` means `length-foot`, and `Dollar` means `$`. English symbols count in any language."""
        found = [(sign, sign) for sign in _CURRENCIES] + [*_unit_names(Locale("en"), "short")]
        found.append(("kph", "length-kilometer"))
        for locale in self.locales:
            found += [*_unit_names(locale, "long", "short"), *_currency_names(locale)]
        # These are ordinary words far more often than they are short for inch, year or day.
        found = [one for one in found if one[0] not in ("in", "a", "j", "J", "T")]
        # Writers borrow an English name, or use any word of a currency's: `sterlin`.
        hints = [*_unit_names(Locale("en"), "long"), *_currency_names(Locale("en"))]
        for sign, codes in _CURRENCIES.items():
            words = get_currency_name(codes[0], 2, self.locales[0]).split()
            hints += [(word[:5], sign) for word in words[1:] if len(word) > 4]
        return NameTable(found, hints)

    @cached_property
    def minus(self) -> regex.Pattern[str]:
        """Matches backwards the word that makes a number negative."""
        pairs = product(self._spelt(-1), self._spelt(1))
        words = {minus.removesuffix(one).strip() for minus, one in pairs if minus.endswith(one)}
        names = [word for word in words if word.isalpha()] or ["minus"]
        return regex.compile(rf"(?ri)(?<![^\W{UNSPACED}])(\L<names>) ?", names=names)

    @lru_cache(maxsize=256)  # noqa: B019  # There is one instance for each language.
    def day_period(self, hour: str) -> regex.Pattern[str]:
        """The words that show an hour of the 12-hour clock to mean this `hour` of the day."""
        if hour == "0":
            found = self._periods("midnight", "night1", "night2")
            return regex.compile(r"(?i)(?<=\d ?)a\.? ?m\b|\L<names>", names=found)
        found = self._periods("afternoon1", "afternoon2", "evening1", "evening2", "night1", "pm")
        # Chinese builds other words from the first character, such as `今晚` from `晚上`.
        found |= {name[0] for name in self._periods("evening1") if _HAN.match(name)}
        return regex.compile(r"(?i)(?<![a-z])p\.? ?m\b|\L<names>", names=found)

    def _periods(self, *keys: str) -> set[str]:
        kinds = product(self.locales, ("format", "stand-alone"), ("wide", "abbreviated"), keys)
        found = {locale.day_periods[use][width].get(key, "") for locale, use, width, key in kinds}
        return {name for name in found if len(name) > 2 or not name.isascii()} | {"midnight"}

    def compact(self, value: str) -> list[str]:
        """Short forms of `value` that lose no digit, such as `5 Millionen` or `500万`."""
        if not regex.fullmatch(r"\d{1,10}000", value):
            return []
        shorten = partial(format_compact_decimal, format_type="long", fraction_digits=9)
        return [shorten(Decimal(value), locale=one).replace("\xa0", " ") for one in self.locales]

    @lru_cache(maxsize=1024)  # noqa: B019  # There is one instance for each language.
    def in_words(self, value: str) -> set[str]:
        """A number as `folded` words: `three`, `third`, and the third month's name."""
        if not regex.fullmatch(r"\d{1,13}(\.\d{1,3})?", value):
            return set()
        found = self._spelt(number := Decimal(value))
        for locale, width in product(self.locales, ("wide", "abbreviated")):
            found.add(locale.months["format"][width].get(number, "").rstrip("."))
            found.update(_OTHER_WORDS.get(locale.language, {}).get(float(value), "").split())
        if value.rstrip("0") == "1" and number >= 100:
            found |= self._tens(len(value) - 1)
        found |= self._periods("noon", "midnight") if number == 12 else set()
        found |= {word.replace("二", two, 1) for word in found for two in "两兩"}  # Also "two".
        return {folded(word) for word in found if word[:1].isalpha()}

    def _spelt(self, number: int | Decimal) -> set[str]:
        found = set[str]()
        for locale, purpose in product(self.locales, FormatPurpose):
            with suppress(RbnfError, ValueError):  # The language lacks such rules.
                if engine := _spelling_engine(locale.language):
                    found.update(engine.format_number(number, purpose).text_by_ruleset.values())
        return found


def _borrowed_scales(text: str) -> set[str]:
    """The powers of "million" and "billion" in any script. Letters' names tell their sounds."""
    sounds = (unicodedata.name(one, "?").split()[-1][0] for one in text if one.isalpha())
    return {"6" if initial == "M" else "9" for initial in _ILLION.findall("".join(sounds))}


quantities_of = cache(Quantities)


@cache
def _spelling_engine(code: str) -> RbnfEngine | None:
    return RbnfEngine.for_language(code) if code in RbnfEngine.get_supported_languages() else None


def _unit_names(locale: Locale, *lengths: str) -> Iterator[tuple[str, str]]:
    for unit, length, count in product(_MEANINGS, lengths, _COUNTS):
        written = format_unit(count, unit, length, locale=locale)  # type: ignore[arg-type]
        yield from product(_NAME.findall(written)[-1:], _MEANINGS[unit])


def _currency_names(locale: Locale) -> Iterator[tuple[str, str]]:
    for (sign, codes), count in product(_CURRENCIES.items(), _COUNTS):
        own, other = (get_currency_name(code, count, locale) for code in codes)
        shared = {*filter(_is_word, regex.split("[ -]", own))} & {*regex.split("[ -]", other)}
        start, _, size = SequenceMatcher(None, own, other).find_longest_match()
        part = own[start : start + size].strip()  # Where spaces do not mark words.
        is_name = len(part) > 1 and (" " in part or _JOINS_NEXT_WORD.match(part))
        names = shared or ({own, part} if is_name else {own})
        yield from ((name, sign) for name in (codes[0], *sorted(names)))
