"""No machine's text replaces a person's, and only a person approves one translation of one source."""

import csv
import io
import json
import shutil

import pytest
from projects import KEYED, MULTILINGUAL, PAGES, Item, Project, WordByWord

CONFIG = "penalty-beam.toml"
ours = WordByWord().prose


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, WordByWord())


def kinds(project):
    return [kind for *_, kind in project.check(fail_on=["unreviewed", "unmatched"])]


def adopt(project, name, source, translation):
    project[f"en/{name}"], project[f"zh/{name}"] = source, translation
    project.sync()
    assert project[f"zh/{name}"] == translation


def fill_in(project, row_number=0, **cells):
    rows = project.rows()
    rows[row_number] |= cells
    table = csv.DictWriter(out := io.StringIO(), rows[0])
    table.writeheader()
    table.writerows(rows)
    project["filled.csv"] = out.getvalue()


class OneFile:
    """A file of any format whose second message a person has translated."""

    def __init__(self, project, suffix):
        self.project, self.suffix, self.source = project, suffix, f"en/a.{suffix}"
        self.target = self.source if suffix in MULTILINGUAL else f"zh/a.{suffix}"
        column = 'column = "en"' if suffix in ("csv", "tsv", "jsonl") else ""
        project.configure(f'source = "{self.source}"\ntarget = "{self.target}"\n{column}')
        project[self.source] = ""
        self.set_source("Wait for 60 seconds.")
        project.sync()
        self.replace(ours("Wait for 60 seconds."), "Attendez 60 s.")
        project.sync(review="review.csv", unreviewed=True)
        fill_in(project, approved="yes")
        project.sync(apply="filled.csv")

    def set_source(self, text):
        items = [Item(0, "First."), Item(6, text)]
        if self.suffix in MULTILINGUAL:
            text = MULTILINGUAL[self.suffix](items, self.project[self.source])
        else:
            text = (PAGES | KEYED)[self.suffix](items)
        self.project[self.source] = text

    def replace(self, old, new):
        escaped = "".join(c if c.isascii() else f"\\u{ord(c):04x}" for c in old)
        text = self.project[self.target]
        self.project.edit(
            self.target,
            next(x for x in (old, escaped, escaped.upper().replace("\\U", "\\u")) if x in text),
            new,
        )

    def has(self, text):
        return text in self.project[self.target]


@pytest.fixture(params=[*PAGES, *KEYED, *MULTILINGUAL])
def file(request, project):
    return OneFile(project, request.param)


def test_a_persons_text_stays_stale_until_it_is_approved(project, file):
    file.set_source("Wait for 90 seconds.")
    for _ in range(2):
        assert kinds(project) == ["stale"]
        assert project.sync_and_verify(allowed={"stale"}, review="review.csv").displaced == []
    (row,) = project.rows()
    assert (row["translation"], row["suggestion"]) == ("Attendez 60 s.", ours(row["source"]))
    assert row["source_change"] == "Wait for [-60-]{+90+} seconds."
    fill_in(project, approved="yes")
    assert project.sync(apply="filled.csv").problems == []
    assert (kinds(project), file.has("Attendez 60 s.")) == ([], True)
    file.set_source("Wait for 30 seconds.")
    project.sync()
    assert (project.sync(apply="filled.csv").applied, kinds(project)) == (0, ["stale"])


def test_a_reverted_source_makes_its_translation_current_again(project, file):
    for text in ("Wait for 90 seconds.", "Wait for 60 seconds."):
        file.set_source(text)
        project.sync()
    assert (kinds(project), file.has("Attendez 60 s.")) == ([], True)


def test_a_team_may_prefer_machine_text(project, file):
    file.set_source("Wait for 90 seconds.")
    project.sync()
    project.edit(CONFIG, "from", "replace-stale = true\nfrom")
    (row,) = project.sync_and_verify().displaced
    assert (row.translation, row.matches[0].target) == (ours(row.source), "Attendez 60 s.")
    assert kinds(project) == ["unreviewed"]


