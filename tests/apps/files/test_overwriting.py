"""A person's work is never written over."""

import os
from pathlib import Path

import pytest

from hf_penalty_beam import PenaltyBeamError, translate_file
from hf_penalty_beam.utils.files import write_text


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PENALTY_BEAM_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("edited", ["out.txt", "review.csv"])
def test_only_what_we_last_wrote_is_replaced(translator, edited):
    for text in ("cat.", "cat.", "dog."):
        Path("a.txt").write_text(text)
        translate_file(translator, "a.txt", "out.txt", review="review.csv")
    assert Path("out.txt").read_text("utf-8") == "小狗。"
    Path(edited).write_text("corrected")
    with pytest.raises(PenaltyBeamError, match=f"{edited} exists.*--overwrite"):
        translate_file(translator, "a.txt", "out.txt", review="review.csv")
    assert Path(edited).read_text() == "corrected"
    translate_file(translator, "a.txt", "out.txt", review="review.csv", overwrite=True)
    assert "小狗。" in Path(edited).read_text("utf-8")


@pytest.mark.parametrize("command", ["compare p.csv --json out", "rerank run p.csv -o out"])
def test_compare_and_rerank_do_not_overwrite_a_users_file(cli, command):
    Path("p.csv").write_text("a,b\n")
    Path("out").write_text("mine")
    assert "--overwrite" in cli(*command.split())[2]


@pytest.mark.parametrize(
    ("name", "before", "saved", "after"),
    [
        (
            "a.csv",
            "en,zh\ncat.,\ndog.,\n",
            "en,zh\ndog.,\ncat.,\n",
            "en,zh\ndog.,小狗。\ncat.,小猫。\n",
        ),
        (
            "a.csv",
            "en,zh\ncat.,\ndog.,\n",
            "en,zh\ncat.,\ndog.,犬\n",
            "en,zh\ncat.,小猫。\ndog.,犬\n",
        ),
        ("a.po", 'msgid "cat."\nmsgstr ""\n', 'msgid "cat."\nmsgstr "猫"\n', 'msgstr "猫"\n'),
    ],
)
def test_a_file_that_is_saved_during_a_fill_is_left_alone(translator, name, before, saved, after):
    path, columns = Path(name), {"column": "en", "into": "zh"} if name == "a.csv" else {}
    path.write_text(before)
    with pytest.raises(PenaltyBeamError, match=r"changed during the run.*--resume"):
        translate_file(
            translator, path, path, progress=lambda _: path.write_text(saved, "utf-8"), **columns
        )
    assert path.read_text("utf-8") == saved
    assert "cat." in Path(f"{name}.partial").read_text()
    translate_file(translator, path, path, resume=True, **columns)
    assert path.read_text("utf-8").endswith(after)


def test_an_output_that_appears_during_the_run_is_left_alone(translator):
    Path("a.md").write_text("cat.")
    with pytest.raises(PenaltyBeamError, match=r"out\.md was changed"):
        translate_file(
            translator, "a.md", "out.md", progress=lambda _: write_text("out.md", "mine")
        )
    assert Path("out.md").read_text() == "mine"


@pytest.mark.parametrize("text", ["a", "longer than it was"])
def test_a_file_keeps_its_owner_and_mode(text):
    path = Path("a")
    path.write_text("earlier")
    path.chmod(0o660)
    groups = [group for group in os.getgroups() if group != os.getegid()]
    if os.geteuid() and not groups:
        pytest.skip("This user can give a file to no other user or group.")
    owner = (os.geteuid(), groups[0]) if os.geteuid() else (1234, 1234)
    os.chown(path, *owner)
    write_text(path, text)
    status = path.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (*owner, 0o660)
    assert path.read_text() == text
