"""A projection in 8-bit integers, on the CPU."""

import numpy as np
import torch
from torch import Tensor

from .kernels.levels import from_levels, input_levels, weight_levels

# A wide result is made this many columns at a time, which stay in the cache.
_TILE = 2048
_SAMPLE = 512  # Rows from which the columns are measured.


def can_quantise(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32 and torch.backends.mkldnn.is_available()


class Int8Linear:
    """Each output feature and each input row has its own scale.

    Rows are scaled apart so that a translation does not depend on what shares its batch.
    `centred` takes the weight's mean row off every row, which a softmax does not notice.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, centred: bool = False) -> None:
        (self.features, inputs), self.tiles = weight.shape, []
        rows = weight.contiguous().numpy(force=True)
        offsets = np.zeros(len(rows), np.float32) if bias is None else bias.numpy(force=True)
        sample = rows[:: max(1, len(rows) // _SAMPLE)]
        self.centre = sample.mean(0) * np.float32(centred)
        # A few columns of T5 are far larger than the rest, and would take up all the levels.
        spread = np.sqrt(np.square(sample - self.centre).mean(0))
        self.spread = spread + spread.mean() / 10 + np.float32(1e-12)
        for at in range(0, len(rows), _TILE):
            part = rows[at : at + _TILE]
            levels, scales, sums = weight_levels(part, self.centre, self.spread)
            packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(levels), [128, inputs])
            operand = packed, torch.from_numpy(scales), torch.zeros(len(part), dtype=torch.long)
            self.tiles.append((at, operand, sums, offsets[at : at + _TILE]))

    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        levels, leasts, steps = input_levels(x.contiguous().numpy(), self.spread)
        if out is None and len(self.tiles) > 1:
            out = x.new_empty(len(x), self.features)
        for at, operand, sums, bias in self.tiles:
            product = torch.ops.onednn.qlinear_pointwise.default(
                torch.from_numpy(levels),
                1.0,
                0,
                *operand,
                None,
                1.0,
                0,
                torch.float32,
                "none",
                [],
                "",
            )
            out = torch.empty_like(product) if out is None else out
            from_levels(product.numpy(), leasts, steps, sums, bias, out.numpy(), at)
        assert out is not None
        return out
