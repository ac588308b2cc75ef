"""Products with weights that oneDNN has packed once."""

from collections.abc import Callable

import torch
from torch import Tensor

Transform = Callable[[Tensor], Tensor]  # Of (rows, features).

_ONES, _ZEROS = [1, 1], [0, 0]
_USUAL_ROWS = 128
_INPUT, _OUTPUT = (1.0, 0), (1.0, 0, torch.float32, "none", [], "")  # Neither is scaled here.


def is_available(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32 and torch.backends.mkldnn.is_available()


def float_product(weight: Tensor, bias: Tensor | None, rows: int) -> Transform:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, rows)
    return lambda x: torch.ops.mkldnn._linear_pointwise.default(x, packed, bias, "none", [], "")


def integer_product(levels: Tensor, scales: Tensor) -> Transform:
    """Of uint8 rows with int8 `levels`, each of whose rows has a scale."""
    has, inputs, zeros = (
        torch.cpu.get_capabilities(),
        levels.shape[1],
        torch.zeros(1, dtype=torch.long),
    )
    if has.get("avx512_f") or has.get("avx_vnni") or not has.get("avx2"):
        packed = torch.ops.onednn.qlinear_prepack(levels, [_USUAL_ROWS, inputs])
        multiply = torch.ops.onednn.qlinear_pointwise.default
        return lambda x: multiply(x, *_INPUT, packed, scales, zeros, None, *_OUTPUT)

    # With AVX2 alone, the matrix product packs its weights again in each call. A 1×1 convolution does not.
    window = _ONES, _ZEROS, _ONES, 1
    shape = [1, inputs, 1, _USUAL_ROWS]
    packed = torch.ops.onednn.qconv_prepack(
        levels[:, :, None, None], scales, *_INPUT, *window, shape
    )
    convolve = torch.ops.onednn.qconv_pointwise.default

    def product(x: Tensor) -> Tensor:
        rows = x.shape[0]
        image = x.as_strided((1, inputs, 1, rows), (x.numel(), 1, x.numel(), inputs))
        image = convolve(image, *_INPUT, packed, scales, zeros, None, *window, *_OUTPUT)
        return image.permute(0, 2, 3, 1).view(rows, -1)

    return product
