"""One finished translation of a segment."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...text.message import Message


class Features(NamedTuple):
    """The values that a hypothesis is ranked by. The search sets the first two, and rescoring the rest.

    The fields may also be arrays, to score many hypotheses at once. Their names are stored keys.
    """

    total: Any  # The log-probability, including the penalties of each step.
    length: Any  # In generated tokens.
    coverage: Any = 0.0  # The coverage penalty of Wu et al. (2016), at most 0.
    omission: Any = 1.0  # From 0 if the whole source got attention, to 1 if a part was skipped.
    ratio: Any = 0.0  # The log length ratio, minus the lowest that the prior expects.
    repeats: Any = 0  # Repeated 4-grams that the source does not account for.
    lost: Any = 0  # How many of the source's numbers are missing.


@dataclass
class Hypothesis:
    score: float  # `total / length ** length_penalty`, unless it was rescored.
    features: Features
    tokens: list[int] = field(default_factory=list)  # From the decoder's start token on.
    totals: list[float] = field(default_factory=list)  # The running total after each token.
    beam_indices: list[int] = field(default_factory=list)  # As `generate` returns them.
    model_log_prob: float | None = None  # The model's own log-probability, if a memory steered it.
    coverage: NDArray[np.float32] | None = None  # The attention that each source token got.
    alignment: NDArray[np.float32] | None = None  # (generated tokens, source tokens), on request.
    is_truncated: bool = False  # It reached the length limit.
    search_flags: tuple[str, ...] = ()  # Faults that only the search can see.
    # Set by `Translator`: the decoded tokens, the text with placeholders restored, and its faults.
    output: str = ""
    message: Message = field(default=Message(""))
    flags: tuple[str, ...] = ()
    # If the segment was translated in two halves: the source and the tokens of each.
    halves: tuple[tuple[str, list[int]], ...] = ()

    @property
    def token_scores(self) -> list[float]:
        """Each generated token's score."""
        return [after - before for before, after in pairwise([0.0, *self.totals])]

    @property
    def text(self) -> str:
        return self.message.text
