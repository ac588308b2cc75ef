"""Rank the pooled hypotheses of several checkpoints."""

from typing import Annotated, Any

from pydantic import Field
from pydantic.dataclasses import dataclass

from ..base.settings import STRICT, Weight
from .rescoring import Evidence, Rescoring


@dataclass(frozen=True, config=STRICT)
class Selection:
    """`rescored + agreement · (overlap with the other hypotheses) - age · (checkpoints since)`.

    `rescored` is `Rescoring`'s score with this `shortfall`. In the overlap, each checkpoint's vote
    counts `decay` times the next one's, since a run that is still learning ends with its best.
    """

    agreement: Weight = 3.0
    decay: Annotated[float, Field(gt=0, le=1)] = 0.75
    age: Weight = 0.015
    shortfall: Weight = 1.0

    def score(self, evidence: Evidence, overlap: Any, age: Any) -> Any:
        rescored = Rescoring(shortfall=self.shortfall, stretch=0).score(evidence, 1.0)
        return rescored + self.agreement * overlap - self.age * age
