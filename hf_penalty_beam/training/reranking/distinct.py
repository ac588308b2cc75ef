"""The ranking of Pandramish and Sharma (2020)."""

import math
from collections import Counter

import regex

from ...text.measures import WORD


def words(text: str) -> list[str]:
    """The words of `text`, without punctuation. Chinese is segmented with jieba."""
    if regex.search(r"\p{Han}", text):
        import rjieba

        found = rjieba.cut(text)
    else:
        found = WORD.findall(text)
    return [word for word in found if any(map(str.isalnum, word))]


def distinctness(text: str) -> float:
    """`ln(distinct words / Π count(word))`. The fraction is reduced first, so equal ones tie exactly."""
    counts = Counter(words(text))
    if not counts:
        return -math.inf
    product = math.prod(counts.values())
    common = math.gcd(len(counts), product)
    return math.log(len(counts) // common) - math.log(product // common)
