"""A Transformer encoder and decoder step in a few plain tensor operations."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from .decoder import Alignment, Decoder, Prediction, Survivors
from .masked_cache import MaskedCache
from .stack import Linear, Stack, merge_heads, padding_bias

# On a CPU the encoder reads this many tokens at a time, so that they stay in the cache.
_ENCODER_TOKENS = 640


@dataclass(frozen=True, eq=False)
class LeanNetwork:
    model: Any
    encoder: Stack
    decoder: Stack
    output: Linear
    output_scale: float = 1  # Of what the output layer reads.
    is_shareable = True

    @property
    def heads(self) -> list[tuple[int, int]]:
        return list(product(range(len(self.decoder.layers)), range(self.decoder.heads)))

    def encode(self, ids: Tensor, mask: Tensor) -> Tensor:
        if not ids.is_cpu:
            return self._encode(ids, mask)
        size = max(1, _ENCODER_TOKENS // ids.shape[1])
        parts = []
        for some, shown in zip(ids.split(size), mask.split(size), strict=True):
            length = ids.shape[1] - int(shown.flip(1).amax(0).argmax())  # Less common padding.
            encoded = self._encode(some[:, :length], shown[:, :length])
            parts.append(torch.nn.functional.pad(encoded, (0, 0, 0, ids.shape[1] - length)))
        return torch.cat(parts)

    def _encode(self, ids: Tensor, mask: Tensor) -> Tensor:
        stack, (sentences, length) = self.encoder, ids.shape
        bias = padding_bias(mask, self.output.weight.dtype)
        if stack.position_bias:
            bias = bias + stack.position_bias(length, length, 0)
        x = stack.embed(ids, 0).flatten(0, 1)
        for layer in stack.layers:
            own = layer.own
            q, k, v = stack.split(own.query_key_value(stack.enter(own.norm, x)), sentences, 3)
            mixed = scaled_dot_product_attention(q, k, v, bias, scale=stack.scale)
            x = stack.leave(own.norm, x, own.output(merge_heads(mixed)))
            x = stack.feed_forward(layer, x)
        return (stack.final_norm(x) if stack.final_norm else x).view(sentences, length, -1)

    def start(
        self,
        ids: Tensor,
        mask: Tensor,
        alignment: Alignment | None,
        exact: int | None,
        encoded: Tensor | None = None,
    ) -> Decoder:
        encoded = self.encode(ids, mask) if encoded is None else encoded
        cache = MaskedCache(self.decoder, encoded.to(self.output.weight.dtype), mask, alignment)
        return LeanDecoder(self, cache)


class LeanDecoder:
    def __init__(self, network: LeanNetwork, cache: MaskedCache) -> None:
        self.network, self.cache, self.position = network, cache, 0

    def step(self, tokens: Tensor) -> Prediction:
        stack, cache = self.network.decoder, self.cache
        cache.advance(tokens.shape[1], self.position)
        x = stack.embed(tokens.reshape(-1, 1), self.position)[:, 0]
        for index, layer in enumerate(stack.layers):
            own, cross = layer.own, layer.cross
            assert cross is not None

            mixed = cache.attend_own(index, own.query_key_value(stack.enter(own.norm, x)))
            x = stack.leave(own.norm, x, own.output(mixed))

            mixed = cache.attend_source(index, cross.query(stack.enter(cross.norm, x)))
            x = stack.leave(cross.norm, x, cross.output(mixed))

            x = stack.feed_forward(layer, x)
        self.position += 1

        x = stack.final_norm(x) if stack.final_norm else x
        scale, shape = self.network.output_scale, (*tokens.shape, -1)
        logits = self.network.output(x if scale == 1 else x * scale)
        return Prediction(logits.float().view(shape), cache.attention(), x.view(shape))

    def refine(self, scores: Tensor) -> None:
        """Nothing is estimated."""

    def follow(self, parents: Tensor) -> None:
        self.cache.follow(parents)

    def keep(self, survivors: Survivors) -> None:
        self.cache.keep(survivors)

    def skip(self, idle: np.ndarray) -> None:
        """Torch's operations take whole tables."""
