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
    Translator,
    penalty_processors,
)
from hf_penalty_beam.reranking.store import fingerprints, read_drafts

STORED = Path(__file__).parents[1] / "stored"
# What each stored Q-table holds. The numbers are spelt out, since they are the format.
ENTRIES = {"1": {(1, 0): -0.25, (2, 1): 1.5}}
ENTRIES["2"] = ENTRIES["1"] | {((2 << 42) + 1, 0): -0.5, ((2 << 42) + 2, 1): 3.0}
ENTRIES["3"] = ENTRIES["2"] | {((kind << 42) + (3 << 21) + 2, 1): kind / 4 for kind in (1, 3, 4)}


def test_a_profile_in_the_models_folder_is_the_default(trained, tmp_path):
    shutil.copytree(trained / "checkpoint-700", tmp_path / "model")
    profile = Profile(duplicates=PaperDuplicates(delta=3), length=None, prior=LengthPrior(0.3, 0.2))
    profile.save_pretrained(tmp_path / "model")
    translator = Translator.from_pretrained(tmp_path / "model")
    assert translator.profile == PenaltyBeamSearch(translator.tokenizer).profile == profile
    (only,) = penalty_processors(translator.tokenizer, torch.tensor([[5, 0]]))
    assert only.formula == profile.duplicates


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format_version": 1, "length": {', "broken JSON"),
        ("[]", "format_version"),
        ('{"format_version": 4}', "newer"),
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
    assert (profile.echoes is None) == (version != "3")
    if version == "1":
        assert (profile.survival, profile.split_clauses, profile.rescoring.fullness) == (
            None,
            True,
            0,
        )


def test_reranking_state_of_format_1_opens_whole():
    (draft,) = read_drafts(STORED / "1/step-10.jsonl")
    assert (draft.text(), draft.pieces[0].candidates[1].evidence.total) == ("🎉 小猫。", -6.0)


@pytest.mark.parametrize("name", ["default", "off", "paper"])
@pytest.mark.parametrize("version", ["1", "2"])
def test_a_resumed_run_knows_state_that_was_stored_under_an_earlier_format(
    translator, name, version
):
    stored = json.loads((STORED / version / "fingerprints.json").read_text())[name]
    signature = translator.variant(Profile.from_pretrained(name)).signature()
    assert stored in fingerprints(["cat."], signature)
    assert stored not in fingerprints(["dog."], signature)
