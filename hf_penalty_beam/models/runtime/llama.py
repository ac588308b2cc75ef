"""Llama, and the language models of its shape, as lean networks."""

from typing import Any

from .lean import LeanNetwork
from .stack import Attention, Layer, Linear, Norm, Rotary, Stack, SummedEmbedding

MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3", "hunyuan_v1_dense")


def read(model: Any) -> LeanNetwork | None:
    """None if attention has a sliding window, or its frequencies change with the text's length.

    Those of the `dynamic` type change only past `max_position_embeddings`, which no search reaches.
    """
    body, config = model.get_decoder(), model.config
    rotary = body.rotary_emb
    kinds = getattr(config, "layer_types", None) or ["sliding_attention"]
    slides = getattr(config, "sliding_window", None) and "sliding_attention" in kinds
    if slides or rotary.rope_type == "longrope":
        return None
    is_hunyuan = config.model_type == "hunyuan_v1_dense"
    decoder = Stack(
        embed=SummedEmbedding(body.embed_tokens.weight),
        layers=[_layer(layer, is_hunyuan) for layer in body.layers[: config.num_hidden_layers]],
        heads=config.num_attention_heads,
        scale=body.layers[0].self_attn.scaling,
        norm_first=True,
        final_norm=_norm(body.norm),
        rotary=Rotary(rotary.original_inv_freq, rotary.attention_scaling, comes_first=is_hunyuan),
    )
    return LeanNetwork(model, None, decoder, Linear.of(model.lm_head))


def _layer(layer: Any, is_hunyuan: bool) -> Layer:
    own, mlp = layer.self_attn, layer.mlp
    q, k, v, o = map(Linear.of, (own.q_proj, own.k_proj, own.v_proj, own.o_proj))
    names = ("query_layernorm", "key_layernorm") if is_hunyuan else ("q_norm", "k_norm")
    norms = [_norm(getattr(own, name)) for name in names if hasattr(own, name)]
    return Layer(
        own=Attention(_norm(layer.input_layernorm), q, k, v, o, *norms),
        cross=None,
        norm=_norm(layer.post_attention_layernorm),
        widen=Linear.of(mlp.gate_proj),
        activation=mlp.act_fn,
        gated=Linear.of(mlp.up_proj),
        narrow=Linear.of(mlp.down_proj),
    )


def _norm(norm: Any) -> Norm:
    return Norm(norm.weight, None, norm.variance_epsilon)
