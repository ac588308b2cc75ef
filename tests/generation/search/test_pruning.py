"""Beams that are given up, and rows that the decoder skips."""

import math

import pytest
import torch
import toy
import transformers as hf

from hf_penalty_beam import PenaltyBeamSearch, Profile
from hf_penalty_beam.generation.search.beam import Search
from hf_penalty_beam.generation.search.state import SearchOptions
from hf_penalty_beam.generation.search.stock_processors import settings_from_config
from hf_penalty_beam.models.runtime.decoder import Prediction

# The chances of the end token, 1, 2 and 3, after each token. 4 is the start token.
CHANCES = torch.tensor(
    [
        [0.25, 0.25, 0.25, 0.25],
        [0.90, 0.08, 0.01, 0.01],
        [0.97, 0.01, 0.01, 0.01],
        [0.97, 0.01, 0.01, 0.01],
        [0.01, 0.60, 0.30, 0.09],
    ]
)


class Bigrams:
    def __init__(self):
        self.idle = []

    def step(self, tokens):
        return Prediction(CHANCES[tokens].log(), None)

    def skip(self, idle):
        self.idle.append(idle[0].tolist())

    follow = keep = lambda *_: None


@pytest.mark.parametrize(
    ("gap", "outputs"),
    [(None, [1, 2, 3]), (1.9, [1, 2, 3]), (1.8, [1, 2]), (0.7, [1, 2]), (0.6, [1])],
)
def test_a_beam_is_dropped_at_the_gap(gap, outputs):
    """Token 2 is ln 2 = 0.69 behind token 1, and token 3 is ln 6.7 = 1.897 behind."""
    decoder, prompt = Bigrams(), torch.tensor([[4]])
    options = {"num_beams": 3, "max_length": 9, "eos_token_id": 0}
    search = Search(
        decoder,
        prompt,
        settings_from_config(hf.GenerationConfig(), options, prompt),
        SearchOptions(pruning=gap),
    )
    search.run()
    (found,) = search.finished.hypotheses(False)
    assert [one.tokens[1] for one in found if len(one.tokens) == 3] == outputs
    assert found[0].score == pytest.approx(math.log(0.6 * 0.9) / 2)
    assert decoder.idle[1] == [token not in outputs for token in (1, 2, 3)]
    # At the second step, `1 1` is ln 11.25 = 2.4 behind `1 </s>`, which has ended.
    assert gap is None or len(decoder.idle) == 2


def test_an_nbest_list_is_not_pruned(load, translator):
    model, tokenizer = load("trained")
    profile, batch = Profile(pruning=0.01), tokenizer("cat sees dog.", return_tensors="pt")
    search = PenaltyBeamSearch(tokenizer, profile)
    rows = model.generate(**batch, max_length=24, num_return_sequences=4, custom_generate=search)
    assert len(rows.unique(dim=0)) == 4
    assert len(translator.variant(profile).nbest(["cat sees dog."], 3)[0].hypothesis_lists[0]) == 3


class Watcher(hf.LogitsProcessor):
    def __init__(self):
        self.tables = []

    def __call__(self, input_ids, scores):
        self.tables.append((scores, scores.clone()))
        return scores + 0


@pytest.mark.parametrize("vocabulary", [200, 5003])
def test_a_processor_sees_every_row_and_changes_nothing_by_looking(load, vocabulary):
    model, tokenizer = load("trained")
    torch.manual_seed(0)
    model.resize_token_embeddings(vocabulary, mean_resizing=False)
    options = {**tokenizer(toy.SOURCES, padding=True, return_tensors="pt"), "max_length": 24}
    options["custom_generate"], watcher = PenaltyBeamSearch(tokenizer), Watcher()
    watched = model.generate(**options, logits_processor=[watcher])
    assert watched.tolist() == model.generate(**options).tolist()
    for kept, then in watcher.tables:
        assert len(kept) == 4 * len(toy.SOURCES) and not kept.isnan().any()
        assert torch.equal(kept, then)


def test_pruned_rows_hold_only_tokens_that_a_processor_allows(load):
    model, tokenizer = load("trained")
    wanted = [tokenizer(text_target=text).input_ids for text in ("小猫。", "小狗看见树木。")]
    seen = []

    def allowed(_, ids):
        seen.append(prefix := ids[1:].tolist())
        paths = [one for one in wanted if one[: len(prefix)] == prefix and one != prefix]
        return [one[len(prefix)] for one in paths] or [tokenizer.eos_token_id]

    batch, search = tokenizer("cat.", return_tensors="pt"), PenaltyBeamSearch(tokenizer)
    options = {"prefix_allowed_tokens_fn": allowed, "max_length": 24}
    output = model.generate(**batch, **options, custom_generate=search)
    assert output[0, 1:].tolist() == wanted[0]
    assert all(any(one[: len(prefix)] == prefix for one in wanted) for prefix in seen)
