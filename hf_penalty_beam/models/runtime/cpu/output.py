"""The output layer, which is half of a step's arithmetic although a search uses few of its values.

So every logit is estimated in int8, and only the highest are computed in float32. The rest count
only towards the softmax's sum, in which they are small and their errors cancel.
"""

import weakref
from collections.abc import Callable
from ctypes import byref

import numpy as np
import torch
from torch import Tensor

from ....utils.cached import cached_property
from ..stack import Linear
from . import library
from .library import address, buffer, call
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
        self.layer, self.exact_top_k = layer, exact_top_k if layer.can_estimate else None
        self.linear = byref(layer.float_layer if self.exact_top_k is None else layer.estimate[0])
        self.table, self.x = buffer(rows, layer.size), buffer(rows, layer.width)
        self.table_rows = np.zeros(rows, np.int64)
        self.refined = np.zeros((rows, layer.size // 8 + 1), np.uint8)  # One bit per logit.
        self.addresses = [
            part.ctypes.data for part in (self.table, self.x, self.table_rows, self.refined)
        ]
        self.last_returned: Callable[[], np.ndarray | None] = lambda: None

    def project(self, x: np.ndarray, table_rows: np.ndarray, sentences: int, beams: int) -> Tensor:
        """A table (S, B, V) with the logits of each row of `x` at its index in the ascending `table_rows`."""
        if self.last_returned() is not None:  # The caller still holds that table, or a view of it.
            self.table = buffer(*self.table.shape)
            self.addresses[0] = self.table.ctypes.data
        self.count, self.shape = len(table_rows), (sentences, beams, self.layer.size)
        table = self.table[: sentences * beams].reshape(self.shape)
        if not 0 <= table_rows[0] <= table_rows[-1] < sentences * beams:
            raise ValueError(f"The table has no row {table_rows[-1]}.")
        self.x[: self.count], self.table_rows[: self.count] = x, table_rows
        self.refined[: self.count] = 0
        table_address, x_address, rows_address, _ = self.addresses
        call("project", self.linear, x_address, self.count, table_address, rows_address)
        self.last_returned = weakref.ref(table)
        return torch.from_numpy(table)

    def refine(self, scores: Tensor) -> None:
        """Add `logit - estimate` to the highest `scores` (S, B, V) of each row, at most once to each."""
        if self.exact_top_k is not None:
            (_, x, table_rows, refined), table = self.addresses, address(scores, *self.shape)
            call("refine", self.linear, x, self.count, table, table_rows, self.exact_top_k, refined)
