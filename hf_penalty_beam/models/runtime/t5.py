"""Read the weights of T5 and mT5 into a `TorchNetwork`."""

from typing import Any

from transformers import PreTrainedConfig, PreTrainedModel

from ..families import t5
from .stack import Attention, Layer, Linear, Norm, Stack, SummedEmbedding
from .torch_network import TorchNetwork

MODEL_TYPES = t5.PLAIN_TYPES


def read(model: PreTrainedModel) -> TorchNetwork:
    config = model.config
    scaled = config.model_type == "t5" and config.scale_decoder_outputs
    return TorchNetwork(
        model,
        encoder=_stack(model.get_encoder(), config, is_decoder=False),
        decoder=_stack(model.get_decoder(), config, is_decoder=True),
        output=Linear.of(model.lm_head),
        output_scale=config.d_model**-0.5 if scaled else 1,
    )


def _stack(module: Any, config: PreTrainedConfig, is_decoder: bool) -> Stack:
    first = module.block[0].layer[0].SelfAttention
    return Stack(
        embed=SummedEmbedding(module.embed_tokens.weight),
        layers=[
            _layer(list(block.layer), config.is_gated_act, is_decoder) for block in module.block
        ],
        heads=config.num_heads,
        scale=1.0,
        norm_first=True,
        final_norm=_norm(module.final_layer_norm),
        position_bias=lambda queries, keys, start: first.compute_bias(queries, keys, None, start),
    )


def _layer(parts: list[Any], is_gated: bool, is_decoder: bool) -> Layer:
    dense = parts[-1].DenseReluDense
    return Layer(
        self_attn=_attention(parts[0].layer_norm, parts[0].SelfAttention),
        cross_attn=_attention(parts[1].layer_norm, parts[1].EncDecAttention)
        if is_decoder
        else None,
        norm=_norm(parts[-1].layer_norm),
        ffn_in=Linear.of(dense.wi_0 if is_gated else dense.wi),
        activation=dense.act,
        ffn_multiplier=Linear.of(dense.wi_1) if is_gated else None,
        ffn_out=Linear.of(dense.wo),
    )


def _attention(norm: Any, module: Any) -> Attention:
    query, key, value, output = map(Linear.of, (module.q, module.k, module.v, module.o))
    return Attention(_norm(norm), query, key, value, output)


def _norm(norm: Any) -> Norm:
    return Norm(norm.weight, None, norm.variance_epsilon)
