"""Our search against stock `generate`."""

import copy

import pytest
import torch
import transformers as hf
from toy import SOURCES

from hf_penalty_beam import (
    PenaltyBeamError,
    PenaltyBeamSearch,
    Profile,
    Rescoring,
    Survival,
    Translator,
)
from hf_penalty_beam import penalty_processors as processors
from hf_penalty_beam.models.runtime.general import GeneralNetwork
from hf_penalty_beam.models.runtime.networks import build_network
from hf_penalty_beam.models.runtime.top_k import top_candidates
from hf_penalty_beam.models.runtime.torch_network import TorchNetwork

LEAN = ["marian", "bart", "mbart", "mbart50", "m2m100", "nllb", "t5", "flan", "mt5"]
LANGUAGES = {"source_lang": "en", "target_lang": "zh"}


def both(model, tokenizer, **options):
    batch = tokenizer(SOURCES, padding=True, return_tensors="pt")
    options = {"num_beams": 4, "max_length": 24, **batch, **options}
    ours = model.generate(**options, custom_generate=PenaltyBeamSearch(tokenizer, "off"))
    return ours, model.generate(**options)


@pytest.mark.parametrize("beams", [1, 4])
@pytest.mark.parametrize("family", [*LEAN, "pegasus", "trained"])
def test_same_ids_as_stock(load, family, beams):
    model, tokenizer = load(family)
    assert isinstance(build_network(model), GeneralNetwork if family == "pegasus" else TorchNetwork)
    ours, stock = both(model, tokenizer, num_beams=beams, num_return_sequences=beams)
    assert ours.tolist() == stock.tolist()


class EndAtToken(hf.StoppingCriteria):
    def __call__(self, input_ids, scores, **kwargs):
        return input_ids[:, -1] % 7 == 0


def stock_rewards_each_beam():
    """Transformers 5.18 gives one row the reward for a source's tokens, and not each of its beams."""
    processor = hf.EncoderRepetitionPenaltyLogitsProcessor(2.0, torch.tensor([[0]]))
    return bool((processor(None, torch.ones(2, 1)) == 2).all())


class BiasByRow(hf.LogitsProcessor):
    def __call__(self, input_ids, scores):
        assert len(scores) == 4 * len(SOURCES)
        return scores - 3 * torch.eye(*scores.shape).roll(5, 1)


@pytest.mark.parametrize("family", ["trained", "t5", "pegasus"])
@pytest.mark.parametrize(
    "options",
    [
        {"length_penalty": 2.0},
        {"length_penalty": -0.5},
        {"early_stopping": True},
        {"early_stopping": "never"},
        {"min_length": 12},
        {"min_new_tokens": 9, "max_length": 11},
        {"max_length": 3},
        {"forced_bos_token_id": 9},
        {"bad_words_ids": [[5], [6, 7], [8]]},
        {"suppress_tokens": [4, 5, 6, 7, 8, 9], "begin_suppress_tokens": [10, 11]},
        {"no_repeat_ngram_size": 2},
        {"repetition_penalty": 1.5},
        {"repetition_penalty": 1.5, "num_beams": 1},
        pytest.param(
            {"encoder_repetition_penalty": 1.5},
            marks=pytest.mark.xfail(not stock_rewards_each_beam(), reason="stock is at fault"),
        ),
        {"eos_token_id": [0, 1, 12]},
        {"renormalize_logits": False},
        {"encoder_no_repeat_ngram_size": 1, "sequence_bias": [[[9], 3.0]]},
        {"exponential_decay_length_penalty": (3, 1.5), "max_new_tokens": 9},
        {"num_beams": 9, "num_return_sequences": 3},
        {"logits_processor": [BiasByRow()]},
        {"stopping_criteria": [EndAtToken()]},
        {"prefix_allowed_tokens_fn": lambda sentence, _: [0, 1, *range(5 + sentence, 40)]},
        {"decoder_input_ids": torch.tensor([[7, 8]] * len(SOURCES))},
        {"attention_mask": None},
    ],
    ids=lambda options: "+".join(options),
)
def test_honours_the_generation_config(load, family, options):
    model, tokenizer = load(family)
    ours, stock = both(model, tokenizer, **options)
    assert ours.tolist() == stock.tolist()
    # `Translator` reads the config without `generate`, and sorts its batch.
    if not options.keys() & {"decoder_input_ids", "attention_mask", "num_return_sequences"}:
        asked = {"prompt": "", "generation": {"max_length": 24, **options}}
        found, expected = (
            Translator(model, tokenizer, **how, **asked).nbest(SOURCES)
            for how in ({"profile": "off"}, {"plain": True})
        )
        # As the model wrote them, since plain search leaves ASCII punctuation in Chinese.
        assert [one.best[0].output for one in found] == [one.best[0].output for one in expected]


