"""How likely a translation is to be among the worst tenth: a logistic regression on what the search knows."""

import math
from collections.abc import Sequence
from itertools import pairwise

from ..metrics.faults import WORD, width
from ..search.hypothesis import Hypothesis


def agreement(hypothesis: Hypothesis, others: Sequence[Hypothesis]) -> float:
    """The mean share of its pairs of tokens that each of the `others` has too."""
    own = set(pairwise(hypothesis.tokens))
    shares = [
        len(own.intersection(pairwise(one.tokens))) / len(own)
        for one in others
        if one is not hypothesis
    ]
    return sum(shares) / len(shares) if shares else 1.0


def signs(source: str, best: Sequence[Hypothesis], flags: Sequence[str]) -> dict[str, float]:
    """Of a message, from the best hypothesis for each of its segments."""
    tokens = sum(one.features.length for one in best)
    steps = [b - a for one in best for a, b in pairwise([0.0, *one.totals])] or [0.0]

    def mean(values: Sequence[float]) -> float:
        return (
            sum(value * one.features.length for value, one in zip(values, best, strict=True))
            / tokens
        )

    words = {word for word in WORD.findall(source) if word.islower() and word.isalpha()}
    written = [word for one in best for word in WORD.findall(one.text)]
    return {
        "doubt": math.log(0.05 + max(0, -sum(one.features.total for one in best) / tokens)),
        "worst token": min(8, -min(steps)),
        "unsure": sum(step < -1.2 for step in steps) / len(steps),
        "agreement": mean([one.agreement for one in best]),
        "omission": mean([one.features.omission for one in best]),
        "coverage": -sum(one.features.coverage for one in best) / tokens,
        "shortness": mean([max(0, 0.1 - one.features.ratio) for one in best]),
        "ratio": mean([max(-1, min(1, one.features.ratio)) for one in best]),
        "longness": mean([max(0, min(1, one.features.ratio - 0.3)) for one in best]),
        "size": math.log(width(source) + 4),
        "copied": sum(len(word) for word in written if word in words)
        / max(1, sum(map(len, written))),
        "ascii": sum(len(word) for word in written if word in source and word.isalnum())
        / max(1, sum(map(len, written))),
        "flags": min(2, len(flags)),
    }
