"""Reranks finished hypotheses by features of the whole sentence."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ...text.measures import byte_length, extra_repeats, log_ratio
from ...text.numbers import lost_numbers
from ...utils.deferred import Tensor, torch
from ...utils.settings import LogRatio, Weight, settings
from ..search.hypothesis import Features, Hypothesis
from .coverage import coverage_penalty, omission
from .source import Source


@settings
class Rescoring:
    """The weights by which our search ranks its finished hypotheses.

    The score is `total / length^α + coverage·C - shortfall·S·omission - repeats·R - numbers·L +
    fullness·ratio`. `ratio` is the log length ratio minus the lowest that the prior expects.

    Args:
        coverage (`float`, *optional*, defaults to `0.0`): The weight of `C`, the coverage penalty of
            Wu et al. (2016).
        shortfall (`float`, *optional*, defaults to `1.0`): The weight of `S = max(0, stretch - ratio)`,
            which counts as far as attention shows an omission.
        stretch (`float`, *optional*, defaults to `-0.1`): The `ratio` below which a hypothesis is short.
        repeats (`float`, *optional*, defaults to `0.1`): The weight of `R`, the repeated 4-grams that the
            source does not account for.
        numbers (`float`, *optional*, defaults to `0.3`): The weight of `L`, the source's missing numbers.
        length_penalty (`float`, *optional*): α. Without it, the generation config's is used.
        fullness (`float`, *optional*, defaults to `0.0`): The reward for `ratio`, which favours length.
    """

    coverage: Weight = 0.0
    shortfall: Weight = 1.0
    stretch: LogRatio = -0.1
    repeats: Weight = 0.1
    numbers: Weight = 0.3
    length_penalty: Annotated[float, Field(ge=-5, le=5)] | None = None
    fullness: Annotated[float, Field(ge=-5, le=5)] = 0.0

    def score(self, features: Features, length_penalty: float) -> Any:
        """The score of one hypothesis, or of many if the features are arrays.

        Args:
            features (`Features`): The values that the formula reads.
            length_penalty (`float`): The generation config's α, used if this object sets none.
        """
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
        hypotheses: list[list[Hypothesis]],
        source: Source,
        mask: Tensor,
        length_penalty: float,
        use_attention: bool,
    ) -> None:
        """Set the features and the score of every hypothesis, and sort each list in place, best first.

        Args:
            hypotheses (`list[list[Hypothesis]]`): Each sentence's finished hypotheses.
            source (`Source`): The batch that they translate.
            mask (`torch.Tensor`): The source tokens that count for coverage, as (sentences, tokens).
            length_penalty (`float`): The generation config's α, used if this object sets none.
            use_attention (`bool`): Whether attention may waive the shortfall.
        """
        coverage_features = iter(_coverage_features(hypotheses, source, mask))
        for request, prior, nbest in zip(source.requests, source.priors, hypotheses, strict=True):
            source_length = byte_length(request.text)
            for hypothesis in nbest:
                output = source.vocabulary.target.join(hypothesis.tokens)
                (coverage, omitted) = next(coverage_features)
                ratio = log_ratio(byte_length(output), source_length)
                hypothesis.features = hypothesis.features._replace(
                    coverage=coverage,
                    omission=omitted if use_attention else 1.0,
                    ratio=ratio - prior.floor(source_length, 0) if prior else 0.0,
                    repeats=extra_repeats(request.text, output),
                    lost=lost_numbers(request.text, output, *request.languages),
                )
                hypothesis.score = float(self.score(hypothesis.features, length_penalty))
            nbest.sort(key=lambda hypothesis: -hypothesis.score)


def _coverage_features(
    hypotheses: list[list[Hypothesis]], source: Source, mask: Tensor
) -> list[list[float]]:
    """The coverage penalty and the omission of every hypothesis, in one flat list."""
    rows = [row for row, nbest in enumerate(hypotheses) for _ in nbest]
    if hypotheses[0][0].coverage is None:
        return [[0.0, 1.0]] * len(rows)
    coverage = torch.from_numpy(np.array([one.coverage for nbest in hypotheses for one in nbest]))
    both = (
        coverage_penalty(coverage, mask.cpu()[rows]),
        omission(coverage, source.widths.cpu()[rows]),
    )
    return torch.stack(both, 1).tolist()
