"""Hold out lines, and test on them whether a gain is significant."""

import random
from collections.abc import Sequence

import numpy as np

from ...text.pair import Pair
from ...utils.errors import PenaltyBeamError
from ..metrics.scores import Grader, Scores

_MIN_PAIRS = 10
_RESAMPLES = 1000
_SIGNIFICANCE = 0.05


def split(pairs: Sequence[Pair], count: int, seed: int) -> tuple[list[Pair], list[Pair]]:
    """The pairs to learn from, and about `count` held-out ones. No source is on both sides."""
    sources = list(dict.fromkeys(source for source, _ in pairs))
    if len(sources) < _MIN_PAIRS:
        raise PenaltyBeamError(
            f"This needs {_MIN_PAIRS} different pairs or more, not {len(sources)}."
        )
    held_out = set(random.Random(seed).sample(sources, max(1, count * len(sources) // len(pairs))))
    return (
        [Pair(*pair) for pair in pairs if pair[0] not in held_out],
        [Pair(*pair) for pair in pairs if pair[0] in held_out],
    )


def merit(scores: Scores) -> float:
    """The tuning objective. Padding can raise BLEU alone, so chrF and the fault rates count too."""
    return (scores.bleu + scores.chrf) / 2 - 20 * (scores.loops + scores.short_lines)


def judge_gain(grader: Grader, new: list[str], old: list[str], seed: int) -> tuple[bool, float]:
    """Whether `new` is significantly better and worse in neither BLEU nor chrF, and the p-value.

    That is the share of paired resamples of the lines in which `new` has no more merit than `old`.
    """
    lines, before, after = len(new), grader(old), grader(new)
    draws = np.random.default_rng(seed).multinomial(lines, np.full(lines, 1 / lines), _RESAMPLES)
    new_merits, old_merits = (
        [merit(grader.from_counts(counts)) for counts in draws @ grader.counts_by_line(texts)]
        for texts in (new, old)
    )
    p_value = float(np.less_equal(new_merits, old_merits).mean())
    harmless = after.bleu >= before.bleu and after.chrf >= before.chrf
    return p_value < _SIGNIFICANCE and harmless, p_value
