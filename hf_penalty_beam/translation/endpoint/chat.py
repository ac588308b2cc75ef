"""The body of a request for one translation: the makers' prompt and decoding, and the user's."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...models.prompt_formats import NO_HINTS, Hints, PromptFormat
from ...models.template import Prompt
from ...text.length_prior import LengthPrior, likely_language
from ...text.measures import byte_length
from ...utils.cached import cached_property
from ...utils.languages import Languages, parse_language

_SAMPLING_TEMPERATURE = 0.5
_FIELDS = {"max_new_tokens": "max_tokens"}  # `generate`'s names for a request's fields.
# Only these are told not to think, since a strict server refuses a field that it does not know.
_THINKERS = re.compile(
    r"(?i)qwen-?[3-9]|index-translate|hunyuan-a|hy-?(mt)?3|glm-?[4-9]|smollm3|gemma-?4"
)
_LIMIT_FACTOR, _LIMIT_MARGIN = 1.5, 64
_UNKNOWN_RATIO = 3  # Some scripts take three bytes for a letter.
# A server reads its model's control tokens anywhere in a message, and refuses half a surrogate pair.
UNSENDABLE = re.compile(
    r"<[|｜][^<>\s]{1,40}[|｜]>|<(?:start|end)_of_turn>|\[/?INST\]|[\ud800-\udfff]"
)


@dataclass(frozen=True)
class Chat:
    model: str
    format: PromptFormat
    languages: Languages
    prompt: Prompt | None
    generation: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def target_name(self) -> str:
        is_known = parse_language(self.languages.target)
        return self.format.fill("{target}", self.languages) if is_known else ""

    def body(self, text: str, hints: Hints = NO_HINTS, sample: int = 0) -> dict[str, Any]:
        """`sample` numbers the further answers for the same text. Each has a seed, so runs repeat."""
        form, hints = self.format, hints.only(lambda hint: not UNSENDABLE.search(hint))
        body: dict[str, Any] = {
            "model": self.model,
            "messages": form.messages(text, self.languages, hints, self.prompt),
            "max_tokens": self._token_limit(text),
            "stop": list(form.ends) or None,
            "chat_template_kwargs": form.chat_arguments if _THINKERS.search(self.model) else None,
            **form.decoding,
        }
        body |= {_FIELDS.get(name, name): value for name, value in self.generation.items()}
        body.setdefault("repeat_penalty", body.get("repetition_penalty"))  # llama.cpp's name.
        if sample and body["temperature"] is not None:
            body["temperature"] = body["temperature"] or _SAMPLING_TEMPERATURE
        if body["temperature"]:
            body["seed"] = (body.get("seed") or 0) + sample
        return {name: value for name, value in body.items() if value not in (None, {})}

    def _token_limit(self, text: str) -> int:
        """From the translation's expected bytes, since no token is shorter than a byte."""
        source, target = self.languages
        prior = target and LengthPrior.for_languages(source or likely_language(text), target)
        ratio = math.exp(prior.mean) if prior else _UNKNOWN_RATIO
        return round(_LIMIT_FACTOR * ratio * byte_length(text)) + _LIMIT_MARGIN
