"""What a number is, and whether a translation has kept it."""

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
from .masking import NAME
from .quantities import Quantities, quantities_of

_SMALL = "⁰¹²³⁴-⁹⁺⁻₀-₉¼-¾⅐-⅞"
_DIGITS = r"(?:[1-9]\d{0,2}(?:[.,'\u00a0\u202f ]\d{3}(?!\d))++|\d++)(?:[.,]\d++)?"
_NUMERAL = regex.compile(rf"{NAME.pattern}(*SKIP)(*FAIL)|\p{{N}}")  # Most texts have none.
_NUMBER = regex.compile(
    rf"(?:{NAME.pattern}|&#?\w++;|\\u[0-9A-Fa-f]{{4}})(*SKIP)(*FAIL)"
    r"|(?P<sign>(?<![A-Za-z\d%)\]+−–\0-])[-−–](?<!\d %?.|\d\p{L}.)"
    r"|(?i:minus|moins|menos|минус) |零下 ?|负 ?)?"
    rf"(?:(?P<currency>\p{{Sc}}) ?(?P<inner>[-−])?)?(?P<digits>{_DIGITS}[{_SMALL}]*+|[{_SMALL}]++)"
)
_GAP = regex.compile(r"[ \u00a0\u202f-]?(?:[多余餘] ?)?")  # Chinese says "over" here.
_LINK = regex.compile(r"\.? ?(?:d[ei] |d['’])?")  # As in `5 millions de dollars`.
_RANGE = regex.compile(r" ?(?:[-–~]|\p{L}{1,3}) ?\p{Sc}?")
_HALF_OF_DAY = regex.compile(r"(?i)(?:[:.]\d\d)? ?([ap])\.? ?m\b")
_GROUP_MARK = re.compile(r"(?<=\d)[.,'\u00a0\u202f ](?=\d{3}(?!\d))")
_DOTTED = re.compile(r"(?<![\d.])\d\d?\.\d\d?(?:\.\d{2,4})?(?!\d)")
_FIELD = re.compile(r"(?<!\d)\d++(?=[:/-]\d|[年月日点時])|(?<=\d[:/-])\d++")
_VERSION = regex.compile(r"(?:\b(?i:version|v\.?)|(?<=\w )\p{Lu}\w*+) \d++\.\d")
_HOURS = {str(hour) for hour in range(1, 13)}
_MOST_SPELT = (
    100  # Numbers in a text. Each is looked for in all of the other, so time would be quadratic.
)
_WRITTEN = re.compile(r"\d++(?:[.,]\d++)*+")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
# What models get wrong too often to be shown: money, signs, powers, fractions, sizes of
# data and long numbers. Years stay, since a translation may need to know one.
_AMOUNT = r"\d++(?:[.,]\d++)*+"
_FRAGILE = regex.compile(
    rf"(?<![{WORD}]|\d[.,])(?:"
    r"(?:\+\d{1,3}|\(\d{3}\)|0\d{2,4}|\d{3}(?=-\d{3}-|-\d{4}\b))(?:[ -](?:\(\d++\)|\d{2,}+))++"  # Phones.
    rf"|{_AMOUNT}(?:\^|[eE](?=[-+]))[-+]?\d++"
    rf"|[-−+]?[A-Z]{{0,2}}\p{{Sc}}[-−]?{_AMOUNT}(?:(?:[kKmM]|bn|B)\b)?"
    rf"|(?<![^\s(\[=\0])(?<!\d )[-−–+±]{_AMOUNT}[%{_SMALL}]*+(?![{WORD}])"
    rf"|{_AMOUNT} ?\p{{Sc}}(?!\d)"
    rf"|(?:{_AMOUNT}(?: (?=[¼-¾⅐-⅞]))?|[A-Za-z]{{1,2}})?[{_SMALL}]++"
    rf"|{_AMOUNT} ?(?:[kKMGTP]i?(?:B|bit|bps|Hz|Wh)|[kKMG]b|mAh)(?:/s)?(?![{WORD}])"
    rf"|(?!(?:1[5-9]|20)\d\d(?!\d))\d{{4,}}+(?![{WORD}]|[.,]\d))"
)


class Number(NamedTuple):
    start: int  # Of its digits.
    end: int
    values: tuple[str, ...]  # What it may stand for, the likeliest first: `5 million` is 5000000.
    units: frozenset[str]  # What the unit or currency beside it may be.
    hour: str  # For `9 p.m.` and `12 a.m.`, which mislead without their letters: `21` and `0`.


