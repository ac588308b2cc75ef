"""The output layer, which is half of a step's arithmetic, and of which a search uses a few values.

So on a CPU, every logit is estimated in int8, and only the highest are computed in float32. The
rest count only towards the softmax's sum, in which they are small and their errors cancel.
"""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from .cpu.compiling import is_cpu_float, suits_kernels
from .cpu.logits import correct_best
from .int8 import Int8Linear, can_quantise
from .linear import FloatLinear

_SMALL_VOCABULARY = 4000


class OutputLayer:
    def __init__(self, weight: Tensor, bias: Tensor | None, scale: float = 1.0) -> None:
        self.linear, self.scale = FloatLinear(weight, bias), scale
        self.weight = weight.detach().contiguous()
        self.bias = weight.new_zeros(len(weight)) if bias is None else bias.detach()
        self.can_estimate = (
            len(weight) > _SMALL_VOCABULARY
            and can_quantise(weight)
            and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        )

    @cached_property
    def estimate(self) -> Int8Linear:
        return Int8Linear(self.weight, self.bias, centred=True)

    def new_table(self, rows: int) -> Tensor:
        if is_cpu_float(self.weight):
            # NumPy asks the system for huge pages, which spares most page faults.
            return torch.from_numpy(np.empty((rows, len(self.weight)), np.float32))
        return self.weight.new_empty(rows, len(self.weight))

    def __call__(self, x: Tensor, table: Tensor, exact: int | None) -> Tensor:
        """Fill `table` with logits. Given `exact`, each row may be off by a constant."""
        x = x if self.scale == 1 else x * self.scale
        if exact is None or not (self.can_estimate and suits_kernels(x)):
            return self.linear(x, table)
        self.estimate(x, table)
        shifts = x @ torch.from_numpy(self.estimate.centre)
        correct_best(*(part.numpy() for part in (table, x, self.weight, self.bias, shifts)), exact)
        return table
