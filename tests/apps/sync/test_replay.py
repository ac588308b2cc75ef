"""Real projects, commit by commit, with a sync after each.

    pytest tests/apps/sync/test_replay.py -m slow -s --histories FOLDER

Each folder in FOLDER has a `penalty-beam.toml`, and patches of which the first makes the files.
It prints the figures of docs/sync.md, and writes `check`'s failures to a file for reading.
"""

import html
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import regex
from projects import Project, WordByWord, git_merge

from hf_penalty_beam import check

# What is not a word: anchors, tags, addresses, variables, and the keyword of an admonition.
NO_WORDS = regex.compile(
    r"\{ ?[#.][^{}]*\}|\[\[\S*\]\]|<[^<>]*>|\]\([^()\s]*|https?://[!-~]+|%[\d$]*[sd]|^///+ \w+"
    r"|\{\* \S+"  # The address of an included file.
)
LANGUAGE = regex.compile(r"(?<=/values)-[\w-]+(?=/)|(?<=/)(zh|zh-CN)(?=/)")


def pytest_generate_tests(metafunc):
    folder = metafunc.config.getoption("--histories", None)
    found = sorted(path.parent for path in Path(folder).glob("*/*.toml")) if folder else []
    metafunc.parametrize("history", found, ids=lambda path: path.name)


def words(text):
    return "".join(regex.findall(r"[\p{L}\p{N}]", NO_WORDS.sub("", html.unescape(text))))


def text_of(files, name):
    return files.get(name, b"").decode()


def source_of(name):
    return LANGUAGE.sub(lambda found: "en" if found[1] else "", name)


def check_file(name, commits, before, after, listed, copied):
    """Each line that a person wrote is still there in its words, or is listed as its source is gone."""
    was, now = (Counter(map(words, text_of(each, name).splitlines())) for each in (before, after))
    lost = was - now
    for other in [each for each in after if each != name and after[each] != before.get(each)]:
        for line in text_of(after, other).splitlines():
            del lost[words(line)]  # It moved with its source.
    excused = " ".join(words(line) for row in listed for line in row.translation.splitlines())
    for line in set(text_of(commits[-1], name).splitlines()) - copied:
        assert not lost[words(line)] or words(line) in excused, line
    for row in listed:
        # A person may have deleted it, or only the markup around it may have changed.
        if row.translation not in text_of(before, name) or now[words(row.translation)]:
            continue
        source = f'"{row.place}"' if name.endswith(".xml") else row.source
        old, new = (text_of(each, source_of(name)).count(source) for each in commits)
        assert not source or not new or new < old, row


def commits(history, folder):
    """The files after each commit."""
    upstream = Project(folder, None)
    (folder / "penalty-beam.toml").unlink()
    for patch in sorted(history.glob("*.patch")):
        subprocess.run(["git", "apply", "--whitespace=nowarn", patch], cwd=folder, check=True)
        yield patch.stem, upstream.files()


def pull(project, old, new, merges):
    """Take a commit. A translator's file is merged with ours, and wins a conflict, or replaces it."""
    ours = project.files()
    for name in old.keys() - new.keys():
        (project.root / name).unlink(missing_ok=True)
    for name, content in new.items():
        if content != old.get(name):
            if merges and name in old and name in ours:
                content = git_merge(ours[name], old[name], content, "--theirs")
            project[name] = content.decode()


@pytest.mark.slow
@pytest.mark.parametrize("merges", [True, False], ids=["merged", "overwritten"])
def test_nothing_that_people_wrote_is_lost(history, merges, tmp_path):
    project = Project(tmp_path / "project", WordByWord())
    shutil.copyfile(history / "penalty-beam.toml", project.root / "penalty-beam.toml")
    old, copied, failures, figures, pages = {}, set(), {}, Counter(), set()
    for commit, new in commits(history, tmp_path / "upstream"):
        pull(project, old, new, merges)
        sources = {name for name in new if name == source_of(name)}
        copied |= {line for name in sources for line in text_of(new, name).splitlines()}
        before = project.files()
        report = project.sync(review=tmp_path / "review.csv")
        after = project.files()
        assert report.is_complete, commit
        for name in new.keys() - sources:
            if not name.endswith(".xml") and name not in pages:
                pages.add(name)
                assert after[name] == before[name] or before[name] != new[name], (commit, name)
                figures["pages"] += 1
                figures["matched"] += not any(
                    each.file == name and "cannot be matched" in each.message
                    for each in report.problems
                )
            if after.get(name) != before.get(name):
                listed = [row for row in report.displaced if row.file == name]
                check_file(name, (old, new), before, after, listed, copied)
        figures["listed"] += len(report.displaced)
        for problem in check(config=project.root):
            text = (project.root / problem.file).read_text("utf-8").splitlines()[problem.line - 1]
            failures.setdefault(
                (problem.file, problem.kind, text), f"{commit} {problem}\n    {text}\n"
            )
        figures["left to a person"] += sum("by hand" in each.message for each in report.problems)
        project.sync()
        assert project.files() == after, commit
        old = new
    (tmp_path / "failures.txt").write_text("".join(failures.values()), "utf-8")
    figures.update(kind for _, kind, _ in failures)
    print(f"\n{history.name}: {dict(figures)}; see {tmp_path / 'failures.txt'}")
    assert figures["matched"] >= 0.9 * figures["pages"]
