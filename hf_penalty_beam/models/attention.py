"""Read the last decoder layer's cross-attention, whatever attention kernel the model uses.

The fast kernels return no weights, and switching one module to the eager kernel drops the padding
mask. So the weights are computed again from the queries and keys, gradients included.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from . import t5

_BART_LIKE = ("marian", "bart", "mbart", "m2m_100", "pegasus", "plbart", "blenderbot", "mvp")


def can_record(model: Any) -> bool:
    return model.config.model_type in _BART_LIKE + t5.MODEL_TYPES


class CrossAttention:
    """Holds the queries and keys of the latest forward pass made inside `recording()`."""

    def __init__(self, model: Any) -> None:
        decoder = model.get_decoder()
        if model.config.model_type in t5.MODEL_TYPES:
            module = decoder.block[-1].layer[1].EncDecAttention
            self.projections: dict[str, nn.Module] = {"queries": module.q, "keys": module.k}
            self.heads, self.scale = module.n_heads, 1.0
        else:
            module = decoder.layers[-1].encoder_attn
            self.projections = {"queries": module.q_proj, "keys": module.k_proj}
            self.heads, self.scale = module.num_heads, module.scaling
        self.seen: dict[str, Tensor] = {}

    @contextmanager
    def recording(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for name, module in self.projections.items():

                def record(_module: nn.Module, _inputs: Any, out: Tensor, name: str = name) -> None:
                    self.seen[name] = out

                hooks.enter_context(module.register_forward_hook(record))
            yield

    def weights(self, source_mask: Tensor) -> Tensor:
        """(rows, target tokens, source tokens), averaged over heads."""
        queries, keys = (
            self.seen[name].float().unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for name in ("queries", "keys")
        )
        logits = queries @ keys.mT * self.scale
        padding = ~source_mask.bool()[:, None, None]
        return logits.masked_fill(padding, torch.finfo(logits.dtype).min).softmax(-1).mean(1)
