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

from ..recorder import AttentionRecorder, attention_heads
from .decoder import (
    Alignment,
    Decoder,
    Prediction,
    Survivors,
    last_tokens,
    share_of_columns,
    without_last,
)


class GeneralNetwork:
    is_shareable = False

    def __init__(self, model: Any) -> None:
        self.model, self.heads = model, attention_heads(model)

    def start(
        self,
        ids: Tensor,
        mask: Tensor,
        alignment: Alignment | None,
        exact: int | None,
        encoded: Tensor | None = None,
    ) -> Decoder:
        if not self.model.config.is_encoder_decoder:
            return CausalDecoder(self.model, ids, mask, alignment)
        if encoded is None:
            encoded = self.model.get_encoder()(input_ids=ids, attention_mask=mask)[0]
        return Seq2SeqDecoder(self.model, encoded, mask, alignment)


class GeneralDecoder:
    """What both kinds of model share. Each beam is a row of the model's batch."""

    def __init__(self, model: Any, tokens: Tensor, shown: Tensor, alignment: Alignment | None):
        self.model, self.tokens, self.beams = model, tokens, 1
        self.heads = alignment.by_layer() if alignment else {}
        self.recorder = AttentionRecorder(model, self.heads) if self.heads else None
        self.cache: dict[str, Cache] = {}  # Under the name that the model gives it.
        # What is the same for all beams of a sentence.
        self.shared = {"columns": alignment.among(shown)} if alignment else {}

    def step(self, tokens: Tensor) -> Prediction:
        if tokens.shape[1] != self.beams:
            self.follow(torch.zeros_like(tokens))
        self.tokens = torch.cat([self.tokens, tokens.reshape(-1, 1)], 1)
        with self.recorder or nullcontext():
            logits = self._read(1 if self.cache else self.tokens.shape[1])
        logits = logits[:, -1].float().contiguous().view(*tokens.shape, -1)
        if self.recorder is None:
            return Prediction(logits, None)
        seen = self.recorder.weights
        weights = [
            self._over_source(seen[layer][:, head, -1])
            for layer, heads in self.heads.items()
            for head in heads
        ]
        shares = share_of_columns(torch.stack(weights, 1), self.shared["columns"][:, None])
        return Prediction(logits, shares.mean(1).view(*tokens.shape, -1))

    def _read(self, count: int) -> Tensor:
        """The logits after the last `count` tokens, which the cache lacks."""
        output = self.model(**self._inputs(count), **self.cache, use_cache=True, return_dict=True)
        self.cache = {name: part for name, part in output.items() if isinstance(part, Cache)}
        return output.logits

    def _inputs(self, count: int) -> dict[str, Any]:
        raise NotImplementedError

    def _over_source(self, weights: Tensor) -> Tensor:
        """A head's weights (rows, keys), by the columns of the source's ids."""
        return weights

    def refine(self, scores: Tensor) -> None:
        """Nothing is estimated."""

    def follow(self, parents: Tensor) -> None:
        sentences = torch.arange(len(parents), device=parents.device)
        self._select(sentences[:, None] * self.beams + parents)
        self.beams = parents.shape[1]

    def keep(self, survivors: Survivors) -> None:
        beams = torch.arange(self.beams, device=survivors.order.device)
        self._select(survivors.order[:, None] * self.beams + beams)

    def skip(self, idle: np.ndarray) -> None:
        """Torch's operations take whole tables."""

    def _select(self, rows: Tensor) -> None:
        rows = rows.flatten()
        if len(rows) != len(self.tokens):  # Else beams only changed places within their sentences.
            self.shared = {name: part[rows] for name, part in self.shared.items()}
        self.tokens = self.tokens[rows]
        for cache in self.cache.values():
            cache.reorder_cache(rows)  # type: ignore[arg-type]


class Seq2SeqDecoder(GeneralDecoder):
    def __init__(self, model: Any, encoded: Tensor, mask: Tensor, alignment: Alignment | None):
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

    def __init__(self, model: Any, ids: Tensor, mask: Tensor, alignment: Alignment | None):
        # Sliding windows and linear attention need the padding on the left.
        shown = without_last(mask)
        order = shown.int().argsort(dim=1, stable=True)
        super().__init__(model, ids.gather(1, order)[:, 1:], shown, alignment)
        self.shared |= {"mask": shown.gather(1, order)[:, 1:].long(), "places": order.argsort(1)}
        # An adapter's `forward` passes on arguments that it does not name.
        inner = next(one for one in model.modules() if isinstance(one, PreTrainedModel))
        self.accepted = inspect.signature(inner.forward).parameters
        if self.tokens.shape[1]:
            self._read(self.tokens.shape[1])
        self.last: Tensor | None = last_tokens(ids, mask)

    def step(self, tokens: Tensor) -> Prediction:
        tokens, self.last = tokens if self.last is None else self.last.expand_as(tokens), None
        return super().step(tokens)

    def _inputs(self, count: int) -> dict[str, Any]:
        mask = self.shared["mask"]
        mask = pad(mask, (0, self.tokens.shape[1] - mask.shape[1]), value=1)
        positions = (mask.cumsum(1)[:, -count:] - 1).clamp_min(0)
        optional = {"position_ids": positions, "logits_to_keep": 1}
        taken = {name: value for name, value in optional.items() if name in self.accepted}
        return {"input_ids": self.tokens[:, -count:], "attention_mask": mask, **taken}

    def _over_source(self, weights: Tensor) -> Tensor:
        # `places` counts the column of padding that was cut off.
        weights = pad(weights, (self.tokens.shape[1] + 1 - weights.shape[1], 0))
        return weights.gather(1, self.shared["places"])
