"""Strings in, translations out."""

import copy
import inspect
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from threading import RLock
from typing import Any, Self, overload

from ..base.errors import PenaltyBeamError, refuse
from ..base.files import Location
from ..base.limits import MAX_LINE_CHARACTERS, check_beams
from ..base.progress import Progress
from ..corpus import Pair
from ..documents.driver import translate_documents
from ..generate.batching import Batcher
from ..generate.steering import Steering, fitted_prior
from ..glossary.terms import GlossaryLike, resolve_glossary
from ..memory.memory import Memory, MemoryLike
from ..memory.preparing import prepare
from ..memory.stored import stored_memory
from ..models import loading
from ..models.family import Languages
from ..models.prompts import Prompting
from ..models.vocabulary import vocabulary_of
from ..profile.settings import OFF, Profile, ProfileLike, resolve_profile, stored_profile
from ..profile.storage import Unreachable
from ..runtime.decoder import Network
from ..runtime.networks import read_network
from ..scorers.prior import LengthPrior
from ..scorers.source import Scorer
from ..text.message import Message
from ..text.punctuation import flattens_punctuation
from ..text.segmenter import Segmenter
from ..text.translation import Translation
from .nbest import NBest
from .route import Route
from .searching import SegmentSearch
from .terms import Terms

logger = logging.getLogger(__name__)

