"""The penalties as logits processors, for stock `generate`."""

import warnings
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessor, LogitsProcessorList, MarianTokenizer

from ..base.errors import PenaltyBeamError
from ..base.files import Location
from ..models.vocabulary import vocabulary_of
from ..profile.settings import Profile, resolve_profile
from ..qtable.table import QTable
from ..scorers.duplicate import SourceAwareDuplicates
from ..scorers.length import SourceAwareLength
from ..scorers.paper_duplicate import PaperDuplicates
from ..scorers.paper_length import PaperLength
from ..scorers.prior import LengthPrior
from ..search.scorer import Charge, Prefixes
from ..search.source import Source
from .steering import expected_growth, fitted_prior, read_source


class _PenaltyProcessor(LogitsProcessor):
    supports_continuous_batching = False
    # Set where an earlier processor has made a copy of the scores that nothing else holds.
    in_place = False

    def _apply(self, charge: Charge, sentences: int, input_ids: Tensor, scores: Tensor) -> Any:
        if not self.in_place:
            scores = scores.clone(memory_format=torch.contiguous_format)
        tokens = input_ids.to(scores.device).reshape(sentences, -1, input_ids.shape[1])
        prefixes = Prefixes(tokens, torch.arange(sentences, device=scores.device))
        charge(prefixes, scores.view(*tokens.shape[:2], -1))
        return scores


class _BoundProcessor(_PenaltyProcessor):
    """A processor that knows one batch's source, and so serves one call of `generate`."""

    def __init__(self, tokenizer: Any, source: Source) -> None:
        self.source, self.length = source, 0
        self.charge = self._bind(source)
        # NLLB, M2M100 and mBART name the target language in the decoder's first two tokens.
        marian = isinstance(tokenizer, MarianTokenizer)
        self.language_ids = [] if marian else list(source.vocabulary.languages.values())

    def _bind(self, source: Source) -> Charge:
        raise NotImplementedError

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        sentences, (rows, length) = len(self.source.ids), input_ids.shape
        if length <= self.length or rows % sentences:
            raise PenaltyBeamError(
                f"This {type(self).__name__} is bound to one batch of {sentences} and one call of "
                "`generate`. Call `penalty_processors(tokenizer, input_ids)` again for each call."
            )
        self.length = length
        asks = length == 2 and self.language_ids and not self.in_place
        if asks and not torch.isin(input_ids, input_ids.new_tensor(self.language_ids)).any():
            warnings.warn(
                "This model has several target languages, and was given no language token. "
                "Pass `forced_bos_token_id` to `generate`.",
                stacklevel=2,
            )
        if scores.device != self.source.ids.device:
            self.source = self.source.to(scores.device)
            self.charge = self._bind(self.source)
        return self._apply(self.charge, sentences, input_ids, scores)


class DuplicatePenaltyLogitsProcessor(_BoundProcessor):
    """Charges repeats that the source does not have. `formula=PaperDuplicates()` is Lin et al.'s."""

    def __init__(
        self,
        tokenizer: Any,
        input_ids: Tensor | Source,
        formula: SourceAwareDuplicates | PaperDuplicates | None = None,
        *,
        prior: LengthPrior | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
        prompt: str | None = None,
    ) -> None:
        self.formula, self.prior = formula or SourceAwareDuplicates(), prior
        super().__init__(tokenizer, _source(tokenizer, input_ids, source_lang, target_lang, prompt))

    def _bind(self, source: Source) -> Charge:
        return self.formula.bind(source, expected_growth(source, self.prior))


class LengthRatioLogitsProcessor(_BoundProcessor):
    """Charges an end that comes too early for the source. `formula=PaperLength()` is Lin et al.'s."""

    def __init__(
        self,
        tokenizer: Any,
        input_ids: Tensor | Source,
        formula: SourceAwareLength | PaperLength | None = None,
        *,
        prior: LengthPrior | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
        prompt: str | None = None,
    ) -> None:
        self.formula, self.prior = formula or SourceAwareLength(), prior
        super().__init__(tokenizer, _source(tokenizer, input_ids, source_lang, target_lang, prompt))

    def _bind(self, source: Source) -> Charge:
        return self.formula.bind(source, self.prior)


class QTableLogitsProcessor(_PenaltyProcessor):
    """Adds `weight · Q(what was just written, ·)`, less the row's maximum. It serves any batch."""

    def __init__(self, tokenizer: Any, table: QTable, weight: float = 1.0) -> None:
        self.vocabulary, self.table = vocabulary_of(tokenizer), table
        self.charge = table.bind(self.vocabulary, weight)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        return self._apply(self.charge, len(input_ids), input_ids, scores)

    def score(self, tokens: Tensor | list[int]) -> float:
        """The table's score for one sentence's ids, as `generate` returns them."""
        ids = torch.as_tensor(tokens).tolist()
        if self.vocabulary.eos in ids[1:]:  # What follows is padding.
            ids = ids[: ids.index(self.vocabulary.eos, 1) + 1]
        return self.table.score(ids)


def _source(tokenizer: Any, input_ids: Tensor | Source, *options: str | None) -> Source:
    return input_ids if isinstance(input_ids, Source) else Source(tokenizer, input_ids, *options)


def penalty_processors(
    tokenizer: Any,
    input_ids: Tensor,
    profile: Profile | Location | None = None,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    prompt: str | None = None,
) -> LogitsProcessorList:
    """The processors of a profile, for one call of `generate` on `input_ids`.

    Without a `profile`, the one in the tokenizer's folder is used, or else the default.
    """
    profile = resolve_profile(profile, tokenizer.name_or_path)
    source = read_source(profile, tokenizer, input_ids, source_lang, target_lang, prompt)
    prior = fitted_prior(profile, source.languages)
    found: list[_PenaltyProcessor] = []
    if profile.duplicates:
        found.append(
            DuplicatePenaltyLogitsProcessor(tokenizer, source, profile.duplicates, prior=prior)
        )
    if profile.length:
        found.append(LengthRatioLogitsProcessor(tokenizer, source, profile.length, prior=prior))
    if profile.qtable and profile.qtable_weight:
        found.append(QTableLogitsProcessor(tokenizer, profile.qtable, profile.qtable_weight))
    for processor in found[1:]:
        processor.in_place = True
    return LogitsProcessorList(found)
