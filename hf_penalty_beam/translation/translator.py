"""Strings in, translations out."""

import copy
import inspect
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self, overload

from ..formats.driver import translate_documents
from ..generation.batching import Batcher
from ..generation.glossary.following import Terms
from ..generation.glossary.terms import GlossaryLike, resolve_glossary
from ..generation.profile.settings import OFF, Profile, ProfileLike, resolve_profile, stored_profile
from ..generation.profile.storage import Unreachable
from ..generation.scorers.prior import LengthPrior
from ..generation.scorers.source import Scorer
from ..generation.steering import Steering, fitted_prior
from ..models import loading
from ..models.families.family import Languages
from ..models.runtime.decoder import Network
from ..models.runtime.kept import KeptNetwork
from ..models.runtime.networks import read_network
from ..models.vocabulary import vocabulary_of
from ..text.chunks import Text, as_messages, chunks
from ..text.pair import Pair
from ..text.restoring.punctuation import flattens_punctuation
from ..text.segmenting.segmenter import Segmenter
from ..text.translation import Translation
from ..utils.errors import PenaltyBeamError, refuse
from ..utils.files import Location
from ..utils.limits import check_beams
from ..utils.progress import Progress
from .check import Check
from .decoding import Decoding
from .memory.memory import Memory, MemoryLike, resolve_memory
from .memory.preparing import prepare
from .memory.stored import stored_memory
from .nbest import NBest
from .rescoring import Rescorer, rescore
from .route import Route
from .sharing import Cache, lock_of, settle
from .task import TaskOptions, are_other, check_is_told

logger = logging.getLogger(__name__)

# Quality falls on longer segments, and their translations must fit the window too.
_SHARE_OF_WINDOW = 0.4
# Entries of a generation config that our search does not go by.
_UNREAD = ("_", "transformers_", "use_cache", "output_", "max_", "num_", "pad_", "bos_", "eos_")


