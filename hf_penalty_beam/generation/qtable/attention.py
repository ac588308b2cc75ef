"""Computes, from a teacher-forced pass, the attention that the search would see."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...models.attention_recorder import AttentionRecorder, Heads
from ...models.prompts import Prompting
from ...models.runtime.decoder import normalise_over_columns
from ...models.teacher_forcing import ForcedPass
from ..scorers.request import Request
from ..scorers.source import Source


def source_from_ids(
    prompting: Prompting, rows: Sequence[list[int]], device: torch.device
) -> Source:
    """The `Source` for rows of ids that `prompting` encoded."""
    requests = [Request("", ids, prompting.span(ids), prompting.languages) for ids in rows]
    return Source.of(prompting, requests, device)


def mean_attention(
    forced: ForcedPass, recorder: AttentionRecorder, heads: Heads, columns: Tensor
) -> Tensor:
    """(rows, target tokens, N): each head's share among the `columns` (rows, N), averaged."""
    weights = forced.attention(recorder, heads)[..., : columns.shape[1]]
    return normalise_over_columns(weights, columns[:, None, None]).mean(1)
