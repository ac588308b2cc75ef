"""What `generate` asks of a search, read from its config, processors and stopping criteria."""

import math
from typing import Any

import torch
import transformers as hf
from torch import Tensor

from ..base.errors import refuse
from ..runtime.top_k import log_sums

# Each with the values that mean "off".
_UNSUPPORTED: dict[str, tuple[Any, ...]] = {
    "do_sample": (None, False),
    "num_beam_groups": (None, 1),
    "constraints": (None,),
    "force_words_ids": (None,),
    "penalty_alpha": (None, 0),
    "dola_layers": (None,),
    "prompt_lookup_num_tokens": (None,),
    "assistant_early_exit": (None,),
    "low_memory": (None, False),
    "cache_implementation": (None, "dynamic"),
    "output_attentions": (None, False),
    "output_hidden_states": (None, False),
}
# These treat each row alone, so finished sentences can leave the batch.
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
_ON_ONE_TOKEN = (
    hf.ForcedBOSTokenLogitsProcessor,
    hf.ForcedEOSTokenLogitsProcessor,
    hf.MinLengthLogitsProcessor,
    hf.MinNewTokensLengthLogitsProcessor,
)
_SPARE_LOGITS = 24  # For tokens that rise when others are banned or charged.


class Rules:
    def __init__(
        self, settings: Any, processors: list[Any], criteria: list[Any], device: torch.device
    ) -> None:
        for name, off in _UNSUPPORTED.items():
            if getattr(settings, name, None) not in off:
                refuse(name)
        self.beams: int = settings.num_beams
        self.max_length: int = settings.max_length
        self.length_penalty: float = settings.length_penalty
        # One beam that stops at its first finished hypothesis is greedy search.
        self.early_stopping: bool | str = self.beams == 1 or settings.early_stopping
        self.traces_beams = bool(settings.return_dict_in_generate)
        self.records = self.traces_beams and bool(settings.output_scores or settings.output_logits)
        eos = [] if settings.eos_token_id is None else settings.eos_token_id
        self.eos = torch.as_tensor(eos, dtype=torch.long, device=device).flatten()
        self.eos_ids: list[int] = self.eos.tolist()

        self.renormalize = bool(processors) and type(processors[-1]) is hf.LogitNormalization
        self.processors = hf.LogitsProcessorList(processors[: len(processors) - self.renormalize])
        built_in = (hf.MaxLengthCriteria, hf.EosTokenCriteria)
        self.criteria = hf.StoppingCriteriaList(c for c in criteria if type(c) not in built_in)
        for criterion in criteria:  # A user's own instance replaces the config's.
            if type(criterion) is hf.MaxLengthCriteria:
                self.max_length = min(self.max_length, criterion.max_length)
            elif type(criterion) is hf.EosTokenCriteria:
                self.eos = criterion.eos_token_id.to(device).flatten()
        # Enough that B go on even if every beam ends at this step.
        self.candidates = max(2, 1 + len(self.eos)) * self.beams
        # Other code counts on row `s * beams + b` being beam `b` of sentence `s` to the end.
        self.keeps_rows = (
            self.records
            or bool(self.criteria)
            or any(type(processor) not in _ROW_BY_ROW for processor in self.processors)
        )

    def banned(self, length: int) -> list[int] | None:
        """The tokens to rule out after `length` tokens, or None if the processors do more than that.

        Stock processors copy the whole score table to set a few columns; this spares the copies.
        """
        tokens: list[int] = []
        for processor in self.processors:
            if type(processor) is hf.NoBadWordsLogitsProcessor:
                if any(len(word) > 1 for word in processor.bad_word_ids):
                    return None
                tokens += [
                    token for (token,) in processor.bad_word_ids if token not in self.eos_ids
                ]
            elif type(processor) is hf.SuppressTokensLogitsProcessor:
                tokens += processor.suppress_tokens.tolist()
            elif type(processor) is hf.MinLengthLogitsProcessor:
                tokens += self.eos_ids * (length < processor.min_length)
            elif type(processor) is hf.MinNewTokensLengthLogitsProcessor:
                minimum = processor.prompt_length_to_skip + processor.min_new_tokens
                tokens += self.eos_ids * (length < minimum)
            elif type(processor) is hf.ForcedBOSTokenLogitsProcessor:
                if length == 1:
                    return None
            elif type(processor) is hf.ForcedEOSTokenLogitsProcessor:
                if length == processor.max_length - 1:
                    return None
            else:
                return None
        return tokens

    @property
    def exact_logits(self) -> int | None:
        """How many of a row's highest logits can decide the search, or None if any can."""
        banned = 0
        for processor in self.processors:
            if type(processor) is hf.NoBadWordsLogitsProcessor:
                banned += len(processor.bad_word_ids)
            elif type(processor) is hf.SuppressTokensLogitsProcessor:
                banned += len(processor.suppress_tokens)
            elif type(processor) not in _ON_ONE_TOKEN:
                return None
        if self.keeps_rows or banned > _SPARE_LOGITS:
            return None
        return self.candidates + banned + _SPARE_LOGITS

    def apply(
        self, tokens: Tensor, logits: Tensor, renormalize: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Scores (S, B, V) after the processors, and what each row (S, B) is still too high by.

        Work is done in place, and rows are normalised only for code that reads them.
        """
        banned = self.banned(tokens.shape[2])
        greedy = self.beams == 1  # Greedy search gives processors raw logits.
        if banned is None or self.records:
            scores = logits if greedy else torch.log_softmax(logits, -1, out=logits)
            rows: Any = tokens.flatten(0, 1), scores.flatten(0, 1)
            return self.processors(*rows).contiguous().view_as(logits), None
        excess = None if greedy or renormalize else log_sums(logits)
        if len(banned) > 4:
            logits[..., banned] = -math.inf
        else:  # An index list would be copied to the device, and waited for.
            for token in banned:
                logits[..., token] = -math.inf
        return logits, excess
