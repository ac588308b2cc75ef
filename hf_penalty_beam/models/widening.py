"""Multiply bfloat16 weights in float32, on a CPU that has no instructions for bfloat16.

There torch's own products are several times slower, and copy the whole weight.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

_VALUES = 1 << 19  # Of a weight at a time.


def widening(model: Any) -> AbstractContextManager:
    """For forward passes that need no gradient."""
    has = torch.cpu.get_capabilities()
    is_slow = not any(value for name, value in has.items() if "bf16" in name)
    needs_it = model.device.type == "cpu" and model.dtype == torch.bfloat16 and is_slow
    return Widening() if needs_it and not torch.is_grad_enabled() else nullcontext()


class Widening(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (_linear if function is linear else function)(*args, **kwargs or {})


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    x, rows = input.float(), max(1, _VALUES // weight.shape[1])
    # Both are made first, since many small results would fragment the heap.
    product, wide = input.new_empty(*x.shape[:-1], len(weight)), x.new_empty(weight[:rows].shape)
    for part, result in zip(weight.split(rows), product.split(rows, -1), strict=True):
        result.copy_(linear(x, wide[: len(part)].copy_(part)))
    return product if bias is None else product + bias
