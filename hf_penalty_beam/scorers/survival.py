"""Which candidates keep a place in the beam. It changes no score."""

import torch
from torch import Tensor

from ..base.settings import Weight, settings
from ..search.state import Beams, Standing
from .source import Source

_SUFFIX = 3


@settings
class Survival:
    """Candidates are ranked by `total + progress · min(width, expected width) - twins · is_twin`.

    Among candidates with as many tokens, the one that has said least has paid least, and would crowd
    out those that are further on. A twin ends in the same three tokens as a better candidate, so it
    will most likely go on as that one does, and stay behind it.
    """

    progress: Weight = 0.1
    twins: Weight = 1.0

    def bind(self, source: Source) -> Standing:
        vocabulary, expected = source.vocabulary, (source.width + 4) * source.growth - 4

        def standing(candidates: Beams, totals: Tensor) -> Tensor:
            widths = vocabulary.target.widths(candidates.tokens).sum(2)
            ranks = totals + self.progress * torch.minimum(
                widths, expected[candidates.sentences, None]
            )
            suffix = candidates.tokens[..., -_SUFFIX:]
            alike = (suffix[:, :, None] == suffix[:, None]).all(3)
            is_twin = (alike & (ranks[:, None] > ranks[..., None])).any(2)
            return ranks - self.twins * (is_twin & (suffix[..., -1] != vocabulary.eos))

        return standing
