"""Choose between a lean step and the general one."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from ..base.errors import PenaltyBeamError
from . import bart, t5
from .batches import guard_forks
from .cpu.library import kernels, suits_kernels
from .cpu.network import CpuNetwork
from .cpu.weights import fits_kernels
from .decoder import Network
from .general import GeneralNetwork

_READERS = {kind: family.read for family in (bart, t5) for kind in family.MODEL_TYPES}
_STOCK_CODE = ("torch.nn.modules.", "transformers.models.", "transformers.activations")


def read_network(model: Any, int8: bool = False) -> Network:
    """The model's weights as they are now. Read them again after they change."""
    guard_forks()
    if model.config.model_type not in _READERS or not _is_stock(model):
        if int8:
            raise PenaltyBeamError(f"int8 needs an unmodified model of type {', '.join(_READERS)}.")
        return GeneralNetwork(model)
    lean = _READERS[model.config.model_type](model)
    on_cpu = suits_kernels(lean.output.weight)
    if on_cpu and fits_kernels(lean.encoder) and fits_kernels(lean.decoder):
        return CpuNetwork(**vars(lean), int8=int8)
    if int8 and kernels() is None:
        raise PenaltyBeamError("int8 needs the CPU kernels: install GCC or Clang, then reinstall.")
    if int8 and on_cpu:
        raise PenaltyBeamError("int8 has no kernels for this model's widths or activation.")
    if int8:
        raise PenaltyBeamError("int8 needs float32 weights on the CPU.")
    return lean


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
