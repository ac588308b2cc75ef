"""A user's judge of whole translations, such as a quality-estimation model."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from ..utils.errors import PenaltyBeamError
from .nbest import NBest

# From sources and their translations to scores. Higher is better.
Rescorer = Callable[[list[str], list[str]], Iterable[float]]
CANDIDATES = 16  # The most translations of a message that a rescorer reads.


def rescore(
    lines: Sequence[NBest], rescorer: Rescorer, flags: Callable[[NBest], Sequence[str]]
) -> list[NBest]:
    """Each line with the rescorer's choice first, from among its translations that have no `flags`."""
    sound = [[one for one in line.choices(CANDIDATES) if not flags(one)] for line in lines]
    asked = [one for some in sound if len(some) > 1 for one in some]
    texts = [one.source.text for one in asked], [one.text() for one in asked]
    scores = list(map(float, rescorer(*texts))) if asked else []
    if len(scores) != len(asked) or any(map(math.isnan, scores)):
        raise PenaltyBeamError(
            f"`rescorer` must give a number for each of {len(asked)} translations, "
            f"and gave {len(scores)}, of which {sum(map(math.isnan, scores))} are NaN."
        )
    remaining, chosen = iter(scores), []
    for line, some in zip(lines, sound, strict=True):
        own = list(islice(remaining, len(some))) if len(some) > 1 else [0.0]
        chosen.append(some[own.index(max(own))] if some else line)  # A tie goes to the search's.
    return chosen