@pytest.mark.parametrize("name", ["a.md", "a.json"])
def test_both_sides_change_and_then_the_old_translation_is_restored(project, name):
    shape = "{}\n" if name == "a.md" else '{{"a": "{}"}}'
    adopt(project, name, shape.format("Share your password."), shape.format("分享密码。"))
    project[f"en/{name}"] = shape.format("Never share your password.")
    project[f"zh/{name}"] = held = shape.format("切勿分享密码。")
    assert kinds(project) == []
    assert (project.sync_and_verify().messages, project[f"zh/{name}"]) == (0, held)
    project[f"zh/{name}"] = held = shape.format("分享密码。")
    assert kinds(project) == ["stale"]
    project.sync_and_verify(allowed={"stale"})
    assert (project[f"zh/{name}"], kinds(project)) == (held, ["stale"])


@pytest.mark.parametrize("name", ["a.md", "a.json"])
def test_our_restored_text_is_translated_again(project, name):
    shape = "{}\n" if name == "a.md" else '{{"a": "{}"}}'
    versions = []
    for text in ("red cat.", "blue cat."):
        project[f"en/{name}"] = shape.format(text)
        project.sync()
        versions.append(project[f"zh/{name}"])
    project[f"zh/{name}"] = versions[0]
    assert kinds(project) == ["stale"]
    project.sync_and_verify()
    assert (project[f"zh/{name}"], kinds(project)) == (versions[1], ["unreviewed"])


def test_a_section_that_is_added_to_both_pages_is_a_persons(project):
    adopt(project, "a.md", "The cat sleeps.\n", "猫在睡觉。\n")
    project["en/a.md"] += "\n## Dogs\n\nRun `dog` twice.\n\n```sh\ndog\n```\n"
    project["zh/a.md"] = held = (
        project["zh/a.md"] + "\n## 狗\n\n运行 `dog` 两次。\n\n```sh\ndog\n```\n"
    )
    assert kinds(project) == []
    assert (project.sync_and_verify().messages, project["zh/a.md"]) == (0, held)


@pytest.mark.parametrize(
    ("old", "new", "held", "expected"),
    [
        ("## Cats", "## Cats { #cats }", "## 猫", "## 猫 { #cats }"),
        ("## Cats {#a}", "## Cats {#b}", "## 猫 {#a}", "## 猫 {#b}"),
        ("## Cats", "## Cats {#cats}", "## 猫 {#mao}", "## 猫 {#mao}"),
        ("## Cats", "## Cats[[cats]]", "## 猫", "## 猫[[cats]]"),
        ("A *big* cat.", "A _big_ cat.", "一只 *大* 猫。", "一只 _大_ 猫。"),
        ("A *big* cat.", "A _big_ cat.", "一只*大*猫。", "一只*大*猫。"),
        ("See [it](/a).", "See [it](/b).", "见[此](/a)。", "见[此](/b)。"),
        (
            'See <a href="/a" class="x">it</a>.',
            "See [it](/a).",
            '见<a href="/a">此</a>。',
            "见[此](/a)。",
        ),
        (
            "See https://a.org/x now.",
            "See https://b.org/ now.",
            "见 https://a.org/x。",
            "见 https://b.org/。",
        ),
        ("See [it](/a){.x y=z}.", "See [it](/a).", "见[此](/a){.x y=z}。", "见[此](/a)。"),
        ("{* a/b.py hl[6] *}", "{* a/c.py hl[7] *}", "{* a/b.py hl[6] *}", "{* a/c.py hl[7] *}"),
        ("Hi {a}, {b}", "Hi {b}, {a}", "{b} 好 {a}", "{a} 好 {b}"),
        ("%s of %s", "%1$s of %2$s", "%s 之 %s", "%1$s 之 %2$s"),
        ("The end", "The end.", "结束", "结束。"),
        ("The end", "The end.", "结束。", "结束。"),
        ("The end.", "The end:", "结束。", "结束："),
        ("It's here.", "It’s  here.", "在此。", "在此。"),
    ],
)
def test_a_change_with_no_words_is_carried_over(project, old, new, held, expected):
    adopt(project, "a.md", f"# A\n{old}\n", f"# 甲\n{held}\n")
    project["en/a.md"] = f"# A\n{new}\n"
    assert kinds(project) == ([] if held == expected else ["stale"])
    report = project.sync_and_verify()
    assert (project["zh/a.md"], kinds(project)) == (f"# 甲\n{expected}\n", [])
    assert (report.messages, report.displaced) == (0, [])