class Translator:
    """Translates with an encoder-decoder or a language model. Threads may share one.

    `plain` is stock `generate` on whole lines. `generation` holds more arguments for `generate`.
    `ensemble` lists more models that decode with this one. A model that is passed in is read anew
    in every call, and left as it was; `from_pretrained` owns its model and prepares it once.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        profile: ProfileLike = None,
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
        scorers: Sequence[Scorer] = (),
        rescorer: Rescorer | None = None,
        glossary: GlossaryLike = None,
        memory: MemoryLike = None,
        keep: Sequence[str] = (),
    ) -> None:
        steering = {
            "scorers": scorers,
            "rescorer": rescorer,
            "glossary": glossary,
            "memory": memory,
        }
        _check_plain(plain, profile=profile, int8=int8, ensemble=ensemble, **steering)
        self.model, self.tokenizer, self.ensemble, self.int8 = model, tokenizer, ensemble, int8
        self.batch_tokens, self.scorers, self.rescorer = batch_tokens, scorers, rescorer
        self.keep = _patterns(keep)
        self.profile = speaks = resolve_profile(profile, tokenizer)
        if profile is not None and not speaks.names_task:
            with suppress(Unreachable):  # The user has named a profile, and can do without this.
                speaks = resolve_profile(None, tokenizer)
        settle(tokenizer)
        asked = Languages(source_lang, target_lang)
        self._task = TaskOptions(asked, prompt, speaks.languages, speaks.prompt)
        self.prompting = self._task.prompting(model, tokenizer)
        self.glossary = resolve_glossary(glossary, *self.languages)
        self.memory = resolve_memory(memory, *self.languages)
        self._networks: Sequence[Network] = ()  # Kept only if it owns the model.
        self._promptings = Cache()
        self._set_up(self.profile, beams, plain, generation or {})
        self._derived["segmenter"] = self._new_segmenter()  # It refuses a bad `keep`.

    def _set_up(
        self, profile: Profile, beams: int, plain: bool, generation: dict[str, Any]
    ) -> None:
        check_beams(beams)
        if generation.get("streamer") is not None:
            refuse("streamer")
        if generation.get("num_return_sequences") not in (None, 1):
            refuse("num_return_sequences")
        self.beams, self.plain, self.generation = beams, plain, generation
        self.profile = OFF if plain else profile
        if self.profile.qtable:
            self.profile.qtable.check(vocabulary_of(self.tokenizer))
        self._derived = Cache()

    @classmethod
    def from_pretrained(
        cls,
        name: Location = loading.DEFAULT_MODEL,
        profile: ProfileLike = None,
        *,
        device: loading.Device = None,
        dtype: Any = None,
        **options: Any,
    ) -> "Translator":
        """Load a Hub name or a folder, onto a GPU if there is one.

        `options` are the constructor's, and those of Transformers' `from_pretrained`, such as `revision`.
        """
        own = {key: options.pop(key) for key in inspect.signature(cls).parameters if key in options}
        origin = {key: options[key] for key in loading.HUB_ARGUMENTS if key in options}
        device = "cpu" if device is None and own.get("int8") else device
        model = loading.load_model(name, device, options.pop("torch_dtype", dtype), **options)
        tokenizer = loading.load_tokenizer(
            name, trust_remote_code=options.get("trust_remote_code"), **origin
        )
        with suppress(*[Unreachable] * (profile is not None)):
            # With the token. The constructor, which has none, is then told from the cache.
            stored_profile(name, **origin | loading.origin_of(tokenizer))
        translator = cls(model, tokenizer, profile, **own)
        if own.get("memory") is None and not translator.plain:
            stored = stored_memory(name, tokenizer, **origin)
            translator.memory = resolve_memory(stored, *translator.languages)
        translator._networks = kept = [
            KeptNetwork(one, translator.int8) for one in translator._models
        ]
        for network in kept:
            network.current()  # So that a model that cannot run is refused here.
        return translator

    def variant(
        self,
        profile: ProfileLike = None,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        prompt: str | None = None,
        beams: int | None = None,
        plain: bool | None = None,
        batch_tokens: int | None = None,
        keep: Sequence[str] | None = None,
        generation: dict[str, Any] | None = None,
        scorers: Sequence[Scorer] | None = None,
        rescorer: Rescorer | None = None,
        glossary: GlossaryLike = None,
        memory: MemoryLike = None,
    ) -> Self:
        """The same weights with other settings. A `profile` ends plain search.

        The glossary and the memory are of one pair of languages, so another pair has neither.
        """
        plain = self.plain and profile is None if plain is None else plain
        steering = {
            "scorers": scorers,
            "rescorer": rescorer,
            "glossary": glossary,
            "memory": memory,
        }
        _check_plain(plain, profile=profile, **steering)
        is_kept = profile is None and (plain or not self.plain)
        profile = self.profile if is_kept else resolve_profile(profile, self.tokenizer)
        other = copy.copy(self)
        other._change_task(self._task.changed(Languages(source_lang, target_lang), prompt, profile))
        other.batch_tokens, other.rescorer = (
            batch_tokens or self.batch_tokens,
            rescorer or self.rescorer,
        )
        other.keep = self.keep if keep is None else _patterns(keep)
        other.scorers = self.scorers if scorers is None else scorers
        if glossary is not None:
            other.glossary = resolve_glossary(glossary, *other.languages)
        if memory is not None:
            other.memory = resolve_memory(memory, *other.languages)
        generation = self.generation if generation is None else generation
        other._set_up(profile, self.beams if beams is None else beams, plain, generation)
        return other

    def _change_task(self, task: TaskOptions) -> None:
        if task == self._task:
            return
        if (new := self._promptings.get(task)) is None:
            with lock_of(self.tokenizer):
                new = task.prompting(self.model, self.tokenizer)
                check_is_told(self.prompting, new)
                self._promptings.add(task, new)
        if are_other(self.languages, new.languages):
            self.glossary = self.memory = None
        self._task, self.prompting = task, new

    def with_finished(self, finished: Sequence[Pair], sources: Iterable[str]) -> Self:
        """With a document's `finished` entries as a memory for its open `sources`."""
        if self.plain:
            return self
        return self.variant(memory=(self.memory or Memory()).with_finished(finished, sources))

    @property
    def languages(self) -> Languages:
        return self.prompting.languages

    @property
    def prior(self) -> LengthPrior | None:
        """The expected length ratio: the profile's, or else the table's, if it has the languages."""
        fitted = fitted_prior(self.profile, [self.languages])
        return fitted or (
            LengthPrior.for_languages(*self.languages) if all(self.languages) else None
        )

    @property
    def segmenter(self) -> Segmenter:
        if not self._derived:
            self._derived["segmenter"] = self._new_segmenter()
        return self._derived["segmenter"]

    def _new_segmenter(self) -> Segmenter:
        profile, prompting = self.profile, self.prompting
        tokens = int(prompting.window * (_SHARE_OF_WINDOW if profile.split_sentences else 1))
        with lock_of(self.tokenizer):
            is_flat = flattens_punctuation(prompting.tokenizer, prompting.target_lang)
        return Segmenter(
            source_lang=prompting.source_lang,
            target_lang=prompting.target_lang,
            unreadable=prompting.unreadable,
            fits=partial(prompting.fits, tokens=tokens),
            split_sentences=profile.split_sentences,
            protect=profile.protect,
            identifiers=profile.protect_identifiers,
            restore_punctuation=is_flat and not self.plain,
            keep=self.keep,
        )

    @property
    def check(self) -> Check:
        """Gives the flags of a translation."""
        return Check(self.languages, self.prior, self.segmenter, self.keep, self._terms())

    def _terms(self) -> Terms | None:
        if self.glossary is None or self.plain:
            return None
        return Terms(self.glossary, self.segmenter, vocabulary_of(self.prompting.tokenizer).target)

    def signature(self) -> dict[str, Any]:
        """What its translations depend on, as JSON. The weights are told by a checksum."""
        table, config = self.profile.qtable, self.model.generation_config.to_diff_dict()
        sample = (weight.detach().flatten()[:64].cpu() for weight in self.model.parameters())
        own = filter(None, [*self.scorers, self.rescorer])
        code = [getattr(one, "__qualname__", type(one).__qualname__) for one in own]
        search = self.beams, self.plain, self.int8, len(self.ensemble), repr(self.generation)
        optional = {
            "scorers": [*self.profile.subclasses(), *code],
            "glossary": self.glossary and self.glossary.digest,
            "memory": self.memory and not self.plain and self.memory.digest,
            "keep": list(self.keep),
        }
        return {
            "weights": f"{sum(float(part.double().sum()) for part in sample):.6g}",
            "profile": self.profile.to_dict(),
            **({"qtable": float(table.values.cpu().double().sum())} if table else {}),
            "languages": list(self.languages),
            "prompt": self.prompting.prompt,
            "search": list(search),
            **{name: value for name, value in optional.items() if value},
            "config": {
                name: repr(config[name]) for name in sorted(config) if not name.startswith(_UNREAD)
            },
        }

    @overload
    def translate(self, texts: str, progress: Progress | None = None, **options: Any) -> str: ...

    @overload
    def translate(
        self, texts: Iterable[Text], progress: Progress | None = None, **options: Any
    ) -> list[str]: ...

    def translate(
        self, texts: Iterable[Text], progress: Progress | None = None, **options: Any
    ) -> str | list[str]:
        """A string for a string, and a list for several. `options` are those of `stream`."""
        if isinstance(texts, str):
            return self.translate([texts], progress, **options)[0]
        if options or self.rescorer:
            return [result.text for result in self.stream(texts, progress, **options)]
        found = list[str]()  # With no flags or risk, which take time.
        for chunk in chunks(texts):
            found += [line.text() for line in self.nbest(chunk, 1, progress, first=len(found))]
        return found

    __call__ = translate

    def stream(
        self,
        texts: Iterable[Text],
        progress: Progress | None = None,
        *,
        format: str | None = None,
        alternatives: int = 0,
        explain: bool = False,
        pause: Callable[[], None] | None = None,
        **options: Any,
    ) -> Iterator[Translation]:
        """Translations with scores and flags, in order, reading `texts` a chunk at a time.

        With a `format`, such as `markdown`, each text is a document. Each result has up to this many
        `alternatives`, and with `explain`, token scores. `pause` is called between steps, and may
        translate other texts. `options` are those of `variant`, for this call.
        """
        if alternatives < 0:
            raise PenaltyBeamError(f"`alternatives` must be 0 or more, not {alternatives}.")
        own = self.variant(**options) if options else self
        _check_plain(own.plain, alternatives=alternatives > 1, explain=explain)
        own, first = own.variant(beams=alternatives) if alternatives > own.beams else own, 0
        stream = partial(Translator.stream, alternatives=alternatives, explain=explain, pause=pause)
        for chunk in chunks([texts] if isinstance(texts, str) else texts):
            if format not in (None, "text"):
                yield from translate_documents(chunk, str(format), own.languages, own, stream)
                (progress or _ignore)(len(chunk))
                continue
            size = max(1, 2 * alternatives, own.beams if own.rescorer else 0)
            lines = own.nbest(chunk, size, progress, pause, first)
            yield from own._results(lines, alternatives, explain)
            first += len(chunk)

    def nbest(
        self,
        texts: Sequence[Text],
        size: int = 1,
        progress: Progress | None = None,
        pause: Callable[[], None] | None = None,
        first: int = 0,
    ) -> list[NBest]:
        """Each text in segments, with up to `size` hypotheses for each. `first` is the first's index."""
        with self._decoding(size, pause or _ignore) as decoding:
            route = Route(self.segmenter, decoding, self.profile)
            found = route(as_messages(texts), first, progress or _ignore)
        if cut := sum(any(best.is_cut for best in one.best) for one in found):
            logger.warning("%d translation(s) reached the length limit, and are cut there.", cut)
        return found

    def _results(self, lines: list[NBest], alternatives: int, explain: bool) -> list[Translation]:
        with lock_of(self.tokenizer):
            check = self.check
            lines = rescore(lines, self.rescorer, check) if self.rescorer else lines
            results = [line.translation(check(line), alternatives) for line in lines]
        if not explain:
            return results
        with self._decoding(1, _ignore) as decoding:
            for place, line in enumerate(lines):
                found = map(decoding.explain, line.requests, line.best)
                results[place] = replace(results[place], explanation=tuple(found))
        return results

    @contextmanager
    def _decoding(self, size: int, pause: Callable[[], None]) -> Iterator[Decoding]:
        model, prompting, profile, terms = self.model, self.prompting, self.profile, self._terms()
        borrowed = self._models[1:] if self._networks else self._models
        with lock_of(self.tokenizer), loading.evaluating(*borrowed):
            networks, memory = [] if self.plain else self._read_networks(), None
            if self.memory and networks:
                # A profile's own Q-table may be of the same pairs, which would then count twice.
                learns = not (profile.qtable and profile.qtable_weight)
                memory = prepare(self.memory, model, prompting, self.segmenter, learns)
            steering = Steering(profile, networks, self.scorers, memory, prunes=size == 1)
            batcher = Batcher(
                model, prompting, self.beams, steering, self.batch_tokens, self.generation
            )
            yield Decoding(batcher, size, profile.protect, terms, memory, not self.scorers, pause)

    @property
    def _models(self) -> list[Any]:
        return [self.model, *self.ensemble]

    def _read_networks(self) -> Sequence[Network]:
        return self._networks or [read_network(model, self.int8) for model in self._models]


def _check_plain(plain: bool, **options: Any) -> None:
    if plain and (given := [name for name, value in options.items() if value]):
        raise PenaltyBeamError(f"Plain search takes no {' or '.join(given)}.")


def _patterns(keep: Sequence[str]) -> tuple[str, ...]:
    return (keep,) if isinstance(keep, str) else tuple(keep)


def _ignore(*_: Any) -> None:
    """For a hook that was not given."""
