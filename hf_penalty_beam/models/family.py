"""What the rest of the package asks of a family of models."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..base.errors import PenaltyBeamError
from ..base.languages import ask_for, best_match, is_written_as


class Languages(NamedTuple):
    source: str | None = None
    target: str | None = None

    def or_else(self, other: "Languages") -> "Languages":
        return Languages(self.source or other.source, self.target or other.target)


@dataclass(frozen=True)
class Task:
    """How a model is told to translate between two languages."""

    tokenizer: Any
    languages: Languages
    prompt: str | None = None  # Text before each source.
    language_token: str = ""  # Before that.
    generation: dict[str, int] = field(default_factory=dict)  # Arguments that `generate` needs.


class Family:
    """A model that is told nothing. Each adapter overrides what differs."""

    decoder_names_language = False  # In one of its first two tokens.

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer

    def languages(self) -> Languages:
        """Those that the tokenizer names."""
        return Languages()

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

    def read_prompt(self, text: str) -> tuple[Languages, str]:
        """The languages that a source given to `generate` asks for, and the prompt that it asks in."""
        return Languages(), ""

    def make_default(self, model: Any, task: Task) -> None:
        """Let plain `generate`, on a model that is trained for `task`, need no more arguments."""
        model.generation_config.update(**task.generation)


def choose_code(language: str | None, codes: Collection[str], side: str) -> str:
    code = best_match(language, codes) if language else None
    if not (language and code) or (side == "target" and not is_written_as(language, code)):
        cause = f"has no token for {language!r}" if language else f"needs a {side} language"
        some = ", ".join(sorted(codes)[:12])
        raise PenaltyBeamError(f"This model {cause}. {ask_for(side)}: {some}, ...")
    return code
