"""`tune`."""

import pytest
import toy

from hf_penalty_beam import PenaltyBeamError, Profile, SourceAwareLength, Translator, score, tune
from hf_penalty_beam.generation.qtable.states import StateKind, kind_of
from hf_penalty_beam.generation.search.hypothesis import Features, Hypothesis
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.training.metrics.scores import Grader
from hf_penalty_beam.training.tuning.cross_validation import CrossValidatedTables
from hf_penalty_beam.training.tuning.holdout import split
from hf_penalty_beam.training.tuning.rescoring import tune_rescoring
from hf_penalty_beam.translation.nbest import NBest

PAIRS = toy.pairs(90, seed=8)


def test_no_source_is_on_both_sides():
    learning, held = split(PAIRS * 2, 60, seed=0)
    assert len(learning) + len(held) == 180
    assert not set(learning) & set(held)


def test_tuning_fixes_harmful_weights_and_is_seeded(translator):
    harmful = translator.variant(
        Profile(length=SourceAwareLength(weight=30, stretch=0.6), attention=False)
    )
    first, second = (tune(harmful, PAIRS, seed=3) for _ in range(2))
    assert first.accepted
    assert first.after.bleu > first.before.bleu + 1
    assert first.profile == first.candidate == second.profile


def test_tuning_learns_a_table_that_improves_a_weak_model(trained):
    weak = Translator.from_pretrained(trained / "checkpoint-70")
    result = tune(weak, toy.pairs(600, seed=8), budget=0)
    assert "with a Q-table" in str(result)
    sources, references = zip(*toy.pairs(200, seed=9), strict=True)
    without, full = (
        weak.variant(p)(sources) for p in (result.profile.replace(qtable=None), result.profile)
    )
    assert score(full, references).chrf > score(without, references).chrf + 1


def test_tuning_learns_its_table_from_training_pairs(trained, cli, tmp_path):
    weak, dev = trained / "checkpoint-70", toy.pairs(300, seed=8)
    files = [
        toy.write_tsv(tmp_path / name, pairs)
        for name, pairs in (("dev.tsv", dev), ("train.tsv", toy.pairs(900)))
    ]
    status, out, _ = cli(
        "tune", files[0], "--train", files[1], "-m", weak, "-o", tmp_path / "p.json", "--budget", 0
    )
    assert status == 0
    assert "with a Q-table" in out
    table = Profile.from_pretrained(tmp_path / "p.json").qtable
    assert set(kind_of(table.states).tolist()) == set(StateKind)
    with pytest.raises(PenaltyBeamError, match="no source that the dev pairs lack"):
        tune(Translator.from_pretrained(weak), dev, train=dev)


@pytest.mark.parametrize(("words", "penalty"), [(90, 15 * 0.09), (99, 0), (110, 0)])
def test_the_objective_penalises_short_output(words, penalty):
    grader, output = (
        Grader([" ".join(map(str, range(100)))], "en"),
        " ".join(map(str, range(words))),
    )
    only = NBest(
        Message(""), [[Hypothesis(-1.0, Features(-5.0, 5), message=Message(output))]], False
    )
    scores = grader([output])
    found, _ = tune_rescoring(Profile(), [only], grader, seed=0)
    assert found == pytest.approx((scores.bleu + scores.chrf) / 2 - penalty)


def test_no_line_is_tuned_with_a_table_that_has_seen_it(translator):
    dev = [*toy.pairs(5), *[toy.Pair("dog.", "树木。")] * 40]
    tables, profile = CrossValidatedTables(translator, dev, []), Profile(qtable_weight=5.0)
    assert "树" in translator.variant(profile.replace(qtable=tables.from_dev))("dog.")
    # Nothing tells the order of the dev set's tokens.
    assert set(kind_of(tables.from_all.states).tolist()) == {
        StateKind.SOURCE,
        StateKind.SOURCE_SECOND,
    }
    assert tables.nbest(profile, 1)[-1].text() == "小狗。"


def test_defaults_stay_when_there_is_nothing_to_gain(translator, trained, cli, tmp_path):
    sources = [source for source, _ in PAIRS]
    dev = toy.write_tsv(tmp_path / "dev.tsv", zip(sources, translator(sources), strict=True))
    status, out, _ = cli("tune", dev, "--model", trained, "-o", tmp_path / "p.json", "--budget", 0)
    assert status == 0
    assert "after 1 decoding" in out
    assert "within noise" in out
    assert Translator.from_pretrained(trained, tmp_path / "p.json")(sources) == translator(sources)
