"""What a Hub repository's `custom_generate/generate.py` calls."""

from functools import cache
from typing import Any

from transformers import AutoTokenizer, GenerationMixin, PreTrainedModel, PreTrainedTokenizerBase

from ..models.template import Prompt
from ..utils.errors import refuse_generate_argument
from .custom_generate import PenaltyBeamSearch
from .profile.settings import ProfileLike


@cache
def _tokenizer_of(name: str) -> PreTrainedTokenizerBase:
    return AutoTokenizer.from_pretrained(name)


def hub_generate(
    model: PreTrainedModel,
    *args: Any,
    tokenizer: PreTrainedTokenizerBase | None = None,
    profile: ProfileLike = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
    prompt: Prompt | None = None,
    **kwargs: Any,
) -> Any:
    """`model.generate` with `PenaltyBeamSearch`, for a Hub repository's `custom_generate/generate.py`.

    Args:
        model (`PreTrainedModel`): The model to generate with.
        *args (`Any`): Positional arguments of `generate`, such as the input ids.
        tokenizer (`PreTrainedTokenizerBase`, *optional*): The model's tokenizer. Without one, it is
            loaded from `model.name_or_path`.
        profile, source_lang, target_lang, prompt: As for `PenaltyBeamSearch`.
        **kwargs (`Any`): Keyword arguments of `generate`. `streamer`, `assistant_model`, `synced_gpus`
            and `do_sample` are refused.

    Returns:
        What `generate` returns.
    """
    for name in ("streamer", "assistant_model", "synced_gpus", "do_sample"):
        if kwargs.get(name) not in (None, False):
            refuse_generate_argument(name)
    tokenizer = _tokenizer_of(model.name_or_path) if tokenizer is None else tokenizer
    search = PenaltyBeamSearch(
        tokenizer, profile, source_lang=source_lang, target_lang=target_lang, prompt=prompt
    )
    kwargs.pop("trust_remote_code", None)
    kwargs["custom_generate"] = search
    # On a model that was loaded with remote code, `model.generate` is this very function.
    return GenerationMixin.generate(model, *args, **kwargs)
