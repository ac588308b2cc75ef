"""Load models and tokenizers, with errors that name the cause."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from ..base.errors import PenaltyBeamError
from ..base.files import Location

DEFAULT_MODEL = "Helsinki-NLP/opus-mt-en-zh"
# These say where a model's files are, so its tokenizer and its profile take them too.
HUB_ARGUMENTS = (
    "revision",
    "subfolder",
    "token",
    "cache_dir",
    "local_files_only",
    "force_download",
)
Device = str | int | torch.device | None

_FAULTS = (OSError, ValueError, TypeError, RuntimeError, AssertionError, SafetensorError)
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


def _load(kind: Any, what: str, name: Location, **options: Any) -> Any:
    if name == DEFAULT_MODEL and not options.get("force_download"):
        with suppress(*_FAULTS):  # It is finished, so a cached copy needs no word from the Hub.
            return kind.from_pretrained(name, **options | {"local_files_only": True})
    try:
        return kind.from_pretrained(str(name), **options)
    except _FAULTS as error:
        detail = str(error).strip().partition("\n")[0]
        where = "" if Path(name).is_dir() else ": it is no folder, and the Hub did not supply it"
        raise PenaltyBeamError(f"Cannot load the {what} {name}{where} ({detail})") from error


def load_tokenizer(name: Location, **options: Any) -> Any:
    return _load(AutoTokenizer, "tokenizer of", name, **options)


def load_model(
    name: Location, device: Device = None, dtype: Any = "float32", **options: Any
) -> Any:
    """On a GPU if there is one and no `device` is named. Torch's random state is left alone."""
    dtype = str(dtype or "float32").removeprefix("torch.")
    if dtype not in ("float32", "float16", "bfloat16", "auto"):
        raise PenaltyBeamError(f"dtype must be float32, float16, bfloat16 or auto, not {dtype!r}.")
    if device is None or device == -1:
        device = "cuda" if device is None and torch.cuda.is_available() else "cpu"
    try:
        place = torch.empty(0, device=int(str(device)) if str(device).isdigit() else device).device
    except (RuntimeError, AssertionError) as error:
        raise PenaltyBeamError(f"Cannot use the device {device!r}: {error}") from error
    # Given only a .bin, Transformers would fetch the weights again in a thread that delays the exit.
    was_set = _NO_CONVERSION in os.environ
    os.environ.setdefault(_NO_CONVERSION, "1")
    try:
        with torch.random.fork_rng(devices=[]):
            options |= {"dtype": getattr(torch, dtype, dtype), "output_loading_info": True}
            model, report = _load(AutoModelForSeq2SeqLM, "model", name, **options)
    finally:
        if not was_set:
            os.environ.pop(_NO_CONVERSION, None)
    if missing := report["missing_keys"]:
        raise PenaltyBeamError(f"The model {name} lacks weights: {min(missing)}, ...")
    return model if options.get("device_map") else model.to(place)


def origin_of(tokenizer: Any) -> dict[str, Any]:
    """The Hub arguments that a tokenizer was loaded with, as far as the path of its file shows."""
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


@contextmanager
def evaluating(*models: torch.nn.Module) -> Iterator[None]:
    """Turn dropout off, and afterwards put each module back in the mode that it was in."""
    training = [module for model in models for module in model.modules() if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True
