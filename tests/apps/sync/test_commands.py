"""`sync` and `check` as commands: the configuration, the review, and what they print."""

import csv
import io
import json
from pathlib import Path

import pytest
from projects import Project

from hf_penalty_beam import Translator, check

CONFIG = "penalty-beam.toml"


def test_a_project_from_its_first_sync_to_its_check(cli, project, trained, python, monkeypatch):
    project.edit(CONFIG, "from", f'model = "{trained.as_posix()}"\nglossary = "terms.csv"\nfrom')
    project["terms.csv"], project["en/a.md"] = "en,zh\ncat,貓咪\n", "cat.\n"
    project["en/deep/b.json"] = '{"a": "dog."}'
    assert cli("check")[:2] == (
        1,
        "en/a.md:1: missing: zh/a.md does not exist.\n"
        "en/deep/b.json:1: missing: zh/deep/b.json does not exist.\n",
    )
    before = project.files()
    assert "Would translate 2 message(s), write 2 file(s)" in cli("sync", "--dry-run")[1]
    assert project.files() == before
    loads, load = [], Translator.from_pretrained
    monkeypatch.setattr(
        Translator, "from_pretrained", lambda *a, **k: loads.append(a) or load(*a, **k)
    )
    assert (cli("sync")[0], len(loads), project["zh/a.md"]) == (0, 1, "貓咪。\n")
    project["zh/a.md"] = "猫。\n"
    code = "from hf_penalty_beam.apps.cli import main; import sys; print(main(['sync']), main(['check']), "
    code += "main(['check', '--fail-on', 'terms']), 'torch' in sys.modules)"
    assert python("-c", code).splitlines() == [
        "zh/a.md:1: terms: It does not follow the glossary.",
        "0 0 1 False",
    ]


def test_check_writes_json_and_annotations(cli, project):
    project["en/a,b.json"], project["zh/a,b.json"] = '{\n"100%\\n::stop": "cat."}', "{}"
    (found,) = json.loads(cli("check", "--format", "json")[1])
    assert (found["file"], found["line"], found["kind"], found["level"]) == (
        "en/a,b.json",
        2,
        "missing",
        "error",
    )
    assert cli("check", "--format", "github")[1] == (
        "::error file=en/a%2Cb.json,line=2,title=missing translation"
        "::100%25 ::stop: It has no translation in zh/a,b.json.\n"
    )


def test_files_are_checked_with_no_configuration(project):
    Path(CONFIG).unlink()
    project["en.json"] = (
        '{\n"a": "Hi {name}",\n"n_one": "{{count}} cat",\n"n_other": "{{count}} cats"}'
    )
    project["de.json"] = (
        '{"a": "Hallo {name}", "n_one": "Eine Katze", "n_other": "{{count}} Katzen"}'
    )
    project["ro.json"] = (
        '{"a": "Salut",\n"n_one": "O pisică", "n_other": "{{count}} de pisici",\n"old": "x"}'
    )
    found = [each[:3] for each in check("en.json", "de.json", "ro.json")]
    assert found == [("en.json", 4, "missing"), ("ro.json", 1, "broken"), ("ro.json", 3, "stale")]
    project["de.po"] = (
        '#, c-format\nmsgid "%d cats"\nmsgstr "%s Katzen"\n\nmsgid "dog"\nmsgstr ""\n'
    )
    assert [each.kind for each in check("de.po")] == ["broken", "missing"]


def edit_review(project, **by_source):
    rows = list(csv.DictReader(io.StringIO(project["r.csv"].lstrip("\ufeff"))))
    table = csv.DictWriter(out := io.StringIO(), rows[0], delimiter=";")  # As Excel may save it.
    table.writeheader()
    table.writerows(row | by_source.get(row["source"].strip("."), {}) for row in reversed(rows))
    project["r.csv"] = out.getvalue()


def test_corrections_and_approvals_are_applied(cli, project):
    project["en/a.md"], project["en/a.json"] = "cat.\n\n- dog.\n\ntree.\n", '{"a": "bird."}'
    project["en/a.po"] = 'msgid "fish."\nmsgstr ""\n\nmsgid "red."\nmsgstr ""\n'
    project.sync(review="r.csv")
    texts = {"dog": "犬。", "bird": "'=鸟", "red": "赤", "tree": "树。"}
    approved = {name: {"approved": "yes"} for name in ("cat", "fish")}
    edit_review(project, **approved, **{key: {"translation": text} for key, text in texts.items()})
    project.edit("zh/a.md", "树木", "乔木")
    assert "--apply r.csv" in cli("sync", "--review", "r.csv", "--unreviewed")[2]
    corrected = project["r.csv"]
    for _ in range(2):
        status, _, err = cli("sync", "--apply", "r.csv", "--review", "r.csv")
        assert (status, "Applied 5 row(s)" in err, "has changed: 树。" in err) == (0, True, True)
    assert (project["zh/a.md"], project["zh/a.json"]) == (
        "小猫。\n\n- 犬。\n\n乔木。\n",
        '{"a": "=鸟"}',
    )
    assert ("fuzzy" in project["zh/a.po"], "赤" in project["zh/a.po"]) == (False, True)
    assert (project.check(fail_on="unreviewed"), project["r.csv"]) == ([], corrected)


