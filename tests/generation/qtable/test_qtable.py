import math
import random
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import sacrebleu
import torch
import toy
from scipy import sparse

from hf_penalty_beam import (
    PenaltyBeamError,
    Profile,
    QTable,
    QTableLogitsProcessor,
    Translator,
    learn_qtable,
)
from hf_penalty_beam.generation.qtable import contrast
from hf_penalty_beam.generation.qtable.contrast import ReferenceSteps, learn_contrast
from hf_penalty_beam.generation.qtable.examples import encode_pairs, segment_pairs
from hf_penalty_beam.generation.qtable.predictions import reference_steps
from hf_penalty_beam.generation.qtable.rewards import rewards, solve
from hf_penalty_beam.generation.qtable.states import SourceStates, StateKind, output_states, state
from hf_penalty_beam.generation.scorers.request import Request
from hf_penalty_beam.generation.scorers.source import Source
from hf_penalty_beam.generation.search.state import Beams
from hf_penalty_beam.models.alignment_heads import alignment_heads

START, END = 7, 0


def routes(count):
    rng = random.Random(0)

    def route():
        return [START, *rng.choices(range(1, 7), k=rng.randint(0, 9)), END]

    return [(route(), route()) for _ in range(count)]


@pytest.mark.parametrize("form", ["published", "inverse"])
def test_rewards_against_a_loop_over_sacrebleu(form):
    expected = np.zeros((8, 8))
    for output, reference in routes(200):
        texts = [" ".join(map(str, route[1:-1])) for route in (output, reference)]
        bleu = sacrebleu.sentence_bleu(texts[0], texts[1:]).score / 100
        for sign, route in ((-1, output), (1, reference)):
            for step in range(len(route) - 1):
                worth = bleu if form == "published" else 1 - bleu
                expected[route[step], route[step + 1]] += sign * worth / (len(route) - 1)
    assert rewards(routes(200), 8, form).toarray() == pytest.approx(expected, abs=1e-4)


def steps_after(previous, taken, guessed=1, probabilities=(0.25, 0.7)):
    """References take each of `taken` after the token `previous`."""
    states = output_states(torch.tensor(previous)[:, None])[:, 0].numpy()
    actions = np.array([[action, guessed] for action in taken])
    return ReferenceSteps(
        np.arange(len(taken)), states, actions, np.float32([probabilities] * len(taken))
    )


def as_dict(entries):
    return {(state, action): value for state, action, value in zip(*entries, strict=True)}


@pytest.mark.parametrize("chunks", [1, 10])
def test_the_corrected_model_predicts_the_reference_frequencies(chunks):
    # References take 2 in four steps of five, where the model gives it 0.25 and gives 1 0.7.
    often, seldom = (
        steps_after([7] * 400, [2] * 400),
        steps_after([7] * 100, [1] * 100, 2, (0.7, 0.25)),
    )
    steps = ReferenceSteps(*map(np.concatenate, zip(often, seldom, strict=True)))
    part = np.arange(500) % chunks
    learned = [
        as_dict(kind) for kind in learn_contrast(steps.select(part == n) for n in range(chunks))
    ]
    after_seven, after_two = state(StateKind.PREVIOUS, 7), state(StateKind.PREVIOUS_TWO, 7, 7)
    one, two = (learned[0][after_seven, a] + learned[1].get((after_two, a), 0) for a in (1, 2))
    odds = 0.7 * math.exp(one), 0.25 * math.exp(two), 0.05
    assert odds[1] / sum(odds) == pytest.approx(0.8, abs=0.05)
    assert not any(learned[2:])


def test_entries_seen_once_are_dropped():
    previous, _ = learn_contrast([steps_after([7, 7, 7, 5], [2, 2, 3, 4])], list(StateKind)[:2])
    assert set(as_dict(previous)) == {(7, 1), (7, 2)}


