"""One finished translation of a segment."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...text.message import Message


class Features(NamedTuple):
    """What a hypothesis is ranked by. The search knows the first two, and rescoring adds the rest.

    The fields may also be arrays, to score many at once.
    """

    total: Any  # Its log-probability, less the penalties that it paid on the way.
    length: Any  # In generated tokens.
    coverage: Any = 0.0  # Wu et al.'s sum, at most 0.
    omission: Any = 1.0  # From attention: 0 if concise, 1 if source was passed over.
    ratio: Any = 0.0  # Its log length ratio, less the lowest that the prior expects.
    repeats: Any = 0  # Repeated 4-grams that the source does not account for.
    lost: Any = 0  # Numbers of the source that it lacks.


@dataclass
class Hypothesis:
    score: float  # `total / length ** length_penalty`, unless it was rescored.
    features: Features
    tokens: list[int] = field(default_factory=list)  # From the decoder's start token on.
    totals: list[float] = field(default_factory=list)  # After each generated token.
    rows: list[int] = field(default_factory=list)  # The row of the batch that each was added to.
    own_total: float | None = None  # The model's own log-probability, if a memory steered it.
    coverage: NDArray[np.float32] | None = None  # The attention that each source token got.
    alignment: NDArray[np.float32] | None = None  # (generated tokens, source tokens), on request.
    is_cut: bool = False  # It reached the length limit.
    # `Translator` decodes the tokens, makes that a part of the message, and says what is wrong.
    output: str = ""
    message: Message = field(default=Message(""))
    flags: tuple[str, ...] = ()

    @property
    def steps(self) -> list[float]:
        """Each generated token's score."""
        return [after - before for before, after in pairwise([0.0, *self.totals])]

    @property
    def text(self) -> str:
        return self.message.text
