"""The CPU kernels against torch and the stock models, with each library that this processor runs."""

import platform
import shutil
from ctypes import byref

import numpy as np
import pytest
import torch
import toy
import transformers as hf

from hf_penalty_beam import PenaltyBeamError, Translator
from hf_penalty_beam.models.runtime.batches import run_batches, spare_memory
from hf_penalty_beam.models.runtime.cpu import build, library
from hf_penalty_beam.models.runtime.cpu.network import CpuNetwork
from hf_penalty_beam.models.runtime.cpu.output import Logits, OutputLayer
from hf_penalty_beam.models.runtime.cpu.weights import Weights
from hf_penalty_beam.models.runtime.decoder import AttentionRequest, Survivors
from hf_penalty_beam.models.runtime.networks import build_network
from hf_penalty_beam.models.runtime.stack import Linear
from hf_penalty_beam.models.runtime.top_k import log_softmax_, log_sum_exp, top_candidates
from hf_penalty_beam.models.runtime.torch_network import TorchNetwork

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@pytest.fixture(
    params=[
        *library.runnable_builds(),
        *(pytest.param(lanes, marks=pytest.mark.slow) for lanes in (8, 16)),
    ]
)
def instructions(request, monkeypatch, pytestconfig):
    """A number is that many lanes on any processor, so that every layout is checked everywhere."""
    name = str(request.param)
    path = build.library_path(name)
    if name.isdigit():
        path = pytestconfig.cache.mkdir("kernels") / path.name
        if not path.exists():
            build.compile_to(path, [f"-DLANES={name}", "-Wno-psabi"])
    loaded = library.load(path)
    monkeypatch.setattr(library, "kernels", lambda: loaded)
    # So that each library runs every batch itself.
    monkeypatch.setattr(
        "hf_penalty_beam.models.runtime.cpu.network._MAX_SENTENCES_WITHOUT_AVX2", 1000
    )
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def project(kind, weight, bias, x):
    weights, guarded = Weights(), torch.full((len(x) + 2, len(weight)), 7.0)
    linear = getattr(weights, kind)(Linear(weight, bias), *weight.shape)
    library.call("project", byref(linear), x.data_ptr(), len(x), guarded[1].data_ptr(), None)
    assert (guarded[[0, -1]] == 7).all()
    return guarded[1:-1]


@pytest.mark.parametrize(("rows", "threads"), [(1, 1), (4, 2), (7, 1), (263, 3)])
@pytest.mark.parametrize("shape", [(1001, 256), (16, 16), (3, 64), (33, 1072)], ids=str)
@pytest.mark.parametrize(("kind", "error"), [("floats", 1e-5), ("quantised", 0.03)])
def test_products(instructions, set_threads, kind, error, shape, rows, threads):
    set_threads(threads)
    weight, bias, x = torch.randn(shape), torch.randn(shape[0]), torch.randn(rows, shape[1])
    x[0] *= 100
    found, expected = project(kind, weight, bias, x), x @ weight.T + bias
    assert ((found - expected).norm(dim=1) / x.norm(dim=1)).max() < 2 * error * shape[0] ** 0.5
    # A row does not depend on its batch.
    assert found[-1].tolist() == project(kind, weight, bias, x[-1:])[0].tolist()


@pytest.mark.parametrize(("kind", "error"), [("floats", 0.01), ("quantised", 0.04)])
def test_products_of_bfloat16_weights_and_long_rows(instructions, kind, error):
    weight, x = torch.randn(35, 4256).bfloat16(), torch.randn(131, 4256)
    found, expected = project(kind, weight, None, x), x @ weight.float().T
    assert ((found - expected).norm(dim=1) / expected.norm(dim=1)).max() < 2 * error
    assert found[-1].tolist() == project(kind, weight, None, x[-1:])[0].tolist()


@pytest.mark.parametrize("sign", [1, -1])
def test_int8_does_not_overflow_at_the_largest_values(instructions, sign):
    weight, x = torch.full((32, 8192), sign * 1.0), torch.ones(4, 8192)
    x[:, 0] = 0
    torch.testing.assert_close(
        project("quantised", weight, None, x), x @ weight.T, rtol=0.04, atol=0
    )