@pytest.mark.parametrize(
    ("old", "new", "held"),
    [
        ("Set 1.5 here.", "Set 15 here.", "设 1.5。"),
        ("Set 5 here.", "Set -5 here.", "设 5。"),
        ("Pass `True` here.", "Pass `False` here.", "传 `True`。"),
        ("See [it](/a).", "See [it](/b).", "见[此](/zh/a)。"),
        ("Hi {a}.", "Hi {a} {b}.", "好 {a}。"),
        ("{n, plural, other {# cats}}", "{n, plural, other {# dogs}}", "{n, plural, other {# 猫}}"),
    ],
)
def test_other_changes_are_left_to_a_person(project, old, new, held):
    adopt(project, "a.json", json.dumps({"a": old}), held := json.dumps({"a": held}))
    project["en/a.json"] = json.dumps({"a": new})
    project.sync()
    assert (project["zh/a.json"], "stale" in kinds(project)) == (held, True)


def test_a_formatter_approves_nothing(project):
    project["en/a.md"] = "a *big* cat.\n"
    project.sync()
    project["zh/a.md"] = project["zh/a.md"].replace("*", "_")
    assert kinds(project) == ["unreviewed"]


PAGE = "# Cats\n\nThe cat sleeps all day.\n\nAt night it hunts mice.\n\n## Dogs\n\nThe dog barks.\n"
JOINED = "# 猫\n\n猫整天都在睡觉。到了晚上它捉老鼠。\n\n## 狗\n\n狗在叫。\n"


@pytest.mark.parametrize("is_adopted", [True, False])
def test_joined_paragraphs_get_no_duplicate_and_go_stale_together(project, is_adopted):
    if not is_adopted:
        adopt(project, "a.md", PAGE, JOINED.replace("。到", "。\n\n到"))
    adopt(project, "a.md", PAGE, JOINED)
    assert kinds(project) == []
    project.edit("en/a.md", "mice", "rats")
    project.sync_and_verify(allowed={"stale"})
    assert (project["zh/a.md"], project.check()) == (JOINED, [("zh/a.md", 3, "stale")])


@pytest.mark.parametrize("is_adopted", [True, False])
def test_a_split_paragraph_is_corrected_whole(project, is_adopted):
    source, split = PAGE.replace(".\n\nAt", ". At"), JOINED.replace("。到", "。\n\n到")
    if not is_adopted:
        adopt(project, "a.md", source, JOINED)
    adopt(project, "a.md", source, split)
    project.edit("en/a.md", "mice", "rats")
    project.sync_and_verify(allowed={"stale"}, review="review.csv")
    assert project["zh/a.md"] == split
    fill_in(project, translation="猫昼伏夜出。")
    project.sync_and_verify(apply="filled.csv")
    assert project["zh/a.md"] == "# 猫\n\n猫昼伏夜出。\n\n## 狗\n\n狗在叫。\n"


def test_a_source_that_is_only_split_keeps_its_translation(project):
    adopt(project, "a.md", PAGE.replace(".\n\nAt", ". At"), JOINED)
    project["en/a.md"] = PAGE
    assert (project.sync_and_verify().messages, project["zh/a.md"]) == (0, JOINED)