def fragile_numbers(text: str, language: str | None) -> Iterator[Mark]:
    """But `$5 million` is read, since `million` is to be translated."""
    for match in _FRAGILE.finditer(text) if _NUMERAL.search(text) else ():
        if not quantities_of(language).scales.at(text, _GAP.match(text, match.end()).end())[0]:
            yield mark_of(match)


def _value(digits: str) -> str:
    """One spelling for all that languages use: `1,249.90` and `1.249,90` are `1249.9`."""
    digits = "".join(str(unicodedata.decimal(c, c)) for c in digits)
    plain = (digits if digits[0] == "0" else _GROUP_MARK.sub("", digits)).replace(",", ".")
    if "." in plain:
        return plain.rstrip("0").rstrip(".")
    return plain.removeprefix("0") if len(plain) == 2 else plain  # A day, or an hour.


def _scaled(value: str, power: int) -> str:
    is_plain = len(value) < 20 and re.fullmatch(r"\d+(\.\d+)?", value)
    return f"{Decimal(value).scaleb(power).normalize():f}" if is_plain else value


@lru_cache(maxsize=4096)  # Each of a source's hypotheses asks for it.
def _numbers(text: str, quantities: Quantities) -> tuple[Number, ...]:
    """Without the `00` of `9:00`, which may become nothing."""
    found: list[Number] = []
    for match in _NUMBER.finditer(text) if _NUMERAL.search(text) else ():
        if match[0] == "00" and text[match.start() - 1 : match.start()] == ":":
            continue
        number, powers = _number(match, quantities)
        if powers and found and _RANGE.fullmatch(text, found[-1].end, match.start()):
            more = [_scaled(found[-1].values[0], power) for power in powers]  # `5 to 10 million`
            found[-1] = found[-1]._replace(values=(*found[-1].values, *more))
        found.append(number)
    return tuple(found)


def _number(match: regex.Match[str], quantities: Quantities) -> tuple[Number, list[int]]:
    """With the powers of ten for which a word after it may stand."""
    text, value = match.string, _value(match["digits"])
    values, at = [value], _GAP.match(text, match.end()).end()
    scales, end = quantities.scales.at(text, at)
    units, unit_end = quantities.units.at(text, at)
    powers = sorted(map(int, scales)) if end >= unit_end else []
    if powers and end == at + 1 and text[at].isascii():  # It may be no scale: `5 m`, `4K`.
        values += [_scaled(value, power) for power in powers]
    elif powers:
        values = [_scaled(value, power) for power in powers]
        units = quantities.units.at(text, _LINK.match(text, end).end())[0]
    if match["currency"]:
        units = quantities.units.at(text, match.start("currency"))[0]

    hour, whole = "", value.partition(".")[0]
    if whole in _HOURS:
        other, words = (
            ("0", quantities.night) if whole == "12" else (str(int(whole) + 12), quantities.evening)
        )
        if words.search(text, max(0, at - 30), at + 30):
            values.append(other)
            half = _HALF_OF_DAY.match(text, match.end())
            hour = other if half and (half[1] in "aA") == (whole == "12") else ""
    sign = "-" * bool(match["sign"] or match["inner"])
    start, end = match.span("digits")
    return Number(start, end, tuple(sign + one for one in values), units, hour), powers


class _Side:
    """A text, as it is compared with the `other`."""

    def __init__(self, text: str, other: str, language: str | None) -> None:
        if "." in text and (fields := {one.lstrip("0") for one in _FIELD.findall(other)}):

            def parted(match: re.Match[str]) -> str:
                """German writes `9:30` as `9.30`, and `3/10` as `3.10.`"""
                is_shared = any(part.lstrip("0") in fields for part in match[0].split("."))
                is_copied = match[0] in other or match[0].replace(".", ",") in other
                return match[0].replace(".", ":") if is_shared and not is_copied else match[0]

            text = _DOTTED.sub(parted, text)
        self.text, self.quantities = text, quantities_of(language)
        self.numbers = _numbers(text, self.quantities)
        self.units_by_value = {one.values[0]: one.units for one in self.numbers}
        self.values = Counter(value for number in self.numbers for value in number.values)

    def spells(self, number: Number) -> bool:
        """Whether it has the number as words."""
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
        """All that it names, with a number or without."""
        named = self.quantities.units.mentioned(self.text)
        return named.union(*(number.units for number in self.numbers))


