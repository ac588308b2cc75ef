"""The source-aware duplicate penalty."""

from typing import Literal

from pydantic.dataclasses import dataclass
from torch import Tensor
from torch.nn.functional import pad

from ..base.settings import STRICT, Weight
from ..search.scorer import Charge, Prefixes
from ..search.source import MOST_OCCURRENCES, Source

_CONTEXT = 8  # A repeat is measured over this many tokens at most.
_SPARE_DIGITS = 8  # "A million" may become 1000000.


@dataclass(frozen=True, config=STRICT)
class SourceAwareDuplicates:
    """`-weight · max(0, w - max(free, allowance · s)) · a` for a token that extends a repeat.

    `w` is the width of that repeat. `s` is the width of the widest stretch that the source repeats
    as often, times the expected length ratio. `a` is how much the decoder now looks where it looked
    the earlier time, from 0 to 1; a logits processor sees no attention, and takes 1.
    Digits are free until the output has more of them than the source. Costs O(tokens) for a row.
    """

    weight: Weight = 1.1
    free: Weight = 6.0
    allowance: Weight = 1.0
    form: Literal["source-aware"] = "source-aware"

    def bind(self, source: Source, growth: Tensor) -> Charge:
        """`growth` (S,) is the expected target width for each byte of the source."""
        table = source.vocabulary.target
        free = (source.repeats * growth[:, None] * self.allowance).clamp_min(self.free)
        digit_budget = source.digits + _SPARE_DIGITS

        def charge(prefixes: Prefixes, scores: Tensor) -> None:
            tokens, digits = prefixes.tokens, table.digits(prefixes.tokens)
            affordable = digits.sum(2, keepdim=True) < digit_budget[prefixes.sentences, None, None]
            widths = table.widths(tokens).masked_fill_((digits > 0) & affordable, 0)

            # For each earlier token: how far the text before it matches the text just written.
            before = pad(tokens, (_CONTEXT, 0), value=-1).unfold(2, _CONTEXT, 1).flip(3)
            matches = (before[:, :, :-1] == before[:, :, -1:]).cumprod(3, dtype=widths.dtype)
            recent = pad(widths, (_CONTEXT, 0))[..., -_CONTEXT:].flip(2)
            repeat = (
                ((matches * recent[:, :, None]).sum(3) + widths) * matches[..., 0] * (widths > 0)
            )

            times = (repeat > self.free).sum(2).clamp_(1, MOST_OCCURRENCES) - 1
            excess = (repeat - free[prefixes.sentences].gather(1, times)[..., None]).clamp_min_(0)
            if prefixes.trace is not None:
                attention = prefixes.trace.attention
                again = attention.gather(2, prefixes.trace.focus)
                excess *= again / attention.amax(2, keepdim=True)
            # A token may extend several repeats, and pays for the dearest.
            charged = scores.gather(2, tokens) - self.weight * excess
            scores.scatter_reduce_(2, tokens, charged.to(scores.dtype), "amin")

        return charge
