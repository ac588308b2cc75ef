"""A prompt: a template with fields such as `{target}` and `{text}`, or chat messages made of those."""

import re
from collections.abc import Mapping, Sequence

from babel import Locale

from ..utils.errors import PenaltyBeamError
from ..utils.languages import Variety, how_to_set_language, parse_variety

Prompt = str | Sequence[Mapping[str, str]]
TEXT = "{text}"
# Any other braces are text.
FIELD = re.compile(r"\{(source|target)(_code|_zh)?\}")


def as_messages(prompt: Prompt, mark: str = TEXT) -> list[dict[str, str]]:
    """Chat messages, of which one has the source's `mark`. If none has, it is added to the last."""
    given = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    if not (given and isinstance(given, Sequence) and all(map(_is_message, given))):
        raise PenaltyBeamError(
            'A `prompt` is a string, or a list of messages such as {"role": "user", "content": "{text}"}.'
        )
    messages = [dict(message) for message in given]
    count = sum(message["content"].count(mark) for message in messages)
    if count > 1:
        raise PenaltyBeamError("A `prompt` may have {text} only once.")
    if messages[-1]["role"] != "user":
        raise PenaltyBeamError("The last message of a `prompt` must have the role `user`.")
    if not count:
        messages[-1]["content"] += mark
    return messages


def _is_message(value: object) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(value.get(key), str) for key in ("role", "content")
    )


def split(prompt: Prompt, mark: str = TEXT) -> tuple[str, str]:
    """The text before and after the source's `mark`, for a model that reads no chat."""
    message, *others = as_messages(prompt, mark)
    if others:
        raise PenaltyBeamError("This model has no chat template: give `prompt` as a string.")
    before, _, after = message["content"].partition(mark)
    return before, after


def known_language(language: str | None, side: str) -> Variety:
    if (found := parse_variety(language)) is None:
        cause = f"Unknown language {language!r}" if language else f"No {side} language is set"
        raise PenaltyBeamError(f"{cause}. {how_to_set_language(side)}, such as de.")
    return found


def language_name(found: Variety, locale: Locale) -> str:
    """`German`, `Brazilian Portuguese`, or `Serbian (Latin)` if the script is not the usual one."""
    code, script = found.language
    name = locale.languages.get(code, code)
    if (usual := parse_variety(code)) and usual.language != found.language:
        return locale.languages.get(f"{code}_{script}") or f"{name} ({locale.scripts[script]})"
    return locale.languages.get(f"{code}_{found.region}", name)
