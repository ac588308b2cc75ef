"""Which candidates keep a place in the beam. It changes no score."""

from collections.abc import Callable

import torch
from pydantic.dataclasses import dataclass
from torch import Tensor

from ..base.settings import STRICT, Weight
from ..search.scorer import Prefixes
from ..search.source import Source

# From the candidates (S, K, T) and their totals (S, K), the values to rank them by.
Standing = Callable[[Prefixes, Tensor], Tensor]

_SUFFIX = 3


@dataclass(frozen=True, config=STRICT)
class Survival:
    """Candidates are ranked by `total + progress · min(width, expected width) - twins · is_twin`.

    Among candidates with as many tokens, the one that has said least has paid least, and would crowd
    out those that are further on. A twin ends in the same three tokens as a better candidate, so it
    will most likely go on as that one does, and stay behind it.
    """

    progress: Weight = 0.1
    twins: Weight = 1.0

    def bind(self, source: Source, growth: Tensor) -> Standing:
        """`growth` (S,) is the expected target width for each byte of the source."""
        vocabulary, expected = source.vocabulary, (source.width + 4) * growth - 4

        def standing(candidates: Prefixes, totals: Tensor) -> Tensor:
            widths = vocabulary.target.widths(candidates.tokens).sum(2)
            ranks = totals + self.progress * torch.minimum(
                widths, expected[candidates.sentences, None]
            )
            suffix = candidates.tokens[..., -_SUFFIX:]
            alike = (suffix[:, :, None] == suffix[:, None]).all(3)
            is_twin = (alike & (ranks[:, None] > ranks[..., None])).any(2)
            return ranks - self.twins * (is_twin & (suffix[..., -1] != vocabulary.eos))

        return standing
