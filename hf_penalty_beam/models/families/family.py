"""The base class of the adapters, which hide how each family of models is prompted."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...utils.deferred import PreTrainedModel, PreTrainedTokenizerBase, Tensor
from ...utils.errors import PenaltyBeamError
from ...utils.languages import (
    Languages,
    best_language_match,
    how_to_set_language,
    matches_script_and_region,
)
from .. import template
from ..prompt_formats import NO_HINTS, Hints, PromptFormat
from ..template import Prompt

_DEFAULT_WINDOW = 512


class SupportedLanguages(NamedTuple):
    """The languages that a model translates from and into. None means that any is accepted."""

    sources: list[str] | None
    targets: list[str] | None


@dataclass(frozen=True)
class TaskSetup:
    """The prompt and settings that make a model translate between two languages."""

    tokenizer: PreTrainedTokenizerBase
    languages: Languages
    prompt: Prompt | None = None
    language_token: str = ""  # Goes before the prompt.
    generation: dict[str, Any] = field(default_factory=dict)  # Arguments that `generate` needs.


class Family:
    """The defaults suit an encoder-decoder with no prompt. Each adapter overrides what differs."""

    decoder_emits_language = False  # Among the first two tokens of its output.
    continues_prompt = False  # Whether what `generate` returns begins with its input.
    prompt_format = PromptFormat(prompt="")  # No default prompt, and no hints.

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self.tokenizer = tokenizer

    def languages(self) -> Languages:
        """The languages that are set on the tokenizer, not counting the tokenizer's defaults."""
        return Languages()

    def supported_languages(self, model: PreTrainedModel, known: Languages) -> SupportedLanguages:
        """The supported languages. `known` is the pair that the model was trained for, if any."""
        source, target = known.or_else(self.languages())
        return SupportedLanguages([source] if source else None, [target] if target else None)

    def language_tokens(self) -> dict[str, int]:
        """The id of each language token, by the tokenizer's code for the language."""
        return {}

    def separate_target_ids(self) -> dict[str, int] | None:
        """The decoder's vocabulary, if it differs from the encoder's."""
        return None

    def task(self, model: PreTrainedModel, asked: TaskSetup, known: Languages | None) -> TaskSetup:
        """Complete the `asked` task with this family's prompt and settings, or raise if it cannot be done.

        `known` is the pair that the model was trained for. It is None for a model that is about to
        be trained, which may learn any pair.
        """
        return asked

    def frame(self, task: TaskSetup, hints: Hints = NO_HINTS) -> tuple[str, str]:
        """The text before and after a source in the model's input. That pair is called a frame."""
        parts = template.split(task.prompt or "")
        before, after = (self.prompt_format.fill(part, task.languages) for part in parts)
        return task.language_token + before, after

    def possible_frames(
        self, prompt: Prompt | None, languages: Languages
    ) -> Iterator[tuple[str, str]]:
        """Each frame that a user may have built from `prompt`. Those with unfilled fields come last."""
        if prompt:
            with suppress(PenaltyBeamError):
                yield self.frame(TaskSetup(self.tokenizer, languages, prompt))
            yield template.split(prompt)

    def language_from_prompt(self, name: str) -> str:
        """Convert a language's name in a prompt to a name that `parse_language` accepts."""
        return name

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Tokenize whole inputs: sources that are already inside their frames."""
        return self.tokenizer(list(texts), verbose=False).input_ids

    def tokenize_targets(self, texts: Sequence[str], after: str) -> list[list[int]]:
        """Tokenize translations. `after` is the end of the frame that they follow."""
        options = {"split_special_tokens": True, "verbose": False}
        return self.tokenizer(text_target=list(texts), **options).input_ids

    def start(self, model: PreTrainedModel, task: TaskSetup) -> int:
        """The token that every hypothesis begins with. It is not part of the text."""
        default = model.generation_config.decoder_start_token_id
        return task.generation.get("decoder_start_token_id", default)

    def repad_for_generate(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Convert a right-padded batch to the padding that stock `generate` needs."""
        return ids, mask

    def returned_prompt(self, ids: Tensor) -> Tensor | None:
        """The prompt that stock `generate` returns in place of a start token, or None if it has one."""
        return ids if self.continues_prompt else None

    @property
    def end(self) -> int:
        eos = self.tokenizer.eos_token_id
        return self.tokenizer.sep_token_id if eos is None else eos  # BERT ends with [SEP].

    def ends(self) -> list[int]:
        """All the tokens that end a translation. Empty unless the model may write on past one."""
        return []

    def thought_tags(self) -> list[int]:
        """The tokens that open and close a language model's reasoning, if it has them."""
        return []

    def window(self, model: PreTrainedModel, frame_tokens: int) -> int:
        """The maximum length of an input in tokens, including the `frame_tokens` tokens of its frame."""
        return getattr(model.config, "max_position_embeddings", _DEFAULT_WINDOW)

    def max_new_tokens(
        self, model: PreTrainedModel, languages: Languages, sizes: Sequence[tuple[int, int]]
    ) -> list[int] | None:
        """The most tokens to generate for each input, or None if only `positions` limits them.

        `sizes` has the token counts of each source and of its whole input.
        """
        return None

    def positions(self, model: PreTrainedModel) -> int:
        """The most tokens that the decoder can hold."""
        # Relative positions set no limit, and a translation may be longer than its source.
        return getattr(model.config, "max_position_embeddings", 2 * _DEFAULT_WINDOW)

    def batch_tokens(self, model: PreTrainedModel, memory: int) -> int | None:
        """How many input tokens, times beams, fit in `memory` bytes. None if memory sets no limit."""
        return None

    def read_prompt(self, text: str) -> tuple[Languages, str]:
        """Parse the prefix of a text given to `generate`: the languages that it names, and the prefix."""
        return Languages(), ""

    def save_as_default(self, model: PreTrainedModel, task: TaskSetup) -> None:
        """Store `task` in the model, so that plain `generate` needs no arguments for it after training."""
        model.generation_config.update(**task.generation)


def choose_code(language: str | None, codes: Mapping[str, str], side: str) -> str:
    """The model's code for `language`. `codes` maps each supported language's tag to its code."""
    tag = best_language_match(language, codes) if language else None
    if not (language and tag) or (
        side == "target" and not matches_script_and_region(language, tag)
    ):
        cause = f"has no token for {language!r}" if language else f"needs a {side} language"
        examples = ", ".join(sorted(set(codes.values()))[:12])
        raise PenaltyBeamError(f"This model {cause}. {how_to_set_language(side)}: {examples}, ...")
    return codes[tag]
