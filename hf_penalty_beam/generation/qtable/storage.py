"""A Q-table's tensors on disk, in every format that a release has written."""

from collections.abc import Sequence
from typing import Any

import safetensors

from ...utils.deferred import Tensor, functional, torch
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath, atomic_replace
from .states import StateKind, state

FORMAT_VERSION = "3"
# Earlier formats had one matrix for each kind, under these name prefixes, with a row for every token.
_EARLIER_FORMATS = {
    "1": {"": StateKind.PREVIOUS},
    "2": {"": StateKind.PREVIOUS, "source_": StateKind.SOURCE},
}
TENSOR_NAMES = ("states", "starts", "actions", "values")


def write_table(path: StrPath, tensors: Sequence[Tensor], vocabulary: str) -> None:
    import safetensors.torch

    metadata = {"format_version": FORMAT_VERSION, "vocabulary": vocabulary}
    with atomic_replace(path) as file:
        file.write_bytes(
            safetensors.torch.save(dict(zip(TENSOR_NAMES, tensors, strict=True)), metadata)
        )


def read_table(path: StrPath) -> tuple[Tensor, Tensor, Tensor, Tensor, str]:
    """States, starts, actions, values, and the vocabulary's fingerprint."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            version = metadata.get("format_version")
            if version == FORMAT_VERSION:
                matrices = [[file.get_tensor(name) for name in TENSOR_NAMES]]
            elif version in _EARLIER_FORMATS:
                matrices = _earlier_matrices(file, _EARLIER_FORMATS[version])
            else:
                raise PenaltyBeamError(f"{path} is not a Q-table that this release can read.")
    except safetensors.SafetensorError as error:
        raise PenaltyBeamError(f"{path} is not a whole Q-table: {error}") from error
    if not all(is_consistent(*matrix) for matrix in matrices):
        raise PenaltyBeamError(f"{path} is damaged: its entries do not fit together.")
    states, _, actions, values = map(torch.cat, zip(*matrices, strict=True))
    sizes = torch.cat([starts.diff() for _, starts, _, _ in matrices])
    starts = functional.pad(sizes[sizes > 0].cumsum(0), (1, 0))
    return states[sizes > 0], starts, actions, values, metadata.get("vocabulary", "")


def _earlier_matrices(file: Any, kinds: dict[str, StateKind]) -> list[list[Tensor]]:
    matrices, names = [], file.keys()
    for prefix, kind in kinds.items():
        if not prefix or any(name.startswith(prefix) for name in names):
            starts, actions, values = (file.get_tensor(prefix + name) for name in TENSOR_NAMES[1:])
            states = state(kind, torch.arange(max(0, starts.numel() - 1)))
            matrices.append([states, starts, actions, values])
    return matrices


def is_consistent(states: Tensor, starts: Tensor, actions: Tensor, values: Tensor) -> bool:
    return bool(
        [tensor.dtype for tensor in (states, starts, actions, values)]
        == [torch.int64, torch.int64, torch.int32, torch.float32]
        and states.ndim == starts.ndim == actions.ndim == values.ndim == 1
        and len(starts) == len(states) + 1
        and starts[0] == 0
        and starts[-1] == len(actions) == len(values)
        and (starts.diff() >= 0).all()
        and (states.diff() > 0).all()
        and (actions >= 0).all()
        and values.isfinite().all()
    )
