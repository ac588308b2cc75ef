"""The processors and criteria that `generate` would make of a generation config."""

from types import SimpleNamespace
from typing import Any

import transformers as hf

from ..base.errors import refuse
from .settings import GenerationSettings

_DEFAULTS = {"length_penalty": 1.0, "early_stopping": False}
_NOT_IN_CONFIG = ("logits_processor", "stopping_criteria", "prefix_allowed_tokens_fn")


def settings_of(
    config: hf.GenerationConfig, arguments: dict[str, Any], source: Any
) -> GenerationSettings:
    """For the `source` ids (S, N), where the decoder begins with its start token alone."""
    own = {name: value for name, value in vars(config).items() if value is not None}
    c: Any = SimpleNamespace(**vars(config) | dict.fromkeys(_NOT_IN_CONFIG) | _DEFAULTS | own)
    for name, value in arguments.items():
        if not hasattr(c, name) and name not in ("num_beams", "tokenizer"):
            refuse(name)
        setattr(c, name, value)
    for name in ("guidance_scale", "watermarking_config"):
        if getattr(c, name) not in (None, 1):
            refuse(name)
    if c.max_new_tokens is not None:
        c.max_length = c.max_new_tokens + 1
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
        "min_new_tokens": lambda v: hf.MinNewTokensLengthLogitsProcessor(1, v, eos, device),
        "prefix_allowed_tokens_fn": lambda v: hf.PrefixConstrainedLogitsProcessor(v, c.num_beams),
        "forced_bos_token_id": hf.ForcedBOSTokenLogitsProcessor,
        "forced_eos_token_id": lambda v: hf.ForcedEOSTokenLogitsProcessor(c.max_length, v, device),
        "remove_invalid_values": lambda _: hf.InfNanRemoveLogitsProcessor(),
        "exponential_decay_length_penalty": lambda v: hf.ExponentialDecayLengthPenalty(v, eos, 1),
        "suppress_tokens": lambda v: hf.SuppressTokensLogitsProcessor(v, device),
        "begin_suppress_tokens": lambda v: hf.SuppressTokensAtBeginLogitsProcessor(
            v, 1 if c.forced_bos_token_id is None else 2, device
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
    return GenerationSettings(c, processors, criteria, device)


def _is_on(name: str, value: Any) -> bool:
    if name.endswith("_id"):
        return value is not None
    return bool(value) and not (name.endswith("repetition_penalty") and value == 1)
