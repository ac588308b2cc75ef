"""T5 and mT5 as lean networks."""

from typing import Any

from ..families import t5
from .lean import LeanNetwork
from .stack import Attention, Layer, Linear, Norm, Stack, SummedEmbedding

MODEL_TYPES = t5.PLAIN_TYPES


def read(model: Any) -> LeanNetwork:
    config = model.config
    scaled = config.model_type == "t5" and config.scale_decoder_outputs
    return LeanNetwork(
        model,
        encoder=_stack(model.get_encoder(), config, decodes=False),
        decoder=_stack(model.get_decoder(), config, decodes=True),
        output=Linear.of(model.lm_head),
        output_scale=config.d_model**-0.5 if scaled else 1,
    )


def _stack(module: Any, config: Any, decodes: bool) -> Stack:
    first = module.block[0].layer[0].SelfAttention
    return Stack(
        embed=SummedEmbedding(module.embed_tokens.weight),
        layers=[_layer(list(block.layer), config.is_gated_act, decodes) for block in module.block],
        heads=config.num_heads,
        scale=1.0,
        norm_first=True,
        final_norm=_norm(module.final_layer_norm),
        position_bias=lambda queries, keys, start: first.compute_bias(queries, keys, None, start),
    )


def _layer(parts: list[Any], gated: bool, decodes: bool) -> Layer:
    dense = parts[-1].DenseReluDense
    return Layer(
        own=_attention(parts[0].layer_norm, parts[0].SelfAttention),
        cross=_attention(parts[1].layer_norm, parts[1].EncDecAttention) if decodes else None,
        norm=_norm(parts[-1].layer_norm),
        widen=Linear.of(dense.wi_0 if gated else dense.wi),
        activation=dense.act,
        gated=Linear.of(dense.wi_1) if gated else None,
        narrow=Linear.of(dense.wo),
    )


def _attention(norm: Any, module: Any) -> Attention:
    query, key, value, output = map(Linear.of, (module.q, module.k, module.v, module.o))
    return Attention(_norm(norm), query, key, value, output)


def _norm(norm: Any) -> Norm:
    return Norm(norm.weight, None, norm.variance_epsilon)
