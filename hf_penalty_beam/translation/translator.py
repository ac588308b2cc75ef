"""`Translator`: a model with its settings, which takes strings and returns their translations."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Unpack, overload

from ..formats.driver import translate_documents
from ..generation.glossary.terms import GlossaryLike
from ..generation.profile.settings import ProfileLike, resolve_profile, stored_profile
from ..generation.profile.storage import HubUnreachableError
from ..generation.scorers.source import Scorer
from ..models import loading
from ..models.template import Prompt
from ..text.chunks import Text, as_messages, chunks
from ..text.translation import Translation
from ..utils.deferred import PreTrainedModel, PreTrainedTokenizerBase, torch
from ..utils.errors import PenaltyBeamError
from ..utils.files import StrPath
from ..utils.languages import Languages
from ..utils.progress import ProgressCallback
from .check import FlagChecker
from .endpoint.client import KEY_VARIABLE, Client, base_url
from .endpoint.served_model import ServedModel, refuse_for_endpoint
from .memory.memory import MemoryLike, resolve_memory
from .memory.stored import stored_memory
from .nbest import NBest
from .options import PretrainedOptions, SettingOptions, StreamOptions, VariantOptions
from .rescoring import Rescorer, rescore
from .settings import TranslatorSettings, check_plain
from .task import TaskOptions


class Translator(TranslatorSettings):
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
        prompt (`str` or `list[dict]`, *optional*): A prefix or template for each sentence, or chat
            messages. Without it, that of the profile or the model's family.
        instructions (`str`, *optional*): Such as the formality or the audience, for a model that
            is known to follow instructions.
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
        prompt: Prompt | None = None,
        instructions: str | None = None,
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
        from .local_model import LocalModel  # It loads torch, which an endpoint does not need.

        check_plain(plain, int8=int8, ensemble=ensemble)
        own = task_profile = resolve_profile(profile, tokenizer)
        if profile is not None and not own.has_languages_or_prompt:
            # The model's own profile supplies the languages and the prompt, if it can be fetched.
            with suppress(HubUnreachableError):
                task_profile = resolve_profile(None, tokenizer)
        requested = Languages(source_lang, target_lang)
        task = TaskOptions(requested, prompt, task_profile.languages, task_profile.prompt)
        super().__init__(LocalModel([model, *ensemble], tokenizer, int8, task), int8, ensemble)
        self._change(
            profile if plain else own,
            instructions=instructions,
            beams=beams,
            plain=plain,
            batch_tokens=batch_tokens,
            generation=generation,
            scorers=scorers,
            rescorer=rescorer,
            glossary=glossary,
            memory=memory,
            keep=keep,
        )

    @classmethod
    def from_pretrained(
        cls,
        name: StrPath = loading.DEFAULT_MODEL,
        profile: ProfileLike = None,
        *,
        device: loading.Device = None,
        dtype: "str | torch.dtype | None" = None,
        **options: Unpack[PretrainedOptions],
    ) -> "Translator":
        """Load a model with its tokenizer, and with any profile and memory stored beside it.

        Args:
            name (`str` or `os.PathLike`, *optional*, defaults to `"Helsinki-NLP/opus-mt-en-zh"`):
                A Hub name or a folder.
            profile: As for `Translator`.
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
        translator._local("model").keep_networks()
        return translator

    @classmethod
    def from_endpoint(
        cls,
        url: str,
        model: str,
        profile: ProfileLike = None,
        *,
        concurrency: int = 8,
        timeout: float = 120,
        key_variable: str | None = KEY_VARIABLE,
        **options: Unpack[SettingOptions],
    ) -> "Translator":
        """Translate through an OpenAI-compatible server. Nothing is sent until a text is translated.

        Args:
            url (`str`): The server's address, such as `"http://localhost:8080/v1"`.
            model (`str`): The server's name for the model. It also selects the makers' prompt.
            profile (`Profile` or `str`, *optional*): How text is split and protected, and the
                languages and prompt. One with its own penalties or a Q-table is refused.
            concurrency (`int`, *optional*, defaults to `8`): The most requests at a time.
            timeout (`float`, *optional*, defaults to `120`): The seconds that an answer may take.
                A busy or restarting server is tried for half as long.
            key_variable (`str`, *optional*, defaults to `"PENALTY_BEAM_ENDPOINT_KEY"`): The
                environment variable that has the server's key. With `None`, no key is sent.
            **options: The keyword arguments of `Translator`. `generation` has more fields for each
                request, such as `temperature`. What needs the model's scores is refused.
        """
        given: dict[str, Any] = dict(options)
        unknown = sorted(given.keys() - SettingOptions.__optional_keys__)
        refuse_for_endpoint(**{name: given.pop(name) for name in unknown})
        own = ServedModel.profile(profile)
        requested = Languages(given.pop("source_lang", None), given.pop("target_lang", None))
        task = TaskOptions(requested, given.pop("prompt", None), own.languages, own.prompt)
        client = Client(base_url(url), concurrency, timeout, key_variable)
        translator = cls.__new__(cls)
        TranslatorSettings.__init__(translator, ServedModel(client, model, task))
        translator._change(profile if given.get("plain") else own, **given)
        return translator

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
            texts, progress: As for `Translator.stream`.
            **options: Those of `Translator.stream`, and settings of `Translator` for this call only.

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
            **options: Settings of `Translator` for this call only, as `variant` takes them.
        """
        if alternatives < 0:
            raise PenaltyBeamError(f"`alternatives` must be 0 or more, not {alternatives}.")
        own = self.variant(**options) if options else self
        check_plain(own.plain, alternatives=alternatives > 1, explain=explain)
        if explain:
            own._local("explain")
        if alternatives > own.beams and not own.is_served:
            own = own.variant(beams=alternatives)
        first, check = 0, own.check
        stream = partial(Translator.stream, alternatives=alternatives, explain=explain, pause=pause)
        for chunk in chunks([texts] if isinstance(texts, str) else texts):
            if format not in (None, "text"):
                yield from translate_documents(chunk, str(format), own.languages, own, stream)
                (progress or _ignore)(len(chunk))
                continue
            size = max(1, 2 * alternatives, own.beams if own.rescorer else 0)
            for lines in own._translated(chunk, size, progress, pause, first):
                yield from own._results(lines, check, alternatives, explain)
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
            progress, pause: As for `Translator.stream`.
            first (`int`, *optional*, defaults to `0`): The index that scorers see for `texts[0]`.
        """
        return list(chain(*self._translated(texts, size, progress, pause, first)))

    def _translated(
        self,
        texts: Sequence[Text],
        size: int,
        progress: ProgressCallback | None,
        pause: Callable[[], None] | None,
        first: int,
    ) -> Iterator[list[NBest]]:
        callbacks = progress or _ignore, pause or _ignore
        return self._backend.translate(
            self._route_settings(size), as_messages(texts), first, *callbacks
        )

    def _results(
        self, lines: list[NBest], check: FlagChecker, alternatives: int, explain: bool
    ) -> list[Translation]:
        with self._backend.lock():
            lines = rescore(lines, self.rescorer, check) if self.rescorer else lines
            results = [check.result(line, alternatives) for line in lines]
        if not explain:
            return results
        found = self._local("explain").explain(self._route_settings(1), lines)
        return [replace(one, explanation=own) for one, own in zip(results, found, strict=True)]


def _ignore(*_: Any) -> None:
    """Stands in for a callback that was not given."""
