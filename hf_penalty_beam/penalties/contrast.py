"""The default Q-table: `ln((times taken + 0.5) / (times expected + 0.5))` for a state and an action.

References take an action; the model expects it by the probability that it gives it there.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

# Counts that each side is given in advance, so that a rare event teaches little.
_PSEUDO_COUNT = 0.5
# Both kinds of state see many of the same mistakes, and the source tells more.
_PREVIOUS_SHARE, _ATTENDED_SHARE = 0.4, 0.7
# Smaller probabilities and values would only take room and time.
_UNLIKELY, _NEGLIGIBLE = 0.01, 0.1


class Steps(NamedTuple):
    """Tokens of references, one in each row."""

    pair: NDArray[np.int64]  # The number of the pair that it is in.
    previous: NDArray[np.int64]
    attended: NDArray[np.int64]  # The source token that the model looked at most, or -1.
    actions: NDArray[np.int64]  # The reference's token, and then the model's other guesses.
    probabilities: NDArray[np.float32]  # Of `actions`.

    def select(self, rows: NDArray[np.bool_]) -> "Steps":
        return Steps._make(column[rows] for column in self)


class _Counts:
    def __init__(self, size: int) -> None:
        self.taken, self.expected = (sparse.csr_array((size, size), dtype=np.float32) for _ in "te")

    def add(self, states: NDArray[np.int64], steps: Steps) -> None:
        known, shape = states >= 0, self.taken.shape
        places = states[known].astype(np.int32), steps.actions[known, 0].astype(np.int32)
        self.taken += sparse.csr_array((np.ones(known.sum(), np.float32), places), shape)
        rows, ranks = np.nonzero((steps.probabilities >= _UNLIKELY) & known[:, None])
        places = states[rows].astype(np.int32), steps.actions[rows, ranks].astype(np.int32)
        self.expected += sparse.csr_array((steps.probabilities[rows, ranks], places), shape)

    def values(self, share: float) -> Any:
        matrix = (self.taken / _PSEUDO_COUNT).log1p() - (self.expected / _PSEUDO_COUNT).log1p()
        matrix.data[np.abs(matrix.data) < _NEGLIGIBLE] = 0
        matrix.eliminate_zeros()
        return matrix * share


def contrasts(chunks: Iterable[Steps], size: int) -> tuple[Any, Any]:
    """CSR arrays of rewards, by the previous token and by the attended source token."""
    previous, attended = _Counts(size), _Counts(size)
    for steps in chunks:
        previous.add(steps.previous, steps)
        attended.add(steps.attended, steps)
    return previous.values(_PREVIOUS_SHARE), attended.values(_ATTENDED_SHARE)
