"""What a number is, and whether a translation has kept it."""

import re
import unicodedata
from collections import Counter

NUMBER = re.compile(r"(?<![X\d])\d+(?:[.,\u00a0\u202f ]\d{3}(?!\d))*")


def _values(text: str) -> Counter[str]:
    """Numbers without their thousands separators, which languages write differently."""
    found = NUMBER.findall(unicodedata.normalize("NFKC", text))
    return Counter(re.sub(r"\W", "", number) for number in found)


def lost_numbers(source: str, output: str) -> int:
    wanted = _values(source)
    return (wanted - _values(output)).total() if wanted else 0


def spellings(number: str) -> tuple[str, ...]:
    """The ways in which a translation may write it."""
    return tuple(dict.fromkeys([number, *(re.sub(r"\W", mark, number) for mark in ("", ",", "."))]))