@pytest.mark.parametrize("family", ["t5", "pegasus"])
def test_each_beam_is_rewarded_for_its_sources_tokens(load, family):
    model, tokenizer = load(family)
    generation = {"max_length": 24, "encoder_repetition_penalty": 1.5}
    translator = Translator(model, tokenizer, profile="off", prompt="", generation=generation)
    for source in SOURCES:
        (found,) = translator.nbest([source])
        ids = torch.tensor([found.requests[0].ids])
        reward = hf.EncoderRepetitionPenaltyLogitsProcessor(1.5, ids.expand(4, -1))
        (stock,) = model.generate(ids, num_beams=4, max_length=24, logits_processor=[reward])
        assert found.best[0].tokens == stock.tolist()


@pytest.mark.parametrize("family", ["trained", "t5"])
def test_returns_stock_scores(load, family):
    model, tokenizer = load(family)
    asked = {"return_dict_in_generate": True, "output_scores": True, "output_logits": True}
    ours, stock = both(model, tokenizer, num_return_sequences=2, **asked)
    assert ours.beam_indices.tolist() == stock.beam_indices.tolist()
    for name in ("sequences_scores", "scores", "logits"):
        torch.testing.assert_close(ours[name], stock[name], atol=2e-3, rtol=1e-3)
    ours.sequences[0, 0] = 0  # An ordinary tensor, which a user may go on to train with.


@pytest.mark.parametrize(
    "option",
    [
        {"do_sample": True},
        {"output_attentions": True},
        {"decoder_inputs_embeds": torch.zeros(5, 1, 32)},
    ],
)
def test_refuses_by_name(load, option):
    with pytest.raises(PenaltyBeamError, match=next(iter(option))):
        both(*load("marian"), **option)


def test_weights_are_never_stale(load):
    model, tokenizer = load("marian")
    batch = tokenizer(SOURCES, padding=True, return_tensors="pt")
    search = PenaltyBeamSearch(tokenizer, "off")
    before = model.generate(**batch, max_length=12, custom_generate=search)
    model(**batch, labels=batch.input_ids).loss.backward()
    torch.optim.SGD(model.parameters(), 0.5).step()
    after = model.generate(**batch, max_length=12, custom_generate=search)
    assert before.tolist() != after.tolist() == model.generate(**batch, max_length=12).tolist()


def test_an_adapter_is_used(load):
    peft = pytest.importorskip("peft")
    model, tokenizer = load("marian")
    before, _ = both(model, tokenizer)
    config = peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    ours, stock = both(peft.get_peft_model(model, config).eval(), tokenizer)
    assert before.tolist() != ours.tolist() == stock.tolist()