def test_a_tab_that_is_left_out_stays_out_and_is_named(project):
    tab = "//// tab | Python {0}\n\n```python\nrun({0})\n```\n\n////\n\n".format
    adopt(
        project,
        "a.md",
        f"# Cats\n\n{tab(3)}{tab(2)}The end.\n",
        held := f"# 猫\n\n{tab(3)}结束。\n",
    )
    assert project.check(fail_on="unmatched")[0] == ("en/a.md", 11, "unmatched")
    project.edit("en/a.md", "run(2)\n", "run(22)\nstop()\n")
    project["en/a.md"] += "\nnew dog.\n"
    project.sync_and_verify()
    assert project["zh/a.md"] == f"{held}\n{ours('new dog.')}\n"


def test_a_block_that_is_left_out_is_filled_in_from_the_review(project):
    adopt(project, "a.md", PAGE, JOINED.replace("。到", "。\n\n到").removesuffix("\n狗在叫。\n"))
    project.sync(review="review.csv")
    assert [(row["translation"], row["suggestion"]) for row in project.rows()] == [
        ("", ours("The dog barks."))
    ]
    fill_in(project, translation="犬吠。")
    project.sync_and_verify(apply="filled.csv")
    assert (project["zh/a.md"][-11:], kinds(project)) == ("\n## 狗\n\n犬吠。\n", [])


@pytest.mark.parametrize("move", ["folders", "language", "copy"])
def test_files_that_move_keep_their_states(project, move):
    project["en/b.xml"] = KEYED["xml"]([Item(1, "red cat.")])
    adopt(project, "a.md", "Wait 60 seconds.\n", "等 60 秒。\n")
    project["en/a.md"] = "Wait 90 seconds.\n\nnew dog.\n"
    project.sync()
    if move == "language":
        (project.root / "zh").rename(project.root / "zh-CN")
        project.edit(CONFIG, '"zh"', '"zh-CN"')
    else:
        for name in ("en", "zh"):
            shutil.copytree(project.root / name, project.root / "new" / name)
            if move == "folders":
                shutil.rmtree(project.root / name)
        project.configure('source = "new/en/**"\ntarget = "new/{lang}/**"')
    for _ in range(2):
        assert kinds(project) == ["stale", "unreviewed", "unreviewed"]
        assert project.sync().messages == 0


def test_hundreds_of_files_move_at_once(project):
    for n in range(501):
        project[f"en/a/{n}.properties"] = "k=cat.\n"
        project[f"zh/a/{n}.properties"] = f"k=x{n}\n"
    project.sync()
    (project.root / "en/a").rename(project.root / "en/b")
    assert project.sync().messages == 0
    assert [project[f"zh/b/{n}.properties"] for n in range(501)] == [
        f"k=x{n}\n" for n in range(501)
    ]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [(("state.open_adj", "menu.open_verb"), []), (("x", "y"), ["unmatched", "unreviewed"] * 2)],
)
def test_keys_with_one_source_are_told_apart_by_name_or_not_approved(project, keys, expected):
    adopt(project, "a.properties", "open_verb=Open\nopen_adj=Open\n", "open_verb=do\nopen_adj=is\n")
    project["en/a.properties"] = "".join(f"{key}=Open\n" for key in keys)
    project.sync_and_verify()
    assert kinds(project) == expected
    assert expected or project["zh/a.properties"] == "state.open_adj=is\nmenu.open_verb=do\n"


@pytest.mark.parametrize("gone", [0, 100, 249])
def test_sections_that_share_a_paragraph_keep_their_own_translations(project, gone):
    sections = [
        (f"## Part {n}\n\nSee below.\n\n", f"## 第 {n}\n\n见{chr(0x4E00 + n)}。\n\n")
        for n in range(250)
    ]
    adopt(project, "a.md", *map("".join, zip(*sections, strict=True)))
    del sections[gone]
    project["en/a.md"], expected = map("".join, zip(*sections, strict=True))
    project.sync_and_verify()
    assert (project["zh/a.md"], kinds(project)) == (expected, [])


def test_a_copy_is_not_approved(project):
    adopt(project, "a.md", "Open it.\n", "打开。\n")
    project["en/b.md"] = "Open it.\n"
    assert (project.sync_and_verify().messages, project["zh/b.md"]) == (0, "打开。\n")
    assert project.check(fail_on="unreviewed") == [("zh/b.md", 1, "unreviewed")]


