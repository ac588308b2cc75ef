"""The output layer, which is half of a step's arithmetic, and of which a search uses a few values.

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
        self.exact = self.floats(linear, self.size, self.width)
        self.can_estimate = may_estimate and self.size > _SMALL_VOCABULARY

    @cached_property
    def estimate(self) -> tuple[library.Linear, Weights]:
        """With its own memory, so that a second thread's copy is freed."""
        memory = Weights()
        return memory.levels(self.linear, self.size, self.width, centred=True), memory


class Logits:
    """A buffer for the logits of some `rows`, of which `exact` in a row can be refined.

    With None, none is an estimate. Estimates of a row may also be off by a constant.
    """

    def __init__(self, layer: OutputLayer, rows: int, exact: int | None) -> None:
        self.layer, self.exact = layer, exact if layer.can_estimate else None
        self.linear = byref(layer.exact if self.exact is None else layer.estimate[0])
        self.table, self.x = buffer(rows, layer.size), buffer(rows, layer.width)
        self.places = np.zeros(rows, np.int64)
        self.refined = np.zeros((rows, layer.size // 8 + 1), np.uint8)  # A bit for each.
        self.at = [part.ctypes.data for part in (self.table, self.x, self.places, self.refined)]
        self.lent: Callable[[], np.ndarray | None] = lambda: None

    def project(self, x: np.ndarray, places: np.ndarray, sentences: int, beams: int) -> Tensor:
        """A table (S, B, V), with the logits of each row of `x` in one of its `places`, in order."""
        if self.lent() is not None:  # Someone has kept the last table, or a view of it.
            self.table = buffer(*self.table.shape)
            self.at[0] = self.table.ctypes.data
        self.count, self.shape = len(places), (sentences, beams, self.layer.size)
        table = self.table[: sentences * beams].reshape(self.shape)
        if not 0 <= places[0] <= places[-1] < sentences * beams:
            raise ValueError(f"The table has no row {places[-1]}.")
        self.x[: self.count], self.places[: self.count], self.refined[: self.count] = x, places, 0
        call("project", self.linear, self.at[1], self.count, self.at[0], self.at[2])
        self.lent = weakref.ref(table)
        return torch.from_numpy(table)

    def refine(self, scores: Tensor) -> None:
        """Add `logit - estimate` to the highest `scores` (S, B, V) of each row, where it has not been."""
        if self.exact is not None:
            (_, x, places, refined), table = self.at, address(scores, *self.shape)
            call("refine", self.linear, x, self.count, table, places, self.exact, refined)
