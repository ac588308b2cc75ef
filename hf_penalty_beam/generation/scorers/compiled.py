"""A step's beams and scores, as the kernels of the two default penalties take them."""

from torch import Tensor

from ...models.runtime.cpu.penalties import PenaltyStep
from ..search.state import Beams
from .source import Source


def for_kernels(source: Source, beams: Beams, scores: Tensor) -> PenaltyStep | None:
    """None if torch must do the work."""
    table = source.vocabulary.target
    step = PenaltyStep(beams.tokens, beams.sentences, scores, table.host_widths, table.host_digits)
    return step if step.suits_kernels(beams.attention, beams.carried.get("coverage")) else None
