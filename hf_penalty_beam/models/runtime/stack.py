"""The weights of an encoder or a decoder, in one layout for all architectures, with their torch code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...utils.cached import cached_property


class Linear(NamedTuple):
    weight: Tensor
    bias: Tensor | None

    @staticmethod
    def of(module: nn.Linear) -> "Linear":
        return Linear(module.weight, module.bias)

    def __call__(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self.weight, self.bias)


@dataclass(frozen=True)
class SummedEmbedding:
    """Token embeddings. With a table of `positions`, they are scaled and added to it."""

    tokens: Tensor
    positions: Tensor | None = None
    scale: float = 1

    def __call__(self, ids: Tensor, position: int) -> Tensor:
        if self.positions is None:
            return nn.functional.embedding(ids, self.tokens)
        positions = self.positions.narrow(0, position, ids.shape[1])
        return torch.add(positions, nn.functional.embedding(ids, self.tokens), alpha=self.scale)


class Norm(NamedTuple):
    weight: Tensor
    bias: Tensor | None  # None for RMSNorm, which does not subtract the mean.
    epsilon: float

    def __call__(self, x: Tensor) -> Tensor:
        if self.bias is not None:
            return nn.functional.layer_norm(x, self.weight.shape, *self)
        x = x.float()
        scale = torch.linalg.vecdot(x, x).div_(x.shape[-1]).add_(self.epsilon).rsqrt_()
        return (x * scale[..., None]).to(self.weight.dtype).mul_(self.weight)


class Rotary(NamedTuple):
    """Positions as rotations of each head's queries and keys (RoPE)."""

    frequencies: Tensor  # (head width / 2,)
    scale: float
    before_norm: bool  # Whether rotation comes before the query and key norms.

    def at(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Cosines and sines (..., head width / 2)."""
        angles = positions[..., None].float() * self.frequencies.float()
        return angles.cos() * self.scale, angles.sin() * self.scale

    def for_heads(self, positions: Tensor, dtype: torch.dtype) -> "Rotation":
        cos, sin = self.at(positions.reshape(-1, 1))
        cos, sin = torch.cat([cos, cos], 2), torch.cat([-sin, sin], 2)
        return Rotation(cos.to(dtype), sin.to(dtype), self.before_norm)


class Rotation(NamedTuple):
    """RoPE's cosines and sines for the rows of one step."""

    cos: Tensor  # (rows, 1, head width)
    sin: Tensor
    before_norm: bool

    def __call__(self, x: Tensor, norm: Norm | None) -> Tensor:
        """Rotate and normalise (rows, heads * head width), giving (rows, heads, head width)."""
        x = x.view(len(x), -1, self.cos.shape[2])
        x = norm(x) if norm and not self.before_norm else x
        x = torch.addcmul(x * self.cos, x.roll(x.shape[2] // 2, 2), self.sin)
        return norm(x) if norm and self.before_norm else x


@dataclass(frozen=True)
class Attention:
    norm: Norm
    query: Linear
    key: Linear
    value: Linear
    output: Linear
    query_norm: Norm | None = None  # Applied to each head.
    key_norm: Norm | None = None

    def rotated(self, x: Tensor, rotation: Rotation) -> tuple[Tensor, Tensor]:
        """Queries (rows, heads, head width), and keys stacked on values along the heads."""
        keys = rotation(self.key(x), self.key_norm)
        keys_values = torch.cat([keys, self.value(x).view_as(keys)], 1)
        return rotation(self.query(x), self.query_norm), keys_values

    @cached_property
    def query_key_value(self) -> Linear:
        return _concatenated(self.query, self.key, self.value)

    @cached_property
    def key_value(self) -> Linear:
        return _concatenated(self.key, self.value)


class Layer(NamedTuple):
    self_attn: Attention
    cross_attn: Attention | None
    norm: Norm  # This and the fields below are the feed-forward block.
    ffn_in: Linear
    activation: nn.Module
    ffn_multiplier: Linear | None  # In a gated block, its output multiplies the activation.
    ffn_out: Linear


@dataclass(frozen=True)
class Stack:
    """An encoder or a decoder."""

    embed: Callable[[Tensor, int], Tensor]  # Takes ids (rows, length) and the first position.
    layers: list[Layer]
    heads: int
    scale: float
    norm_first: bool
    final_norm: Norm | None
    # Takes the number of queries, the number of keys and the first query's position.
    position_bias: Callable[[int, int, int], Tensor] | None = None
    rotary: Rotary | None = None

    @property
    def head_width(self) -> int:
        return len(self.layers[0].self_attn.query.weight) // self.heads

    @property
    def key_heads(self) -> int:
        """The number of key-value heads, each of which several query heads may share."""
        return len(self.layers[0].self_attn.key.weight) // self.head_width

    def pre_norm(self, norm: Norm, x: Tensor) -> Tensor:
        return norm(x) if self.norm_first else x

    def add_residual(self, norm: Norm, x: Tensor, update: Tensor) -> Tensor:
        return x + update if self.norm_first else norm(update.add_(x))

    def feed_forward(self, layer: Layer, x: Tensor) -> Tensor:
        normed = self.pre_norm(layer.norm, x)
        hidden = layer.activation.forward(layer.ffn_in(normed))
        hidden = hidden * layer.ffn_multiplier(normed) if layer.ffn_multiplier else hidden
        # In a float16 T5, the last product stays in float32.
        update = layer.ffn_out(hidden.to(layer.ffn_out.weight.dtype))
        return self.add_residual(layer.norm, x, update)

    def split(self, x: Tensor, sentences: int, parts: int) -> tuple[Tensor, ...]:
        """(rows, parts * width) as `parts` views of (S, heads, rows / S, head width)."""
        x = x.view(sentences, x.shape[0] // sentences, parts, self.heads, -1)
        return x.permute(2, 0, 3, 1, 4).unbind()


def _concatenated(*linears: Linear) -> Linear:
    biases = [linear.bias for linear in linears if linear.bias is not None]
    weight = torch.cat([linear.weight for linear in linears]).detach()
    return Linear(weight, torch.cat(biases).detach() if biases else None)


def merge_heads(heads: Tensor) -> Tensor:
    return heads.transpose(1, 2).reshape(-1, heads.shape[1] * heads.shape[3])


def padding_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    bias = torch.zeros_like(mask, dtype=dtype).masked_fill_(mask == 0, torch.finfo(dtype).min)
    return bias[:, None, None]
