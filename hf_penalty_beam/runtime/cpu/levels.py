"""From floats to the 8-bit levels that an integer product takes, and back."""

import numpy as np
from numpy.typing import NDArray

from .compiling import Floats, bounds, kernel

_TINY = np.float32(1e-12)
# Seven bits: processors without VNNI add pairs of products in 16 bits, which eight overflow.
_WEIGHT_LEVELS = np.float32(63)


@kernel
def weight_levels(
    weight: Floats, centre: Floats, spread: Floats
) -> tuple[NDArray[np.int8], Floats, Floats]:
    """Each `(row - centre) / spread` as `levels * scale`: the levels, the sums, and the scales."""
    levels, values = np.empty(weight.shape, np.int8), np.empty(len(centre), np.float32)
    scales, sums = np.empty(len(weight), np.float32), np.empty(len(weight), np.float32)
    for row in range(len(weight)):
        for column in range(len(values)):
            values[column] = (weight[row, column] - centre[column]) / spread[column]
        least, greatest = bounds(values)
        scale, total = max(-least, greatest, _TINY) / _WEIGHT_LEVELS, np.float32(0)
        for column in range(len(values)):
            level = np.rint(values[column] / scale)
            levels[row, column] = np.int32(level)
            total += level
        scales[row], sums[row] = scale, total * scale
    return levels, sums, scales


@kernel
def input_levels(x: Floats, spread: Floats) -> tuple[NDArray[np.uint8], Floats]:
    """Each `row * spread` as `least + levels * step`: the levels, and (leasts, steps)."""
    levels, by_row = np.empty(x.shape, np.uint8), np.empty((2, len(x)), np.float32)
    values = np.empty(len(spread), np.float32)
    for row in range(len(x)):
        for column in range(len(values)):
            values[column] = x[row, column] * spread[column]
        least, greatest = bounds(values)
        step = max(greatest - least, _TINY) / np.float32(255)
        by_row[0, row], by_row[1, row], per_step = least, step, np.float32(1) / step
        for column in range(len(values)):
            levels[row, column] = np.int32(np.rint((values[column] - least) * per_step))
    return levels, by_row


@kernel
def from_levels(product: Floats, by_output: Floats, by_row: Floats, out: Floats, at: int) -> None:
    """Turn a product of input levels into that of the inputs, in the columns of `out` from `at`."""
    bias, sums = by_output[0, at:], by_output[1, at:]
    for row in range(len(product)):
        least, step, target = by_row[0, row], by_row[1, row], out[row, at:]
        for column in range(product.shape[1]):
            target[column] = product[row, column] * step + least * sums[column] + bias[column]
