"""Load models and tokenizers, with errors that name the cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from ..base.errors import PenaltyBeamError
from ..base.files import Location

DEFAULT_MODEL = "Helsinki-NLP/opus-mt-en-zh"


@contextmanager
def _explaining(what: str, name: Location) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, RuntimeError, AssertionError, SafetensorError) as error:
        detail = str(error).strip().partition("\n")[0]
        where = "" if Path(name).is_dir() else ": it is no folder, and the Hub did not supply it"
        raise PenaltyBeamError(f"Cannot load the {what} {name}{where} ({detail})") from error


def load_tokenizer(name: Location) -> Any:
    with _explaining("tokenizer of", name):
        return AutoTokenizer.from_pretrained(str(name))


def load_model(name: Location, device: str | None = None, dtype: str = "float32") -> Any:
    """On a GPU if there is one and no `device` is named. Torch's random state is left alone."""
    if dtype not in ("float32", "float16", "bfloat16"):
        raise PenaltyBeamError(f"dtype must be float32, float16 or bfloat16, not {dtype!r}.")
    try:
        place = torch.empty(0, device=device or ("cuda" if torch.cuda.is_available() else "cpu"))
    except (RuntimeError, AssertionError) as error:
        raise PenaltyBeamError(f"Cannot use the device {device!r}: {error}") from error
    with _explaining("model", name), torch.random.fork_rng(devices=[]):
        model, report = AutoModelForSeq2SeqLM.from_pretrained(
            str(name), dtype=getattr(torch, dtype), output_loading_info=True
        )
    if report["missing_keys"]:
        raise PenaltyBeamError(
            f"The model {name} lacks weights: {min(report['missing_keys'])}, ..."
        )
    return model.to(place.device)


@contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    """Turn dropout off, and afterwards put each module back in the mode that it was in."""
    training = [module for module in model.modules() if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True
