"""Which candidates keep a place in the beam. It changes no score."""

import numpy as np

from ...utils.settings import Weight, settings
from ..search.state import Ranking
from .source import Source

_SUFFIX_PACKING = 1 << np.array([42, 21, 0])  # Packs the last three tokens into one integer.


@settings
class Survival:
    """How our search ranks the candidates for a place in the beam. Their scores do not change.

    The rank is `total + progress · min(bytes, expected_bytes bytes) - twins · is_twin`.

    Args:
        progress (`float`, *optional*, defaults to `0.1`): The reward for each byte written. Among
            candidates with as many tokens, the one with the least text tends to score best, and would
            crowd out those that have translated more.
        twins (`float`, *optional*, defaults to `1.0`): The penalty for ending in the same three tokens
            as a better candidate. Such a twin will most likely continue the same way, and stay behind.
    """

    progress: Weight = 0.1
    twins: Weight = 1.0

    def bind(self, source: Source) -> Ranking:
        """Prepare the ranking for one batch.

        Args:
            source (`Source`): The batch's sources.

        Returns:
            A function from candidates' tokens, sentences and totals to their ranks.
        """
        token_bytes, eos = source.vocabulary.target.host_byte_lengths.numpy(), source.vocabulary.eos
        expected_bytes = ((source.sentence_bytes + 4) * source.expected_ratio - 4).numpy(
            force=True
        )[:, None]
        twins = np.float32(self.twins)

        def ranking(tokens: np.ndarray, sentences: np.ndarray, totals: np.ndarray) -> np.ndarray:
            output_bytes = token_bytes.take(tokens, mode="clip").sum(2)
            ranks = totals + self.progress * np.minimum(output_bytes, expected_bytes[sentences])
            suffix = tokens[..., -len(_SUFFIX_PACKING) :] @ _SUFFIX_PACKING[-tokens.shape[2] :]
            is_twin_of = (suffix[:, :, None] == suffix[:, None]) & (
                ranks[:, :, None] < ranks[:, None]
            )
            return ranks - twins * (is_twin_of.any(2) & (tokens[..., -1] != eos))

        return ranking
