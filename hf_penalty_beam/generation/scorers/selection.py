"""Rank the pooled hypotheses of several checkpoints."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from ...utils.settings import Weight, settings
from .rescoring import Rescoring


@settings
class Selection:
    """`rescored + agreement · (overlap with the other hypotheses) - age · (checkpoints since)`.

    `rescored` is the profile's `Rescoring`, with `shortfall` times its weight and 0.1 more stretch, as
    the pool has longer hypotheses to offer. In the overlap, each checkpoint's vote counts `decay`
    times the next one's, since a run that is still learning ends with its best.
    """

    agreement: Weight = 3.0
    decay: Annotated[float, Field(gt=0, le=1)] = 0.75
    age: Weight = 0.015
    shortfall: Weight = 1.0

    def weights(self, rescoring: Rescoring | None) -> Rescoring:
        own = rescoring or Rescoring()
        return replace(own, shortfall=own.shortfall * self.shortfall, stretch=own.stretch + 0.1)
