"""A network that is cached between calls, and rebuilt whenever its model has changed."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from .decoder import Network
from .networks import build_network


class CachedNetwork:
    """Checks the model at each use, since the kernels point into some weights and copy others."""

    def __init__(self, model: PreTrainedModel, int8: bool = False) -> None:
        self.model, self.int8 = model, int8
        self._cached: tuple[_Snapshot, Network] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return CachedNetwork, (self.model, self.int8)

    def current(self) -> Network:
        cached = self._cached
        if cached is None or not cached[0].is_current():
            cached = self._cached = None  # Free the old copies first.
            cached = self._cached = _Snapshot(self.model), build_network(self.model, self.int8)
        return cached[1]


class _Snapshot:
    """Enough of a model's state to notice that the model has changed."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.modules = list(model.modules())
        self.state = self._state()
        # A change through `.data` does not raise a tensor's version, so values are sampled too: one
        # for each token of the output layer, which users edit, and a few of every other weight.
        output: Any = getattr(model.get_output_embeddings(), "weight", None)
        samples = [
            weight.detach()[:, 0]
            if weight is output
            else weight.detach().view(-1)[:: weight.numel() // 3 + 1]
            for weight in model.parameters()
            if type(weight) is nn.Parameter and weight.is_contiguous() and not weight.is_meta
        ]
        # `torch.cat` takes one device, and does not mix 8-bit floats with other types.
        self.samples = [w for w in samples if w.device == samples[0].device and w.itemsize > 1]
        self.values = self._values()

    def is_current(self) -> bool:
        return self._state() == self.state and torch.equal(self._values(), self.values)

    def _values(self) -> Tensor:
        return torch.cat(self.samples) if self.samples else torch.zeros(0)

    def _state(self) -> list[Any]:
        state: list[Any] = [torch.is_autocast_enabled(kind) for kind in ("cpu", "cuda")]
        for module in self.modules:
            attributes = vars(module)
            hooks = len(attributes["_forward_hooks"]) + len(attributes["_forward_pre_hooks"])
            state += attributes["training"], hooks, attributes.get("forward")
            state += attributes["_modules"].values()
            for x in (*attributes["_parameters"].values(), *attributes["_buffers"].values()):
                if x is not None:
                    state += x.data_ptr(), x.is_inference() or x._version
        return state
