"""One adapter for each family of models: loading, prompts, languages and vocabulary."""

from ...utils.deferred import PreTrainedModel, PreTrainedTokenizerBase, transformers
from ..template import Prompt
from .causal import DecoderOnly
from .family import Family, Languages, SupportedLanguages
from .marian import Marian
from .multilingual import Multilingual
from .t5 import T5


def family_of(
    tokenizer: PreTrainedTokenizerBase,
    model: PreTrainedModel | None = None,
    prompt: Prompt | None = None,
) -> Family:
    """Choose the adapter. An encoder-decoder that is neither Marian nor multilingual gets `T5`."""
    if isinstance(tokenizer, transformers.MarianTokenizer):
        return Marian(tokenizer)
    if hasattr(tokenizer, "tgt_lang"):
        return Multilingual(tokenizer)
    has_encoder = (
        _appends_end_token(tokenizer) if model is None else model.config.is_encoder_decoder
    )
    return T5(tokenizer) if has_encoder else DecoderOnly(tokenizer, model, prompt)


def _appends_end_token(tokenizer: PreTrainedTokenizerBase) -> bool:
    """Guess whether there is an encoder: only an encoder's input ends in a special token."""
    last = tokenizer("a").input_ids[-1:]
    return not tokenizer.chat_template and last in (
        [tokenizer.eos_token_id],
        [tokenizer.sep_token_id],
    )


def supported_languages_of(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, known: Languages
) -> SupportedLanguages:
    """The languages that the model supports. `known` is the pair that it was trained for, if any."""
    return family_of(tokenizer, model).supported_languages(model, known)
