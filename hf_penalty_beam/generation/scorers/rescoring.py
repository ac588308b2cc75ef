"""Rank finished hypotheses by what only the whole sentence shows."""

from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ...text.measures import Original, byte_length, log_ratio
from ...text.numbers import lost_numbers
from ...utils.settings import LogRatio, Weight, settings
from ..search.hypothesis import Features, Hypothesis
from .coverage import coverage_penalty, omission
from .source import Source


@settings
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

    def score(self, features: Features, length_penalty: float) -> Any:
        exponent = length_penalty if self.length_penalty is None else self.length_penalty
        return (
            features.total / features.length**exponent
            + self.coverage * features.coverage
            - self.shortfall * np.maximum(0, self.stretch - features.ratio) * features.omission
            - self.repeats * features.repeats
            - self.numbers * features.lost
            + self.fullness * features.ratio
        )

    def rank(
        self,
        found: list[list[Hypothesis]],
        source: Source,
        mask: Tensor,
        length_penalty: float,
        attends: bool,
    ) -> None:
        """Give each sentence's hypotheses their features and scores, and sort them."""
        attended = iter(_attended(found, source, mask))
        for request, prior, some in zip(source.requests, source.priors, found, strict=True):
            original = Original(request.text)
            for one in some:
                output = source.vocabulary.target.join(one.tokens)
                (coverage, omitted) = next(attended)
                ratio = log_ratio(byte_length(output), original.length)
                one.features = one.features._replace(
                    coverage=coverage,
                    omission=omitted if attends else 1.0,
                    ratio=ratio - prior.floor(original.length, 0) if prior else 0.0,
                    repeats=original.extra_repeats(output),
                    lost=lost_numbers(request.text, output, *request.languages),
                )
                one.score = float(self.score(one.features, length_penalty))
            some.sort(key=lambda one: -one.score)


def _attended(found: list[list[Hypothesis]], source: Source, mask: Tensor) -> list[list[float]]:
    """The coverage penalty and the omission of every hypothesis in turn."""
    rows = [row for row, some in enumerate(found) for _ in some]
    if found[0][0].coverage is None:
        return [[0.0, 1.0]] * len(rows)
    coverage = torch.from_numpy(np.array([one.coverage for some in found for one in some]))
    both = (
        coverage_penalty(coverage, mask.cpu()[rows]),
        omission(coverage, source.widths.cpu()[rows]),
    )
    return torch.stack(both, 1).tolist()