_CHUNK_LINES, _CHUNK_CHARACTERS = 2048, 200_000
# Quality falls on longer segments, and their translations must fit the window too.
_SHARE_OF_WINDOW = 0.4
# Entries of a generation config that our search does not go by.
_UNREAD = ("_", "transformers_", "use_cache", "output_", "max_", "num_", "pad_", "bos_", "eos_")
Text = str | Message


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
        glossary: GlossaryLike = None,
        memory: MemoryLike = None,
    ) -> None:
        if plain and (profile is not None or int8 or ensemble or scorers or glossary or memory):
            raise PenaltyBeamError(
                "Plain search takes no profile, int8, ensemble, scorers, glossary or memory."
            )
        self.model, self.tokenizer, self.ensemble = model, tokenizer, ensemble
        self.int8, self.batch_tokens, self.scorers = int8, batch_tokens, scorers
        self.profile = speaks = resolve_profile(profile, tokenizer)
        if profile is not None and not speaks.names_task:
            with suppress(
                Unreachable
            ):  # The user has named a profile, and needs none from the Hub.
                speaks = resolve_profile(None, tokenizer)
        prompt = speaks.prompt if prompt is None else prompt
        asked = Languages(source_lang, target_lang)
        self.prompting = Prompting(model, tokenizer, asked, speaks.languages, prompt)
        self.glossary = resolve_glossary(glossary, *self.languages)
        self.memory = self._resolve_memory(memory)
        self._networks: list[Network] = []
        self._lock = RLock()
        self._set_up(self.profile, beams, plain, generation or {})

    def _set_up(
        self, profile: Profile, beams: int, plain: bool, generation: dict[str, Any]
    ) -> None:
        check_beams(beams)
        if generation.get("streamer") is not None:
            refuse("streamer")
        if generation.get("num_return_sequences") not in (None, 1):
            refuse("num_return_sequences")
        self.beams, self.plain, self.generation = beams, plain, generation
        self.profile = profile = OFF if plain else profile
        if profile.qtable:
            profile.qtable.check(vocabulary_of(self.tokenizer))
        prompting, share = self.prompting, _SHARE_OF_WINDOW if profile.split_sentences else 1
        self.segmenter = Segmenter(
            source_lang=prompting.source_lang,
            target_lang=prompting.target_lang,
            can_read=prompting.can_read,
            fits=partial(prompting.fits, tokens=int(prompting.window * share)),
            split_sentences=profile.split_sentences,
            protect=profile.protect,
            identifiers=profile.protect_identifiers,
            restore_punctuation=not plain
            and flattens_punctuation(prompting.tokenizer, prompting.target_lang),
        )

    @classmethod
    def from_pretrained(
        cls,
        name: Location = loading.DEFAULT_MODEL,
        profile: ProfileLike = None,
        *,
        device: loading.Device = None,
        dtype: Any = "float32",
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
            translator.memory = translator._resolve_memory(stored_memory(name, tokenizer, **origin))
        translator._networks = translator._read_networks()
        return translator

    def variant(
        self,
        profile: ProfileLike = None,
        *,
        beams: int | None = None,
        plain: bool | None = None,
        generation: dict[str, Any] | None = None,
        memory: MemoryLike = None,
    ) -> "Translator":
        """The same model and languages with other settings. A `profile` ends plain search."""
        if plain and profile is not None:
            raise PenaltyBeamError("Plain search takes no profile.")
        other = copy.copy(self)
        other._set_up(
            self.profile
            if profile is None and not self.plain
            else resolve_profile(profile, self.tokenizer),
            self.beams if beams is None else beams,
            self.plain and profile is None if plain is None else plain,
            self.generation if generation is None else generation,
        )
        if memory is not None:
            if other.plain and memory:
                raise PenaltyBeamError("Plain search takes no memory.")
            other.memory = other._resolve_memory(memory)
        return other

    def with_finished(self, finished: Sequence[Pair], sources: Iterable[str]) -> Self:
        """With a document's `finished` entries as a memory for its open `sources`."""
        other = copy.copy(self)
        if not self.plain:
            other.memory = (self.memory or Memory()).with_finished(finished, sources)
        return other

    def _resolve_memory(self, memory: MemoryLike) -> Memory | None:
        if memory is None or isinstance(memory, Memory):
            return memory
        return Memory(memory, *self.languages)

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

    def signature(self) -> dict[str, Any]:
        """What its translations depend on, as JSON. The weights are told by a checksum."""
        table, config = self.profile.qtable, self.model.generation_config.to_diff_dict()
        sample = (weight.detach().flatten()[:64].cpu() for weight in self.model.parameters())
        code = [*self.profile.subclasses(), *(type(one).__qualname__ for one in self.scorers)]
        return {
            "weights": f"{sum(float(part.double().sum()) for part in sample):.6g}",
            "profile": self.profile.to_dict(),
            **({"qtable": float(table.values.cpu().double().sum())} if table else {}),
            "languages": list(self.languages),
            "prompt": self.prompting.prompt,
            "search": [
                self.beams,
                self.plain,
                self.int8,
                len(self.ensemble),
                repr(self.generation),
            ],
            **({"scorers": code} if code else {}),
            **({"glossary": self.glossary.digest} if self.glossary else {}),
            **({"memory": self.memory.digest} if self.memory and not self.plain else {}),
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
        if options:
            return [result.text for result in self.stream(texts, progress, **options)]
        return [one.text() for chunk in chunks(texts) for one in self.nbest(chunk, 1, progress)]

    __call__ = translate

    def stream(
        self,
        texts: Iterable[Text],
        progress: Progress | None = None,
        *,
        format: str | None = None,
        glossary: GlossaryLike = None,
        memory: MemoryLike = None,
        alternatives: int = 0,
        explain: bool = False,
    ) -> Iterator[Translation]:
        """Translations with scores and flags, in order, reading `texts` a chunk at a time.

        With a `format`, such as `markdown` or `html`, each text is a document. `glossary` and `memory`
        replace the translator's own. Each result has up to this many `alternatives`, and with `explain`,
        token scores.
        """
        if alternatives < 0:
            raise PenaltyBeamError(f"`alternatives` must be 0 or more, not {alternatives}.")
        if self.plain and (glossary or memory or alternatives > 1 or explain):
            raise PenaltyBeamError(
                "Plain search takes no glossary or memory, and gives no alternatives or explanations."
            )
        own = self.variant(beams=alternatives) if alternatives > self.beams else copy.copy(self)
        own.glossary = (
            self.glossary if glossary is None else resolve_glossary(glossary, *self.languages)
        )
        own.memory = self.memory if memory is None else self._resolve_memory(memory)
        for chunk in chunks([texts] if isinstance(texts, str) else texts):
            if format in (None, "text"):
                yield from own._results(chunk, progress, alternatives, explain)
            else:
                stream = partial(Translator.stream, alternatives=alternatives, explain=explain)
                yield from translate_documents(chunk, str(format), self.languages, own, stream)
                if progress:
                    progress(len(chunk))

    def nbest(
        self, texts: Sequence[Text], size: int = 1, progress: Progress | None = None
    ) -> list[NBest]:
        """Each text in segments, with up to `size` hypotheses for each segment."""
        with self._route(size) as route:
            found = route(_messages(texts), progress)
        if cut := sum(any("cut" in best.flags for best in one.best) for one in found):
            logger.warning("%d translation(s) reached the length limit, and are cut there.", cut)
        return found

    def _results(
        self, texts: Sequence[Text], progress: Progress | None, alternatives: int, explain: bool
    ) -> list[Translation]:
        lines = self.nbest(texts, max(1, 2 * alternatives), progress)
        prior, terms, results = self.prior, self._terms(), []
        for message, line in zip(_messages(texts), lines, strict=True):
            with self._lock:  # It may ask the tokenizer.
                lacks_term = terms is not None and terms.are_missed(message, line.text())
            result = line.translation(prior, ["terms"] * lacks_term)
            if alternatives:
                result = replace(result, alternatives=line.alternatives(alternatives))
            results.append(result)
        if not explain:
            return results
        with self._route(1) as route:
            return [
                replace(one, explanation=route.explain(line))
                for one, line in zip(results, lines, strict=True)
            ]

    def _terms(self) -> Terms | None:
        if self.glossary is None or self.plain:
            return None
        return Terms(self.glossary, self.segmenter, vocabulary_of(self.prompting.tokenizer).target)

    @contextmanager
    def _route(self, size: int) -> Iterator[Route]:
        # Tokenizers keep state between calls, and one call already uses every core.
        with (
            self._lock,
            loading.evaluating(*() if self._networks else (self.model, *self.ensemble)),
        ):
            networks = [] if self.plain else self._networks or self._read_networks()
            learns = not (self.profile.qtable and self.profile.qtable_weight)
            parts = self.model, self.prompting, self.segmenter, learns
            memory = prepare(self.memory, *parts) if self.memory and networks else None
            steering = Steering(self.profile, networks, self.scorers, memory, prunes=size == 1)
            batcher = Batcher(
                self.model, self.prompting, self.beams, steering, self.batch_tokens, self.generation
            )
            yield Route(self.segmenter, SegmentSearch(batcher, size, self._terms()), memory)

    def _read_networks(self) -> list[Network]:
        return [read_network(model, self.int8) for model in (self.model, *self.ensemble)]


def _messages(texts: Sequence[Text]) -> list[Message]:
    messages = [text if isinstance(text, Message) else Message(text) for text in texts]
    for message in messages:
        if not isinstance(message.text, str):
            raise TypeError(f"Only strings can be translated, not {type(message.text).__name__}.")
        if len(message.text) > MAX_LINE_CHARACTERS:
            raise PenaltyBeamError(f"A text is longer than {MAX_LINE_CHARACTERS:,} characters.")
    return messages


def chunks(
    texts: Iterable[Any], lines: int = _CHUNK_LINES, most: int = _CHUNK_CHARACTERS
) -> Iterator[list[Any]]:
    """Runs of texts that are long enough to batch well and short enough to bound memory."""
    chunk, characters = [], 0
    for text in texts:
        chunk.append(text)
        characters += len(text.text if isinstance(text, Message) else str(text))
        if len(chunk) == lines or characters >= most:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
