"""What `check` fails on in a page, what it only warns of, and the guards of a project's files."""

import os
from pathlib import Path

import pytest
from projects import Project

from hf_penalty_beam import PenaltyBeamError, check
from hf_penalty_beam.text.protecting import scanner

CONFIG = "penalty-beam.toml"


def verdict(project, name, source, translation):
    project[f"en/{name}"], project[f"zh/{name}"] = source, translation
    problems = check()
    return [each.kind for each in [*problems, *problems.warnings]]


@pytest.mark.parametrize(
    ("source", "translation", "kinds"),
    [
        ("This is *very* **good** and <em>new</em>.", "这很好，也很新。", []),
        ("# It is done![[done]]", "# 完成了！[[done]]", []),
        ("Use `raise` here.", "在此用 raise 和 `try`。", []),
        ("One line.<br>Another line.", "一行。另一行。", []),
        (
            'An <abbr title="a way in">API</abbr> call.',
            '一次 <abbr title="接口">API</abbr> 调用。',
            [],
        ),
        ("Use `{{ a }}` and `%s` here.", "在此用 `{{ a }}` 和 `%s`，即 `{b}`。", []),
        ("Wait 30 days for 1,000 users.", "为 1000 名用户等待三十天。", []),
        ("See https://a.org/b.", "见https://a.org/b。", []),
        ("Wait 30 days.", "等待 90 天。", ["changed"]),
        ("See [it](https://a.org/b).", "见[此](https://a.org/c)。", ["changed"]),
        ("See [it](b.md) now.", "现在见此。", ["changed"]),
        ("See it now.", "现在见[此](https://spam.example)。", ["changed"]),
        ("See ![a cat](a.png) here.", "见 ![猫](b.png) 此处。", ["changed"]),
        ("Run `ls -l` now.", "现在运行 `ls -a`。", ["changed"]),
        ("Press <kbd>Ctrl</kbd> now.", "现在按 Ctrl。", ["changed"]),
        ("It is <b>good</b> now.", "现在<b>很好。", ["broken"]),
        ("Hello, {{ site.name }} is here.", "你好，{{ 网站 }} 在此。", ["broken"]),
        ('Hi {% trans "cat" %} and dog.', '嗨 {% trans "猫" %} 和狗。', []),
        ("It is here.", "它在 $HOME、<目录> 和 {a, b}。", []),
        ("Use <name> here.", "在此用 <名称>。", ["changed"]),
        ("See {* a.py hl[2] *} now.", "见 {* a.py hl[1] *}。", ["changed"]),
        ("See [it][a] now.", "见[此][b]。", ["changed"]),
        ("It is here.", "它在 {% endif %} 这里。", ["broken"]),
        ("It is here.", "它在 {{ 这里。", ["broken"]),
    ],
)
def test_a_page_fails_only_on_what_breaks_it(project, source, translation, kinds):
    assert verdict(project, "a.md", f"{source}\n", f"{translation}\n") == kinds


@pytest.mark.parametrize(
    ("added", "is_sound"),
    [
        ("{名}", False),
        ("{", False),
        ("<br>", False),
        ("<=", False),
        ("<br/> \\{ `{a}` < $a_{b}$", True),
    ],
)
def test_mdx_fails_on_what_it_would_read_as_code(project, added, is_sound):
    kinds = verdict(project, "a.mdx", "It is {a} here.\n", f"它在 {{a}} 这里 {added} 了。\n")
    assert kinds == ([] if is_sound else ["broken"])


def test_a_changed_figure_is_a_warning_before_and_after_a_sync(cli, project):
    assert verdict(project, "a.json", '{"a": "Wait 30 s"}', '{"a": "等 90 秒"}') == ["changed"]
    project.sync()
    line = "zh/a.json:1: changed: a: Its figures differ from its source's."
    assert cli("check")[:2] == (0, f"{line} (a warning)\n")
    assert cli("check", "--fail-on", "changed")[:2] == (1, f"{line}\n")


def test_a_glossary_is_checked_once_it_is_given(project):
    project["terms.csv"] = "en,zh\ncat,貓咪\n"
    assert verdict(project, "a.md", "The cat.\n", "小猫。\n") == []
    assert project.check(glossary="terms.csv") == [("zh/a.md", 1, "terms")]


def test_a_table_outside_a_project_takes_a_column(cli, project):
    Path(CONFIG).unlink()
    project["rows.jsonl"] = '{"en": "Hi {a}", "translation": "嗨 {a}", "zh": "嗨"}\n'
    assert "--column" in "".join(cli("check", "rows.jsonl")[1:])
    assert cli("check", "rows.jsonl", "--column", "en")[:2] == (0, "")
    status, out, _ = cli("check", "rows.jsonl", "--column", "en", "--into", "zh")
    assert (status, out.startswith("rows.jsonl:1: broken")) == (1, True)


@pytest.mark.parametrize(("folder", "config"), [(".", "web"), ("web", "."), ("web/en", "..")])
def test_an_annotation_has_its_path_in_the_repository(cli, tmp_path, monkeypatch, folder, config):
    (tmp_path / ".git").mkdir()
    Project(tmp_path / "web", None)["en/a.md"] = "cat.\n"
    monkeypatch.chdir(tmp_path / folder)
    assert "file=web/en/a.md," in cli("check", "--config", config, "--format", "github")[1]


