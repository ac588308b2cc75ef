"""Find the numbers in a text, and check that a translation keeps their values and units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import regex

from ..utils.cached import cached_property
from ..utils.languages import UNSPACED
from .marks import BLANK, WORD, Mark, mark_of
from .masking import PLACEHOLDER_NAME
from .quantities import Quantities, quantities_of

_SMALL_DIGITS = "⁰¹²³⁴-⁹⁺⁻₀-₉¼-¾⅐-⅞"  # Superscripts, subscripts and fractions.
_DIGITS = r"(?:[1-9]\d{0,2}(?:[.,'\u00a0\u202f ]\d{3}(?!\d))++|\d++)(?:[.,]\d++)?"
_NUMERAL = regex.compile(
    rf"{PLACEHOLDER_NAME.pattern}(*SKIP)(*FAIL)|\p{{N}}"
)  # Most texts have none.
_NUMBER = regex.compile(
    rf"(?:{PLACEHOLDER_NAME.pattern}|&#?\w++;|\\u[0-9A-Fa-f]{{4}})(*SKIP)(*FAIL)"
    r"|(?P<sign>(?<![A-Za-z\d%)\]+−–\0-])[-−–](?<!\d %?.|\d\p{L}.)"
    r"|(?i:minus|moins|menos|минус) |零下 ?|负 ?)?"
    rf"(?:(?P<currency>\p{{Sc}}) ?(?P<inner>[-−])?)?"
    rf"(?P<digits>{_DIGITS}[{_SMALL_DIGITS}]*+|[{_SMALL_DIGITS}]++)"
)
_GAP = regex.compile(r"[ \u00a0\u202f-]?(?:[多余餘] ?)?")  # Chinese says "over" here.
_OF = regex.compile(r"\.? ?(?:d[ei] |d['’])?")  # As in `5 millions de dollars`.
_RANGE = regex.compile(r" ?(?:[-–~]|\p{L}{1,3}) ?\p{Sc}?")
_AM_PM = regex.compile(r"(?i)(?:[:.]\d\d)? ?([ap])\.? ?m\b")
_GROUP_MARK = re.compile(r"(?<=\d)[.,'\u00a0\u202f ](?=\d{3}(?!\d))")
_DOTTED = re.compile(r"(?<![\d.])\d\d?\.\d\d?(?:\.\d{2,4})?(?!\d)")
_DATE_OR_TIME_FIELD = re.compile(r"(?<!\d)\d++(?=[:/-]\d|[年月日点時])|(?<=\d[:/-])\d++")
_VERSION = regex.compile(r"(?:\b(?i:version|v\.?)|(?<=\w )\p{Lu}\w*+) \d++\.\d")
_HOURS = {str(hour) for hour in range(1, 13)}
# In a text with more numbers than this, looking for each as words would take quadratic time.
_MAX_SPELT_NUMBERS = 100
_WRITTEN = re.compile(r"\d++(?:[.,]\d++)*+")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
# Numbers that models garble too often, so they become placeholders: money, signs, powers,
# fractions, data sizes and long numbers. Years stay visible, since grammar may depend on them.
_AMOUNT = r"\d++(?:[.,]\d++)*+"
_FRAGILE = regex.compile(
    rf"(?<![{WORD}]|\d[.,])(?:"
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


def has_numeral(text: str) -> bool:
    return bool(_NUMERAL.search(text))


def fragile_numbers(text: str, language: str | None) -> Iterator[Mark]:
    """Mark the numbers that models garble, except before a word to translate: `$5 million`."""
    for match in _FRAGILE.finditer(text) if has_numeral(text) else ():
        if not quantities_of(language).scales.at(text, _GAP.match(text, match.end()).end())[0]:
            yield mark_of(match)


def _value(digits: str) -> str:
    """Normalise a number's spelling: `1,249.90` and `1.249,90` both become `1249.9`."""
    digits = "".join(str(unicodedata.decimal(c, c)) for c in digits)
    plain = (digits if digits[0] == "0" else _GROUP_MARK.sub("", digits)).replace(",", ".")
    if "." in plain:
        return plain.rstrip("0").rstrip(".")
    return plain.removeprefix("0") if len(plain) == 2 else plain  # A day, or an hour.


def _scaled(value: str, power: int) -> str:
    is_plain = len(value) < 20 and re.fullmatch(r"\d+(\.\d+)?", value)
    return f"{Decimal(value).scaleb(power).normalize():f}" if is_plain else value


