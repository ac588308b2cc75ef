"""A decoder step for any encoder-decoder model, through its own `forward`."""

import inspect
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from ..models.attention import CrossAttention, can_record
from .decoder import Prediction, Survivors


class GeneralNetwork:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.shows_attention = can_record(model)

    def encode(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.model.get_encoder()(input_ids=ids, attention_mask=mask)[0]

    def start(
        self, memory: Tensor, mask: Tensor, watch: bool, exact: int | None
    ) -> "GeneralDecoder":
        return GeneralDecoder(self.model, memory, mask, watch)


class GeneralDecoder:
    def __init__(self, model: Any, memory: Tensor, mask: Tensor, watch: bool) -> None:
        self.model, self.memory, self.mask = model, memory, mask
        self.attention = CrossAttention(model) if watch else None
        self.prefix = mask.new_zeros(len(mask), 0, dtype=torch.long)
        self.beams = 1
        self.cache: Any = None

    def step(self, tokens: Tensor) -> Prediction:
        if tokens.shape[1] != self.beams:
            self.follow(torch.zeros_like(tokens))
        self.prefix = torch.cat([self.prefix, tokens.reshape(-1, 1)], 1)
        # Transformers renamed this argument within the releases that we support.
        parameters = inspect.signature(self.model.forward).parameters
        cache_name = "cache" if "cache" in parameters else "past_key_values"
        with self.attention.recording() if self.attention else nullcontext():
            output = self.model(
                encoder_outputs=BaseModelOutput(last_hidden_state=self.memory),
                attention_mask=self.mask,
                decoder_input_ids=self.prefix if self.cache is None else self.prefix[:, -1:],
                use_cache=True,
                return_dict=True,
                **{cache_name: self.cache},
            )
        self.cache = output.get(cache_name)
        logits = output.logits[:, -1].float().contiguous().view(*tokens.shape, -1)
        if self.attention is None:
            return Prediction(logits, None)
        return Prediction(logits, self.attention.weights(self.mask)[:, -1].view(*tokens.shape, -1))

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
        self.prefix = self.prefix[rows]
        if self.cache is not None:
            self.cache.reorder_cache(rows)
        if len(rows) != len(self.mask):  # Else beams only changed places within their sentences.
            self.memory, self.mask = self.memory[rows], self.mask[rows]
            if self.attention and "keys" in self.attention.seen:
                self.attention.seen["keys"] = self.attention.seen["keys"][rows]
