"""The source-aware length penalty."""

import math
from typing import Literal

from torch import Tensor
from torch.nn.functional import logsigmoid

from ...utils.settings import LogRatio, Weight, settings
from ..search.state import Beams, Charge
from .compiled import for_kernels
from .coverage import CONCISE, FLOOR, OMITTING, omission
from .source import Source

_SOFTNESS = 0.05
_SLACK = 0.07
_OMISSION = FLOOR, CONCISE, OMITTING


@settings
class SourceAwareLength:
    """`weight · log sigmoid((r - low) / 0.05) · omission`, added to the end token alone.

    `r = ln((output bytes + 4) / (source bytes + 4))`, and `low` is the prior's floor, plus `stretch`.
    `omission` waives the charge for a concise translation that has attended to all of its source. A
    logits processor sees no attention, and takes 1. Our own search also rescores by length, so it
    lowers `low` by 0.07.
    """

    weight: Weight = 2.0
    caution: Weight = 0.5
    stretch: LogRatio = 0.0
    form: Literal["source-aware"] = "source-aware"

    def bind(self, source: Source) -> Charge:
        rows = zip(source.priors, source.byte_lengths.tolist(), strict=True)
        low = source.byte_lengths.new_tensor(
            [p.floor(width, self.caution) if p else -math.inf for p, width in rows]
        )
        enough = (source.byte_lengths + 4).log() + low + self.stretch
        vocabulary, widths = source.vocabulary, source.widths.contiguous()

        def charge(beams: Beams, scores: Tensor) -> None:
            coverage, slack = (None, 0) if beams.attention is None else (beams.coverage, _SLACK)
            if step := for_kernels(source, beams, scores):
                weights = _OMISSION, self.weight, slack, _SOFTNESS
                return step.charge_ends([vocabulary.eos], enough, coverage, widths, *weights)
            written = (vocabulary.target.widths(beams.tokens).sum(2) + 4).log()
            amount = logsigmoid((written + slack - enough[beams.sentences, None]) / _SOFTNESS)
            if coverage is not None:
                amount *= omission(coverage, widths[beams.sentences, None])
            scores[..., vocabulary.eos] += (self.weight * amount).to(scores.dtype)

        return charge
