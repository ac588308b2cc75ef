"""Text to ids and back, for one pair of languages. Translation and training both go through it."""

from collections.abc import Sequence
from typing import Any

from . import family_of
from .family import Languages, Task
from .vocabulary import vocabulary_of

_DEFAULT_WINDOW = 512


class Prompting:
    """Languages that are not `asked` for are those that the model is `known` for, or the tokenizer's.

    A `prompt` replaces the family's own. With `learning`, the model need not know the pair yet.
    """

    def __init__(
        self, model: Any, tokenizer: Any, asked: Languages, known: Languages, prompt: str | None,
        learning: bool = False,
    ) -> None:  # fmt: skip
        family = family_of(tokenizer)
        languages = asked.or_else(known).or_else(family.languages())
        self.task = family.task(
            model, Task(tokenizer, languages, prompt), None if learning else known
        )
        self.tokenizer, self.prompt = self.task.tokenizer, self.task.prompt
        self.source_lang, self.target_lang = self.languages = self.task.languages
        self.prefix = self.task.language_token + (self.prompt or "")
        self.generation = self.task.generation
        start = model.generation_config.decoder_start_token_id
        self.start: int = self.generation.get("decoder_start_token_id", start)
        self.window: int = getattr(model.config, "max_position_embeddings", _DEFAULT_WINDOW)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer([self.prefix + text for text in texts], verbose=False).input_ids

    def span(self, ids: Sequence[int]) -> range:
        """Those of an encoded text's ids that are not its prompt."""
        return vocabulary_of(self.tokenizer).source.span(ids, self.prompt or "")

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer(text_target=list(texts), verbose=False).input_ids

    def route(self, target_ids: list[int]) -> list[int]:
        """A target's ids as the decoder would write them, from its start token to the end token."""
        end = self.tokenizer.eos_token_id
        last = target_ids.index(end) if end in target_ids else len(target_ids)
        return [self.start, *target_ids[:last], end]

    def decode(self, ids: Sequence[int]) -> str:
        table, unknown = vocabulary_of(self.tokenizer).target, self.tokenizer.unk_token_id
        text = self.tokenizer.decode([i for i in ids if i != unknown and table.join([i])])
        return " ".join(text.strip().splitlines())  # One line in gives one line out.

    def can_read(self, character: str) -> bool:
        ids = self.tokenizer(character, add_special_tokens=False).input_ids
        return self.tokenizer.unk_token_id not in ids

    def fits(self, text: str, tokens: int) -> bool:
        if len((self.prefix + text).encode()) + 4 < tokens:
            return True  # No token is shorter than a byte.
        return len(text) <= 32 * tokens and len(self.encode([text])[0]) <= tokens
