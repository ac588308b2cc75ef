"""An encoder, a prompt's reading and a decoder step, in a few plain tensor operations."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from .decoder import Alignment, Decoder, Prediction, Survivors, last_tokens, to_device, without_last
from .masked_cache import MaskedCache
from .prefixes import PrefixTree
from .stack import Linear, Stack, merge_heads, padding_bias

# On a CPU the encoder reads this many tokens at a time, so that they stay in the cache.
_ENCODER_TOKENS = 640


@dataclass(frozen=True, eq=False)
class LeanNetwork:
    model: Any
    encoder: Stack | None  # A language model has none.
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
        assert stack is not None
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
        dtype, shown = self.output.weight.dtype, mask.bool() if self.encoder else without_last(mask)
        cache = MaskedCache(self.decoder, shown, dtype, alignment)
        if self.encoder is None:
            self._read_prompts(ids, shown, cache)
            return LeanDecoder(self, cache, last_tokens(ids, mask))
        cache.store_sources((self.encode(ids, mask) if encoded is None else encoded).to(dtype))
        return LeanDecoder(self, cache)

    def _read_prompts(self, ids: Tensor, shown: Tensor, cache: MaskedCache) -> None:
        """Only attention takes the padded table. The products take each distinct token once."""
        stack, dtype = self.decoder, self.output.weight.dtype
        tree = PrefixTree.of(ids.numpy(force=True), shown.numpy(force=True))
        caches = cache.for_prompts()
        if not len(tree.tokens):
            return
        nodes, tokens, positions, sentences, columns = (to_device(one, ids.device) for one in tree)
        assert stack.rotary is not None
        rotation = stack.rotary.for_heads(positions, dtype)
        # Padding sees itself, so that no row is empty.
        order = torch.arange(ids.shape[1], device=ids.device)
        seen = (shown[:, None, None] & (order < order[:, None])) | (order == order[:, None])
        x = stack.embed(tokens[:, None], 0)[:, 0]
        for layer, stored in zip(stack.layers, caches, strict=True):
            own = layer.own
            q, stacked = (one[nodes].transpose(1, 2) for one in own.rotated(own.norm(x), rotation))
            stored.copy_(stacked)
            if layer is stack.layers[-1]:
                break
            k, v = stacked.repeat_interleave(stack.heads // stack.key_heads, 1).chunk(2, 1)
            mixed = scaled_dot_product_attention(q, k, v, seen, scale=stack.scale)
            x = stack.feed_forward(layer, x + own.output(mixed[sentences, :, columns].flatten(1)))


class LeanDecoder:
    def __init__(self, network: LeanNetwork, cache: MaskedCache, first: Tensor | None = None):
        """`first` (S, 1) stands for the first step's tokens."""
        self.network, self.cache, self.first, self.position = network, cache, first, 0

    def step(self, tokens: Tensor) -> Prediction:
        stack, cache = self.network.decoder, self.cache
        tokens, self.first = tokens if self.first is None else self.first.expand_as(tokens), None
        cache.advance(tokens.shape[1], self.position)
        x, rotation = stack.embed(tokens.reshape(-1, 1), self.position)[:, 0], None
        if stack.rotary:
            positions = (cache.lengths + self.position).expand_as(tokens)
            rotation = stack.rotary.for_heads(positions, x.dtype)
        for index, layer in enumerate(stack.layers):
            own, cross = layer.own, layer.cross
            entered = stack.enter(own.norm, x)
            if rotation:
                q, stacked = own.rotated(entered, rotation)
            else:
                heads = own.query_key_value(entered).view(len(x), 3 * stack.heads, -1)
                q, stacked = heads[:, : stack.heads], heads[:, stack.heads :]
            x = stack.leave(own.norm, x, own.output(cache.attend_own(index, q, stacked)))
            if cross:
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
