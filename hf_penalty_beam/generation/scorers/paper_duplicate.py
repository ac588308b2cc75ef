"""The duplicate term of Lin et al. (2020), Eq. 5."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import pad

from ...utils.settings import settings
from ..search.state import Beams, Charge
from .source import Source


@settings
class PaperDuplicates:
    """`d = Σ(i=1..δ) (ε/i) Σ(j=0..i) [y[c-j] == y[c-i-j]]` for the candidate `y[c]`.

    `d` is added at every step. With `once`, the step adds `d(prefix + v) - d(prefix)` instead, so
    that a hypothesis carries only its latest `d`. Costs O(δ²) for a row, and one pass over its scores.
    """

    epsilon: float = -0.7
    delta: Annotated[int, Field(ge=1, le=256)] = 20
    once: bool = False
    form: Literal["paper"] = "paper"

    def bind(self, source: Source) -> Charge:
        table, delta = source.vocabulary.target, self.delta
        distances = torch.arange(1, delta + 1, device=source.ids.device)[:, None]  # i
        offsets = torch.arange(delta + 1, device=source.ids.device)  # j
        weights = self.epsilon / distances * (offsets <= distances)

        def term(recent: Tensor) -> Tensor:
            """`d` for `recent[..., k] = y[c-k]`, in which -1 matches nothing."""
            later = recent[..., None, : delta + 1]
            return (((later == recent[..., distances + offsets]) & (later >= 0)) * weights).sum(
                (2, 3)
            )

        def charge(beams: Beams, scores: Tensor) -> None:
            tokens = beams.tokens.masked_fill(~table.is_text(beams.tokens), -1)
            recent = pad(tokens, (2 * delta + 1, 0), value=-1)[..., -2 * delta - 1 :].flip(2)
            shared = term(pad(recent, (1, 0), value=-1))  # All of `d` but j = 0.
            if self.once:
                shared -= term(recent)
            scores += shared[..., None].to(scores.dtype)
            earlier = recent[..., :delta]
            amounts = weights[:, 0] * (earlier >= 0)
            scores.scatter_add_(2, earlier.clamp_min(0), amounts.to(scores.dtype))

        return charge
