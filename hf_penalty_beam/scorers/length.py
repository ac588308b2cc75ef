"""The source-aware length penalty."""

from typing import Literal

from pydantic.dataclasses import dataclass
from torch import Tensor
from torch.nn.functional import logsigmoid

from ..base.settings import STRICT, LogRatio, Weight
from ..search.scorer import Charge, Prefixes
from ..search.source import Source
from .coverage import omission
from .prior import LengthPrior

_SOFTNESS = 0.05
_SLACK = 0.07


@dataclass(frozen=True, config=STRICT)
class SourceAwareLength:
    """`weight · log sigmoid((r - low) / 0.05) · omission`, added to the end token alone.

    `r = ln((output width + 4) / (source width + 4))`, and `low` is the prior's floor, plus `stretch`.
    `omission` waives the charge for a concise translation that has attended to all of its source. A
    logits processor sees no attention, and takes 1. Our own search has more cures, and lowers `low` by 0.07.
    """

    weight: Weight = 2.0
    caution: Weight = 0.5
    stretch: LogRatio = 0.0
    form: Literal["source-aware"] = "source-aware"

    def bind(self, source: Source, prior: LengthPrior | None) -> Charge:
        rows = zip(source.priors(prior), source.width.tolist(), strict=True)
        low = source.width.new_tensor([entry.floor(width, self.caution) for entry, width in rows])
        enough = (source.width + 4).log() + low + self.stretch
        vocabulary = source.vocabulary

        def charge(prefixes: Prefixes, scores: Tensor) -> None:
            written = (vocabulary.target.widths(prefixes.tokens).sum(2) + 4).log()
            slack = 0 if prefixes.trace is None else _SLACK
            amount = logsigmoid((written + slack - enough[prefixes.sentences, None]) / _SOFTNESS)
            if prefixes.trace is not None:
                widths = source.widths[prefixes.sentences, None]
                amount *= omission(prefixes.trace.coverage, widths)
            scores[..., vocabulary.eos] += (self.weight * amount).to(scores.dtype)

        return charge
