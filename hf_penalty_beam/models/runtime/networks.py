"""Choose the fastest way to run a model: the C kernels, plain torch, or the model's own `forward`."""

import warnings
from collections.abc import Sequence
from contextlib import suppress

import torch
from torch import nn
from transformers import PreTrainedModel

from ...utils.errors import PenaltyBeamError
from ..loading import uncompiled
from . import bart, llama, t5
from .batches import guard_forks
from .cpu.library import has_avx2, kernels
from .cpu.network import CpuNetwork
from .cpu.weights import DTYPES, fits_kernels
from .decoder import Network
from .general import GeneralNetwork
from .torch_network import TorchNetwork

_READERS = {kind: family.read for family in (bart, llama, t5) for kind in family.MODEL_TYPES}
_STOCK_CODE = ("torch.nn.modules.", "transformers.models.", "transformers.activations")


def build_network(model: PreTrainedModel, int8: bool = False) -> Network:
    """A network for the model's current weights. Build a new one after they change."""
    guard_forks()
    model = uncompiled(model)
    if (network := _read_weights(model)) is None:
        if int8:
            raise PenaltyBeamError(f"int8 needs an unmodified model of type {', '.join(_READERS)}.")
        return GeneralNetwork(model)
    if reason := _why_no_kernels(network):
        if int8:
            raise PenaltyBeamError(f"int8 {reason}.")
        return network
    if int8 and not has_avx2():
        warnings.warn("Without AVX2, int8 would be slower than floats, so it is off.", stacklevel=2)
    cpu_network = CpuNetwork(**vars(network), int8=int8 and has_avx2())
    if cpu_network.int8:
        _ = cpu_network.decoder_layers  # Quantise now, or each worker would make its own copy.
    return cpu_network


def _read_weights(model: PreTrainedModel) -> TorchNetwork | None:
    if (read := _READERS.get(model.config.model_type)) and _is_stock(model):
        with suppress(AttributeError):  # A part was replaced with another kind of module.
            return read(model)
    return None


def _why_no_kernels(network: TorchNetwork) -> str | None:
    if not (network.output.weight.is_cpu and network.output.weight.dtype in DTYPES):
        return "needs float32 or bfloat16 weights on the CPU"
    if kernels() is None:
        return "needs the CPU kernels: install GCC or Clang, then reinstall"
    if not all(fits_kernels(stack) for stack in (network.encoder, network.decoder) if stack):
        return "has no kernels for this model's widths or activation"
    return None


def can_run_in_threads(networks: Sequence[Network], device: torch.device) -> bool:
    """Whether batches may run on several threads."""
    return device.type == "cpu" and bool(networks) and all(one.is_thread_safe for one in networks)


def _is_stock(model: nn.Module) -> bool:
    """Whether the weights alone define the model: no adapter, hook, dropout, quantisation or offloading."""
    modules = list(model.modules())
    # `parameters()` would walk the modules again, which measurably slows a short sentence.
    weights = [w for module in modules for w in module._parameters.values() if w is not None]
    return (
        not weights[0].is_meta
        and not torch.is_autocast_enabled(weights[0].device.type)
        and all(type(w) is nn.Parameter and w.device == weights[0].device for w in weights)
        and all(w.itemsize > 1 for w in weights)
        and all(
            type(module).__module__.startswith(_STOCK_CODE)
            and not module.training
            # Accelerate wraps the model's `forward` only to turn mixed precision on.
            and ("forward" not in vars(module) or "_original_forward" in vars(module))
            and not (module._forward_hooks or module._forward_pre_hooks)
            for module in modules
        )
    )
