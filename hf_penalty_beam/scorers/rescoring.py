"""Rank finished hypotheses by what only the whole sentence shows."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field
from pydantic.dataclasses import dataclass

from ..base.settings import STRICT, LogRatio, Weight


class Evidence(NamedTuple):
    """What is known of one finished hypothesis. The fields may also be arrays, to score many."""

    total: Any  # Its log-probability, less the penalties that it paid on the way.
    length: Any  # In tokens.
    coverage: Any = 0.0  # Wu et al.'s sum, at most 0.
    omission: Any = 1.0  # From attention: 0 if concise, 1 if source was passed over.
    ratio: Any = 0.0  # Its log length ratio, less the lowest that the prior expects.
    repeats: Any = 0  # Repeated 4-grams that the source does not account for.
    lost: Any = 0  # Numbers of the source that it lacks.


@dataclass(frozen=True, config=STRICT)
class Rescoring:
    """`total / length^α + coverage·C - shortfall·S·omission - repeats·R - numbers·L + fullness·ratio`.

    `S = max(0, stretch - ratio)`. `α` is `length_penalty`; None leaves it to the generation config.
    """

    coverage: Weight = 0.0
    shortfall: Weight = 1.0
    stretch: LogRatio = -0.1
    repeats: Weight = 0.1
    numbers: Weight = 0.3
    length_penalty: Annotated[float, Field(ge=-5, le=5)] | None = None
    fullness: Annotated[float, Field(ge=-5, le=5)] = 0.0

    def score(self, evidence: Evidence, length_penalty: float) -> Any:
        exponent = length_penalty if self.length_penalty is None else self.length_penalty
        return (
            evidence.total / evidence.length**exponent
            + self.coverage * evidence.coverage
            - self.shortfall * np.maximum(0, self.stretch - evidence.ratio) * evidence.omission
            - self.repeats * evidence.repeats
            - self.numbers * evidence.lost
            + self.fullness * evidence.ratio
        )
