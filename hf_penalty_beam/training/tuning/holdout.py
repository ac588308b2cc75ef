"""Hold out lines, and test on them whether a gain is significant."""

import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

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


def _p_value(grader: Grader, new: NDArray[np.int64], old: NDArray[np.int64], seed: int) -> float:
    """The share of paired resamples of the lines in which `new` has no more merit than `old`."""
    lines = len(new)
    draws = np.random.default_rng(seed).multinomial(lines, np.full(lines, 1 / lines), _RESAMPLES)
    return float(
        np.mean([
            merit(grader.from_counts(new_counts)) <= merit(grader.from_counts(old_counts))
            for new_counts, old_counts in zip(draws @ new, draws @ old, strict=True)
        ])
    )  # fmt: skip


def judge_gain(
    grader: Grader, new: NDArray[np.int64], old: NDArray[np.int64], seed: int
) -> tuple[bool, float]:
    """Whether `new` is significantly better and worse in neither BLEU nor chrF, and the p-value.

    `new` and `old` come from `Grader.counts_by_line`.
    """
    after, before = grader.from_counts(new.sum(0)), grader.from_counts(old.sum(0))
    p_value = _p_value(grader, new, old, seed)
    harmless = after.bleu >= before.bleu and after.chrf >= before.chrf
    return p_value < _SIGNIFICANCE and harmless, p_value
