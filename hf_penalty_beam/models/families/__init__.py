"""One adapter for each family of models: loading, prompts, languages and vocabulary."""

from typing import Any

import transformers

from .causal import LanguageModel
from .family import Choices, Family, Languages
from .marian import Marian
from .multilingual import Multilingual
from .t5 import T5


def family_of(tokenizer: Any, model: Any = None, prompt: str | None = None) -> Family:
    """An encoder-decoder with no language tokens of another kind is prompted as T5 is, if at all."""
    if isinstance(tokenizer, transformers.MarianTokenizer):
        return Marian(tokenizer)
    if hasattr(tokenizer, "tgt_lang"):
        return Multilingual(tokenizer)
    has_encoder = _closes_its_input(tokenizer) if model is None else model.config.is_encoder_decoder
    return T5(tokenizer) if has_encoder else LanguageModel(tokenizer, model, prompt)


def _closes_its_input(tokenizer: Any) -> bool:
    """An encoder's input ends in a special token. A language model goes on from where its ends."""
    last = tokenizer("a").input_ids[-1:]
    return not tokenizer.chat_template and last in (
        [tokenizer.eos_token_id],
        [tokenizer.sep_token_id],
    )


def choices_of(model: Any, tokenizer: Any, known: Languages) -> Choices:
    """The languages of a model that was trained for the `known` pair, if for any."""
    return family_of(tokenizer, model).choices(model, known)
