"""Teacher forcing, against a pass of the stock model over one row at a time."""

import numpy as np
import pytest
import torch
import toy

from hf_penalty_beam.models import upcasting
from hf_penalty_beam.models.families.family import Languages
from hf_penalty_beam.models.prompts import Prompting
from hf_penalty_beam.models.runtime.cpu import forcing
from hf_penalty_beam.models.runtime.networks import build_network
from hf_penalty_beam.models.teacher_forcing import log_probabilities


@pytest.mark.parametrize("family", ["marian", "m2m100", "gemma3", "qwen3_5"])
def test_each_token_gets_the_models_own_probability(load, family):
    model, tokenizer = load(family)
    prompting = Prompting(model, tokenizer, Languages("en", "zh"), Languages(), None)
    sources, targets = zip(*toy.pairs(4), strict=True)
    sources, targets = prompting.encode(sources), prompting.encode_targets(targets)
    found = log_probabilities(
        model, sources, [prompting.as_hypothesis(target) for target in targets]
    )
    for source, target, values in zip(sources, targets, found, strict=True):
        if model.config.is_encoder_decoder:
            features = {"input_ids": source, "labels": target}
        else:
            features = {"input_ids": source + target, "labels": [-100] * len(source) + target}
        with torch.no_grad():
            loss = model(**{name: torch.tensor([ids]) for name, ids in features.items()}).loss
        assert len(values) == len(target)
        np.testing.assert_allclose(-values.mean(), loss, rtol=1e-4)


@pytest.mark.parametrize("family", ["marian", "m2m100", "t5", "trained-lm", "gemma3"])
def test_the_kernels_give_the_same_probabilities(load, family, monkeypatch):
    monkeypatch.setattr(forcing, "_BATCH_TOKENS", 200)
    monkeypatch.setattr(forcing, "_ROWS_OF_LOGITS", 3)
    monkeypatch.setattr("hf_penalty_beam.models.runtime.cpu.network._TOKENS_PER_CALL", 12)
    model, tokenizer = load(family)
    prompting = Prompting(model, tokenizer, Languages("en", "zh"), Languages(), "{text}")
    sources, targets = zip(*toy.pairs(6), strict=True)
    sources, targets = prompting.encode(sources), prompting.encode_targets(targets)
    # Each source has several targets, and each target several sources.
    rows = [(s, prompting.as_hypothesis(t)) for s in sources for t in [*targets[:3], targets[0]]]
    network, columns = build_network(model), list(zip(*rows, strict=True))
    with forcing.encoding_once(network, sources[::2]):  # The second pass reuses half of them.
        found = [
            row for _ in range(2) for row in forcing.forced_log_probabilities(network, *columns)
        ]
    for own, expected in zip(found, log_probabilities(model, *columns) * 2, strict=True):
        np.testing.assert_allclose(own, expected, atol=1e-3)


def test_upcast_products_agree_with_float32(load, monkeypatch):
    monkeypatch.setattr(upcasting, "_VALUES_PER_CHUNK", 100)
    model, ids = load("trained-lm")[0], torch.arange(5, 25)[None]
    with torch.no_grad():
        exact = model.bfloat16().float()(ids).logits
        with upcasting.Float32Upcast():
            found = model.bfloat16()(ids).logits
    assert found.dtype == torch.bfloat16
    torch.testing.assert_close(found.float(), exact, atol=0.25, rtol=0.02)
