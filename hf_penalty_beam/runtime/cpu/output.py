"""The output layer, which is half of a step's arithmetic, and of which a search uses a few values.

So every logit is estimated in int8, and only the highest are computed in float32. The rest count
only towards the softmax's sum, in which they are small and their errors cancel.
"""

from ctypes import byref
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ..stack import Linear
from . import library
from .library import address, call
from .weights import Weights

_SMALL_VOCABULARY = 4000

Places = NDArray[np.int64] | None  # The table's row for each row of `x`, if not the same one.


class OutputLayer(Weights):
    def __init__(self, linear: Linear) -> None:
        super().__init__()
        self.linear, (self.size, self.width) = linear, linear.weight.shape
        self.exact = self.floats(linear, self.size, self.width)
        self.can_estimate = self.size > _SMALL_VOCABULARY

    @cached_property
    def estimate(self) -> library.Linear:
        return self.levels(self.linear, self.size, self.width, centred=True)


class Logits:
    """One step's logits, of which `exact` in a row can be refined. With None, none is an estimate.

    Estimates of a row may also be off by a constant.
    """

    def __init__(
        self, layer: OutputLayer, x: Tensor, table: Tensor, places: Places, exact: int | None
    ) -> None:
        self.layer, self.x, self.places, self.shape = layer, x, places, (table.shape[0], layer.size)
        rows = table.shape[0] if places is None else len(places)
        if places is not None and places.max() >= table.shape[0]:
            raise ValueError(f"The table has no row {places.max()}.")
        self.inputs = address(x, rows, layer.width), rows
        self.where = None if places is None else places.ctypes.data
        self.exact = exact if layer.can_estimate else None
        self.refined = np.zeros((rows, layer.size // 8 + 1), np.uint8)  # A bit for each.
        self.linear = byref(layer.exact if self.exact is None else layer.estimate)
        call("project", self.linear, *self.inputs, address(table, *self.shape), self.where)

    def refine(self, scores: Tensor) -> None:
        """Add `logit - estimate` to the highest `scores` of each row, where it has not been added."""
        if self.exact is not None:
            table = address(scores, *self.shape), self.where
            call("refine", self.linear, *self.inputs, *table, self.exact, self.refined.ctypes.data)
