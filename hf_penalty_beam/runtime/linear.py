"""Projections, in the fastest form that the device and the number of rows allow."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from ..base.errors import PenaltyBeamError
from .cpu import tiles
from .cpu.compiling import Floats, is_cpu_float
from .int8 import Int8Linear, can_quantise

Transform = Callable[[Tensor], Tensor]  # Of (rows, features).
MakeLinear = Callable[[Tensor, Tensor | None], Transform]

_SMALL_WEIGHT = 50_000


class FloatLinear:
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.weight, self.bias = weight.detach(), None if bias is None else bias.detach()
        self.packable, self.outputs = is_cpu_float(weight), len(weight)

    @cached_property
    def packed(self) -> tuple[Floats, Floats]:
        bias = self.weight.new_zeros(self.outputs) if self.bias is None else self.bias
        return tiles.pack(self.weight.contiguous().numpy()), bias.contiguous().numpy()[None]

    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        rows = x.shape[0]
        if self.packable and tiles.suits_tiles(rows, self.outputs):
            result = np.empty((rows, self.outputs), np.float32) if out is None else out.numpy()
            panels, bias = self.packed
            tiles.multiply(x.contiguous().numpy(), panels, bias, bias, result)
            return torch.from_numpy(result)
        if self.bias is None:
            return torch.mm(x, self.weight.T, out=out)
        return torch.addmm(self.bias, x, self.weight.T, out=out)


def quantised(weight: Tensor, bias: Tensor | None) -> Transform:
    """int8, except where the weight is so small that float is faster."""
    if not can_quantise(weight):
        raise PenaltyBeamError("int8 needs float32 weights on the CPU, and torch with oneDNN.")
    return (Int8Linear if weight.numel() > _SMALL_WEIGHT else FloatLinear)(weight, bias)


def fuse(make: MakeLinear, *layers: nn.Linear) -> Transform:
    """One projection whose output is that of `layers`, side by side."""
    if len(layers) == 1:
        return make(layers[0].weight, layers[0].bias)
    bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])
    return make(torch.cat([layer.weight for layer in layers]), bias)
