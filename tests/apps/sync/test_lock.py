"""The lock, and what a run does when things go wrong."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from hf_penalty_beam import PenaltyBeamError, check, sync
from hf_penalty_beam.apps.sync import sync as syncing

LOCK = "penalty-beam.lock"


def test_format_1_opens_whole(tmp_path):
    root = shutil.copytree(Path(__file__).parents[2] / "stored/lock-1", tmp_path / "project")
    lock = (root / LOCK).read_bytes()
    unreviewed = [(each.file, each.line) for each in check(config=root, fail_on="unreviewed")]
    assert unreviewed == [("zh/app.json", 3), ("zh/app.po", 10), ("zh/page.md", 1)]
    assert (sync(root).written, (root / LOCK).read_bytes()) == ([], lock)
    (root / "en/page.md").write_text((root / "en/page.md").read_text() + "\nfish.\n")
    assert sync(root).messages == 0
    assert (root / "zh/page.md").read_text("utf-8").endswith("\n鱼。\n")
    assert '{"format": 2}' in (root / LOCK).read_text("utf-8")
    assert [each[:2] for each in check(config=root, fail_on="unreviewed")] == unreviewed


def test_format_2_opens_whole(tmp_path):
    root = shutil.copytree(Path(__file__).parents[2] / "stored/lock-2", tmp_path / "project")
    lock = (root / LOCK).read_bytes()
    assert [each[:3] for each in check(config=root, fail_on=["unreviewed", "unmatched"])] == [
        ("en/page.md", 9, "unmatched"),
        ("zh/app.json", 2, "stale"),
        ("zh/app.json", 3, "unreviewed"),
    ]
    assert (sync(root).written, (root / LOCK).read_bytes()) == ([], lock)
    sync(
        root, review=root / "review.csv"
    )  # The suggestions are in the lock, so no model is loaded.
    assert "big red {+cat +}dog" in (root / "review.csv").read_text("utf-8")
    (root / "en/old.properties").write_text("a=tree.\n")
    assert sync(root).messages == 0
    assert (root / "zh/old.properties").read_text("utf-8") == "# 注\na=树。\n"
    (root / "zh/app.json").write_text('{"a": "大红犬。", "b": "圮。"}', "utf-8")
    assert [each.kind for each in check(config=root)] == ["stale", "stale"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 3}\nanything', "has format 3"),
        ('{"format": 1}\n\n{"file": "a', "line 3, is damaged"),
        ('{"format": 1}\n{"file": "a", "language": "zh", "from": "b"}\n{"by": 1}', "is damaged"),
        ("[]", "line 1, is damaged"),
    ],
)
def test_a_lock_that_cannot_be_read_is_not_replaced(project, text, cause):
    project["en/a.md"], project[LOCK] = "cat.\n", text
    with pytest.raises(PenaltyBeamError, match=cause):
        project.sync()
    assert project[LOCK] == text


def test_a_lock_cannot_make_sync_remove_another_file(project):
    project["en/a.md"], project["notes.md"] = "cat.\n", "mine\n"
    project.sync()
    project.edit(
        LOCK,
        '"zh/a.md", "language": "zh", "from": "en/a.md"',
        '"notes.md", "language": "zh", "from": "en/b.md"',
    )
    project.sync()
    assert project["notes.md"] == "mine\n"


@pytest.mark.parametrize("room", range(5))
def test_a_full_disk_loses_nothing(project, monkeypatch, room):
    project.edit("penalty-beam.toml", "from", "replace-stale = true\nfrom")
    project["en/a.md"] = project["en/b.md"] = "cat.\n"
    project["zh/a.md"], project["zh/b.md"] = "甲。\n", "乙。\n"
    project.sync()
    project["en/a.md"] = project["en/b.md"] = "dog.\n"
    writes = iter(range(room))

    def fsync(_):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fsync)
        project.sync()
    assert [row.matches[0].target for row in project.sync_and_verify().displaced] == [
        "甲。",
        "乙。",
    ]
    assert project.check(fail_on="unreviewed") == [(f"zh/{n}.md", 1, "unreviewed") for n in "ab"]
    assert len(project.files()) == 6


def test_a_file_that_is_saved_during_the_run_is_left_for_the_next(project, monkeypatch):
    project["en/a.md"], project["en/b.md"] = "cat.\n", "dog.\n"
    real = syncing.memory_pairs
    monkeypatch.setattr(
        syncing,
        "memory_pairs",
        lambda plans: project.__setitem__("zh/a.md", "猫。\n") or real(plans),
    )
    report = project.sync()
    assert (report.is_complete, report.written, project["zh/a.md"]) == (
        False,
        ["zh/b.md"],
        "猫。\n",
    )


@pytest.mark.parametrize(
    ("name", "source", "translation"),
    [
        ("a.json", '{"a": "cat."}', '{"a": "猫",\n]'),
        ("a.md", "cat.\n", "<<<<<<< ours\n猫\n=======\n咪\n>>>>>>> theirs\n"),
    ],
)
def test_a_file_that_cannot_be_read_is_left_and_the_others_are_done(
    project, name, source, translation
):
    project[f"en/{name}"], project[f"zh/{name}"], project["en/b.md"] = source, translation, "dog.\n"
    report = project.sync()
    assert (report.is_complete, report.written, project[f"zh/{name}"]) == (
        False,
        ["zh/b.md"],
        translation,
    )
    assert project.check() == [(f"zh/{name}", 2 if name == "a.json" else 1, "broken")]
