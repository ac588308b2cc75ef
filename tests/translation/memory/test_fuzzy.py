"""Fuzzy matches: the index against a plain loop, the votes against their formula, and the search."""

import math
import random
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
import toy

from hf_penalty_beam import Memory, Profile, Translator, learn_qtable
from hf_penalty_beam.generation.scorers.request import Request
from hf_penalty_beam.generation.scorers.source import Source
from hf_penalty_beam.generation.search.hypothesis import Hypothesis
from hf_penalty_beam.generation.search.state import Beams
from hf_penalty_beam.models.vocabulary import vocabulary_of
from hf_penalty_beam.translation.memory import fuzzy, votes
from hf_penalty_beam.translation.memory.fuzzy import FuzzyIndex, Rows
from hf_penalty_beam.translation.memory.indexed_pairs import FuzzyMatch, text_ids
from hf_penalty_beam.translation.memory.meaning_guard import MeaningGuard, _Shifted

SHIFTS = [0.0, 3.0, -1.5, -0.4]


def terms(row):
    return {*row, *pairwise([None, *row])}


def test_the_index_finds_what_a_loop_finds(monkeypatch):
    monkeypatch.setattr(fuzzy, "_CHUNK", 7)
    rng = random.Random(0)
    rows = [rng.choices(range(12), k=rng.randint(1, 7)) for _ in range(50)]
    index, counts = FuzzyIndex.build(Rows.of(rows)), Counter(t for row in rows for t in terms(row))

    def weight(some):
        return sum(math.log1p(len(rows) / max(1, counts[term])) for term in some)

    for query in map(list, zip(*(rng.choices(range(13), k=20) for _ in range(4)), strict=True)):
        own = terms(query)
        dice = [2 * weight(own & t) / (weight(own) + weight(t)) for t in map(terms, rows)]
        found, similarities = index.nearest(query, 5)
        assert similarities[0] == pytest.approx(max(dice))
        assert similarities == pytest.approx([dice[row] for row in found])
        assert len(set(found)) == 5
    assert index.nearest([99], 5) == index.nearest([], 5) == ([], [])


def test_a_rare_term_is_found_among_more_rows_than_a_look_up_reads():
    rows = [[1, 2, 1000 + n, 3] for n in range(3 * fuzzy._MAX_POSTINGS)]
    assert FuzzyIndex.build(Rows.of(rows)).nearest([1, 2, 1005, 3], 1) == ([5], [pytest.approx(1)])


@pytest.mark.parametrize("renormalized", [True, False])
def test_votes_follow_their_formula(translator, renormalized):
    prompting, size = translator.prompting, len(translator.tokenizer)
    source = Source.of(prompting, Request.of(prompting, ["cat sees dog", "big red bird"]), "cpu")
    ids, (first, *rest) = source.ids, text_ids(source.requests[0], source.vocabulary.source)
    matches = [
        FuzzyMatch(0.7, np.array([first]), np.array([5, 6, 7, 8, 0]), shifts=np.array(SHIFTS)),
        FuzzyMatch(0.2, np.array([first, *rest]), np.array([5, 7, 8, 7, 9, 0])),
    ]
    charge, tokens = votes.Votes(source, [matches, []]).charge, [5, 6, 7]
    beams = Beams(ids, torch.arange(2), renormalized=renormalized)
    beams.attention = torch.zeros(2, 1, ids.shape[1]).index_fill(2, torch.tensor(0), 1)
    before = torch.randn(2, 1, size, generator=torch.manual_seed(0)).log_softmax(2)
    before[..., 6] = -math.inf
    before = before.log_softmax(2)
    for length in (1, 2, 3):
        beams.tokens, scores = torch.tensor(tokens[:length]).expand(2, 1, -1), before.clone()
        charge(beams, scores)

    expected, sums = before.clone(), Counter()
    # All attention is on the first token. The first match has it, and one of its two bigrams.
    runs, shifts = ([0, 0, 3, 0], [0, 1, 0, 1, 0]), (SHIFTS, [0] * 5)
    for match, bigrams, *each in zip(matches, (0.5, 1), runs, shifts, strict=True):
        for token, run, shift in zip(match.target[1:].tolist(), *each, strict=True):
            surprisal = min(20, -before[0, 0, token].item())
            features = 1, match.similarity, 1, bigrams, surprisal, token in tokens[1:]
            sums[token] += math.exp(np.dot(votes.WEIGHTS[run], features) + 2 * min(0, shift + 0.5))
    for token, total in sums.items():
        expected[0, 0, token] += math.log1p(total)
    torch.testing.assert_close(scores, expected if renormalized else expected.log_softmax(2))


