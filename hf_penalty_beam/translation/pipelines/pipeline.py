"""The translation pipeline of Transformers 4, over `Translator`."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import suppress
from functools import partial
from os import PathLike
from typing import Any

import torch
from torch.utils.data import Dataset, IterableDataset
from transformers import AutoConfig

from ...generation.profile.settings import stored_profile
from ...generation.profile.storage import Unreachable
from ...models import loading
from ...models.families.family import Languages
from ...text.chunks import chunks
from ...utils.errors import PenaltyBeamError
from ...utils.files import Location
from ..memory.stored import stored_memory
from ..sharing import lock_of, settle
from ..translator import Translator
from .calls import Call, Records
from .directions import Direction, Directions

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
    model: Any = None,
    config: Any = None,
    tokenizer: Any = None,
    *,
    device: loading.Device = None,
    framework: str | None = None,
    use_fast: bool = True,
    model_kwargs: dict[str, Any] | None = None,
    **options: Any,
) -> "TranslationPipeline":
    """What `transformers.pipeline("translation")` was before Transformers 5, with our search.

    `model` and `tokenizer` are names or objects. `options` are those of `from_pretrained`, those of
    `Translator`, such as `glossary`, and defaults for every call.
    """
    task, options = task or "translation", {_ALIASES.get(k, k): v for k, v in options.items()}
    if not _TASK.fullmatch(task):
        raise PenaltyBeamError(
            f"The task must be translation or translation_xx_to_yy, not {task!r}. "
            "Use `transformers.pipeline` for the others."
        )
    _check_framework(framework)
    if model is None and (model := _DEFAULT_MODELS.get(task)) is None:
        raise PenaltyBeamError(f"There is no default model for {task}. Pass `model`.")
    load = {key: options.pop(key) for key in _LOADING if key in options} | (model_kwargs or {})
    origin = {key: load[key] for key in loading.HUB_ARGUMENTS if key in load}
    is_named = isinstance(model, str | PathLike)
    if is_named:
        if isinstance(config, str | PathLike):
            config = AutoConfig.from_pretrained(config, **origin)
        load |= {} if config is None else {"config": config}
        dtype = load.pop("dtype", None), load.pop("torch_dtype", None)
        device = "cpu" if device is None and options.get("int8") else device
        model = loading.load_model(model, _available(device), dtype[0] or dtype[1], **load)
    if tokenizer is None or isinstance(tokenizer, str | PathLike):
        name, remote = tokenizer or model.name_or_path, load.get("trust_remote_code")
        tokenizer = loading.load_tokenizer(name, trust_remote_code=remote, **origin)
        with suppress(Unreachable):  # With the token. A `Translator` then finds it in the cache.
            stored_profile(name, **origin)
    if is_named and options.get("memory") is None and not options.get("plain"):
        options["memory"] = stored_memory(model.name_or_path, tokenizer, **origin)
    return TranslationPipeline(
        model, tokenizer, task, device=None if is_named else device, **options
    )


def _check_framework(framework: str | None) -> None:
    if framework not in (None, "", "pt"):
        raise PenaltyBeamError(f"Only PyTorch models can be used, not framework={framework!r}.")


def _available(device: loading.Device) -> loading.Device:
    """Programs say `device=0`, and ran on the CPU where there was no GPU."""
    return -1 if isinstance(device, int) and not torch.accelerator.is_available() else device


class TranslationPipeline:
    """Gives `{"translation_text": ...}` for each text, in the shapes that Transformers 4 had."""

    framework = "pt"

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        task: str = "translation",
        *,
        device: loading.Device = None,
        framework: str | None = None,
        **options: Any,
    ) -> None:
        _check_framework(framework)
        if (device := _available(device)) not in (None, -1):
            model.to(device)
        options = {_ALIASES.get(name, name): value for name, value in options.items()}
        names = inspect.signature(Translator).parameters
        own = {name: options.pop(name) for name in names if name in options}
        if (model.generation_config.num_beams or 1) > 1:
            own.setdefault("beams", model.generation_config.num_beams)
        self.model, self.tokenizer, self.task, self.defaults = model, tokenizer, task, options
        settle(tokenizer)
        self._directions = Directions(model, tokenizer, own)

    @property
    def device(self) -> torch.device:
        return self.model.device

    def __call__(self, inputs: Any, **arguments: Any) -> Any:
        """A list for a string or a list. A dataset or an iterator is translated as it is read."""
        call = Call.of(self.defaults, arguments)
        translate = partial(self._translate, call=call)
        if isinstance(inputs, str):
            return translate([inputs])[0]
        if isinstance(inputs, Dataset) and not isinstance(inputs, IterableDataset):
            return _DatasetResults(inputs, translate)
        if isinstance(inputs, Mapping | bytes) or not isinstance(inputs, Iterable):
            raise TypeError(f"Only strings can be translated, not {type(inputs).__name__}.")
        if not isinstance(inputs, Sized):
            # Its next text may depend on our last answer, so we read no further than we are told.
            return (one for some in chunks(inputs, call.batch_size) for one in translate(some))
        return [records[0] if call.count == 1 else records for records in translate(list(inputs))]

    predict = transform = __call__

    def save_pretrained(self, save_directory: Location, **options: Any) -> None:
        self.model.save_pretrained(save_directory, **options)
        self.tokenizer.save_pretrained(save_directory)

    def _translate(self, texts: list[str], call: Call) -> list[Records]:
        asked, results = self._languages(call), dict[int, Records]()
        groups = defaultdict[Direction, dict[int, str]](dict)
        with lock_of(self.tokenizer):
            for place, text in enumerate(texts):
                direction, rest = self._directions.read(text, asked)
                groups[direction][place] = rest
            for direction, group in groups.items():
                found = call.run(self._directions.translator(direction), list(group.values()))
                results.update(zip(group, found, strict=True))
        return [results[place] for place in range(len(texts))]

    def _languages(self, call: Call) -> Languages:
        """The call's, or else the task's. Plain `translation` is the model's first listed task."""
        listed = self._directions.first_task if self.task == "translation" else None
        named = _TASK.fullmatch(listed or self.task)
        forced = self._directions.codes.get(call.generation.get("forced_bos_token_id", -1))
        asked = Languages(None, forced).or_else(call.languages)
        return asked.or_else(Languages(*named.groups())) if named else asked


class _DatasetResults:
    """They have a length, for a progress bar, and can be read more than once."""

    def __init__(self, dataset: Any, translate: Callable[[list[str]], list[Records]]) -> None:
        self.dataset, self.translate = dataset, translate

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[Records]:
        for texts in chunks((self.dataset[row] for row in range(len(self))), _DATASET_ROWS):
            yield from self.translate(texts)
