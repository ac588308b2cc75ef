"""What a result holds on request: alternatives, explanations, and whole documents."""

from itertools import product
from math import exp, log

import pytest
import torch
import toy

from hf_penalty_beam import PenaltyBeamError, Profile, Translator
from hf_penalty_beam.search.hypothesis import Features, Hypothesis
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.translate.risk import risk


def test_alternatives_are_the_best_of_all_choices(translator):
    text = "cat sees dog.\n\nred bird eats fish."
    (line,), (result,) = translator.nbest([text], 8), translator.stream(text, alternatives=4)
    scores = {}
    for chosen in product(*line.lists):
        scores.setdefault(line.text(chosen), sum(one.score for one in chosen) / 2)
    expected = sorted(scores, key=scores.get, reverse=True)[:4]
    assert [one.text for one in result.alternatives] == expected
    assert [one.score for one in result.alternatives] == pytest.approx(
        [scores[t] for t in expected]
    )
    assert (result.text, len(expected)) == (expected[0], 4)
    assert len(next(translator.stream("cat sees dog.", alternatives=7)).alternatives) > 4


def test_an_explanation_has_the_models_probabilities_and_each_charge(load):
    model, tokenizer = load("marian")
    profile = Profile(rescoring=None, renormalize=False, protect=False)
    limits = {"min_length": 30, "max_length": 40, "renormalize_logits": False}
    translator = Translator(model, tokenizer, profile, generation=limits)
    (result,) = translator.stream("cat sees dog.", explain=True)
    (explained,), best = result.explanation, translator.nbest(["cat sees dog."])[0].best[0]
    ids = torch.tensor([best.tokens])
    logits = model(
        **tokenizer("cat sees dog.", return_tensors="pt"), decoder_input_ids=ids[:, :-1]
    ).logits
    expected = logits.log_softmax(2).gather(2, ids[:, 1:, None]).flatten().tolist()
    assert [one.log_probability for one in explained.tokens] == pytest.approx(expected, abs=1e-3)
    paid = torch.tensor([0, *best.totals]).diff() - torch.tensor(expected)
    charged = [sum(one.charges.values()) for one in explained.tokens]
    assert charged[:-1] == pytest.approx(paid[:-1].tolist(), abs=1e-3)  # The last may be forced.
    assert list(explained.tokens[0].charges) == ["duplicates", "length"]


def test_words_are_aligned(translator):
    (explained,) = next(translator.stream("red bird eats fish.", explain=True)).explanation
    links = {explained.output_words[t]: explained.source_words[s] for s, t in explained.alignment}
    expected = {"红": "red", "飞": "bird", "吃": "eats", "鲤": "fish"}
    assert sum(links[word] == source for word, source in expected.items()) >= 3


def test_a_string_may_be_a_document(translator):
    texts = ["# cat.\n\n```\ncat.\n```\n", "- red\n  dog.\n"]
    assert translator(texts, format="markdown") == [
        "# 小猫。\n\n```\ncat.\n```\n",
        "- 红色小狗。\n",
    ]
    (result,) = translator.stream("<p>cat.</p><pre>dog.</pre>", format="html", alternatives=2)
    first, second = (one.text for one in result.alternatives)
    assert result.text == first == "<p>小猫。</p><pre>dog.</pre>" != second
    assert second.endswith("</p><pre>dog.</pre>")
    with pytest.raises(PenaltyBeamError, match="no format 'docx'"):
        translator("cat.", format="docx")


def test_a_flag_in_a_branch_reaches_its_message(load):
    tokenizer = load("trained")[1]
    sevens = [index for token, index in tokenizer.get_vocab().items() if "7" in token]
    translator = Translator(*load("trained"), generation={"suppress_tokens": sevens})
    (line,) = translator.nbest(["cat {n, plural, one {dog 7 fish} other {cat}}."])
    assert "7" not in line.segments[0].text
    assert line.best[0].flags == ("numbers",)


def test_risk_ranks_wrong_translations_first(trained):
    weak, pairs = Translator.from_pretrained(trained / "checkpoint-200"), toy.pairs(150, seed=30)
    results = list(weak.stream(source for source, _ in pairs))
    wrong, right = (
        [
            (one.source.count("X"), one.risk)
            for one, (_, target) in zip(results, pairs, strict=True)
            if (one.text == target) == is_right
        ]
        for is_right in (False, True)
    )
    assert min(len(wrong), len(right)) > 10
    assert all(0 < chance < 1 for _, chance in wrong + right)
    # Placeholders lower a risk, but spare this model no mistake, so only like lines are compared.
    alike = [a > b for (ours, a), (theirs, b) in product(wrong, right) if ours == theirs]
    assert sum(alike) > 0.65 * len(alike) > 300


def test_risk_by_hand():
    best = [Hypothesis(0, Features(-1.9, 2), message=Message("打开 file"))]
    odds = 4.63 + 3.19 * log(0.05 + 0.95) - 1.07 * log(8 + 4) - 0.64 * 4 / 6 - 0.5
    for flags, more in (([], -4.35 * 0.5**0.5), (["short"], 2)):
        expected = 1 / (1 + exp(-odds - more))
        assert risk("Open file", best, flags, 0.5, 3) == pytest.approx(expected)
    assert risk("123", [], [], 0, 0) == 0


def test_what_goes_around_the_model_lowers_the_risk(translator):
    (line,) = translator.nbest(["`dog` sees %s."])
    result = line.translation(None)
    kept, bare = (risk(line.source, line.best, result.flags, 0, count) for count in (5 + 2, 0))
    assert result.risk == kept < bare
