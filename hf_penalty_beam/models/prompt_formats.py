"""What a language model is sent, whether it runs here or behind a server. Needs no tokenizer."""

import re
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from babel import Locale
from jinja2 import Template

from ..utils.languages import Languages, Variety, is_chinese, language_tag
from . import template
from .template import TEXT, Prompt

_CONTEXT_LABELS = {"key": "Key", "comment": "Developer's comment", "before": "Preceding text"}
_compiled, _locale = cache(Template), cache(Locale)


class Hints(NamedTuple):
    """What may go into a prompt beside the text."""

    terms: tuple[tuple[str, str], ...] = ()  # The text's glossary terms, with their translations.
    matches: tuple[tuple[str, str], ...] = ()  # Similar sources, with their translations.
    key: str = ""
    comment: str = ""  # The developer's.
    before: str = ""  # The source text that precedes this one.
    instructions: str = ""  # The user's, such as on formality.

    def only(self, is_allowed: Callable[[str], bool]) -> "Hints":
        """Leave out each pair and each text that is not allowed."""
        pairs = (tuple(one for one in given if is_allowed(" ".join(one))) for given in self[:2])
        texts = (text if text and is_allowed(text) else "" for text in self[2:])
        return Hints._make([*pairs, *texts])

    def without_context(self) -> "Hints":
        return self._replace(key="", comment="", before="")


NO_HINTS = Hints()


@dataclass(frozen=True)
class PromptFormat:
    """How a family is prompted: an entry of known.toml, which explains the fields."""

    name: str = ""
    types: Sequence[str] = ()
    prompt: str = "Translate into {target}:\n{text}"
    chinese_prompt: str = ""
    chat: bool = True
    add_bos: bool = True
    chat_arguments: dict[str, Any] = field(default_factory=lambda: {"enable_thinking": False})
    ends: Sequence[str] = ()
    decoding: dict[str, float] = field(default_factory=lambda: {"temperature": 0})
    takes: Sequence[str] = ()
    with_hints: str = ""
    languages: str = ""
    regions: bool = True
    names: dict[str, str] = field(default_factory=dict)
    chinese_names: dict[str, str] = field(default_factory=dict)

    def prompts(self, languages: Languages) -> list[str]:
        """The family's templates, the one for `languages` first."""
        prompts = [self.prompt, self.chinese_prompt] if self.chinese_prompt else [self.prompt]
        return prompts[::-1] if any(map(is_chinese, languages)) else prompts

    def usable(self, hints: Hints) -> Hints:
        """The hints that this family takes. Texts that are alike in these get the same prompt."""
        taken = {*self.takes, *(_CONTEXT_LABELS if "context" in self.takes else ())}
        return Hints(**{name: value for name, value in hints._asdict().items() if name in taken})

    def messages(
        self, text: str, languages: Languages, hints: Hints = NO_HINTS, prompt: Prompt | None = None
    ) -> list[dict[str, str]]:
        """The chat messages that ask for a translation of `text`. `prompt` replaces the family's."""
        prompt = self.prompts(languages)[0] if prompt is None else prompt
        messages, hints = template.as_messages(prompt), self.usable(hints)
        for message in messages:
            parts = message["content"].split(TEXT)
            message["content"] = text.join(self.fill(part, languages) for part in parts)
            if len(parts) > 1 and any(hints):
                is_makers = self.with_hints and prompt in self.prompts(languages)
                form = self if is_makers else known_formats()["instruct"]
                message["content"] = form._hinted(message["content"], text, languages, hints)
        return messages

    def _hinted(self, prompt: str, text: str, languages: Languages, hints: Hints) -> str:
        given, fields = hints._asdict(), ("target", "target_zh")
        context = [f"{label}: {given[key]}" for key, label in _CONTEXT_LABELS.items() if given[key]]
        return _compiled(self.with_hints).render(
            {
                name: self.fill(f"{{{name}}}", languages)
                for name in fields
                if name in self.with_hints
            },
            prompt=prompt,
            text=text,
            terms=list(dict.fromkeys(hints.terms)),
            references=list(dict.fromkeys([*hints.terms, *hints.matches])),
            context="\n".join(context),
            instructions=hints.instructions,
        )

    def fill(self, part: str, languages: Languages) -> str:
        """Fill in a template's language fields. Raises if one of those languages is unknown."""
        return template.FIELD.sub(lambda field: self._name(languages, *field.groups()), part)

    def _name(self, languages: Languages, side: str, form: str | None) -> str:
        found = template.known_language(getattr(languages, side), side)
        if form == "_code":
            return found.subtag
        plain = Variety(found.language, None)
        names, locale = (self.chinese_names, "zh") if form == "_zh" else (self.names, "en")
        own = names.get(language_tag(found.code) or "") or names.get(language_tag(plain.code) or "")
        return own or template.language_name(found if self.regions else plain, _locale(locale))


@cache
def known_formats() -> dict[str, PromptFormat]:
    entries = tomllib.loads((files(__package__) / "known.toml").read_text("utf-8"))

    def completed(like: str = "", **entry: Any) -> dict[str, Any]:
        return completed(**entries[like]) | entry if like else entry

    return {family: PromptFormat(**completed(**entry)) for family, entry in entries.items()}


def prompt_format_for(
    name: str, model_type: str | None = None, prompt: Prompt | None = None
) -> PromptFormat:
    """The format of the model called `name`. An unknown model gets a plain prompt, and no hints."""
    known = known_formats().values()
    named = [entry for entry in known if re.search(entry.name, name, re.IGNORECASE)]
    translators = [entry for entry in known if entry.prompt != PromptFormat.prompt]
    matches = [
        *(entry for entry in named if entry in translators),
        # A trained or exported model has a new name, but its profile stores the prompt.
        *(entry for entry in translators if prompt in entry.prompts(Languages())),
        *(entry for entry in translators if model_type in entry.types),
        *named,
    ]
    return matches[0] if matches else PromptFormat()
