"""T5 and its kin: a prompt in words, or MADLAD's `<2xx>` token."""

import re
from dataclasses import replace
from typing import Any

from babel import Locale

from ..base.errors import PenaltyBeamError
from ..base.languages import ask_for, is_written_as, parse_language
from .family import Family, Languages, Task, choose_code

PLAIN_TYPES = ("t5", "mt5")
MODEL_TYPES = (*PLAIN_TYPES, "umt5", "longt5")
_PROMPT = re.compile(r"\s*translate (?:from )?([\w -]+?) to ([\w -]+?) ?:", re.IGNORECASE)
_TOKEN = re.compile(r"<2([a-z]{2,3}(?:[_-]\w+)?)>")


class T5(Family):
    def language_tokens(self) -> dict[str, int]:
        tokens = self.tokenizer.get_vocab().items()
        return {found[1]: index for token, index in tokens if (found := _TOKEN.fullmatch(token))}

    def task(self, model: Any, asked: Task, known: Languages | None) -> Task:
        if asked.prompt is not None or model.config.model_type not in MODEL_TYPES:
            return asked
        source, target = languages = asked.languages.or_else(Languages("en"))
        if codes := self.language_tokens():
            token = f"<2{choose_code(target, codes, 'target')}> "
            return replace(asked, languages=languages, language_token=token)
        codes_asked = _code(source, "source"), _code(target, "target")
        tasks = getattr(model.config, "task_specific_params", None) or {}
        pairs = [task.removeprefix("translation_") for task in tasks if "translation_" in task]
        pair, is_trained = "_to_".join(codes_asked), known is None or known.target == target
        if pairs and not is_trained and pair not in pairs:
            raise PenaltyBeamError(
                f"This model's config lists {', '.join(pairs)}, and not {pair}. "
                "If it knows that pair, pass its `prompt` (--prompt)."
            )
        if target and not is_trained and not is_written_as(target, codes_asked[1]):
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
    parsed = parse_language(language) if language else None
    if parsed is None:
        cause = f"Unknown language {language!r}" if language else f"No {side} language is set"
        raise PenaltyBeamError(f"{cause}. {ask_for(side)}, such as de.")
    return parsed.code
