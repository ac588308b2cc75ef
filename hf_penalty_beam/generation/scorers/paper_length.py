"""The length term of Lin et al. (2020), Eq. 7, and its regression."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from ...models.vocabulary import vocabulary_of
from ...utils.errors import PenaltyBeamError
from ...utils.settings import settings
from ..search.state import Beams, Charge
from .source import Source


@settings
class PaperLength:
    """`-θ·F(x)` for an ordinary token and `-θ·(1 - F(x))` for the end token.

    `F(x) = 1 / (1 + e^(ax + b))`, and `x` is output tokens over source tokens. The published `a` and
    `b` counted NiuTrans words; `fit` finds them for a tokenizer.
    """

    theta: float = 0.2
    a: float = -5.0875
    b: float = 6.7187
    form: Literal["paper"] = "paper"

    @classmethod
    def fit(
        cls, pairs: Sequence[tuple[str, str]], tokenizer: Any, theta: float = 0.2
    ) -> "PaperLength":
        """Least squares on the ratios' cumulative distribution, inside three interquartile ranges."""
        from scipy.optimize import curve_fit
        from scipy.special import expit

        vocabulary = vocabulary_of(tokenizer)
        sources = tokenizer([source for source, _ in pairs], verbose=False).input_ids
        targets = tokenizer(text_target=[target for _, target in pairs], verbose=False).input_ids
        ratios = np.sort([
            int(vocabulary.target.is_text(torch.tensor(target)).sum())
            / max(1, int(vocabulary.source.is_text(torch.tensor(source)).sum()))
            for source, target in zip(sources, targets, strict=True)
        ])  # fmt: skip
        low, median, high = np.quantile(ratios, [0.25, 0.5, 0.75])
        if low == high:
            raise PenaltyBeamError(
                "The length ratios of these pairs vary too little to fit a curve."
            )
        ratios = ratios[(ratios >= low - 3 * (high - low)) & (ratios <= high + 3 * (high - low))]
        shares = (np.arange(len(ratios)) + 0.5) / len(ratios)
        slope = 2 / (high - low)
        (a, b), _ = curve_fit(
            lambda x, a, b: expit(-(a * x + b)), ratios, shares, p0=(-slope, slope * median)
        )
        return cls(theta, float(a), float(b))

    def bind(self, source: Source) -> Charge:
        lengths, vocabulary = source.is_text.sum(1).clamp_min(1), source.vocabulary

        def charge(beams: Beams, scores: Tensor) -> None:
            written = vocabulary.target.is_text(beams.tokens).sum(2)
            x = written / lengths[beams.sentences, None]
            ended = torch.sigmoid(-(self.a * x + self.b))
            end_score = scores[..., vocabulary.eos] - self.theta * (1 - ended)
            scores -= (self.theta * ended[..., None]).to(scores.dtype)
            scores[..., vocabulary.eos] = end_score

        return charge
