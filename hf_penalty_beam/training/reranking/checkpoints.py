"""Find a run's checkpoints, and average their weights."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import safetensors
import torch
from transformers import PreTrainedModel

from ...models.loading import load_model
from ...models.lora import merge_adapter
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ...utils.limits import check_checkpoints

logger = logging.getLogger(__name__)


def checkpoint_folders(run: StrPath) -> list[Path]:
    """Every `checkpoint-N` in a run, oldest first."""
    if not Path(run).is_dir():
        raise PenaltyBeamError(f"{run} is not a folder.")
    named = (path for path in Path(run).iterdir() if re.fullmatch(r"checkpoint-\d+", path.name))
    return sorted(filter(Path.is_dir, named), key=lambda path: int(path.name.partition("-")[2]))


def last_checkpoints(run: StrPath, count: int) -> list[Path]:
    """The last `count` checkpoints that have weights, oldest first. A damaged one is an error."""
    check_checkpoints(count)
    found: list[Path] = []
    for folder in reversed(checkpoint_folders(run)):
        weights = list(folder.glob("*.safetensors"))
        if not weights and not any(folder.glob("pytorch_model*.bin")):
            logger.warning("%s holds no weights, and is passed over.", folder)
            continue
        for file in weights:
            try:
                with safetensors.safe_open(file, "pt"):
                    pass
            except safetensors.SafetensorError as error:
                raise PenaltyBeamError(f"{file} is damaged ({error}). Remove {folder}.") from error
        found.insert(0, folder)
        if len(found) == count:
            return found
    if not found:
        raise PenaltyBeamError(f"{run} has no checkpoint-N folder with weights.")
    logger.info("%s has only %d checkpoint(s); using all.", run, len(found))
    return found


@torch.no_grad()
def average_checkpoints(
    checkpoints: Sequence[Path], device: str | None = None, dtype: str | None = None
) -> PreTrainedModel:
    """A model with the mean of their weights. Two models are in memory at a time."""
    model = merge_adapter(load_model(checkpoints[-1], "cpu", "float32"))
    mean = model.state_dict()
    for count, folder in enumerate(checkpoints[:-1], 2):
        weights = merge_adapter(load_model(folder, "cpu", "auto")).state_dict()
        if {k: v.shape for k, v in weights.items()} != {k: v.shape for k, v in mean.items()}:
            raise PenaltyBeamError(f"{folder} and {checkpoints[-1]} are different models.")
        # Tied weights appear under several names, but must be updated only once.
        for name in {tensor.data_ptr(): name for name, tensor in mean.items()}.values():
            if mean[name].is_floating_point():
                mean[name].lerp_(weights[name].to(mean[name].dtype), 1 / count)
        del weights
    # The mean is in float32. Load it into a model with the requested device and dtype.
    result = merge_adapter(load_model(checkpoints[-1], device, dtype))
    result.load_state_dict(mean)
    return result


def has_checkpoints(name: StrPath) -> bool:
    """Whether `name` is a folder with checkpoints in it."""
    return Path(name).is_dir() and bool(checkpoint_folders(name))


def model_folder(name: StrPath) -> StrPath:
    """`name`, or its last checkpoint if it is a run that has not finished."""
    is_finished = any(Path(name, file).exists() for file in ("config.json", "adapter_config.json"))
    if has_checkpoints(name) and not is_finished:
        return last_checkpoints(name, 1)[0]
    return name
