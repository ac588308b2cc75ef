"""Projections, in the fastest form that the device and their size allow."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor, nn

from ..errors import PenaltyBeamError
from . import onednn
from .int8 import Int8Linear
from .onednn import Transform

MakeLinear = Callable[[Tensor, Tensor | None], Transform]

# Below this size oneDNN's fixed cost outweighs its gain.
_SMALL_WEIGHT, _SMALL_FOR_INT8 = 150_000, 50_000
# With few rows a product is bound by reading its weights, and packed ones read twice as fast.
_FEW_ROWS = 48


class FloatLinear:
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.weight, self.bias = weight.detach(), None if bias is None else bias.detach()
        self.packable = onednn.is_available(weight) and weight.numel() > _SMALL_WEIGHT

    @cached_property
    def packed(self) -> Transform:
        return onednn.float_product(self.weight, self.bias, _FEW_ROWS)

    def __call__(self, x: Tensor) -> Tensor:
        if self.packable and x.shape[0] <= _FEW_ROWS:
            return self.packed(x)
        return nn.functional.linear(x, self.weight, self.bias)


def quantised(weight: Tensor, bias: Tensor | None) -> Transform:
    """int8, except where the weight is so small that float is faster."""
    if not onednn.is_available(weight):
        raise PenaltyBeamError("int8 needs float32 weights on the CPU, and torch with oneDNN.")
    return (Int8Linear if weight.numel() > _SMALL_FOR_INT8 else FloatLinear)(weight, bias)


def fuse(make: MakeLinear, *layers: nn.Linear) -> Transform:
    """One projection whose output is that of `layers`, side by side."""
    if len(layers) == 1:
        return make(layers[0].weight, layers[0].bias)
    bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])
    return make(torch.cat([layer.weight for layer in layers]), bias)
