"""A decoder step for any model, through its own `forward`."""

import inspect
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import Cache, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from ..attention_recorder import AttentionRecorder, attention_heads
from .decoder import (
    AttentionRequest,
    Decoder,
    Prediction,
    Survivors,
    last_tokens,
    normalise_over_columns,
    without_last,
)


class GeneralNetwork:
    """The fallback `Network`, for any model that has no faster one."""

    is_thread_safe = False

    def __init__(self, model: PreTrainedModel) -> None:
        self.model, self.heads = model, attention_heads(model)

    def start(
        self,
        ids: Tensor,
        mask: Tensor,
        alignment: AttentionRequest | None,
        exact_top_k: int | None,
        encoded: Tensor | None = None,
    ) -> Decoder:
        if not self.model.config.is_encoder_decoder:
            return CausalDecoder(self.model, ids, mask, alignment)
        if encoded is None:
            encoded = self.model.get_encoder()(input_ids=ids, attention_mask=mask)[0]
        return Seq2SeqDecoder(self.model, encoded, mask, alignment)


class GeneralDecoder:
    """The base of the encoder-decoder and decoder-only steps. Each beam is a row of the model's batch."""

    def __init__(
        self,
        model: PreTrainedModel,
        tokens: Tensor,
        is_token: Tensor,
        alignment: AttentionRequest | None,
    ):
        self.model, self.tokens, self.beams = model, tokens, 1
        self.heads = alignment.by_layer() if alignment else {}
        self.recorder = AttentionRecorder(model, self.heads) if self.heads else None
        self.cache: dict[str, Cache] = {}  # By the name of the model's argument for it.
        # Tensors that are the same for all beams of a sentence.
        self.shared = {"columns": alignment.column_mask(is_token)} if alignment else {}

    def step(self, tokens: Tensor) -> Prediction:
        if tokens.shape[1] != self.beams:
            self.follow(torch.zeros_like(tokens))
        self.tokens = torch.cat([self.tokens, tokens.reshape(-1, 1)], 1)
        with self.recorder or nullcontext():
            logits = self._forward(1 if self.cache else self.tokens.shape[1])
        logits = logits[:, -1].float().contiguous().view(*tokens.shape, -1)
        if self.recorder is None:
            return Prediction(logits, None)
        recorded = self.recorder.weights
        weights = [
            self._source_columns(recorded[layer][:, head, -1].to(tokens.device))
            for layer, heads in self.heads.items()
            for head in heads
        ]
        shares = normalise_over_columns(torch.stack(weights, 1), self.shared["columns"][:, None])
        return Prediction(logits, shares.mean(1).view(*tokens.shape, -1))

    def _forward(self, count: int) -> Tensor:
        """Run the last `count` tokens, which are not yet in the cache, and return the logits."""
        output = self.model(**self._inputs(count), **self.cache, use_cache=True, return_dict=True)
        self.cache = {name: part for name, part in output.items() if isinstance(part, Cache)}
        return output.logits

    def _inputs(self, count: int) -> dict[str, Any]:
        raise NotImplementedError

    def _source_columns(self, weights: Tensor) -> Tensor:
        """Rearrange a head's weights (rows, keys) to match the columns of the input ids."""
        return weights

    def follow(self, parents: Tensor) -> None:
        sentences = torch.arange(len(parents), device=parents.device)
        self._select(sentences[:, None] * self.beams + parents)
        self.beams = parents.shape[1]

    def keep(self, survivors: Survivors) -> None:
        beams = torch.arange(self.beams, device=survivors.order.device)
        self._select(survivors.order[:, None] * self.beams + beams)

    def skip(self, idle: np.ndarray) -> None:
        """Torch computes all rows at once, so none is skipped."""

    def _select(self, rows: Tensor) -> None:
        rows = rows.flatten()
        if len(rows) != len(self.tokens):  # Otherwise beams only moved within their sentences.
            self.shared = {name: part[rows] for name, part in self.shared.items()}
        self.tokens = self.tokens[rows]
        for cache in self.cache.values():
            cache.reorder_cache(rows)  # type: ignore[arg-type]


class Seq2SeqDecoder(GeneralDecoder):
    def __init__(
        self,
        model: PreTrainedModel,
        encoded: Tensor,
        mask: Tensor,
        alignment: AttentionRequest | None,
    ):
        super().__init__(model, mask[:, :0].long(), mask.bool(), alignment)
        self.shared |= {"encoded": encoded, "mask": mask}

    def _inputs(self, count: int) -> dict[str, Any]:
        return {
            "encoder_outputs": BaseModelOutput(last_hidden_state=self.shared["encoded"]),
            "attention_mask": self.shared["mask"],
            "decoder_input_ids": self.tokens[:, -count:],
        }


class CausalDecoder(GeneralDecoder):
    """Reads each prompt once, for all its beams."""

    def __init__(
        self, model: PreTrainedModel, ids: Tensor, mask: Tensor, alignment: AttentionRequest | None
    ):
        # Sliding windows and linear attention need the padding on the left.
        is_token = without_last(mask)
        order = is_token.int().argsort(dim=1, stable=True)
        super().__init__(model, ids.gather(1, order)[:, 1:], is_token, alignment)
        self.shared |= {
            "mask": is_token.gather(1, order)[:, 1:].long(),
            "key_positions": order.argsort(1),
        }
        # An adapter's `forward` passes on arguments that it does not name.
        unwrapped = next(part for part in model.modules() if isinstance(part, PreTrainedModel))
        self.forward_parameters = inspect.signature(unwrapped.forward).parameters
        if self.tokens.shape[1]:
            self._forward(self.tokens.shape[1])
        self.first_tokens: Tensor | None = last_tokens(ids, mask)

    def step(self, tokens: Tensor) -> Prediction:
        if self.first_tokens is not None:
            tokens, self.first_tokens = self.first_tokens.expand_as(tokens), None
        return super().step(tokens)

    def _inputs(self, count: int) -> dict[str, Any]:
        mask = self.shared["mask"]
        mask = pad(mask, (0, self.tokens.shape[1] - mask.shape[1]), value=1)
        positions = (mask.cumsum(1)[:, -count:] - 1).clamp_min(0)
        optional = {"position_ids": positions, "logits_to_keep": 1}
        supported = {
            name: value for name, value in optional.items() if name in self.forward_parameters
        }
        return {"input_ids": self.tokens[:, -count:], "attention_mask": mask, **supported}

    def _source_columns(self, weights: Tensor) -> Tensor:
        # `key_positions` counts the column of padding that was cut off.
        weights = pad(weights, (self.tokens.shape[1] + 1 - weights.shape[1], 0))
        return weights.gather(1, self.shared["key_positions"])