@pytest.mark.parametrize("family", ["trained", "t5", "mbart"])
def test_penalties_agree_between_lean_and_general_steps(load, family):
    model, tokenizer = load(family)
    batch = tokenizer(SOURCES, padding=True, return_tensors="pt")
    search = PenaltyBeamSearch(tokenizer, Profile(rescoring=Rescoring(coverage=0.1)), **LANGUAGES)
    options = {"num_beams": 4, "max_length": 20, "output_scores": True, "custom_generate": search}
    lean = model.generate(**batch, **options, return_dict_in_generate=True)
    model.lm_head.register_forward_hook(lambda *_: None)
    assert isinstance(build_network(model), GeneralNetwork)
    general = model.generate(**batch, **options, return_dict_in_generate=True)
    assert lean.sequences.tolist() == general.sequences.tolist()
    torch.testing.assert_close(
        lean.sequences_scores, general.sequences_scores, atol=1e-3, rtol=1e-3
    )
    assert model.generate(**batch, **options).tolist() == lean.sequences.tolist()


@pytest.mark.parametrize("family", ["marian", "t5"])
@pytest.mark.parametrize(
    "profile",
    [
        "paper",
        Profile(attention=False, rescoring=None, renormalize=False, survival=None, pruning=None),
    ],
)
def test_one_formula_serves_both_searches(load, family, profile):
    model, tokenizer = load(family)
    batch = {
        **tokenizer(SOURCES, padding=True, return_tensors="pt"),
        "max_length": 24,
        "num_beams": 4,
    }
    search = PenaltyBeamSearch(tokenizer, profile, **LANGUAGES)
    charged = processors(tokenizer, batch["input_ids"], profile, **LANGUAGES)
    ours = model.generate(**batch, custom_generate=search).tolist()
    assert ours == model.generate(**batch, logits_processor=charged).tolist()
    assert ours != model.generate(**batch).tolist()


def test_an_ensemble_averages_log_probabilities(load):
    model, tokenizer = load("marian")
    other = copy.deepcopy(model)
    other.model.encoder.layers[0].fc1.weight.data.neg_()
    batch = tokenizer(SOURCES[1], return_tensors="pt")
    search = PenaltyBeamSearch(tokenizer, "off", ensemble=[other])
    ids = model.generate(**batch, num_beams=1, max_length=9, custom_generate=search)
    logits = sum(
        m(**batch, decoder_input_ids=ids[:, :-1]).logits.log_softmax(-1) for m in (model, other)
    )
    assert logits[0, :, :-1].argmax(-1)[:-1].tolist() == ids[0, 1:-1].tolist()


@pytest.mark.parametrize("vocabulary", [3, 200, 1024, 2001])
def test_block_top_k_is_exact(vocabulary):
    torch.manual_seed(vocabulary)
    scores, totals = torch.randn(6, 4, vocabulary), torch.randn(6, 4)
    scores[0, :, -1] = 9
    values, beams, tokens = top_candidates(scores, totals, 8)
    expected = (scores + totals[..., None]).flatten(1).topk(8)
    assert values.tolist() == expected.values.tolist()
    assert (beams * vocabulary + tokens).tolist() == expected.indices.tolist()


@pytest.mark.parametrize("threads", [2, 5])
@pytest.mark.parametrize("family", ["trained", "t5", "mbart"])
def test_same_ids_on_any_number_of_threads(load, set_threads, family, threads):
    """With two, a batch is shared among workers. With five, attention is torch's, as on a GPU."""
    model, tokenizer = load(family)
    sources = SOURCES * 2 if threads == 2 else SOURCES[:3]
    batch = tokenizer(sources, padding=True, padding_side="left", return_tensors="pt")
    options = {**batch, "num_beams": 4, "max_length": 12}
    searches = [PenaltyBeamSearch(tokenizer, name, **LANGUAGES) for name in ("off", "default")]
    expected = [model.generate(**options, custom_generate=one) for one in (None, searches[1])]
    set_threads(threads)
    found = [model.generate(**options, custom_generate=search) for search in searches]
    assert [ids.tolist() for ids in found] == [ids.tolist() for ids in expected]
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("family", ["trained", "t5"])
@pytest.mark.parametrize(
    "options",
    [{}, {"num_beams": 1}, {"min_length": 9}, {"suppress_tokens": list(range(3, 4900))}],
    ids=lambda options: "+".join(options),
)
def test_same_ids_with_a_vocabulary_that_is_estimated(load, family, options):
    model, tokenizer = load(family)
    torch.manual_seed(6)  # Random weights make many near ties, which an estimate may turn.
    model.resize_token_embeddings(5003, mean_resizing=False)
    ours, stock = both(model, tokenizer, **options)
    assert ours.tolist() == stock.tolist()


