"""Each kind of decoder for language models, against the stock model's pass over the whole text."""

import copy

import numpy as np
import pytest
import torch
import transformers as hf

from hf_penalty_beam.models.attention_recorder import attention_modules
from hf_penalty_beam.models.runtime import llama
from hf_penalty_beam.models.runtime.cpu.library import has_avx2, kernels
from hf_penalty_beam.models.runtime.cpu.network import CpuNetwork
from hf_penalty_beam.models.runtime.decoder import AttentionRequest, Survivors
from hf_penalty_beam.models.runtime.general import GeneralNetwork
from hf_penalty_beam.models.runtime.networks import build_network
from hf_penalty_beam.models.runtime.prefixes import PrefixTree

SHAPE = {
    "vocab_size": 50, "hidden_size": 48, "intermediate_size": 80, "num_hidden_layers": 2,
    "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16, "initializer_range": 0.15,
    "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1,
}  # fmt: skip
EXTRAS = {
    "gemma3_text": {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]},
    "qwen3_5_text": {
        "layer_types": ["linear_attention", "full_attention"], "linear_key_head_dim": 8,
        "linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 2,
    },
}  # fmt: skip
CLOSE = {"atol": 2e-4, "rtol": 2e-4}


def language_model(kind, attention="sdpa", **changes):
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(kind, **SHAPE | EXTRAS.get(kind, {}) | changes)
    model = hf.AutoModelForCausalLM.from_config(config, attn_implementation=attention).eval()
    for weight in model.parameters():  # Biases begin at 0, and norms at 1.
        weight.data += 0.2 * torch.randn_like(weight) * (weight.ndim == 1)
    return model


@torch.no_grad()
def check_steps(network, stock, steps=6, close=CLOSE):
    """Prompts begin alike and are padded on either side. Beams are shuffled, given up and dropped."""
    ids, mask = torch.randint(2, 50, (5, 9)), torch.ones(5, 9, dtype=torch.long)
    ids[:4, :3] = ids[2, 3:6] = torch.tensor([7, 8, 9])
    mask[1, 6:] = mask[2, :3] = mask[4, 1:] = 0
    layers = list(attention_modules(stock))
    heads, columns = [(layers[0], 1), (layers[-1], 2), (layers[-1], 3)], ids % 5 > 0
    decoder = network.start(ids, mask, AttentionRequest(heads, columns), None)
    places = [row.nonzero()[:, 0] for row in mask]
    texts = [[row[some].tolist()] for row, some in zip(ids, places, strict=True)]
    live = torch.ones(5, 1, dtype=torch.bool)
    for step in range(steps):
        tokens = torch.tensor([[text[-1] if step else 0 for text in some] for some in texts])
        logits, attention, *_ = decoder.step(tokens)
        for row, beam in live.nonzero().tolist() if step in (0, 3, steps - 1) else ():
            output = stock(torch.tensor([texts[row][beam]]), output_attentions=True)
            torch.testing.assert_close(logits[row, beam], output.logits[0, -1].float(), **close)
            expected, read = torch.zeros(9), places[row][:-1]
            for layer, head in heads:
                weights = output.attentions[layers.index(layer)][0, head, -1, : len(read)]
                weights = weights * columns[row, read]
                expected[read] += weights / weights.sum().clamp_min(1e-30) / len(heads)
            torch.testing.assert_close(attention[row, beam], expected, **close)
        parents = torch.multinomial(live.float(), 3, replacement=True)
        texts = [
            [[*some[parent], int(torch.randint(2, 50, ()))] for parent in chosen]
            for some, chosen in zip(texts, parents, strict=True)
        ]
        decoder.follow(parents)
        if step == 1:
            decoder.keep(survivors := Survivors([True, *[False] * 4], ids.device))
            texts, places = ([some[n] for n in survivors.host_order] for some in (texts, places))
            columns = columns[survivors.order]
        live = torch.rand(len(texts), 3).argsort(1) < torch.randint(1, 3, (len(texts), 1))
        decoder.skip(~live.numpy())


@pytest.mark.parametrize(
    ("kind", "attention"),
    [
        ("llama", "sdpa"),
        ("llama", "eager"),
        ("gemma3_text", "sdpa"),
        ("qwen3_5_text", "sdpa"),
        ("gpt2", "sdpa"),
    ],
)
def test_any_model_runs_through_its_own_forward(kind, attention):
    model = language_model(kind, attention)
    check_steps(GeneralNetwork(model), language_model(kind, "eager"))
    assert not any(one._forward_hooks or one._forward_pre_hooks for one in model.modules())


LLAMAS = {
    "llama": {"rope_parameters": {"rope_type": "yarn", "rope_theta": 100.0, "factor": 4.0}},
    "mistral": {"sliding_window": None, "num_key_value_heads": 4},
    "qwen2": {"tie_word_embeddings": True},
    "qwen3": {"head_dim": 64},
    "hunyuan_v1_dense": {
        "rope_parameters": {"rope_type": "dynamic", "rope_theta": 10.0, "alpha": 9.0, "factor": 1.0}
    },
}


@pytest.mark.parametrize("kind", LLAMAS)
def test_the_llama_shape_runs_from_its_weights_in_torch(kind):
    model = language_model(kind, "eager", **LLAMAS[kind])
    check_steps(llama.read(model), model)


@pytest.mark.skipif(kernels() is None, reason="needs the kernels")
@pytest.mark.parametrize(("kind", "threads"), [*zip(LLAMAS, [1, 1, 1, 1, 2], strict=True)])
def test_the_llama_shape_runs_in_the_kernels(set_threads, kind, threads):
    set_threads(threads)
    model = language_model(kind, "eager", **LLAMAS[kind])
    network = build_network(model)
    assert type(network) is CpuNetwork
    check_steps(network, model, 70 if threads == 1 else 2)  # The pool grows and is reused.
    check_steps(network, model, steps=1)  # These prompts begin as the kept one does.


@pytest.mark.parametrize("int8", [False, True])
def test_bfloat16_stays_close(int8):
    if int8 and not (kernels() and has_avx2()):
        pytest.skip("needs the kernels, with AVX2")
    shape = {"hidden_size": 256, "intermediate_size": 256, "initializer_range": 0.03}
    model = language_model("qwen3", "eager", **shape).bfloat16()
    network = build_network(model, int8)
    check_steps(
        network, copy.deepcopy(model).float(), close={"atol": 0.06 if int8 else 0.02, "rtol": 0}
    )


def test_a_sliding_window_is_left_to_the_model():
    assert type(build_network(language_model("mistral", sliding_window=4))) is GeneralNetwork


def test_a_shared_prefix_has_shared_nodes():
    ids = np.array([[5, 6, 7, 0], [0, 5, 6, 8], [6, 6, 7, 0]])
    tree = PrefixTree.of(ids, ids > 0, known=[5, 9])
    assert tree.nodes.tolist() == [[0, 2, 3, -1], [-1, 0, 2, 4], [5, 6, 7, -1]]
    assert tree.tokens.tolist() == [5, 9, 6, 7, 8, 6, 6, 7]
    assert tree.positions[2:].tolist() == [1, 2, 2, 0, 1, 2]
    assert tree.nodes[tree.sentences, tree.columns][2:].tolist() == [2, 3, 4, 5, 6, 7]
