"""Find the numbers in a text, and check that a translation keeps their values and units."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import regex

from ..utils.cached import cached_property
from ..utils.languages import UNSPACED, script_of
from .lexicon import lexicon_of
from .marks import BLANK, WORD, Mark, mark_of
from .masking import PLACEHOLDER_NAME
from .quantities import DEGREES, MEASURES, conversions, folded, quantities_of

_SMALL_DIGITS = "⁰¹²³⁴-⁹⁺⁻₀-₉¼-¾⅐-⅞"  # Superscripts, subscripts and fractions.
# India groups digits in twos before the last three.
_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d\d(?=,\d\d))*(?:[.,' ]\d{3}(?!\d))++|\d++)(?:[.,]\d++)?"
_LOCAL_DIGIT = regex.compile(r"(?![0-9])\d")
_LOCAL_SIGNS = str.maketrans("\u00a0\u2009\u202f٬٫．º", "   ,..°")
_NUMERAL = regex.compile(rf"{PLACEHOLDER_NAME.pattern}(*SKIP)(*FAIL)|\p{{N}}")
# No number begins more than a few characters before its first digit.
_SKIP_PROSE = r"[^\p{N}⁺⁻&]+(?=[^\p{N}⁺⁻&]{8}|\Z)(*SKIP)(*FAIL)"
_NUMBER = regex.compile(
    rf"{_SKIP_PROSE}|(?:{PLACEHOLDER_NAME.pattern}|&#?\w++;|\\u[0-9A-Fa-f]{{4}})(*SKIP)(*FAIL)"
    rf"|(?P<sign>(?<![^\W{UNSPACED}]|[%)\]+−–\0-])[-−–](?<!\d %?.|\d\p{{L}}.)|零下 ?)?"
    rf"(?:(?P<currency>\p{{Sc}}) ?(?P<inner>[-−])?)?"
    rf"(?P<digits>{_DIGITS}[{_SMALL_DIGITS}]*+|[{_SMALL_DIGITS}]++)"
)
# Chinese says "over" here.
_GAP = regex.compile(r"(?:[ \u00a0\u202f]|-(?=\p{L}{2}))?(?:[多余餘] ?)?")
_OF = regex.compile(r"\.? ?(?:d[ei] |d['’])?")  # As in `5 millions de dollars`.
_RANGE = regex.compile(r" ?(?:[-–~]|\p{L}{1,3}) ?\p{Sc}?")
_AM_PM = regex.compile(r"(?i)(?:[:.]\d\d)? ?([ap])\.? ?m\b")
_GROUP_MARK = re.compile(r"(?<=\d)(?:[.,' ](?=\d{3}(?!\d))|,(?=\d\d,))")
_DOTTED = re.compile(r"(?<![\d.])\d\d?\.\d\d?(?:\.\d{2,4})?(?!\d)")
_DATE_OR_TIME_FIELD = regex.compile(
    r"(?<!\d)\d++(?=(?:[:/-]|\p{L} ?| h )\d|[年月日点時])|(?<=\d(?:[:/-]|\p{L} ?))\d++"
    r"|(?<=\d, |\p{L} )\d{4}"
)
_DECADE = regex.compile(r"(?:1\d|20)\d0['’-]?\p{L}")  # `1930s`, `1800-luku`
_SHORT_YEAR = regex.compile(r"(?<=\d{4}[-–/]|[A-Z'’])\d\d(?![.,]?\d)")  # `1950-53`, `FY19`
_ROMAN = regex.compile(r"\b(?:[IVX]{2,}+|[VX])(?![\p{Lu}\d]|\p{Ll}{2})")
_ROMAN_ONES = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
_BUDDHIST_ERA = 543  # Thai years are this far ahead.
_VERSION = regex.compile(r"(?:\b(?i:version|v\.?)|(?<=\w )\p{Lu}\w*+) \d++\.\d")
_HOURS = {str(hour) for hour in range(1, 13)}
_LATE_HOURS = {str(hour) for hour in (0, *range(13, 24))}
# In a text with more numbers than this, looking for each as words would take quadratic time.
_MAX_SPELT_NUMBERS = 100
_ROUGHEST = 0.1  # The largest relative error of a rounded conversion: 200 miles as 300 km.
_SPELT_AMOUNTS = (0.5, *range(1, 21), *range(30, 100, 10))
_WRITTEN = re.compile(r"\d++(?:[.,]\d++)*+")
# Numbers that models garble too often, so they become placeholders: money, signs, powers,
# fractions, data sizes and long numbers. Years stay visible, since grammar may depend on them.
_AMOUNT = r"\d++(?:[.,]\d++)*+"
_FRAGILE = regex.compile(
    rf"{_SKIP_PROSE}|(?<![{WORD}]|\d[.,])(?:"
    r"(?:\+\d{1,3}|\(\d{3}\)|0\d{2,4}|\d{3}(?=-\d{3}-|-\d{4}\b))(?:[ -](?:\(\d++\)|\d{2,}+))++"  # Phones.
    rf"|{_AMOUNT}(?:\^|[eE](?=[-+]))[-+]?\d++"
    rf"|[-−+]?[A-Z]{{0,2}}\p{{Sc}}[-−]?{_AMOUNT}(?:(?:[kKmM]|bn|B)\b)?"
    rf"|(?<![^\s(\[=\0])(?<!\d )[-−–+±]{_AMOUNT}[%{_SMALL_DIGITS}]*+(?![{WORD}])"
    rf"|{_AMOUNT} ?\p{{Sc}}(?!\d)"
    rf"|(?:{_AMOUNT}(?: (?=[¼-¾⅐-⅞]))?|[A-Za-z]{{1,2}})?[{_SMALL_DIGITS}]++"
    rf"|{_AMOUNT} ?(?:[kKMGTP]i?(?:B|bit|bps|Hz|Wh)|[kKMG]b|mAh)(?:/s)?(?![{WORD}])"
    rf"|(?!(?:1[5-9]|20)\d\d(?!\d))\d{{4,}}+(?![{WORD}]|[.,]\d))"
)


class Number(NamedTuple):
    """A number in a text. `start` and `end` are the range of its digits."""

    start: int
    end: int
    values: tuple[str, ...]  # Possible values, the likeliest first: `5 million` is 5000000.
    units: frozenset[str]  # The possible meanings of the unit or currency beside it.
    hour: str  # The 24-hour value where the digits alone mislead: `21` for `9 p.m.`.
    measure: frozenset[str]  # `units`, or for the `2` of `2 to 4 inches` those of the range.


@lru_cache(maxsize=256)  # Each check of a pair asks.
def has_numeral(text: str) -> bool:
    return bool(_NUMERAL.search(text, concurrent=False))  # Too quick to give up the GIL for.


def fragile_numbers(text: str, language: str | None) -> Iterator[Mark]:
    """Mark the numbers that models garble, except before a word to translate: `$5 million`."""
    for match in _FRAGILE.finditer(text) if has_numeral(text) else ():
        if not quantities_of(language).scales.at(text, _GAP.match(text, match.end()).end())[0]:
            yield mark_of(match)


def _value(digits: str) -> str:
    """Normalise a number's spelling: `1,249.90` and `1.249,90` both become `1249.9`."""
    plain = (digits if digits[0] == "0" else _GROUP_MARK.sub("", digits)).replace(",", ".")
    if "." in plain:
        return plain.rstrip("0").rstrip(".")
    return plain.removeprefix("0") if len(plain) == 2 else plain  # A day, or an hour.


