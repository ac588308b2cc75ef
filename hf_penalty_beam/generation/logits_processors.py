"""The logits processors, for stock `generate`."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import LogitsProcessor, LogitsProcessorList, PreTrainedTokenizerBase

from ..models.families import family_of
from ..models.families.family import Languages
from ..models.template import Prompt
from ..models.vocabulary import vocabulary_of
from ..text.length_prior import LengthPrior
from ..utils.errors import PenaltyBeamError
from .glossary.scorer import glossary_scorers
from .glossary.terms import GlossaryLike, resolve_glossary
from .profile.settings import OFF, Profile, ProfileLike, resolve_profile
from .qtable.table import QTable
from .read_source import read_source
from .scorers.duplicate import SourceAwareDuplicates
from .scorers.length import SourceAwareLength
from .scorers.source import Scorer, Source
from .search.state import Beams
from .steering import Steering
from .without_attention import without_attention


class SteeringLogitsProcessor(LogitsProcessor):
    """Runs scorers as a logits processor. It is bound to one batch, so it serves one `generate` call."""

    supports_continuous_batching = False

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, source: Source, steering: Steering
    ) -> None:
        self.source, self.steering, self.charges = source, steering, steering.charges(source)
        self.beams: Beams | None = None
        self.prompt_length = 0
        expects_token = family_of(tokenizer).decoder_emits_language
        self.language_ids = list(source.vocabulary.languages.values()) if expects_token else []

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        """Apply the scorers at one step. `generate` calls this.

        Args:
            input_ids (`torch.Tensor`): The ids so far, of shape (rows, length).
            scores (`torch.Tensor`): The next token's scores, of shape (rows, vocabulary).

        Returns:
            The changed scores, in a new tensor.
        """
        sentences, previous = len(self.source.ids), self.beams
        input_ids = self._without_prompt(input_ids)
        rows, length = input_ids.shape
        if rows % sentences or (previous and length <= previous.tokens.shape[2]):
            self._refuse_another_batch()
        needs_language = length == 2 and self.language_ids
        if needs_language and set(input_ids.flatten().tolist()).isdisjoint(self.language_ids):
            warnings.warn(
                "This model has several target languages, and was given no language token. "
                "Pass `forced_bos_token_id` to `generate`.",
                stacklevel=2,
            )
        if scores.device != self.source.ids.device:
            self.source = replace(self.source, ids=self.source.ids.to(scores.device))
            self.charges = self.steering.charges(self.source)
        # Copied, because `generate` later overwrites its ids in place.
        tokens = input_ids.to(scores.device, copy=True).reshape(sentences, -1, length)
        if previous and previous.carried:
            # `generate` does not report how it reordered the beams, so match them by prefix.
            prefixes = tokens[:, :, None, : previous.tokens.shape[2]]
            previous.follow((prefixes == previous.tokens[:, None]).all(3).byte().argmax(2))
        self.beams = previous or Beams(
            tokens, torch.arange(sentences, device=scores.device), length
        )
        self.beams.tokens, self.beams.renormalized = tokens, self.steering.profile.renormalize
        scores = scores.clone(memory_format=torch.contiguous_format)
        for charge in self.charges.values():
            charge(self.beams, scores.view(*tokens.shape[:2], -1))
        return torch.log_softmax(scores, 1, out=scores) if self.beams.renormalized else scores

    def _without_prompt(self, input_ids: Tensor) -> Tensor:
        """The ids as scorers see them: a language model's prompt is replaced with one start token."""
        source, length = self.source, self.source.ids.shape[1]
        if self.beams is None:
            leading_ids = input_ids[:: max(1, len(input_ids) // len(source.ids)), :length]
            starts_with_source = length > 1 and leading_ids.tolist() == source.ids.tolist()
            if starts_with_source and not source.ends:
                raise PenaltyBeamError(
                    "This model continues its input, but the tokenizer ends that with a special token, "
                    "as for an encoder. Load the tokenizer with `add_eos_token=False`."
                )
            if source.ends and not starts_with_source and input_ids.shape[1] > 1:
                self._refuse_another_batch()
            self.prompt_length = length if starts_with_source else 0
        if not self.prompt_length:
            return input_ids
        return pad(input_ids[:, self.prompt_length :], (1, 0), value=source.vocabulary.eos)

    def _refuse_another_batch(self) -> NoReturn:
        raise PenaltyBeamError(
            f"This {type(self).__name__} is bound to one batch of {len(self.source.ids)} and one call of "
            "`generate`. Call `penalty_processors(tokenizer, input_ids)` again for each call."
        )


class _SingleScorerProcessor(SteeringLogitsProcessor):
    """A logits processor for a single penalty."""

    default: Scorer

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        input_ids: Tensor,
        formula: Scorer | None = None,
        *,
        prior: LengthPrior | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
        prompt: Prompt | None = None,
    ) -> None:
        self.formula, requested = formula or self.default, Languages(source_lang, target_lang)
        source = read_source(tokenizer, input_ids, Profile(prior=prior), requested, prompt)
        super().__init__(tokenizer, source, Steering(OFF, scorers=[self.formula]))


class DuplicatePenaltyLogitsProcessor(_SingleScorerProcessor):
    """Penalises repeats that the source does not have. Make a new one for each call of `generate`.

    Args:
        tokenizer, input_ids: As for `penalty_processors`.
        formula (`Scorer`, *optional*): The penalty. Without one, `SourceAwareDuplicates()` is used.
            `PaperDuplicates()` is that of Lin et al. (2020).
        prior (`LengthPrior`, *optional*): The expected length ratio, which scales the source's repeats.
            Without one, it is looked up by language.
        source_lang, target_lang, prompt: As for `penalty_processors`.
    """

    default = SourceAwareDuplicates()


class LengthRatioLogitsProcessor(_SingleScorerProcessor):
    """Penalises ending too early for the source's length. Make a new one for each call of `generate`.

    Args:
        tokenizer, input_ids: As for `penalty_processors`.
        formula (`Scorer`, *optional*): The penalty. Without one, `SourceAwareLength()` is used.
            `PaperLength()` is that of Lin et al. (2020).
        prior (`LengthPrior`, *optional*): The expected length ratio. Without one, it is looked up by
            language.
        source_lang, target_lang, prompt: As for `penalty_processors`.
    """

    default = SourceAwareLength()


class GlossaryLogitsProcessor(SteeringLogitsProcessor):
    """Favours each term's rendering, and lets no sentence end without it. Put it after other processors.

    It sees no attention, so it places terms less well than `PenaltyBeamSearch`. Make a new one for each
    call of `generate`.

    Args:
        tokenizer, input_ids: As for `penalty_processors`.
        glossary (`Glossary`, `dict`, `str`, `os.PathLike` or a list of these): The terms and their
            renderings.
        source_lang, target_lang, prompt: As for `penalty_processors`.
    """

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        input_ids: Tensor,
        glossary: GlossaryLike,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        prompt: Prompt | None = None,
    ) -> None:
        source = read_source(tokenizer, input_ids, OFF, Languages(source_lang, target_lang), prompt)
        scorers = glossary_scorers(resolve_glossary(glossary, *source.languages[0]), source)
        super().__init__(tokenizer, source, Steering(OFF, scorers=scorers))


