"""A key-value cache for torch's attention, on any device.

The beams of a sentence share one cache that is appended to and never reordered. Each beam has a
mask of the slots that its ancestors wrote, so reordering beams moves only those masks.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from .decoder import AttentionRequest, Survivors, gather_beams, normalise_over_columns
from .stack import Stack, merge_heads, padding_bias


class MaskedCache:
    def __init__(
        self, stack: Stack, is_token: Tensor, dtype: torch.dtype, alignment: AttentionRequest | None
    ) -> None:
        """`is_token` (S, N) is true at the tokens of each source or prompt."""
        self.heads = alignment.by_layer() if alignment else {}
        self.columns = alignment.column_mask(is_token)[:, None, None] if alignment else None
        self.weights: list[Tensor] = []  # This step's (S, B, N), for each alignment head.
        self.stack, self.padding = stack, padding_bias(is_token, dtype)
        self.lengths = is_token.sum(1, keepdim=True)
        # Keys and values are stacked along the heads: (layers, S, 2 * key heads, slots, head width).
        shape = len(stack.layers), len(is_token), 2 * stack.key_heads, 0, stack.head_width
        self.caches = self.padding.new_empty(shape)
        self.sources: Tensor | None = None
        self.ancestry = self.padding[:, 0, :, :0]  # (S, B, slots): 0 at ancestors, else -inf.
        self.slot_positions = self.lengths.new_zeros(0)

    def store_sources(self, encoded: Tensor) -> None:
        """Compute each layer's cross-attention keys and values from the encoder's output."""
        self.sources = self._buffer(encoded.shape[1])
        for stored, layer in zip(self.sources, self.stack.layers, strict=True):
            assert layer.cross_attn is not None
            projected = layer.cross_attn.key_value(encoded).unflatten(2, (len(stored[0]), -1))
            stored.copy_(projected.transpose(1, 2))

    def reserve_prompt_slots(self) -> Tensor:
        """Reserve the first slots, which all beams attend to, and return them for the caller to fill."""
        length, self.ancestry = self.padding.shape[3], self.padding[:, 0]
        self.caches = self._buffer(2 * length)
        return self.caches[..., :length, :].zero_()

    def _buffer(self, slots: int) -> Tensor:
        return self.caches.new_empty(*self.caches.shape[:3], slots, self.caches.shape[4])

    def advance(self, beams: int, position: int) -> None:
        """Give each beam a new slot."""
        used = self.ancestry.shape[2]
        if used + beams > self.caches.shape[3]:
            min_slots = 0 if self.sources is None else beams * (self.sources.shape[3] + 8)
            old, self.caches = self.caches, self._buffer(max(min_slots, 3 * used // 2 + beams))
            self.caches[..., :used, :] = old[..., :used, :]
        self.ancestry = pad(self.ancestry.expand(-1, beams, -1), (0, beams), value=-math.inf)
        self.ancestry.diagonal(used, 1, 2).zero_()
        group = self.stack.heads // self.stack.key_heads
        self.bias = (
            self.ancestry[:, None] if group == 1 else self.ancestry.repeat(1, group, 1)[:, None]
        )
        if self.stack.position_bias:
            self.slot_positions = pad(self.slot_positions, (0, beams), value=position)
            by_position = self.stack.position_bias(1, position + 1, position)
            self.bias = self.bias + by_position[..., self.slot_positions]

    def attend_self(self, layer: int, queries: Tensor, keys_values: Tensor) -> Tensor:
        """Store `keys_values`, stacked along the heads, and attend with `queries` (rows, heads, width)."""
        stack, cache = self.stack, self.caches[layer]
        sentences, beams, slots = self.ancestry.shape
        cache[:, :, slots - beams : slots] = keys_values.unflatten(0, (-1, beams)).transpose(1, 2)
        k, v = cache[:, :, :slots].chunk(2, 1)
        by_head = queries.unflatten(0, (-1, beams)).transpose(1, 2)
        # Heads that share keys are passed as extra queries, so that no key is copied.
        q = by_head.reshape(sentences, stack.key_heads, -1, by_head.shape[3])
        if self.sources is None and layer in self.heads:
            length = self.padding.shape[3]
            logits = (q.float() @ k[:, :, :length].float().mT).view(*by_head.shape[:3], length)
            weights = torch.add(self.padding, logits, alpha=stack.scale).softmax(-1)
            self.weights += [weights[:, head] for head in self.heads[layer]]
        attended = scaled_dot_product_attention(q, k, v, self.bias, scale=stack.scale)
        return merge_heads(attended.reshape(by_head.shape))

    def attend_source(self, layer: int, queries: Tensor) -> Tensor:
        (q,), scale = self.stack.split(queries, len(self.padding), 1), self.stack.scale
        assert self.sources is not None
        k, v = self.sources[layer].chunk(2, 1)
        if layer not in self.heads:
            return merge_heads(scaled_dot_product_attention(q, k, v, self.padding, scale=scale))
        weights = torch.add(self.padding, q @ k.mT, alpha=scale).softmax(-1)
        self.weights += [weights[:, head] for head in self.heads[layer]]
        return merge_heads(weights @ v)

    def attention(self) -> Tensor | None:
        """The mean source attention of the alignment heads since the last call."""
        if self.columns is None or not self.weights:
            return None
        weights, self.weights = torch.stack(self.weights, 1), []
        return normalise_over_columns(weights.float(), self.columns).mean(1)

    def follow(self, parents: Tensor) -> None:
        self.ancestry = gather_beams(self.ancestry, parents)

    def keep(self, survivors: Survivors) -> None:
        self.caches = survivors.compact(self.caches, self.ancestry.shape[2])
        self.sources = None if self.sources is None else survivors.compact(self.sources)
        self.padding, self.lengths = self.padding[survivors.order], self.lengths[survivors.order]
        self.columns = None if self.columns is None else self.columns[survivors.order]
        self.ancestry = self.ancestry[survivors.order]
