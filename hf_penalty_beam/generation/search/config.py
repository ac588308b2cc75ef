"""The processors and criteria that `generate` would make of a generation config."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
import transformers as hf
from torch import Tensor

from ...utils.errors import refuse
from .settings import GenerationSettings

_DEFAULTS = {"length_penalty": 1.0, "early_stopping": False}
_NOT_IN_CONFIG = ("logits_processor", "stopping_criteria", "prefix_allowed_tokens_fn")
_BLIND_TO_PROMPT = (
    hf.EosTokenCriteria,
    hf.InfNanRemoveLogitsProcessor,
    hf.LogitNormalization,
    hf.MaxLengthCriteria,
    hf.SuppressTokensLogitsProcessor,
)


def settings_of(
    config: hf.GenerationConfig,
    arguments: dict[str, Any],
    source: Any,
    prompt: Tensor | None = None,
) -> GenerationSettings:
    """For the `source` ids (S, N), where the decoder begins with its start token alone.

    A language model's `prompt` (S, P) is what stock processors are shown in place of that token.
    """
    own = {name: value for name, value in vars(config).items() if value is not None}
    c: Any = SimpleNamespace(**vars(config) | dict.fromkeys(_NOT_IN_CONFIG) | _DEFAULTS | own)
    for name, value in arguments.items():
        if not hasattr(c, name) and name not in ("num_beams", "tokenizer"):
            refuse(name)
        setattr(c, name, value)
    for name in ("guidance_scale", "watermarking_config"):
        if getattr(c, name) not in (None, 1):
            refuse(name)
    before = 1 if prompt is None else prompt.shape[1]
    c.max_length = before + (c.max_length - 1 if c.max_new_tokens is None else c.max_new_tokens)
    eos, device = c.eos_token_id, source.device
    # In the order in which `generate` applies them.
    makers: dict[str, Any] = {
        "sequence_bias": hf.SequenceBiasLogitsProcessor,
        "encoder_repetition_penalty": lambda v: hf.EncoderRepetitionPenaltyLogitsProcessor(
            v, source.repeat_interleave(c.num_beams, 0)
        ),
        "repetition_penalty": hf.RepetitionPenaltyLogitsProcessor,
        "no_repeat_ngram_size": hf.NoRepeatNGramLogitsProcessor,
        "encoder_no_repeat_ngram_size": lambda v: hf.EncoderNoRepeatNGramLogitsProcessor(v, source),
        "bad_words_ids": lambda v: hf.NoBadWordsLogitsProcessor(v, eos),
        "min_length": lambda v: hf.MinLengthLogitsProcessor(v, eos, device),
        "min_new_tokens": lambda v: hf.MinNewTokensLengthLogitsProcessor(before, v, eos, device),
        "prefix_allowed_tokens_fn": lambda v: hf.PrefixConstrainedLogitsProcessor(v, c.num_beams),
        "forced_bos_token_id": hf.ForcedBOSTokenLogitsProcessor,
        "forced_eos_token_id": lambda v: hf.ForcedEOSTokenLogitsProcessor(c.max_length, v, device),
        "remove_invalid_values": lambda _: hf.InfNanRemoveLogitsProcessor(),
        "exponential_decay_length_penalty": lambda v: hf.ExponentialDecayLengthPenalty(
            v, eos, before
        ),
        "suppress_tokens": lambda v: hf.SuppressTokensLogitsProcessor(v, device),
        "begin_suppress_tokens": lambda v: hf.SuppressTokensAtBeginLogitsProcessor(
            v, before + (before == 1 and c.forced_bos_token_id is not None), device
        ),
    }
    processors = [
        make(getattr(c, name)) for name, make in makers.items() if _is_on(name, getattr(c, name))
    ]
    processors += [
        *(c.logits_processor or ()),
        *[hf.LogitNormalization()] * bool(c.renormalize_logits),
    ]
    criteria = list(c.stopping_criteria or ())
    criteria += [hf.MaxTimeCriteria(c.max_time)] if c.max_time else []
    criteria += [hf.StopStringCriteria(c.tokenizer, c.stop_strings)] if c.stop_strings else []
    return after_prompt(prompt, c, processors, criteria, device)


def after_prompt(
    prompt: Tensor | None,
    config: Any,
    processors: list[Any],
    criteria: list[Any],
    device: torch.device,
) -> GenerationSettings:
    """From settings for ids that begin with `prompt` (S, P), to those for a start token in its place."""
    if prompt is None:
        return GenerationSettings(config, processors, criteria, device)
    processors, criteria = (
        [one if type(one) in _BLIND_TO_PROMPT else _WithPrompt(one, prompt) for one in some]
        for some in (processors, criteria)
    )
    settings = GenerationSettings(config, processors, criteria, device)
    settings.max_length -= prompt.shape[1] - 1
    return settings


@dataclass(frozen=True)
class _WithPrompt:
    """A processor or a criterion that is shown each row's prompt, as it is by stock `generate`."""

    inner: Callable[..., Any]
    prompt: Tensor

    def __call__(self, input_ids: Tensor, scores: Any) -> Any:
        prompts = self.prompt.repeat_interleave(len(input_ids) // len(self.prompt), 0)
        return self.inner(torch.cat([prompts, input_ids[:, 1:]], 1), scores)


def _is_on(name: str, value: Any) -> bool:
    if name.endswith("_id"):
        return value is not None
    return bool(value) and not (name.endswith("repetition_penalty") and value == 1)
