"""The layers of an encoder or a decoder, as plain functions of tensors."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .linear import Transform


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


def merge_heads(heads: Tensor) -> Tensor:
    return heads.transpose(1, 2).reshape(-1, heads.shape[1] * heads.shape[3])


def padding_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.where(mask.bool(), 0.0, torch.finfo(dtype).min).to(dtype)[:, None, None]
