"""The output layer, which is half of a step's arithmetic although a search uses few of its values.

So every logit is estimated in int8, and only the highest are computed in float32. The rest count
only towards the softmax's sum, in which they are small and their errors cancel.
"""

import math
import weakref
from collections.abc import Callable
from ctypes import addressof

import numpy as np
import torch
from torch import Tensor

from ....utils.cached import cached_property
from ..stack import Linear
from . import library
from .library import address, buffer, call, reused_buffer
from .weights import Weights

_SMALL_VOCABULARY = 4000


class OutputLayer(Weights):
    def __init__(self, linear: Linear, may_estimate: bool = True) -> None:
        super().__init__()
        self.linear, (self.size, self.width) = linear, linear.weight.shape
        self.float_layer = self.floats(linear, self.size, self.width)
        self.can_estimate = may_estimate and self.size > _SMALL_VOCABULARY

    @cached_property
    def estimate(self) -> tuple[library.CLinear, Weights]:
        """The int8 layer, with the owner of its memory, so that a second thread's duplicate is freed."""
        memory = Weights()
        return memory.quantised(self.linear, self.size, self.width, centred=True), memory


class Logits:
    """A buffer for `rows` rows of logits, in each of which the `exact_top_k` highest can be refined.

    With `exact_top_k=None`, all are exact. Otherwise a row's logits may all be off by one constant.
    """

    def __init__(self, layer: OutputLayer, rows: int, exact_top_k: int | None) -> None:
        self.layer, self.is_exact = layer, exact_top_k is None or not layer.can_estimate
        self.linear = addressof(layer.float_layer if self.is_exact else layer.estimate[0])
        self.table, self.x = reused_buffer(rows, layer.size), buffer(rows, layer.width)
        self.table_rows, self.x_of_row = np.zeros((2, rows), np.int64)
        self.corrected = np.zeros((rows, layer.size // 8 + 1), np.uint8)  # One bit per logit.
        parts = (part.ctypes.data for part in (self.x, self.x_of_row, self.corrected))
        self.estimates = library.CEstimates(self.linear, *parts, exact_top_k or 0)
        self.addresses = self.table.ctypes.data, self.table_rows.ctypes.data
        self.last_returned: Callable[[], np.ndarray | None] = lambda: None

    def project(self, x: np.ndarray, table_rows: np.ndarray, sentences: int, beams: int) -> Tensor:
        """A table (S, B, V) with the logits of each row of `x` at its index in the ascending `table_rows`."""
        count, self.shape = len(table_rows), (sentences, beams, self.layer.size)
        if self.last_returned() is not None:  # The caller still holds that table, or a view of it.
            self.table = buffer(*self.table.shape)
            self.addresses = self.table.ctypes.data, self.addresses[1]
        table = self.table[: sentences * beams].reshape(self.shape)
        if not 0 <= table_rows[0] <= table_rows[-1] < sentences * beams:
            raise ValueError(f"The table has no row {table_rows[-1]}.")
        self.x[:count], self.table_rows[:count] = x, table_rows
        self.x_of_row[:], self.corrected[:count] = -1, 0
        self.x_of_row[table_rows] = np.arange(count)
        call("project", self.linear, self.estimates.x, count, *self.addresses)
        self.last_returned = weakref.ref(table)
        return torch.from_numpy(table)

    def for_kernels(self, scores: Tensor) -> int:
        """The address of what the kernels need to refine `scores`, after checking their layout."""
        address(scores, *self.shape)
        return addressof(self.estimates)

    def refine(self, scores: Tensor) -> None:
        """Add `logit - estimate` to the highest `scores` (S, B, V) of each row, at most once to each."""
        if not self.is_exact:
            call("refine", self.for_kernels(scores), scores.data_ptr(), math.prod(self.shape[:2]))
