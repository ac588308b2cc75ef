"""A user's scorer, through each way in."""

import pytest
import torch
from toy import SOURCES

from hf_penalty_beam import PenaltyBeamError, PenaltyBeamSearch, Translator, penalty_processors


class SumOfIds:
    """Favours a token that depends on the whole prefix, which it reads or carries."""

    def __init__(self, carries):
        self.carries = carries

    def bind(self, source):
        def charge(beams, scores):
            total = beams.tokens.sum(2)
            if self.carries:
                total = beams.carried[self] = beams.carried.get(self, 0) + beams.tokens[..., -1]
            favoured = (total + source.sentence_bytes[beams.sentences, None].long()) % 40 + 3
            scores.scatter_add_(2, favoured[..., None], torch.full_like(scores[..., :1], 6))

        return charge


@pytest.mark.parametrize("beams", [1, 4])
def test_carried_state_follows_its_beam_in_every_search(load, beams):
    model, tokenizer = load("marian")
    batch = tokenizer(SOURCES, padding=True, return_tensors="pt")

    def generate(**way):
        output = model.generate(**batch, max_length=16, num_beams=beams, **way)
        return tokenizer.batch_decode(output, skip_special_tokens=True)

    reading, carrying = [SumOfIds(False)], [SumOfIds(True)]
    expected = generate(
        logits_processor=penalty_processors(tokenizer, batch.input_ids, "off", scorers=reading)
    )
    assert expected != generate()
    assert expected == generate(
        logits_processor=penalty_processors(tokenizer, batch.input_ids, "off", scorers=carrying)
    )
    assert expected == generate(
        custom_generate=PenaltyBeamSearch(tokenizer, "off", scorers=carrying)
    )
    options = {"scorers": carrying, "beams": beams, "generation": {"max_length": 16}}
    flat = str.maketrans("，；：！？（）", ",;:!?()", " ")
    found = Translator(model, tokenizer, "off", **options)(SOURCES)
    assert [text.translate(flat) for text in found] == [text.translate(flat) for text in expected]


def test_finished_sentences_leave_a_scorers_batch(load):
    class Watcher:
        def bind(self, source):
            return lambda beams, scores: sentences.append(len(beams.sentences))

    sentences = []
    Translator(*load("trained"), scorers=[Watcher()])(SOURCES)
    assert sentences[0] == len(SOURCES) > sentences[-1]


def test_a_logits_processor_is_no_scorer(load):
    with pytest.raises(PenaltyBeamError, match="bind"):
        Translator(*load("trained"), scorers=[lambda ids, scores: scores])("cat.")