class QTableLogitsProcessor(LogitsProcessor):
    """Adds `weight · Q(last tokens, ·)`, less the row's maximum. One instance serves any batch.

    Args:
        tokenizer (`PreTrainedTokenizerBase`): The tokenizer that the table was learned with.
        table (`QTable`): The table. Its states that depend on the source are not used.
        weight (`float`, *optional*, defaults to `1.0`): The factor on the table's values.
    """

    supports_continuous_batching = False

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, table: QTable, weight: float = 1.0
    ) -> None:
        self.vocabulary, self.table, self.weight = vocabulary_of(tokenizer), table, weight
        table.check(self.vocabulary)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        """Add the table's values at one step. `generate` calls this.

        Args:
            input_ids (`torch.Tensor`): The ids so far, of shape (rows, length).
            scores (`torch.Tensor`): The next token's scores, of shape (rows, vocabulary).

        Returns:
            The changed scores, in a new tensor.
        """
        tokens = input_ids.to(scores.device)
        scores = scores.clone(memory_format=torch.contiguous_format)
        self.table.charge(self.weight, None, Beams(tokens[None], tokens.new_zeros(1)), scores[None])
        return scores

    def score(self, tokens: Tensor | list[int]) -> float:
        """The sum of the table's values along one sentence, without the weight.

        Args:
            tokens (`torch.Tensor` or `list[int]`): One row of `generate`'s output. It may be padded.
        """
        ids = torch.as_tensor(tokens).tolist()
        if self.vocabulary.eos in ids[1:]:  # What follows is padding.
            ids = ids[: ids.index(self.vocabulary.eos, 1) + 1]
        return self.table.score(ids)


def penalty_processors(
    tokenizer: PreTrainedTokenizerBase,
    input_ids: Tensor,
    profile: ProfileLike = None,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    prompt: Prompt | None = None,
    scorers: Sequence[Scorer] = (),
) -> LogitsProcessorList:
    """A profile's penalties as logits processors, for one call of stock `generate` on `input_ids`.

    Args:
        tokenizer (`PreTrainedTokenizerBase`): The model's tokenizer.
        input_ids (`torch.Tensor`): The batch that `generate` gets, of shape (sentences, tokens).
        profile, scorers: As for `PenaltyBeamSearch`.
        source_lang (`str`, *optional*): The source language, if the inputs and tokenizer do not say.
        target_lang (`str`, *optional*): The target language, if the inputs and tokenizer do not say.
        prompt (`str` or `list[dict]`, *optional*): The template or messages that the inputs were built
            with, to find the source in them. Without one, the profile's or the family's is looked for.

    Returns:
        A list for `generate(logits_processor=...)`. It is empty if there is nothing to apply.
    """
    profile = resolve_profile(profile, tokenizer)
    source = read_source(tokenizer, input_ids, profile, Languages(source_lang, target_lang), prompt)
    processor = SteeringLogitsProcessor(
        tokenizer, source, Steering(without_attention(profile), scorers=scorers)
    )
    return LogitsProcessorList([processor] if processor.charges else [])
