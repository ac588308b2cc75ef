"""The model's predictions at each token of a reference, by teacher forcing."""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import torch
from transformers import PreTrainedModel

from ...models.alignment_heads import alignment_heads
from ...models.attention_recorder import AttentionRecorder, Heads
from ...models.loading import eval_mode, input_device
from ...models.prompts import IGNORE_INDEX, Prompting
from ...models.runtime.batches import batches_by_length, pad_batch
from ...models.runtime.top_k import log_sum_exp, top_candidates
from ...models.teacher_forcing import collate, teacher_forced
from ...utils.progress import ProgressCallback
from .attention import mean_attention, source_from_ids
from .contrast import ReferenceSteps
from .states import SourceStates, output_states

logger = logging.getLogger(__name__)

_CHUNK_PAIRS = 2000
_TOP_TOKENS = 8
_MAX_LOGITS = 1 << 24  # The most logits in one batch.
_MIN_BATCH_TOKENS = 512


Example = tuple[int, list[int], list[int]]  # The pair's number, its source ids and its target ids.


def fits_window(prompting: Prompting, source: list[int], target: list[int]) -> bool:
    """Whether the pair fits the model's window. The target gets as many positions as a source may."""
    prompt_tokens = len(source) - len(prompting.span(source))
    return max(len(source), prompt_tokens + len(target) - 1) <= prompting.window


def reference_steps(
    model: PreTrainedModel,
    prompting: Prompting,
    examples: Iterable[Example],
    progress: ProgressCallback,
) -> Iterator[ReferenceSteps]:
    """Yield the `ReferenceSteps` of one chunk at a time. `progress` is told how many pairs were done."""
    tokens = max(_MIN_BATCH_TOKENS, _MAX_LOGITS // len(prompting.tokenizer))
    heads = alignment_heads(model, prompting)
    remaining, reported, too_long = iter(examples), 0, 0
    while chunk := list(islice(remaining, _CHUNK_PAIRS)):
        kept = [
            (n, s, prompting.as_hypothesis(t)) for n, s, t in chunk if fits_window(prompting, s, t)
        ]
        too_long += len(chunk) - len(kept)
        batches = batches_by_length(
            [max(len(source), len(target)) for _, source, target in kept], tokens, tokens
        )
        with eval_mode(model), torch.inference_mode():
            parts = [
                _batch_steps(model, prompting, heads, [kept[index] for index in batch])
                for batch in batches
            ]
        progress(chunk[-1][0] + 1 - reported)
        reported = chunk[-1][0] + 1
        if parts:
            yield ReferenceSteps(*map(np.concatenate, zip(*parts, strict=True)))
    if too_long:
        logger.warning("Left out %d pair(s) that are longer than the model's window.", too_long)


def _batch_steps(
    model: PreTrainedModel, prompting: Prompting, heads: Heads, examples: list[Example]
) -> ReferenceSteps:
    numbers, sources, targets = zip(*examples, strict=True)
    with AttentionRecorder(model, {layer for layer, _ in heads}) as recorder:
        forced = teacher_forced(model, collate(model, sources, targets))
    target_ids, _ = pad_batch(targets, prompting.pad, input_device(model))
    states = output_states(target_ids[:, :-1])
    if heads:
        source = source_from_ids(prompting, sources, input_device(model))
        columns = source.alignment_mask(forced.source_mask[:, : source.ids.shape[1]])
        attention = mean_attention(forced, recorder, heads, columns)
        sentences = torch.arange(len(sources), device=input_device(model))
        states = torch.cat(
            [states, SourceStates(source.ids, source.is_text)(attention, sentences)], 2
        )

    is_token = forced.labels != IGNORE_INDEX
    logits, reference_tokens = forced.logits[is_token].float()[:, None], forced.labels[is_token]
    sums = log_sum_exp(logits)
    reference_log_probs = logits[:, 0].gather(1, reference_tokens[:, None]) - sums
    logits[:, 0].scatter_(1, reference_tokens[:, None], -torch.inf)
    top_log_probs, _, top_tokens = map(torch.from_numpy, top_candidates(logits, -sums, _TOP_TOKENS))
    parts = (
        target_ids.new_tensor(numbers)[:, None].expand_as(is_token)[is_token],
        states[is_token],
        torch.cat([reference_tokens[:, None].cpu(), top_tokens], 1),
        torch.cat([reference_log_probs.cpu(), top_log_probs], 1).exp(),
    )
    return ReferenceSteps(*(part.cpu().numpy() for part in parts))
