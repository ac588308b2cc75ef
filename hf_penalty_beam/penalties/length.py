"""The source-aware length penalty."""

from typing import Literal

from pydantic.dataclasses import dataclass
from torch import Tensor
from torch.nn.functional import logsigmoid

from ..settings import STRICT, LogRatio, Weight
from .coverage import omission
from .prefixes import Charge, Prefixes
from .prior import LengthPrior
from .source import Source

_SOFTNESS = 0.05


@dataclass(frozen=True, config=STRICT)
class SourceAwareLength:
    """`weight · log sigmoid((r - low) / 0.05) · omission`, added to the end token alone.

    `r = ln((output width + 4) / (source width + 4))`, and `low = mean + stretch - leeway`, with
    `leeway = 5 / (source width - 6)`:
    short sources vary more, and forcing them to the mean pads them. `omission` waives the charge for
    a concise translation that has attended to all of its source. A logits processor sees no attention,
    so it takes 1 and errs short: `low = mean + stretch - hypot(caution · spread, leeway)`.
    """

    weight: Weight = 2.0
    caution: Weight = 0.7
    stretch: LogRatio = 0.0
    form: Literal["source-aware"] = "source-aware"

    def bind(self, source: Source, prior: LengthPrior | None) -> Charge:
        rows = list(zip(source.priors(prior), source.width.tolist(), strict=True))
        lows = [
            [entry.floor(width, caution) for entry, width in rows] for caution in (0, self.caution)
        ]
        watched, blind = source.width.new_tensor(lows) + (source.width + 4).log() + self.stretch
        vocabulary = source.vocabulary

        def charge(prefixes: Prefixes, scores: Tensor) -> None:
            written = (vocabulary.target.widths(prefixes.tokens).sum(2) + 4).log()
            enough = blind if prefixes.trace is None else watched
            amount = logsigmoid((written - enough[prefixes.sentences, None]) / _SOFTNESS)
            if prefixes.trace is not None:
                widths = source.widths[prefixes.sentences, None]
                amount *= omission(prefixes.trace.coverage, widths)
            scores[..., vocabulary.eos] += (self.weight * amount).to(scores.dtype)

        return charge
