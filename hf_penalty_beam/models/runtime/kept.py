"""A network that is kept between calls, and read again whenever its model has changed."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .decoder import Alignment, Decoder, Network
from .networks import read_network


class KeptNetwork:
    """The kernels point into the model's memory and copy some weights, so each batch checks both."""

    def __init__(self, model: Any, int8: bool = False) -> None:
        self.model, self.int8 = model, int8
        self._read: tuple[_Snapshot, Network] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptNetwork, (self.model, self.int8)

    def current(self) -> Network:
        read = self._read
        if read is None or not read[0].is_current():
            read = self._read = None  # Free the old copies first.
            read = self._read = _Snapshot(self.model), read_network(self.model, self.int8)
        return read[1]

    @property
    def heads(self) -> Sequence[tuple[int, int]]:
        return (self._read[1] if self._read else self.current()).heads

    @property
    def is_shareable(self) -> bool:
        return self.current().is_shareable

    def start(
        self,
        ids: Tensor,
        mask: Tensor,
        alignment: Alignment | None,
        exact: int | None,
        encoded: Tensor | None = None,
    ) -> Decoder:
        return self.current().start(ids, mask, alignment, exact, encoded)


class _Snapshot:
    def __init__(self, model: Any) -> None:
        self.modules = list(model.modules())
        self.state = self._state()
        # Torch does not count a change that is made through `.data`, so some values are kept: one
        # for each token of the output layer, which users edit, and a few of every other weight.
        output: Any = getattr(model.get_output_embeddings(), "weight", None)
        samples = [
            w.detach()[:, 0] if w is output else w.detach().view(-1)[:: w.numel() // 3 + 1]
            for w in model.parameters()
            if type(w) is nn.Parameter and w.is_contiguous() and not w.is_meta
        ]
        self.samples = [w for w in samples if w.device == samples[0].device]
        self.values = self._values()

    def is_current(self) -> bool:
        return self._state() == self.state and torch.equal(self._values(), self.values)

    def _values(self) -> Tensor:
        return torch.cat(self.samples) if self.samples else torch.zeros(0)

    def _state(self) -> list[Any]:
        state: list[Any] = [torch.is_autocast_enabled(kind) for kind in ("cpu", "cuda")]
        for module in self.modules:
            own = vars(module)
            hooks = len(own["_forward_hooks"]) + len(own["_forward_pre_hooks"])
            state += own["training"], hooks, own.get("forward"), *own["_modules"].values()
            for x in (*own["_parameters"].values(), *own["_buffers"].values()):
                if x is not None:
                    state += x.data_ptr(), x.is_inference() or x._version
        return state
