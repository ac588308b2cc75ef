"""What a result holds on request: alternatives, explanations, and whole documents."""

from dataclasses import replace
from itertools import product
from math import exp, log
from statistics import fmean

import pytest
import torch
import toy

from hf_penalty_beam import PenaltyBeamError, Profile, Translator
from hf_penalty_beam.generation.search.hypothesis import Features, Hypothesis
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.translation.nbest import NBest
from hf_penalty_beam.translation.risk import risk


def test_alternatives_are_the_best_of_all_choices(translator):
    text = "cat sees dog.\n\nred bird eats fish."
    (line,), (result,) = translator.nbest([text], 8), translator.stream(text, alternatives=4)
    scores = {}
    for chosen in product(*line.hypothesis_lists):
        scores.setdefault(line.text(chosen), sum(one.score for one in chosen) / 2)
    expected = sorted(scores, key=scores.get, reverse=True)[:4]
    assert [one.text for one in result.alternatives] == expected
    assert [one.score for one in result.alternatives] == pytest.approx(
        [scores[t] for t in expected]
    )
    assert (result.text, len(expected)) == (expected[0], 4)
    assert len(next(translator.stream("cat sees dog.", alternatives=7)).alternatives) > 4


def test_one_text_in_other_tokens_crowds_out_no_alternative():
    texts = ["a", "a", "b"]
    part = [Hypothesis(-n, Features(-n, 1), message=Message(text)) for n, text in enumerate(texts)]
    found = [one.text() for one in NBest(Message(""), [part] * 6, False).choices(3)]
    assert found == ["aaaaaa", "baaaaa", "abaaaa"]


def test_flagged_alternatives_come_last_and_malformed_ones_never(translator):
    texts = ["cat sees 7 dog.", "cat sees %s."]
    numbered, named = (one.alternatives for one in translator.stream(texts, alternatives=8))
    has_flags = [bool(one.flags) for one in numbered]
    assert len(numbered) == 8 and has_flags == sorted(has_flags) and any(has_flags)
    assert all("numbers" in one.flags for one in numbered if "7" not in one.text)
    assert len(named) > 1 and not any("placeholders" in one.flags for one in named)


def test_an_explanation_has_the_models_probabilities_and_each_charge(load):
    model, tokenizer = load("marian")
    profile = Profile(rescoring=None, renormalize=False, protect=False, split_sentences=False)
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
        '# 小猫。<a id="cat"></a>\n\n```\ncat.\n```\n',
        "- 红色小狗。\n",
    ]
    (result,) = translator.stream("<p>cat.</p><pre>dog.</pre>", format="html", alternatives=2)
    first, second = (one.text for one in result.alternatives)
    assert result.text == first == "<p>小猫。</p><pre>dog.</pre>" != second
    assert second.endswith("</p><pre>dog.</pre>")
    with pytest.raises(PenaltyBeamError, match="no format 'docx'"):
        translator("cat.", format="docx")


def test_a_flag_in_a_branch_reaches_its_message(translator):
    loses_the_number = toy.Dictation(
        translator.tokenizer, {"dog 7 fish": "小狗鲤鱼", "cat": "小猫"}
    )
    translator = translator.variant(scorers=[loses_the_number])
    (line,) = translator.nbest(["cat {n, plural, one {dog 7 fish} other {cat}}."])
    assert "7" not in line.requests[0].text
    assert (line.best[0].flags, translator.check(line)) == ((), ("numbers",))


def test_risk_ranks_wrong_translations_first(trained):
    weak = Translator.from_pretrained(trained / "checkpoint-90")
    # Among all pairs of a wrong line and a right one, so that a risk by chance scores 0.5.
    pairs = [pair for pair in toy.pairs(600, seed=30) if "X" not in pair[0]]
    results = zip(weak.stream(source for source, _ in pairs), pairs, strict=True)
    risks = {True: [], False: []}
    for one, (_, target) in results:
        risks[one.text == target].append(one.risk)
    assert min(map(len, risks.values())) > 10
    assert fmean(wrong > right for wrong, right in product(risks[False], risks[True])) > 0.65


def test_a_wrong_line_with_placeholders_outranks_every_right_one(load, translator):
    model, tokenizer = load("trained")
    sevens = [index for token, index in tokenizer.get_vocab().items() if "7" in token]
    mute = Translator(model, tokenizer, generation={"suppress_tokens": sevens})
    (wrong,) = mute.stream("`a_long_piece_of_code()` sees 7 %(name)s.")
    pairs = toy.pairs(40, seed=31)
    results = zip(translator.stream(source for source, _ in pairs), pairs, strict=True)
    right = [one.risk for one, (_, target) in results if one.text == target]
    assert "7" not in wrong.text
    assert len(right) > 20 and wrong.risk > max(right)


def test_risk_by_hand():
    best = [Hypothesis(0, Features(-1.9, 2), message=Message("打开 file"))]
    odds = 4.63 + 3.19 * log(0.05 + 0.95) - 1.07 * log(8 + 4) - 0.64 * 4 / 6
    for flags, more in (([], -4.35 * 0.5**0.5), (["short"], 2)):
        expected = 1 / (1 + exp(-odds - more))
        assert risk("Open file", best, flags, 3) == pytest.approx(expected)
    assert risk("123", [], [], 0) == 0


def test_a_memorys_votes_do_not_lower_the_risk():
    alone = Hypothesis(0, Features(-1.9, 2), message=Message("打开"))
    steered = replace(alone, features=Features(-0.1, 2), model_log_prob=-1.9)
    assert risk("Open", [steered], [], 0) == risk("Open", [alone], [], 0)


def test_text_in_placeholders_lowers_the_risk(translator):
    (line,) = translator.nbest(["`dog` sees %s."])
    kept, bare = (risk(line.source.text, line.best, (), count) for count in (5 + 2, 0))
    assert line.translation(()).risk == kept < bare


def test_a_sentence_that_was_translated_in_halves_is_explained_in_halves(load):
    """Together the halves have more tokens than the model has positions."""
    never_ends = {"min_length": 60, "max_length": 60}
    translator = Translator(*load("marian"), generation=never_ends)
    (result,) = translator.stream("cat sees dog, bird eats fish.", explain=True)
    assert [one.source for one in result.explanation] == ["cat sees dog,", "bird eats fish."]
    assert [len(one.tokens) for one in result.explanation] == [59, 59]
