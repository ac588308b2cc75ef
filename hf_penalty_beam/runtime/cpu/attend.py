"""Attention over listed rows of a pool of keys and values."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .compiling import Floats, exp, kernel


@cache
def attend_of_width(width: int) -> Any:
    """Knowing the width of a head lets the compiler unroll the inner loops."""

    @kernel
    def attend(
        queries: Floats, pool: Floats, slots: NDArray[np.int64], bias: Floats, scale: float
    ) -> tuple[Floats, Floats]:
        """Each query's mix of values (rows, heads * width), and its mean weights (rows, T).

        `queries` is (rows, heads or more, width), `pool` is (any, 2, heads, width), and `bias` is
        (T, heads). Each row of `slots` (any, T) serves an equal run of queries; -1 is padding.
        """
        rows, length, heads = len(queries), slots.shape[1], pool.shape[2]
        mixed = np.zeros((rows, heads, width), np.float32)
        attention = np.zeros((rows, length), np.float32)
        weights = np.empty((length, heads), np.float32)
        flat, peaks, shares = (
            weights.ravel(),
            np.empty(heads, np.float32),
            np.empty(heads, np.float32),
        )
        for row in range(rows):
            group = row // (rows // len(slots))
            peaks[:] = -np.inf
            for place in range(length):
                slot = slots[group, place]
                for head in range(heads):
                    logit = np.float32(-np.inf)
                    if slot >= 0:
                        product = np.float32(0)
                        for feature in range(width):
                            product += queries[row, head, feature] * pool[slot, 0, head, feature]
                        logit = product * np.float32(scale) + bias[place, head]
                    weights[place, head], peaks[head] = logit, max(peaks[head], logit)

            for place in range(length):
                for head in range(heads):
                    weights[place, head] -= peaks[head]
            for place in range(len(flat)):
                flat[place] = exp(flat[place])
            for head in range(heads):
                total = np.float32(0)
                for place in range(length):
                    total += weights[place, head]
                shares[head] = np.float32(1) / total

            for place in range(length):
                slot, total = slots[group, place], np.float32(0)
                for head in range(heads if slot >= 0 else 0):
                    weight = weights[place, head] * shares[head]
                    total += weight
                    for feature in range(width):
                        mixed[row, head, feature] += weight * pool[slot, 1, head, feature]
                attention[row, place] = total / heads
        return mixed.reshape(rows, heads * width), attention

    return attend
