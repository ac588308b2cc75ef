"""Projections, in the fastest form that the device and the number of rows allow."""

from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor, nn

from ..errors import PenaltyBeamError


class Linear(Protocol):
    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        """`x @ weight.T + bias` for `x` of shape (rows, features). The result may be put in `out`."""


Transform = Callable[[Tensor], Tensor]
MakeLinear = Callable[[Tensor, Tensor | None], Linear]

# With few rows a product is bound by reading its weights, and packed ones read twice as fast.
_FEW_ROWS = 48
# Below this size oneDNN's fixed cost outweighs its gain.
_SMALL_WEIGHT = 150_000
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
            return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")
        if out is None or not self.large_on_cpu:
            return nn.functional.linear(x, self.weight, self.bias)
        tiles = zip(_tiles(self.weight, self.bias), out.split(_TILE, 1), strict=True)
        for (weight, bias), part in tiles:
            if bias is None:
                torch.mm(x, weight.T, out=part)
            else:
                torch.addmm(bias, x, weight.T, out=part)
        return out


class Int8Linear:
    """The same product in int8, with a scale for each output feature and for each input row.

    Rows are scaled apart so that a translation does not depend on what shares its batch.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.features, self.tiles = len(weight), []
        for part, offsets in _tiles(weight.detach().float(), bias):
            scales = part.abs().amax(1).clamp_min(1e-12) / 127
            levels = (part / scales[:, None]).round().to(torch.int8)
            packed = torch.ops.onednn.qlinear_prepack(levels, [128, part.shape[1]])
            offsets = torch.zeros_like(scales) if offsets is None else offsets.detach().float()
            self.tiles.append((packed, scales, torch.zeros(len(part), dtype=torch.long), offsets))
        self.middle = torch.tensor(64.5)

    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        # Seven bits: processors without VNNI add pairs of products in 16 bits, which eight overflow.
        step = x.abs().amax(1, keepdim=True).clamp_min_(1e-12).div_(63)
        levels = torch.addcdiv(self.middle, x, step).to(torch.int32).to(torch.uint8)
        if out is None and len(self.tiles) > 1:
            out = x.new_empty(len(x), self.features)
        for index, (packed, scales, zeros, bias) in enumerate(self.tiles):
            y = torch.ops.onednn.qlinear_pointwise(
                levels, 1.0, 64, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
            )
            part = y if out is None else out[:, index * _TILE : (index + 1) * _TILE]
            torch.addcmul(bias, y, step, out=part)
        return y if out is None else out


def quantised(weight: Tensor, bias: Tensor | None) -> Linear:
    """int8, except where the weight is so small that float is faster."""
    if not (
        weight.is_cpu and weight.dtype == torch.float32 and torch.backends.mkldnn.is_available()
    ):
        raise PenaltyBeamError("int8 needs float32 weights on the CPU, and torch with oneDNN.")
    return (Int8Linear if weight.numel() > _SMALL_WEIGHT else FloatLinear)(weight, bias)


def fuse(make: MakeLinear, *layers: nn.Linear) -> Linear:
    """One projection whose output is that of `layers`, side by side."""
    if len(layers) == 1:
        return make(layers[0].weight, layers[0].bias)
    bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])
    return make(torch.cat([layer.weight for layer in layers]), bias)
