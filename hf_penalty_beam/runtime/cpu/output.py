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

    def fill(self, table: Tensor, x: Tensor, places: Places, estimated: bool) -> None:
        """Write logits. If they are `estimated`, each row may also be off by a constant."""
        linear = self.estimate if estimated and self.can_estimate else self.exact
        call("project", byref(linear), *self._checked(table, x, places))

    def refine(self, scores: Tensor, x: Tensor, places: Places, count: int) -> None:
        """Add `logit - estimate` to the `count` highest `scores` of each row."""
        if self.can_estimate:
            call("refine", byref(self.estimate), *self._checked(scores, x, places), count)

    def _checked(self, table: Tensor, x: Tensor, places: Places) -> tuple[int | None, ...]:
        rows = x.shape[0] if places is None else len(places)
        height = rows if places is None else max(table.shape[0], int(places.max(initial=0)) + 1)
        return (
            address(x, rows, self.width),
            rows,
            address(table, height, self.size),
            None if places is None else places.ctypes.data,
        )
