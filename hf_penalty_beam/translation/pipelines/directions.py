"""One model, with a `Translator` for each pair of languages that a pipeline is asked for."""

import re
import warnings
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ...generation.profile.settings import resolve_profile
from ...models.families import family_of
from ...models.families.family import Languages
from ...models.template import Prompt
from ...utils.errors import PenaltyBeamError
from ..sharing import TransientCache
from ..translator import Translator


@dataclass(frozen=True)
class Direction:
    languages: Languages
    prompt: Prompt | None = field(default=None, hash=False)


class Directions:
    """Finds each text's languages and prompt, and caches a `Translator` with `options` for them."""

    def __init__(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, options: dict[str, Any]
    ) -> None:
        self.config, self.family = model.config, family_of(tokenizer)
        self.prompt = options.get("prompt")
        self.codes = {index: code for code, index in self.family.language_tokens().items()}
        in_source = {} if self.family.decoder_emits_language else self.codes
        self._target_of_token = {
            str(tokenizer.convert_ids_to_tokens(i)): code for i, code in in_source.items()
        }
        tokens = "|".join(map(re.escape, self._target_of_token)) or "(?!)"
        self._leading_token = re.compile(rf"\s*({tokens})\s*")
        self._new_translator = partial(Translator, model, tokenizer, **options)
        self._translators = TransientCache()
        listed = getattr(model.config, "task_specific_params", None) or {}
        self._tasks = {name: task for name, task in listed.items() if "translation_" in name}
        # A model that was fine-tuned from T5 still lists T5's tasks, so its profile takes precedence.
        has_own_task = self._tasks and (
            self.prompt or resolve_profile(None, tokenizer).has_languages_or_prompt
        )
        self.first_task = None if has_own_task else next(iter(self._tasks), None)

    def read(self, text: str, requested: Languages) -> tuple[Direction, str]:
        """The direction of `text`, and the text without its leading language token or task prefix."""
        if not isinstance(text, str):
            raise TypeError(f"Only strings can be translated, not {type(text).__name__}.")
        if token := self._leading_token.match(text):
            named = Languages(requested.source, self._target_of_token[token[1]])
            return Direction(named, self.prompt), text[token.end() :]
        named, prefix = self.family.read_prompt(text)
        if prefix:
            return Direction(named, f"{prefix.strip()} "), text[len(prefix) :].lstrip()
        task = self._tasks.get("translation_{}_to_{}".format(*requested), {})
        listed = task.get("prefix", getattr(self.config, "prefix", None))
        return Direction(requested, listed if self.prompt is None else self.prompt), text

    def translator(self, direction: Direction) -> Translator:
        # Programs set `tokenizer.src_lang` between calls, so that is part of the key.
        key = direction, self.family.languages()
        if key not in self._translators:
            self._translators.add(key, self._translator(direction))
        return self._translators[key]

    def _translator(self, direction: Direction) -> Translator:
        (source, target), prompt = direction.languages, direction.prompt
        try:
            return self._new_translator(source_lang=source, target_lang=target, prompt=prompt)
        except PenaltyBeamError as error:
            if len(self.codes) > 1:
                raise
            translator = self._without_languages(prompt)
            if source or target:
                warnings.warn(f"The languages are ignored. {error}", stacklevel=2)
            return translator

    def _without_languages(self, prompt: Prompt | None) -> Translator:
        """Transformers 4 ignored the languages unless the model had tokens for them."""
        try:
            return self._new_translator(prompt=prompt)
        except PenaltyBeamError:
            translator = self._new_translator(prompt="")
        # The text may begin with a prefix of its own, which later sentences would lack if split.
        whole = translator.profile.replace(split_sentences=False, split_clauses=False)
        return translator if translator.plain else translator.variant(whole)
