"""When and how a kernel is compiled, and the arithmetic that the compiler cannot vectorise alone."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float32]
LOWEST_KEY, HIGHEST_KEY = -(2**31), 2**31 - 1

# A kernel runs on one thread. With more than this many, torch's own operations catch up.
_MOST_THREADS = 4
_LOG2_E, _LN_2 = np.float32(math.log2(math.e)), np.float32(math.log(2))
_LOWEST_POWER = np.float32(-60)  # Lower ones would make subnormal products, which are slow.
_TAYLOR = tuple(np.float32(1 / math.factorial(power)) for power in range(7))


def is_cpu_float(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32


def suits_kernels(x: Tensor) -> bool:
    return is_cpu_float(x) and torch.get_num_threads() <= _MOST_THREADS


def kernel(function: Callable[..., Any]) -> Any:
    # Sums may be reordered, but infinity and NaN keep their meaning.
    options: Any = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder can be written, so each process compiles for itself.
        return numba.njit(**options)(function)


@kernel
def exp(x: Any) -> Any:
    """For `x` ≤ 0, to float32's precision. The C library's takes one number at a time."""
    x = _LOWEST_POWER if x < _LOWEST_POWER else x
    halvings = np.rint(x * _LOG2_E)
    r, c = x - halvings * _LN_2, _TAYLOR
    series = c[0] + r * (c[1] + r * (c[2] + r * (c[3] + r * (c[4] + r * (c[5] + r * c[6])))))
    return series * np.int32((np.int32(halvings) + 127) << 23).view(np.float32)


@kernel
def _flip(bits: Any) -> Any:
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@kernel
def sort_key(value: Any) -> Any:
    """An integer that sorts as the float does. The compiler vectorises maxima of integers only."""
    return _flip(np.float32(value).view(np.int32))


@kernel
def bounds(values: Floats) -> tuple[Any, Any]:
    """The least and the greatest value."""
    least, greatest = np.int32(HIGHEST_KEY), np.int32(LOWEST_KEY)
    for place in range(len(values)):
        key = sort_key(values[place])
        least, greatest = min(least, key), max(greatest, key)
    return np.int32(_flip(least)).view(np.float32), np.int32(_flip(greatest)).view(np.float32)
