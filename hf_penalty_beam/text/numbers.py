"""What a number is, and whether a translation has kept it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

import regex

from .marks import WORD, Mark, mark_of
from .masking import NAME

_SMALL = "⁰¹²³⁴-⁹⁺⁻₀-₉¼-¾⅐-⅞"
_DIGITS = r"(?:[1-9]\d{0,2}(?:[.,'\u00a0\u202f ]\d{3}(?!\d))++|\d++)(?:[.,]\d++)?"
_NUMERAL = regex.compile(r"\p{N}")  # Most texts have none, and this is quick to find.
_NUMBER = regex.compile(
    rf"(?:{NAME.pattern}|&#?\w++;|\\u[0-9A-Fa-f]{{4}})(*SKIP)(*FAIL)"
    r"|(?P<sign>(?<![A-Za-z\d%)\]+−–-])[-−–](?<!\d %?.)|(?i:minus) |零下 ?|负 ?)?"
    rf"(?:\p{{Sc}}(?P<inner>[-−])?)?(?P<digits>{_DIGITS}[{_SMALL}]*+|[{_SMALL}]++)"
    r"(?=(?P<unit> ?(?:thousand|[mb]illion|trillion|[百千]万|[千万萬亿億]|p\.?m\b|PM\b)"
    r"|(?:st|nd|rd|th)\b)?)",
)
_SCALES = {
    "thousand": 3, "million": 6, "billion": 9, "trillion": 12,
    "千": 3, "万": 4, "萬": 4, "百万": 6, "千万": 7, "亿": 8, "億": 8,
}  # fmt: skip
_GROUP_MARK = re.compile(r"(?<=\d)[.,'\u00a0\u202f ](?=\d{3}(?!\d))")
_BESIDE_A_DOT = re.compile(r"(?<!\d)\d++(?=\.)|(?<=\.)\d++")
_CURRENCIES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\$|d[oó]ll?ar|USD|美元|美金|ドル",
        r"€|\beuros?\b|\bEUR\b|欧元|歐元|ユーロ",
        r"£|\bpounds?\b|GBP|Pfund|英镑|英鎊",
    )
]
_PRICE = regex.compile(
    r"(?:(?<=\d |\d [mb]illion )(?P<name>dollar|euro)s?\b|(?P<name>[$€])(?=\d))", regex.IGNORECASE
)
_IN_CHINESE = {"dollar": "美元", "$": "美元", "euro": "欧元", "€": "欧元"}
_HAN = regex.compile(r"\p{Han}")
# What models get wrong too often to be shown: money, signs, powers, fractions and long numbers.
# Years stay, since a translation may need to know one.
_AMOUNT = r"\d++(?:[.,]\d++)*+"
_FRAGILE = regex.compile(
    rf"(?<![{WORD}]|\d[.,])(?:"
    r"(?:\+\d{1,3}|\(\d{3}\)|0\d{2,4}|\d{3}(?=-\d{3}-|-\d{4}\b))(?:[ -](?:\(\d++\)|\d{2,}+))++"  # Phones.
    rf"|{_AMOUNT}(?:\^|[eE](?=[-+]))[-+]?\d++"
    rf"|[-−+]?[A-Z]{{0,2}}\p{{Sc}}[-−]?{_AMOUNT}(?:(?:[kKmM]|bn|B)\b)?(?! (?:[mb]|tr)illion)"
    rf"|(?<![^\s(\[=\0])(?<!\d )[-−–+±]{_AMOUNT}[%{_SMALL}]*+(?![{WORD}])"
    rf"|{_AMOUNT} ?\p{{Sc}}(?!\d)"
    rf"|(?:{_AMOUNT}(?: (?=[¼-¾⅐-⅞]))?|[A-Za-z]{{1,2}})?[{_SMALL}]++"
    rf"|(?!(?:1[5-9]|20)\d\d(?!\d))\d{{4,}}+(?![{WORD}]|[.,]\d))"
)


def fragile_numbers(text: str) -> Iterator[Mark]:
    return map(mark_of, _FRAGILE.finditer(text) if _NUMERAL.search(text) else ())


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


def _readings(number: regex.Match[str]) -> list[str]:
    """Its value, and others that it may stand for: `5 million` is 5, and 5000000."""
    sign, unit = "-" * bool(number["sign"] or number["inner"]), (number["unit"] or "").strip()
    values = [_value(number["digits"])]
    if unit in _SCALES:
        # `5万` is never 5, while `5千米` and `5 Millionen` may be read either way.
        values = values * (unit.isascii() or unit == "千") + [_scaled(values[0], _SCALES[unit])]
    elif unit[:1] in ("p", "P") and len(values[0]) <= 2 and values[0].isdecimal():
        values.append(str(int(values[0]) + 12))
    return [sign + value for value in values]


def _numbers(text: str) -> Iterator[regex.Match[str]]:
    """Without those that may become words, as `1st` does, or nothing, as in `9:00`."""
    for number in _NUMBER.finditer(text) if _NUMERAL.search(NAME.sub("", text)) else ():
        is_ordinal = number["unit"] in ("st", "nd", "rd", "th") and len(number[0]) == 1
        if not is_ordinal and number[0] != "00":
            yield number


def lost_numbers(source: str, output: str) -> int:
    """Counts numbers that lack their value or sign in `output`.

    A doubled one counts too, and so does a wrong currency.
    """
    if not (wanted := list(_numbers(source))):
        return 0
    written, kept, lost = Counter[str](), set(), 0
    for number in _NUMBER.finditer(output):
        written.update(_readings(number))
        if ":" in source:  # German writes `9:30` as `9.30`.
            written.update(map(_value, _BESIDE_A_DOT.findall(number["digits"])))
    for number in wanted:
        if value := next(filter(written.get, _readings(number)), None):
            written[value] -= 1
            kept.add(value)
        else:
            lost += 1
    lost += sum(written[value] > 0 for value in kept if len(value) > 2)  # Short ones may be words.
    before, after = ({c for c in _CURRENCIES if c.search(text)} for text in (source, output))
    # Only in Chinese and Japanese are all of a currency's names known, so that its absence shows.
    dropped = not after and _PRICE.search(source) and _HAN.search(output)
    return lost + bool(dropped or (before - after and after - before))


def spellings(text: str) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """The range of each number and currency, and the ways in which a translation may write it."""
    for number in _numbers(text):
        digits, readings = number["digits"], [one.lstrip("-") for one in _readings(number)]
        local = digits.translate(str.maketrans(",.", ".,"))
        forms = [digits, local, local.replace(".", " "), *readings]
        for sign, power in (("万", 4), ("亿", 8)):
            if len(readings[-1].partition(".")[0]) > power:
                forms.append(_scaled(readings[-1], -power) + sign)
        yield number.start("digits"), number.end("digits"), tuple(dict.fromkeys(forms))
    for price in _PRICE.finditer(text):
        name = price["name"].lower()
        forms = [name, name.title(), _IN_CHINESE[name]]
        yield price.start(), price.end(), tuple(dict.fromkeys(forms))
