"""Decoder-only language models: the source is part of a prompt, which the translation continues."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from babel import Locale
from jinja2 import TemplateError

from ...utils.cached import cached_property
from ...utils.deferred import PreTrainedModel, PreTrainedTokenizerBase, Tensor, transformers
from ...utils.errors import PenaltyBeamError
from ...utils.languages import cldr_locale, language_tag, parse_language
from .. import template
from ..loading import hub_arguments_of
from ..prompt_formats import NO_HINTS, Hints, PromptFormat, prompt_format_for
from ..template import Prompt
from .family import Family, Languages, SupportedLanguages, TaskSetup

_TEXT_MARK = "\ue000"  # A private-use character that stands for the text in a chat template.
_THOUGHT = re.compile(r"[<\[](?:\w+:)?(?:think|THINK)(?::\w+)?[>\]]")
_USUAL_ENDS = ("</s>", "<eos>", "<|im_end|>", "<|endoftext|>", "<|end_of_text|>")
_MAX_SOURCE_TOKENS = 1024
_DEFAULT_POSITIONS = 2048
# A translation's token limit is factor * (source tokens + expected tokens) + margin.
_LIMIT_FACTOR, _LIMIT_MARGIN = 1.5, 16
# With no chat template, only the prompt's layout tells a model that a translation comes next.
_NO_CHAT = PromptFormat(prompt="Translate into {target}.\nText: {text}\n{target}:", chat=False)


class DecoderOnly(Family):
    continues_prompt = True

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        model: PreTrainedModel | None = None,
        prompt: Prompt | None = None,
    ) -> None:
        super().__init__(tokenizer)
        chat = tokenizer.get_chat_template() if tokenizer.chat_template else ""
        # TranslateGemma's chat template writes the prompt itself, from two language codes.
        self.takes_language_codes = "source_lang_code" in chat
        paths = [tokenizer.name_or_path, getattr(model, "name_or_path", "")]
        # A model in the Hub's cache lies two folders below its name.
        name = " ".join(part for path in paths for part in PurePath(str(path)).parts[-3:])
        found = prompt_format_for(name, None if model is None else model.config.model_type, prompt)
        if self.takes_language_codes:
            found = PromptFormat(prompt="")
        self.prompt_format = found if chat or found.prompt != PromptFormat.prompt else _NO_CHAT
        self.uses_chat = bool(chat) and (found.chat or not isinstance(prompt or "", str))

    @cached_property
    def end(self) -> int:
        """The token that closes the model's turn in its chat template, or else the tokenizer's."""
        turns = [
            self._with_language_codes({"role": "user", "content": "a"}, Languages("en", "de")),
            {"role": "assistant", "content": _TEXT_MARK},
        ]
        with suppress(TemplateError, TypeError):
            written = (
                self.tokenizer.apply_chat_template(turns, tokenize=False) if self.uses_chat else ""
            )
            closing = str(written).partition(_TEXT_MARK)[2].strip()
            for token in self.tokenizer(closing, add_special_tokens=False).input_ids[:1]:
                if token in self.tokenizer.added_tokens_decoder:
                    return token
        return self._unnamed_end() if (end := super().end) is None else end

    def _unnamed_end(self) -> int:
        """A bare tokenizer.json names no end token, but the configs beside it do."""
        name, origin = self.tokenizer.name_or_path, hub_arguments_of(self.tokenizer)
        for file in ("generation_config.json", "config.json") if name else ():
            with suppress(OSError):
                config = transformers.GenerationConfig.from_pretrained(
                    name, file, local_files_only=True, **origin
                )
                if ends := _as_list(config.eos_token_id):
                    return ends[0]
        added = self.tokenizer.get_added_vocab()
        if not (usual := [added[token] for token in _USUAL_ENDS if token in added]):
            raise PenaltyBeamError("This tokenizer names no end token: set its `eos_token`.")
        return usual[0]

    def thought_tags(self) -> list[int]:
        added = self.tokenizer.get_added_vocab()
        pairs = ((tag, f"{tag[0]}/{tag[1:]}") for tag in added if _THOUGHT.fullmatch(tag))
        return next(([added[one], added[other]] for one, other in pairs if other in added), [])

    def ends(self) -> list[int]:
        tokenizer = self.tokenizer
        listed = [self.end, tokenizer.eos_token_id, tokenizer.pad_token_id, *self._extra_end_ids()]
        return [
            token for token in dict.fromkeys(listed) if token not in (None, tokenizer.unk_token_id)
        ]

    def _extra_end_ids(self) -> list[int]:
        added = self.tokenizer.get_added_vocab()
        return [added[token] for token in self.prompt_format.ends if token in added]

    def supported_languages(self, model: PreTrainedModel, known: Languages) -> SupportedLanguages:
        listed = self.prompt_format.languages.split() or None
        return SupportedLanguages(listed, listed)

    def task(self, model: PreTrainedModel, asked: TaskSetup, known: Languages | None) -> TaskSetup:
        if self.takes_language_codes and asked.prompt not in (None, "", template.TEXT):
            raise PenaltyBeamError(
                "This model's chat template writes its prompt: give no `prompt`."
            )
        ends = _as_list(model.generation_config.eos_token_id) or [self.end]
        pad = self.tokenizer.pad_token_id
        generation = {
            "eos_token_id": list(dict.fromkeys(ends + self._extra_end_ids())),
            "pad_token_id": self.end if pad is None else pad,
        }
        default = self.prompt_format.prompts(asked.languages)[0] or None
        prompt = default if asked.prompt is None else asked.prompt
        return replace(asked, prompt=prompt, generation=generation)

    def frame(self, task: TaskSetup, hints: Hints = NO_HINTS) -> tuple[str, str]:
        hints = hints.only(lambda text: _TEXT_MARK not in text)
        prompt = "" if task.prompt is None else task.prompt
        messages = self.prompt_format.messages(_TEXT_MARK, task.languages, hints, prompt)
        if not self.uses_chat:
            return template.split(messages, _TEXT_MARK)
        before, after = self._as_chat(messages, task.languages)
        # Some chat templates always open a thought. An empty one is how thinking is turned off.
        if opened := re.search(rf"({_THOUGHT.pattern})\s*\Z", after):
            after = f"{after.rstrip()}\n\n{opened[1][0]}/{opened[1][1:]}\n\n"
        return before, after

    def possible_frames(
        self, prompt: Prompt | None, languages: Languages
    ) -> Iterator[tuple[str, str]]:
        with suppress(PenaltyBeamError):
            yield self.frame(TaskSetup(self.tokenizer, languages, prompt))
        if not self.takes_language_codes:
            unfilled = template.as_messages(prompt or "")
            if self.tokenizer.chat_template:
                yield self._as_chat(unfilled, languages, template.TEXT)
            if len(unfilled) == 1:
                yield template.split(unfilled)

    def language_from_prompt(self, name: str) -> str:
        tables = Locale("zh").languages, self.prompt_format.chinese_names, self.prompt_format.names
        found = (str(tag) for names in tables for tag, known in names.items() if known == name)
        return next(found, name)

    def _as_chat(
        self, messages: list[dict[str, str]], languages: Languages, mark: str = _TEXT_MARK
    ) -> tuple[str, str]:
        """The text on each side of the source's `mark`, up to where the model's answer begins."""
        try:
            written = self.tokenizer.apply_chat_template(
                [self._with_language_codes(message, languages) for message in messages],
                tokenize=False,
                add_generation_prompt=True,
                **self.prompt_format.chat_arguments,
            )
        except TemplateError as error:
            raise PenaltyBeamError(
                f"This model's chat template refuses the prompt from {languages.source} "
                f"into {languages.target} ({error})."
            ) from error
        before, _, after = str(written).rpartition(mark)
        return before, after

    def _with_language_codes(self, message: dict[str, str], languages: Languages) -> dict[str, Any]:
        if not self.takes_language_codes:
            return message
        codes = {
            f"{side}_lang_code": self._template_code(language, side)
            for side, language in languages._asdict().items()
        }
        return {**message, "content": [{"type": "text", **codes, "text": message["content"]}]}

    def _template_code(self, language: str | None, side: str) -> str:
        """The code that the chat template lists for `language`, preferring the caller's spelling."""
        found, chat = template.known_language(language, side), self.tokenizer.get_chat_template()
        given = re.fullmatch(r"[a-z]{2}([-_]\w+)*", language or "")
        codes = [*([given[0].replace("_", "-")] if given else []), language_tag(language) or ""]
        if found.language == parse_language(found.language.code):
            codes.append(found.language.code)
        return next((code for code in codes if re.search(f"[\"']{code}[\"']", chat)), codes[0])

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        rows = self.tokenizer(list(texts), add_special_tokens=False, verbose=False).input_ids
        return [self._start_ids + row for row in rows]

    @cached_property
    def _start_ids(self) -> list[int]:
        """The start token, if the tokenizer adds one and no chat template does."""
        whole, plain = (
            self.tokenizer("a", add_special_tokens=add).input_ids for add in (True, False)
        )
        adds_one = whole[:1] != plain[:1] and self.prompt_format.add_bos and not self.uses_chat
        return whole[:1] if adds_one else []

    def tokenize_targets(self, texts: Sequence[str], after: str) -> list[list[int]]:
        # In raw text, a space follows the colon of `German:`.
        space = " " if not self.uses_chat and after.endswith(":") else ""
        spaced = [space + text for text in texts]
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return [[*row, self.end] for row in self.tokenizer(spaced, **options).input_ids]

    def start(self, model: PreTrainedModel, task: TaskSetup) -> int:
        return self.end

    def repad_for_generate(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        padding_first = mask.argsort(dim=1, stable=True)
        return ids.gather(1, padding_first), mask.gather(1, padding_first)

    def batch_tokens(self, model: PreTrainedModel, memory: int) -> int:
        """Each layer caches a key and a value per prompt token, and about as many for the translation."""
        config = model.config.get_text_config()
        heads = getattr(config, "num_attention_heads", 1)
        width = (
            config.hidden_size * (getattr(config, "num_key_value_heads", None) or heads) // heads
        )
        return memory // (4 * config.num_hidden_layers * width * model.dtype.itemsize)

    def window(self, model: PreTrainedModel, frame_tokens: int) -> int:
        """The source and its translation share the positions that the prompt leaves."""
        return frame_tokens + min((self.positions(model) - frame_tokens) // 2, _MAX_SOURCE_TOKENS)

    def positions(self, model: PreTrainedModel) -> int:
        config = model.config.get_text_config()
        return getattr(config, "max_position_embeddings", None) or _DEFAULT_POSITIONS

    def max_new_tokens(
        self, model: PreTrainedModel, languages: Languages, sizes: Sequence[tuple[int, int]]
    ) -> list[int]:
        source, target = (self._sample_token_count(language) for language in languages)
        factor, positions = _LIMIT_FACTOR * (1 + max(1, target / source)), self.positions(model)
        return [
            max(1, min(round(factor * text) + _LIMIT_MARGIN, positions - whole))
            for text, whole in sizes
        ]

    def _sample_token_count(self, language: str | None) -> int:
        """Tokens in the names of months and days. A language spelt in bytes may need ten times more."""
        locale = cldr_locale(language) or Locale("en")
        words = [
            *locale.months["stand-alone"]["wide"].values(),
            *locale.days["format"]["wide"].values(),
        ]
        return len(self.tokenizer(" ".join(words), add_special_tokens=False).input_ids)

    def save_as_default(self, model: PreTrainedModel, task: TaskSetup) -> None:
        ends = dict.fromkeys([self.end, *task.generation["eos_token_id"]])
        model.generation_config.update(**task.generation | {"eos_token_id": list(ends)})


def _as_list(ids: int | Sequence[int] | None) -> list[int]:
    return [ids] if isinstance(ids, int) else list(ids or ())
