"""A matrix product on one thread, in float32 or int8, with weights that are packed once.

With AVX2, MKL and oneDNN pack the weights again in each call, which at a search's few rows costs as
much as the product. Here a weight is cut into *panels* of 16 outputs, each with one cache line for
a float input or for four int8 ones. A *tile* is a few rows times one panel.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from numba.core import cgutils, registry, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from .compiling import Floats, kernel
from .vectors import FLOATS, INTEGERS, LANES, Vectors

_PANEL, _HALVES = 2 * LANES, (0, LANES)
_FLOAT_HEIGHT, _INTEGER_HEIGHT = 6, 4  # As many rows as the registers hold.
_BLOCK = 240  # Rows that stay in the cache while the panels pass.
# While rows times threads is at most this, one thread here beats all of them in a library.
_FEW_ROWS = 32


@cache
def _features() -> list[str]:
    return registry.cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def suits_tiles(rows: int, outputs: int) -> bool:
    threads, features = torch.get_num_threads(), _features()
    alone = threads == 1 and "+avx512f" not in features  # Wider vectors win on many rows.
    return "+avx2" in features and outputs >= _PANEL and (alone or rows * threads <= _FEW_ROWS)


def pack(weight: NDArray[Any]) -> NDArray[Any]:
    """The panels of float32 weights, or of int8 ones that are viewed as int32."""
    shape = -(-len(weight) // _PANEL), weight.shape[1], _PANEL
    panels = torch.empty(shape, dtype=torch.int32).numpy()  # Torch aligns it to cache lines.
    _fill(panels, weight.view(np.int32))
    return panels.view(weight.dtype)


@kernel
def _fill(panels: NDArray[np.int32], weight: NDArray[np.int32]) -> None:
    for panel in range(len(panels)):
        first = min(panel * _PANEL, len(weight) - _PANEL)  # The last may overlap the one before.
        for step in range(weight.shape[1]):
            for output in range(_PANEL):
                panels[panel, step, output] = weight[first + output, step]


@kernel
def multiply(x: Any, panels: Any, by_output: Floats, by_row: Floats, out: Floats) -> None:
    """`by_output` is (bias,). For levels it is (bias, sums, scales), and `by_row` is (leasts, steps)."""
    height = _FLOAT_HEIGHT if isinstance(x[0, 0], np.float32) else _INTEGER_HEIGHT
    for start in range(0, len(x), _BLOCK):
        for panel in range(len(panels)):
            first = min(panel * _PANEL, out.shape[1] - _PANEL)
            for row in range(start, min(len(x), start + _BLOCK), height):
                _tile(x, panels, by_output, by_row, out, row, panel, first)  # type: ignore[call-arg]


@intrinsic
def _tile(
    _: Any,
    x: Any,
    panels: Any,
    by_output: Any,
    by_row: Any,
    out: Any,
    row: Any,
    panel: Any,
    first: Any,
) -> Any:
    kind, height = (
        (FLOATS, _FLOAT_HEIGHT) if x.dtype == types.float32 else (INTEGERS, _INTEGER_HEIGHT)
    )

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x, panels, by_output, by_row, out, top, panel, first = arguments
        code, number = Vectors(context, builder, signature, arguments), cgutils.intp_t
        count, steps = code.shape(x)
        # Rows past the end repeat the top one.
        rows = [builder.add(top, number(offset)) for offset in range(height)]
        rows = [builder.select(builder.icmp_signed("<", row, count), row, top) for row in rows]
        totals = [[cgutils.alloca_once_value(builder, kind(None)) for _ in _HALVES] for _ in rows]

        with cgutils.for_range(builder, steps) as step:
            code.prefetch(panels, builder.add(panel, number(1)), step.index, 0)
            weights = [code.load(kind, panels, panel, step.index, half) for half in _HALVES]
            for row, halves in zip(rows, totals, strict=True):
                inputs = code.repeat(kind, x, row, step.index)
                for weight, total in zip(weights, halves, strict=True):
                    builder.store(code.multiply_add(inputs, weight, builder.load(total)), total)

        for row, halves in zip(rows, totals, strict=True):
            for half, total in zip(_HALVES, halves, strict=True):
                column, value = builder.add(first, number(half)), builder.load(total)
                offset = code.load(FLOATS, by_output, 0, column)
                if kind == INTEGERS:
                    sums, scales = (code.load(FLOATS, by_output, part, column) for part in (1, 2))
                    least, unit = (code.repeat(FLOATS, by_row, part, row) for part in (0, 1))
                    value = builder.fmul(builder.sitofp(value, FLOATS), builder.fmul(scales, unit))
                    offset = code.multiply_add(least, sums, offset)
                code.store(builder.fadd(value, offset), out, row, column)

    return types.void(x, panels, by_output, by_row, out, row, panel, first), emit
