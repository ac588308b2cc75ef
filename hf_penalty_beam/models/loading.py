"""Load models and tokenizers, with errors that name the cause."""

import copy
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from safetensors import SafetensorError

from ..utils.deferred import PreTrainedModel, PreTrainedTokenizerBase, torch, transformers
from ..utils.errors import PenaltyBeamError
from ..utils.files import StrPath

DEFAULT_MODEL = "Helsinki-NLP/opus-mt-en-zh"
# These locate a model's files, so they apply to its tokenizer and its profile too.
HUB_ARGUMENTS = (
    "revision",
    "subfolder",
    "token",
    "cache_dir",
    "local_files_only",
    "force_download",
)
Device: TypeAlias = "str | int | torch.device | None"

_LOAD_ERRORS = (OSError, ValueError, TypeError, RuntimeError, AssertionError, SafetensorError)
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"
_DTYPES = ("float32", "float16", "bfloat16", "auto")
_MAX_FLOAT32_PARAMETERS = 1.5e9  # They take 6 GB.


def _load(auto_class: Any, what: str, name: StrPath, **options: Any) -> Any:
    if name == DEFAULT_MODEL and not options.get("force_download"):
        with suppress(*_LOAD_ERRORS):  # This model no longer changes, so a cached copy will do.
            return auto_class.from_pretrained(name, **options | {"local_files_only": True})
    try:
        return auto_class.from_pretrained(str(name), **options)
    except (*_LOAD_ERRORS, ImportError) as error:  # A quantized model needs its library.
        detail = str(error).strip().partition("\n")[0]
        is_missing = isinstance(error, OSError) and not Path(name).is_dir()
        where = ": it is no folder, and the Hub did not supply it" if is_missing else ""
        raise PenaltyBeamError(f"Cannot load the {what} {name}{where} ({detail})") from error


def load_tokenizer(name: StrPath, **options: Any) -> PreTrainedTokenizerBase:
    return _load(transformers.AutoTokenizer, "tokenizer of", name, **options)


def load_model(
    name: StrPath, device: Device = None, dtype: "str | torch.dtype | None" = None, **options: Any
) -> PreTrainedModel:
    """Load onto `device`, or else a GPU if there is one. Torch's random state is left unchanged."""
    dtype = str(dtype).removeprefix("torch.") if dtype else None
    if dtype and dtype not in _DTYPES:
        raise PenaltyBeamError(f"dtype must be float32, float16, bfloat16 or auto, not {dtype!r}.")
    if device is None or device == -1:
        device = "cuda" if device is None and torch.cuda.is_available() else "cpu"
    try:
        target = torch.empty(0, device=int(str(device)) if str(device).isdigit() else device).device
    except (RuntimeError, AssertionError) as error:
        raise PenaltyBeamError(f"Cannot use the device {device!r}: {error}") from error
    config = _config(name, options)
    auto_class = _auto_class(name, config)
    # Given only a .bin, Transformers would fetch the weights again in a thread that delays the exit.
    was_set = _NO_CONVERSION in os.environ
    os.environ.setdefault(_NO_CONVERSION, "1")
    try:
        with torch.random.fork_rng(devices=[]):
            dtype = dtype or suitable_dtype(config, target, options.get("trust_remote_code"))
            options |= {"dtype": getattr(torch, dtype, dtype), "output_loading_info": True}
            model, report = _load(auto_class, "model", name, **options)
    finally:
        if not was_set:
            os.environ.pop(_NO_CONVERSION, None)
    if missing := report["missing_keys"]:
        raise PenaltyBeamError(f"The model {name} lacks weights: {min(missing)}, ...")
    return model if options.get("device_map") else model.to(target)


def _config(name: StrPath, options: dict[str, Any]) -> "transformers.PreTrainedConfig":
    if isinstance(given := options.get("config"), transformers.PreTrainedConfig):
        return given
    hub_options = {key: options[key] for key in HUB_ARGUMENTS if key in options}
    extra = {key: options[key] for key in ("trust_remote_code", "gguf_file") if key in options}
    try:
        return _load(transformers.AutoConfig, "model", given or name, **hub_options, **extra)
    except PenaltyBeamError as error:
        # A PEFT adapter has no config of its own, and names the model that it adapts.
        if isinstance(error.__cause__, ValueError):
            with suppress(*_LOAD_ERRORS):
                if adapter := transformers.utils.find_adapter_config_file(str(name), **hub_options):
                    base = json.loads(Path(adapter).read_bytes())["base_model_name_or_path"]
                    return _load(
                        transformers.AutoConfig, "model", base, token=options.get("token"), **extra
                    )
        raise


