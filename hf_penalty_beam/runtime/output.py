"""The output layer, which is half of a step's arithmetic, and of which a search uses a few values.

So on a CPU, every logit is estimated in int8, and only the highest are computed in float32. The
rest count only towards the softmax's sum, in which they are small and their errors cancel.
"""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from .cpu.compiling import is_cpu_float, suits_kernels
from .cpu.levels import input_levels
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

    def __call__(self, x: Tensor, table: Tensor, estimated: bool) -> Tensor:
        """Fill `table` with logits. If they are `estimated`, each row may be off by a constant."""
        x = x if self.scale == 1 else x * self.scale
        if estimated and self.can_estimate and suits_kernels(x):
            return self.estimate(x, table)
        return self.linear(x, table)

    def refine(self, x: Tensor, scores: Tensor, count: int) -> None:
        """Add `logit - estimate` to the `count` highest `scores` of each row."""
        if self.can_estimate and suits_kernels(x):
            inputs, rounded = (x * self.scale).numpy(), self.estimate
            levels, by_row = input_levels(inputs, rounded.spread)
            exact = inputs, self.weight.numpy(), inputs @ rounded.centre
            correct_best(
                scores.numpy(), count, *exact, levels, by_row, rounded.levels, rounded.by_output
            )