def _has_word(text: str, word: str) -> bool:
    """It may go on, as `drei` does in `dreimal`."""
    if word not in text:
        return False
    return bool(_UNSPACED.match(word) or regex.search(rf"\b{regex.escape(word)}", text))


def _sides(
    source: str, output: str, source_lang: str | None, target_lang: str | None
) -> tuple[_Side, _Side]:
    return _Side(source, output, source_lang), _Side(output, source, target_lang)


def lost_numbers(
    source: str, output: str, source_lang: str | None = None, target_lang: str | None = None
) -> int:
    """Counts the numbers that lack their value or sign in `output`, are doubled, or change unit."""
    if not _NUMERAL.search(source):
        return 0
    ours, theirs = _sides(source, output, source_lang, target_lang)
    written, kept, lost = theirs.values.copy(), set(), 0
    for number in ours.numbers:
        if value := next(
            filter(written.get, [number.hour] if number.hour else number.values), None
        ):
            written[value] -= 1
            kept.add(value)
            lost += _changes_unit(number, theirs)
        else:
            lost += (
                bool(number.hour) or len(ours.numbers) > _MOST_SPELT or not theirs.spells(number)
            )
    # A short one that is doubled may stand for a word.
    return lost + sum(written[value] > 0 for value in kept if len(value) > 2)


def _changes_unit(number: Number, theirs: _Side) -> bool:
    if not number.units or number.units & theirs.units:
        return False
    # A language has more words for a time than CLDR lists, so only another unit shows a change.
    if theirs.quantities.is_known and not _is_time(number.units):
        return True
    same = theirs.units_by_value.get(number.values[0])
    return bool(same and _is_time(same) == _is_time(number.units))


def _is_time(units: frozenset[str]) -> bool:
    return any(unit.startswith("duration") for unit in units)


def added_numbers(
    source: str, output: str, source_lang: str | None = None, target_lang: str | None = None
) -> int:
    """Counts the numbers and units in `output` that `source` has neither as digits nor as words."""
    if not _NUMERAL.search(output):
        return 0
    ours, theirs = _sides(source, output, source_lang, target_lang)
    has_variables, added = BLANK in source or NAME.search(source), 0
    for number in theirs.numbers:
        if number.values == ("1",) and (number.units & ours.units or not has_variables):
            continue  # It may translate an article, or `per`.
        is_there = any(map(ours.values.get, number.values))
        is_there = is_there or (len(theirs.numbers) <= _MOST_SPELT and ours.spells(number))
        is_measure = number.units and ours.quantities.is_known and not _is_time(number.units)
        added += not is_there or bool(is_measure and not number.units & ours.units)
    return added


def respell(source: str, output: str, source_lang: str | None, target_lang: str | None) -> str:
    """Undo two slips: a German `1,250` for an English one, and a comma in `Python 3.9`."""
    if not _NUMERAL.search(source):
        return output
    ours, theirs = quantities_of(source_lang), quantities_of(target_lang)
    is_ambiguous = ours.group_mark in (",", ".") and theirs.group_mark not in ("", ours.group_mark)
    version, right = _VERSION.search(source), {}
    for start, end, _, units, _ in _numbers(source, ours):
        digits = source[start:end]
        is_grouped = digits[-4:-3] == ours.group_mark and len(digits) <= 7 and digits[0] != "0"
        if version and version.start() < start and not units and _DOTTED.fullmatch(digits):
            right[digits.replace(".", ",")] = digits
        elif is_ambiguous and is_grouped:
            right[digits] = digits.replace(ours.group_mark, theirs.group_mark)
    return _WRITTEN.sub(lambda match: right.get(match[0], match[0]), output) if right else output


def spellings(
    text: str, source_lang: str | None = None, target_lang: str | None = None
) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """The range of each number and unit, and the ways in which a translation may write it."""
    theirs = quantities_of(target_lang)
    for start, end, values, units, hour in _numbers(text, quantities_of(source_lang)):
        digits, value = text[start:end], values[0].lstrip("-")
        local = digits.translate(str.maketrans(",.", ".,"))
        forms = [digits, local, local.replace(".", " ")] if value == _value(digits) else []
        forms = [hour] if hour else [*forms, value, *theirs.compact(value)]
        yield start, end, tuple(dict.fromkeys(forms))
        if units and theirs.is_known and not _is_time(units):
            yield end, min(end + 2, len(text)), theirs.units.of(units)
