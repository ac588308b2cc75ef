"""Projections, in the fastest form that the device and the number of rows allow."""

from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor, nn

from ..errors import PenaltyBeamError
from .int8 import Int8Linear, can_quantise


class Linear(Protocol):
    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        """`x @ weight.T + bias` for `x` of shape (rows, features). The result may be put in `out`."""


Transform = Callable[[Tensor], Tensor]
MakeLinear = Callable[[Tensor, Tensor | None], Linear]

# With few rows a product is bound by reading its weights, and packed ones read twice as fast.
_FEW_ROWS = 48
# Below this size oneDNN's fixed cost outweighs its gain.
_SMALL_WEIGHT, _SMALL_FOR_INT8 = 150_000, 50_000
# A vocabulary is written this many columns at a time, which stay in the cache.
_TILE = 2048


def _tiles(weight: Tensor, bias: Tensor | None) -> list[tuple[Tensor, Tensor | None]]:
    starts = range(0, len(weight), _TILE)
    return [(weight[i : i + _TILE], None if bias is None else bias[i : i + _TILE]) for i in starts]


class FloatLinear:
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.weight, self.bias = weight.detach(), None if bias is None else bias.detach()
        self.large_on_cpu = (
            weight.is_cpu and weight.dtype == torch.float32 and weight.numel() > _SMALL_WEIGHT
        )
        self.packable = self.large_on_cpu and torch.backends.mkldnn.is_available()

    @cached_property
    def packed(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight, _FEW_ROWS)

    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        if self.packable and x.shape[0] <= _FEW_ROWS:
            return torch.ops.mkldnn._linear_pointwise.default(
                x, self.packed, self.bias, "none", [], ""
            )
        if out is None or not self.large_on_cpu:
            return nn.functional.linear(x, self.weight, self.bias)
        tiles = zip(_tiles(self.weight, self.bias), out.split(_TILE, 1), strict=True)
        for (weight, bias), part in tiles:
            if bias is None:
                torch.mm(x, weight.T, out=part)
            else:
                torch.addmm(bias, x, weight.T, out=part)
        return out


def quantised(weight: Tensor, bias: Tensor | None) -> Linear:
    """int8, except where the weight is so small that float is faster."""
    if not can_quantise(weight):
        raise PenaltyBeamError("int8 needs float32 weights on the CPU, and torch with oneDNN.")
    return (Int8Linear if weight.numel() > _SMALL_FOR_INT8 else FloatLinear)(weight, bias)


def fuse(make: MakeLinear, *layers: nn.Linear) -> Linear:
    """One projection whose output is that of `layers`, side by side."""
    if len(layers) == 1:
        return make(layers[0].weight, layers[0].bias)
    bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])
    return make(torch.cat([layer.weight for layer in layers]), bias)
