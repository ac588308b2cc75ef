"""Tell a model which languages to translate between, in the way that its family expects."""

import copy
from collections.abc import Sequence
from typing import Any

from babel import Locale
from transformers import MarianTokenizer, MBartTokenizer

from ..base.errors import PenaltyBeamError
from ..base.languages import best_match, parse_language
from ..profile.settings import Profile
from ..search.source import tokenizer_languages
from .vocabulary import vocabulary_of

_T5_FAMILY = ("t5", "mt5", "umt5", "longt5")
_DEFAULT_WINDOW = 512


class Prompting:
    """Turns text into ids for one language pair. Translation and training both go through it.

    Languages that are not given come from the profile, or else from the tokenizer. A `prompt`
    replaces the one that the model's family would get. `learning` allows a pair that the model does
    not know yet.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        profile: Profile,
        source_lang: str | None = None,
        target_lang: str | None = None,
        prompt: str | None = None,
        learning: bool = False,
    ) -> None:
        said = tokenizer_languages(tokenizer)
        self.source_lang = source_lang or profile.source_lang or said[0]
        self.target_lang = target_lang or profile.target_lang or said[1]
        self.tokenizer, self.language_token = tokenizer, ""
        self.prompt = prompt if prompt is not None else profile.prompt
        self.generation: dict[str, int] = {}  # Arguments that `generate` needs.
        self.start: int = model.generation_config.decoder_start_token_id
        self.window: int = getattr(model.config, "max_position_embeddings", _DEFAULT_WINDOW)

        codes = vocabulary_of(tokenizer).languages
        trained_for = (profile.source_lang, profile.target_lang)
        if isinstance(tokenizer, MarianTokenizer):
            if len(codes) > 1:
                self.language_token = f">>{_choose(self.target_lang, codes, 'target')}<< "
            elif not learning:
                _check_direction(target_lang, trained_for[1] or said[1], "into")
            if not learning:
                _check_direction(source_lang, trained_for[0] or said[0], "from")
        elif codes:
            self._set_language_tokens(model, codes)
        elif model.config.model_type in _T5_FAMILY and self.prompt is None:
            self._set_t5_prompt(model, learning or trained_for[1] == self.target_lang)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        prefix = self.language_token + (self.prompt or "")
        return self.tokenizer([prefix + text for text in texts], verbose=False).input_ids

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer(text_target=list(texts), verbose=False).input_ids

    def route(self, target_ids: list[int]) -> list[int]:
        """A target's ids as the decoder would write them, from its start token to the end token."""
        end = self.tokenizer.eos_token_id
        last = target_ids.index(end) if end in target_ids else len(target_ids)
        return [self.generation.get("decoder_start_token_id", self.start), *target_ids[:last], end]

    def decode(self, ids: Sequence[int]) -> str:
        table = vocabulary_of(self.tokenizer).target
        unknown = self.tokenizer.unk_token_id
        text_ids = [token for token in ids if token != unknown and table.join([token])]
        return self.tokenizer.decode(text_ids).strip()

    def make_default(self, model: Any) -> None:
        """Let plain `generate` on a model that is trained for this pair need no more arguments."""
        model.generation_config.update(**self.generation)
        if isinstance(self.tokenizer, MarianTokenizer) and not self.language_token:
            languages = {"source_lang": self.source_lang, "target_lang": self.target_lang}
            self.tokenizer.source_lang, self.tokenizer.target_lang = languages.values()
            self.tokenizer.init_kwargs.update(languages)

    def _set_language_tokens(self, model: Any, codes: dict[str, int]) -> None:
        config = model.generation_config
        forced = (config.forced_bos_token_id, config.decoder_start_token_id)
        self.target_lang = self.target_lang or next((c for c in codes if codes[c] in forced), None)
        self.tokenizer = copy.deepcopy(self.tokenizer)  # The user's own keeps its languages.
        self.tokenizer.src_lang = _choose(self.source_lang, codes, "source")
        self.tokenizer.tgt_lang = _choose(self.target_lang, codes, "target")
        starts_with_it = isinstance(self.tokenizer, MBartTokenizer)
        argument = "decoder_start_token_id" if starts_with_it else "forced_bos_token_id"
        self.generation = {argument: codes[self.tokenizer.tgt_lang]}

    def _set_t5_prompt(self, model: Any, trusted: bool) -> None:
        self.source_lang = self.source_lang or "en"
        source, target = _code(self.source_lang, "source"), _code(self.target_lang, "target")
        tasks = getattr(model.config, "task_specific_params", None) or {}
        pairs = [task.removeprefix("translation_") for task in tasks if "translation_" in task]
        if pairs and not trusted and f"{source}_to_{target}" not in pairs:
            raise PenaltyBeamError(
                f"This model's config lists {', '.join(pairs)}, and not {source}_to_{target}. "
                "If it knows that pair, pass its `prompt` (--prompt)."
            )
        names = Locale("en").languages
        self.prompt = f"translate {names.get(source, source)} to {names.get(target, target)}: "


def _ask_for(side: str) -> str:
    return f"Pass `{side}_lang` ({'--from' if side == 'source' else '--to'} on the command line)"


def _code(language: str | None, side: str) -> str:
    parsed = parse_language(language) if language else None
    if parsed is None:
        cause = f"Unknown language {language!r}" if language else f"No {side} language is set"
        raise PenaltyBeamError(f"{cause}. {_ask_for(side)}, such as de.")
    return parsed.code


def _choose(language: str | None, codes: dict[str, int], side: str) -> str:
    code = best_match(language, codes) if language else None
    if code is None:
        cause = f"has no token for {language!r}" if language else f"needs a {side} language"
        some = ", ".join(sorted(codes)[:12])
        raise PenaltyBeamError(f"This model {cause}. {_ask_for(side)}: {some}, ...")
    return code


def _check_direction(asked: str | None, own: str | None, direction: str) -> None:
    known = parse_language(own) if own else None
    if asked and known and best_match(asked, [known.code]) is None:
        raise PenaltyBeamError(f"This model translates {direction} {own}, not {direction} {asked}.")
