"""What a model expects at each token of a reference, when it is shown the ones before."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from typing import Any

import numpy as np
import torch

from ..base.progress import Progress
from ..models.attention import CrossAttention, can_record
from ..models.loading import evaluating
from ..models.prompts import Prompting
from ..runtime.batches import by_length, padded
from ..runtime.top_k import log_sums, top_candidates
from ..search.source import Source
from .contrast import Steps
from .states import Reading, written_states

logger = logging.getLogger(__name__)

_CHUNK = 2000
_GUESSES = 8
_SCORES = 1 << 24  # In one batch's table of logits.
_FEWEST_TOKENS = 512


def reference_steps(
    model: Any, prompting: Prompting, pairs: Iterable[tuple[list[int], list[int]]], done: Progress
) -> Iterator[Steps]:
    """The steps of (source ids, target ids) pairs, a chunk at a time."""
    tokens = max(_FEWEST_TOKENS, _SCORES // len(prompting.tokenizer))
    remaining, first, too_long = iter(pairs), 0, 0
    while chunk := list(islice(remaining, _CHUNK)):
        routes = {
            first + place: (source, prompting.route(target))
            for place, (source, target) in enumerate(chunk)
            if max(len(source), len(target)) <= prompting.window
        }
        first, too_long = first + len(chunk), too_long + len(chunk) - len(routes)
        done(len(chunk) - len(routes))
        numbers, parts = list(routes), []
        for batch in by_length([max(map(len, pair)) for pair in routes.values()], tokens, tokens):
            with evaluating(model), torch.inference_mode():
                parts.append(
                    _steps(model, prompting, {numbers[i]: routes[numbers[i]] for i in batch})
                )
            done(len(batch))
        if parts:
            yield Steps(*map(np.concatenate, zip(*parts, strict=True)))
    if too_long:
        logger.warning("Left out %d pair(s) that are longer than the model's window.", too_long)


def _steps(
    model: Any, prompting: Prompting, pairs: dict[int, tuple[list[int], list[int]]]
) -> Steps:
    (source, mask), (route, written) = (
        padded(rows, prompting.tokenizer.pad_token_id, model.device)
        for rows in zip(*pairs.values(), strict=True)
    )
    attention = CrossAttention(model) if can_record(model) else None
    with attention.recording() if attention else nullcontext():
        output = model(source, mask, decoder_input_ids=route[:, :-1], use_cache=False)
    states = written_states(route[:, :-1])
    if attention:
        is_text = Source(prompting.tokenizer, source, prompt=prompting.prompt).is_text
        sentences = torch.arange(len(source), device=model.device)
        states = torch.cat(
            [states, Reading(source, is_text)(attention.weights(mask), sentences)], 2
        )

    steps = written[:, 1:] == 1
    logits, taken = output.logits[steps].float()[:, None], route[:, 1:][steps]
    sums = log_sums(logits)
    own = logits[:, 0].gather(1, taken[:, None]) - sums
    logits[:, 0].scatter_(1, taken[:, None], -torch.inf)
    others, _, guesses = top_candidates(logits, -sums, _GUESSES)
    parts = (
        source.new_tensor(list(pairs))[:, None].expand_as(steps)[steps],
        states[steps],
        torch.cat([taken[:, None], guesses], 1),
        torch.cat([own, others], 1).exp(),
    )
    return Steps(*(part.cpu().numpy() for part in parts))
