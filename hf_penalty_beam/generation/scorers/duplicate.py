"""The source-aware duplicate penalty."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...utils.settings import Weight, settings
from ..search.state import Beams, Charge
from .compiled import for_kernels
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
        rows = (part.tolist() for part in (source.ids, source.widths, source.is_text))
        widest = source.widths.new_tensor(list(map(_widest_repeats, *rows)))
        allowed = widest * source.growth[:, None] * self.allowance
        free = allowed.clamp_min(self.free)
        source_digits = source.vocabulary.source.digits(source.ids) * source.is_text
        digit_budget = source_digits.sum(1) + _SPARE_DIGITS

        def charge(beams: Beams, scores: Tensor) -> None:
            tokens, attention = beams.tokens, beams.attention
            # The source position that each token looked at most.
            focus = beams.carried[charge] if charge in beams.carried else torch.zeros_like(tokens)
            if step := for_kernels(source, beams, scores):
                limits = free, digit_budget, _CONTEXT, self.weight, self.free
                if (later := step.charge_repeats(attention, focus, *limits)) is not None:
                    beams.carried[charge] = later
                return

            if attention is not None:
                most, place = attention.max(2, keepdim=True)
                beams.carried[charge] = torch.cat([focus, place], 2)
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


def _widest_repeats(ids: list[int], widths: list[float], is_text: list[bool]) -> list[float]:
    """Entry `k` is the width of the widest stretch that occurs `k + 2` times."""
    widest, places = [0.0] * _MOST_OCCURRENCES, dict[int, list[int]]()
    matches: dict[int, float] = {}  # The width that ends alike here and at each earlier place.
    for place, token in enumerate(ids):
        earlier = places.setdefault(token, [])
        matches = {at: matches.get(at - 1, 0) + widths[place] for at in earlier}
        for rank, width in enumerate(sorted(matches.values(), reverse=True)[:_MOST_OCCURRENCES]):
            widest[rank] = max(widest[rank], width)
        if is_text[place]:
            earlier.append(place)
    return widest
