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
from ..scorers.request import Request
from ..scorers.source import Source
from .contrast import Steps
from .states import Reading, written_states

logger = logging.getLogger(__name__)

_CHUNK = 2000
_GUESSES = 8
_SCORES = 1 << 24  # In one batch's table of logits.
_FEWEST_TOKENS = 512


Example = tuple[int, list[int], list[int]]  # The pair's number, its source ids and its target ids.


def reference_steps(
    model: Any, prompting: Prompting, examples: Iterable[Example], done: Progress
) -> Iterator[Steps]:
    """Their steps, a chunk at a time. `done` hears of each pair."""
    tokens = max(_FEWEST_TOKENS, _SCORES // len(prompting.tokenizer))
    remaining, told, too_long = iter(examples), 0, 0
    while chunk := list(islice(remaining, _CHUNK)):
        kept = [
            (n, s, prompting.route(t))
            for n, s, t in chunk
            if max(len(s), len(t)) <= prompting.window
        ]
        too_long += len(chunk) - len(kept)
        batches = by_length(
            [max(len(source), len(route)) for _, source, route in kept], tokens, tokens
        )
        with evaluating(model), torch.inference_mode():
            parts = [
                _steps(model, prompting, [kept[index] for index in batch]) for batch in batches
            ]
        done(chunk[-1][0] + 1 - told)
        told = chunk[-1][0] + 1
        if parts:
            yield Steps(*map(np.concatenate, zip(*parts, strict=True)))
    if too_long:
        logger.warning("Left out %d pair(s) that are longer than the model's window.", too_long)


def _steps(model: Any, prompting: Prompting, examples: list[Example]) -> Steps:
    numbers, *sides = zip(*examples, strict=True)
    (source, mask), (route, written) = (
        padded(rows, prompting.tokenizer.pad_token_id, model.device) for rows in sides
    )
    attention = CrossAttention(model) if can_record(model) else None
    with attention.recording() if attention else nullcontext():
        output = model(source, mask, decoder_input_ids=route[:, :-1], use_cache=False)
    states = written_states(route[:, :-1])
    if attention:
        requests = [Request("", ids, prompting.span(ids), prompting.languages) for ids in sides[0]]
        is_text = Source.of(prompting, requests, model.device).is_text
        sentences = torch.arange(len(source), device=model.device)
        states = torch.cat(
            [states, Reading(source, is_text)(attention.weights(mask), sentences)], 2
        )

    steps = written[:, 1:] == 1
    logits, taken = output.logits[steps].float()[:, None], route[:, 1:][steps]
    sums = log_sums(logits)
    own = logits[:, 0].gather(1, taken[:, None]) - sums
    logits[:, 0].scatter_(1, taken[:, None], -torch.inf)
    others, _, guesses = map(torch.from_numpy, top_candidates(logits, -sums, _GUESSES))
    parts = (
        source.new_tensor(numbers)[:, None].expand_as(steps)[steps],
        states[steps],
        torch.cat([taken[:, None].cpu(), guesses], 1),
        torch.cat([own.cpu(), others], 1).exp(),
    )
    return Steps(*(part.cpu().numpy() for part in parts))
