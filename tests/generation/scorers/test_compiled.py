"""The penalties' kernels against the formulas in torch, which other devices run."""

import random

import pytest
import torch

from hf_penalty_beam import LengthPrior, Profile, SourceAwareDuplicates, SourceAwareLength
from hf_penalty_beam.generation.read_source import read_source
from hf_penalty_beam.generation.scorers import compiled as kernel_module
from hf_penalty_beam.generation.scorers.ending import MergeEndTokens, ValidUtf8
from hf_penalty_beam.generation.scorers.request import Request
from hf_penalty_beam.generation.scorers.source import Source
from hf_penalty_beam.generation.search.state import Beams
from hf_penalty_beam.generation.without_attention import without_attention
from hf_penalty_beam.models.families.family import Languages
from hf_penalty_beam.models.runtime.cpu.library import call, kernels

pytestmark = pytest.mark.skipif(kernels() is None, reason="needs the kernels")


@pytest.fixture
def kernel_calls(monkeypatch):
    names = []
    monkeypatch.setattr(kernel_module, "call", lambda *all: (names.append(all[0]), call(*all)))
    return names


@pytest.mark.parametrize("watched", [True, False])
@pytest.mark.parametrize("formula", [SourceAwareDuplicates(free=2.5), SourceAwareLength()], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_kernel_penalties_equal_torch(load, formula, watched, seed, kernel_calls):
    tokenizer, rng = load("marian")[1], random.Random(seed)
    torch.manual_seed(seed)
    texts = [" ".join(rng.choices(["cat", "dog", "big", "71"], k=k)) for k in (1, 9, 20)]
    ids = tokenizer(texts, padding=True, return_tensors="pt").input_ids
    source = read_source(tokenizer, ids, Profile(prior=LengthPrior(0.1, 0.1)), Languages(), None)
    letters = torch.tensor([*tokenizer.convert_tokens_to_ids(list("猫J0")), tokenizer.pad_token_id])
    tokens = letters[torch.multinomial(torch.rand(8, 4) ** 3, 40, True)].view(2, 4, 40)
    charge, charged = formula.bind(source), 0
    states = {
        dtype: Beams(tokens, torch.tensor([2, 1])) for dtype in (torch.float32, torch.float64)
    }
    for length in range(1, 41):
        attention = (3 * torch.randn(2, 4, ids.shape[1])).softmax(2) if watched else None
        before, after = torch.randn(2, 4, len(tokenizer)), []
        for dtype, beams in states.items():
            beams.tokens, beams.attention = tokens[..., :length].contiguous(), attention
            if watched:
                beams.carried["coverage"] = attention + beams.carried.get("coverage", 0)
            scores = before.to(dtype, copy=True)
            kernel_calls.clear()
            charge(beams, scores)
            assert len(kernel_calls) == (dtype == torch.float32)
            after.append(scores.float())
        torch.testing.assert_close(*after, atol=1e-3, rtol=1e-4)
        charged += (after[0] < before - 0.1).sum()
    assert charged > 20


@pytest.mark.parametrize("formula", [SourceAwareLength(), without_attention(Profile()).length])
def test_kernel_stops_equal_torch(load, formula):
    tokenizer = load("marian")[1]
    torch.manual_seed(0)
    texts = ["big cat sees red dog.", "Cat eats. Dog sees. Big fish.", "os.path sees a dog,"]
    ids = tokenizer(texts, padding=True, return_tensors="pt").input_ids
    source = read_source(tokenizer, ids, Profile(prior=LengthPrior(0.1, 0.1)), Languages(), None)
    letters = torch.tensor([*tokenizer.convert_tokens_to_ids(list("猫。.,'▁J0c")), 9999])
    charge, kinds = formula.bind(source), set()
    for length in range(1, 12):
        beams = Beams(
            letters[torch.randint(len(letters), (3, 60, length))], torch.tensor([2, 0, 1])
        )
        compiled = torch.zeros(3, 60, len(tokenizer))
        plain = compiled.double()
        charge(beams, compiled)
        charge(beams, plain)
        torch.testing.assert_close(compiled, plain.float(), atol=1e-3, rtol=1e-4)
        rows = (compiled[..., [tokenizer.eos_token_id, *letters[1:3]]] < 0).flatten(0, 1)
        kinds |= set(map(tuple, rows.int().tolist()))
    assert kinds == {(0, 0, 0), (1, 0, 0), (1, 1, 0), (1, 1, 1)}


@pytest.mark.parametrize("scorer", [MergeEndTokens(True), MergeEndTokens(False), ValidUtf8()])
def test_kernel_endings_equal_torch(lm_translator, scorer, kernel_calls):
    prompting = lm_translator.prompting
    source = Source.of(prompting, Request.of(prompting, ["cat.", "dog."]), torch.device("cpu"))
    table, charge = source.vocabulary.target, scorer.bind(source)
    torch.manual_seed(0)
    pieces = (b"\n", b"a", b"\xe7", b"\x8c", b"\xf0")
    letters = torch.tensor([table.pieces.index(piece) for piece in pieces])
    for length in range(1, 6):
        beams = Beams(letters[torch.randint(5, (2, 40, length))], torch.arange(2))
        before = torch.randn(2, 40, len(table.pieces))
        before[0, :5, [source.vocabulary.eos, *source.ends]] = -torch.inf  # As a least length does.
        compiled, plain = before.clone(), before.double()
        charge(beams, compiled)
        charge(beams, plain)
        assert len(kernel_calls) == length
        torch.testing.assert_close(compiled, plain.float())
        assert not compiled.equal(before)
