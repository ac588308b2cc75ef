"""T5 and its variants: a prompt in words, or MADLAD's `<2xx>` token."""

import re
from dataclasses import replace

from babel import Locale

from ...utils.deferred import PreTrainedModel
from ...utils.errors import PenaltyBeamError
from ...utils.languages import matches_script_and_region, parse_language
from ..template import known_language
from .family import Family, Languages, SupportedLanguages, TaskSetup, choose_code

PLAIN_TYPES = ("t5", "mt5")
MODEL_TYPES = (*PLAIN_TYPES, "umt5", "longt5")
_PROMPT = re.compile(r"\s*translate (?:from )?([\w -]+?) to ([\w -]+?) ?:", re.IGNORECASE)
_LANGUAGE_TOKEN = re.compile(r"<2([a-z]{2,3}(?:[_-]\w+)?)>")


class T5(Family):
    def language_tokens(self) -> dict[str, int]:
        tokens = self.tokenizer.get_vocab().items()
        return {
            found[1]: index
            for token, index in tokens
            if (found := _LANGUAGE_TOKEN.fullmatch(token))
        }

    def supported_languages(self, model: PreTrainedModel, known: Languages) -> SupportedLanguages:
        if codes := [code for code in self.language_tokens() if parse_language(code)]:
            return SupportedLanguages(None, codes)
        if known.target or not (pairs := [pair.split("_to_") for pair in _configured_pairs(model)]):
            return super().supported_languages(model, known)
        return SupportedLanguages(*(list(dict.fromkeys(side)) for side in zip(*pairs, strict=True)))

    def task(self, model: PreTrainedModel, asked: TaskSetup, known: Languages | None) -> TaskSetup:
        if asked.prompt is not None or model.config.model_type not in MODEL_TYPES:
            return asked
        if codes := {code: code for code in self.language_tokens()}:  # MADLAD reads any source.
            token = f"<2{choose_code(asked.languages.target, codes, 'target')}> "
            return replace(asked, language_token=token)
        source, target = languages = asked.languages.or_else(Languages("en"))
        codes_asked = _code(source, "source"), _code(target, "target")
        pairs = _configured_pairs(model)
        pair, is_trained = "_to_".join(codes_asked), known is None or known.target == target
        if pairs and not is_trained and pair not in pairs:
            raise PenaltyBeamError(
                f"This model's config lists {', '.join(pairs)}, and not {pair}. "
                "If it knows that pair, pass its `prompt` (--prompt)."
            )
        if target and not is_trained and not matches_script_and_region(target, codes_asked[1]):
            raise PenaltyBeamError(
                f"T5's prompt names no script. If this model writes {target}, pass its `prompt` (--prompt)."
            )
        names = [Locale("en").languages.get(code, code) for code in codes_asked]
        return replace(asked, languages=languages, prompt=f"translate {names[0]} to {names[1]}: ")

    def read_prompt(self, text: str) -> tuple[Languages, str]:
        found = _PROMPT.match(text)
        if found and parse_language(found[1]) and parse_language(found[2]):
            return Languages(found[1], found[2]), found[0]
        return Languages(), ""


def _code(language: str | None, side: str) -> str:
    return known_language(language, side).language.code


def _configured_pairs(model: PreTrainedModel) -> list[str]:
    """The language pairs that the model's config lists, such as `en_to_de`."""
    tasks = getattr(model.config, "task_specific_params", None) or {}
    return [task.removeprefix("translation_") for task in tasks if "translation_" in task]