def test_english_is_neither_approved_nor_copied_until_a_person_approves_it(project):
    text = "The cat sleeps all day.\n"
    adopt(project, "a.md", f"# FastAPI\n\nA dog.\n\n{text}", f"# FastAPI\n\n一只狗。\n\n{text}")
    project["en/b.md"] = text
    project.sync(review="review.csv")
    assert project.check() == [("zh/a.md", 5, "untranslated")]
    assert project["zh/b.md"] == f"{project.rows()[0]['suggestion']}\n" != text
    fill_in(project, approved="yes")
    project.sync_and_verify(apply="filled.csv")


def array(*items):
    listed = "".join(f"\n<item>{item}</item>" for item in items)
    return f'<resources>\n<string-array name="a">{listed}\n</string-array>\n</resources>\n'


def test_an_array_follows_its_references(project):
    adopt(project, "a.xml", array("One", "Two"), array("一", "二"))
    for shape in (
        "@string/x One Two",
        "One @string/x Two @string/y",
        "One @string/y Two",
        "One Two",
    ):
        project["en/a.xml"] = array(*shape.split())
        assert project.check()
        assert project.sync_and_verify().displaced == []
        assert project["zh/a.xml"] == array(
            *shape.replace("One", "一").replace("Two", "二").split()
        )


def test_an_alias_that_becomes_text_and_a_value_that_is_emptied_are_followed(project):
    adopt(project, "a.yml", "a: &x Cat\nb: *x\nc: Dog\n", "a: &x 猫\nb: *x\nc: 狗\n")
    project["en/a.yml"] = 'a: &x Cat\nb: bird\nc: ""\n'
    assert [row.translation for row in project.sync_and_verify().displaced] == ["狗"]
    assert project["zh/a.yml"] == f'a: &x 猫\nb: {ours("bird")}\nc: ""\n'


@pytest.mark.parametrize(
    ("name", "source", "held"),
    [
        (
            "a.po",
            'msgid "cat"\nmsgstr ""\n',
            '# Why.\nmsgid "cat"\nmsgstr "猫"\n\n#~ msgid "a"\n#~ msgstr "甲"\n',
        ),
        ("a.xml", array("Cat"), array("猫").replace("</res", "<!-- Why. -->\n</res")),
    ],
)
def test_a_file_whose_source_is_deleted_is_kept_whole_and_comes_back(project, name, source, held):
    project["en/b.md"] = ""
    adopt(project, name, source, held)
    (project.root / "en" / name).unlink()
    assert [row.translation for row in project.sync_and_verify().displaced] == ["猫"]
    assert f"zh/{name}" not in project.files()
    project[f"en/{name}"] = source
    project.sync_and_verify()
    assert (project[f"zh/{name}"], kinds(project)) == (held, [])


@pytest.mark.parametrize(
    ("name", "source", "correction", "expected"),
    [
        ("a.md", "---\ntitle: cat\n---\n", "注意: 首页", '---\ntitle: "注意: 首页"\n---\n'),
        ("a.md", '---\ntitle: "cat"\n---\n', '说"猫"', '---\ntitle: "说\\"猫\\""\n---\n'),
        ("a.md", "| cat | 1 |\n|-|-|\n", "甲 | 乙", "| 甲 \\| 乙 | 1 |\n|-|-|\n"),
        ("a.md", "| cat | 1 |\n|-|-|\n", "甲 \\| 乙\n丙", "| 甲 \\| 乙 丙 | 1 |\n|-|-|\n"),
        ("a.md", "cat\n", "1. **猫**", "1\\. **猫**\n"),
        ("a.md", "> cat\n", "甲\n\n乙", "> 甲 乙\n"),
        ("a.mdx", "cat\n", "甲 < {乙", "甲 &lt; \\{乙\n"),
        ("a.html", '<img alt="cat">\n', '说"猫"', '<img alt="说&quot;猫&quot;">\n'),
        ("a.html", "<p>cat</p>\n", "甲 < <b>乙</b> & 丙", "<p>甲 &lt; <b>乙</b> &amp; 丙</p>\n"),
    ],
)
def test_a_correction_is_escaped_for_its_place(project, name, source, correction, expected):
    project[f"en/{name}"] = source
    project.sync(review="review.csv")
    assert project.rows()[0]["translation"] == ours("cat")
    fill_in(project, translation=correction)
    for _ in range(2):
        assert project.sync_and_verify(apply="filled.csv").problems == []
        assert (project[f"zh/{name}"], kinds(project)) == (expected, [])


