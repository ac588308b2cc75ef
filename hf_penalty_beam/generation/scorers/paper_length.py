"""The length term of Lin et al. (2020), Eq. 7, and its regression."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ...models.vocabulary import vocabulary_of
from ...utils.deferred import PreTrainedTokenizerBase, Tensor, torch
from ...utils.errors import PenaltyBeamError
from ...utils.settings import settings
from ..search.state import Beams, Charge
from .source import Source


@settings
class PaperLength:
    """The length penalty as Lin et al. (2020) published it.

    An ordinary token gets `-θ·F(x)` and the end token `-θ·(1 - F(x))`, where `F(x) = 1 / (1 + e^(ax + b))`
    and `x` is output tokens over source tokens. The published `a` and `b` counted NiuTrans words; `fit`
    finds them for a tokenizer.

    Args:
        theta (`float`, *optional*, defaults to `0.2`): θ, the weight.
        a (`float`, *optional*, defaults to `-5.0875`): The slope in `F`.
        b (`float`, *optional*, defaults to `6.7187`): The intercept in `F`.
        form (`str`, *optional*, defaults to `"paper"`): Names this formula in a saved profile.
    """

    theta: float = 0.2
    a: float = -5.0875
    b: float = 6.7187
    form: Literal["paper"] = "paper"

    @classmethod
    def fit(
        cls,
        pairs: Sequence[tuple[str, str]],
        tokenizer: PreTrainedTokenizerBase,
        theta: float = 0.2,
    ) -> "PaperLength":
        """Fit `F` to the cumulative distribution of length ratios, by least squares.

        Ratios more than three interquartile ranges outside the quartiles are left out.

        Args:
            pairs (`Sequence[tuple[str, str]]`): Sources and their translations.
            tokenizer (`PreTrainedTokenizerBase`): The tokenizer whose tokens are counted.
            theta (`float`, *optional*, defaults to `0.2`): The weight of the resulting penalty.
        """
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
        """Prepare the penalty for one batch.

        Args:
            source (`Source`): The batch's sources.

        Returns:
            A function `charge(beams, scores)`, which changes the next tokens' scores in place.
        """
        lengths, vocabulary = source.is_text.sum(1).clamp_min(1), source.vocabulary

        def charge(beams: Beams, scores: Tensor) -> None:
            output_lengths = vocabulary.target.is_text(beams.tokens).sum(2)
            x = output_lengths / lengths[beams.sentences, None]
            end_probability = torch.sigmoid(-(self.a * x + self.b))
            end_score = scores[..., vocabulary.eos] - self.theta * (1 - end_probability)
            scores -= (self.theta * end_probability[..., None]).to(scores.dtype)
            scores[..., vocabulary.eos] = end_score

        return charge
