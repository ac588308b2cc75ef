"""Hands a step's beams and scores to the C kernels of the default penalties."""

from torch import Tensor

from ...models.runtime.cpu.penalties import PenaltyStep
from ..search.state import Beams
from .source import Source


def kernel_step(source: Source, beams: Beams, scores: Tensor) -> PenaltyStep | None:
    """The step as the kernels take it, or None if they cannot run on it and torch must."""
    table = source.vocabulary.target
    step = PenaltyStep(
        beams.tokens, beams.sentences, scores, table.host_byte_lengths, table.host_digits
    )
    return step if step.suits_kernels(beams.attention, beams.carried.get("coverage")) else None
