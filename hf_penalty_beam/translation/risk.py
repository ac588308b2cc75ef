"""How likely a translation is to be among the worst: a logistic regression on what the search knows."""

import math
from collections.abc import Sequence

from ..generation.search.hypothesis import Hypothesis
from ..text.measures import WORD, byte_length

# Fitted to the testbed's sentence chrF on pydocs.dev and django.dev.
_BIAS, _DOUBT, _SOURCE, _COPIED, _KEPT = 4.63, 3.19, -1.07, -0.64, -4.35
# Too few lines there are flagged to fit this.
_FLAG = 2.0
_USUAL_COST = 0.4  # Of a token, where stock search gave no scores.


def risk(source: str, best: Sequence[Hypothesis], flags: Sequence[str], kept: int) -> float:
    """From the best hypothesis for each of a message's segments.

    `kept` counts the characters in placeholders, which the model cannot get wrong. They excuse no flag.
    """
    if not (best or flags):
        return 0.0
    odds = _evidence(source, best, 0 if flags else kept) if best else -math.inf
    if flags:  # However sure the model was, a flagged line is as likely to be bad as not.
        odds = max(odds, -_FLAG) + _FLAG * min(3, len(flags))
    return 1 / (1 + math.exp(-max(-30, odds)))


def _evidence(source: str, best: Sequence[Hypothesis], kept: int) -> float:
    # A memory's votes make any wording likely, so the model's own probability counts.
    totals = (one.features.total if one.own_total is None else one.own_total for one in best)
    cost = -sum(totals) / sum(one.features.length for one in best)
    cost = _USUAL_COST if math.isnan(cost) else max(0, cost)
    words = [word for one in best for word in WORD.findall(one.text)]
    known = set(WORD.findall(source))
    letters = max(1, sum(map(len, words)))
    copied = sum(len(word) for word in words if word in known and word.isalnum())
    return (
        _BIAS
        + _DOUBT * math.log(0.05 + cost)
        + _SOURCE * math.log(byte_length(source) + 4)
        + _COPIED * copied / letters
        + _KEPT * math.sqrt(min(1, kept / letters))
    )
