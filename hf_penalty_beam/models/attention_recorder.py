"""Read attention weights out of a model's own `forward`, whatever its architecture.

Eager attention returns its weights. Torch's fused attention does not, so they are computed again
from the queries and keys that it is given, gradients included.
"""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from functools import partial
from threading import get_ident
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedModel

Heads = Sequence[tuple[int, int]]  # Pairs of a decoder layer and a head in it.
_CROSS_ATTENTION = ("encoder_attn", "EncDecAttention", "cross_attn")


def attention_modules(model: PreTrainedModel) -> dict[int, nn.Module]:
    """By decoder layer, the module that attends to the source, if its weights can be read.

    That is cross-attention, or a language model's self-attention. Linear attention has no weights.
    """
    found = {}
    for name, module in model.named_modules():
        if model.config.is_encoder_decoder:
            reads_source = name.endswith(_CROSS_ATTENTION)
        else:
            reads_source = type(module).__name__.endswith("Attention")
        # A vision tower's layers have no index, since they have no cache.
        if reads_source and isinstance(layer := getattr(module, "layer_idx", None), int):
            found[layer] = module
    is_readable = model.config.get_text_config()._attn_implementation in ("sdpa", "eager", None)
    return found if is_readable else {}


def attention_heads(model: PreTrainedModel) -> list[tuple[int, int]]:
    """The layer and number of each head of the `attention_modules`."""
    default_count = getattr(model.config.get_text_config(), "num_attention_heads", 0)
    return [
        (layer, head)
        for layer, module in sorted(attention_modules(model).items())
        for head in range(getattr(module, "num_heads", default_count))
    ]


class AttentionRecorder(TorchFunctionMode):
    """After a forward pass inside `with`, `weights[layer]` is (rows, heads, queries, keys).

    A layer with a sliding window may have only the latest keys. Other threads are not recorded.
    """

    def __init__(self, model: PreTrainedModel, layers: Collection[int] | None = None) -> None:
        super().__init__()
        modules = attention_modules(model)
        self.modules = {n: modules[n] for n in modules if layers is None or n in layers}
        self.weights: dict[int, Tensor] = {}
        self.sdpa_weights: Tensor | None = None

    def __enter__(self) -> "AttentionRecorder":
        self.hooks, self.thread, self.weights = ExitStack(), get_ident(), {}
        for layer, module in self.modules.items():
            end = partial(self._after_module, layer)
            self.hooks.enter_context(module.register_forward_pre_hook(self._before_module))
            self.hooks.enter_context(module.register_forward_hook(end, always_call=True))
        return self

    def __exit__(self, *_: object) -> None:
        self.hooks.close()

    def _before_module(self, *_: Any) -> None:
        # The mode slows every torch call, so it is active only inside these modules.
        if get_ident() == self.thread:
            self.sdpa_weights = None
            super().__enter__()

    def _after_module(self, layer: int, _module: nn.Module, _inputs: Any, output: Any) -> None:
        if get_ident() != self.thread:
            return
        super().__exit__(None, None, None)
        eager = output[-1] if isinstance(output, tuple) else None
        weights = eager if self.sdpa_weights is None else self.sdpa_weights
        if isinstance(weights, Tensor) and weights.ndim == 4:
            # With one query, Transformers may pass the heads that share a key as several queries.
            queries = output[0].shape[1]
            self.weights[layer] = weights.float().reshape(
                len(weights), -1, queries, weights.shape[3]
            )

    def __torch_function__(
        self, function: Callable[..., Any], _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is scaled_dot_product_attention:
            # Gradient checkpointing reruns the layer without this mode, so save these tensors here.
            with torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda saved: saved):
                self.sdpa_weights = _attention_weights(*args, **kwargs or {})
        return function(*args, **kwargs or {})


def _attention_weights(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    key = key.repeat_interleave(query.shape[1] // key.shape[1], 1) if enable_gqa else key
    logits = query.float() @ key.float().mT * (scale or 1 / math.sqrt(query.shape[-1]))
    if is_causal:
        attn_mask = logits.new_ones(logits.shape[2:], dtype=torch.bool).tril()
    if attn_mask is None:
        return logits.softmax(-1)
    if attn_mask.dtype == torch.bool:
        return logits.masked_fill(~attn_mask, torch.finfo(logits.dtype).min).softmax(-1)
    return (logits + attn_mask).softmax(-1)
