"""Passes over a table of logits (rows, V)."""

import numpy as np
from numpy.typing import NDArray

from .compiling import HIGHEST_KEY, LOWEST_KEY, Floats, bounds, exp, kernel, sort_key

_GROUP = 32


@kernel
def log_sums(logits: Floats) -> Floats:
    """Each row's `log Σ exp`."""
    sums = np.empty(len(logits), np.float32)
    for row in range(len(logits)):
        peak, total = bounds(logits[row])[1], np.float32(0)
        for token in range(logits.shape[1]):
            total += exp(logits[row, token] - peak)
        sums[row] = peak + np.log(total)
    return sums


@kernel
def _reached_by(keys: NDArray[np.int32], count: int) -> int:
    """A key that `count` of `keys` reach, and no more unless they tie. It is found by bisection."""
    low, high = LOWEST_KEY, HIGHEST_KEY
    while low < high:
        middle, reaching = np.int32((low + high + 1) >> 1), 0
        for place in range(len(keys)):
            reaching += int(keys[place] >= middle)
        if reaching == count:
            return int(middle)
        low, high = (int(middle), high) if reaching > count else (low, int(middle) - 1)
    return low


@kernel
def correct_best(
    logits: Floats,
    count: int,
    x: Floats,
    weight: Floats,
    shifts: Floats,
    x_levels: NDArray[np.uint8],
    by_row: Floats,
    levels: NDArray[np.int8],
    by_output: Floats,
) -> None:
    """Add `x · weight - shift`, less its estimate, to each row's `count` highest and a few more."""
    size = logits.shape[1]
    groups = -(-size // _GROUP)  # Group `g` has the tokens `g`, `g + groups`, and so on.
    peaks = np.empty(groups, np.int32)
    for row in range(len(logits)):
        peaks[:] = LOWEST_KEY
        for start in range(0, size, groups):
            run = logits[row, start : start + groups]
            for group in range(len(run)):
                peaks[group] = max(peaks[group], sort_key(run[group]))
        least = _reached_by(peaks, count)  # As `count` groups reach it, so do `count` tokens.
        for group in range(groups):
            if peaks[group] < least:
                continue
            for token in range(group, size, groups):
                if sort_key(logits[row, token]) >= least:
                    product, rounded = np.float32(0), np.int32(0)
                    for feature in range(x.shape[1]):
                        product += x[row, feature] * weight[token, feature]
                    for feature in range(x.shape[1]):
                        both = np.int32(x_levels[row, feature]) * np.int32(levels[token, feature])
                        rounded = np.int32(rounded + both)
                    estimate = np.float32(rounded) * by_output[2, token] * by_row[1, row]
                    estimate += by_row[0, row] * by_output[1, token]
                    logits[row, token] += product - shifts[row] - estimate
