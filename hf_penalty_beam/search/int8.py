"""A projection in 8-bit integers, on the CPU."""

import numpy as np
import torch
from torch import Tensor

from .kernels.levels import from_levels, input_levels, weight_levels
from .onednn import integer_product

# A wide result is made this many columns at a time, which stay in the cache.
_TILE = 4096
_SAMPLE = 512  # Rows from which the columns are measured.


class Int8Linear:
    """Each output feature and each input row has its own scale.

    Rows are scaled apart so that a translation does not depend on what shares its batch.
    `centred` takes the weight's mean row off every row, which a softmax does not notice.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, centred: bool = False) -> None:
        self.features, self.tiles = len(weight), []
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
            multiply = integer_product(torch.from_numpy(levels), torch.from_numpy(scales))
            self.tiles.append((at, multiply, sums, offsets[at : at + _TILE]))

    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        levels, leasts, steps = input_levels(x.contiguous().numpy(), self.spread)
        result = np.empty((len(leasts), self.features), np.float32) if out is None else out.numpy()
        for at, multiply, sums, bias in self.tiles:
            product = multiply(torch.from_numpy(levels)).numpy()
            from_levels(product, leasts, steps, sums, bias, result, at)
        return torch.from_numpy(result)
