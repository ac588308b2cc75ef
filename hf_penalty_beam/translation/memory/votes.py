"""Boost the tokens with which the targets of fuzzy matches continue, after Zhang et al. (2018).

Each token of a match's target votes for itself with `exp(w · x)`, and a token's score gains
`log(1 + its votes)`. `x` holds the match's similarity, the share of the decoder's attention that lies
on tokens and on bigrams of the match's source, the token's surprisal, and whether the beam has written
it already. `w` depends on the run: how many of the tokens before it the beam has just written. A token
that the new source makes less likely than the stored one does has a negative shift, which is added to
the exponent.

Shapes: S sentences, B beams, N source tokens, K matches, M tokens of their targets, U distinct ones.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ...generation.scorers.compiled import ScorerKernel
from ...generation.scorers.source import Source
from ...generation.search.state import Beams
from ...models.runtime.top_k import log_sum_exp
from .fuzzy import Ids
from .indexed_pairs import FuzzyMatch

# One row for each run length; the last serves longer runs too. Fitted by likelihood on a dev set.
WEIGHTS = (
    # constant, similarity, tokens, bigrams, surprisal, repeated
    (-4.5, 1.6, 1.8, 0.3, 0.56, -1.2),
    (-2.2, 2.5, 0.8, 1.0, 0.57, -0.9),
    (-2.2, 2.5, 0.3, 1.6, 0.63, 0.3),
    (-1.6, 2.6, 0.4, 1.6, 0.53, 0.9),
    (-1.9, 3.5, -0.3, 3.0, 0.53, 0.2),
)
_MAX_SURPRISAL = 20.0
_SHIFT_WEIGHT, _SHIFT_NOISE = 2.0, 0.5


class Votes:
    """The votes of one batch's fuzzy matches."""

    def __init__(self, source: Source, found: Sequence[Sequence[FuzzyMatch]]) -> None:
        count, most = len(found), max(map(len, found))
        width = max(sum(len(match.target) - 1 for match in some) for some in found)
        # Padding follows no token, and its votes have a factor of 0.
        previous_tokens = np.full((count, width), -1)
        owners, slots, candidates = np.zeros((3, count, width), np.int64)
        factors = np.zeros((count, width), np.float32)
        similarity = np.zeros((count, most), np.float32)
        shared = np.zeros((count, source.ids.shape[1], 2, most), np.float32)
        ids, is_text = source.ids.numpy(force=True), source.is_text.numpy(force=True)
        for row, some in enumerate(found):
            if not some:
                continue
            sizes = [len(match.target) - 1 for match in some]
            used = slice(sum(sizes))
            previous_tokens[row, used] = np.concatenate([match.target[:-1] for match in some])
            owners[row, used] = np.repeat(np.arange(len(some)), sizes)
            factors[row, used] = np.concatenate(list(map(_factors, some)))
            tokens = np.concatenate([match.target[1:] for match in some])
            distinct, slots[row, used] = np.unique(tokens, return_inverse=True)
            candidates[row, : len(distinct)] = distinct
            similarity[row, : len(some)] = [match.similarity for match in some]
            shared[row, is_text[row], :, : len(some)] = _shared(ids[row, is_text[row]], some)
        candidates, self.highest_token = candidates[:, : slots.max() + 1].copy(), candidates.max()
        tables = previous_tokens, owners, slots, candidates, factors, similarity, shared
        self.tables = [torch.from_numpy(table).to(source.ids.device) for table in tables]
        self.uniform_attention = source.is_text / source.is_text.sum(1, keepdim=True).clamp_min(1)
        self.weights = torch.tensor(WEIGHTS, dtype=torch.float32, device=source.ids.device)
        shape = width, candidates.shape[1], most
        self.kernel = ScorerKernel("add_votes", source, *self.tables, self.weights, *shape)

    def charge(self, beams: Beams, scores: Tensor) -> None:
        attention = beams.attention
        if attention is None:
            attention = self.uniform_attention[beams.sentences, None].repeat(1, scores.shape[1], 1)
        log_sums, attention = log_sum_exp(scores, beams.totals), attention.float()
        may_use_kernel = beams.renormalized and self.highest_token < scores.shape[2]
        if may_use_kernel and self.kernel(beams, scores, attention, log_sums, beams.totals):
            return
        previous_tokens, owners, slots, candidates, factors, similarity = (
            table[beams.sentences, None].expand(-1, scores.shape[1], -1)
            for table in self.tables[:-1]
        )
        follows = previous_tokens == beams.tokens[..., -1:]
        earlier = beams.carried.get(self)
        longer = 1 if earlier is None else pad(earlier[..., :-1], (1, 0)).add_(1)
        beams.carried[self] = (follows.byte() * longer).clamp_max_(len(WEIGHTS) - 1)
        runs = beams.carried[self].long()

        tokens, bigrams = (attention @ self.tables[-1][beams.sentences].flatten(2)).chunk(2, 2)
        features = torch.stack([torch.ones_like(tokens), similarity, tokens, bigrams], 3)
        # (S, B, K * runs): the terms of `w · x` that depend on the match.
        by_match = (features @ self.weights[:, :4].T).flatten(2)
        log_probs = (scores.gather(2, candidates) - log_sums[..., None]).float()
        log_probs = log_probs.nan_to_num(-torch.inf)
        is_repeated = (candidates[..., None] == beams.tokens[:, :, None, 1:]).any(3)
        exponents = (
            by_match.gather(2, owners * len(WEIGHTS) + runs)
            + self.weights[runs, 4] * log_probs.neg().clamp_max(_MAX_SURPRISAL).gather(2, slots)
            + self.weights[runs, 5] * is_repeated.gather(2, slots)
        )
        sums = torch.zeros_like(log_probs).scatter_add_(2, slots, exponents.exp() * factors)
        scores.scatter_add_(2, candidates, sums.log1p().to(scores.dtype))
        if not beams.renormalized:
            scores -= (sums * log_probs.exp()).sum(2, keepdim=True).log1p()


def _factors(match: FuzzyMatch) -> np.ndarray:
    if match.shifts is None:
        return np.ones(len(match.target) - 1)
    return np.exp(_SHIFT_WEIGHT * np.minimum(0, match.shifts + _SHIFT_NOISE))


def _shared(ids: Ids, matches: Sequence[FuzzyMatch]) -> np.ndarray:
    """(N, 2, K): whether each match has each token, and what share of that token's two bigrams."""
    # A bigram is one number. The start and the end of a text count as the token 0.
    edge, texts = np.full(1, -1), [ids, *(match.source for match in matches)]
    tokens = np.concatenate([edge, *(part for text in texts for part in (text, edge))]) + 1
    bigrams = tokens[:-1] << 32 | tokens[1:]
    ends = np.cumsum([len(text) + 1 for text in texts])
    has_token, has_bigram = (
        np.logical_or.reduceat(terms[: ends[0], None] == terms, ends[:-1], axis=1)
        for terms in (tokens[1:], bigrams)
    )
    return np.stack([has_token[:-1], has_bigram[:-1] / 2 + has_bigram[1:] / 2], 1)
