"""Profiles, and what releases have stored."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from hf_penalty_beam import (
    LengthPrior,
    PaperDuplicates,
    PenaltyBeamError,
    PenaltyBeamSearch,
    Profile,
    Rescoring,
    SourceAwareLength,
    Survival,
    Translator,
    penalty_processors,
)
from hf_penalty_beam.generation.profile.settings import ProfileChanges
from hf_penalty_beam.training.reranking.store import fingerprints, read_nbest

STORED = Path(__file__).parents[2] / "stored"
# What each stored Q-table holds. The numbers are spelt out, since they are the format.
ENTRIES = {"1": {(1, 0): -0.25, (2, 1): 1.5}}
ENTRIES["2"] = ENTRIES["1"] | {((2 << 42) + 1, 0): -0.5, ((2 << 42) + 2, 1): 3.0}
ENTRIES["3"] = ENTRIES["2"] | {((kind << 42) + (3 << 21) + 2, 1): kind / 4 for kind in (1, 3, 4)}
ENTRIES["5"] = ENTRIES["4"] = ENTRIES["3"]


def test_a_profile_in_the_models_folder_is_the_default(trained, tmp_path):
    shutil.copytree(trained / "checkpoint-700", tmp_path / "model")
    profile = Profile(duplicates=PaperDuplicates(delta=3), length=None, prior=LengthPrior(0.3, 0.2))
    profile.save_pretrained(tmp_path / "model")
    translator = Translator.from_pretrained(tmp_path / "model")
    assert translator.profile == PenaltyBeamSearch(translator.tokenizer).profile == profile
    (only,) = penalty_processors(translator.tokenizer, torch.tensor([[5, 0]]))
    assert only.steering.profile == profile.replace(attention=False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format_version": 1, "length": {', "broken JSON"),
        ("[]", "format_version"),
        ('{"format_version": 6}', "newer"),
        ('{"format_version": 1, "lenght": null}', "lenght"),
        ('{"format_version": 1, "qtable_weight": NaN}', "qtable_weight"),
        ('{"format_version": 1, "qtable": "../a"}', "beside"),
        ('{"format_version": 1, "qtable": "a.json"}', "not a whole Q-table"),
        pytest.param(" " * 2_000_000, "limit", id="large"),
    ],
)
def test_a_damaged_profile_is_refused(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(PenaltyBeamError, match=cause):
        Profile.from_pretrained(tmp_path / "a.json")


def holds(found, written):
    if isinstance(written, dict):
        return all(holds(found[name], value) for name, value in written.items())
    return found == written


@pytest.mark.parametrize("version", ENTRIES)
def test_every_format_opens_whole(version):
    written = json.loads((STORED / version / "penalty_profile.json").read_text())
    profile = Profile.from_pretrained(STORED / version)
    del written["qtable"], written["format_version"]
    written.pop("echoes", None)
    assert holds(profile.to_dict(), written)
    table = profile.qtable
    found = zip(
        table.states.repeat_interleave(table.starts.diff()),
        table.actions,
        table.values,
        strict=True,
    )
    assert {(int(s), int(a)): float(value) for s, a, value in found} == ENTRIES[version]
    # It searches as it did.
    assert (profile.retry_factor, profile.pruning) == {
        "3": (3, None),
        "4": (4, 2.5),
        "5": (4, 2.5),
    }.get(version, (1, None))
    assert (profile.temperature, profile.survival) == (
        (1, None) if version == "1" else (1.2, Survival(0.2, 0.5))
    )
    if version == "1":
        assert (profile.split_clauses, profile.rescoring.fullness) == (True, 0)


@pytest.mark.parametrize("version", ["4", "5"])
def test_a_profile_is_saved_in_the_earliest_format_that_holds_it(version, tmp_path):
    saved = Profile.from_pretrained(STORED / version).save_pretrained(tmp_path)
    assert saved.read_text() == (STORED / version / saved.name).read_text()


def test_reranking_state_of_format_1_opens_whole():
    (line,) = read_nbest(STORED / "1/step-10.jsonl")
    assert (line.text(), line.hypothesis_lists[0][1].features.total) == ("🎉 小猫。", -6.0)


@pytest.mark.parametrize("name", ["default", "off", "paper"])
@pytest.mark.parametrize("version", ["1", "2", "3"])
def test_a_resumed_run_knows_state_that_was_stored_under_an_earlier_format(
    translator, name, version
):
    stored = json.loads((STORED / version / "fingerprints.json").read_text())[name]
    signature = translator.variant(Profile.from_pretrained(name)).signature()
    assert stored in fingerprints(["cat."], signature)
    assert stored not in fingerprints(["dog."], signature)


@pytest.mark.parametrize(
    "change",
    [
        {"temperature": 1.5},
        {"survival": Survival(progress=0.5)},
        {"rescoring": Rescoring(fullness=0.5)},
        {"retry_factor": 3},
        {"pruning": 0.5},
    ],
)
def test_state_of_other_settings_is_not_reused(translator, change):
    stored = {json.loads((STORED / v / "fingerprints.json").read_text())["default"] for v in "123"}
    stored.add(fingerprints(["cat."], translator.signature())[0])
    assert stored.isdisjoint(
        fingerprints(["cat."], translator.variant(Profile(**change)).signature())
    )


def test_state_of_another_generation_config_is_not_reused(load):
    model, tokenizer = load("trained")
    before = fingerprints(["cat."], Translator(model, tokenizer).signature())[0]
    model.generation_config.length_penalty = 2.0
    assert before not in fingerprints(["cat."], Translator(model, tokenizer).signature())


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: Profile(qtable_weight=-1), "qtable_weight"),
        (lambda: Profile().replace(lenght=None), "lenght"),
        (lambda: Profile(qtable="a.safetensors"), "qtable"),
        (lambda: SourceAwareLength(weight="much"), "weight"),
    ],
)
def test_a_bad_field_is_named(make, name):
    with pytest.raises(PenaltyBeamError, match=f"`{name}`"):
        make()


def test_a_subclass_is_not_saved_as_its_base(tmp_path):
    class Mine(SourceAwareLength):
        pass

    with pytest.raises(PenaltyBeamError, match="Mine"):
        Profile(length=Mine()).save_pretrained(tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_signature_of_replace_lists_every_field():
    assert list(ProfileChanges.__annotations__) == list(vars(Profile()))