CORRECTED = "tree big red blue dog eats.", "树木巨大红色蓝天飞鸟吃掉。"
SIMILAR = "house tree big red blue dog eats."


def test_a_correction_steers_a_similar_sentence_at_once_and_the_glossary_outranks_it(translator):
    memory = Memory()
    own = translator.variant(memory=memory)
    assert own(SIMILAR) == "房子树木巨大红色蓝天小狗吃掉。"
    memory.add(*CORRECTED)
    (result,) = own.stream(SIMILAR, alternatives=2)
    assert "房子树木巨大红色蓝天飞鸟吃掉。" in [one.text for one in result.alternatives]
    similar, other = own.stream([SIMILAR, "fish sees"])
    assert (similar.origin, similar.matches, other.matches) == ("search", (CORRECTED,), ())
    assert "小狗" in own(SIMILAR, glossary={"dog": "小狗"})


def less_sure(load, scale):
    """The toy model is all but certain of each word, as a real one is not. This scales its logits."""
    model, tokenizer = load("trained")
    for weight in model.model.decoder.layers[-1].final_layer_norm.parameters():
        weight.data *= scale
    return Translator(model, tokenizer)


def without_the_guard(monkeypatch):
    monkeypatch.setattr(
        MeaningGuard, "decode", lambda self, some, done: (some, self.search(some, done))
    )


def test_the_memorys_wording_reaches_sentences_that_it_lacks(load):
    pairs = [(source, target.replace("小猫", "飞鸟")) for source, target in toy.pairs(300)]
    known = {source for source, _ in pairs}
    new = [source for source, _ in toy.pairs(80, seed=1) if "cat" in source and source not in known]
    new = [source for source in new if "bird" not in source]  # That word is 飞鸟 already.
    translator = less_sure(load, 0.5)
    unaided, steered = translator(new), translator(new, memory=Memory(pairs, cache=False))
    assert unaided == [dict(toy.pairs(80, seed=1))[source] for source in new]
    # Most lines take the memory's word, and no line changes in any other way.
    assert (
        sum(a == b.replace("小猫", "飞鸟") for a, b in zip(steered, unaided, strict=True))
        > len(new) / 2
    )
    assert [one.replace("飞鸟", "小猫") for one in steered] == [
        one.replace("飞鸟", "小猫") for one in unaided
    ]


def test_a_word_that_the_model_also_knows_is_taken_everywhere(load):
    # The model gets a second word for "cat", which is 2 nats less likely wherever it stands.
    model, tokenizer = load("trained")
    for space in ("", "▁"):
        usual, second = tokenizer.convert_tokens_to_ids([f"{space}小猫", f"{space}飞鸟"])
        model.lm_head.weight.data[second] = model.lm_head.weight.data[usual]
        model.final_logits_bias[0, second] = -2
    translator = Translator(model, tokenizer)
    stored = {s: t.replace("小猫", "飞鸟") for s, t in toy.pairs(300) if "bird" not in s}
    new = {
        s: t for s, t in toy.pairs(80, seed=1) if "cat" in s and "bird" not in s and s not in stored
    }
    assert len(new) > 10
    assert translator(new) == list(new.values())
    steered = translator(new, memory=Memory(list(stored.items()), cache=False))
    assert steered == [target.replace("小猫", "飞鸟") for target in new.values()]


def test_a_near_match_does_not_overrule_the_word_that_has_changed(load, monkeypatch):
    translator = less_sure(load, 0.35)
    stored = [p for p in toy.pairs(200, seed=2) if "big" in p[0] and "red" not in p[0]]
    stored = [pair for pair in stored if pair.source.count(" ") >= 3][:20]
    sources = [source.replace("big", "red") for source, _ in stored]
    expected = [target.replace("巨大", "红色") for _, target in stored]
    assert translator(sources, memory=stored) == expected
    # The votes alone would write the stored word.
    without_the_guard(monkeypatch)
    assert sum("巨大" in text for text in translator(sources, memory=stored)) > 10


