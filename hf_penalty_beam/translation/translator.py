"""`Translator`: a model with its settings, which takes strings and returns their translations."""

import copy
import inspect
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Self, Unpack, overload

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..formats.driver import translate_documents
from ..generation.batching import Batcher
from ..generation.glossary.enforcer import GlossaryEnforcer
from ..generation.glossary.terms import GlossaryLike, resolve_glossary
from ..generation.profile.settings import OFF, Profile, ProfileLike, resolve_profile, stored_profile
from ..generation.profile.storage import HubUnreachableError
from ..generation.scorers.source import Scorer
from ..generation.steering import Steering, fitted_prior
from ..models import loading
from ..models.families.family import Languages
from ..models.runtime.cached_network import CachedNetwork
from ..models.runtime.decoder import Network
from ..models.runtime.networks import build_network
from ..models.vocabulary import vocabulary_of
from ..text.chunks import Text, as_messages, chunks
from ..text.length_prior import LengthPrior
from ..text.pair import Pair
from ..text.segmenting.segmenter import Segmenter
from ..text.translation import Translation
from ..utils.errors import PenaltyBeamError, refuse_generate_argument
from ..utils.files import StrPath
from ..utils.limits import check_beams
from ..utils.progress import ProgressCallback
from .check import FlagChecker
from .memory.memory import Memory, MemoryLike, resolve_memory
from .memory.preparing import prepare
from .memory.stored import stored_memory
from .nbest import NBest
from .options import PretrainedOptions, StreamOptions, VariantOptions
from .rescoring import Rescorer, rescore
from .route import Route, segmenter_for
from .segment_search import SegmentSearch
from .sharing import TransientCache, tokenizer_lock, warm_up
from .signature import (
    generation_config_signature,
    profile_signature,
    scorer_names,
    weights_checksum,
)
from .task import TaskOptions, languages_differ, require_selectable_target

logger = logging.getLogger(__name__)


