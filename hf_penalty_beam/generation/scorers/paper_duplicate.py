"""The duplicate term of Lin et al. (2020), Eq. 5."""

from typing import Annotated, Literal

from pydantic import Field

from ...utils.deferred import Tensor, functional, torch
from ...utils.settings import settings
from ..search.state import Beams, Charge
from .source import Source


@settings
class PaperDuplicates:
    """The duplicate penalty as Lin et al. (2020) published it.

    The candidate `y[c]` gets `d = Σ(i=1..δ) (ε/i) Σ(j=0..i) [y[c-j] == y[c-i-j]]`. Costs O(δ²) for a row,
    and one pass over its scores.

    Args:
        epsilon (`float`, *optional*, defaults to `-0.7`): ε, the weight. A negative one penalises repeats.
        delta (`int`, *optional*, defaults to `20`): δ, the longest distance of a repeat, in tokens.
        once (`bool`, *optional*, defaults to `False`): Add only the change in `d` at each step, so that a
            hypothesis carries just its latest `d`.
        form (`str`, *optional*, defaults to `"paper"`): Names this formula in a saved profile.
    """

    epsilon: float = -0.7
    delta: Annotated[int, Field(ge=1, le=256)] = 20
    once: bool = False
    form: Literal["paper"] = "paper"

    def bind(self, source: Source) -> Charge:
        """Prepare the penalty for one batch.

        Args:
            source (`Source`): The batch's sources.

        Returns:
            A function `charge(beams, scores)`, which changes the next tokens' scores in place.
        """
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
            recent = functional.pad(tokens, (2 * delta + 1, 0), value=-1)[
                ..., -2 * delta - 1 :
            ].flip(2)
            shared = term(functional.pad(recent, (1, 0), value=-1))  # All of `d` but j = 0.
            if self.once:
                shared -= term(recent)
            scores += shared[..., None].to(scores.dtype)
            earlier = recent[..., :delta]
            amounts = weights[:, 0] * (earlier >= 0)
            scores.scatter_add_(2, earlier.clamp_min(0), amounts.to(scores.dtype))

        return charge
