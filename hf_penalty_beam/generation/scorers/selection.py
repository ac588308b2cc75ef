"""Rank the pooled hypotheses of several checkpoints."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from ...utils.settings import Weight, settings
from .rescoring import Rescoring


@settings
class Selection:
    """The weights by which `rerank` chooses among the pooled hypotheses of several checkpoints.

    The score is `rescored + agreement · overlap - age · (number of later checkpoints)`. `rescored` comes
    from the profile's `Rescoring`, and `overlap` is the n-gram overlap with the other hypotheses.

    Args:
        agreement (`float`, *optional*, defaults to `3.0`): The weight of the overlap.
        decay (`float`, *optional*, defaults to `0.75`): How much a checkpoint counts in the overlap,
            relative to the next one. A run that is still learning ends with its best.
        age (`float`, *optional*, defaults to `0.015`): The penalty for each later checkpoint.
        shortfall (`float`, *optional*, defaults to `1.0`): A factor on the rescoring's `shortfall`.
    """

    agreement: Weight = 3.0
    decay: Annotated[float, Field(gt=0, le=1)] = 0.75
    age: Weight = 0.015
    shortfall: Weight = 1.0

    def weights(self, rescoring: Rescoring | None) -> Rescoring:
        """The rescoring for the pool. It has 0.1 more `stretch`, since a pool offers longer hypotheses.

        Args:
            rescoring (`Rescoring` or `None`): The profile's rescoring. `None` stands for the default.
        """
        base = rescoring or Rescoring()
        return replace(base, shortfall=base.shortfall * self.shortfall, stretch=base.stretch + 0.1)
