"""How much of the source the decoder has attended to. `coverage` is attention summed over steps."""

from torch import Tensor

FLOOR = 1e-4
# A full translation leaves about this share of its source unattended; from the second on, it omits.
CONCISE, OMITTING = 0.14, 0.23


def coverage_penalty(coverage: Tensor, source_mask: Tensor) -> Tensor:
    """`Σ(source i) log min(coverage[i], 1)` (Wu et al., 2016), over the last dimension. At most 0."""
    return (coverage.clamp(FLOOR, 1).log() * source_mask).sum(-1)


def attention_lacking(coverage: Tensor, is_text: Tensor) -> Tensor:
    """How far each source token is from one full step of attention, from 0 to 1.

    Models park attention on the prompt and the end token, so that share is spread over the text.
    """
    on_text = (coverage * is_text).sum(-1, keepdim=True).clamp_min(FLOOR)
    return (1 - coverage * (coverage.sum(-1, keepdim=True) / on_text)).clamp_min(0) * is_text


def omission(coverage: Tensor, widths: Tensor) -> Tensor:
    """0 if the source was read through, rising to 1 if a part of it was passed over."""
    lacking = (attention_lacking(coverage, widths > 0) * widths).sum(-1) / widths.sum(-1).clamp_min(
        1
    )
    return ((lacking - CONCISE) / (OMITTING - CONCISE)).clamp(0, 1)
