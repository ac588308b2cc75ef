"""Choose the hypothesis that the others agree with most."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics import CHRF

from ...text.measures import WORD, ngrams

_CHRF = CHRF()


def chrf_consensus(texts: Sequence[str]) -> list[float]:
    """Each text's summed chrF against all of them."""
    occurrences = Counter(texts)
    agreement = {
        text: sum(
            count * _CHRF.sentence_score(text, [other]).score
            for other, count in occurrences.items()
        )
        for text in occurrences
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
