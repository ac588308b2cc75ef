"""The one protocol of scorers, and the batch of sources that they are bound to.

Shapes: S sentences, N tokens.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from ...models.families.family import Languages
from ...models.prompts import Prompting
from ...models.runtime.batches import padded
from ...models.vocabulary import Vocabulary, vocabulary_of
from ...utils.cached import cached_property
from ...utils.errors import PenaltyBeamError
from ..search.state import Charge
from .prior import LengthPrior, likely_language
from .request import Request


@runtime_checkable
class Scorer(Protocol):
    """Changes the scores of next tokens. It serves `generate`, our search and `Translator` alike."""

    def bind(self, source: "Source") -> Charge:
        """Called once for each batch, from any thread. The result is called at each step."""


@dataclass(frozen=True, eq=False)
class Source:
    """A batch of sources. Padding, language tokens and prompts are in `ids`, and are no text."""

    vocabulary: Vocabulary
    ids: Tensor  # (S, N)
    requests: Sequence[Request]
    fitted: LengthPrior | None = None
    ends: Sequence[
        int
    ] = ()  # If the model may write on past a translation, the tokens that end one.

    @classmethod
    def of(
        cls,
        prompting: Prompting,
        requests: Sequence[Request],
        device: torch.device,
        fitted: LengthPrior | None = None,
    ) -> "Source":
        ids, _ = padded([one.ids for one in requests], prompting.pad, device)
        return cls(vocabulary_of(prompting.tokenizer), ids, requests, fitted, prompting.ends)

    def select(self, rows: list[int]) -> "Source":
        return replace(self, ids=self.ids[rows], requests=[self.requests[row] for row in rows])

    def attended(self, mask: Tensor) -> Tensor:
        """(S, N): where attention counts. A language model spends most of it on its prompt."""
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
        return self.vocabulary.source.widths(self.ids) * self.is_text

    @cached_property
    def byte_lengths(self) -> Tensor:
        return self.widths.sum(1)

    @cached_property
    def priors(self) -> list[LengthPrior | None]:
        return [
            self.fitted or LengthPrior.for_languages(source or likely_language(text), target)
            for text, (source, target) in zip(self.texts, self.languages, strict=True)
        ]

    @cached_property
    def growth(self) -> Tensor:
        """(S,): the expected target bytes for each byte of source, or 1 if nothing tells."""
        try:
            return self.byte_lengths.new_tensor(
                [math.exp(p.mean) if p else 1.0 for p in self.priors]
            )
        except PenaltyBeamError:
            return torch.ones_like(self.byte_lengths)
