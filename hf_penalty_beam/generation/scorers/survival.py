"""Which candidates keep a place in the beam. It changes no score."""

import numpy as np

from ...utils.settings import Weight, settings
from ..search.state import Ranking
from .source import Source

_SUFFIX = 1 << np.array([42, 21, 0])  # Makes one number of three tokens.


@settings
class Survival:
    """Candidates are ranked by `total + progress · min(width, expected width) - twins · is_twin`.

    Among candidates with as many tokens, the one that has said least has paid least, and would crowd
    out those that are further on. A twin ends in the same three tokens as a better candidate, so it
    will most likely go on as that one does, and stay behind it.
    """

    progress: Weight = 0.1
    twins: Weight = 1.0

    def bind(self, source: Source) -> Ranking:
        widths, eos = source.vocabulary.target.host_widths.numpy(), source.vocabulary.eos
        expected = ((source.byte_lengths + 4) * source.growth - 4).numpy(force=True)[:, None]
        twins = np.float32(self.twins)

        def ranking(tokens: np.ndarray, sentences: np.ndarray, totals: np.ndarray) -> np.ndarray:
            written = widths.take(tokens, mode="clip").sum(2)
            ranks = totals + self.progress * np.minimum(written, expected[sentences])
            suffix = tokens[..., -len(_SUFFIX) :] @ _SUFFIX[-tokens.shape[2] :]
            is_behind = (suffix[:, :, None] == suffix[:, None]) & (
                ranks[:, :, None] < ranks[:, None]
            )
            return ranks - twins * (is_behind.any(2) & (tokens[..., -1] != eos))

        return ranking
