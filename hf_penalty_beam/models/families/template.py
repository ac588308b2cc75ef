"""A prompt's template: text with the fields `{source}`, `{target}` and `{text}`."""

import re
from collections.abc import Mapping

from babel import Locale

from ...utils.errors import PenaltyBeamError
from ...utils.languages import Variety, how_to_set_language, language_tag, parse_variety

TEXT = "{text}"
# Any other braces are text.
FIELD = re.compile(r"\{(source|target)(_code)?\}")


def split(template: str) -> tuple[str, str]:
    """The text before and after `{text}`. Without that field, the whole template goes before."""
    before, _, after = template.partition(TEXT)
    if TEXT in after:
        raise PenaltyBeamError("A `prompt` may have {text} only once.")
    return before, after


def fill(
    template: str, source: str | None, target: str | None, names: Mapping[str, str] = {}
) -> str:
    """Fill in the language fields. `names` overrides the English names of languages, by their tags."""

    def value(field: re.Match[str]) -> str:
        found = known_language(source if field[1] == "source" else target, field[1])
        if field[2]:
            return found.language.code
        return names.get(language_tag(found.code) or "") or english_name(found)

    return FIELD.sub(value, template)


def known_language(language: str | None, side: str) -> Variety:
    if (found := parse_variety(language)) is None:
        cause = f"Unknown language {language!r}" if language else f"No {side} language is set"
        raise PenaltyBeamError(f"{cause}. {how_to_set_language(side)}, such as de.")
    return found


def english_name(found: Variety) -> str:
    """`German`, `Brazilian Portuguese`, or `Serbian (Latin)` if the script is not the usual one."""
    english, (code, script) = Locale("en"), found.language
    name = english.languages.get(code, code)
    if (usual := parse_variety(code)) and usual.language != found.language:
        return english.languages.get(f"{code}_{script}") or f"{name} ({english.scripts[script]})"
    return english.languages.get(f"{code}_{found.region}", name)