def test_int8_does_not_hide_nan(instructions):
    x = torch.randn(2, 32)
    x[0, 5] = torch.nan
    assert project("quantised", torch.randn(9, 32), None, x).isnan().sum(1).tolist() == [9, 0]


def small_model(kind, activation):
    if kind == "t5":  # With a head's width that is neither the model's share nor whole vectors.
        shape = {"d_model": 48, "d_kv": 76, "num_heads": 4, "d_ff": 80, "num_layers": 2}
        config = hf.T5Config(vocab_size=50, feed_forward_proj=activation, **shape)
    else:
        shape = {"layers": 2, "attention_heads": 2, "ffn_dim": 80}
        sides = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in shape.items()}
        sides |= {"d_model": 128, "init_std": 0.1, "activation_function": activation}
        config = hf.AutoConfig.for_model(kind, vocab_size=50, pad_token_id=1, **sides)
    model = hf.AutoModelForSeq2SeqLM.from_config(config, attn_implementation="eager").eval()
    for weight in model.parameters():  # Biases begin at 0, and norms at 1.
        weight.data += 0.1 * torch.randn_like(weight) * (weight.ndim == 1)
    for name, bias in model.named_parameters():
        if name.endswith("layers.0.fc1.bias"):  # Most of a trained ReLU's outputs are zero.
            bias.data -= 1.5
    return model


