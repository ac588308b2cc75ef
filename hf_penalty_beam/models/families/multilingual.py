"""NLLB, M2M100 and mBART: a language token in the source, and one that the decoder begins with."""

import copy
import logging
import re
from dataclasses import replace

from ...utils.deferred import PreTrainedModel, transformers
from ...utils.languages import how_to_set_language
from .family import Family, Languages, SupportedLanguages, TaskSetup, choose_code

logger = logging.getLogger(__name__)

_DEFAULT_SOURCES = ("en", "en_XX", "eng_Latn")
# NLLB names each of these macrolanguages by one of its members.
_MACROLANGUAGES = {"pbt_Arab": "ps", "quy_Latn": "qu", "fuv_Latn": "ff"}


class Multilingual(Family):
    decoder_emits_language = True

    def languages(self) -> Languages:
        source, target = self.tokenizer.src_lang, self.tokenizer.tgt_lang
        # English is the tokenizer's default, so it may not have been chosen.
        if source in _DEFAULT_SOURCES and target in (None, source):
            return Languages(None, target)
        return Languages(source, target)

    def supported_languages(self, model: PreTrainedModel, known: Languages) -> SupportedLanguages:
        tags = [_tag(code) for code in self.language_tokens()]
        return SupportedLanguages(tags, tags) if tags else super().supported_languages(model, known)

    def language_tokens(self) -> dict[str, int]:
        if not isinstance(self.tokenizer, transformers.NllbTokenizer):
            return dict(getattr(self.tokenizer, "lang_code_to_id", {}))
        added = self.tokenizer.get_added_vocab().items()
        return {
            code: index for code, index in added if re.fullmatch("[a-z]{3}_[A-Z][a-z]{3}", code)
        }

    def task(self, model: PreTrainedModel, asked: TaskSetup, known: Languages | None) -> TaskSetup:
        codes, config = self.language_tokens(), model.generation_config
        if not codes:
            return asked
        forced = (config.forced_bos_token_id, config.decoder_start_token_id)
        preset = next((code for code in codes if codes[code] in forced), None)
        languages = asked.languages.or_else(Languages(None, preset))
        tokenizer = copy.deepcopy(self.tokenizer)  # The user's tokenizer keeps its languages.
        tokenizer.tgt_lang = self._code(languages.target, "target")
        if languages.source:
            tokenizer.src_lang = self._code(languages.source, "source")
        else:
            logger.warning(
                "This model is told that its source is English. %s.", how_to_set_language("source")
            )
        starts_with_language = isinstance(tokenizer, transformers.MBartTokenizer)
        argument = "decoder_start_token_id" if starts_with_language else "forced_bos_token_id"
        generation = {argument: codes[tokenizer.tgt_lang]}
        return replace(asked, tokenizer=tokenizer, languages=languages, generation=generation)

    def _code(self, language: str | None, side: str) -> str:
        codes = self.language_tokens()
        if language and language in codes:
            return language
        return choose_code(language, {_tag(code): code for code in codes}, side)


def _tag(code: str) -> str:
    """The language tag for a model's code. mBART's regions, as in `de_DE` and `ar_AR`, are dropped."""
    return _MACROLANGUAGES.get(code) or re.sub("_[A-Z]{2}$", "", code)
