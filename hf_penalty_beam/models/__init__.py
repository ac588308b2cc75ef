"""One adapter for each family of models: loading, prompts, languages and vocabulary."""

from typing import Any

import transformers

from .family import Family
from .marian import Marian
from .multilingual import Multilingual
from .t5 import T5


def family_of(tokenizer: Any) -> Family:
    """A model with no language tokens of another kind is prompted as T5 is, if at all."""
    if isinstance(tokenizer, transformers.MarianTokenizer):
        return Marian(tokenizer)
    return Multilingual(tokenizer) if hasattr(tokenizer, "tgt_lang") else T5(tokenizer)
