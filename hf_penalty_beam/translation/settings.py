"""A translator's settings: how they are checked and varied, and what follows from them."""

import copy
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, Unpack

from ..generation.glossary.enforcer import GlossaryEnforcer
from ..generation.glossary.terms import Glossary, resolve_glossary
from ..generation.profile.settings import OFF, Profile, ProfileLike, fitted_prior
from ..generation.scorers.source import Scorer
from ..models.families.family import Languages, SupportedLanguages
from ..models.prompts import Prompting
from ..text.length_prior import LengthPrior
from ..text.pair import Pair
from ..text.segmenting.segmenter import Segmenter
from ..utils.deferred import PreTrainedModel, PreTrainedTokenizerBase
from ..utils.errors import PenaltyBeamError, refuse_generate_argument
from ..utils.limits import check_beams
from .check import FlagChecker
from .endpoint.served_model import ServedModel, needs_local_model, refuse_for_endpoint
from .memory.memory import Memory, resolve_memory
from .options import SettingOptions
from .rescoring import Rescorer
from .route import RouteSettings
from .sharing import TransientCache
from .task import languages_differ

if TYPE_CHECKING:
    from .local_model import LocalModel

logger = logging.getLogger(__name__)

_SEARCH_OPTIONS = ("beams", "batch_tokens", "scorers")


