"""The types of `**options`, so that an editor completes them. `Translator` describes each key."""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict

from ..generation.glossary.terms import GlossaryLike
from ..generation.profile.settings import ProfileLike
from ..generation.scorers.source import Scorer
from ..models.template import Prompt
from ..utils.deferred import PreTrainedModel, torch, transformers
from ..utils.files import StrPath
from .memory.memory import MemoryLike
from .rescoring import Rescorer


class CommonOptions(TypedDict, total=False):
    """What every function that makes or varies a `Translator` passes on unchanged."""

    source_lang: str | None
    target_lang: str | None
    prompt: Prompt | None
    instructions: str | None
    beams: int
    batch_tokens: int | None
    generation: dict[str, Any] | None
    scorers: Sequence[Scorer]
    glossary: GlossaryLike
    memory: MemoryLike
    keep: Sequence[str]


class SettingOptions(CommonOptions, total=False):
    """The keyword-only arguments of `Translator.variant`."""

    plain: bool
    rescorer: Rescorer | None


class TranslatorOptions(SettingOptions, total=False):
    """All the keyword-only arguments of `Translator`."""

    int8: bool
    ensemble: Sequence[PreTrainedModel]


class VariantOptions(SettingOptions, total=False):
    """All the arguments of `Translator.variant`."""

    profile: ProfileLike


class StreamOptions(VariantOptions, total=False):
    """The keyword-only arguments of `Translator.stream`."""

    format: str | None
    alternatives: int
    explain: bool
    pause: Callable[[], None] | None


class LoadingOptions(TypedDict, total=False):
    """The arguments of Transformers' `from_pretrained` that say where a model is and how to load it."""

    revision: str | None
    subfolder: str
    token: str | bool | None
    cache_dir: StrPath | None
    local_files_only: bool
    force_download: bool
    trust_remote_code: bool | None
    device_map: "str | int | torch.device | dict[str, Any] | None"
    torch_dtype: "str | torch.dtype | None"


class PretrainedOptions(TranslatorOptions, LoadingOptions, total=False):
    """The `**options` of `Translator.from_pretrained`."""

    config: "transformers.PreTrainedConfig | StrPath | None"
    attn_implementation: str | None
    quantization_config: Any
    gguf_file: str | None
    use_safetensors: bool | None
    variant: str | None
    max_memory: dict[int | str, int | str] | None
    offload_folder: StrPath | None
