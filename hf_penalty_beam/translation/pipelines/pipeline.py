"""The translation pipeline of Transformers 4, over `Translator`."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import suppress
from functools import partial
from os import PathLike
from typing import Any, Unpack

import torch
from torch.utils.data import Dataset, IterableDataset
from transformers import AutoConfig, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from ...generation.profile.settings import stored_profile
from ...generation.profile.storage import HubUnreachableError
from ...models import loading
from ...models.families.family import Languages
from ...text.chunks import chunks
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ..memory.stored import stored_memory
from ..sharing import tokenizer_lock, warm_up
from ..translator import Translator
from .calls import Call, Records
from .directions import Direction, Directions
from .options import CallOptions, PipelineLoadingOptions, PipelineOptions, SaveOptions

_TASK = re.compile(r"translation(?:_([^_]+)_to_([^_]+))?")
_DEFAULT_MODELS = {
    **dict.fromkeys(["translation", "translation_en_to_zh"], loading.DEFAULT_MODEL),
    **{f"translation_en_to_{code}": "google-t5/t5-base" for code in ("de", "fr", "ro")},
}
_LOADING = (*loading.HUB_ARGUMENTS, "trust_remote_code", "device_map", "dtype", "torch_dtype")
_ALIASES = {"use_auth_token": "token", "source_lang": "src_lang", "target_lang": "tgt_lang"}
_DATASET_ROWS = 512  # Enough to batch well, and few enough for a progress bar to move.


def pipeline(
    task: str | None = None,
    model: PreTrainedModel | StrPath | None = None,
    config: PreTrainedConfig | StrPath | None = None,
    tokenizer: PreTrainedTokenizerBase | StrPath | None = None,
    *,
    device: loading.Device = None,
    framework: str | None = None,
    use_fast: bool = True,
    model_kwargs: dict[str, Any] | None = None,
    **options: Unpack[PipelineLoadingOptions],
) -> "TranslationPipeline":
    """What `transformers.pipeline("translation")` was before Transformers 5, with our search.

    Args:
        task (`str`, *optional*): `"translation"`, which is the default, or `"translation_xx_to_yy"`.
        model (`str` or `PreTrainedModel`, *optional*): A Hub name, a folder or a loaded model.
            Without it, the task's default model.
        config (`str` or `PreTrainedConfig`, *optional*): Replaces the config of a named model.
        tokenizer (`str` or `PreTrainedTokenizerBase`, *optional*): Without it, the model's own.
        device (`str`, `int` or `torch.device`, *optional*): Where the model runs. Without it, a
            named model goes to a GPU if there is one, and a loaded one stays where it is.
        framework (`str`, *optional*): Only `"pt"` is accepted.
        use_fast (`bool`, *optional*, defaults to `True`): Has no effect, as in Transformers 5.
        model_kwargs (`dict`, *optional*): More arguments for the model's `from_pretrained`.
        **options: Those of `TranslationPipeline` and `Translator`, and the ones below. Where the
            model is, such as `revision` or `token`, is said as for `Translator.from_pretrained`.
        dtype (`str` or `torch.dtype`, *optional*): The precision in which a named model is loaded.
        use_auth_token (`str` or `bool`, *optional*): An older name for `token`.
    """
    task, arguments = task or "translation", _without_aliases(options)
    if not _TASK.fullmatch(task):
        raise PenaltyBeamError(
            f"The task must be translation or translation_xx_to_yy, not {task!r}. "
            "Use `transformers.pipeline` for the others."
        )
    _check_framework(framework)
    if model is None:
        if task not in _DEFAULT_MODELS:
            raise PenaltyBeamError(f"There is no default model for {task}. Pass `model`.")
        model = _DEFAULT_MODELS[task]
    load = {key: arguments.pop(key) for key in _LOADING if key in arguments} | (model_kwargs or {})
    origin = {key: load[key] for key in loading.HUB_ARGUMENTS if key in load}
    is_named = isinstance(model, str | PathLike)
    if isinstance(model, str | PathLike):
        if isinstance(config, str | PathLike):
            config = AutoConfig.from_pretrained(config, **origin)
        if config is not None:
            load["config"] = config
        dtype, torch_dtype = load.pop("dtype", None), load.pop("torch_dtype", None)
        device = "cpu" if device is None and arguments.get("int8") else device
        model = loading.load_model(model, _available(device), dtype or torch_dtype, **load)
    if tokenizer is None or isinstance(tokenizer, str | PathLike):
        name, remote = str(tokenizer or model.name_or_path), load.get("trust_remote_code")
        tokenizer = loading.load_tokenizer(name, trust_remote_code=remote, **origin)
        # Fetch it with the Hub token, so that a `Translator` finds the profile in the cache.
        with suppress(HubUnreachableError):
            stored_profile(name, **origin)
    if is_named and arguments.get("memory") is None and not arguments.get("plain"):
        arguments["memory"] = stored_memory(str(model.name_or_path), tokenizer, **origin)
    return TranslationPipeline(
        model, tokenizer, task, device=None if is_named else device, **arguments
    )


def _without_aliases(options: Mapping[str, Any]) -> dict[str, Any]:
    return {_ALIASES.get(name, name): value for name, value in options.items()}


def _check_framework(framework: str | None) -> None:
    if framework not in (None, "", "pt"):
        raise PenaltyBeamError(f"Only PyTorch models can be used, not framework={framework!r}.")


def _available(device: loading.Device) -> loading.Device:
    """As in Transformers 4, `device=0` means the CPU if there is no GPU."""
    return -1 if isinstance(device, int) and not torch.accelerator.is_available() else device


class TranslationPipeline:
    """Returns `{"translation_text": ...}` for each text, in the shapes that Transformers 4 had.

    Args:
        model (`PreTrainedModel`): The model that translates.
        tokenizer (`PreTrainedTokenizerBase`): The model's tokenizer.
        task (`str`, *optional*, defaults to `"translation"`): Or `"translation_xx_to_yy"`.
        device (`str`, `int` or `torch.device`, *optional*): Where to move the model.
        framework (`str`, *optional*): Only `"pt"` is accepted.
        **options: Those of `Translator`, the ones below, and any other arguments of `generate`. A
            call can override those from `src_lang` on.
        beams (`int`, *optional*): Without it, the model's `num_beams` if above 1, or else 4.
        src_lang (`str`, *optional*): The language of the texts. Without it, the task's.
            `source_lang` is another name for it, and `target_lang` for the next.
        tgt_lang (`str`, *optional*): The language to translate into. Without it, the task's.
        format (`str`, *optional*): Such as `"html"`. Each text is then a document.
        glossary, memory, scorers, rescorer: As for `Translator`.
        batch_size (`int`, *optional*, defaults to `1`): How many texts of an iterator to read at
            once.
        num_beams (`int`, *optional*): Overrides `beams`.
        num_return_sequences (`int`, *optional*, defaults to `1`): Translations for each text.
        return_tensors (`bool`, *optional*, defaults to `False`): Return token ids instead of text.
        clean_up_tokenization_spaces (`bool`, *optional*, defaults to `False`): Remove spaces before
            punctuation.
        stop_sequence (`str`, *optional*): Its first token ends a translation.
        truncation (`bool` or `str`, *optional*): Has no effect. Nothing is truncated.
        num_workers (`int`, *optional*): Has no effect.
        return_text (`bool`, *optional*): Has no effect.
        generation_config (`GenerationConfig`, *optional*): Arguments for `generate`. The ones below
            override it. Without them, the model's own config applies.
        max_length (`int`, *optional*): The most tokens in a sentence's output.
        max_new_tokens (`int`, *optional*): The same, without any prompt or start token.
        min_length (`int`, *optional*): The fewest tokens in a sentence's output.
        min_new_tokens (`int`, *optional*): The same, without any prompt or start token.
        length_penalty (`float`, *optional*): The power of the length by which scores are divided.
        early_stopping (`bool` or `str`, *optional*): When beam search stops, as for `generate`.
        repetition_penalty (`float`, *optional*): Above 1, makes every repeated token less likely.
        no_repeat_ngram_size (`int`, *optional*): N-grams of this size occur only once.
        bad_words_ids (`list[list[int]]`, *optional*): Token sequences that are never written.
        forced_bos_token_id (`int`, *optional*): The first token, such as a target language's.
        logits_processor (`LogitsProcessorList`, *optional*): More processors for each step.
        do_sample (`bool`, *optional*): Sample with stock `generate`, without our penalties.
        temperature (`float`, *optional*): Divides the logits before sampling.
        top_k (`int`, *optional*): Sample from this many of the likeliest tokens.
        top_p (`float`, *optional*): Sample from the likeliest tokens that add up to this.
    """

    framework = "pt"

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        task: str = "translation",
        *,
        device: loading.Device = None,
        framework: str | None = None,
        **options: Unpack[PipelineOptions],
    ) -> None:
        _check_framework(framework)
        if (device := _available(device)) not in (None, -1):
            model.to(device)
        defaults = _without_aliases(options)
        names = inspect.signature(Translator).parameters
        own = {name: defaults.pop(name) for name in names if name in defaults}
        if (model.generation_config.num_beams or 1) > 1:
            own.setdefault("beams", model.generation_config.num_beams)
        self.model, self.tokenizer, self.task, self.defaults = model, tokenizer, task, defaults
        warm_up(tokenizer)
        self._directions = Directions(model, tokenizer, own)

    @property
    def device(self) -> torch.device:
        """The model's device."""
        return self.model.device

    def __call__(self, inputs: Any, **arguments: Unpack[CallOptions]) -> Any:
        """Translate a string, a list, a dataset or an iterator.

        Args:
            inputs (`str`, `Iterable[str]` or `Dataset`): What to translate.
            **arguments: The options of `TranslationPipeline` from `src_lang` on, for this call only.
                `Translator` describes those that it shares.

        Returns:
            A list for a string or a list. A dataset or an iterator is translated as it is read.
        """
        call = Call.of(self.defaults, arguments)
        translate = partial(self._translate, call=call)
        if isinstance(inputs, str):
            return translate([inputs])[0]
        if isinstance(inputs, Dataset) and not isinstance(inputs, IterableDataset):
            return _DatasetResults(inputs, translate)
        if isinstance(inputs, Mapping | bytes) or not isinstance(inputs, Iterable):
            raise TypeError(f"Only strings can be translated, not {type(inputs).__name__}.")
        if not isinstance(inputs, Sized):
            # An iterator's next text may depend on the last result, so read one batch at a time.
            return (one for some in chunks(inputs, call.batch_size) for one in translate(some))
        return [records[0] if call.count == 1 else records for records in translate(list(inputs))]

    predict = transform = __call__

    def save_pretrained(self, save_directory: StrPath, **options: Unpack[SaveOptions]) -> None:
        """Save the model and the tokenizer.

        Args:
            save_directory (`str` or `os.PathLike`): The folder to write.
            **options: The ones below, and any others of the model's `save_pretrained`.
            max_shard_size (`int` or `str`, *optional*): The size of a weights file, such as `"5GB"`.
            variant (`str`, *optional*): A label in the weights file's name, such as `"fp16"`.
        """
        self.model.save_pretrained(save_directory, **options)
        self.tokenizer.save_pretrained(save_directory)

    def _translate(self, texts: list[str], call: Call) -> list[Records]:
        requested, results = self._languages(call), dict[int, Records]()
        groups = defaultdict[Direction, dict[int, str]](dict)
        with tokenizer_lock(self.tokenizer):
            for place, text in enumerate(texts):
                direction, rest = self._directions.read(text, requested)
                groups[direction][place] = rest
            for direction, group in groups.items():
                found = call.run(self._directions.translator(direction), list(group.values()))
                results.update(zip(group, found, strict=True))
        return [results[place] for place in range(len(texts))]

    def _languages(self, call: Call) -> Languages:
        """The call's languages, or else the task's. `translation` means the config's first task."""
        listed = self._directions.first_task if self.task == "translation" else None
        named = _TASK.fullmatch(listed or self.task)
        forced = self._directions.codes.get(call.generation.get("forced_bos_token_id", -1))
        requested = Languages(None, forced).or_else(call.languages)
        return requested.or_else(Languages(*named.groups())) if named else requested


class _DatasetResults:
    """Lazy results that have a length, for a progress bar, and can be iterated more than once."""

    def __init__(self, dataset: Any, translate: Callable[[list[str]], list[Records]]) -> None:
        self.dataset, self.translate = dataset, translate

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[Records]:
        for texts in chunks((self.dataset[row] for row in range(len(self))), _DATASET_ROWS):
            yield from self.translate(texts)