def _scaled(value: str, power: int) -> str:
    is_plain = len(value) < 20 and re.fullmatch(r"\d+(\.\d+)?", value)
    return f"{Decimal(value).scaleb(power).normalize():f}" if is_plain else value


@lru_cache(maxsize=4096)  # Reused for each hypothesis of a source.
def _numbers(text: str, language: str | None) -> tuple[Number, ...]:
    """The numbers of `text`, without the `00` of `9:00`, which a translation may drop."""
    if not has_numeral(text):
        return ()
    found, scale_end = list[Number](), -2
    text = _LOCAL_DIGIT.sub(lambda digit: str(int(digit[0])), text).translate(_LOCAL_SIGNS)
    distant = quantities_of(language).scales_in(text)
    for match in _NUMBER.finditer(text):
        if match[0] == "00" and found and match.start() <= found[-1].end + 3:
            continue
        number, end = _number(match, language, distant)
        if match.start() == scale_end or (end > 0 and match.start() == scale_end + 1):
            if total := _sum_of_parts(found[-1].values[0], number.values[0]):
                number = number._replace(start=found.pop().start, values=(total,))
        elif found and _RANGE.fullmatch(text, found[-1].end, match.start()):
            found[-1] = found[-1]._replace(measure=found[-1].units or number.units)
        found.append(number)
        scale_end = end
    return tuple(found)


