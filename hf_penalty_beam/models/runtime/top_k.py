"""An exact top-k over all beams, and the softmax's denominators, without rewriting the scores."""

import math

import numpy as np
import torch
from torch import Tensor

from .cpu.library import address, call, suits_kernels
from .decoder import Estimates

# A beam at or below this total is dead: a copy of the first beam at the start, or a pruned one.
DEAD_SCORE = -1e8
_BLOCK = 64


def log_sum_exp(scores: Tensor, totals: Tensor | None = None) -> Tensor:
    """`log Σ exp` over the last dimension of (S, B, V). It may be 0 for beams whose `totals` are dead."""
    if not suits_kernels(scores):
        return scores.logsumexp(2)
    return _kernel_log_sum_exp(scores.contiguous(), totals, normalise=False)


def log_softmax_(scores: Tensor, totals: Tensor | None) -> Tensor:
    """May overwrite `scores` (S, B, V), and give zeros for beams whose `totals` (S, B) are dead."""
    if totals is None or not suits_kernels(scores):
        return scores.log_softmax(2)
    _kernel_log_sum_exp(scores := scores.contiguous(), totals, normalise=True)
    return scores


def _kernel_log_sum_exp(scores: Tensor, totals: Tensor | None, normalise: bool) -> Tensor:
    sentences, beams, size = scores.shape
    totals = None if totals is None else totals.contiguous()
    sums = scores.new_empty(sentences, beams)
    totals_address = None if totals is None else address(totals, sentences, beams)
    table = scores.data_ptr(), sentences * beams, size
    call("log_sum_exp", *table, totals_address, sums.data_ptr(), normalise)
    return sums


def top_candidates(
    scores: Tensor,
    totals: Tensor,
    k: int,
    normalise: bool = False,
    estimates: Estimates | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The k best of `totals` (S, B) + `scores` (S, B, V): their values, beams and tokens (S, k).

    With `normalise`, each row's `log_sum_exp` is subtracted first. Before all that,
    `estimates` are refined.
    """
    if not (suits_kernels(scores) and suits_kernels(totals)):
        totals = totals - log_sum_exp(scores) if normalise else totals
        top, *indices = _top_k_by_blocks(scores, totals, k)
        # Copy all three at once, since each copy waits for the device.
        parts = [top.float().view(torch.int32), *(part.int() for part in indices)]
        found = torch.stack(parts).numpy(force=True)
        return found[0].view(np.float32), found[1].astype(np.int64), found[2].astype(np.int64)
    sentences, beams, size = scores.shape
    scores, totals = scores.contiguous(), totals.contiguous()
    values, found = np.empty((sentences, k), np.float32), np.empty((2, sentences, k), np.int64)
    table = scores.data_ptr(), sentences, beams, size, address(totals, sentences, beams)
    refined = estimates.for_kernels(scores) if estimates else None
    call("top_k", *table, refined, normalise, k, values.ctypes.data, found.ctypes.data)
    return values, found[0], found[1]


def _top_k_by_blocks(scores: Tensor, totals: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """`torch.topk` is slow on long rows and `amax` is fast. The k best entries lie in the k blocks
    with the highest maxima, so only those are sorted.
    """
    vocabulary = scores.shape[2]
    blocks, rest = divmod(vocabulary, _BLOCK)
    if blocks < k:
        table = (scores + totals[..., None]).flatten(1)
        values, indices = table.topk(min(k, table.shape[1]))
        if missing := k - values.shape[1]:
            values = torch.nn.functional.pad(values, (0, missing), value=-math.inf)
            indices = torch.nn.functional.pad(indices, (0, missing))
        return values, indices // vocabulary, indices % vocabulary

    maxima = scores[..., : blocks * _BLOCK].unflatten(2, (blocks, _BLOCK)).amax(3)
    if rest:
        maxima = torch.cat([maxima, scores[..., -rest:].amax(2, keepdim=True)], 2)
    best_blocks = maxima.add_(totals[..., None]).flatten(1).topk(k, sorted=False).indices
    beams = best_blocks // maxima.shape[2]
    tokens = (best_blocks % maxima.shape[2] * _BLOCK)[..., None]
    tokens = tokens + torch.arange(_BLOCK, device=scores.device)
    indices = (beams * vocabulary)[..., None] + (
        tokens.clamp_max(vocabulary - 1) if rest else tokens
    )
    table = scores.flatten(1).gather(1, indices.flatten(1)).view_as(tokens)
    if rest:
        table.masked_fill_(tokens >= vocabulary, -math.inf)
    values, chosen = table.add_(totals.gather(1, beams)[..., None]).flatten(1).topk(k)
    indices = indices.flatten(1).gather(1, chosen)
    return values, indices // vocabulary, indices % vocabulary
