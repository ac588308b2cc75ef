"""What the rest of the package asks of a family of models."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor

from ...utils.errors import PenaltyBeamError
from ...utils.languages import ask_for, best_match, is_written_as
from . import template

Terms = Sequence[tuple[str, str]]  # Each a glossary's term, and its rendering.
_DEFAULT_WINDOW = 512


class Languages(NamedTuple):
    source: str | None = None
    target: str | None = None

    def or_else(self, other: "Languages") -> "Languages":
        return Languages(self.source or other.source, self.target or other.target)


class Choices(NamedTuple):
    """The languages that a model translates from, and into. None if any may be asked for."""

    sources: list[str] | None
    targets: list[str] | None


@dataclass(frozen=True)
class Task:
    """How a model is told to translate between two languages."""

    tokenizer: Any
    languages: Languages
    prompt: str | None = None  # A template.
    language_token: str = ""  # Before that.
    generation: dict[str, Any] = field(default_factory=dict)  # Arguments that `generate` needs.


class Family:
    """An encoder-decoder that is told nothing. Each adapter overrides what differs."""

    decoder_names_language = False  # In one of its first two tokens.
    continues_prompt = False  # Whether what `generate` returns begins with its input.

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer

    def languages(self) -> Languages:
        """Those that the tokenizer names. Its default is none of them."""
        return Languages()

    def choices(self, model: Any, known: Languages) -> Choices:
        """For a model that was trained for the `known` pair, if for any."""
        source, target = known.or_else(self.languages())
        return Choices([source] if source else None, [target] if target else None)

    def language_tokens(self) -> dict[str, int]:
        """The id of each, by the code that the tokenizer knows it by."""
        return {}

    def own_target_ids(self) -> dict[str, int] | None:
        """The decoder's vocabulary, if it is not the encoder's."""
        return None

    def task(self, model: Any, asked: Task, known: Languages | None) -> Task:
        """Complete or refuse what was `asked`, of a model that was trained for the `known` pair.

        With None, it is about to be trained, and may learn any.
        """
        return asked

    def default_prompt(self) -> str | None:
        """The template for any pair of languages, if there is one."""
        return None

    def frame(self, task: Task, terms: Terms = ()) -> tuple[str, str]:
        """All the text that stands before a source, and all that stands after it."""
        parts = template.split(task.prompt or "")
        before, after = (template.fill(part, *task.languages) for part in parts)
        return task.language_token + before, after

    def frames(self, prompt: str | None, languages: Languages) -> Iterator[tuple[str, str]]:
        """Each frame that a user may have made of `prompt`. The last have its fields unfilled."""
        if prompt:
            with suppress(PenaltyBeamError):
                yield self.frame(Task(self.tokenizer, languages, prompt))
            yield template.split(prompt)

    def language_named(self, name: str) -> str:
        """From a language's name in a prompt, to one that can be parsed."""
        return name

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Sources in their frames."""
        return self.tokenizer(list(texts), verbose=False).input_ids

    def tokenize_targets(self, texts: Sequence[str], after: str) -> list[list[int]]:
        """Translations, for a frame that ends with `after`."""
        options = {"split_special_tokens": True, "verbose": False}
        return self.tokenizer(text_target=list(texts), **options).input_ids

    def start(self, model: Any, task: Task) -> int:
        """The token that every hypothesis begins with. It is no text."""
        own = model.generation_config.decoder_start_token_id
        return task.generation.get("decoder_start_token_id", own)

    def for_generate(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """A batch that is padded on the right, as stock `generate` needs it."""
        return ids, mask

    def continued(self, ids: Tensor) -> Tensor | None:
        """What stock `generate` has in place of the start token, given these `ids`."""
        return ids if self.continues_prompt else None

    @property
    def end(self) -> int:
        eos = self.tokenizer.eos_token_id
        return self.tokenizer.sep_token_id if eos is None else eos  # BERT ends with [SEP].

    def ends(self) -> list[int]:
        """Of a model that may write on past its translation, all the tokens that end one."""
        return []

    def window(self, model: Any, framing: int) -> int:
        """The most tokens in an input, of which the frame takes `framing`."""
        return getattr(model.config, "max_position_embeddings", _DEFAULT_WINDOW)

    def limits(
        self, model: Any, languages: Languages, sizes: Sequence[tuple[int, int]]
    ) -> list[int] | None:
        """The most tokens to generate, from the count of each source's and of its whole input's.

        None leaves it to `positions`.
        """
        return None

    def positions(self, model: Any) -> int:
        """The most tokens that the decoder can hold."""
        # Relative positions set no limit, and a translation may be longer than its source.
        return getattr(model.config, "max_position_embeddings", 2 * _DEFAULT_WINDOW)

    def batch_tokens(self, model: Any, memory: int) -> int | None:
        """How many input tokens, times beams, fit in this many bytes. None if that is no concern."""
        return None

    def read_prompt(self, text: str) -> tuple[Languages, str]:
        """The languages that a source given to `generate` asks for, and the prompt that it asks in."""
        return Languages(), ""

    def make_default(self, model: Any, task: Task) -> None:
        """Let plain `generate`, on a model that is trained for `task`, need no more arguments."""
        model.generation_config.update(**task.generation)


def choose_code(language: str | None, codes: Mapping[str, str], side: str) -> str:
    """`codes` has the model's own code for each language that it has."""
    tag = best_match(language, codes) if language else None
    if not (language and tag) or (side == "target" and not is_written_as(language, tag)):
        cause = f"has no token for {language!r}" if language else f"needs a {side} language"
        some = ", ".join(sorted(set(codes.values()))[:12])
        raise PenaltyBeamError(f"This model {cause}. {ask_for(side)}: {some}, ...")
    return codes[tag]
