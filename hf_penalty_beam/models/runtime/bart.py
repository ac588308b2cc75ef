"""Read the weights of Marian, BART, mBART, M2M100 and NLLB into a `TorchNetwork`."""

from typing import Any, cast

from torch import Tensor, nn
from transformers import PreTrainedModel

from .stack import Attention, Layer, Linear, Norm, Stack, SummedEmbedding
from .torch_network import TorchNetwork

MODEL_TYPES = ("marian", "bart", "mbart", "m2m_100")


def read(model: PreTrainedModel) -> TorchNetwork:
    model_type = model.config.model_type
    bias = None if model_type == "m2m_100" else cast(Tensor, model.final_logits_bias)[0]
    return TorchNetwork(
        model,
        encoder=_stack(model.get_encoder(), model_type, is_decoder=False),
        decoder=_stack(model.get_decoder(), model_type, is_decoder=True),
        output=Linear(model.lm_head.weight, bias),
    )


def _stack(module: Any, model_type: str, is_decoder: bool) -> Stack:
    def embed(ids: Tensor, position: int) -> Tensor:
        x = module.embed_tokens(ids)
        if model_type == "m2m_100":
            return x + module.embed_positions(ids, None, position)
        return module.layernorm_embedding(x + module.embed_positions(ids, position))

    norm_first = model_type in ("mbart", "m2m_100")
    attention = module.layers[0].self_attn
    return Stack(
        embed=_summed_embedding(module) if model_type == "marian" else embed,
        layers=[_layer(layer, is_decoder) for layer in module.layers],
        heads=attention.num_heads,
        scale=attention.scaling,
        norm_first=norm_first,
        final_norm=_norm(module.layer_norm) if norm_first else None,
    )


def _summed_embedding(module: Any) -> SummedEmbedding:
    tables = module.embed_tokens.weight, module.embed_positions.weight
    return SummedEmbedding(*tables, module.embed_scale)


def _layer(layer: Any, is_decoder: bool) -> Layer:
    return Layer(
        self_attn=_attention(layer.self_attn_layer_norm, layer.self_attn),
        cross_attn=_attention(layer.encoder_attn_layer_norm, layer.encoder_attn)
        if is_decoder
        else None,
        norm=_norm(layer.final_layer_norm),
        ffn_in=Linear.of(layer.fc1),
        activation=layer.activation_fn,
        ffn_multiplier=None,
        ffn_out=Linear.of(layer.fc2),
    )


def _attention(norm: nn.LayerNorm, module: Any) -> Attention:
    query, key, value = map(Linear.of, (module.q_proj, module.k_proj, module.v_proj))
    return Attention(_norm(norm), query, key, value, Linear.of(module.out_proj))


def _norm(norm: nn.LayerNorm) -> Norm:
    return Norm(norm.weight, norm.bias, norm.eps)
