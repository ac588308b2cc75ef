"""Projections, in the fastest form that the device and the number of rows allow."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor, nn

from ..errors import PenaltyBeamError

Transform = Callable[[Tensor], Tensor]
MakeLinear = Callable[[Tensor, Tensor | None], Transform]

# With few rows a product is bound by reading its weights, and packed ones read twice as fast.
_FEW_ROWS = 96
# Below this size the packed kernel's fixed cost outweighs its gain.
_SMALL_WEIGHT = 150_000


class FloatLinear:
    """`x @ weight.T + bias` for `x` of shape (rows, features)."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.weight, self.bias = weight.detach(), None if bias is None else bias.detach()
        self.packable = (
            weight.is_cpu
            and weight.dtype == torch.float32
            and weight.numel() > _SMALL_WEIGHT
            and torch.backends.mkldnn.is_available()
        )

    @cached_property
    def packed(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight, _FEW_ROWS)

    def __call__(self, x: Tensor) -> Tensor:
        if self.packable and x.shape[0] <= _FEW_ROWS:
            return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")
        return nn.functional.linear(x, self.weight, self.bias)


class Int8Linear:
    """The same product in int8, with a scale for each output feature and for each input row.

    Rows are scaled apart so that a translation does not depend on what shares its batch.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        if not (weight.is_cpu and torch.backends.mkldnn.is_available()):
            raise PenaltyBeamError("int8 needs the CPU and a build of torch with oneDNN.")
        weight = weight.detach().float()
        self.scales = weight.abs().amax(1).clamp_min(1e-12) / 127
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        levels = (weight / self.scales[:, None]).round().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(levels, [_FEW_ROWS, weight.shape[1]])
        self.bias = None if bias is None else bias.detach().float()

    def __call__(self, x: Tensor) -> Tensor:
        # Seven bits: processors without VNNI add pairs of products in 16 bits, which eight overflow.
        step = x.abs().amax(1, keepdim=True).clamp_min_(1e-12).div_(63)
        levels = (x / step).add_(64.5).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 64, self.packed, self.scales, self.zeros, None,
            1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return y.mul_(step) if self.bias is None else torch.addcmul(self.bias, y, step, out=y)


def fuse(make: MakeLinear, *layers: nn.Linear) -> Transform:
    """One projection whose output is that of `layers`, side by side."""
    if len(layers) == 1:
        return make(layers[0].weight, layers[0].bias)
    bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])
    return make(torch.cat([layer.weight for layer in layers]), bias)
