"""The source-aware length penalty."""

import math
from typing import Literal

from torch import Tensor
from torch.nn.functional import logsigmoid

from ...utils.settings import LogRatio, Weight, settings
from ..search.state import Beams, Charge
from .compiled import kernel_step
from .coverage import MIN_COVERAGE, OMISSION_HIGH, OMISSION_LOW, omission
from .source import Source

_SOFTNESS = 0.05
_SLACK = 0.07
_OMISSION_CONSTANTS = MIN_COVERAGE, OMISSION_LOW, OMISSION_HIGH


@settings
class SourceAwareLength:
    """The default length penalty, which lowers the end token's score while the output is too short.

    The end token gets `weight · log sigmoid((r - low) / 0.05) · omission`.

    `r = ln((output bytes + 4) / (source bytes + 4))`, and `low` is `LengthPrior.floor` plus `stretch`.
    `omission` waives the penalty for a concise translation that has attended to its whole source; a logits
    processor sees no attention, and uses 1. Our own search also rescores by length, so it lowers `low`
    by 0.07.

    Args:
        weight (`float`, *optional*, defaults to `2.0`): The factor on the penalty.
        caution (`float`, *optional*, defaults to `0.5`): How many of the prior's spreads `low` lies below
            its mean. A higher value allows shorter translations.
        stretch (`float`, *optional*, defaults to `0.0`): Added to `low`, to ask for longer translations.
        form (`str`, *optional*, defaults to `"source-aware"`): Names this formula in a saved profile.
    """

    weight: Weight = 2.0
    caution: Weight = 0.5
    stretch: LogRatio = 0.0
    form: Literal["source-aware"] = "source-aware"

    def bind(self, source: Source) -> Charge:
        """Prepare the penalty for one batch.

        Args:
            source (`Source`): The batch's sources.

        Returns:
            A function `charge(beams, scores)`, which changes the next tokens' scores in place.
        """
        rows = zip(source.priors, source.sentence_bytes.tolist(), strict=True)
        low = source.sentence_bytes.new_tensor(
            [prior.floor(size, self.caution) if prior else -math.inf for prior, size in rows]
        )
        threshold = (source.sentence_bytes + 4).log() + low + self.stretch
        vocabulary, token_bytes = source.vocabulary, source.widths.contiguous()

        def charge(beams: Beams, scores: Tensor) -> None:
            coverage, slack = (None, 0) if beams.attention is None else (beams.coverage, _SLACK)
            if step := kernel_step(source, beams, scores):
                weights = _OMISSION_CONSTANTS, self.weight, slack, _SOFTNESS
                return step.charge_ends(
                    [vocabulary.eos], threshold, coverage, token_bytes, *weights
                )
            log_length = (vocabulary.target.byte_lengths(beams.tokens).sum(2) + 4).log()
            amount = logsigmoid((log_length + slack - threshold[beams.sentences, None]) / _SOFTNESS)
            if coverage is not None:
                amount *= omission(coverage, token_bytes[beams.sentences, None])
            scores[..., vocabulary.eos] += (self.weight * amount).to(scores.dtype)

        return charge
