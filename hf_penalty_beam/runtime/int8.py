"""A projection in 8-bit integers, on the CPU."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .cpu import tiles
from .cpu.compiling import is_cpu_float
from .cpu.levels import from_levels, input_levels, weight_levels

_SAMPLE = 512  # Rows from which the weight's columns are measured.
_PART = 4096  # oneDNN makes a wide result this many columns at a time, which stay in the cache.


def can_quantise(weight: Tensor) -> bool:
    return is_cpu_float(weight) and torch.backends.mkldnn.is_available()


class Int8Linear:
    """Each output feature and each input row has its own scale.

    Rows are scaled apart so that a translation does not depend on what shares its batch.
    `centred` takes the weight's mean row off every row, which a softmax does not notice.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, centred: bool = False) -> None:
        rows = weight.contiguous().numpy(force=True)
        sample = rows[:: max(1, len(rows) // _SAMPLE)]
        self.centre = sample.mean(0) * np.float32(centred)
        # A few columns of T5 are far larger than the rest, and would take up all the levels.
        spread = np.sqrt(np.square(sample - self.centre).mean(0))
        self.spread = spread + spread.mean() / 10 + np.float32(1e-12)
        self.levels, sums, scales = weight_levels(rows, self.centre, self.spread)
        offsets = np.zeros_like(sums) if bias is None else bias.numpy(force=True)
        self.by_output = np.stack([offsets, sums, scales])

    @cached_property
    def panels(self) -> NDArray[np.int32]:
        return tiles.pack(self.levels.view(np.int32))

    @cached_property
    def parts(self) -> list[tuple[Any, ...]]:
        """The weight as oneDNN takes it."""
        levels, scales = torch.from_numpy(self.levels), torch.from_numpy(self.by_output[2])
        zero, shape = torch.zeros(1, dtype=torch.long), [128, levels.shape[1]]
        return [
            (torch.ops.onednn.qlinear_prepack(part, shape), own, zero)
            for part, own in zip(levels.split(_PART), scales.split(_PART), strict=True)
        ]

    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        levels, by_row = input_levels(x.contiguous().numpy(), self.spread)
        (rows, inputs), outputs = levels.shape, len(self.levels)
        result = np.empty((rows, outputs), np.float32) if out is None else out.numpy()
        if inputs % 4 == 0 and tiles.suits_tiles(rows, outputs):
            tiles.multiply(levels.view(np.int32), self.panels, self.by_output, by_row, result)
            return torch.from_numpy(result)
        for index, weight in enumerate(self.parts):
            product = torch.ops.onednn.qlinear_pointwise(
                torch.from_numpy(levels),
                1.0,
                0,
                *weight,
                None,
                1.0,
                0,
                torch.float32,
                "none",
                [],
                "",
            )
            from_levels(product.numpy(), self.by_output, by_row, result, index * _PART)
        return torch.from_numpy(result)
