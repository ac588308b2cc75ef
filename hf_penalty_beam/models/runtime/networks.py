"""Choose between a lean step and the general one."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from ...utils.errors import PenaltyBeamError
from . import bart, llama, t5
from .batches import guard_forks
from .cpu.library import has_avx2, kernels
from .cpu.network import CpuNetwork
from .cpu.weights import DTYPES, fits_kernels
from .decoder import Network
from .general import GeneralNetwork
from .lean import LeanNetwork

_READERS = {kind: family.read for family in (bart, llama, t5) for kind in family.MODEL_TYPES}
_STOCK_CODE = ("torch.nn.modules.", "transformers.models.", "transformers.activations")


def read_network(model: Any, int8: bool = False) -> Network:
    """The model's weights as they are now. Read them again after they change."""
    guard_forks()
    read = _READERS.get(model.config.model_type)
    if (lean := read(model) if read and _is_stock(model) else None) is None:
        if int8:
            raise PenaltyBeamError(f"int8 needs an unmodified model of type {', '.join(_READERS)}.")
        return GeneralNetwork(model)
    if lack := _lack_for_kernels(lean):
        if int8:
            raise PenaltyBeamError(f"int8 {lack}.")
        return lean
    if int8 and not has_avx2():
        warnings.warn("Without AVX2, int8 would be slower than floats, so it is off.", stacklevel=2)
    network = CpuNetwork(**vars(lean), int8=int8 and has_avx2())
    if network.int8:
        _ = network.decoder_layers  # Or else each worker would make its own copy.
    return network


def _lack_for_kernels(lean: LeanNetwork) -> str | None:
    if not (lean.output.weight.is_cpu and lean.output.weight.dtype in DTYPES):
        return "needs float32 or bfloat16 weights on the CPU"
    if kernels() is None:
        return "needs the CPU kernels: install GCC or Clang, then reinstall"
    if not all(fits_kernels(stack) for stack in (lean.encoder, lean.decoder) if stack):
        return "has no kernels for this model's widths or activation"
    return None


def suits_workers(networks: Sequence[Network], device: torch.device) -> bool:
    """Whether batches may run on several threads."""
    return device.type == "cpu" and bool(networks) and all(one.is_shareable for one in networks)


def _is_stock(model: nn.Module) -> bool:
    """Whether the weights tell all: no adapter, hook, dropout, quantisation or offloading."""
    modules = list(model.modules())
    # `parameters()` would walk the modules again, which a short sentence notices.
    weights = [w for module in modules for w in module._parameters.values() if w is not None]
    return (
        not torch.is_autocast_enabled(weights[0].device.type)
        and all(type(w) is nn.Parameter and w.device == weights[0].device for w in weights)
        and all(
            type(module).__module__.startswith(_STOCK_CODE)
            and not module.training
            # Accelerate wraps the model's `forward` only to turn mixed precision on.
            and ("forward" not in vars(module) or "_original_forward" in vars(module))
            and not (module._forward_hooks or module._forward_pre_hooks)
            for module in modules
        )
    )