def test_a_correction_finds_its_message_after_a_copy_is_inserted_above(project):
    project["en/a.md"] = "# dog\n\ncat.\n"
    project.sync(review="review.csv")
    fill_in(project, 1, translation="猫。")
    project["en/a.md"] = "cat.\n\n# dog\n\ncat.\n"
    project.sync()
    project.sync_and_verify(apply="filled.csv")
    assert project["zh/a.md"].splitlines()[::4] == [ours("cat."), "猫。"]


def test_a_new_glossary_mends_our_text_once_and_leaves_a_persons(project, translator):
    project.translator = translator
    project["en/a.md"], project["en/b.json"] = (
        "cat.\n\ndog.\n",
        '{"a": "red cat.", "b": "big cat."}',
    )
    project["zh/b.json"] = '{"a": "红猫。"}'
    project.sync()
    project["terms.csv"] = "en,zh\ncat,貓咪\n"
    project.edit(CONFIG, "from", 'glossary = "terms.csv"\nfrom')
    assert len(project.check(fail_on="terms")) == 3
    assert project.sync_and_verify().messages == 2
    assert (project.check(fail_on="terms"), "红猫" in project["zh/b.json"]) == (
        [("zh/b.json", 1, "terms")],
        True,
    )


def test_a_catalogue_with_no_references_gains_none(project):
    entry = '#: a.c\nmsgid "{}"\nmsgstr ""\n\n'.format
    project["en/a.po"], project["zh/a.po"] = (
        entry("cat") + entry("dog"),
        'msgid "cat"\nmsgstr "猫"\n',
    )
    project.sync_and_verify()
    assert "#:" not in project["zh/a.po"]


def test_rows_whose_keys_would_collide_keep_their_own_translations(project):
    project.configure('source = "a.csv"\ntarget = "a.csv"\ncolumn = "en"')
    project["a.csv"] = "en,zh\na,甲\na,\na#2,丙\n"
    project.sync_and_verify()
    assert project["a.csv"] == f"en,zh\na,甲\na,{ours('a')}\na#2,丙\n"


def test_a_persons_line_of_code_never_takes_the_place_of_an_unlike_one(project):
    adopt(
        project,
        "a.md",
        "Run.\n\n```sh\n# list\n```\n\nDone.\n",
        "运行。\n\n```sh\n# 列出\n```\n\n完。\n",
    )
    project.edit("en/a.md", "# list", "# list all")
    project.sync_and_verify(allowed={"stale"})
    assert project.check() == [("zh/a.md", 4, "stale")]
    project.edit("en/a.md", "# list all\n", "```\n\n```sh\n")
    assert [row.translation for row in project.sync_and_verify().displaced] == ["# 列出"]
    assert project["zh/a.md"] == "运行。\n\n```sh\n```\n\n```sh\n```\n\n完。\n"


def test_code_that_a_lagging_page_has_in_part_is_completed(project):
    new, old = "New:\n\n```py\nlist\n```\n\n", "Old:\n\n```py\nimport List\nList\n```\n\n"
    adopt(project, "a.md", f"# A\n\n{new}{old}## B\n\nEnd.\n", f"# 甲\n\n{old[6:]}## 乙\n\n完。\n")
    project.edit("en/a.md", old, "")
    project.sync_and_verify()
    assert project["zh/a.md"] == f"# 甲\n\n{new[6:]}## 乙\n\n完。\n"