@pytest.mark.parametrize(
    ("more", "anchor"),
    [
        ("", '<a id="cat"></a>'),
        ("[TOC]", " { #cat }"),
        ("[[toc]]", " {#cat}"),
        ("{/* */}", " {/* #cat */}"),
    ],
)
def test_a_corrected_heading_keeps_its_anchor(project, more, anchor):
    project["en/a.md"] = f"## cat\n\n{more}\n"
    project.sync(review="r.csv")
    edit_review(project, cat={"translation": "猫咪"})
    for _ in range(2):
        assert project.sync(apply="r.csv").problems == []
        assert project["zh/a.md"] == f"## 猫咪{anchor}\n\n{more}\n"


def test_a_review_has_this_runs_rows_unless_all_are_asked_for(project):
    project["en/a.md"] = "cat.\n"
    project.sync(review="r.html")
    project["en/a.md"] = "cat.\n\ndog.\n"
    project.sync(review="r.html")
    assert ("小猫" in project["r.html"], "小狗" in project["r.html"]) == (False, True)
    project.sync(review="r.html", unreviewed=True)
    assert "小猫" in project["r.html"]


@pytest.mark.parametrize(
    ("target", "expected"),
    [("**/*.{lang}.md", "a/b.zh-Hans.md"), ("{lang}/**/*.md", "zh-Hans/a/b.md")],
)
def test_a_target_is_never_a_source(translator, tmp_path, target, expected):
    files = f'source = "**/*.md"\ntarget = "{target}"\nnames.zh = "zh-Hans"\nexclude = "README.md"'
    project = Project(tmp_path, translator, files)
    project["a/b.md"] = project["README.md"] = project[".github/c.md"] = "cat.\n"
    assert project.sync_and_verify().written == [expected]
    (tmp_path / "penalty-beam.lock").unlink()
    assert project.sync_and_verify().written == []


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('from = "en"', 'form = "en"', "`form` is not a key"),
        ('from = "en"', "", "`from` is missing"),
        ('"zh"', '["zh", "Elvish"]', "`to` has 'Elvish'"),
        ('"zh"', '"zh"\nbeams = "4"', "`beams` is wrong"),
        ('"zh"', '"zh"\nkeep = "(a"', "`keep` has '(a'"),
        ('"zh"', '"zh"\nglossary = "none.csv"', "`glossary` names none.csv"),
        ('"zh"', '"zh"\nreview = "../r.csv"', "`review` leads outside"),
        ('"zh"', '"zh"\nlanguages.de.model = "m"', "`languages.de` is not one"),
        ('"zh"', '"zh"\nlanguages.zh.modle = "m"', "`languages.zh.modle` is not a key"),
        ('"zh"', '"zh', "not valid TOML"),
        ('"en/**"', '"em/**"', "`files[1].source` matches no file"),
        ('"en/**"', '"../en/**"', "`files[1].source` leads outside"),
        ('"{lang}/**"', '"/tmp/**"', "`files[1].target` leads outside"),
        ('"{lang}/**"', '"link/**"', "`files[1].target` leads outside"),
        ('"{lang}/**"', '".git/**"', "`files[1].target` leads outside"),
        ('"{lang}/**"', '"same/**"', "would write over same/a.md"),
        ('"{lang}/**"', '"en/**"', "`files[1].target` must differ"),
        ('"{lang}/**"', '"{locale}/**"', "only {lang} is known"),
        ('"{lang}/**"', '"{lang}.md"', "needs the same `*`"),
    ],
)
def test_a_bad_configuration_gets_one_line_that_names_the_key(
    cli, translator, tmp_path, old, new, said
):
    project = Project(tmp_path / "project", translator)
    project["en/a.md"] = "cat.\n"
    (project.root / "link").symlink_to(tmp_path)
    (project.root / "same").symlink_to("en")
    project.edit(CONFIG, old, new)
    status, out, err = cli("sync", "--config", project.root / CONFIG)
    assert (status, out, err.count("\n"), said in err) == (1, "", 1, True), err
