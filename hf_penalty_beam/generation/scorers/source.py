"""The `Scorer` protocol, and the batch of sources that a scorer is bound to.

Shapes: S sentences, N tokens.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

from ...models.families.family import Languages
from ...models.prompts import Prompting
from ...models.vocabulary import Vocabulary, vocabulary_of
from ...text.length_prior import LengthPrior, likely_language
from ...utils.cached import cached_property
from ...utils.deferred import Tensor, torch
from ...utils.errors import PenaltyBeamError
from ..search.state import Charge
from .request import Request


@runtime_checkable
class Scorer(Protocol):
    """A penalty or reward on next tokens, for `penalty_processors`, `PenaltyBeamSearch` and `Translator`."""

    def bind(self, source: "Source") -> Charge:
        """Prepare for one batch. This is called once for each batch, from any thread.

        Args:
            source (`Source`): The batch's sources.

        Returns:
            A function `charge(beams, scores)`, which changes the next tokens' scores in place.
        """


@dataclass(frozen=True, eq=False)
class Source:
    """A batch of sources. `ids` includes padding, language tokens and prompts, which are not `is_text`."""

    vocabulary: Vocabulary
    ids: Tensor  # (S, N)
    requests: Sequence[Request]
    fitted_prior: LengthPrior | None = None
    ends: Sequence[int] = ()  # The tokens that end a language model's translation; else empty.

    @classmethod
    def of(
        cls,
        prompting: Prompting,
        requests: Sequence[Request],
        device: "torch.device",
        fitted_prior: LengthPrior | None = None,
    ) -> "Source":
        from ...models.runtime.batches import pad_batch

        ids, _ = pad_batch([one.ids for one in requests], prompting.pad, device)
        return cls(vocabulary_of(prompting.tokenizer), ids, requests, fitted_prior, prompting.ends)

    def select(self, rows: list[int]) -> "Source":
        return replace(self, ids=self.ids[rows], requests=[self.requests[row] for row in rows])

    def alignment_mask(self, mask: Tensor) -> Tensor:
        """(S, N): the tokens on which attention counts. A language model's prompt is left out."""
        return self.is_text if self.ends else mask

    @cached_property
    def languages(self) -> list[Languages]:
        return [request.languages for request in self.requests]

    @cached_property
    def texts(self) -> list[str]:
        return [request.text for request in self.requests]

    @cached_property
    def is_text(self) -> Tensor:
        spans = self.ids.new_tensor([(one.span.start, one.span.stop) for one in self.requests])
        columns = torch.arange(self.ids.shape[1], device=self.ids.device)
        inside = (spans[:, :1] <= columns) & (columns < spans[:, 1:])
        return self.vocabulary.source.is_text(self.ids) & inside

    @cached_property
    def widths(self) -> Tensor:
        """(S, N): each token's UTF-8 bytes, without white space."""
        return self.vocabulary.source.byte_lengths(self.ids) * self.is_text

    @cached_property
    def sentence_bytes(self) -> Tensor:
        return self.widths.sum(1)

    @cached_property
    def priors(self) -> list[LengthPrior | None]:
        return [
            self.fitted_prior or LengthPrior.for_languages(source or likely_language(text), target)
            for text, (source, target) in zip(self.texts, self.languages, strict=True)
        ]

    @cached_property
    def expected_ratio(self) -> Tensor:
        """(S,): the expected target bytes for each source byte, or 1 if that is unknown."""
        try:
            return self.sentence_bytes.new_tensor(
                [math.exp(prior.mean) if prior else 1.0 for prior in self.priors]
            )
        except PenaltyBeamError:
            return torch.ones_like(self.sentence_bytes)
