"""Choose the weights that rank finished hypotheses, on cached n-best lists."""

from dataclasses import replace

import numpy as np

from ...generation.profile.settings import Profile
from ...generation.scorers.rescoring import Rescoring
from ...generation.search.hypothesis import Features
from ...translation.nbest import NBest
from ..metrics.scores import Grader, Scores
from .holdout import merit
from .optimiser import CHEAP_TRIALS, Ranges, Values, maximise

_RANGES: Ranges = {
    "coverage": (0, 0.03),
    "shortfall": (0, 2),
    "stretch": (-0.3, 0.2),
    "repeats": (0, 0.3),
    "length_penalty": (0.6, 1.6),
    "fullness": (-0.5, 1.5),
}
_GUESSES: list[Values] = [
    *({"stretch": value} for value in (0, 0.1)),
    *({"fullness": value} for value in (0.2, 0.4, 0.6, 0.8, -0.2)),
]

# BLEU peaks where the output is as long as the references. Other text differs by about 1%.
_FULL_LENGTH = 0.99


def _aim(scores: Scores) -> float:
    """The merit, less 0.15 for each 1% of length that is lacking.

    That slope is too gentle for a dev set's BLEU to show, while its length has little noise.
    """
    return merit(scores) - 15 * max(0, _FULL_LENGTH - scores.length_ratio)


def tune_finish(
    profile: Profile, lines: list[NBest], grader: Grader, seed: int
) -> tuple[float, Rescoring]:
    """How good the best ranking is, and its weights."""
    start = profile.rescoring or Rescoring()
    lists = [some for line in lines for some in line.lists]
    size = max(map(len, lists), default=1)
    padded = [[some[min(rank, len(some) - 1)].features for rank in range(size)] for some in lists]
    features = Features(
        *np.array(padded, float).reshape(-1, size, len(Features._fields)).transpose(2, 0, 1)
    )

    def objective(values: Values) -> float:
        ranks = replace(start, **values).score(features, 1.0).argmax(1)
        chosen = (some[rank] for some, rank in zip(lists, ranks, strict=True))
        return _aim(grader([line.text([next(chosen) for _ in line.lists]) for line in lines]))

    ranges = dict(_RANGES)
    if not features.coverage.any():  # The model hides its attention.
        del ranges["coverage"]
    first = {name: 1.0 if getattr(start, name) is None else getattr(start, name) for name in ranges}
    values = maximise(objective, ranges, first, CHEAP_TRIALS, seed, _GUESSES)
    return objective(values), replace(start, **values)
