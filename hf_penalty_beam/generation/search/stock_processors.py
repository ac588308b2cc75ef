"""Builds the logits processors and stopping criteria that `generate` would build from a config."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
import transformers as hf
from torch import Tensor

from ...utils.errors import refuse_generate_argument
from .settings import UNSUPPORTED, GenerationSettings

_DEFAULTS = {"length_penalty": 1.0, "early_stopping": False}
_NOT_IN_CONFIG = ("logits_processor", "stopping_criteria", "prefix_allowed_tokens_fn")
_INDEPENDENT_OF_PROMPT = (
    hf.EosTokenCriteria,
    hf.InfNanRemoveLogitsProcessor,
    hf.LogitNormalization,
    hf.MaxLengthCriteria,
    hf.SuppressTokensLogitsProcessor,
)


def settings_from_config(
    config: hf.GenerationConfig,
    arguments: dict[str, Any],
    source: Any,  # A tensor. The stock processors are annotated too narrowly to accept one.
    prompt: Tensor | None = None,
) -> GenerationSettings:
    """Settings from `config` and `generate`'s keyword `arguments`, for the `source` ids (S, N).

    The decoder starts from one start token. Stock processors see a language model's `prompt` (S, P) instead.
    """
    configured = {name: value for name, value in vars(config).items() if value is not None}
    # Our search replaces the model's own way of searching. Only a caller's is refused.
    unset = dict.fromkeys([*_NOT_IN_CONFIG, *UNSUPPORTED])
    merged: Any = SimpleNamespace(**vars(config) | _DEFAULTS | configured | unset)
    for name, value in arguments.items():
        if not hasattr(merged, name) and name not in ("num_beams", "tokenizer"):
            refuse_generate_argument(name)
        setattr(merged, name, value)
    for name in ("guidance_scale", "watermarking_config"):
        if getattr(merged, name) not in (None, 1):
            refuse_generate_argument(name)
    prompt_length = 1 if prompt is None else prompt.shape[1]
    merged.max_length = prompt_length + (
        merged.max_length - 1 if merged.max_new_tokens is None else merged.max_new_tokens
    )
    eos, device = merged.eos_token_id, source.device
    # In the order in which `generate` applies them.
    factories: dict[str, Any] = {
        "sequence_bias": hf.SequenceBiasLogitsProcessor,
        "encoder_repetition_penalty": lambda v: hf.EncoderRepetitionPenaltyLogitsProcessor(
            v, source.repeat_interleave(merged.num_beams, 0)
        ),
        "repetition_penalty": hf.RepetitionPenaltyLogitsProcessor,
        "no_repeat_ngram_size": hf.NoRepeatNGramLogitsProcessor,
        "encoder_no_repeat_ngram_size": lambda v: hf.EncoderNoRepeatNGramLogitsProcessor(v, source),
        "bad_words_ids": lambda v: hf.NoBadWordsLogitsProcessor(v, eos),
        "min_length": lambda v: hf.MinLengthLogitsProcessor(v, eos, device),
        "min_new_tokens": lambda v: hf.MinNewTokensLengthLogitsProcessor(
            prompt_length, v, eos, device
        ),
        "prefix_allowed_tokens_fn": lambda v: hf.PrefixConstrainedLogitsProcessor(
            v, merged.num_beams
        ),
        "forced_bos_token_id": hf.ForcedBOSTokenLogitsProcessor,
        "forced_eos_token_id": lambda v: hf.ForcedEOSTokenLogitsProcessor(
            merged.max_length, v, device
        ),
        "remove_invalid_values": lambda _: hf.InfNanRemoveLogitsProcessor(),
        "exponential_decay_length_penalty": lambda v: hf.ExponentialDecayLengthPenalty(
            v, eos, prompt_length
        ),
        "suppress_tokens": lambda v: hf.SuppressTokensLogitsProcessor(v, device),
        "begin_suppress_tokens": lambda v: hf.SuppressTokensAtBeginLogitsProcessor(
            v,
            2 if prompt_length == 1 and merged.forced_bos_token_id is not None else prompt_length,
            device,
        ),
    }
    processors = [
        make(getattr(merged, name))
        for name, make in factories.items()
        if _is_enabled(name, getattr(merged, name))
    ]
    processors += merged.logits_processor or ()
    if merged.renormalize_logits:
        processors.append(hf.LogitNormalization())
    criteria = list(merged.stopping_criteria or ())
    if merged.max_time:
        criteria.append(hf.MaxTimeCriteria(merged.max_time))
    if merged.stop_strings:
        criteria.append(hf.StopStringCriteria(merged.tokenizer, merged.stop_strings))
    return settings_with_prompt(prompt, merged, processors, criteria, device)


def settings_with_prompt(
    prompt: Tensor | None,
    config: Any,
    processors: list[Any],
    criteria: list[Any],
    device: torch.device,
) -> GenerationSettings:
    """Settings for our search, whose ids have one start token where stock's have the `prompt` (S, P)."""
    if prompt is None:
        return GenerationSettings(config, processors, criteria, device)
    processors, criteria = (
        [one if type(one) in _INDEPENDENT_OF_PROMPT else _WithPrompt(one, prompt) for one in group]
        for group in (processors, criteria)
    )
    settings = GenerationSettings(config, processors, criteria, device)
    settings.max_length -= prompt.shape[1] - 1
    return settings


@dataclass(frozen=True)
class _WithPrompt:
    """Wraps a processor or a criterion so that it sees each row's prompt, as in stock `generate`."""

    inner: Callable[..., Any]
    prompt: Tensor

    def __call__(self, input_ids: Tensor, scores: Any) -> Any:
        prompts = self.prompt.repeat_interleave(len(input_ids) // len(self.prompt), 0)
        return self.inner(torch.cat([prompts, input_ids[:, 1:]], 1), scores)


def _is_enabled(name: str, value: Any) -> bool:
    if name.endswith("_id"):
        return value is not None
    return bool(value) and not (name.endswith("repetition_penalty") and value == 1)
