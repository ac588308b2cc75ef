"""An exact top-k over all beams, and the softmax's sums, without rewriting the score table."""

import math

import torch
from torch import Tensor

from .cpu import logits
from .cpu.compiling import suits_kernels

_BLOCK = 64


def log_sums(scores: Tensor) -> Tensor:
    """`log Σ exp` over the last dimension of (S, B, V)."""
    if not suits_kernels(scores):
        return scores.logsumexp(2)
    return torch.from_numpy(logits.log_sums(scores.flatten(0, 1).numpy())).view(scores.shape[:2])


def top_candidates(scores: Tensor, totals: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """The k best of `totals` (S, B) + `scores` (S, B, V): their values, beams and tokens (S, k).

    `torch.topk` is slow on long rows and `amax` is fast. The k best entries lie in the k blocks
    with the highest maxima, so only those are sorted.
    """
    vocabulary = scores.shape[2]
    blocks, rest = divmod(vocabulary, _BLOCK)
    if blocks < k:
        table = (scores + totals[..., None]).flatten(1)
        values, places = table.topk(min(k, table.shape[1]))
        if missing := k - values.shape[1]:
            values = torch.nn.functional.pad(values, (0, missing), value=-math.inf)
            places = torch.nn.functional.pad(places, (0, missing))
        return values, places // vocabulary, places % vocabulary

    maxima = scores[..., : blocks * _BLOCK].unflatten(2, (blocks, _BLOCK)).amax(3)
    if rest:
        maxima = torch.cat([maxima, scores[..., -rest:].amax(2, keepdim=True)], 2)
    best_blocks = maxima.add_(totals[..., None]).flatten(1).topk(k, sorted=False).indices
    beams = best_blocks // maxima.shape[2]
    tokens = (best_blocks % maxima.shape[2] * _BLOCK)[..., None]
    tokens = tokens + torch.arange(_BLOCK, device=scores.device)
    places = (beams * vocabulary)[..., None] + (
        tokens.clamp_max(vocabulary - 1) if rest else tokens
    )
    table = scores.flatten(1).gather(1, places.flatten(1)).view_as(tokens)
    if rest:
        table.masked_fill_(tokens >= vocabulary, -math.inf)
    values, chosen = table.add_(totals.gather(1, beams)[..., None]).flatten(1).topk(k)
    places = places.flatten(1).gather(1, chosen)
    return values, places // vocabulary, places % vocabulary
