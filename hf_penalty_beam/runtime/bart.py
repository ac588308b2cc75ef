"""Marian, BART, mBART, M2M100 and NLLB as lean networks."""

from functools import partial
from typing import Any

from torch import Tensor, nn

from .lean import LeanNetwork
from .linear import MakeLinear, Transform, fuse
from .output import OutputLayer
from .stack import Attention, Layer, Stack

MODEL_TYPES = ("marian", "bart", "mbart", "m2m_100")


def read(model: Any, make: MakeLinear) -> LeanNetwork:
    kind = model.config.model_type
    bias = None if kind == "m2m_100" else model.final_logits_bias[0]
    return LeanNetwork(
        encoder=_stack(model.get_encoder(), kind, make, decodes=False),
        decoder=_stack(model.get_decoder(), kind, make, decodes=True),
        output=OutputLayer(model.lm_head.weight, bias if bias is not None and bias.any() else None),
        dtype=model.dtype,
    )


def _stack(module: Any, kind: str, make: MakeLinear, decodes: bool) -> Stack:
    def embed(ids: Tensor, position: int) -> Tensor:
        x = module.embed_tokens(ids)
        if kind == "marian":
            return x * module.embed_scale + module.embed_positions(ids.shape, position)
        if kind == "m2m_100":
            return x + module.embed_positions(ids, None, position)
        return module.layernorm_embedding(x + module.embed_positions(ids, position))

    norm_first = kind in ("mbart", "m2m_100")
    attention = module.layers[0].self_attn
    return Stack(
        embed=embed,
        layers=[_layer(layer, make, decodes) for layer in module.layers],
        heads=attention.num_heads,
        scale=attention.scaling,
        norm_first=norm_first,
        final_norm=_norm(module.layer_norm) if norm_first else None,
    )


def _layer(layer: Any, make: MakeLinear, decodes: bool) -> Layer:
    widen, narrow = fuse(make, layer.fc1), fuse(make, layer.fc2)
    activate, own = layer.activation_fn.forward, layer.self_attn
    common = partial(
        Layer,
        own=Attention(
            norm=_norm(layer.self_attn_layer_norm),
            project=fuse(make, own.q_proj, own.k_proj, own.v_proj),
            output=fuse(make, own.out_proj),
        ),
        feed_forward_norm=_norm(layer.final_layer_norm),
        feed_forward=lambda x: narrow(activate(widen(x))),
    )
    if not decodes:
        return common()
    cross = layer.encoder_attn
    return common(
        cross=Attention(
            norm=_norm(layer.encoder_attn_layer_norm),
            project=fuse(make, cross.q_proj),
            output=fuse(make, cross.out_proj),
        ),
        project_memory=fuse(make, cross.k_proj, cross.v_proj),
    )


def _norm(norm: nn.LayerNorm) -> Transform:
    shape, weight, bias, eps = norm.normalized_shape, norm.weight, norm.bias, norm.eps
    return lambda x: nn.functional.layer_norm(x, shape, weight, bias, eps)
