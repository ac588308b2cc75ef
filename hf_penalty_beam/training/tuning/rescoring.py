"""Choose the weights that rank finished hypotheses, on cached n-best lists."""

from dataclasses import asdict, replace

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

# BLEU peaks where the output is as long as the references. Test sets differ by about 1%.
_FULL_LENGTH = 0.99


def _length_aware_merit(scores: Scores) -> float:
    """The merit, minus 0.15 for each 1% by which the output is too short.

    BLEU on a dev set is too noisy to show so small a loss, but the length ratio is not.
    """
    return merit(scores) - 15 * max(0, _FULL_LENGTH - scores.length_ratio)


def tune_rescoring(
    profile: Profile, lines: list[NBest], grader: Grader, seed: int
) -> tuple[float, Rescoring]:
    """The best objective value found, and the `Rescoring` weights that give it."""
    start = profile.rescoring or Rescoring()
    lists = [nbest for line in lines for nbest in line.hypothesis_lists]
    size = max(map(len, lists), default=1)
    padded = [nbest[min(rank, len(nbest) - 1)].features for nbest in lists for rank in range(size)]
    features = Features(*np.array(padded, float).T.reshape(len(Features._fields), -1, size))

    def objective(values: Values) -> float:
        ranks = replace(start, **values).score(features, 1.0).argmax(1)
        chosen = (nbest[rank] for nbest, rank in zip(lists, ranks, strict=True))
        texts = [line.text([next(chosen) for _ in line.hypothesis_lists]) for line in lines]
        return _length_aware_merit(grader(texts))

    ranges = dict(_RANGES)
    if not features.coverage.any():  # The model's attention cannot be read.
        del ranges["coverage"]
    initial = {name: 1.0 if value is None else value for name, value in asdict(start).items()}
    values = maximise(objective, ranges, initial, CHEAP_TRIALS, seed, _GUESSES)
    return objective(values), replace(start, **values)
