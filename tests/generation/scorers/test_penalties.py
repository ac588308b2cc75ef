"""Each formula against arithmetic by hand, or against a naive loop."""

import math
import random

import numpy as np
import pytest
import torch
import toy
from toy import SOURCES

from hf_penalty_beam import (
    DuplicatePenaltyLogitsProcessor,
    LengthPrior,
    LengthRatioLogitsProcessor,
    PaperDuplicates,
    PaperLength,
    PenaltyBeamError,
    Profile,
    Rescoring,
    SourceAwareDuplicates,
    SourceAwareLength,
    Survival,
    penalty_processors,
)
from hf_penalty_beam.generation.read_source import read_source
from hf_penalty_beam.generation.scorers.coverage import coverage_penalty, omission
from hf_penalty_beam.generation.search.hypothesis import Features
from hf_penalty_beam.generation.search.state import Beams
from hf_penalty_beam.models.families.family import Languages

EVEN = LengthPrior(0.0, 0.1)


@pytest.fixture(scope="module")
def tokenizer(load):
    return load("marian")[1]


def ids(tokenizer, letters, start=False):
    """One token for each character, so each is one byte wide."""
    found = tokenizer.convert_tokens_to_ids(list(letters))
    assert tokenizer.unk_token_id not in found
    return torch.tensor([[tokenizer.pad_token_id] * start + found + [0] * (not start)])


def source_of(tokenizer, input_ids, expected_ratio=1.0):
    profile = Profile(prior=LengthPrior(math.log(expected_ratio), 0.1))
    return read_source(tokenizer, input_ids, profile, Languages(), None)


def charges(kind, tokenizer, source, prefix, formula, dtype=torch.float32):
    scores = torch.zeros(1, len(tokenizer), dtype=dtype)
    processor = kind(tokenizer, ids(tokenizer, source), formula, prior=EVEN)
    changed = processor(ids(tokenizer, prefix, start=True), scores)
    assert changed.dtype == dtype
    assert not scores.any()
    return changed[0]


def duplicates(tokenizer, source, prefix):
    formula = SourceAwareDuplicates(weight=0.5, free=2, allowance=1)
    found = charges(DuplicatePenaltyLogitsProcessor, tokenizer, source, prefix, formula)
    return {tokenizer.convert_ids_to_tokens(i): v for i, v in enumerate(found.tolist()) if v}


@pytest.mark.parametrize(
    ("source", "prefix", "expected"),
    [
        ("ABCDEFG", "JKLMJ", {}),  # JK again is two bytes, and free.
        ("ABCDEFG", "JKLMJK", {"L": -0.5}),
        ("ABCDEFG", "JKLMJKL", {"M": -1.0}),
        ("ABCDEFG", "JKLMQKLPJKL", {"M": -1.0, "P": -0.5}),
        ("ABCDEABCD", "JKLMJKL", {}),  # The source repeats four bytes once,
        ("ABCDEABCD", "JKLMNJKLM", {"N": -0.5}),  # not five,
        ("ABCDEABCD", "JKLMPJKLMQJKL", {"M": -1.0}),  # and not twice.
        ("ABCDEABCDFABCD", "JKLMPJKLMQJKL", {}),
        ("A1000000", "1000000", {}),
        ("A", "0" * 12, {"0": -3.5}),  # A loop of digits that the source lacks.
    ],
)
def test_source_aware_duplicates(tokenizer, source, prefix, expected):
    assert duplicates(tokenizer, source, prefix) == expected


def test_a_repeat_that_looks_at_new_source_is_free(tokenizer):
    source, tokens = (
        source_of(tokenizer, ids(tokenizer, "ABC")),
        ids(tokenizer, "JKLMJKL", True)[None],
    )
    charge = SourceAwareDuplicates(weight=1, free=2).bind(source)
    paid = []
    for attention in ([0.8, 0.2, 0, 0], [0.2, 0.8, 0, 0], [0, 1.0, 0, 0]):
        now, scores = torch.tensor([[attention]]), torch.zeros(1, 1, len(tokenizer))
        charge(Beams(tokens, torch.tensor([0]), attention=now), scores)
        paid.append(scores.sum().item())
    assert paid == [-2, -0.5, 0]


def equation_5(y, delta, epsilon):
    c = len(y) - 1
    return sum(
        epsilon / i * sum(c - i - j >= 0 and y[c - j] == y[c - i - j] for j in range(i + 1))
        for i in range(1, delta + 1)
    )


