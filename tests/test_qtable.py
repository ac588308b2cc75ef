import math
import random
from collections import defaultdict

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
from hf_penalty_beam.penalties.rewards import rewards, solve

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


def test_contrast_by_hand():
    found = rewards([([7, 1, 0], [7, 2, 0])] * 5, 8, "contrast").toarray()
    assert (found[7, 2], found[7, 1], found[7, 3]) == pytest.approx((math.log(2), -math.log(2), 0))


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


def test_a_table_mends_a_weak_model(trained, cli, tmp_path):
    weak, pairs = trained / "checkpoint-90", toy.write_tsv(tmp_path / "a.tsv", toy.pairs(900))
    status, _, err = cli("qtable", pairs, "--model", weak, "-o", tmp_path / "q.json")
    assert status == 0
    assert "the vocabulary lacks" in err
    profile = Profile.from_pretrained(tmp_path / "q.json")
    assert profile.qtable_weight > 0
    sources = [source for source, _ in toy.pairs(50, seed=9)]
    translator = Translator.from_pretrained(weak)
    assert translator.variant(profile)(sources) != translator(sources)
