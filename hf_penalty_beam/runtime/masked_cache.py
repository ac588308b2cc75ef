"""Keys and values for torch's own attention, on any device.

The beams of a sentence share one cache that is appended to and never reordered. Each beam has a
mask of the slots that its ancestors wrote, so following a beam moves only that mask.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from .decoder import Alignment, Survivors, of_beams, share_of_columns
from .stack import Stack, merge_heads, padding_bias


class MaskedCache:
    def __init__(
        self, stack: Stack, encoded: Tensor, mask: Tensor, alignment: Alignment | None
    ) -> None:
        self.heads = alignment.by_layer() if alignment else {}
        self.columns = alignment.among(mask.bool())[:, None, None] if alignment else None
        self.weights: list[Tensor] = []  # This step's, of each alignment head: (S, B, N).
        self.stack, self.padding = stack, padding_bias(mask, encoded.dtype)
        # Keys and values are stacked along the heads: (layers, S, 2 * heads, slots, head width).
        crosses = [layer.cross for layer in stack.layers if layer.cross]
        width = len(crosses[0].key.weight) // stack.heads
        (sentences, length), heads = mask.shape, 2 * stack.heads
        self.sources = encoded.new_empty(len(crosses), sentences, heads, length, width)
        for index, cross in enumerate(crosses):
            projected = cross.key_value(encoded).view(sentences, length, heads, width)
            self.sources[index] = projected.transpose(1, 2)
        self.caches = self.sources[..., :0, :]
        self.ancestry = encoded.new_zeros(
            len(encoded), 1, 0
        )  # (S, B, slots): 0, or -inf if unseen.
        self.written_at = mask.new_zeros(0, dtype=torch.long)  # Each slot's position.

    def advance(self, beams: int, position: int) -> None:
        """Give each beam a new slot."""
        used = self.ancestry.shape[2]
        if used + beams > self.caches.shape[3]:
            size = max(2 * used, beams * (self.padding.shape[-1] + 8))
            old = self.caches
            self.caches = old.new_empty(*old.shape[:3], size, old.shape[4])
            self.caches[..., :used, :] = old[..., :used, :]
        self.ancestry = pad(self.ancestry.expand(-1, beams, -1), (0, beams), value=-math.inf)
        self.ancestry.diagonal(used, 1, 2).zero_()
        self.bias = self.ancestry[:, None]
        if self.stack.position_bias:
            self.written_at = pad(self.written_at, (0, beams), value=position)
            by_position = self.stack.position_bias(1, position + 1, position)
            self.bias = self.bias + by_position[..., self.written_at]

    def attend_own(self, layer: int, projected: Tensor) -> Tensor:
        heads, cache = self.stack.heads, self.caches[layer]
        sentences, beams, slots = self.ancestry.shape
        projected = projected.view(sentences, beams, 3 * heads, -1).transpose(1, 2)
        cache[:, :, slots - beams : slots] = projected[:, heads:]
        q, (k, v) = projected[:, :heads], cache[:, :, :slots].chunk(2, 1)
        return merge_heads(scaled_dot_product_attention(q, k, v, self.bias, scale=self.stack.scale))

    def attend_source(self, layer: int, queries: Tensor) -> Tensor:
        (q,), scale = self.stack.split(queries, len(self.padding), 1), self.stack.scale
        k, v = self.sources[layer].chunk(2, 1)
        if layer not in self.heads:
            return merge_heads(scaled_dot_product_attention(q, k, v, self.padding, scale=scale))
        weights = torch.add(self.padding, q @ k.mT, alpha=scale).softmax(-1)
        self.weights += [weights[:, head] for head in self.heads[layer]]
        return merge_heads(weights @ v)

    def attention(self) -> Tensor | None:
        """What the alignment heads have shown since the last call."""
        if self.columns is None or not self.weights:
            return None
        weights, self.weights = torch.stack(self.weights, 1), []
        return share_of_columns(weights.float(), self.columns).mean(1)

    def follow(self, parents: Tensor) -> None:
        self.ancestry = of_beams(self.ancestry, parents)

    def keep(self, survivors: Survivors) -> None:
        self.caches = survivors.compact(self.caches, self.ancestry.shape[2])
        self.sources = survivors.compact(self.sources)
        self.padding = self.padding[survivors.order]
        self.columns = None if self.columns is None else self.columns[survivors.order]
        self.ancestry = self.ancestry[survivors.order]
