"""A Transformer encoder and decoder step in a few plain tensor operations.

The beams of a sentence share one key-value cache that is appended to and never reordered. Each
beam has a mask of the slots that its ancestors wrote, so following a beam moves only that mask.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from .decoder import Survivors, of_beams
from .linear import Linear, Transform

# On a CPU the encoder reads this many tokens at a time, so that they stay in the cache.
_ENCODER_TOKENS = 640


@dataclass(frozen=True)
class Attention:
    norm: Transform
    project: Transform  # Queries, keys and values; in cross-attention, queries alone.
    output: Transform


@dataclass(frozen=True)
class Layer:
    own: Attention
    feed_forward_norm: Transform
    feed_forward: Transform
    cross: Attention | None = None
    project_memory: Transform | None = None


@dataclass(frozen=True)
class Stack:
    """An encoder or a decoder."""

    embed: Callable[[Tensor, int], Tensor]  # (rows, length) ids and the first one's position.
    layers: list[Layer]
    heads: int
    scale: float
    norm_first: bool
    final_norm: Transform | None
    position_bias: Callable[[int, int, int], Tensor] | None = None  # Queries, keys, first position.

    def enter(self, norm: Transform, x: Tensor) -> Tensor:
        return norm(x) if self.norm_first else x

    def leave(self, norm: Transform, x: Tensor, update: Tensor) -> Tensor:
        return x + update if self.norm_first else norm(update.add_(x))

    def feed_forward(self, layer: Layer, x: Tensor) -> Tensor:
        update = layer.feed_forward(self.enter(layer.feed_forward_norm, x))
        return self.leave(layer.feed_forward_norm, x, update)

    def split(self, x: Tensor, sentences: int, parts: int) -> tuple[Tensor, ...]:
        """(rows, parts * width) as `parts` views of (S, heads, rows / S, head width)."""
        x = x.view(sentences, x.shape[0] // sentences, parts, self.heads, -1)
        return x.permute(2, 0, 3, 1, 4).unbind()


def _merge(heads: Tensor) -> Tensor:
    return heads.transpose(1, 2).reshape(-1, heads.shape[1] * heads.shape[3])


def _padding_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.where(mask.bool(), 0.0, torch.finfo(dtype).min).to(dtype)[:, None, None]


@dataclass(frozen=True)
class LeanNetwork:
    encoder: Stack
    decoder: Stack
    output: Linear
    vocabulary: int
    dtype: torch.dtype
    shows_attention = True

    def encode(self, ids: Tensor, mask: Tensor) -> Tensor:
        size = max(1, _ENCODER_TOKENS // ids.shape[1]) if ids.is_cpu else len(ids)
        return torch.cat(list(map(self._encode, ids.split(size), mask.split(size))))

    def _encode(self, ids: Tensor, mask: Tensor) -> Tensor:
        stack, (sentences, length) = self.encoder, ids.shape
        bias = _padding_bias(mask, self.dtype)
        if stack.position_bias:
            bias = bias + stack.position_bias(length, length, 0)
        x = stack.embed(ids, 0).flatten(0, 1)
        for layer in stack.layers:
            own = layer.own
            q, k, v = stack.split(own.project(stack.enter(own.norm, x)), sentences, 3)
            mixed = scaled_dot_product_attention(q, k, v, bias, scale=stack.scale)
            x = stack.leave(own.norm, x, own.output(_merge(mixed)))
            x = stack.feed_forward(layer, x)
        return (stack.final_norm(x) if stack.final_norm else x).view(sentences, length, -1)

    def start(self, memory: Tensor, mask: Tensor, watch: bool) -> "LeanDecoder":
        return LeanDecoder(self, memory.to(self.dtype), mask, watch)


class LeanDecoder:
    def __init__(self, network: LeanNetwork, memory: Tensor, mask: Tensor, watch: bool) -> None:
        self.stack, self.output, self.watch = network.decoder, network.output, watch
        self.position = 0
        # Reused, since a fresh table costs a page fault for every thousand scores.
        self.logits = memory.new_empty(0, network.vocabulary)
        self.padding = _padding_bias(mask, memory.dtype)
        # Keys and values are stacked along the heads: (S, 2 * heads, slots, head width).
        self.sources = [
            layer.project_memory(memory.flatten(0, 1))
            .view(*memory.shape[:2], 2 * self.stack.heads, -1)
            .transpose(1, 2)
            .contiguous()
            for layer in self.stack.layers
            if layer.project_memory
        ]
        self.caches = [source[:, :, :0] for source in self.sources]
        self.ancestry = memory.new_zeros(len(memory), 1, 0)  # (S, B, slots): 0, or -inf if unseen.
        self.written_at = mask.new_zeros(0, dtype=torch.long)  # Each slot's position.

    def step(self, tokens: Tensor) -> tuple[Tensor, Tensor | None]:
        stack, (sentences, beams) = self.stack, tokens.shape
        bias = self._claim_slots(beams)
        slots, attention = bias.shape[-1], None
        x = stack.embed(tokens.reshape(-1, 1), self.position)[:, 0]
        for layer, cache, source in zip(stack.layers, self.caches, self.sources, strict=True):
            own, cross = layer.own, layer.cross
            assert cross is not None

            projected = own.project(stack.enter(own.norm, x))
            projected = projected.view(sentences, beams, 3 * stack.heads, -1).transpose(1, 2)
            cache[:, :, slots - beams : slots] = projected[:, stack.heads :]
            k, v = cache[:, :, :slots].chunk(2, 1)
            mixed = scaled_dot_product_attention(
                projected[:, : stack.heads], k, v, bias, scale=stack.scale
            )
            x = stack.leave(own.norm, x, own.output(_merge(mixed)))

            (q,) = stack.split(cross.project(stack.enter(cross.norm, x)), sentences, 1)
            k, v = source.chunk(2, 1)
            if self.watch and layer is stack.layers[-1]:
                weights = torch.add(self.padding, q @ k.mT, alpha=stack.scale).softmax(-1)
                mixed, attention = weights @ v, weights.mean(1, dtype=torch.float32)
            else:
                mixed = scaled_dot_product_attention(q, k, v, self.padding, scale=stack.scale)
            x = stack.leave(cross.norm, x, cross.output(_merge(mixed)))

            x = stack.feed_forward(layer, x)
        self.position += 1
        if len(self.logits) < len(x):
            self.logits = self.logits.new_empty(len(x), self.logits.shape[1])
        logits = self.output(stack.final_norm(x) if stack.final_norm else x, self.logits[: len(x)])
        return logits.float().view(sentences, beams, -1), attention

    def follow(self, parents: Tensor) -> None:
        self.ancestry = of_beams(self.ancestry, parents)

    def keep(self, survivors: Survivors) -> None:
        self.caches = [survivors.compact(cache, self.ancestry.shape[2]) for cache in self.caches]
        self.sources = [survivors.compact(source) for source in self.sources]
        self.padding = self.padding[survivors.order]
        self.ancestry = self.ancestry[survivors.order]

    def _claim_slots(self, beams: int) -> Tensor:
        """Give each beam a new slot, and return the self-attention bias (S, heads or 1, B, slots)."""
        used = self.ancestry.shape[2]
        if used + beams > self.caches[0].shape[2]:
            room = max(2 * used, beams * (self.padding.shape[-1] + 8))
            for index, cache in enumerate(self.caches):
                self.caches[index] = cache.new_empty(*cache.shape[:2], room, cache.shape[3])
                self.caches[index][:, :, :used] = cache[:, :, :used]
        self.ancestry = pad(self.ancestry.expand(-1, beams, -1), (0, beams), value=-math.inf)
        self.ancestry.diagonal(used, 1, 2).zero_()
        bias = self.ancestry[:, None]
        if self.stack.position_bias is None:
            return bias
        self.written_at = pad(self.written_at, (0, beams), value=self.position)
        by_position = self.stack.position_bias(1, self.position + 1, self.position)
        return bias + by_position[..., self.written_at]
