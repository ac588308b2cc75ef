"""Read the weights of Llama, and of models with its architecture, into a `TorchNetwork`."""

from typing import Any

from transformers import PreTrainedModel

from .stack import Attention, Layer, Linear, Norm, Rotary, Stack, SummedEmbedding
from .torch_network import TorchNetwork

MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3", "hunyuan_v1_dense")


def read(model: PreTrainedModel) -> TorchNetwork | None:
    """Returns None if attention has a sliding window, or RoPE's frequencies depend on the length.

    `dynamic` RoPE is supported: it changes only past `max_position_embeddings`, which no search reaches.
    """
    body, config = model.get_decoder(), model.config
    rotary = body.rotary_emb
    layer_types = getattr(config, "layer_types", None) or ["sliding_attention"]
    has_window = getattr(config, "sliding_window", None) and "sliding_attention" in layer_types
    if has_window or rotary.rope_type == "longrope":
        return None
    is_hunyuan = config.model_type == "hunyuan_v1_dense"
    decoder = Stack(
        embed=SummedEmbedding(body.embed_tokens.weight),
        layers=[_layer(layer, is_hunyuan) for layer in body.layers[: config.num_hidden_layers]],
        heads=config.num_attention_heads,
        scale=body.layers[0].self_attn.scaling,
        norm_first=True,
        final_norm=_norm(body.norm),
        rotary=Rotary(rotary.original_inv_freq, rotary.attention_scaling, before_norm=is_hunyuan),
    )
    return TorchNetwork(model, None, decoder, Linear.of(model.lm_head))


def _layer(layer: Any, is_hunyuan: bool) -> Layer:
    attn, mlp = layer.self_attn, layer.mlp
    q, k, v, o = map(Linear.of, (attn.q_proj, attn.k_proj, attn.v_proj, attn.o_proj))
    names = ("query_layernorm", "key_layernorm") if is_hunyuan else ("q_norm", "k_norm")
    norms = [_norm(getattr(attn, name)) for name in names if hasattr(attn, name)]
    return Layer(
        self_attn=Attention(_norm(layer.input_layernorm), q, k, v, o, *norms),
        cross_attn=None,
        norm=_norm(layer.post_attention_layernorm),
        ffn_in=Linear.of(mlp.gate_proj),
        activation=mlp.act_fn,
        ffn_multiplier=Linear.of(mlp.up_proj),
        ffn_out=Linear.of(mlp.down_proj),
    )


def _norm(norm: Any) -> Norm:
    return Norm(norm.weight, None, norm.variance_epsilon)