@lru_cache(maxsize=4096)  # Reused for each hypothesis of a source.
def _numbers(text: str, quantities: Quantities) -> tuple[Number, ...]:
    """The numbers of `text`, without the `00` of `9:00`, which a translation may drop."""
    found: list[Number] = []
    for match in _NUMBER.finditer(text) if has_numeral(text) else ():
        if match[0] == "00" and text[match.start() - 1 : match.start()] == ":":
            continue
        number, powers = _number(match, quantities)
        if powers and found and _RANGE.fullmatch(text, found[-1].end, match.start()):
            more = [_scaled(found[-1].values[0], power) for power in powers]  # `5 to 10 million`
            found[-1] = found[-1]._replace(values=(*found[-1].values, *more))
        found.append(number)
    return tuple(found)


def _number(match: regex.Match[str], quantities: Quantities) -> tuple[Number, list[int]]:
    """Parse a number. Also returns the powers of ten that the word after it may stand for."""
    text, value = match.string, _value(match["digits"])
    values, at = [value], _GAP.match(text, match.end()).end()
    scales, end = quantities.scales.at(text, at)
    units, unit_end = quantities.units.at(text, at)
    powers = sorted(map(int, scales)) if end >= unit_end else []
    if powers and end == at + 1 and text[at].isascii():  # One letter may be a unit: `5 m`, `4K`.
        values += [_scaled(value, power) for power in powers]
    elif powers:
        values = [_scaled(value, power) for power in powers]
        units = quantities.units.at(text, _OF.match(text, end).end())[0]
    if match["currency"]:
        units = quantities.units.at(text, match.start("currency"))[0]

    hour, whole = "", value.partition(".")[0]
    if whole in _HOURS:
        other, words = (
            ("0", quantities.night) if whole == "12" else (str(int(whole) + 12), quantities.evening)
        )
        if words.search(text, max(0, at - 30), at + 30):
            values.append(other)
            half = _AM_PM.match(text, match.end())
            hour = other if half and (half[1] in "aA") == (whole == "12") else ""
    sign = "-" if match["sign"] or match["inner"] else ""
    start, end = match.span("digits")
    return Number(start, end, tuple(sign + one for one in values), units, hour), powers


class _NumbersOfText:
    """The numbers and units of a source or a translation, read for comparison with the `other`."""

    def __init__(self, text: str, other: str, language: str | None) -> None:
        if "." in text and (
            fields := {one.lstrip("0") for one in _DATE_OR_TIME_FIELD.findall(other)}
        ):

            def with_colons(match: re.Match[str]) -> str:
                """German writes `9:30` as `9.30`, and `3/10` as `3.10.`"""
                is_shared = any(part.lstrip("0") in fields for part in match[0].split("."))
                is_copied = match[0] in other or match[0].replace(".", ",") in other
                return match[0].replace(".", ":") if is_shared and not is_copied else match[0]

            text = _DOTTED.sub(with_colons, text)
        self.text, self.quantities = text, quantities_of(language)
        self.numbers = _numbers(text, self.quantities)
        self.units_by_value = {one.values[0]: one.units for one in self.numbers}
        self.values = Counter(value for number in self.numbers for value in number.values)

    def spells(self, number: Number) -> bool:
        """Whether the text has `number` written out in words."""
        words = {word for value in number.values for word in self.quantities.in_words(value)}
        # `one hundred` is also `a hundred`, and `two million` is `两百万` as well as `二百万`.
        words |= {word.removeprefix("one ").replace("二", "两", 1) for word in words}
        text = self._lowered
        return any(_has_word(text, word.replace("-", " ")) for word in words)

    @cached_property
    def _lowered(self) -> str:
        return self.text.lower().replace("-", " ")

    @cached_property
    def units(self) -> set[str]:
        """Every unit that the text names, with or without a number."""
        named = self.quantities.units.mentioned(self.text)
        return named.union(*(number.units for number in self.numbers))


def _has_word(text: str, word: str) -> bool:
    """Whether a word of `text` starts with `word`, as `dreimal` does with `drei`."""
    if word not in text:
        return False
    return bool(_UNSPACED.match(word) or regex.search(rf"\b{regex.escape(word)}", text))


