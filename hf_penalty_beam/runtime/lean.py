"""A Transformer encoder and decoder step in a few plain tensor operations."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from .cpu.compiling import suits_kernels
from .decoder import Prediction, Survivors
from .masked_cache import MaskedCache
from .output import OutputLayer
from .pooled_cache import PooledCache
from .stack import Stack, merge_heads, padding_bias

# On a CPU the encoder reads this many tokens at a time, so that they stay in the cache.
_ENCODER_TOKENS = 640


@dataclass(frozen=True)
class LeanNetwork:
    encoder: Stack
    decoder: Stack
    output: OutputLayer
    dtype: torch.dtype
    shows_attention = True

    def encode(self, ids: Tensor, mask: Tensor) -> Tensor:
        if not ids.is_cpu:
            return self._encode(ids, mask)
        size = max(1, _ENCODER_TOKENS // ids.shape[1])
        parts = []
        for some, shown in zip(ids.split(size), mask.split(size), strict=True):
            length = ids.shape[1] - int(shown.flip(1).amax(0).argmax())  # Less common padding.
            memory = self._encode(some[:, :length], shown[:, :length])
            parts.append(torch.nn.functional.pad(memory, (0, 0, 0, ids.shape[1] - length)))
        return torch.cat(parts)

    def _encode(self, ids: Tensor, mask: Tensor) -> Tensor:
        stack, (sentences, length) = self.encoder, ids.shape
        bias = padding_bias(mask, self.dtype)
        if stack.position_bias:
            bias = bias + stack.position_bias(length, length, 0)
        x = stack.embed(ids, 0).flatten(0, 1)
        for layer in stack.layers:
            own = layer.own
            q, k, v = stack.split(own.project(stack.enter(own.norm, x)), sentences, 3)
            mixed = scaled_dot_product_attention(q, k, v, bias, scale=stack.scale)
            x = stack.leave(own.norm, x, own.output(merge_heads(mixed)))
            x = stack.feed_forward(layer, x)
        return (stack.final_norm(x) if stack.final_norm else x).view(sentences, length, -1)

    def start(self, memory: Tensor, mask: Tensor, watch: bool, exact: int | None) -> "LeanDecoder":
        return LeanDecoder(self, memory.to(self.dtype), mask, watch, exact)


class LeanDecoder:
    def __init__(
        self, network: LeanNetwork, memory: Tensor, mask: Tensor, watch: bool, exact: int | None
    ) -> None:
        self.stack, self.output = network.decoder, network.output
        self.watch, self.exact, self.position = watch, exact, 0
        kind = PooledCache if suits_kernels(memory) else MaskedCache
        self.cache = kind(self.stack, memory, mask)
        self.logits = self.output.new_table(0)

    def step(self, tokens: Tensor) -> Prediction:
        stack, cache, attention = self.stack, self.cache, None
        cache.advance(tokens.shape[1], self.position)
        x = stack.embed(tokens.reshape(-1, 1), self.position)[:, 0]
        for index, layer in enumerate(stack.layers):
            own, cross = layer.own, layer.cross
            assert cross is not None

            mixed = cache.attend_own(index, own.project(stack.enter(own.norm, x)))
            x = stack.leave(own.norm, x, own.output(mixed))

            queries = cross.project(stack.enter(cross.norm, x))
            watch = self.watch and layer is stack.layers[-1]
            mixed, attention = cache.attend_source(index, queries, watch)
            x = stack.leave(cross.norm, x, cross.output(mixed))

            x = stack.feed_forward(layer, x)
        self.position += 1

        if len(self.logits) < len(x):  # It is reused, since a fresh table costs page faults.
            self.logits = self.output.new_table(len(x))
        x = stack.final_norm(x) if stack.final_norm else x
        logits, self.states = self.output(x, self.logits[: len(x)], self.exact is not None), x
        shape = *tokens.shape, -1
        return Prediction(logits.float().view(shape), attention, x.view(shape))

    def refine(self, scores: Tensor) -> None:
        if self.exact is not None:
            self.output.refine(self.states, scores.flatten(0, 1), self.exact)

    def follow(self, parents: Tensor) -> None:
        self.cache.follow(parents)

    def keep(self, survivors: Survivors) -> None:
        self.cache.keep(survivors)
