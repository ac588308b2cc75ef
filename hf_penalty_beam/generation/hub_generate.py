"""What a Hub repository's `custom_generate/generate.py` calls."""

from functools import cache
from typing import Any

from transformers import AutoTokenizer, GenerationMixin

from ..utils.errors import refuse
from .custom_generate import PenaltyBeamSearch


@cache
def _tokenizer_of(name: str) -> Any:
    return AutoTokenizer.from_pretrained(name)


def hub_generate(
    model: Any,
    *args: Any,
    tokenizer: Any = None,
    profile: Any = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
    prompt: str | None = None,
    **kwargs: Any,
) -> Any:
    """All of `generate`, with our search. The tokenizer and profile default to the model's own."""
    for name in ("streamer", "assistant_model", "synced_gpus", "do_sample"):
        if kwargs.get(name) not in (None, False):
            refuse(name)
    tokenizer = _tokenizer_of(model.name_or_path) if tokenizer is None else tokenizer
    search = PenaltyBeamSearch(
        tokenizer, profile, source_lang=source_lang, target_lang=target_lang, prompt=prompt
    )
    kwargs.pop("trust_remote_code", None)
    kwargs["custom_generate"] = search
    # On a model that was loaded with remote code, `model.generate` is this very function.
    return GenerationMixin.generate(model, *args, **kwargs)