@dataclass(eq=False, repr=False)
class TranslatorSettings:
    """The half of `Translator` that translates nothing. That class describes the fields."""

    _backend: "LocalModel | ServedModel"
    int8: bool = False
    ensemble: Sequence[PreTrainedModel] = ()
    profile: Profile = OFF
    plain: bool = False
    beams: int = 4
    instructions: str = ""
    batch_tokens: int | None = None
    generation: dict[str, Any] = field(default_factory=dict)
    keep: tuple[str, ...] = ()
    scorers: Sequence[Scorer] = ()
    rescorer: Rescorer | None = None
    glossary: Glossary | None = None
    memory: Memory | None = None

    def _change(self, profile: ProfileLike, **options: Any) -> None:
        """Check and take `variant`'s arguments, apart from the task. `None` changes nothing."""
        given = {name: value for name, value in options.items() if value is not None}
        plain = given.pop("plain", self.plain and profile is None)
        steering = {name: given.get(name) for name in ("scorers", "rescorer", "glossary", "memory")}
        check_plain(plain, profile=profile, **steering)
        if isinstance(self._backend, ServedModel):
            refuse_for_endpoint(**{name: given.get(name) for name in _SEARCH_OPTIONS})
        if given.get("instructions") and "instructions" not in self._backend.prompt_format.takes:
            logger.warning("This model is not known to follow instructions, so it gets none.")
        self.glossary = resolve_glossary(given.pop("glossary", self.glossary), *self.languages)
        self.memory = resolve_memory(given.pop("memory", self.memory), *self.languages)
        keep = given.pop("keep", self.keep)
        vars(self).update(given, keep=(keep,) if isinstance(keep, str) else tuple(keep))
        check_beams(self.beams)
        if self.generation.get("streamer") is not None:
            refuse_generate_argument("streamer")
        if self.generation.get("num_return_sequences") not in (None, 1):
            refuse_generate_argument("num_return_sequences")
        if plain or profile is not None:
            self.profile = OFF if plain else self._backend.profile(profile)
        self.plain, self._derived = plain, TransientCache()
        if options.get("keep"):
            _ = self.segmenter  # Building the segmenter raises for an invalid `keep` pattern.

    def variant(self, profile: ProfileLike = None, **options: Unpack[SettingOptions]) -> Self:
        """Make a translator with the same weights and other settings. What is left out stays.

        A glossary and a memory belong to one pair of languages, so another pair starts with neither.

        Args:
            profile (`Profile` or `str`, *optional*): Other search settings. Turns `plain` off.
            **options: The keyword arguments of `Translator`, but for `int8` and `ensemble`.
        """
        if unknown := options.keys() - SettingOptions.__optional_keys__:
            raise TypeError(f"A variant takes no argument {min(unknown)!r}.")
        other, backend, plain = copy.copy(self), self._backend, options.get("plain")
        if not plain and (profile is not None or (plain is not None and self.plain)):
            profile = backend.profile(profile)
        requested = Languages(options.pop("source_lang", None), options.pop("target_lang", None))
        task_profile = profile if isinstance(profile, Profile) else self.profile
        task = backend.task.changed(requested, options.pop("prompt", None), task_profile)
        if task != backend.task:
            other._backend = backend.with_task(task)
            if languages_differ(self.languages, other.languages):
                other.glossary = other.memory = None
        other._change(profile, **options)
        return other

    def with_finished(self, finished: Sequence[Pair], sources: Iterable[str]) -> Self:
        """Make a variant whose memory also has the entries that a file has already translated.

        Args:
            finished (`Sequence[Pair]`): The file's translated entries.
            sources (`Iterable[str]`): The source texts of its untranslated entries.
        """
        if self.plain:
            return self
        return self.variant(memory=(self.memory or Memory()).with_finished(finished, sources))

    @property
    def languages(self) -> Languages:
        """The source and the target language. One that is unknown is `None`."""
        return self._backend.languages

    @property
    def supported_languages(self) -> SupportedLanguages:
        """The languages that the model is known to read and to write. `None` stands for any."""
        return self._backend.supported_languages(self.profile.languages)

    @property
    def is_served(self) -> bool:
        """Whether the model is behind an endpoint."""
        return isinstance(self._backend, ServedModel)

    @property
    def on_cpu(self) -> bool:
        """False if the model runs on a GPU of this machine, where large batches pay."""
        return self._backend.on_cpu

    @property
    def model(self) -> PreTrainedModel:
        """The model, unless it is behind an endpoint."""
        return self._local("model").model

    @property
    def tokenizer(self) -> PreTrainedTokenizerBase:
        """The tokenizer, unless the model is behind an endpoint."""
        return self._local("tokenizer").tokenizer

    @property
    def prompting(self) -> Prompting:
        """Converts between text and ids, unless the model is behind an endpoint."""
        return self._local("tokenizer").prompting

    def _local(self, needed_for: str) -> "LocalModel":
        if isinstance(self._backend, ServedModel):
            raise needs_local_model(needed_for)
        return self._backend

    @property
    def prior(self) -> LengthPrior | None:
        """The expected length ratio: the profile's, or else the built-in one for the languages."""
        fitted = fitted_prior(self.profile, [self.languages])
        return fitted or (
            LengthPrior.for_languages(*self.languages) if all(self.languages) else None
        )

    @property
    def segmenter(self) -> Segmenter:
        """Splits a text into the segments that the model reads."""
        if not self._derived:
            self._derived["segmenter"] = self._backend.segmenter(
                self.profile, self.plain, self.keep
            )
        return self._derived["segmenter"]

    @property
    def check(self) -> FlagChecker:
        """Computes the flags of a translation."""
        return FlagChecker(self.languages, self.prior, self.segmenter, self.keep, self._terms())

    def _terms(self) -> GlossaryEnforcer | None:
        if self.glossary is None or self.plain:
            return None
        return GlossaryEnforcer(self.glossary, self.segmenter, self._backend.target_table)

    def _route_settings(self, size: int) -> RouteSettings:
        return RouteSettings(
            self.profile,
            self.segmenter,
            size,
            self._terms(),
            None if self.plain else self.memory,
            self.instructions,
            self.generation,
            self.plain,
            self.beams,
            self.batch_tokens,
            self.scorers,
        )

    def signature(self) -> dict[str, Any]:
        """Everything that the translations depend on, as JSON, with a checksum for the weights."""
        search = [self.beams, self.plain, self.int8, len(self.ensemble), repr(self.generation)]
        table, own_code = self.profile.qtable, filter(None, [*self.scorers, self.rescorer])
        # A user's code has no checksum, so its classes and functions are identified by name.
        names = [getattr(one, "__qualname__", type(one).__qualname__) for one in own_code]
        optional = {
            "scorers": [*self.profile.subclasses(), *names],
            "glossary": self.glossary and self.glossary.digest,
            "memory": self.memory and not self.plain and self.memory.digest,
            "keep": list(self.keep),
            "instructions": self.instructions,
        }
        return {
            **self._backend.signature(),
            "profile": self.profile.to_dict(),
            **({"qtable": float(table.values.cpu().double().sum())} if table else {}),
            "languages": list(self.languages),
            "prompt": self._backend.prompt,
            "search": search,
            **{name: value for name, value in optional.items() if value},
        }


def check_plain(plain: bool, **options: Any) -> None:
    if plain and (given := [name for name, value in options.items() if value]):
        raise PenaltyBeamError(f"Plain search takes no {' or '.join(given)}.")
