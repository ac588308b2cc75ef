"""NLLB, M2M100 and mBART: a language token in the source, and one that the decoder begins with."""

import copy
import re
from dataclasses import replace
from typing import Any

import transformers

from .family import Family, Languages, Task, choose_code


class Multilingual(Family):
    decoder_names_language = True

    def languages(self) -> Languages:
        return Languages(self.tokenizer.src_lang, self.tokenizer.tgt_lang)

    def language_tokens(self) -> dict[str, int]:
        if not isinstance(self.tokenizer, transformers.NllbTokenizer):
            return dict(getattr(self.tokenizer, "lang_code_to_id", {}))
        added = self.tokenizer.get_added_vocab().items()
        return {
            code: index for code, index in added if re.fullmatch("[a-z]{3}_[A-Z][a-z]{3}", code)
        }

    def task(self, model: Any, asked: Task, known: Languages | None) -> Task:
        codes, config = self.language_tokens(), model.generation_config
        if not codes:
            return asked
        forced = (config.forced_bos_token_id, config.decoder_start_token_id)
        preset = next((code for code in codes if codes[code] in forced), None)
        languages = asked.languages.or_else(Languages(None, preset))
        tokenizer = copy.deepcopy(self.tokenizer)  # The user's own keeps its languages.
        tokenizer.src_lang = choose_code(languages.source, codes, "source")
        tokenizer.tgt_lang = choose_code(languages.target, codes, "target")
        starts_with_it = isinstance(tokenizer, transformers.MBartTokenizer)
        argument = "decoder_start_token_id" if starts_with_it else "forced_bos_token_id"
        generation = {argument: codes[tokenizer.tgt_lang]}
        return replace(asked, tokenizer=tokenizer, languages=languages, generation=generation)
