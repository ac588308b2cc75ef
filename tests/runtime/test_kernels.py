"""The CPU kernels against torch."""

import os

import numpy as np
import pytest
import torch

from hf_penalty_beam.runtime.cpu import tiles
from hf_penalty_beam.runtime.cpu.attend import attend_of_width
from hf_penalty_beam.runtime.cpu.compiling import bounds
from hf_penalty_beam.runtime.cpu.logits import log_sums
from hf_penalty_beam.runtime.int8 import Int8Linear
from hf_penalty_beam.runtime.linear import FloatLinear
from hf_penalty_beam.runtime.output import OutputLayer


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


# On one thread these are our own tiles, and on two, with many rows, a library's product.
@pytest.mark.parametrize(("rows", "threads"), [(1, 1), (7, 1), (251, 1), (40, 2)])
@pytest.mark.parametrize("shape", [(4101, 256), (16, 4), (15, 64), (33, 50)], ids=str)
@pytest.mark.parametrize(("kind", "error"), [(FloatLinear, 1e-5), (Int8Linear, 0.025)])
def test_projections(set_threads, kind, error, shape, rows, threads):
    set_threads(threads)
    weight, bias, x = torch.randn(shape), torch.randn(shape[0]), torch.randn(rows, shape[1])
    x[0] *= 100
    expected, linear = x @ weight.T + bias, kind(weight, bias)
    guarded = torch.full((rows + 2, shape[0]), 7.0)
    for found in (linear(x), linear(x, guarded[1:-1])):
        assert ((found - expected).norm(dim=1) / expected.norm(dim=1)).max() < error
    assert (guarded[[0, -1]] == 7).all()


@pytest.mark.parametrize(("rows", "threads"), [(4, 1), (40, 2)])
def test_int8_does_not_overflow_at_the_highest_levels(set_threads, rows, threads):
    set_threads(threads)
    weight, x = torch.ones(32, 2048), torch.ones(rows, 2048)
    x[:, 0] = 0
    torch.testing.assert_close(Int8Linear(weight, None)(x), x @ weight.T)


def test_an_int8_row_does_not_depend_on_its_batch():
    linear, x = Int8Linear(torch.randn(64, 128), None), torch.randn(9, 128)
    x[1:] *= 50
    assert linear(x)[0].tolist() == linear(x[:1])[0].tolist()


def test_tiles_are_used_where_the_processor_has_them():
    assert tiles.suits_tiles(4, 16) == torch.cpu.get_capabilities().get("avx2", False)


@pytest.mark.parametrize("queries_in_group", [1, 3])
def test_attention(queries_in_group):
    pool, bias, queries = (
        torch.randn(30, 2, 4, 8),
        torch.randn(6, 4),
        9 * torch.randn(5 * queries_in_group, 4, 8),
    )
    slots = torch.randint(30, (5, 6))
    slots[1, :2] = slots[2, 3:] = -1
    mixed, attention = attend_of_width(8)(*(t.numpy() for t in (queries, pool, slots, bias)), 0.5)
    slots = slots.repeat_interleave(queries_in_group, 0)
    logits = torch.einsum("rhw,rthw->rth", queries, pool[slots, 0]) * 0.5 + bias
    weights = logits.masked_fill(slots[..., None] < 0, -torch.inf).softmax(1)
    expected = torch.einsum("rth,rthw->rhw", weights, pool[slots, 1]).flatten(1)
    assert mixed == pytest.approx(expected.numpy(), abs=2e-5)
    assert attention == pytest.approx(weights.mean(2).numpy(), abs=1e-5)


@pytest.mark.parametrize("size", [3, 1001])
def test_log_sums_and_bounds(size):
    logits = torch.randn(5, size) * torch.tensor([0.01, 1, 30, 1, 1])[:, None]
    logits[1] -= 500
    logits[3, 0], logits[4, 1] = -torch.inf, torch.nan
    expected = logits.logsumexp(1).numpy()
    assert log_sums(logits.numpy()) == pytest.approx(expected, abs=1e-5, nan_ok=True)
    for row in logits[:4].numpy():
        assert bounds(row) == (row.min(), row.max())


@pytest.mark.parametrize("count", [1, 32, 600])
def test_the_highest_logits_are_exact(count):
    # As in real models: the rows share a direction, and one column dwarfs the others.
    weight, bias, x = torch.randn(5003, 64) + 2, torch.randn(5003), torch.randn(9, 64) / 2
    weight[:, 0] *= 100
    x[:, 0] /= 100
    layer, expected = OutputLayer(weight, bias), (x @ weight.T + bias).log_softmax(1)
    table = layer(x, layer.new_table(9), True)
    layer.refine(x, table, count)
    found = table.log_softmax(1)
    missed = (found - expected).gather(1, expected.topk(max(1, count // 2)).indices)
    assert missed.diff().abs().sum(1).max() < 1e-5 * count
    assert missed.abs().max() < (0.1 if count == 1 else 0.01)
    assert ((found - expected).std() > 1e-3) == (layer.can_estimate and count < 600)
    assert np.allclose(layer(x, layer.new_table(9), False).log_softmax(1), expected, atol=1e-4)


def test_a_raised_token_gets_its_exact_logit():
    weight, x = torch.randn(5003, 64), torch.randn(3, 64)
    layer, expected = OutputLayer(weight, None), x @ weight.T
    table, rows = layer(x, layer.new_table(3), True), torch.arange(3)
    lowest, highest = expected.argmin(1), expected.argmax(1)
    table[rows, lowest] += 100
    layer.refine(x, table, 8)
    gap = expected[rows, lowest] + 100 - expected[rows, highest]
    torch.testing.assert_close(table[rows, lowest] - table[rows, highest], gap, atol=1e-4, rtol=0)


def test_kernels_run_where_no_cache_can_be_written(python):
    code = (
        "import numpy as np; from hf_penalty_beam.runtime.cpu.compiling import bounds;"
        "print(*bounds(np.float32([2, -1])), bounds.stats.cache_path)"
    )
    # This way of finding a cache serves only notebooks, so Numba finds none.
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    assert python("-c", code, env=environment) == "-1.0 2.0 None\n"