def test_memory_is_bounded_by_forgetting_the_weakest(monkeypatch):
    monkeypatch.setattr(contrast, "_MAX_WEIGHTS", 20)
    previous = [7] * 30 + [*range(10, 60)] * 2
    (entries,) = learn_contrast([steps_after(previous, [2] * 130)], [StateKind.PREVIOUS])
    assert {(7, 1), (7, 2)} <= set(as_dict(entries))
    assert len(entries[0]) <= 10


@pytest.mark.parametrize("family", ["trained", "t5", "mbart50", "trained-lm"])
def test_expectations_against_one_pair_at_a_time(load, folder_of, family, caplog):
    model, tokenizer = load(family)
    eager = type(model).from_pretrained(folder_of(family), attn_implementation="eager")
    prompting = Translator(model, tokenizer, source_lang="en", target_lang="zh").prompting
    groups = [[pair] for pair in (*toy.pairs(6), toy.Pair("cat " * 600, "小猫"))]
    pairs = list(encode_pairs(prompting, groups, ""))
    (steps,) = reference_steps(model, prompting, pairs, lambda _: None)
    assert "Left out 1 pair" in caplog.text
    heads = alignment_heads(model, prompting)
    assert bool(heads) == family.startswith("trained")
    for number, source, target in pairs[:-1]:
        own, route = steps.select(steps.pair == number), prompting.as_hypothesis(target)
        ids = torch.tensor([source])
        with torch.no_grad():
            if model.config.is_encoder_decoder:
                written = torch.tensor([route[:-1]])
                output = eager(ids, decoder_input_ids=written, output_attentions=True)
            else:
                output = eager(torch.tensor([source + route[1:-1]]), output_attentions=True)
        last = slice(1 - len(route), None)
        assert own.actions[:, 0].tolist() == route[1:]
        expected = output.logits[0, last].softmax(-1).gather(1, torch.from_numpy(own.actions))
        assert own.probabilities == pytest.approx(expected.numpy(), abs=1e-3)
        request = Request("", source, prompting.span(source), prompting.languages)
        text = Source.of(prompting, [request], "cpu").is_text[0].nonzero()[:, 0].tolist()
        if not heads:
            assert own.states.shape[1] == 2
            continue
        layers = output.get("cross_attentions") or output.attentions
        seen = torch.stack([layers[layer][0, head, last] for layer, head in heads])
        if not model.config.is_encoder_decoder:
            seen = seen / seen[..., text].sum(2, keepdim=True)
        for step, weights in enumerate(seen.mean(0).tolist()):
            most, second = sorted(text, key=lambda place: -weights[place])[:2]
            before, following = (source[p] if p in text else 0 for p in (most - 1, most + 1))
            assert own.states[step].tolist() == [
                state(StateKind.PREVIOUS, route[step]),
                state(StateKind.PREVIOUS_TWO, route[step], route[max(0, step - 1)]),
                state(StateKind.SOURCE, source[most]),
                state(StateKind.SOURCE_AND_NEXT, source[most], following),
                state(StateKind.SOURCE_AND_PREVIOUS, source[most], before),
                state(StateKind.SOURCE_SECOND, source[second]),
            ]


def test_a_table_is_learned_on_what_the_search_will_see(translator):
    pairs = [
        ("Big cat sees `a b`. Red dog eats %s.", "巨大小猫看见 `a b`。红色小狗吃掉 %s。"),
        ("Big cat sees `a b`. Red dog.", "巨大小猫看见 `a b`，红色小狗。"),
        ("cat sees `a b`.", "小猫看见它。"),
    ]
    assert list(segment_pairs(translator.segmenter, pairs, "zh")) == [
        [("Big cat sees X1.", "巨大小猫看见 X1。"), ("Red dog eats X1.", "红色小狗吃掉 X1。")],
        [("Big cat sees X1. Red dog.", "巨大小猫看见 X1，红色小狗。")],
        [pairs[2]],
    ]


def table_of(tokenizer, entries):
    states, actions, values = map(np.array, zip(*sorted(entries), strict=True))
    return QTable.from_entries([(states, actions, values)], tokenizer)