class Translator:
    """Translates with an encoder-decoder or a causal language model. Threads may share one.

    A model that is passed in has its weights read again in every call, and is left unchanged.
    `from_pretrained` owns its model, and prepares the weights once.

    Args:
        model (`PreTrainedModel`): The model that translates.
        tokenizer (`PreTrainedTokenizerBase`): The model's tokenizer.
        profile (`Profile` or `str`, *optional*): The search settings: a `Profile`, the name of a
            built-in one, or where one is saved. Without it, the model's own or the default.
        source_lang (`str`, *optional*): The language of the texts, as a code or an English name.
            Without it, that of the profile or the model.
        target_lang (`str`, *optional*): The language to translate into, with the same fallback.
        prompt (`str`, *optional*): A prefix or template for each sentence. Without it, that of
            the profile or the model's family.
        beams (`int`, *optional*, defaults to `4`): How many hypotheses the search keeps.
        plain (`bool`, *optional*, defaults to `False`): Use stock `generate` on whole lines, with
            no penalties, sentence splitting or placeholder protection.
        int8 (`bool`, *optional*, defaults to `False`): Compute with 8-bit weights, on a CPU.
        ensemble (`Sequence[PreTrainedModel]`, *optional*, defaults to `()`): More models with the
            same vocabulary, which decode together with `model`.
        batch_tokens (`int`, *optional*): Source tokens in a batch. Without it, a number that suits
            the device. Batches halve when a GPU runs out of memory.
        generation (`dict`, *optional*): More arguments for `generate`, such as `max_new_tokens`.
        scorers (`Sequence[Scorer]`, *optional*, defaults to `()`): Your own penalties, applied at
            each step of the search.
        rescorer (`Callable`, *optional*): Takes a list of sources and one of translations, and
            returns a score for each pair. The unflagged candidate that scores highest is chosen.
        glossary (`Glossary`, `dict` or path, *optional*): Terms with their required translations.
        memory (`Memory`, pairs or path, *optional*): Past translations to reuse and to imitate.
        keep (`Sequence[str]`, *optional*, defaults to `()`): Regular expressions for more text to
            copy untranslated.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        profile: ProfileLike = None,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        prompt: str | None = None,
        beams: int = 4,
        plain: bool = False,
        int8: bool = False,
        ensemble: Sequence[PreTrainedModel] = (),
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
        self.profile = task_profile = resolve_profile(profile, tokenizer)
        if profile is not None and not task_profile.has_languages_or_prompt:
            # The model's own profile supplies the languages and the prompt, if it can be fetched.
            with suppress(HubUnreachableError):
                task_profile = resolve_profile(None, tokenizer)
        warm_up(tokenizer)
        requested = Languages(source_lang, target_lang)
        self._task = TaskOptions(requested, prompt, task_profile.languages, task_profile.prompt)
        self.prompting = self._task.prompting(model, tokenizer)
        self.glossary = resolve_glossary(glossary, *self.languages)
        self.memory = resolve_memory(memory, *self.languages)
        self._networks: Sequence[Network] = ()  # Only `from_pretrained` keeps any between calls.
        self._promptings = TransientCache()
        self._set_up(self.profile, beams, plain, generation or {})
        _ = self.segmenter  # Building the segmenter raises for an invalid `keep` pattern.

    def _set_up(
        self, profile: Profile, beams: int, plain: bool, generation: dict[str, Any]
    ) -> None:
        check_beams(beams)
        if generation.get("streamer") is not None:
            refuse_generate_argument("streamer")
        if generation.get("num_return_sequences") not in (None, 1):
            refuse_generate_argument("num_return_sequences")
        self.beams, self.plain, self.generation = beams, plain, generation
        self.profile = OFF if plain else profile
        if self.profile.qtable:
            self.profile.qtable.check(vocabulary_of(self.tokenizer))
        self._derived = TransientCache()

    @classmethod
    def from_pretrained(
        cls,
        name: StrPath = loading.DEFAULT_MODEL,
        profile: ProfileLike = None,
        *,
        device: loading.Device = None,
        dtype: str | torch.dtype | None = None,
        **options: Unpack[PretrainedOptions],
    ) -> "Translator":
        """Load a model with its tokenizer, and with any profile and memory stored beside it.

        Args:
            name (`str` or `os.PathLike`, *optional*, defaults to `"Helsinki-NLP/opus-mt-en-zh"`):
                A Hub name or a folder.
            profile (`Profile` or `str`, *optional*): As for `Translator`.
            device (`str`, `int` or `torch.device`, *optional*): Where the model runs. Without it,
                on a GPU if there is one and `int8` is off.
            dtype (`str` or `torch.dtype`, *optional*): float32, float16, bfloat16 or auto. Without
                it, float32, unless the model is large or a GPU can run its stored half precision.
            **options: The keyword arguments of `Translator`, and the ones below. These, and any
                others, go to Transformers' `from_pretrained`.
            revision (`str`, *optional*): A branch, tag or commit on the Hub.
            subfolder (`str`, *optional*): The folder within `name` that has the model.
            token (`str` or `bool`, *optional*): A Hub token. Without it, the one of your login.
            cache_dir (`str` or `os.PathLike`, *optional*): Where downloads are kept.
            local_files_only (`bool`, *optional*, defaults to `False`): Never contact the Hub.
            force_download (`bool`, *optional*, defaults to `False`): Ignore cached files.
            trust_remote_code (`bool`, *optional*): Allow the model's repository to run its code.
            device_map (`str` or `dict`, *optional*): Places the layers, instead of `device`.
            torch_dtype (`str` or `torch.dtype`, *optional*): Transformers 4's name for `dtype`.
            config (`PreTrainedConfig` or `str`, *optional*): Replaces the model's config.
            attn_implementation (`str`, *optional*): Such as `"eager"` or `"sdpa"`.
            quantization_config (`QuantizationConfigMixin`, *optional*): Quantizes while loading.
            gguf_file (`str`, *optional*): The GGUF file that has the weights.
            use_safetensors (`bool`, *optional*): Whether to load the weights from safetensors.
            variant (`str`, *optional*): Which weights file to load, such as `"fp16"`.
            max_memory (`dict`, *optional*): How much of each device a `device_map` may fill.
            offload_folder (`str` or `os.PathLike`, *optional*): Where it may put the other weights.
        """
        load: dict[str, Any] = dict(options)
        own = {key: load.pop(key) for key in inspect.signature(cls).parameters if key in load}
        origin = {key: load[key] for key in loading.HUB_ARGUMENTS if key in load}
        device = "cpu" if device is None and own.get("int8") else device
        model = loading.load_model(name, device, load.pop("torch_dtype", dtype), **load)
        tokenizer = loading.load_tokenizer(
            name, trust_remote_code=load.get("trust_remote_code"), **origin
        )
        try:
            # Fetch it with the Hub token, so that the constructor finds the profile in the cache.
            stored_profile(name, **origin | loading.hub_arguments_of(tokenizer))
        except HubUnreachableError:
            if profile is None:
                raise
        translator = cls(model, tokenizer, profile, **own)
        if own.get("memory") is None and not translator.plain:
            stored = stored_memory(name, tokenizer, **origin)
            translator.memory = resolve_memory(stored, *translator.languages)
        networks = [CachedNetwork(one, translator.int8) for one in translator._models]
        for network in networks:
            network.current()  # Raises now if the model cannot run.
        translator._networks = networks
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
        """Make a translator with the same weights and other settings. What is left out stays.

        A glossary and a memory belong to one pair of languages, so another pair starts with neither.

        Args:
            profile (`Profile` or `str`, *optional*): Other search settings. Turns `plain` off.
            source_lang (`str`, *optional*): The language of the texts.
            target_lang (`str`, *optional*): The language to translate into.
            prompt (`str`, *optional*): A prefix or template for each sentence.
            beams (`int`, *optional*): How many hypotheses the search keeps.
            plain (`bool`, *optional*): Whether to use stock `generate` on whole lines.
            batch_tokens (`int`, *optional*): Source tokens in a batch.
            keep (`Sequence[str]`, *optional*): Regular expressions for text to copy untranslated.
            generation (`dict`, *optional*): More arguments for `generate`.
            scorers (`Sequence[Scorer]`, *optional*): Your own penalties.
            rescorer (`Callable`, *optional*): Scores whole translations, as for `Translator`.
            glossary (`Glossary`, `dict` or path, *optional*): Terms with their translations.
            memory (`Memory`, pairs or path, *optional*): Past translations.
        """
        plain = self.plain and profile is None if plain is None else plain
        steering = {
            "scorers": scorers,
            "rescorer": rescorer,
            "glossary": glossary,
            "memory": memory,
        }
        _check_plain(plain, profile=profile, **steering)
        keeps_profile = profile is None and (plain or not self.plain)
        profile = self.profile if keeps_profile else resolve_profile(profile, self.tokenizer)
        other = copy.copy(self)
        other._change_task(self._task.changed(Languages(source_lang, target_lang), prompt, profile))
        other.batch_tokens = batch_tokens or self.batch_tokens
        other.rescorer = rescorer or self.rescorer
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
            with tokenizer_lock(self.tokenizer):
                new = task.prompting(self.model, self.tokenizer)
                require_selectable_target(self.prompting, new)
                self._promptings.add(task, new)
        if languages_differ(self.languages, new.languages):
            self.glossary = self.memory = None
        self._task, self.prompting = task, new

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
        return self.prompting.languages

    @property
    def on_cpu(self) -> bool:
        """False if the model runs on a GPU of this machine, where large batches pay."""
        return self.model.device.type == "cpu"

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
            with tokenizer_lock(self.tokenizer):
                segmenter = segmenter_for(self.prompting, self.profile, self.plain, self.keep)
            self._derived["segmenter"] = segmenter
        return self._derived["segmenter"]

    @property
    def check(self) -> FlagChecker:
        """Computes the flags of a translation."""
        return FlagChecker(self.languages, self.prior, self.segmenter, self.keep, self._terms())

    def _terms(self) -> GlossaryEnforcer | None:
        if self.glossary is None or self.plain:
            return None
        return GlossaryEnforcer(
            self.glossary, self.segmenter, vocabulary_of(self.prompting.tokenizer).target
        )

    def signature(self) -> dict[str, Any]:
        """Everything that the translations depend on, as JSON, with a checksum for the weights."""
        search = [self.beams, self.plain, self.int8, len(self.ensemble), repr(self.generation)]
        optional = {
            "scorers": scorer_names(self.profile, [*self.scorers, self.rescorer]),
            "glossary": self.glossary and self.glossary.digest,
            "memory": self.memory and not self.plain and self.memory.digest,
            "keep": list(self.keep),
        }
        return {
            "weights": weights_checksum(self.model),
            **profile_signature(self.profile),
            "languages": list(self.languages),
            "prompt": self.prompting.prompt,
            "search": search,
            **{name: value for name, value in optional.items() if value},
            "config": generation_config_signature(self.model),
        }

    @overload
    def translate(  # type: ignore[overload-overlap]
        self, texts: str, progress: ProgressCallback | None = None, **options: Unpack[StreamOptions]
    ) -> str: ...

    @overload
    def translate(
        self,
        texts: Iterable[Text],
        progress: ProgressCallback | None = None,
        **options: Unpack[StreamOptions],
    ) -> list[str]: ...

    def translate(
        self,
        texts: Iterable[Text],
        progress: ProgressCallback | None = None,
        **options: Unpack[StreamOptions],
    ) -> str | list[str]:
        """Translate a string or several. Calling the translator does the same.

        Args:
            texts (`str` or `Iterable[str]`): What to translate.
            progress (`Callable[[float], None]`, *optional*): Called with how many more texts are
                done, which may be a fraction.
            **options: The arguments of `variant`, for this call only, and the ones below.
            profile (`Profile` or `str`, *optional*): Other search settings.
            format (`str`, *optional*): Such as `"markdown"`. Each text is then a document.
            alternatives (`int`, *optional*, defaults to `0`): As for `stream`.
            explain (`bool`, *optional*, defaults to `False`): As for `stream`.
            pause (`Callable[[], None]`, *optional*): As for `stream`.

        Returns:
            A string for a string, and a list for several.
        """
        if isinstance(texts, str):
            return self.translate([texts], progress, **options)[0]
        if options or self.rescorer:
            return [result.text for result in self.stream(texts, progress, **options)]
        found = list[str]()  # Faster than `stream`, which also computes flags and risk.
        for chunk in chunks(texts):
            found += [line.text() for line in self.nbest(chunk, 1, progress, first=len(found))]
        return found

    __call__ = translate

    def stream(
        self,
        texts: Iterable[Text],
        progress: ProgressCallback | None = None,
        *,
        format: str | None = None,
        alternatives: int = 0,
        explain: bool = False,
        pause: Callable[[], None] | None = None,
        **options: Unpack[VariantOptions],
    ) -> Iterator[Translation]:
        """Yield translations with their scores and flags, in order, reading a chunk at a time.

        Args:
            texts (`str` or `Iterable[str]`): What to translate.
            progress (`Callable[[float], None]`, *optional*): Called with how many more texts are
                done, which may be a fraction.
            format (`str`, *optional*): Such as `"markdown"`. Each text is then a document.
            alternatives (`int`, *optional*, defaults to `0`): Each result lists up to this many
                translations, starting with its own. More than `beams` widens the search.
            explain (`bool`, *optional*, defaults to `False`): Add each token's scores and a word
                alignment to the results. This takes another pass of the decoder.
            pause (`Callable[[], None]`, *optional*): Called between the steps of the search. It
                may translate other texts.
            **options: The arguments of `variant`, for this call only.
        """
        if alternatives < 0:
            raise PenaltyBeamError(f"`alternatives` must be 0 or more, not {alternatives}.")
        own = self.variant(**options) if options else self
        _check_plain(own.plain, alternatives=alternatives > 1, explain=explain)
        if alternatives > own.beams:
            own = own.variant(beams=alternatives)
        first = 0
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
        progress: ProgressCallback | None = None,
        pause: Callable[[], None] | None = None,
        first: int = 0,
    ) -> list[NBest]:
        """Split each text into segments, and return the best hypotheses for each segment.

        Args:
            texts (`Sequence[str]`): What to translate.
            size (`int`, *optional*, defaults to `1`): The most hypotheses to keep for a segment.
            progress (`Callable[[float], None]`, *optional*): As for `stream`.
            pause (`Callable[[], None]`, *optional*): As for `stream`.
            first (`int`, *optional*, defaults to `0`): The index that scorers see for `texts[0]`.
        """
        with self._decoding(size, pause or _ignore) as decoding:
            route = Route(self.segmenter, decoding, self.profile)
            found = route(as_messages(texts), first, progress or _ignore)
        if cut := sum(any(best.is_truncated for best in one.best) for one in found):
            logger.warning("%d translation(s) reached the length limit, and are cut there.", cut)
        return found

    def _results(self, lines: list[NBest], alternatives: int, explain: bool) -> list[Translation]:
        with tokenizer_lock(self.tokenizer):
            check = self.check
            lines = rescore(lines, self.rescorer, check) if self.rescorer else lines
            results = [line.translation(check(line), alternatives) for line in lines]
        if not explain:
            return results
        with self._decoding(1, _ignore) as decoding:
            for place, line in enumerate(lines):
                found = map(decoding.explain, line.requests, line.best)
                results[place] = replace(results[place], explanation=tuple(chain(*found)))
        return results

    @contextmanager
    def _decoding(self, size: int, pause: Callable[[], None]) -> Iterator[SegmentSearch]:
        model, prompting, profile, terms = self.model, self.prompting, self.profile, self._terms()
        borrowed = self._models[1:] if self._networks else self._models
        with tokenizer_lock(self.tokenizer), loading.eval_mode(*borrowed):
            networks = [] if self.plain else self._read_networks()
            memory = None
            if self.memory and networks:
                # The profile's Q-table may come from the same pairs, which would then count twice.
                learns_qtable = not (profile.qtable and profile.qtable_weight)
                memory = prepare(self.memory, model, prompting, self.segmenter, learns_qtable)
            steering = Steering(profile, networks, self.scorers, memory, prunes=size == 1)
            batcher = Batcher(
                model, prompting, self.beams, steering, self.batch_tokens, self.generation
            )
            yield SegmentSearch(
                batcher, size, profile.protect, terms, memory, not self.scorers, pause
            )

    @property
    def _models(self) -> list[PreTrainedModel]:
        return [self.model, *self.ensemble]

    def _read_networks(self) -> Sequence[Network]:
        return self._networks or [build_network(model, self.int8) for model in self._models]


def _check_plain(plain: bool, **options: Any) -> None:
    if plain and (given := [name for name, value in options.items() if value]):
        raise PenaltyBeamError(f"Plain search takes no {' or '.join(given)}.")


def _patterns(keep: Sequence[str]) -> tuple[str, ...]:
    return (keep,) if isinstance(keep, str) else tuple(keep)


def _ignore(*_: Any) -> None:
    """Stands in for a callback that was not given."""
