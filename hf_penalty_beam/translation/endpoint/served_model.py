"""A model behind a server, as `Translator` uses it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from typing import Any

from ...generation.profile.settings import Profile, ProfileLike
from ...models.families.family import SupportedLanguages
from ...models.prompt_formats import prompt_format_for
from ...text.measures import byte_length
from ...text.message import Message
from ...text.segmenting.segmenter import Segmenter
from ...utils.errors import PenaltyBeamError
from ...utils.languages import Languages, languages_conflict
from ...utils.progress import ProgressCallback
from ..memory.lookup import MatchFinder
from ..memory.preparing import WordEncoder, indexed_layers
from ..nbest import NBest
from ..route import Route, RouteSettings, segmenter_for
from ..task import TaskOptions
from .chat import UNSENDABLE, Chat
from .client import Client
from .sampling import FAILURES, ServedDecoding
from .session import Session

logger = logging.getLogger(__name__)

# The longest sentence and the longest whole line. With their translations, they fit small contexts.
_SENTENCE_BYTES, _LINE_BYTES = 1200, 4000
_SCORING_FIELDS = ("duplicates", "length", "rescoring", "survival", "qtable", "temperature")


def needs_local_model(*names: str) -> PenaltyBeamError:
    return PenaltyBeamError(
        f"`{'`, `'.join(names)}` cannot be used with an endpoint, which gives neither the model's "
        "scores nor its weights."
    )


def refuse_for_endpoint(**options: Any) -> None:
    if given := [name for name, value in options.items() if value]:
        raise needs_local_model(*given)


class ServedModel:
    """Needs neither a tokenizer nor weights. The model's name selects its prompt."""

    on_cpu = True
    target_table = None

    def __init__(self, client: Client, name: str, task: TaskOptions) -> None:
        if not name:
            raise PenaltyBeamError("An endpoint needs `model` (--model): the server's name for it.")
        self.client, self.name, self.task = client, name, task
        self.languages, given = task.requested.or_else(task.stored), task.chosen_prompt
        self.prompt_format = form = prompt_format_for(name, prompt=given)
        self.prompt = form.prompts(self.languages)[0] if given is None else given
        self.chat = Chat(name, form, self.languages, self.prompt)
        self._probe = self.chat.body("Hello")  # Raises now for a wrong prompt or language.

    def with_task(self, task: TaskOptions) -> "ServedModel":
        other = ServedModel(self.client, self.name, task)
        old, new = self.languages.target, other.languages.target
        if languages_conflict(old, new) and other._probe["messages"] == self._probe["messages"]:
            raise PenaltyBeamError(f"This `prompt` cannot ask for {new}. Put {{target}} in it.")
        return other

    @staticmethod
    def profile(given: ProfileLike) -> Profile:
        """The default penalties do not apply, and any others are refused."""
        profile = (
            given if isinstance(given, Profile) else Profile.from_pretrained(given or "default")
        )
        values, defaults = vars(profile), vars(Profile())
        refuse_for_endpoint(
            **{
                f"profile.{name}": values[name] is not None and values[name] != defaults[name]
                for name in _SCORING_FIELDS
            }
        )
        return profile

    def supported_languages(self, known: Languages) -> SupportedLanguages:
        listed = self.prompt_format.languages.split() or None
        return SupportedLanguages(listed, listed)

    def lock(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def signature(self) -> dict[str, Any]:
        """Without the address, so that a run resumes when its server has moved."""
        return {"served": self.name, "config": self.prompt_format.decoding}

    def segmenter(self, profile: Profile, plain: bool, keep: Sequence[str]) -> Segmenter:
        limit = _SENTENCE_BYTES if profile.split_sentences else _LINE_BYTES
        keep = [*keep, UNSENDABLE.pattern] if profile.protect else keep
        return segmenter_for(self.languages, profile, keep, fits=lambda x: byte_length(x) <= limit)

    def translate(
        self,
        settings: RouteSettings,
        messages: Sequence[Message],
        first: int,
        progress: ProgressCallback,
        pause: Callable[[], None],
    ) -> Iterator[list[NBest]]:
        """Yield each message as soon as it and those before it are done."""
        chat, memory = replace(self.chat, generation=settings.generation), None
        if settings.memory:
            encoder = WordEncoder(settings.segmenter, self.languages, settings.memory.fuzzy)
            memory = MatchFinder(indexed_layers(settings.memory, encoder)[0], self.languages)
        session = Session(self.client, chat.body("Hello"))
        decoding = ServedDecoding(
            languages=self.languages,
            prompt_format=self.prompt_format,
            size=settings.size,
            prefers_unflagged=settings.profile.protect,
            terms=settings.terms,
            memory=memory,
            instructions=settings.instructions,
            session=session,
            chat=chat,
            segmenter=settings.segmenter,
        )
        route, failed = Route(settings.segmenter, decoding, settings.profile), 0
        with closing(session.map(lambda one: route([one], first), messages, pause)) as results:
            for (line,) in results:
                failed += any(FAILURES.intersection(best.flags) for best in line.best)
                progress(1)
                yield [line]
        if failed:
            logger.warning(
                "%d text(s) got a cut, empty or refused answer, and keep their source.", failed
            )
