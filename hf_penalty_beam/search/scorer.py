"""What a penalty sees of a search. Shapes: S sentences, B beams, T tokens, N source tokens."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Trace:
    """Where the decoder has looked in the source."""

    attention: Tensor  # (S, B, N), while it chooses the next token.
    coverage: Tensor  # (S, B, N), summed over all steps, this one included.
    focus: Tensor  # (S, B, T): the source position that each token looked at most.


@dataclass(frozen=True)
class Prefixes:
    """The hypotheses that are about to be extended."""

    tokens: Tensor  # (S, B, T), from the decoder's start token on.
    sentences: Tensor  # (S,): each one's row in the source batch.
    trace: Trace | None = None  # A logits processor has none.


# A penalty bound to its source. It changes the next tokens' scores (S, B, V) in place.
Charge = Callable[[Prefixes, Tensor], None]