@pytest.mark.parametrize(
    ("kind", "activation", "threads"),
    [
        ("marian", "swish", 1),
        ("bart", "gelu", 2),
        ("mbart", "relu", 2),
        ("t5", "gated-gelu", 3),
        ("marian", "tanh", 1),  # No kernel has it, so this is torch's path.
    ],
)
def test_steps_agree_with_the_stock_model(instructions, set_threads, kind, activation, threads):
    """Beams are shuffled, given up and dropped at random, long enough for the pool to be reused."""
    set_threads(threads)
    model, ids = small_model(kind, activation), torch.randint(2, 50, (8, 9))
    mask, prefixes = torch.ones_like(ids), torch.randint(2, 50, (8, 1, 1))
    mask[0, 5:] = mask[1, :3] = mask[2, 4] = 0
    columns = torch.arange(9).expand(8, 9) != 3
    network = build_network(model)
    assert type(network) is (TorchNetwork if activation == "tanh" else CpuNetwork)
    decoder = network.start(ids, mask, AttentionRequest([(0, 1), (1, 0), (1, 1)], columns), None)
    live = torch.ones(8, 1, dtype=torch.bool)
    for length in range(1, 71):
        logits, attention, states, _ = decoder.step(prefixes[..., -1])
        if length in (1, 2, 9, 70):
            rows = live.nonzero()[:, 0]
            stock = model(
                ids[rows], mask[rows], decoder_input_ids=prefixes[live], output_attentions=True
            )
            close = {"atol": 1e-4, "rtol": 1e-4}
            torch.testing.assert_close(logits[live], stock.logits[:, -1], **close)
            heads = torch.cat(stock.cross_attentions, 1)[:, :, -1] * columns[0]
            heads = heads[:, [1, heads.shape[1] // 2, heads.shape[1] // 2 + 1]]
            expected = (heads / heads.sum(2, keepdim=True)).mean(1)
            torch.testing.assert_close(attention[live], expected, **close)
            read = network.output(states[live] * network.output_scale)
            torch.testing.assert_close(read, logits[live], **close)
        parents = torch.multinomial(live.float(), 3, replacement=True)
        prefixes = prefixes[torch.arange(len(ids))[:, None], parents]
        prefixes = torch.cat([prefixes, torch.randint(2, 50, (len(ids), 3, 1))], 2)
        decoder.follow(parents)
        if length == 5:
            survivors = Survivors([True, *[False] * 7], ids.device)
            ids, mask, prefixes = (state[survivors.order] for state in (ids, mask, prefixes))
            decoder.keep(survivors)
        live = torch.rand(len(ids), 3).argsort(1) < torch.randint(1, 4, (len(ids), 1))
        decoder.skip(~live.numpy())


@pytest.mark.parametrize("size", [3, 1001])
def test_log_sum_exp(instructions, size):
    logits = torch.randn(5, size) * torch.tensor([0.01, 1, 30, 1, 1])[:, None]
    logits[1] -= 500
    logits[3, 0], logits[4, 1] = -torch.inf, torch.nan
    expected = logits.logsumexp(1).tolist()
    assert log_sum_exp(logits[None])[0].tolist() == pytest.approx(expected, abs=1e-5, nan_ok=True)
    expected, totals = logits[:4].log_softmax(1), torch.tensor([[0, -1e9, -5, 0]])
    expected[1] = 0
    torch.testing.assert_close(log_softmax_(logits[None, :4], totals)[0], expected)


@pytest.mark.parametrize("size", [1, 3, 200, 2001])
def test_top_k_is_exact_and_skips_dead_beams(instructions, size):
    scores, totals = torch.randn(6, 4, size), torch.randn(6, 4)
    scores[0, :, -1], scores[1, 0], totals[2, 1] = 9, scores[1, 0].sort().values, -torch.inf
    expected = (scores + totals[..., None]).flatten(1).topk(min(8, 3 * size))
    scores[2, 1] = torch.nan
    values, beams, tokens = top_candidates(scores, totals, 8)
    assert values[:, : 3 * size].tolist() == expected.values.tolist()
    assert (beams * size + tokens)[:, : 3 * size].tolist() == expected.indices.tolist()
    assert np.isneginf(values[:, 4 * size :]).all()


@pytest.mark.parametrize("count", [1, 32, 1300])
def test_the_highest_logits_are_exact(instructions, count):
    # As in real models: the rows share a direction, and one column dwarfs the others.
    weight, bias, x = torch.randn(5003, 64) + 2, torch.randn(5003), torch.randn(9, 64) / 2
    weight[:, 0] *= 100
    x[:, 0] /= 100
    layer, expected = OutputLayer(Linear(weight, bias)), (x @ weight.T + bias).log_softmax(1)
    logits = Logits(layer, 9, count)
    logits.refine(whole := logits.project(x.numpy(), np.arange(9), 1, 9))
    table = whole[0]
    found = table.log_softmax(1)
    missed = (found - expected).gather(1, expected.topk(max(1, count // 2)).indices)
    assert missed.diff().abs().sum(1).max() < 1e-5 * count
    assert missed.abs().max() < (0.1 if count == 1 else 0.01)
    assert ((found - expected).std() > 1e-3) == (count < 1300)


def test_the_top_k_refines_each_computed_row_itself(instructions):
    weight, x, totals = (
        torch.randn(5003, 64),
        torch.randn(3, 64),
        torch.tensor([[0, -1e9], [-1, -2]]),
    )
    logits = Logits(OutputLayer(Linear(weight, None)), 4, 32)
    table = logits.project(x.numpy(), np.array([0, 2, 3]), 2, 2)
    _, beams, tokens = found = top_candidates(table, totals, 6, True, logits)
    exact = (x @ weight.T).log_softmax(1)[[0, 0, 1, 2]].view(2, 2, -1) + totals[..., None]
    values, places = exact.flatten(1).topk(6)
    assert (beams * 5003 + tokens).tolist() == places.tolist()
    torch.testing.assert_close(torch.from_numpy(found[0]), values, atol=1e-3, rtol=0)


def test_memory_is_reused_within_a_run_once_no_view_of_it_is_left():
    def work(batch, pause):
        kept = library.reused_buffer(50, 20)[3]
        other = library.reused_buffer(1000)
        assert not np.shares_memory(kept, other)
        return [{kept.ctypes.data - 3 * 20 * 4, other.ctypes.data}]

    (_, first), (_, second) = run_batches([[0], [1]], work, parallel=False)
    assert first == second
    assert not spare_memory()


def test_a_raised_token_gets_its_exact_logit_and_none_is_corrected_twice(instructions):
    weight, x = torch.randn(5003, 64), torch.randn(3, 64)
    layer, expected = OutputLayer(Linear(weight, None)), x @ weight.T
    logits, rows = Logits(layer, 3, 8), np.arange(3)
    (table,) = logits.project(x.numpy(), rows, 1, 3)
    logits.refine(table[None])
    lowest, highest = expected.argmin(1), expected.argmax(1)
    table[rows, lowest] += 100
    logits.refine(table[None])
    gap = expected[rows, lowest] + 100 - expected[rows, highest]
    torch.testing.assert_close(table[rows, lowest] - table[rows, highest], gap, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "table",
    [
        torch.empty(1, 2, 5003),
        torch.empty(1, 3, 5002),
        torch.empty(1, 5003, 3).mT,
        torch.empty(1, 3, 5003).half(),
    ],
)
def test_a_table_that_does_not_fit_is_refused(table):
    logits, x = Logits(OutputLayer(Linear(torch.ones(5003, 16), None)), 3, 8), np.ones((3, 16))
    with pytest.raises(ValueError, match="no row 5"):
        logits.project(x, np.array([0, 1, 5]), 1, 3)
    logits.project(x, np.arange(3), 1, 3)
    with pytest.raises(ValueError, match=r"Expected contiguous torch\.float32"):
        logits.refine(table)


def test_a_table_is_reused_unless_a_part_of_it_is_kept():
    logits = Logits(OutputLayer(Linear(torch.ones(40, 16), None)), 2, None)

    def table_of(value):
        return logits.project(np.full((2, 16), value), np.arange(2), 1, 2)

    first = table_of(1).data_ptr()
    assert table_of(2).data_ptr() == first
    kept = table_of(3)[0, 1, :2].detach()
    assert table_of(4)[0, 1, :2].tolist() == [64, 64] and kept.tolist() == [48, 48]


def test_the_widest_library_is_loaded():
    widest = torch.backends.cpu.get_cpu_capability().lower()
    assert f"-{widest if widest.startswith('avx') else 'default'}" in library.kernels()._name


def test_windows_gets_the_wide_builds():
    assert "avx2" in build.builds_for("AMD64") and list(build.builds_for("arm64")) == ["default"]


@pytest.mark.parametrize(
    ("system", "machine", "tag"),
    [
        ("linux-x86_64", "x86_64", "linux_x86_64"),
        ("win-amd64", "AMD64", "win_amd64"),
        ("macosx-14.5-arm64", "arm64", "macosx_14_0_arm64"),
        ("macosx-10.13-universal2", "arm64", "macosx_11_0_arm64"),
        ("macosx-10.13-universal2", "x86_64", "macosx_10_13_x86_64"),
    ],
)
def test_wheel_tags_are_those_that_pip_accepts(monkeypatch, system, machine, tag):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    assert build.wheel_tag(system) == f"py3-none-{tag}"


def test_without_a_compiler_torch_is_used(load, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("CC", str(tmp_path / "absent"))
    monkeypatch.setattr(build, "FOLDER", tmp_path)
    assert build.build() == []
    assert "were not built" in capsys.readouterr().err
    model, _ = load("marian")
    try:
        library.kernels.cache_clear()
        assert type(build_network(model)) is TorchNetwork
        with pytest.raises(PenaltyBeamError, match="GCC or Clang"):
            build_network(model, int8=True)
    finally:
        library.kernels.cache_clear()


def test_without_avx2_torch_takes_all_but_the_smallest_batches(load, monkeypatch):
    translator = Translator(*load("trained"))
    expected, default = translator(toy.SOURCES), library.load(build.library_path("default"))
    monkeypatch.setattr(library, "kernels", lambda: default)
    assert translator(toy.SOURCES) == expected == [translator(one) for one in toy.SOURCES]
    network, ids = build_network(translator.model), torch.full((3, 4), 5)
    with torch.no_grad():
        begun = [network.start(some, torch.ones_like(some), None, None) for some in (ids[:2], ids)]
    assert [type(decoder).__name__ for decoder in begun] == ["CpuDecoder", "TorchDecoder"]
