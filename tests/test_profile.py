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
from hf_penalty_beam.reranking.store import read_drafts

STORED = Path(__file__).with_name("stored")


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
        ('{"format_version": 2}', "newer"),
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


def test_format_1_opens_whole():
    written = json.loads((STORED / "1/penalty_profile.json").read_text())
    profile = Profile.from_pretrained(STORED / "1")
    del written["qtable"]
    assert written.items() <= profile.to_dict().items()
    assert profile.qtable.score([2, 1, 0]) == 1.5 - 0.25
    (draft,) = read_drafts(STORED / "1/step-10.jsonl")
    assert (draft.text(), draft.pieces[0].candidates[1].evidence.total) == ("🎉 小猫。", -6.0)