@pytest.mark.parametrize(
    ("output", "others", "agrees"),
    [
        ("红色小猫", 0, True),
        ("小猫", 0, False),
        ("巨大红色小猫", 0, False),  # The total shift is enough, but the old word is still there.
        ("蓝天小猫", 1, False),
        ("蓝天小猫", 2, True),  # The memory shows that this is its word for "red".
    ],
)
def test_which_outputs_express_a_change(translator, output, others, agrees):
    prompting, vocabulary = translator.prompting, vocabulary_of(translator.tokenizer)
    word_shifts = {"巨大": -1.5, "红色": 6.0}

    def encoded(text):
        return prompting.as_hypothesis(*prompting.encode_targets([f"看见{text}"]))

    def shifted(text):
        shifts = [word_shifts.get(vocabulary.target.join([t]), 0) for t in encoded(text)[1:]]
        return _Shifted(request, matches[0], [Hypothesis(0, None, encoded(text))], np.array(shifts))

    stored = [("big cat", "巨大小猫"), ("red dog", "蓝天小狗"), ("red tree", "蓝天树木")]
    matches = tuple(
        FuzzyMatch(0.5, np.array(*prompting.encode([f"sees {source}"])), np.array(encoded(target)))
        for source, target in stored[: 1 + others]
    )
    matches = matches[0]._replace(changes=[range(1, 2)]), *matches[1:]
    request = replace(*Request.of(prompting, ["sees red cat"]), matches=matches)
    guard = MeaningGuard(None, vocabulary, None)
    assert guard._agrees(shifted(output), shifted("红色小猫")) == agrees


def test_a_memory_can_give_exact_matches_only(load):
    translator, (source, target) = less_sure(load, 0.35), CORRECTED
    exact, near = translator.stream([source, SIMILAR], memory=Memory([CORRECTED], fuzzy=False))
    assert (exact.text, near.text, near.matches) == (target, translator(SIMILAR), ())
    assert translator(SIMILAR, memory=[CORRECTED]) != near.text


def test_a_profiles_own_qtable_is_not_learned_twice(translator):
    table = learn_qtable(translator, toy.pairs(10), held_out=toy.pairs(2)).profile.qtable
    memory = Memory(toy.pairs(100), cache=False)
    translator.variant(Profile(qtable=table, qtable_weight=1), memory=memory)("cat likes.")
    assert [held["pairs"][1] for held in memory.prepared.values()] == [None]


@pytest.mark.parametrize("family", ["t5", "nllb", "mbart50"])
def test_prompts_and_language_tokens_are_no_part_of_a_match(load, family, monkeypatch):
    without_the_guard(monkeypatch)  # These models write noise, from which it might drop the match.
    target = "de" if family == "t5" else "zh"
    memory = [("cat sees dog", "小猫"), ("cat " * 300, "长")]
    own = Translator(
        *load(family),
        source_lang="en",
        target_lang=target,
        generation={"max_length": 8},
        memory=memory,
    )
    same, other = own.nbest(["cat sees dog, cat sees dog", "7Z"])
    assert (same.fuzzy, other.fuzzy) == ([memory[0]], [])


def test_novelty_is_measured_against_the_memorys_own():
    index = FuzzyIndex.build(Rows.of([[1, 2], [1, 2, 3], [1, 2, 4]]))
    usual = 4 / 16  # 3, 4 and their two bigrams, of 4 + 6 + 6 terms.
    assert index.novelty([[1, 2], [1, 9], []]) == pytest.approx(np.array([0, 2 / 4, 0]) - usual)


@pytest.mark.parametrize("pair", [("cat " * 300, "长"), ("%s", "%s"), ("cat", "猫狗" * 300)])
def test_a_memory_with_nothing_to_learn_from_changes_no_search(translator, pair):
    texts = ["cat sees dog.", pair[0].strip()]
    assert translator(texts, memory=[pair]) == [translator(texts[0]), pair[1]]