def _sum_of_parts(first: str, second: str) -> str:
    """The value of a number written in two parts, as `1億2500万` is. Otherwise ""."""
    myriads = "0000" * ((len(second) - 1) // 4)
    if myriads and not first.endswith("0000"):  # They multiply the first part too: `3천5백만`.
        first = first[: -4 - len(myriads)] + first[-4:] + myriads
    fits = second.isdecimal() and first.endswith("0" * len(second))
    return first[: -len(second)] + second if fits else ""


def _number(match: regex.Match[str], language: str | None, distant: set[str]) -> tuple[Number, int]:
    """Parse a number. Also returns the end of its scale word, such as `million`, or else -2."""
    text, value, quantities = match.string, _value(match["digits"]), quantities_of(language)
    values, at = [value], _GAP.match(text, match.end()).end()
    scales, end = quantities.scales.at(text, at)
    units, unit_end = quantities.units.at(text, at)
    is_scaled = scales and end >= unit_end
    if is_scaled and quantities.group_mark not in match["digits"]:
        value = match["digits"].replace(",", ".").replace(" ", "")  # `4.176 million`
    scaled = [_scaled(value, power) for power in sorted(map(int, scales if is_scaled else distant))]
    if not is_scaled or (end == at + 1 and text[at].isascii()):  # It may be a unit: `5 m`, `4K`.
        values, end = values + scaled, -2
    else:
        values, units = scaled, quantities.units.at(text, _OF.match(text, end).end())[0]
    if match["currency"]:
        units = quantities.units.at(text, match.start("currency"))[0]
    if not (units or is_scaled) and _DECADE.match(text, match.start("digits")):
        values += [value[2:], str(int(value[:2]) + 1)]  # The 30s of the 20th century.
    if _SHORT_YEAR.match(text, match.start("digits")):
        values += [f"19{value:0>2}", f"20{value:0>2}"]
    if script_of(language) == "Thai" and len(value) == 4 and value.isdecimal():
        values.append(str(int(value) - _BUDDHIST_ERA))

    hour, whole = "", value.partition(".")[0]
    if whole in _HOURS:
        other = "0" if whole == "12" else str(int(whole) + 12)
        if quantities.day_period(other).search(text, max(0, at - 30), at + 30):
            values.append(other)
            half = _AM_PM.match(text, match.end())
            hour = other if half and (half[1] in "aA") == (whole == "12") else ""
    minus = quantities.minus.match(text, max(0, match.start() - 20), match.start())
    if match["sign"] or match["inner"] or minus:
        # A function word may mean something else, as in `au moins 3`.
        is_unsure = minus and minus[1].lower() in lexicon_of(language).connectives
        values = (values if is_unsure else []) + [f"-{one}" for one in values]
    start, distinct = match.start("digits"), tuple(dict.fromkeys(values))
    return Number(start, match.end(), distinct, units, hour, units), end


def _with_colons(text: str, other: str) -> str:
    """German writes `9:30` as `9.30`, and `3/10` as `3.10.`. The `other` text shows which is meant."""
    fields = {one.lstrip("0") for one in _DATE_OR_TIME_FIELD.findall(other)}

    def as_meant(match: re.Match[str]) -> str:
        is_shared = any(part.lstrip("0") in fields for part in match[0].split("."))
        is_copied = match[0] in other or match[0].replace(".", ",") in other
        return match[0].replace(".", ":") if is_shared and not is_copied else match[0]

    return _DOTTED.sub(as_meant, text)


class _NumbersOfText:
    """The numbers and units of a source or a translation, read for comparison with the `other`."""

    def __init__(self, text: str, other: str, language: str | None, is_source: bool) -> None:
        text = _with_colons(text, other) if _DOTTED.search(text) else text
        self.text, self.quantities, self.is_source = text, quantities_of(language), is_source
        self.numbers = _numbers(text, language)
        self.units_by_value = {one.values[0]: one.measure for one in self.numbers}
        self.values = Counter(value for number in self.numbers for value in number.values)

    def rewords(self, number: Number, own: "_NumbersOfText") -> bool:
        """Whether the text has a `number` of the text `own` in words, or in another unit."""
        if max(len(own.numbers), len(self.numbers)) > _MAX_SPELT_NUMBERS:
            return False
        values = {number.hour} if number.hour else {*number.values}
        # With its time of day, an hour may be on the 12-hour clock: `下午三点` for `15:00`.
        for hour in values & _LATE_HOURS:
            if self.quantities.day_period(hour).search(self.text):
                values.add(str(abs(int(hour) - 12)))
        return any(map(self._spells, values)) or self._converts(number, own)

    def _spells(self, value: str) -> bool:
        if value.isdecimal() and len(value) < 3:
            tens, ones = divmod(int(value), 10)
            if "X" * tens + _ROMAN_ONES[ones] in _ROMAN.findall(self.text):
                return True
        return any(_has_word(self._folded, word) for word in self.quantities.in_words(value))

    def _converts(self, number: Number, own: "_NumbersOfText") -> bool:
        for other in self.numbers:
            # One of the two may have a unit that CLDR does not list, such as `kilos`.
            is_new = other.values[0] not in own.values
            can_convert = other.measure or (number.measure and is_new)
            original, converted = (other, number) if self.is_source else (number, other)
            if can_convert and _is_rounded(original, converted):
                return True
        # The other amount may be in words: `six metres`, `a mile`.
        in_words = self.units.difference(*(other.units for other in self.numbers))
        amounts = conversions(_float(number.values[0]), number.measure, in_words)
        near = {n for x in amounts for n in _SPELT_AMOUNTS if abs(n - x) <= _ROUGHEST * n}
        return 1 in near or any(self._spells(str(one)) for one in near)

    @cached_property
    def _folded(self) -> str:
        return folded(self.text)

    @cached_property
    def units(self) -> set[str]:
        """Every unit that the text names, with or without a number."""
        named = self.quantities.units.mentioned(self._folded)
        return named.union(*(number.units for number in self.numbers))


def _float(value: str) -> float:
    return float(value) if re.fullmatch(r"-?\d{1,20}(\.\d+)?", value) else math.nan


def _is_rounded(number: Number, converted: Number) -> bool:
    """Whether `converted` is `number` in another unit, rounded as far as its own zeros show."""
    value, written = number.values[0], converted.values[0]
    zeros = len(written) - len(written.rstrip("0"))
    step = 10.0 ** min(20, zeros - len(written.partition(".")[2]))
    units = number.measure or MEASURES, converted.measure or MEASURES
    return value != written and any(
        abs(exact - _float(written)) <= min(_ROUGHEST * abs(exact), max(step, 0.03 * abs(exact)))
        for exact in conversions(_float(value), *units)
    )


def _has_word(text: str, word: str) -> bool:
    """Whether a word of `text` starts with `word`, as `dreimal` does with `drei`."""
    if len(word) > (8 if word.islower() else 6):  # No other number is so like a long word.
        return word[:-2] in text
    # Scripts without capitals join words, or put prefixes on them.
    return word in text and (not word.islower() or bool(re.search(rf"\b{re.escape(word)}", text)))


@lru_cache(maxsize=1)  # `added_numbers` follows `lost_numbers`.
def _read_both(
    source: str, output: str, source_lang: str | None, target_lang: str | None
) -> tuple[_NumbersOfText, _NumbersOfText]:
    in_source = _NumbersOfText(source, output, source_lang, is_source=True)
    return in_source, _NumbersOfText(output, source, target_lang, is_source=False)


def lost_numbers(
    source: str, output: str, source_lang: str | None = None, target_lang: str | None = None
) -> int:
    """Counts the numbers that lack their value or sign in `output`, are doubled, or change unit."""
    if not has_numeral(source):
        return 0
    in_source, in_target = _read_both(source, output, source_lang, target_lang)
    written, lost = in_target.values.copy(), 0
    for number in in_source.numbers:
        values = [number.hour] if number.hour else number.values
        if value := next(filter(written.get, values), None):
            written[value] -= 1
            lost += _changes_unit(number, in_target)
        else:
            lost += not in_target.rewords(number, in_source)
    # A doubled number counts too, unless it is short and so may translate a word.
    counts = Counter(number.values[0] for number in in_target.numbers)
    return lost + sum(0 < in_source.values[one] < counts[one] for one in counts if len(one) > 2)


def _changes_unit(number: Number, other: _NumbersOfText) -> bool:
    """Whether the `other` text gives `number` another unit, or none."""
    if not number.measure or number.measure & other.units:
        return False
    same = other.units_by_value.get(number.values[0])
    if same and _is_optional(same) == _is_optional(number.measure):
        return True
    # One amount may share another's unit: `800 km/h (497)`, `6-foot-6`.
    is_shared = any(_kinds(one.units) & _kinds(number.units) for one in other.numbers)
    is_needed = bool(number.units) and not (_is_optional(number.units) or is_shared)
    return is_needed and other.quantities.names_units


def _kinds(units: frozenset[str]) -> set[str]:
    return {unit.partition("-")[0] for unit in units}


def _is_optional(units: frozenset[str]) -> bool:
    """Only a different unit proves that a duration or a bare "degrees" has changed."""
    return units >= DEGREES or any(unit.startswith("duration") for unit in units)


def added_numbers(
    source: str, output: str, source_lang: str | None = None, target_lang: str | None = None
) -> int:
    """Counts the numbers and units in `output` that `source` has neither as digits nor as words."""
    if not has_numeral(output):
        return 0
    in_source, in_target = _read_both(source, output, source_lang, target_lang)
    has_variables, added = BLANK in source or PLACEHOLDER_NAME.search(source), 0
    for number in in_target.numbers:
        if number.values[0] == "1" and (number.units & in_source.units or not has_variables):
            continue  # A `1` may translate an article, or `per`.
        if any(map(in_source.values.get, number.values)):
            added += not _is_optional(number.measure) and _changes_unit(number, in_source)
        elif not in_source.rewords(number, in_target):
            added += 1
    return added


def fix_number_separators(
    source: str, output: str, source_lang: str | None, target_lang: str | None
) -> str:
    """Undo two errors: an English `1,250` copied into German, and a decimal comma in `Python 3.9`."""
    if not has_numeral(source):
        return output
    source_mark, target_mark = (quantities_of(one).group_mark for one in (source_lang, target_lang))
    is_ambiguous = source_mark in (",", ".") and target_mark not in ("", source_mark)
    version, corrections = _VERSION.search(source), {}
    for start, end, _, units, *_ in _numbers(source, source_lang):
        digits = source[start:end]
        is_grouped = digits[-4:-3] == source_mark and len(digits) <= 7 and digits[0] != "0"
        if version and version.start() < start and not units and _DOTTED.fullmatch(digits):
            corrections[digits.replace(".", ",")] = digits
        elif is_ambiguous and is_grouped:
            corrections[digits] = digits.replace(source_mark, target_mark)
    return _WRITTEN.sub(lambda match: corrections.get(match[0], match[0]), output)


def spellings(
    text: str, source_lang: str | None = None, target_lang: str | None = None
) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """The range of each number and unit, and the ways in which a translation may write it."""
    in_target = quantities_of(target_lang)
    for start, end, values, units, hour, _ in _numbers(text, source_lang):
        digits, value = text[start:end], values[0].lstrip("-")
        local = digits.translate(str.maketrans(",.", ".,"))
        forms = [digits, local, local.replace(".", " ")] if value == _value(digits) else []
        forms = [hour] if hour else [*forms, value, *in_target.compact(value)]
        yield start, end, tuple(dict.fromkeys(forms))
        if units and in_target.names_units and not _is_optional(units):
            yield end, min(end + 2, len(text)), in_target.units.of(units)
