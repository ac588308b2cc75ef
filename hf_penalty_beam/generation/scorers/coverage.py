"""How much of the source the decoder has attended to. `coverage` is attention summed over steps."""

from ...utils.deferred import Tensor

MIN_COVERAGE = 1e-4
# The unattended share of the source: typical of a full translation, and a sure sign of an omission.
OMISSION_LOW, OMISSION_HIGH = 0.14, 0.23


def coverage_penalty(coverage: Tensor, source_mask: Tensor) -> Tensor:
    """`Σ(source i) log min(coverage[i], 1)` (Wu et al., 2016), over the last dimension. At most 0."""
    return (coverage.clamp(MIN_COVERAGE, 1).log() * source_mask).sum(-1)


def missing_attention(coverage: Tensor, is_text: Tensor) -> Tensor:
    """How far each source token is from one full step of attention, from 0 to 1.

    Models put much attention on the prompt and the end token, so that share is spread over the text.
    """
    on_text = (coverage * is_text).sum(-1, keepdim=True).clamp_min(MIN_COVERAGE)
    return (1 - coverage * (coverage.sum(-1, keepdim=True) / on_text)).clamp_min(0) * is_text


def omission(coverage: Tensor, token_bytes: Tensor) -> Tensor:
    """From 0 if the whole source got attention, to 1 if a part was skipped. Tokens count by their bytes."""
    unattended_bytes = (missing_attention(coverage, token_bytes > 0) * token_bytes).sum(-1)
    unattended = unattended_bytes / token_bytes.sum(-1).clamp_min(1)
    return ((unattended - OMISSION_LOW) / (OMISSION_HIGH - OMISSION_LOW)).clamp(0, 1)
