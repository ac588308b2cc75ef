"""How varied a hypothesis's words are, and how much it agrees with the others."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import regex
from numpy.typing import NDArray
from sacrebleu.metrics import CHRF

from ...text.measures import WORD, ngrams

_CHRF = CHRF()


def words(text: str) -> list[str]:
    """The words of `text`, without punctuation. Chinese is segmented with jieba."""
    import rjieba

    found = rjieba.cut(text) if regex.search(r"\p{Han}", text) else WORD.findall(text)
    return [word for word in found if any(map(str.isalnum, word))]


def distinctness(text: str) -> float:
    """`ln(distinct words / Π count(word))`, the ranking of Pandramish and Sharma (2020)."""
    counts = Counter(words(text))
    if not counts:
        return -math.inf
    fraction = Fraction(len(counts), math.prod(counts.values()))  # Reduced, so equal ones tie.
    return math.log(fraction.numerator) - math.log(fraction.denominator)


def chrf_consensus(texts: Sequence[str]) -> list[float]:
    """Each text's summed chrF against all of them."""
    counts = Counter(texts)
    agreement = {
        text: sum(counts[other] * _CHRF.sentence_score(text, [other]).score for other in counts)
        for text in counts
    }
    return [agreement[text] for text in texts]


def overlaps(texts: Sequence[str]) -> NDArray[np.float64]:
    """`[i, j]` is the F₂ score of text `i` against text `j`, on 1- to 4-grams of words."""
    distinct = {text: index for index, text in enumerate(dict.fromkeys(texts))}
    bags = []
    for text in distinct:
        words = WORD.findall(text)
        counts = Counter(gram for order in range(1, 5) for gram in ngrams(words, order))
        bags.append({(gram, nth) for gram, count in counts.items() for nth in range(count)})
    shared = np.array([[len(bag & other) for other in bags] for bag in bags])
    sizes = np.maximum(1, shared.diagonal())
    indices = [distinct[text] for text in texts]
    return (5 * shared / (sizes[:, None] + 4 * sizes))[indices][:, indices]