def test_a_change_that_would_leave_a_fence_open_is_not_written(project):
    held = "运行。\n\n````shell\nls\n````\n\n完。\n"
    adopt(project, "a.md", "Run.\n\n````sh\nls\n````\n\nDone.\n", held)
    project["en/a.md"] = project["en/a.md"].replace("````", "```")
    assert "must be made by hand" in str(project.sync())
    assert (project["zh/a.md"], kinds(project)) == (held, ["stale"])


def failures(project):
    return [(line, kind) for _, line, kind in project.check(fail_on="unreviewed")]


@pytest.mark.parametrize(("name", "shape"), [("a.md", "{}\n"), ("a.json", '{{"a": "{}"}}\n')])
@pytest.mark.parametrize("state", ["unreviewed", "stale", "approved"])
def test_replacing_an_address_in_both_files_changes_no_state(project, name, shape, state):
    source, target = f"en/{name}", f"zh/{name}"
    project[source] = shape.format("the cat eats https://a.org/old fish.")
    if state != "unreviewed":
        project[target] = shape.format("猫吃 https://a.org/old 鱼。")
    project.sync()
    if state == "stale":
        project.edit(source, "cat", "dog")
        project.sync()
    for each in (source, target):
        project.edit(each, "/old", "/new")
    held, expected = project[target], [] if state == "approved" else [(1, state)]
    assert failures(project) == expected
    project.sync_and_verify(allowed={"stale"})
    assert (project[target], failures(project)) == (held, expected)


def test_a_machines_text_that_is_copied_to_a_new_key_is_not_approved(project):
    project["en/a.json"] = '{\n"a": "cat."\n}'
    project.sync()
    for name in ("en/a.json", "zh/a.json"):
        line = project[name].splitlines()[1]
        project.edit(name, line, f"{line},\n{line.replace('a', 'b', 1)}")
    project.sync_and_verify()
    assert failures(project) == [(2, "unreviewed"), (3, "unreviewed")]


@pytest.mark.parametrize(
    ("source", "change", "theirs", "expected"),
    [
        ("{* a.py hl[1,2] *}", ("a.py", "b.py"), "{* a.py hl[1, 2] *}", "{* b.py hl[1, 2] *}"),
        ("{* a.py hl[1] *}", ("[1]", "[2]"), "{* zh.py hl[1] *}", "{* zh.py hl[2] *}"),
        ("[cat](a.md){.big} eats.", ("{.big}", ""), "[猫](zh.md){.big}吃。", "[猫](zh.md)吃。"),
        ("the `cat`{.big} eats.", ("{.big}", ""), "`cat`{.big} 吃。", "`cat` 吃。"),
        ("---\ntitle: red cat\n---", ("red cat", '"red cat"'), "---\ntitle: 红猫\n---", None),
    ],
)
def test_a_change_of_an_include_a_class_or_quotes_is_carried(
    project, source, change, theirs, expected
):
    project["en/a.md"], project["zh/a.md"] = f"{source}\n\ndog.\n", f"{theirs}\n\n犬。\n"
    project.sync()
    project.edit("en/a.md", *change)
    project.sync_and_verify()
    assert project["zh/a.md"] == f"{expected or theirs}\n\n犬。\n"


def test_a_stale_page_that_is_removed_and_restored_is_still_stale(project):
    project["en/a.md"], project["zh/a.md"] = "the cat eats.\n\ndog.\n", "猫在吃。\n\n犬。\n"
    project["en/b.md"] = "```\nrun\n```\n"
    project.sync()
    project.edit("en/a.md", "cat", "bird")
    project.sync()
    pages = {name: project[name] for name in ("en/a.md", "zh/a.md")}
    (project.root / "en/a.md").unlink()
    project.sync()
    for name, text in pages.items():
        project[name] = text
    project.sync_and_verify(allowed={"stale"})
    assert (project["zh/a.md"], failures(project)) == (pages["zh/a.md"], [(1, "stale")])
