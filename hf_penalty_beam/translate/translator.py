"""Strings in, translations out."""

import copy
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from threading import RLock
from typing import Any, overload

from ..base.errors import PenaltyBeamError
from ..base.files import Location
from ..base.limits import MAX_LINE_CHARACTERS, check_beams
from ..base.progress import Progress
from ..generate.search import PenaltyBeamSearch
from ..generate.steering import fitted_prior
from ..models.loading import DEFAULT_MODEL, evaluating, load_model, load_tokenizer
from ..models.prompts import Prompting
from ..models.vocabulary import vocabulary_of
from ..profile.settings import BUILT_IN, Profile, resolve_profile, stored_profile
from ..runtime.decoder import Network
from ..runtime.networks import read_network
from ..scorers.prior import LengthPrior
from ..text.translation import Translation
from .drafter import Drafter
from .drafts import Draft
from .engine import Engine

logger = logging.getLogger(__name__)

_CHUNK_LINES, _CHUNK_CHARACTERS = 2048, 200_000


class Translator:
    """Translates with an encoder-decoder model. One instance may be shared among threads.

    `plain` is stock `generate` on whole lines. `generation` holds more arguments for `generate`.
    `ensemble` lists more models that decode with this one. A model that is passed in is read anew
    in every call, and left as it was; `from_pretrained` owns its model and prepares it once.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        profile: Profile | Location | None = None,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        prompt: str | None = None,
        beams: int = 4,
        plain: bool = False,
        int8: bool = False,
        ensemble: Sequence[Any] = (),
        batch_tokens: int | None = None,
        generation: dict[str, Any] | None = None,
    ) -> None:
        check_beams(beams)
        if plain and (profile is not None or int8 or ensemble):
            raise PenaltyBeamError("Plain search takes no profile, no int8 and no ensemble.")
        self.model, self.tokenizer, self.ensemble = model, tokenizer, ensemble
        self.beams, self.plain, self.int8 = beams, plain, int8
        self.batch_tokens, self.generation = batch_tokens, generation or {}
        own = stored_profile(tokenizer.name_or_path) or Profile()
        self.profile = BUILT_IN["off"] if plain else resolve_profile(profile or own, "")
        speaks = self.profile.speaking_like(own)
        self.prompting = Prompting(model, tokenizer, speaks, source_lang, target_lang, prompt)
        if self.profile.qtable:
            self.profile.qtable.check(vocabulary_of(tokenizer))
        self._networks: list[Network] = []
        self._lock = RLock()
        self._drafter = Drafter(self.prompting, self.profile, repair=not plain)

    @classmethod
    def from_pretrained(
        cls,
        name: Location = DEFAULT_MODEL,
        profile: Profile | Location | None = None,
        *,
        device: str | None = None,
        dtype: str = "float32",
        **options: Any,
    ) -> "Translator":
        """Load a Hub name or a folder, onto a GPU if there is one. `options` are the constructor's."""
        model = load_model(name, device or ("cpu" if options.get("int8") else None), dtype)
        translator = cls(model, load_tokenizer(name), profile, **options)
        translator._networks = translator._read_networks()
        return translator

    def variant(self, profile: Profile | None = None, **options: Any) -> "Translator":
        """The same model and languages with another profile, `beams`, `plain` or `generation`."""
        other = copy.copy(self)
        other.beams, other.plain = options.pop("beams", self.beams), options.pop("plain", False)
        other.generation = options.pop("generation", self.generation)
        if options:
            raise TypeError(f"A variant cannot change {', '.join(options)}.")
        check_beams(other.beams)
        other.profile = BUILT_IN["off"] if other.plain else profile or self.profile
        other._drafter = Drafter(self.prompting, other.profile, repair=not other.plain)
        return other

    @property
    def languages(self) -> tuple[str | None, str | None]:
        return self.prompting.source_lang, self.prompting.target_lang

    @property
    def prior(self) -> LengthPrior | None:
        """The expected length ratio: the profile's, or else the table's, if it has the languages."""
        try:
            fitted = fitted_prior(self.profile, [self.languages])
            return fitted or LengthPrior.for_languages(*self.languages)
        except PenaltyBeamError:
            return None

    def signature(self) -> dict[str, Any]:
        """What its translations depend on, as JSON. The weights are told by a checksum."""
        table = self.profile.qtable
        sample = (weight.detach().flatten()[:64] for weight in self.model.parameters())
        return {
            "weights": f"{sum(float(part.double().sum()) for part in sample):.6g}",
            "profile": self.profile.to_dict(),
            **({"qtable": float(table.values.double().sum())} if table else {}),
            "languages": list(self.languages),
            "prompt": self.prompting.prompt,
            "search": [
                self.beams,
                self.plain,
                self.int8,
                len(self.ensemble),
                repr(self.generation),
            ],
        }

    @overload
    def translate(self, texts: str, progress: Progress | None = None) -> str: ...  # type: ignore[overload-overlap]

    @overload
    def translate(self, texts: Iterable[str], progress: Progress | None = None) -> list[str]: ...

    def translate(self, texts: Iterable[str], progress: Progress | None = None) -> str | list[str]:
        """A string for a string, and a list for several."""
        if isinstance(texts, str):
            return self.translate([texts], progress)[0]
        return [draft.text() for chunk in chunks(texts) for draft in self.draft(chunk, 1, progress)]

    __call__ = translate

    def stream(
        self, texts: Iterable[str], progress: Progress | None = None
    ) -> Iterator[Translation]:
        """Translations with scores and flags, in order, reading `texts` a chunk at a time."""
        prior = self.prior
        for chunk in chunks([texts] if isinstance(texts, str) else texts):
            yield from (draft.finish(prior) for draft in self.draft(chunk, 1, progress))

    def draft(
        self, texts: Sequence[str], candidates: int = 1, progress: Progress | None = None
    ) -> list[Draft]:
        """Each text in pieces, with up to this many `candidates` for each piece."""
        for text in texts:
            if not isinstance(text, str):
                raise TypeError(f"Only strings can be translated, not {type(text).__name__}.")
            if len(text) > MAX_LINE_CHARACTERS:
                raise PenaltyBeamError(f"A text is longer than {MAX_LINE_CHARACTERS:,} characters.")
        # Tokenizers keep state between calls, and one call already uses every core.
        with self._lock, ExitStack() as modes:
            for model in () if self._networks else (self.model, *self.ensemble):
                modes.enter_context(evaluating(model))
            drafts = self._drafter.draft(self._engine(), texts, candidates, progress)
        if cut := sum(any("cut" in best.flags for best in draft.best) for draft in drafts):
            logger.warning("%d translation(s) reached the length limit, and are cut there.", cut)
        return drafts

    def _read_networks(self) -> list[Network]:
        return [read_network(model, self.int8) for model in (self.model, *self.ensemble)]

    def _engine(self) -> Engine:
        search, networks, prompting = None, [], self.prompting
        if not self.plain:
            networks = self._networks or self._read_networks()
            search = PenaltyBeamSearch(
                prompting.tokenizer,
                self.profile,
                source_lang=prompting.source_lang,
                target_lang=prompting.target_lang,
                prompt=prompting.prompt,
            )
        return Engine(
            self.model, prompting, self.beams, search, networks, self.batch_tokens, self.generation
        )


def chunks(texts: Iterable[str], lines: int = _CHUNK_LINES) -> Iterator[list[str]]:
    """Runs of texts that are long enough to batch well and short enough to bound memory."""
    chunk, characters = [], 0
    for text in texts:
        chunk.append(text)
        characters += len(text) if isinstance(text, str) else 0
        if len(chunk) == lines or characters >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