def _read_both(
    source: str, output: str, source_lang: str | None, target_lang: str | None
) -> tuple[_NumbersOfText, _NumbersOfText]:
    return _NumbersOfText(source, output, source_lang), _NumbersOfText(output, source, target_lang)


def lost_numbers(
    source: str, output: str, source_lang: str | None = None, target_lang: str | None = None
) -> int:
    """Counts the numbers that lack their value or sign in `output`, are doubled, or change unit."""
    if not has_numeral(source):
        return 0
    in_source, in_target = _read_both(source, output, source_lang, target_lang)
    written, kept, lost = in_target.values.copy(), set(), 0
    for number in in_source.numbers:
        if value := next(
            filter(written.get, [number.hour] if number.hour else number.values), None
        ):
            written[value] -= 1
            kept.add(value)
            lost += _changes_unit(number, in_target)
        else:
            lost += (
                bool(number.hour)
                or len(in_source.numbers) > _MAX_SPELT_NUMBERS
                or not in_target.spells(number)
            )
    # A doubled number counts too, unless it is short and so may translate a word.
    return lost + sum(written[value] > 0 for value in kept if len(value) > 2)


def _changes_unit(number: Number, in_target: _NumbersOfText) -> bool:
    if not number.units or number.units & in_target.units:
        return False
    # CLDR lacks many words for durations, so for those only a different unit proves a change.
    if in_target.quantities.is_known and not _is_time(number.units):
        return True
    same = in_target.units_by_value.get(number.values[0])
    return bool(same and _is_time(same) == _is_time(number.units))


def _is_time(units: frozenset[str]) -> bool:
    return any(unit.startswith("duration") for unit in units)


def added_numbers(
    source: str, output: str, source_lang: str | None = None, target_lang: str | None = None
) -> int:
    """Counts the numbers and units in `output` that `source` has neither as digits nor as words."""
    if not has_numeral(output):
        return 0
    in_source, in_target = _read_both(source, output, source_lang, target_lang)
    has_variables, added = BLANK in source or PLACEHOLDER_NAME.search(source), 0
    for number in in_target.numbers:
        if number.values == ("1",) and (number.units & in_source.units or not has_variables):
            continue  # A `1` may translate an article, or `per`.
        is_in_source = any(map(in_source.values.get, number.values))
        is_in_source = is_in_source or (
            len(in_target.numbers) <= _MAX_SPELT_NUMBERS and in_source.spells(number)
        )
        is_measure = number.units and in_source.quantities.is_known and not _is_time(number.units)
        added += not is_in_source or bool(is_measure and not number.units & in_source.units)
    return added


def fix_number_separators(
    source: str, output: str, source_lang: str | None, target_lang: str | None
) -> str:
    """Undo two errors: an English `1,250` copied into German, and a decimal comma in `Python 3.9`."""
    if not has_numeral(source):
        return output
    quantities = quantities_of(source_lang)
    source_mark, target_mark = quantities.group_mark, quantities_of(target_lang).group_mark
    is_ambiguous = source_mark in (",", ".") and target_mark not in ("", source_mark)
    version, corrections = _VERSION.search(source), {}
    for start, end, _, units, _ in _numbers(source, quantities):
        digits = source[start:end]
        is_grouped = digits[-4:-3] == source_mark and len(digits) <= 7 and digits[0] != "0"
        if version and version.start() < start and not units and _DOTTED.fullmatch(digits):
            corrections[digits.replace(".", ",")] = digits
        elif is_ambiguous and is_grouped:
            corrections[digits] = digits.replace(source_mark, target_mark)
    return (
        _WRITTEN.sub(lambda match: corrections.get(match[0], match[0]), output)
        if corrections
        else output
    )


def spellings(
    text: str, source_lang: str | None = None, target_lang: str | None = None
) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """The range of each number and unit, and the ways in which a translation may write it."""
    in_target = quantities_of(target_lang)
    for start, end, values, units, hour in _numbers(text, quantities_of(source_lang)):
        digits, value = text[start:end], values[0].lstrip("-")
        local = digits.translate(str.maketrans(",.", ".,"))
        forms = [digits, local, local.replace(".", " ")] if value == _value(digits) else []
        forms = [hour] if hour else [*forms, value, *in_target.compact(value)]
        yield start, end, tuple(dict.fromkeys(forms))
        if units and in_target.is_known and not _is_time(units):
            yield end, min(end + 2, len(text)), in_target.units.of(units)
