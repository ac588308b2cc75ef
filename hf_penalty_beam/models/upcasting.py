"""Multiply bfloat16 weights in float32, on a CPU that has no instructions for bfloat16.

On such a CPU, torch's own bfloat16 products are several times slower and copy the whole weight.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedModel

_VALUES_PER_CHUNK = 1 << 19


def upcast_if_faster(model: PreTrainedModel) -> AbstractContextManager:
    """A context that upcasts linear layers where that is faster and no gradient is needed."""
    capabilities = torch.cpu.get_capabilities()
    is_slow = not any(value for name, value in capabilities.items() if "bf16" in name)
    is_needed = model.device.type == "cpu" and model.dtype == torch.bfloat16 and is_slow
    return Float32Upcast() if is_needed and not torch.is_grad_enabled() else nullcontext()


class Float32Upcast(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (_linear if function is linear else function)(*args, **kwargs or {})


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    x, rows = input.float(), max(1, _VALUES_PER_CHUNK // weight.shape[1])
    # Allocate both once, since many small results would fragment the heap.
    product = input.new_empty(*x.shape[:-1], len(weight))
    float_chunk = x.new_empty(weight[:rows].shape)
    for chunk, result in zip(weight.split(rows), product.split(rows, -1), strict=True):
        result.copy_(linear(x, float_chunk[: len(chunk)].copy_(chunk)))
    return product if bias is None else product + bias
