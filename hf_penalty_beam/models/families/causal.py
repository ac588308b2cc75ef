"""Decoder-only language models: the source is part of a prompt, which the translation continues."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from babel import Locale
from jinja2 import TemplateError
from torch import Tensor

from ...utils.cached import cached_property
from ...utils.errors import PenaltyBeamError
from ...utils.languages import language_tag, parse_language
from . import template
from .family import Choices, Family, Languages, Task, Terms

_MARK = "\ue000"  # A private-use character, which holds a text's place in a chat template.
_LONGEST_SOURCE = 1024
_DEFAULT_POSITIONS = 2048
# A translation may have this many tokens for each of the source's and each that is expected, and more.
_LIMIT_FACTOR, _LIMIT_SPARE = 1.5, 16


@dataclass(frozen=True)
class Recipe:
    """An entry of known.toml, which explains the fields. The defaults serve any other model."""

    name: str = ""
    types: Sequence[str] = ()
    prompt: str = "Translate into {target}:\n{text}"
    chat: bool = True
    begins: bool = True
    switches: dict[str, Any] = field(default_factory=lambda: {"enable_thinking": False})
    ends: Sequence[str] = ()
    terms: str = ""
    term: str = ""
    languages: str = ""
    names: dict[str, str] = field(default_factory=dict)


# With no chat template, only the layout can tell a model that a translation comes next.
_COMPLETION = Recipe(prompt="Translate into {target}.\nText: {text}\n{target}:", chat=False)


@cache
def known_recipes() -> dict[str, Recipe]:
    entries = tomllib.loads((files(__package__) / "known.toml").read_text("utf-8"))
    return {family: Recipe(**entry) for family, entry in entries.items()}


class LanguageModel(Family):
    continues_prompt = True

    def __init__(self, tokenizer: Any, model: Any = None, prompt: str | None = None) -> None:
        super().__init__(tokenizer)
        chat = tokenizer.get_chat_template() if tokenizer.chat_template else ""
        # TranslateGemma's chat template writes the prompt itself, from two language codes.
        self.takes_codes = "source_lang_code" in chat
        named = [tokenizer.name_or_path, *([model.name_or_path] if model else [])]
        # A model in the Hub's cache lies two folders below its name.
        name = " ".join(part for one in named for part in PurePath(one).parts[-3:])
        kind, known = model.config.model_type if model else None, known_recipes().values()
        matches = [
            *(one for one in known if re.search(one.name, name, re.IGNORECASE)),
            # A model that was trained or exported has another name, and its profile has the prompt.
            *(one for one in known if kind in one.types or prompt == one.prompt),
        ]
        self.recipe = matches[0] if matches else Recipe() if chat else _COMPLETION
        self.chats = bool(chat) and self.recipe.chat

    def default_prompt(self) -> str | None:
        return None if self.takes_codes else self.recipe.prompt

    @cached_property
    def end(self) -> int:
        """The token that closes the model's turn in its chat template, or else the tokenizer's."""
        turns = [self._message("a", Languages("en", "de")), {"role": "assistant", "content": _MARK}]
        with suppress(TemplateError, TypeError):
            written = (
                self.tokenizer.apply_chat_template(turns, tokenize=False) if self.chats else ""
            )
            closing = written.partition(_MARK)[2].strip()
            for token in self.tokenizer(closing, add_special_tokens=False).input_ids[:1]:
                if token in self.tokenizer.added_tokens_decoder:
                    return token
        return super().end

    def ends(self) -> list[int]:
        tokenizer = self.tokenizer
        listed = [self.end, tokenizer.eos_token_id, tokenizer.pad_token_id, *self._makers_ends()]
        return [
            token for token in dict.fromkeys(listed) if token not in (None, tokenizer.unk_token_id)
        ]

    def _makers_ends(self) -> list[int]:
        added = self.tokenizer.get_added_vocab()
        return [added[token] for token in self.recipe.ends if token in added]

    def choices(self, model: Any, known: Languages) -> Choices:
        listed = self.recipe.languages.split() or None
        return Choices(listed, listed)

    def task(self, model: Any, asked: Task, known: Languages | None) -> Task:
        if self.takes_codes and asked.prompt not in (None, "", template.TEXT):
            raise PenaltyBeamError(
                "This model's chat template writes its prompt: give no `prompt`."
            )
        own = model.generation_config.eos_token_id
        ends = [self.end] if own is None else [own] if isinstance(own, int) else list(own)
        pad = self.tokenizer.pad_token_id
        generation = {
            "eos_token_id": list(dict.fromkeys(ends + self._makers_ends())),
            "pad_token_id": self.end if pad is None else pad,
        }
        prompt = self.default_prompt() if asked.prompt is None else asked.prompt
        return replace(asked, prompt=prompt, generation=generation)

    def frame(self, task: Task, terms: Terms = ()) -> tuple[str, str]:
        recipe = self.recipe
        before, after = (
            template.fill(part, *task.languages, recipe.names)
            for part in template.split(task.prompt or "")
        )
        if terms and recipe.terms:
            lines = "\n".join(recipe.term.format(*term) for term in dict.fromkeys(terms))
            before = recipe.terms.format(lines) + before
        return self._in_chat(before, after, task.languages) if self.chats else (before, after)

    def frames(self, prompt: str | None, languages: Languages) -> Iterator[tuple[str, str]]:
        with suppress(PenaltyBeamError):
            yield self.frame(Task(self.tokenizer, languages, prompt))
        if not self.takes_codes:
            parts = template.split(prompt or "")
            yield from [self._in_chat(*parts, languages)] if self.tokenizer.chat_template else ()
            yield parts

    def language_named(self, name: str) -> str:
        return {own: tag for tag, own in self.recipe.names.items()}.get(name, name)

    def _in_chat(self, before: str, after: str, languages: Languages) -> tuple[str, str]:
        """A frame as a user's message, up to where the model's answer begins."""
        try:
            written = self.tokenizer.apply_chat_template(
                [self._message(before + _MARK + after, languages)],
                tokenize=False,
                add_generation_prompt=True,
                **self.recipe.switches,
            )
        except TemplateError as error:
            raise PenaltyBeamError(
                f"This model's chat template refuses a message from {languages.source} "
                f"into {languages.target} ({error})."
            ) from error
        before, _, after = written.rpartition(_MARK)
        return before, after

    def _message(self, content: str, languages: Languages) -> dict[str, Any]:
        if not self.takes_codes:
            return {"role": "user", "content": content}
        codes = {
            f"{side}_lang_code": self._listed_code(language, side)
            for side, language in languages._asdict().items()
        }
        return {"role": "user", "content": [{"type": "text", **codes, "text": content}]}

    def _listed_code(self, language: str | None, side: str) -> str:
        """The template has a table of codes. One that was given as the table has it is kept."""
        found, chat = template.known_language(language, side), self.tokenizer.get_chat_template()
        given = re.fullmatch(r"[a-z]{2}([-_]\w+)*", language or "")
        codes = [*([given[0].replace("_", "-")] if given else []), language_tag(language) or ""]
        if found.language == parse_language(found.language.code):
            codes.append(found.language.code)
        return next((code for code in codes if re.search(f"[\"']{code}[\"']", chat)), codes[0])

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        rows = self.tokenizer(list(texts), add_special_tokens=False, verbose=False).input_ids
        return [self._opening + row for row in rows]

    @cached_property
    def _opening(self) -> list[int]:
        """The start token, if the tokenizer adds one and no chat template does."""
        first = self.tokenizer("a").input_ids[:1]
        is_start = first == [self.tokenizer.bos_token_id]
        return first if is_start and self.recipe.begins and not self.chats else []

    def tokenize_targets(self, texts: Sequence[str], after: str) -> list[list[int]]:
        # In raw text, a space follows the colon of `German:`.
        spaced = [" " * (not self.chats and after.endswith(":")) + text for text in texts]
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return [[*row, self.end] for row in self.tokenizer(spaced, **options).input_ids]

    def start(self, model: Any, task: Task) -> int:
        return self.end

    def for_generate(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        padding_first = mask.argsort(dim=1, stable=True)
        return ids.gather(1, padding_first), mask.gather(1, padding_first)

    def batch_tokens(self, model: Any, memory: int) -> int:
        """Each layer keeps a key and a value for the prompt, and about as many for the translation."""
        config = model.config.get_text_config()
        heads = getattr(config, "num_attention_heads", 1)
        width = (
            config.hidden_size * (getattr(config, "num_key_value_heads", None) or heads) // heads
        )
        return memory // (4 * config.num_hidden_layers * width * model.dtype.itemsize)

    def window(self, model: Any, framing: int) -> int:
        """The source and its translation share what positions the prompt leaves."""
        return framing + min((self.positions(model) - framing) // 2, _LONGEST_SOURCE)

    def positions(self, model: Any) -> int:
        config = model.config.get_text_config()
        return getattr(config, "max_position_embeddings", None) or _DEFAULT_POSITIONS

    def limits(
        self, model: Any, languages: Languages, sizes: Sequence[tuple[int, int]]
    ) -> list[int]:
        source, target = (self._tokens_in(language) for language in languages)
        factor, positions = _LIMIT_FACTOR * (1 + max(1, target / source)), self.positions(model)
        return [
            max(1, min(round(factor * text) + _LIMIT_SPARE, positions - whole))
            for text, whole in sizes
        ]

    def _tokens_in(self, language: str | None) -> int:
        """Of the same words in any language. One that is spelt in bytes may need ten times as many."""
        locale = template.locale_of(language) or Locale("en")
        words = [
            *locale.months["stand-alone"]["wide"].values(),
            *locale.days["format"]["wide"].values(),
        ]
        return len(self.tokenizer(" ".join(words), add_special_tokens=False).input_ids)

    def make_default(self, model: Any, task: Task) -> None:
        ends = dict.fromkeys([self.end, *task.generation["eos_token_id"]])
        model.generation_config.update(**task.generation | {"eos_token_id": list(ends)})
