"""Choose among whole translations with a user's function, such as a quality-estimation model."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from ..utils.errors import PenaltyBeamError
from .nbest import NBest

# Takes sources and their translations, and returns scores. Higher is better.
Rescorer = Callable[[list[str], list[str]], Iterable[float]]
MAX_RESCORED = 16  # The most translations of a message that a rescorer reads.


def rescore(
    lines: Sequence[NBest], rescorer: Rescorer, flags: Callable[[NBest], Sequence[str]]
) -> list[NBest]:
    """Put the rescorer's choice first in each line. Only translations without `flags` compete."""
    unflagged = [[one for one in line.choices(MAX_RESCORED) if not flags(one)] for line in lines]
    to_score = [one for candidates in unflagged if len(candidates) > 1 for one in candidates]
    texts = [one.source.text for one in to_score], [one.text() for one in to_score]
    scores = list(map(float, rescorer(*texts))) if to_score else []
    if len(scores) != len(to_score) or any(map(math.isnan, scores)):
        raise PenaltyBeamError(
            f"`rescorer` must give a number for each of {len(to_score)} translations, "
            f"and gave {len(scores)}, of which {sum(map(math.isnan, scores))} are NaN."
        )
    remaining, chosen = iter(scores), []
    for line, candidates in zip(lines, unflagged, strict=True):
        own = list(islice(remaining, len(candidates))) if len(candidates) > 1 else [0.0]
        # In a tie, the search's own ranking decides.
        chosen.append(candidates[own.index(max(own))] if candidates else line)
    return chosen
