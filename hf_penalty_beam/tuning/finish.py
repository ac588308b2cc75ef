"""Choose the weights that rank finished hypotheses, on cached n-best lists."""

from dataclasses import replace

import numpy as np

from ..metrics import Scorer, Scores
from ..profile.settings import Profile
from ..scorers.rescoring import Evidence, Rescoring
from ..translate.drafts import Draft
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
    profile: Profile, drafts: list[Draft], scorer: Scorer, seed: int
) -> tuple[float, Rescoring]:
    """How good the best ranking is, and its weights."""
    start = profile.rescoring or Rescoring()
    lists = [piece.candidates for draft in drafts for piece in draft.pieces]
    size = max(map(len, lists), default=1)
    padded = [[some[min(rank, len(some) - 1)].evidence for rank in range(size)] for some in lists]
    evidence = Evidence(
        *np.array(padded, float).reshape(-1, size, len(Evidence._fields)).transpose(2, 0, 1)
    )

    def objective(values: Values) -> float:
        ranks = replace(start, **values).score(evidence, 1.0).argmax(1)
        chosen = (some[rank] for some, rank in zip(lists, ranks, strict=True))
        return _aim(scorer([draft.text([next(chosen) for _ in draft.pieces]) for draft in drafts]))

    ranges = dict(_RANGES)
    if not evidence.coverage.any():  # The model hides its attention.
        del ranges["coverage"]
    first = {name: 1.0 if getattr(start, name) is None else getattr(start, name) for name in ranges}
    best = replace(start, **maximise(objective, ranges, first, CHEAP_TRIALS, seed, _GUESSES))
    # Choosing a line's sentences together is too slow for every trial.
    texts = [_rescored(draft, best).without_echoes(profile.echoes).text() for draft in drafts]
    return _aim(scorer(texts)), best


def _rescored(draft: Draft, rescoring: Rescoring) -> Draft:
    lists = (
        [replace(one, score=rescoring.score(one.evidence, 1.0)) for one in piece.candidates]
        for piece in draft.pieces
    )
    return draft.with_candidates(sorted(some, key=lambda one: -one.score) for some in lists)