def test_a_source_state_acts_only_where_its_token_is_read(translator):
    tokenizer = translator.tokenizer
    cat, _ = tokenizer("cat").input_ids
    (tree,) = (t for t in tokenizer(text_target="树木").input_ids if "树" in tokenizer.decode(t))
    table = table_of(tokenizer, [(state(StateKind.SOURCE, cat), tree, 30.0)])
    steered = translator.variant(Profile(qtable=table, qtable_weight=1.0, attention=False))
    assert "树" in steered("dog sees cat.")
    assert steered("dog sees bird.") == translator("dog sees bird.")


def source_of(translator):
    requests = Request.of(translator.prompting, ["cat", "big dog sees red cat.", "fish eats"])
    return Source.of(translator.prompting, requests, "cpu")


@pytest.mark.parametrize("length", [1, 3])
def test_the_kernel_finds_the_states_that_torch_finds(translator, length):
    source, rng = source_of(translator), torch.manual_seed(0)
    tokens = torch.randint(9, (3, 4, length), generator=rng)
    beams = Beams(tokens, torch.tensor([2, 0, 1]), renormalized=True)
    beams.attention = torch.rand(3, 4, source.ids.shape[1], generator=rng)
    states = [output_states(tokens), SourceStates(source.ids, source.is_text).states]
    states = torch.cat([one.flatten() for one in states]).unique().tolist()
    table = table_of(translator.tokenizer, [(one, n % 9, n + 1.0) for n, one in enumerate(states)])
    in_kernel, in_torch = torch.zeros(3, 4, 9), torch.zeros(3, 4, 9).double()
    for scores in (in_kernel, in_torch):
        table.bind(source)(beams, scores)
    assert in_kernel.tolist() == in_torch.tolist()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["kernel", "torch"])
def test_each_sentence_has_its_own_weight(translator, dtype):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(9, 9)) * (rng.random((9, 9)) < 0.4)
    matrix[[0, 4, 8]] = 0  # States that the table lacks, before, among and after its own.
    table = QTable.from_matrix(sparse.csr_array(matrix), translator.tokenizer)
    beams = Beams(torch.arange(9).view(3, 3, 1), torch.tensor([2, 0, 1]), renormalized=True)
    scores = torch.zeros(3, 3, 9, dtype=dtype)
    table.bind(source_of(translator), torch.tensor([0.5, 2, -1]))(beams, scores)
    expected = matrix.reshape(3, 3, 9) * np.array([-1, 0.5, 2])[:, None, None]
    assert scores.numpy() == pytest.approx(expected, abs=1e-6)


def test_the_values_of_output_states_add_up(load):
    tokenizer = load("marian")[1]
    table = table_of(
        tokenizer,
        [
            (state(StateKind.PREVIOUS, 5), 6, -1.0),
            (state(StateKind.PREVIOUS_TWO, 5, 9), 6, -2.0),
            (state(StateKind.SOURCE, 5), 6, 8.0),
        ],
    )
    processor = QTableLogitsProcessor(tokenizer, table)
    scores = processor(torch.tensor([[9, 5], [8, 5], [5, 9]]), torch.zeros(3, len(tokenizer)))
    assert scores[:, 6].tolist() == [-3, -1, 0]
    assert (processor.score([9, 5, 6]), processor.score([9])) == (-3, 0)


@pytest.mark.parametrize(
    ("part", "values"),
    [
        ("states", [2, 1]),
        ("starts", [0, 3, 2]),
        ("starts", [0, 2]),
        ("actions", [-1, 1]),
        ("values", [math.nan, 1]),
    ],
)
def test_a_damaged_table_is_refused(load, tmp_path, part, values):
    table = table_of(load("marian")[1], [(1, 1, 1.0), (2, 1, 1.0)])
    replace(table, **{part: getattr(table, part).new_tensor(values)}).save(tmp_path / "q")
    with pytest.raises(PenaltyBeamError, match="damaged"):
        QTable.load(tmp_path / "q")


