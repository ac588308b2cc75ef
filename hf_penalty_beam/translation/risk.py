"""An order in which to review translations: a logistic regression on search features."""

import math
from collections.abc import Sequence

from ..generation.search.hypothesis import Hypothesis
from ..text.measures import byte_length, words_and_signs

# Fitted to the testbed's sentence chrF on pydocs.dev and django.dev.
_BIAS, _COST_WEIGHT, _LENGTH_WEIGHT, _COPIED_WEIGHT, _KEPT_WEIGHT = 4.63, 3.19, -1.07, -0.64, -4.35
# Set without fitting, because those files have too few flagged lines.
_FLAG_WEIGHT = 2.0
_USUAL_COST = 0.4  # A token's negative log-probability, for stock search, which gives no scores.


def risk(source: str, best: Sequence[Hypothesis], flags: Sequence[str], kept: int) -> float:
    """A number from 0 to 1, from the `best` hypothesis of each of a message's segments.

    `kept` counts the characters in placeholders, which the model cannot get wrong. They lower
    the risk only if there are no flags.
    """
    if not (best or flags):
        return 0.0
    log_odds = _log_odds(source, best, 0 if flags else kept) if best else -math.inf
    if flags:  # However sure the model was, a flagged line has a risk of at least one half.
        log_odds = max(log_odds, -_FLAG_WEIGHT) + _FLAG_WEIGHT * min(3, len(flags))
    return 1 / (1 + math.exp(-max(-30, log_odds)))


def _log_odds(source: str, best: Sequence[Hypothesis], kept: int) -> float:
    # A memory can make any wording likely, so use the model's probability without the memory.
    totals = (
        one.features.total if one.model_log_prob is None else one.model_log_prob for one in best
    )
    cost = -sum(totals) / sum(one.features.length for one in best)
    cost = _USUAL_COST if math.isnan(cost) else max(0, cost)
    words = [word for one in best for word in words_and_signs(one.text)]
    known = set(words_and_signs(source))
    letters = max(1, sum(map(len, words)))
    copied = sum(len(word) for word in words if word in known and word.isalnum())
    return (
        _BIAS
        + _COST_WEIGHT * math.log(0.05 + cost)
        + _LENGTH_WEIGHT * math.log(byte_length(source) + 4)
        + _COPIED_WEIGHT * copied / letters
        + _KEPT_WEIGHT * math.sqrt(min(1, kept / letters))
    )
