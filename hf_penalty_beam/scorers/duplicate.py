"""The source-aware duplicate penalty."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..base.settings import Weight, settings
from ..search.state import Beams, Charge
from .source import Source

_CONTEXT = 8  # A repeat is measured over this many tokens at most.
_MOST_OCCURRENCES = 8
_SPARE_DIGITS = 8  # "A million" may become 1000000.


@settings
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

    def bind(self, source: Source) -> Charge:
        table = source.vocabulary.target
        allowed = _widest_repeats(source) * source.growth[:, None] * self.allowance
        free = allowed.clamp_min(self.free)
        source_digits = source.vocabulary.source.digits(source.ids) * source.is_text
        digit_budget = source_digits.sum(1) + _SPARE_DIGITS

        def charge(beams: Beams, scores: Tensor) -> None:
            tokens, attention = beams.tokens, beams.attention
            if attention is not None:  # The source position that each token looked at most.
                is_first = charge not in beams.carried
                focus = torch.zeros_like(tokens) if is_first else beams.carried[charge]
                most, place = attention.max(2, keepdim=True)
                beams.carried[charge] = torch.cat([focus, place], 2)
            if tokens.is_cpu and not (tokens[..., :-1] == tokens[..., -1:]).any():
                return  # No repeat has begun. Asking another device would take longer than the rest.

            digits = table.digits(tokens)
            affordable = digits.sum(2, keepdim=True) < digit_budget[beams.sentences, None, None]
            widths = table.widths(tokens).masked_fill_((digits > 0) & affordable, 0)

            # For each earlier token: how far the text before it matches the text just written.
            before = pad(tokens, (_CONTEXT, 0), value=-1).unfold(2, _CONTEXT, 1).flip(3)
            matches = (before[:, :, :-1] == before[:, :, -1:]).cumprod(3, dtype=widths.dtype)
            recent = pad(widths, (_CONTEXT, 0))[..., -_CONTEXT:].flip(2)
            repeat = (
                ((matches * recent[:, :, None]).sum(3) + widths) * matches[..., 0] * (widths > 0)
            )

            times = (repeat > self.free).sum(2).clamp_(1, _MOST_OCCURRENCES) - 1
            excess = (repeat - free[beams.sentences].gather(1, times)[..., None]).clamp_min_(0)
            if attention is not None:
                excess *= attention.gather(2, focus) / most
            # A token may extend several repeats, and pays for the dearest.
            charged = scores.gather(2, tokens) - self.weight * excess
            scores.scatter_reduce_(2, tokens, charged.to(scores.dtype), "amin")

        return charge


def _widest_repeats(source: Source) -> Tensor:
    """(S, 8): column `k` is the width of the widest stretch that occurs `k + 2` times."""
    ids, widths = source.ids, source.widths
    widest = widths.new_zeros(len(ids), _MOST_OCCURRENCES)
    # The width of the match that ends at this token and at each earlier one.
    matches = widths[:, :0]
    for place in range(1, ids.shape[1]):
        same = (ids[:, :place] == ids[:, place, None]) & source.is_text[:, :place]
        if same.is_cpu and not same.any():
            matches = widths.new_zeros(same.shape)
            continue
        matches = (pad(matches, (1, 0)) + widths[:, place, None]) * same
        best = pad(matches, (0, _MOST_OCCURRENCES)).topk(_MOST_OCCURRENCES).values
        widest = torch.maximum(widest, best)
    return widest