def _auto_class(name: StrPath, config: "transformers.PreTrainedConfig") -> Any:
    """The Auto class that loads this model for text generation. Raises if there is none."""
    auto_class: Any
    if config.is_encoder_decoder:
        auto_class = transformers.AutoModelForSeq2SeqLM
        known = transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
    else:
        auto_class = transformers.AutoModelForCausalLM
        known = transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    # Encoders such as BERT have a causal class too, for which their weights were not trained.
    is_encoder_only = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not (
        config.is_encoder_decoder or getattr(config, "is_decoder", False)
    )
    if is_encoder_only or not (
        type(config) in known or auto_class.__name__ in getattr(config, "auto_map", ())
    ):
        raise PenaltyBeamError(
            f"Cannot translate with {name}: it is a {config.model_type} model, which is neither "
            "an encoder-decoder for text nor a causal language model."
        )
    return auto_class


def suitable_dtype(
    config: "transformers.PreTrainedConfig",
    device: "torch.device",
    trust_remote_code: bool | None = None,
) -> str:
    """Float32, the fastest on a CPU, unless the model is large or a GPU can run its stored half type."""
    stored = str(config.dtype or config.get_text_config().dtype).removeprefix("torch.")
    has_bfloat16 = device.type != "cuda" or torch.cuda.is_bf16_supported(including_emulation=False)
    if not has_bfloat16 and config.model_type.startswith("gemma"):
        return "float32"  # Its activations overflow float16.
    half = "bfloat16" if has_bfloat16 else "float16"
    if device.type != "cpu" and stored in ("float16", "bfloat16"):
        return stored if has_bfloat16 else half
    with torch.device("meta"):
        empty = _auto_class(config.name_or_path or "", config).from_config(
            copy.deepcopy(config), trust_remote_code=trust_remote_code
        )
    return half if empty.num_parameters() > _MAX_FLOAT32_PARAMETERS else "float32"


def hub_arguments_of(tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
    """The Hub arguments that a tokenizer was loaded with, as far as its file's path shows them."""
    file = getattr(tokenizer, "vocab_file", None) or getattr(tokenizer, "spm_files", [""])[0]
    folder, root = Path(file).parent, Path(tokenizer.name_or_path)
    if root.is_dir():
        return {"subfolder": str(folder.relative_to(root))} if root in folder.parents else {}
    for snapshot in (folder, *folder.parents):
        if snapshot.parent.name == "snapshots":
            subfolder = "/".join(folder.relative_to(snapshot).parts)
            return {
                "revision": snapshot.name,
                "subfolder": subfolder,
                "cache_dir": snapshot.parents[2],
            }
    return {}


def uncompiled(model: PreTrainedModel) -> PreTrainedModel:
    """The model inside a wrapper from `torch.compile`, whose own `generate` runs that model too."""
    return getattr(model, "_orig_mod", model)


def input_device(model: PreTrainedModel) -> "torch.device":
    """Where inputs go. `model.device` is `meta` if the embeddings are offloaded."""
    devices = (weight.device for weight in model.parameters() if not weight.is_meta)
    return next(devices, torch.device("cpu"))


def identifying_weights(model: PreTrainedModel) -> "Iterator[torch.Tensor]":
    """The weights, read back if offloaded. Compressed layers, which unpack on first use, give their scale."""
    is_quantized = hasattr(model.config, "quantization_config")
    for name, weight in model.named_parameters():
        path, _, own_name = name.rpartition(".")
        is_packed = is_quantized and hasattr(model.get_submodule(path), "weight_scale")
        if is_packed and own_name != "weight_scale":
            continue
        if not weight.is_meta:
            yield weight.detach()
        elif name not in model.all_tied_weights_keys:  # Offloading lists a tied weight twice.
            from accelerate.utils import align_module_device  # Only Accelerate offloads.

            with align_module_device(model.get_submodule(path), "cpu"):
                loaded = model.get_parameter(name).detach()
            yield loaded


@contextmanager
def eval_mode(*models: "torch.nn.Module") -> Iterator[None]:
    """Turn dropout off, and afterwards put each module back in the mode that it was in."""
    training = [module for model in models for module in model.modules() if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True
