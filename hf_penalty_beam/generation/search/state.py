"""The state of a search, as scorers see it. Shapes: S sentences, B beams, T tokens, N source tokens."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...utils.deferred import Tensor, torch


@dataclass
class Beams:
    """The hypotheses that are about to be extended. Finished sentences may have left."""

    tokens: Tensor  # (S, B, T), from the decoder's start token on.
    sentences: Tensor  # (S,): each sentence's row in the source batch.
    start: int = 1  # Where the generated tokens begin.
    renormalized: bool = False  # If so, adding a constant to a whole row has no effect.
    # Set only by our own search, and only if the model exposes them. None in a logits processor.
    attention: Tensor | None = None  # (S, B, N), while the next token is chosen.
    states: Tensor | None = None  # (S, B, hidden size): the decoder's last hidden states.
    totals: Tensor | None = None  # (S, B): each beam's score so far. A scorer may replace it.
    # Any tensor (S, B, ...) that is put here follows its beam to the next step.
    carried: dict[Hashable, Tensor] = field(default_factory=dict)

    @property
    def coverage(self) -> Tensor:
        """(S, B, N): `attention`, summed over all steps, this one included."""
        return self.carried["coverage"]

    def follow(self, parents: Tensor) -> None:
        """Give beam `b` of sentence `s` what beam `parents[s, b]` carried."""
        self.carried = {key: gather_parents(value, parents) for key, value in self.carried.items()}

    def keep(self, order: Tensor) -> None:
        """Keep only the sentences at the indices `order`."""
        self.tokens, self.sentences = self.tokens[order], self.sentences[order]
        self.carried = {key: value[order] for key, value in self.carried.items()}


# A scorer that is bound to its source. It changes the next tokens' scores (S, B, V) in place.
Charge = Callable[[Beams, Tensor], None]
# Maps candidates' tokens (S, K, T), sentences (S,) and totals (S, K) to the values to rank them by.
Ranking = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class SearchOptions(NamedTuple):
    """Everything that makes our search differ from stock beam search."""

    charges: tuple[Charge, ...] = ()
    renormalize: bool = False
    ranking: Ranking | None = None
    pruning: float | None = None
    limits: np.ndarray | None = None  # (S,): the most tokens that each sentence may generate.


def gather_parents(state: Tensor, parents: Tensor) -> Tensor:
    """Rows `parents` (S, K) of each sentence's `state` (S, B, ...)."""
    index = parents.view(*parents.shape, *[1] * (state.ndim - 2))
    return torch.gather(state, 1, index.expand(-1, -1, *state.shape[2:]))