@pytest.mark.parametrize("once", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_paper_duplicates_are_equation_5(tokenizer, seed, once):
    rng = random.Random(seed)
    prefix, delta = "".join(rng.choices("JKL", k=seed * 4)), rng.choice([1, 3, 20])
    formula = PaperDuplicates(-0.7, delta, once)
    found = charges(DuplicatePenaltyLogitsProcessor, tokenizer, "A", prefix, formula)
    for letter in "JKLM":
        expected = equation_5(prefix + letter, delta, -0.7) - once * equation_5(prefix, delta, -0.7)
        assert found[tokenizer.convert_tokens_to_ids(letter)] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_length_formulas_by_hand(tokenizer, dtype):
    def length(formula):
        return charges(LengthRatioLogitsProcessor, tokenizer, "ABCD" * 5, "JKLMN", formula, dtype)

    ended = 1 / (1 + math.exp(-5.0875 * 5 / 20 + 6.7187))
    assert length(PaperLength())[:2].tolist() == pytest.approx(
        [-0.2 * (1 - ended), -0.2 * ended], rel=0.01
    )
    low = -math.hypot(0.5 * 0.1, 5 / 14)
    expected = -2 * math.log1p(math.exp(-(math.log(9 / 24) - low) / 0.05))
    ours = length(SourceAwareLength(weight=2, caution=0.5))
    assert ours[0].item() == pytest.approx(expected, rel=0.01)
    assert ours[tokenizer.convert_tokens_to_ids(["。", "J"])].tolist() == [-3, 0]
    for formula in (SourceAwareDuplicates(free=1), PaperDuplicates()):
        assert (
            charges(DuplicatePenaltyLogitsProcessor, tokenizer, "A", "JKJ", formula, dtype).min()
            < 0
        )


def test_coverage_omission_and_rescoring_by_hand():
    coverage, mask = torch.tensor([2.0, 0.5, 0.0, 0.0]), torch.tensor([1, 1, 1, 0])
    assert coverage_penalty(coverage, mask).item() == pytest.approx(math.log(0.5 * 1e-4))
    widths = torch.tensor([5.0, 5.0, 0.0])
    assert omission(torch.tensor([0.4, 0.4, 1.2]), widths) == 0  # Parked on the end token.
    assert omission(torch.tensor([2.0, 0.0, 0.0]), widths) == 1
    evidence = Features(
        total=-8, length=4, coverage=-3, omission=0.5, ratio=-0.2, repeats=2, lost=1
    )
    weights = Rescoring(coverage=0.1, shortfall=2, stretch=0, repeats=0.05, numbers=0.3)
    assert weights.score(evidence, 0.5) == pytest.approx(-4 - 0.3 - 0.2 - 0.1 - 0.3)


def test_priors():
    pairs = [("a" * 6, "b" * n) for n in (6, 16, 36)] + [("a", "b" * 9000), ("a" * 9000, "b")]
    fitted = LengthPrior.fit(pairs)
    assert (fitted.mean, fitted.spread) == pytest.approx((math.log(2), 1.4826 * math.log(2)))
    assert LengthPrior.for_languages("eng", "cmn_Hans") == LengthPrior(0.118, 0.175)
    assert LengthPrior.for_languages("German", "zh_TW").mean == pytest.approx(0.096 - 0.221)
    assert (
        LengthPrior.for_languages("en", "ROMANCE") is LengthPrior.for_languages("mul", "en") is None
    )
    # Asturian is not listed, so no language of its script may expect less.
    assert (
        LengthPrior.for_languages("en", "ast_Latn").mean
        <= LengthPrior.for_languages("en", "es").mean
    )


def test_the_papers_regression_recovers_its_curve(tokenizer):
    ratios = np.random.default_rng(0).logistic(6.7187 / 5.0875, 1 / 5.0875, 1500).clip(0.05)
    pairs = [("cat " * 40, "cat " * round(40 * ratio)) for ratio in ratios]
    fitted = PaperLength.fit([*pairs, ("cat", "cat " * 400)], tokenizer)
    assert (fitted.a, fitted.b) == pytest.approx((-5.0875, 6.7187), rel=0.07)


@pytest.mark.parametrize(
    ("family", "prefix", "pair"),
    [
        ("opus", ">>cmn_Hant<< ", ("eng", "cmn_Hant")),
        ("t5", "translate English to German: ", ("English", "German")),
        ("nllb", "", (None, None)),
        ("m2m100", "", (None, None)),
        ("mbart", "", (None, None)),
    ],
)
def test_prompts_padding_and_language_tokens_are_not_text(load, family, prefix, pair):
    _, tokenizer = load(family)
    source = source_of(
        tokenizer, tokenizer([prefix + "cat.", prefix + "big dog."], padding=True).input_ids
    )
    assert source.sentence_bytes.tolist() == [4, 7]
    assert source.languages == [pair] * 2


@pytest.mark.parametrize("renormalize", [True, False])
@pytest.mark.parametrize(
    "mode",
    [
        {"num_beams": 1},
        {"num_beams": 3, "num_return_sequences": 2},
        {"num_beams": 1, "do_sample": True, "top_k": 1, "num_return_sequences": 3},
    ],
)
def test_a_batch_equals_its_sentences_alone(load, mode, renormalize):
    model, tokenizer = load("marian")

    def run(texts, charged=True):
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        processors = penalty_processors(tokenizer, batch["input_ids"]) if charged else None
        options = {"max_length": 24, "renormalize_logits": renormalize, **mode}
        output = model.generate(**batch, logits_processor=processors, **options)
        return tokenizer.batch_decode(output, skip_special_tokens=True)

    assert run(SOURCES) == [text for source in SOURCES for text in run([source])]
    assert run(SOURCES) != run(SOURCES, charged=False)


def test_a_second_generate_is_refused(load):
    model, tokenizer = load("marian")
    batch = tokenizer(SOURCES, padding=True, return_tensors="pt")
    processors = penalty_processors(tokenizer, batch["input_ids"])
    model.generate(**batch, logits_processor=processors, max_length=5)
    with pytest.raises(PenaltyBeamError, match="again for each call"):
        model.generate(**batch, logits_processor=processors, max_length=5)


def test_missing_languages_are_pointed_out(load):
    _, tokenizer = load("opus")
    with pytest.warns(UserWarning, match=">>cmn_Hans<<"):
        penalty_processors(tokenizer, tokenizer(["cat."], return_tensors="pt").input_ids)
    model, tokenizer = load("nllb")
    batch = tokenizer(["cat."], return_tensors="pt")
    with pytest.raises(PenaltyBeamError, match="`target_lang`"):
        penalty_processors(tokenizer, batch.input_ids)
    processors = penalty_processors(tokenizer, batch.input_ids, target_lang="zh")
    with pytest.warns(UserWarning, match="forced_bos_token_id"):
        model.generate(**batch, logits_processor=processors, max_length=4, forced_bos_token_id=9)


def test_good_translations_are_left_alone(load):
    model, tokenizer = load("trained")
    sources, references = zip(*toy.pairs(30, seed=1), strict=True)
    batch = tokenizer(sources, padding=True, return_tensors="pt")
    processors = penalty_processors(tokenizer, batch["input_ids"])
    ours, stock = (
        tokenizer.batch_decode(
            model.generate(**batch, logits_processor=p, max_length=30), skip_special_tokens=True
        )
        for p in (processors, None)
    )
    right = [line for line, text in enumerate(stock) if text == references[line]]
    assert len(right) > 20
    assert [ours[line] for line in right] == [references[line] for line in right]


def test_survival_by_hand(tokenizer):
    rows = [ids(tokenizer, text, start=True)[0] for text in ("xyabc", "zzabc", "xyabd", "xyabe")]
    tokens = torch.stack(rows)[None]
    tokens[0, 2, 1:3] = tokenizer.pad_token_id  # It has said two bytes less.
    totals = torch.tensor([[-2.0, -1.0, -1.0, -3.0]])

    def standing(expected_ratio):
        bound = Survival(progress=0.1, twins=0.7).bind(
            source_of(tokenizer, ids(tokenizer, "abcde"), expected_ratio)
        )
        return bound(tokens.numpy(), np.array([0]), totals.numpy())[0].tolist()

    assert standing(1.0) == pytest.approx([-2 + 0.5 - 0.7, -1 + 0.5, -1 + 0.3, -3 + 0.5])
    assert standing(8 / 9)[1:3] == pytest.approx([-1 + 0.4, -1 + 0.3])  # Four bytes are expected.
    tokens[..., -1] = tokenizer.eos_token_id  # Finished twins stay, for rescoring to choose from.
    assert standing(1.0)[0] == pytest.approx(-2 + 0.4)


def test_fullness_rewards_the_length_ratio():
    assert Rescoring(fullness=0.5).score(Features(-6.0, 3, ratio=0.2), 1.0) == pytest.approx(-1.9)


@pytest.mark.parametrize("doubt", [0.1, 1e-4])
def test_the_processors_believe_a_model_that_is_sure_of_its_end(tokenizer, doubt):
    """The end is charged 4.5 at most, and normalised: it costs `ln(1 - doubt + doubt · e^4.5)`."""
    scores = torch.full((1, len(tokenizer)), -math.inf)
    scores[0, [0, 5]] = torch.tensor([1 - doubt, doubt]).log()
    processors = penalty_processors(tokenizer, ids(tokenizer, "ABCD" * 9), Profile(prior=EVEN))
    after = processors(ids(tokenizer, "J", start=True), scores)
    assert (scores - after)[0, 0].item() == pytest.approx(
        math.log(1 - doubt + doubt * math.exp(4.5)), abs=1e-3
    )
