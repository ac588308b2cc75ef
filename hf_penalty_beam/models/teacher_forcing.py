"""Teacher forcing: a model's predictions for given translations, with or without an encoder.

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

from .attention_recorder import AttentionRecorder, Heads
from .loading import input_device
from .prompts import IGNORE_INDEX
from .upcasting import upcast_if_faster

_MAX_BATCH_TOKENS, _MAX_BATCH_LOGITS = 4096, 1 << 24
Rows = Sequence[Sequence[int]]


class ForcedPass(NamedTuple):
    """The result of a teacher-forced pass, arranged by target token."""

    output: Any  # What the model returned.
    logits: Tensor  # (R, T, V)
    labels: Tensor  # (R, T): the token that each position predicts, or `IGNORE_INDEX`.
    source_mask: Tensor  # (R, N): true for the encoder's input, or for the prompt.
    positions: Tensor  # (R, T): the decoder's position that makes each prediction.

    def attention(self, recorder: AttentionRecorder, heads: Heads) -> Tensor:
        """(R, heads, T, N): each head's weights on the source. `recorder` must have recorded this pass."""
        weights = torch.stack([recorder.weights[layer][:, head] for layer, head in heads], 1)
        index = self.positions[:, None, :, None].expand(-1, len(heads), -1, weights.shape[3])
        return weights.gather(2, index) * self.source_mask[:, None, None]


def collate(model: PreTrainedModel, sources: Rows, hypotheses: Rows) -> dict[str, Tensor]:
    """A batch as a Trainer gives it to the model. Each hypothesis begins with the start token."""
    rows: dict[str, Rows] = {
        "input_ids": sources,
        "labels": [hypothesis[1:] for hypothesis in hypotheses],
    }
    if model.config.is_encoder_decoder:
        rows["decoder_input_ids"] = [hypothesis[:-1] for hypothesis in hypotheses]
    else:
        pairs = list(zip(sources, rows["labels"], strict=True))
        rows["input_ids"] = [[*source, *target] for source, target in pairs]
        rows["labels"] = [[*[IGNORE_INDEX] * len(source), *target] for source, target in pairs]
    rows["attention_mask"] = [[1] * len(row) for row in rows["input_ids"]]
    # Some encoders count positions by comparing the ids with their pad token.
    pad = getattr(model.config, "pad_token_id", None) or 0
    fillers = {"labels": IGNORE_INDEX, "attention_mask": 0}
    return {
        name: pad_sequence(
            [torch.tensor(row, dtype=torch.long) for row in column], True, fillers.get(name, pad)
        ).to(input_device(model))
        for name, column in rows.items()
    }


def teacher_forced(model: torch.nn.Module, batch: Mapping[str, Tensor]) -> ForcedPass:
    """One forward pass, with gradients. `model` may be wrapped, as by DDP or PEFT."""
    unwrapped = next(module for module in model.modules() if isinstance(module, PreTrainedModel))
    labels = batch["labels"]
    mask = batch.get("attention_mask", torch.ones_like(batch["input_ids"])).bool()
    # Given labels, a model computes a loss of its own, at the cost of a second softmax.
    inputs: dict[str, Any] = {"use_cache": False, **batch}
    if unwrapped.config.is_encoder_decoder:
        if "decoder_input_ids" in inputs:
            del inputs["labels"]
        with upcast_if_faster(unwrapped):
            output = model(**inputs)
        positions = torch.arange(labels.shape[1], device=labels.device).expand_as(labels)
        return ForcedPass(output, output["logits"], labels, mask, positions)

    del inputs["labels"]
    is_label = labels[:, 1:] != IGNORE_INDEX
    longest = max(1, int(is_label.sum(1).max()))
    positions = (~is_label).int().argsort(dim=1, stable=True)[:, :longest]
    if "logits_to_keep" in inspect.signature(unwrapped.forward).parameters:
        inputs["logits_to_keep"] = labels.shape[1] - int(positions[:, 0].min())
    with upcast_if_faster(unwrapped):
        output = model(**inputs)
    kept = (positions - labels.shape[1] + output["logits"].shape[1]).clamp_min(0)
    logits = output["logits"][torch.arange(len(kept), device=kept.device)[:, None], kept]
    in_prompt = torch.arange(labels.shape[1], device=labels.device) <= positions[:, :1]
    return ForcedPass(
        output, logits, labels[:, 1:].gather(1, positions), mask & in_prompt, positions
    )


@torch.inference_mode()
def log_probabilities(model: PreTrainedModel, sources: Rows, hypotheses: Rows) -> list[np.ndarray]:
    """The log probability of each hypothesis's tokens after the start token, given its source."""
    sizes = [len(source) + len(ids) for source, ids in zip(sources, hypotheses, strict=True)]
    order = sorted(range(len(sizes)), key=lambda row: -sizes[row])
    vocab_size, found = model.config.get_text_config(decoder=True).vocab_size, {}
    while order:
        longest = sizes[order[0]]
        count = max(1, min(_MAX_BATCH_TOKENS, 2 * _MAX_BATCH_LOGITS // vocab_size) // longest)
        # To limit padding, a batch of over 256 tokens takes only rows of similar length.
        similar = sum(sizes[row] >= 0.8 * longest for row in order[:count])
        count = min(count, max(256 // longest, similar))
        rows, order = order[:count], order[count:]
        batch = collate(model, [sources[row] for row in rows], [hypotheses[row] for row in rows])
        forced = teacher_forced(model, batch)
        logits = forced.logits.float().log_softmax(2)
        chosen = logits.gather(2, forced.labels.clamp_min(0)[..., None])[..., 0]
        for row, values in zip(rows, chosen.numpy(force=True), strict=True):
            found[row] = values[: len(hypotheses[row]) - 1]
    return [found[row] for row in range(len(sizes))]
