"""The settings of one search, read from `generate`'s config, processors and stopping criteria."""

import math
from typing import Any

import torch
import transformers as hf
from torch import Tensor

from ...models.runtime.top_k import log_softmax_, log_sum_exp
from ...utils.errors import refuse_generate_argument
from .state import Beams

# Options that our search does not support, each with the values that mean "off". Those that
# only choose how stock `generate` computes, such as `cache_implementation`, are ignored.
UNSUPPORTED: dict[str, tuple[Any, ...]] = {
    "do_sample": (None, False),
    "num_beam_groups": (None, 1),
    "constraints": (None,),
    "force_words_ids": (None,),
    "penalty_alpha": (None, 0),
    "dola_layers": (None,),
    "output_attentions": (None, False),
    "output_hidden_states": (None, False),
}
# These processors treat each row independently, so finished sentences can leave the batch.
_ROW_BY_ROW = (
    hf.ExponentialDecayLengthPenalty,
    hf.ForcedBOSTokenLogitsProcessor,
    hf.ForcedEOSTokenLogitsProcessor,
    hf.InfNanRemoveLogitsProcessor,
    hf.MinLengthLogitsProcessor,
    hf.MinNewTokensLengthLogitsProcessor,
    hf.NoBadWordsLogitsProcessor,
    hf.NoRepeatNGramLogitsProcessor,
    hf.SequenceBiasLogitsProcessor,
    hf.SuppressTokensAtBeginLogitsProcessor,
    hf.SuppressTokensLogitsProcessor,
)
_AFFECT_ONE_TOKEN = (
    hf.ForcedBOSTokenLogitsProcessor,
    hf.ForcedEOSTokenLogitsProcessor,
    hf.MinLengthLogitsProcessor,
    hf.MinNewTokensLengthLogitsProcessor,
)
_SPARE_LOGITS = 24  # Extra exact logits, for tokens that rise when others are banned or penalised.


class GenerationSettings:
    def __init__(
        self, settings: Any, processors: list[Any], criteria: list[Any], device: torch.device
    ) -> None:
        for name, off in UNSUPPORTED.items():
            if getattr(settings, name, None) not in off:
                refuse_generate_argument(name)
        self.beams: int = settings.num_beams
        self.max_length: int = settings.max_length
        self.length_penalty: float = settings.length_penalty
        # One beam that stops at its first finished hypothesis is greedy search.
        self.early_stopping: bool | str = self.beams == 1 or settings.early_stopping
        self.returns_beam_indices = bool(settings.return_dict_in_generate)
        self.records_scores = self.returns_beam_indices and bool(
            settings.output_scores or settings.output_logits
        )
        eos = [] if settings.eos_token_id is None else settings.eos_token_id
        self.eos_ids: list[int] = torch.as_tensor(eos).flatten().tolist()
        self.end_tokens, self.device = self.eos_ids, device

        self.renormalize = bool(processors) and type(processors[-1]) is hf.LogitNormalization
        self.processors = list(processors[:-1] if self.renormalize else processors)
        built_in = (hf.MaxLengthCriteria, hf.EosTokenCriteria)
        self.criteria = hf.StoppingCriteriaList(c for c in criteria if type(c) not in built_in)
        for criterion in criteria:  # A user's own instance replaces the config's.
            if type(criterion) is hf.MaxLengthCriteria:
                self.max_length = min(self.max_length, criterion.max_length)
            elif type(criterion) is hf.EosTokenCriteria:
                self.end_tokens = criterion.eos_token_id.flatten().tolist()
        # Enough candidates for B to continue, even if every beam also ends at this step.
        self.candidates = max(2, 1 + len(self.end_tokens)) * self.beams
        # Whether a processor or an output needs row `s * beams + b` to stay beam `b` of sentence `s`.
        self.fixed_rows = (
            self.records_scores
            or bool(self.criteria)
            or any(type(processor) not in _ROW_BY_ROW for processor in self.processors)
        )
        self._always_banned = [self._banned_at_any_length(one) for one in self.processors]
        self._banned_ids: dict[tuple[int, ...], Tensor] = {}

    def split_processors(self, length: int) -> tuple[list[int], list[Any]]:
        """The tokens that the leading processors ban at this `length`, and the remaining processors.

        A stock processor copies all scores to set a few columns. Banning in place avoids the copies.
        """
        banned: list[int] = []
        for index, processor in enumerate(self.processors):
            if (tokens := self._always_banned[index] or self._banned_by(processor, length)) is None:
                return banned, self.processors[index:]
            banned += tokens
        return banned, []

    def _banned_at_any_length(self, processor: Any) -> list[int]:
        kind = type(processor)
        if kind is hf.NoBadWordsLogitsProcessor and set(map(len, processor.bad_word_ids)) == {1}:
            return [token for (token,) in processor.bad_word_ids if token not in self.eos_ids]
        return (
            processor.suppress_tokens.tolist() if kind is hf.SuppressTokensLogitsProcessor else []
        )

    def _banned_by(self, processor: Any, length: int) -> list[int] | None:
        """The tokens that `processor` bans at this `length`, or None if it does more than ban tokens."""
        kind = type(processor)
        if kind is hf.MinLengthLogitsProcessor:
            return self.eos_ids if length < processor.min_length else []
        if kind is hf.MinNewTokensLengthLogitsProcessor:
            minimum = processor.prompt_length_to_skip + processor.min_new_tokens
            return self.eos_ids if length < minimum else []
        if kind is hf.ForcedBOSTokenLogitsProcessor and length != 1:
            return []
        if kind is hf.ForcedEOSTokenLogitsProcessor and length != processor.max_length - 1:
            return []
        return None

    @property
    def exact_logits_needed(self) -> int:
        """How many of a row's top logits can affect the search's choice."""
        return self.candidates + _SPARE_LOGITS

    @property
    def only_bans_few_tokens(self) -> bool:
        """Whether the processors keep the order of the top logits, apart from banning a few tokens."""
        banned = 0
        for processor in self.processors:
            if type(processor) is hf.NoBadWordsLogitsProcessor:
                banned += len(processor.bad_word_ids)
            elif type(processor) is hf.SuppressTokensLogitsProcessor:
                banned += len(processor.suppress_tokens)
            elif type(processor) not in _AFFECT_ONE_TOKEN:
                return False
        return not self.fixed_rows and banned <= _SPARE_LOGITS // 2

    def apply(
        self, beams: Beams, logits: Tensor, banned: list[int], other_processors: list[Any]
    ) -> tuple[Tensor, Tensor | None]:
        """Apply the result of `split_processors`, in place where possible.

        Returns scores (S, B, V) and, if no processor needed them normalised, the amount (S, B) to subtract.
        """
        scores, log_normalizer = logits, None
        greedy = self.beams == 1  # Greedy search gives processors raw logits.
        if other_processors or self.records_scores:
            scores = (
                logits
                if greedy
                else log_softmax_(logits, None if self.records_scores else beams.totals)
            )
        elif not (greedy or beams.renormalized):
            log_normalizer = log_sum_exp(logits, beams.totals)
        if banned:
            if (key := tuple(banned)) not in self._banned_ids:  # Cached: a copy to a GPU blocks.
                self._banned_ids[key] = torch.tensor(banned, device=self.device)
            scores.index_fill_(2, self._banned_ids[key], -math.inf)
        if other_processors:
            rows: Any = beams.tokens.flatten(0, 1), scores.flatten(0, 1)
            scores = (
                hf.LogitsProcessorList(other_processors)(*rows).float().contiguous().view_as(logits)
            )
        return scores, log_normalizer
