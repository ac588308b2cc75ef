"""Alignment heads, against the links that the toy task has by construction."""

import pytest
import toy

from hf_penalty_beam import Translator
from hf_penalty_beam.models import alignment_heads as heads

SENTENCES = ["big red bird eats blue fish.", "house likes tree dog.", "dog sees cat."]


@pytest.mark.parametrize(("name", "share"), [("translator", 0.8), ("lm_translator", 0.5)])
def test_the_chosen_heads_align_words(request, name, share):
    """Chance would get a fifth right. The language model has two layers, and aligns roughly."""
    links = []
    for result in request.getfixturevalue(name).stream(SENTENCES, explain=True):
        (one,) = result.explanation
        pairs = [(one.source_words[i], one.output_words[j]) for i, j in one.alignment]
        links += [word in toy.WORDS.get(source, "") for source, word in pairs if word != "。"]
    assert len(links) > 10 and sum(links) >= share * len(links)


def test_the_choice_is_cached_by_weights(load, monkeypatch):
    translator = Translator(*load("trained-lm"), source_lang="en", target_lang="zh")
    chosen = heads.alignment_heads(translator.model, translator.prompting)
    monkeypatch.setattr(heads, "_chosen", {})  # As in a new process.
    monkeypatch.setattr(heads, "choose_heads", lambda *_: [(0, 3)])
    assert heads.alignment_heads(translator.model, translator.prompting) == chosen != [(0, 3)]
    translator.model.lm_head.weight.data += 1
    assert heads.alignment_heads(translator.model, translator.prompting) == [(0, 3)]


def test_a_model_with_no_good_heads_says_so_and_does_without(load, caplog):
    model, tokenizer = load("llama")
    model.lm_head.weight.data += 1e-3  # So that no other test has heard the warning.
    seen = []

    class Spy:
        def bind(self, source):
            return lambda beams, scores: seen.append(beams.attention)

    Translator(model, tokenizer, target_lang="zh", scorers=[Spy()])("cat.")
    assert "No attention head" in caplog.text
    assert seen and all(attention is None for attention in seen)


@pytest.mark.slow
def test_t5_gets_other_heads_than_its_last_layer():
    translator = Translator.from_pretrained("google-t5/t5-small", target_lang="fr")
    chosen = heads.alignment_heads(translator.model, translator.prompting)
    assert len({layer for layer, _ in chosen}) > 1
    (result,) = translator.stream("The black cat sleeps.", explain=True)
    (one,) = result.explanation
    links = {(one.source_words[i], one.output_words[j]) for i, j in one.alignment}
    assert {("black", "noir"), ("cat", "chat")} <= links
