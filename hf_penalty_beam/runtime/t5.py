"""T5 and mT5 as lean networks."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .lean import LeanNetwork
from .linear import MakeLinear, Transform, fuse
from .output import OutputLayer
from .stack import Attention, Layer, Stack

MODEL_TYPES = ("t5", "mt5")


def read(model: Any, make: MakeLinear) -> LeanNetwork:
    config = model.config
    scale = (
        config.d_model**-0.5 if config.model_type == "t5" and config.scale_decoder_outputs else 1
    )
    return LeanNetwork(
        encoder=_stack(model.get_encoder(), config, make, decodes=False),
        decoder=_stack(model.get_decoder(), config, make, decodes=True),
        output=OutputLayer(model.lm_head.weight, None, scale),
        dtype=model.lm_head.weight.dtype,
    )


def _stack(module: Any, config: Any, make: MakeLinear, decodes: bool) -> Stack:
    first = module.block[0].layer[0].SelfAttention
    return Stack(
        embed=lambda ids, _: module.embed_tokens(ids),
        layers=[_layer(block.layer, config, make, decodes) for block in module.block],
        heads=config.num_heads,
        scale=1.0,
        norm_first=True,
        final_norm=_norm(module.final_layer_norm),
        position_bias=lambda queries, keys, start: first.compute_bias(queries, keys, None, start),
    )


def _layer(parts: Any, config: Any, make: MakeLinear, decodes: bool) -> Layer:
    own = parts[0].SelfAttention
    common = partial(
        Layer,
        own=Attention(
            _norm(parts[0].layer_norm), fuse(make, own.q, own.k, own.v), fuse(make, own.o)
        ),
        feed_forward_norm=_norm(parts[-1].layer_norm),
        feed_forward=_feed_forward(parts[-1].DenseReluDense, config.is_gated_act, make),
    )
    if not decodes:
        return common()
    cross = parts[1].EncDecAttention
    return common(
        cross=Attention(_norm(parts[1].layer_norm), fuse(make, cross.q), fuse(make, cross.o)),
        project_memory=fuse(make, cross.k, cross.v),
    )


def _feed_forward(dense: Any, gated: bool, make: MakeLinear) -> Transform:
    widen = fuse(make, dense.wi_0, dense.wi_1) if gated else fuse(make, dense.wi)
    narrow, activate = fuse(make, dense.wo), dense.act.forward
    dtype = dense.wo.weight.dtype  # In an fp16 model this layer stays in fp32.

    def feed_forward(x: Tensor) -> Tensor:
        if not gated:
            return narrow(activate(widen(x)).to(dtype))
        gate, value = widen(x).chunk(2, -1)
        return narrow((activate(gate) * value).to(dtype))

    return feed_forward


def _norm(norm: Any) -> Transform:
    weight, eps = norm.weight, norm.variance_epsilon

    def rms_norm(x: Tensor) -> Tensor:
        x = x.float()
        scale = torch.linalg.vecdot(x, x).div_(x.shape[1]).add_(eps).rsqrt_()
        return (x * scale[:, None]).to(weight.dtype).mul_(weight)

    return rms_norm