def test_a_corrupted_byte_raises_no_other_error(load, tmp_path):
    table_of(load("marian")[1], [(1, 1, 1.0), (2, 1, 1.0)]).save(tmp_path / "q")
    whole, refused = (tmp_path / "q").read_bytes(), 0
    for place, byte in enumerate(whole):
        for content in (whole[:place], whole[:place] + bytes([byte ^ 0x43]) + whole[place + 1 :]):
            (tmp_path / "q").write_bytes(content)
            try:
                QTable.load(tmp_path / "q").score([1, 1, 2])
            except PenaltyBeamError:
                refused += 1
    assert refused > 1.5 * len(whole)


def test_a_token_past_the_models_last_is_refused(translator):
    table = table_of(translator.tokenizer, [(1, len(translator.tokenizer), 1.0)])
    with pytest.raises(PenaltyBeamError, match="that the model lacks"):
        translator.variant(Profile(qtable=table, qtable_weight=1.0))("cat.")


def test_the_solver_against_epsilon_greedy_episodes():
    reward, rng, q = rewards(routes(8), 8, "inverse"), random.Random(1), defaultdict(float)
    table = reward.toarray()
    seen = {state: np.flatnonzero(table[state]).tolist() for state in range(8)}
    for _ in range(3000):
        state = START
        while state != END and seen[state]:
            best = max(seen[state], key=lambda action, state=state: q[state, action])
            action = rng.choice(seen[state]) if rng.random() < 0.7 else best
            future = 0 if action == END else max(q[action, following] for following in range(8))
            q[state, action] += 0.5 * (table[state, action] + 0.8 * future - q[state, action])
            state = action
    learnt = np.array([[q[state, action] for action in range(8)] for state in range(8)])
    assert np.abs(learnt - table).max() > 0.05
    assert solve(reward, END, 0.8).toarray() == pytest.approx(learnt, abs=1e-4)


def test_the_processor_by_hand_and_its_tie_to_a_vocabulary(load, tmp_path):
    tokenizer = load("marian")[1]
    size = len(tokenizer)
    matrix = sparse.csr_array(([2.0, -1.0, -3.0], ([5, 5, 6], [6, 7, 0])), shape=(size, size))
    Profile(qtable=QTable.from_matrix(matrix, tokenizer)).save_pretrained(tmp_path)
    table = Profile.from_pretrained(tmp_path).qtable
    processor = QTableLogitsProcessor(tokenizer, table, weight=0.5)
    scores = processor(torch.tensor([[9, 5], [9, 6], [9, 9]]), torch.zeros(3, size))
    assert scores[:, [0, 6, 7]].tolist() == [[-1, 0, -1.5], [-1.5, 0, 0], [0, 0, 0]]
    assert processor.score([5, 6, 0, 5, 6]) == 2 - 3
    with pytest.raises(PenaltyBeamError, match="another tokenizer"):
        QTableLogitsProcessor(load("opus")[1], table)


def test_the_weight_is_zero_unless_the_table_helps(translator):
    sources = [source for source, _ in toy.pairs(120)]
    perfect = list(zip(sources, translator(sources), strict=True))
    assert learn_qtable(translator, perfect).profile.qtable_weight == 0


@pytest.mark.parametrize("form", ["published", "inverse"])
def test_the_papers_forms_learn_from_outputs(trained, form):
    weak = Translator.from_pretrained(trained / "checkpoint-70")
    table = learn_qtable(weak, toy.pairs(60), form=form).profile.qtable
    assert not table.has_source_states
    assert table.values.min() < 0 < table.values.max()


def test_a_table_improves_a_weak_model(trained, cli, tmp_path):
    weak, pairs = trained / "checkpoint-70", toy.write_tsv(tmp_path / "a.tsv", toy.pairs(900))
    status, _, err = cli("qtable", pairs, "--model", weak, "-o", tmp_path / "q.json")
    assert status == 0
    assert "the vocabulary lacks" in err
    profile = Profile.from_pretrained(tmp_path / "q.json")
    assert profile.qtable_weight > 0
    sources = [source for source, _ in toy.pairs(50, seed=9)]
    translator = Translator.from_pretrained(weak)
    assert translator.variant(profile)(sources) != translator(sources)
