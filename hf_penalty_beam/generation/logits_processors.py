"""Scorers as logits processors, for stock `generate`."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import LogitsProcessor, LogitsProcessorList

from ..models.families import family_of
from ..models.families.family import Languages
from ..models.vocabulary import vocabulary_of
from ..utils.errors import PenaltyBeamError
from .glossary.scorer import term_scorers
from .glossary.terms import GlossaryLike, resolve_glossary
from .profile.settings import OFF, Profile, ProfileLike, resolve_profile
from .qtable.table import QTable
from .reading import read_source
from .scorers.duplicate import SourceAwareDuplicates
from .scorers.length import SourceAwareLength
from .scorers.prior import LengthPrior
from .scorers.source import Scorer, Source
from .search.state import Beams
from .steering import Steering
from .without_attention import without_attention


class SteeringLogitsProcessor(LogitsProcessor):
    """It knows one batch's source, and so serves one call of `generate`."""

    supports_continuous_batching = False

    def __init__(self, tokenizer: Any, source: Source, steering: Steering) -> None:
        self.source, self.steering, self.charges = source, steering, steering.charges(source)
        self.beams: Beams | None = None
        self.prompt_length = 0
        expects_token = family_of(tokenizer).decoder_names_language
        self.language_ids = list(source.vocabulary.languages.values()) * expects_token

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        sentences, before = len(self.source.ids), self.beams
        input_ids = self._generated(input_ids)
        rows, length = input_ids.shape
        if rows % sentences or (before and length <= before.tokens.shape[2]):
            self._refuse_another_batch()
        asks = length == 2 and self.language_ids
        if asks and set(input_ids.flatten().tolist()).isdisjoint(self.language_ids):
            warnings.warn(
                "This model has several target languages, and was given no language token. "
                "Pass `forced_bos_token_id` to `generate`.",
                stacklevel=2,
            )
        if scores.device != self.source.ids.device:
            self.source = replace(self.source, ids=self.source.ids.to(scores.device))
            self.charges = self.steering.charges(self.source)
        # `generate` goes on to write in its own ids.
        tokens = input_ids.to(scores.device, copy=True).reshape(sentences, -1, length)
        if before and before.carried:  # It does not say how it has reordered the beams.
            prefixes = tokens[:, :, None, : before.tokens.shape[2]]
            before.follow((prefixes == before.tokens[:, None]).all(3).byte().argmax(2))
        self.beams = before or Beams(tokens, torch.arange(sentences, device=scores.device), length)
        self.beams.tokens, self.beams.renormalized = tokens, self.steering.profile.renormalize
        scores = scores.clone(memory_format=torch.contiguous_format)
        for charge in self.charges.values():
            charge(self.beams, scores.view(*tokens.shape[:2], -1))
        return torch.log_softmax(scores, 1, out=scores) if self.beams.renormalized else scores

    def _generated(self, input_ids: Tensor) -> Tensor:
        """A language model's ids begin with its prompt, and scorers see a start token in its place."""
        source, length = self.source, self.source.ids.shape[1]
        if self.beams is None:
            firsts = input_ids[:: max(1, len(input_ids) // len(source.ids)), :length]
            continues = length > 1 and firsts.tolist() == source.ids.tolist()
            if continues and not source.ends:
                raise PenaltyBeamError(
                    "This model continues its input, but the tokenizer ends that with a special token, "
                    "as for an encoder. Load the tokenizer with `add_eos_token=False`."
                )
            if source.ends and not continues and input_ids.shape[1] > 1:
                self._refuse_another_batch()
            self.prompt_length = length if continues else 0
        if not self.prompt_length:
            return input_ids
        return pad(input_ids[:, self.prompt_length :], (1, 0), value=source.vocabulary.eos)

    def _refuse_another_batch(self) -> NoReturn:
        raise PenaltyBeamError(
            f"This {type(self).__name__} is bound to one batch of {len(self.source.ids)} and one call of "
            "`generate`. Call `penalty_processors(tokenizer, input_ids)` again for each call."
        )


class _OneScorer(SteeringLogitsProcessor):
    default: Scorer

    def __init__(
        self,
        tokenizer: Any,
        input_ids: Tensor,
        formula: Scorer | None = None,
        *,
        prior: LengthPrior | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
        prompt: str | None = None,
    ) -> None:
        self.formula, asked = formula or self.default, Languages(source_lang, target_lang)
        source = read_source(tokenizer, input_ids, Profile(prior=prior), asked, prompt)
        super().__init__(tokenizer, source, Steering(OFF, scorers=[self.formula]))


class DuplicatePenaltyLogitsProcessor(_OneScorer):
    """Charges repeats that the source does not have. `formula=PaperDuplicates()` is Lin et al.'s."""

    default = SourceAwareDuplicates()


class LengthRatioLogitsProcessor(_OneScorer):
    """Charges an end that comes too early for the source. `formula=PaperLength()` is Lin et al.'s."""

    default = SourceAwareLength()


class GlossaryLogitsProcessor(SteeringLogitsProcessor):
    """Favours each term's rendering, and lets no sentence end without it. Put it after other processors.

    It sees no attention, so it knows less well than our own search where a term belongs.
    """

    def __init__(
        self,
        tokenizer: Any,
        input_ids: Tensor,
        glossary: GlossaryLike,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        prompt: str | None = None,
    ) -> None:
        source = read_source(tokenizer, input_ids, OFF, Languages(source_lang, target_lang), prompt)
        scorers = term_scorers(resolve_glossary(glossary, *source.languages[0]), source)
        super().__init__(tokenizer, source, Steering(OFF, scorers=scorers))


class QTableLogitsProcessor(LogitsProcessor):
    """Adds `weight · Q(what was just written, ·)`, less the row's maximum. It serves any batch."""

    supports_continuous_batching = False

    def __init__(self, tokenizer: Any, table: QTable, weight: float = 1.0) -> None:
        self.vocabulary, self.table, self.weight = vocabulary_of(tokenizer), table, weight
        table.check(self.vocabulary)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        tokens = input_ids.to(scores.device)
        scores = scores.clone(memory_format=torch.contiguous_format)
        self.table.charge(self.weight, None, Beams(tokens[None], tokens.new_zeros(1)), scores[None])
        return scores

    def score(self, tokens: Tensor | list[int]) -> float:
        """The table's score for one sentence's ids, as `generate` returns them."""
        ids = torch.as_tensor(tokens).tolist()
        if self.vocabulary.eos in ids[1:]:  # What follows is padding.
            ids = ids[: ids.index(self.vocabulary.eos, 1) + 1]
        return self.table.score(ids)


def penalty_processors(
    tokenizer: Any,
    input_ids: Tensor,
    profile: ProfileLike = None,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    prompt: str | None = None,
    scorers: Sequence[Scorer] = (),
) -> LogitsProcessorList:
    """A profile's penalties, and your own `scorers`, for one call of `generate` on `input_ids`.

    Without a `profile`, the one in the tokenizer's folder is used, or else the default.
    """
    profile = resolve_profile(profile, tokenizer)
    source = read_source(tokenizer, input_ids, profile, Languages(source_lang, target_lang), prompt)
    processor = SteeringLogitsProcessor(
        tokenizer, source, Steering(without_attention(profile), scorers=scorers)
    )
    return LogitsProcessorList([processor] if processor.charges else [])
