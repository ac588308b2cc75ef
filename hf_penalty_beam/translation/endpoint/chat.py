"""The body of a request for one translation: the makers' prompt and decoding, and the user's."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...models.prompt_formats import NO_HINTS, Hints, PromptFormat
from ...models.template import Prompt
from ...utils.languages import Languages, parse_language

_SAMPLING_TEMPERATURE = 0.5
_FIELDS = {"max_new_tokens": "max_tokens"}  # `generate`'s names for a request's fields.
# Only these are told not to think, since a strict server refuses a field that it does not know.
_THINKERS = re.compile(
    r"(?i)qwen-?[3-9]|index-translate|hunyuan-a|hy-?(mt)?3|glm-?[4-9]|smollm3|gemma-?4"
)
# The limit on tokens, for an unknown tokenizer. It may spell a script in bytes, three to a letter.
_TOKENS_PER_BYTE, _MORE_TOKENS = 4, 64


@dataclass(frozen=True)
class Chat:
    model: str
    format: PromptFormat
    languages: Languages
    prompt: Prompt | None
    generation: Mapping[str, Any] = field(default_factory=dict)

    @property
    def target_name(self) -> str:
        is_known = parse_language(self.languages.target)
        return self.format.fill("{target}", self.languages) if is_known else ""

    def body(self, text: str, hints: Hints = NO_HINTS, sample: int = 0) -> dict[str, Any]:
        """`sample` numbers the further answers for the same text. Each has a seed, so runs repeat."""
        form = self.format
        body: dict[str, Any] = {
            "model": self.model,
            "messages": form.messages(text, self.languages, hints, self.prompt),
            "max_tokens": _TOKENS_PER_BYTE * len(text.encode(errors="replace")) + _MORE_TOKENS,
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