def test_a_greedy_score_is_a_mean_log_probability(load):
    model, tokenizer = load("t5")
    options = {"prompt": "", "beams": 1, "generation": {"max_length": 6}}
    (result,) = Translator(model, tokenizer, "off", **options).stream("cat.")
    batch = tokenizer("cat.", return_tensors="pt")
    labels = model.generate(**batch, max_length=6)[:, 1:]
    assert result.score == pytest.approx(-model(**batch, labels=labels).loss.item(), abs=1e-3)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("family", ["trained", "t5"])
def test_half_precision(load, family, dtype):
    model, tokenizer = load(family)
    batch = tokenizer(SOURCES, padding=True, return_tensors="pt")
    asked = {
        "return_dict_in_generate": True,
        "output_logits": True,
        "max_length": 8,
        "num_beams": 1,
    }
    output = model.to(dtype).generate(
        **batch, **asked, custom_generate=PenaltyBeamSearch(tokenizer, **LANGUAGES)
    )
    # Every step's logits, against the model's own pass in float32 over what was written.
    expected = model.float()(**batch, decoder_input_ids=output.sequences[:, :-1]).logits
    running = output.sequences[:, :-1].eq(tokenizer.eos_token_id).cumsum(1) == 0
    errors = (torch.stack(output.logits, 1) - expected).norm(dim=2) / expected.norm(dim=2)
    assert running.sum() > 15
    assert 0 < errors[running].median() < 20 * torch.finfo(dtype).eps


def test_survival_changes_what_is_found_and_not_its_score(load):
    model, tokenizer = load("marian")
    batch = tokenizer(SOURCES, padding=True, return_tensors="pt")
    asked = {"return_dict_in_generate": True, "output_scores": True, "max_length": 16}
    found = []
    for survival in (None, Survival(progress=2.0)):
        profile = Profile(rescoring=None, survival=survival)
        output = model.generate(
            **batch, **asked, custom_generate=PenaltyBeamSearch(tokenizer, profile)
        )
        steps = model.compute_transition_scores(
            output.sequences, output.scores, output.beam_indices
        )
        means = steps.sum(1) / (output.beam_indices >= 0).sum(1)
        torch.testing.assert_close(output.sequences_scores, means, atol=1e-4, rtol=0)
        found.append("".join(tokenizer.batch_decode(output.sequences, skip_special_tokens=True)))
    assert len(found[1].encode()) > len(found[0].encode())


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_temperature(load, family):
    model, tokenizer = load(family)
    batch = {
        **tokenizer(SOURCES, padding=True, return_tensors="pt"),
        "num_beams": 4,
        "max_length": 12,
        "return_dict_in_generate": True,
        "output_scores": True,
    }
    search = PenaltyBeamSearch(tokenizer, Profile.from_pretrained("off").replace(temperature=3.0))
    warm = {"logits_processor": [hf.TemperatureLogitsWarper(3.0)], "renormalize_logits": True}
    ours, stock = model.generate(**batch, custom_generate=search), model.generate(**batch, **warm)
    assert ours.sequences.tolist() == stock.sequences.tolist()
    torch.testing.assert_close(ours.sequences_scores, stock.sequences_scores, atol=1e-3, rtol=0)
    assert (ours.sequences_scores < model.generate(**batch).sequences_scores).all()
