"""Teacher forcing: what a model makes of given translations, whether or not it has an encoder.

Shapes: R rows, T target tokens, N input tokens, V vocabulary.
"""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel

from .prompts import IGNORED
from .recorder import AttentionRecorder, Heads
from .widening import widening

_MOST_TOKENS, _MOST_LOGITS = 4096, 1 << 24  # In one batch.
Rows = Sequence[Sequence[int]]


class Forced(NamedTuple):
    output: Any  # The model's own.
    logits: Tensor  # (R, T, V)
    labels: Tensor  # (R, T): the token that each position predicts, or `IGNORED`.
    source_mask: Tensor  # (R, N): true for the encoder's input, or for the prompt.
    queries: Tensor  # (R, T): the decoder's position that makes each prediction.

    def attention(self, recorder: AttentionRecorder, heads: Heads) -> Tensor:
        """(R, heads, T, N): each head's weights on the source, if `recorder` saw this pass."""
        seen = torch.stack([recorder.weights[layer][:, head] for layer, head in heads], 1)
        places = self.queries[:, None, :, None].expand(-1, len(heads), -1, seen.shape[3])
        return seen.gather(2, places) * self.source_mask[:, None, None]


def collate(model: Any, sources: Rows, routes: Rows) -> dict[str, Tensor]:
    """A batch such as a Trainer has. A route is a translation's ids, from the start token on."""
    rows: dict[str, Rows] = {"input_ids": sources, "labels": [route[1:] for route in routes]}
    if model.config.is_encoder_decoder:
        rows["decoder_input_ids"] = [route[:-1] for route in routes]
    else:
        pairs = list(zip(sources, rows["labels"], strict=True))
        rows["input_ids"] = [[*source, *target] for source, target in pairs]
        rows["labels"] = [[*[IGNORED] * len(source), *target] for source, target in pairs]
    rows["attention_mask"] = [[1] * len(row) for row in rows["input_ids"]]
    # Some encoders count positions by comparing the ids with their pad token.
    pad = getattr(model.config, "pad_token_id", None) or 0
    fillers = {"labels": IGNORED, "attention_mask": 0}
    return {
        name: pad_sequence(
            [torch.tensor(row, dtype=torch.long) for row in some], True, fillers.get(name, pad)
        ).to(model.device)
        for name, some in rows.items()
    }


def teacher_forced(model: Any, batch: Mapping[str, Tensor]) -> Forced:
    """One pass, with gradients. `model` may be wrapped, as for several processes or an adapter."""
    inner = next(one for one in model.modules() if isinstance(one, PreTrainedModel))
    labels = batch["labels"]
    mask = batch.get("attention_mask", torch.ones_like(batch["input_ids"])).bool()
    # Given labels, a model computes a loss of its own, at the cost of a second softmax.
    inputs: dict[str, Any] = {"use_cache": False, **batch}
    if inner.config.is_encoder_decoder:
        if "decoder_input_ids" in inputs:
            del inputs["labels"]
        with widening(inner):
            output = model(**inputs)
        queries = torch.arange(labels.shape[1], device=labels.device).expand_as(labels)
        return Forced(output, output["logits"], labels, mask, queries)

    del inputs["labels"]
    is_label = labels[:, 1:] != IGNORED
    queries = (~is_label).int().argsort(dim=1, stable=True)[:, : max(1, int(is_label.sum(1).max()))]
    if "logits_to_keep" in inspect.signature(inner.forward).parameters:
        inputs["logits_to_keep"] = labels.shape[1] - int(queries[:, 0].min())
    with widening(inner):
        output = model(**inputs)
    kept = (queries - labels.shape[1] + output["logits"].shape[1]).clamp_min(0)
    logits = output["logits"][torch.arange(len(kept), device=kept.device)[:, None], kept]
    in_prompt = torch.arange(labels.shape[1], device=labels.device) <= queries[:, :1]
    return Forced(output, logits, labels[:, 1:].gather(1, queries), mask & in_prompt, queries)


@torch.inference_mode()
def log_probabilities(model: Any, sources: Rows, routes: Rows) -> list[np.ndarray]:
    """Of each token of each route but the first, given its source."""
    sizes = [len(source) + len(route) for source, route in zip(sources, routes, strict=True)]
    order = sorted(range(len(sizes)), key=lambda row: -sizes[row])
    vocabulary, found = model.config.get_text_config(decoder=True).vocab_size, {}
    while order:
        count = max(1, min(_MOST_TOKENS, 2 * _MOST_LOGITS // vocabulary) // sizes[order[0]])
        count = min(
            count,
            max(
                256 // sizes[order[0]],
                sum(sizes[r] >= 0.8 * sizes[order[0]] for r in order[:count]),
            ),
        )
        rows, order = order[:count], order[count:]
        batch = collate(model, [sources[row] for row in rows], [routes[row] for row in rows])
        forced = teacher_forced(model, batch)
        logits = forced.logits.float().log_softmax(2)
        chosen = logits.gather(2, forced.labels.clamp_min(0)[..., None])[..., 0]
        for row, values in zip(rows, chosen.numpy(force=True), strict=True):
            found[row] = values[: len(routes[row]) - 1]
    return [found[row] for row in range(len(sizes))]