@pytest.fixture
def synced(project):
    project["en/a.md"] = project["en/deep/b.md"] = "cat.\n"
    project.sync()
    return project


def assert_refused(project, cause):
    before = project.files()
    for run in (project.sync, project.check):
        with pytest.raises(PenaltyBeamError, match=cause):
            run()
    assert project.files() == before


def test_an_unreadable_folder_is_not_taken_for_deleted(synced, monkeypatch):
    def scandir(path, original=os.scandir):  # Permissions do not bind root, who may run the tests.
        if Path(path).name == "deep":
            raise PermissionError(13, "Permission denied", path)
        return original(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        with pytest.raises(PenaltyBeamError, match="deep cannot be read: Permission denied"):
            synced.sync()
    assert synced["zh/deep/b.md"] == "小猫。\n"


def test_a_linked_folder_is_refused_unless_it_is_excluded_or_has_no_source(synced):
    Path("en/deep").rename("elsewhere")
    Path("en/deep").symlink_to("../elsewhere")
    assert_refused(synced, "en/deep, which is a link")
    Path("elsewhere").rename("gone")
    assert_refused(synced, "deep is a link that leads nowhere")
    Path("gone").rename("elsewhere")
    synced[CONFIG] += 'exclude = "en/deep/**"\n'
    Path("empty").mkdir()
    Path("en/other").symlink_to("../empty")
    assert (synced.sync().removed, synced.check()) == ([], [])


@pytest.mark.parametrize("key", ["memory", "glossary", "languages.zh.memory"])
@pytest.mark.parametrize("name", ["../private.tsv", "link.tsv"])
def test_no_path_leads_outside_the_project(translator, tmp_path, key, name):
    (tmp_path / "private.tsv").write_text("cat.\t秘密\n", "utf-8")
    project = Project(tmp_path / "project", translator)
    project["en/a.md"] = "cat.\n"
    (project.root / "link.tsv").symlink_to("../private.tsv")
    project.edit(CONFIG, "from", f'{key} = "{name}"\nfrom')
    assert_refused(project, f"`{key}` leads outside")


def test_a_keep_pattern_cannot_hang_a_check_or_a_translator(project, translator, monkeypatch):
    monkeypatch.setattr(scanner, "_KEEP_TIMEOUT", 0.05)
    pattern, text = "(a|a)+$", "a" * 60 + "!"
    project.edit(CONFIG, "from", f"keep = '{pattern}'\nfrom")
    project["en/a.json"], project["zh/a.json"] = f'{{"a": "cat {text}"}}', '{"a": "猫"}'
    assert "backtracks" in check()[0].message
    with pytest.raises(PenaltyBeamError, match="backtracks"):
        translator.variant(keep=[pattern]).translate([text])


def test_a_pages_warning_and_fault_follow_its_text(project):
    assert verdict(project, "a.md", "Wait *30* days.\n", "等待 90 天。\n") == ["changed"]
    project.sync()
    assert [each.kind for each in check().warnings] == ["changed"]
    assert verdict(project, "a.md", "Wait *30* days.\n", "等待三十天。\n") == []
    project.sync()
    project.edit(
        "penalty-beam.lock", '"by": "person"', '"by": "person", "fault": "It lacks a tag."'
    )
    assert project.check() == []


def test_conflict_markers_are_named_and_nothing_is_removed(project):
    conflict = "<<<<<<< HEAD\n{0}\n=======\n{0}\n>>>>>>> other\n"
    project["en/a.md"], project["en/b.properties"] = "cat.\n", "a=The dog.\n"
    project.sync()
    project["en/a.md"] = "cat.\n\n" + conflict.format("tree.")
    project["zh/b.properties"] = conflict.format("a=狗。")
    before = project.files()
    assert project.check() == [("en/a.md", 3, "broken"), ("zh/b.properties", 1, "broken")]
    assert ("merge conflict" in str(project.sync()), project.files()) == (True, before)


COUNTLESS = '{"a_one": "One file", "a_other": "Some files"}'
HELP = 'msgid "Give it as $name here."\nmsgstr "{}"\n'


@pytest.mark.parametrize(
    ("name", "source", "translation", "kinds"),
    [
        ("a.properties", "a=Has {0} files", "a=有 {0,number} 个", []),
        ("a.properties", "a=Has {0,number,integer} files", "a=有 {0} 个", []),
        ("a.properties", "a=Has {0} files", "a=有 {1,number} 个", ["broken"]),
        ("a.properties", "a=Has {0} files", "a=有 {0,nombre} 个", ["broken"]),
        ("a.json", COUNTLESS, '{"a_one": "一个", "a_other": "{{count}} 个"}', []),
        ("a.json", COUNTLESS, '{"a_one": "一个", "a_other": "{{n}} 个"}', ["broken"]),
        ("a.json", '{"a": "Files"}', '{"a": "{{count}} 个"}', ["broken"]),
        ("a.json", '{"a": "Hi $name"}', '{"a": "嗨 $nom"}', ["broken"]),
        ("a.po", HELP.format(""), HELP.format("写作 $nom。"), ["changed"]),
        ("a.po", f"#, sh-format\n{HELP.format('')}", HELP.format("写作 $nom。"), ["broken"]),
    ],
)
def test_a_variable_fails_only_if_the_program_would(project, name, source, translation, kinds):
    assert verdict(project, name, source, translation) == kinds
