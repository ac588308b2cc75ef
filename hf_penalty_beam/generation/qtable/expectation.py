"""What a model expects at each token of a reference, when it is shown the ones before."""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch

from ...models.forcing import collate, teacher_forced
from ...models.heads import alignment_heads
from ...models.loading import evaluating
from ...models.prompts import IGNORED, Prompting
from ...models.recorder import AttentionRecorder, Heads
from ...models.runtime.batches import by_length, padded
from ...models.runtime.top_k import log_sums, top_candidates
from ...utils.progress import Progress
from .attention import mean_attention, source_of
from .contrast import Steps
from .states import Reading, written_states

logger = logging.getLogger(__name__)

_CHUNK = 2000
_GUESSES = 8
_SCORES = 1 << 24  # In one batch's table of logits.
_FEWEST_TOKENS = 512


Example = tuple[int, list[int], list[int]]  # The pair's number, its source ids and its target ids.


def fits(prompting: Prompting, source: list[int], target: list[int]) -> bool:
    """Whether the model has positions for both. A translation gets no more than its source may."""
    framing = len(source) - len(prompting.span(source))
    return max(len(source), framing + len(target) - 1) <= prompting.window


def reference_steps(
    model: Any, prompting: Prompting, examples: Iterable[Example], done: Progress
) -> Iterator[Steps]:
    """Their steps, a chunk at a time. `done` hears of each pair."""
    tokens = max(_FEWEST_TOKENS, _SCORES // len(prompting.tokenizer))
    heads = alignment_heads(model, prompting)
    remaining, told, too_long = iter(examples), 0, 0
    while chunk := list(islice(remaining, _CHUNK)):
        kept = [(n, s, prompting.route(t)) for n, s, t in chunk if fits(prompting, s, t)]
        too_long += len(chunk) - len(kept)
        batches = by_length(
            [max(len(source), len(route)) for _, source, route in kept], tokens, tokens
        )
        with evaluating(model), torch.inference_mode():
            parts = [
                _steps(model, prompting, heads, [kept[index] for index in batch])
                for batch in batches
            ]
        done(chunk[-1][0] + 1 - told)
        told = chunk[-1][0] + 1
        if parts:
            yield Steps(*map(np.concatenate, zip(*parts, strict=True)))
    if too_long:
        logger.warning("Left out %d pair(s) that are longer than the model's window.", too_long)


def _steps(model: Any, prompting: Prompting, heads: Heads, examples: list[Example]) -> Steps:
    numbers, sources, routes = zip(*examples, strict=True)
    with AttentionRecorder(model, {layer for layer, _ in heads}) as recorder:
        forced = teacher_forced(model, collate(model, sources, routes))
    route, _ = padded(routes, prompting.pad, model.device)
    states = written_states(route[:, :-1])
    if heads:
        source = source_of(prompting, sources, model.device)
        columns = source.attended(forced.source_mask[:, : source.ids.shape[1]])
        attention = mean_attention(forced, recorder, heads, columns)
        sentences = torch.arange(len(sources), device=model.device)
        states = torch.cat([states, Reading(source.ids, source.is_text)(attention, sentences)], 2)

    steps = forced.labels != IGNORED
    logits, taken = forced.logits[steps].float()[:, None], forced.labels[steps]
    sums = log_sums(logits)
    own = logits[:, 0].gather(1, taken[:, None]) - sums
    logits[:, 0].scatter_(1, taken[:, None], -torch.inf)
    others, _, guesses = map(torch.from_numpy, top_candidates(logits, -sums, _GUESSES))
    parts = (
        route.new_tensor(numbers)[:, None].expand_as(steps)[steps],
        states[steps],
        torch.cat([taken[:, None].cpu(), guesses], 1),
        torch.cat([own.cpu(), others], 1).exp(),
    )
    return Steps(*(part.cpu().numpy() for part in parts))
