"""Set lines aside, and judge on them whether a gain is real."""

import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...text.pair import Pair
from ...utils.errors import PenaltyBeamError
from ..metrics.scores import Grader, Scores

_FEWEST_PAIRS = 10
_RESAMPLES = 1000
_SIGNIFICANCE = 0.05


def split(pairs: Sequence[Pair], count: int, seed: int) -> tuple[list[Pair], list[Pair]]:
    """The pairs to learn from, and about `count` held-out ones. No source is on both sides."""
    sources = list(dict.fromkeys(source for source, _ in pairs))
    if len(sources) < _FEWEST_PAIRS:
        raise PenaltyBeamError(
            f"This needs {_FEWEST_PAIRS} different pairs or more, not {len(sources)}."
        )
    held = set(random.Random(seed).sample(sources, max(1, count * len(sources) // len(pairs))))
    return (
        [Pair(*pair) for pair in pairs if pair[0] not in held],
        [Pair(*pair) for pair in pairs if pair[0] in held],
    )


def merit(scores: Scores) -> float:
    """What is maximised. BLEU alone can be bought by padding, which chrF and the loops then show."""
    return (scores.bleu + scores.chrf) / 2 - 20 * (scores.loops + scores.short_lines)


def _p_value(grader: Grader, new: NDArray[np.int64], old: NDArray[np.int64], seed: int) -> float:
    """The share of paired resamples of the lines in which `new` has no more merit than `old`."""
    lines = len(new)
    draws = np.random.default_rng(seed).multinomial(lines, np.full(lines, 1 / lines), _RESAMPLES)
    return float(
        np.mean([
            merit(grader.from_counts(ours)) <= merit(grader.from_counts(theirs))
            for ours, theirs in zip(draws @ new, draws @ old, strict=True)
        ])
    )  # fmt: skip


def judge_gain(
    grader: Grader, new: NDArray[np.int64], old: NDArray[np.int64], seed: int
) -> tuple[bool, float]:
    """Whether `new` is better beyond noise, and worse in neither BLEU nor chrF; and the p-value."""
    after, before = grader.from_counts(new.sum(0)), grader.from_counts(old.sum(0))
    chance = _p_value(grader, new, old, seed)
    harmless = after.bleu >= before.bleu and after.chrf >= before.chrf
    return chance < _SIGNIFICANCE and harmless, chance
