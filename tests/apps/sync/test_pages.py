"""What becomes of a translated page, and of what people wrote in it, when its source changes."""

import pytest

CODE = "```sh\n# list\nls\npwd\n```\n"
CUES = "1\n00:00:01,000 --> 00:00:02,000\n{}\n\n2\n00:00:03,000 --> 00:00:04,000\n{}\n"

# The source; a person's change to our translation; the new source; and the page that results.
CASES = {
    "inserted": (
        "cat.\n\ndog.\n",
        ("小狗", "犬"),
        "bird.\n\ncat.\n\nfish.\n\ndog.\n",
        "飞鸟。\n\n小猫。\n\n鲤鱼。\n\n犬。\n",
    ),
    "moved": (
        "cat.\n\ndog.\n\nbird.\n",
        ("小猫。\n", "猫。\n\n注\n"),
        "dog.\n\nbird.\n\ncat.\n",
        "小狗。\n\n飞鸟。\n\n猫。\n\n注\n",
    ),
    "repeated": (
        "red.\n\ncat.\n\nblue.\n\ncat.\n",
        ("小猫。\n\n蓝天。\n\n小猫", "甲。\n\n蓝天。\n\n乙"),
        "blue.\n\nfish.\n\ncat.\n\nred.\n\ncat.\n",
        "蓝天。\n\n鲤鱼。\n\n乙。\n\n红色。\n\n甲。\n",
    ),
    "the first of two copies": (
        "cat.\n\ncat.\n\ndog.\n",
        ("小猫", "甲乙"),
        "cat.\n\nbird.\n\ndog.\n",
        "甲乙。\n\n飞鸟。\n\n小狗。\n",
    ),
    "that, and a note after both": (
        "cat.\n\ncat.\n\ndog.\n",
        ("小猫。\n\n小猫。\n", "甲乙。\n\n小猫。\n\n注\n"),
        "cat.\n\nbird.\n\ndog.\n",
        "甲乙。\n\n飞鸟。\n\n注\n\n小狗。\n",
    ),
    "copied": (
        "cat.\n\ndog.\n",
        ("小猫", "猫"),
        "cat.\n\ndog.\n\n- cat.\n",
        "猫。\n\n小狗。\n\n- 猫。\n",
    ),
    "wrapped anew": (
        "red cat.\n",
        ("红色小猫", "红\n猫"),
        "red\ncat.\n\ndog.\n",
        "红\n猫。\n\n小狗。\n",
    ),
    "quoted": ("red cat.\n", ("红色小猫", "红\n猫"), "> red cat.\n", "> 红\n> 猫。\n"),
    "a note at the end": (
        "cat.\n",
        ("。\n", "。\n\n注\n"),
        "cat.\n\ndog.\n",
        "小猫。\n\n注\n\n小狗。\n",
    ),
    "a note at the top": (
        "cat.\n",
        ("小猫", "注\n\n小猫"),
        "dog.\n\ncat.\n",
        "注\n\n小狗。\n\n小猫。\n",
    ),
    "a note under new front matter": (
        "cat.\n",
        ("小猫", "注\n\n小猫"),
        "---\nid: 1\n---\n\ncat.\n",
        "---\nid: 1\n---\n\n注\n\n小猫。\n",
    ),
    "a note whose block goes": (
        "cat.\n\ndog.\n",
        ("小猫。\n", "小猫。\n\n注\n"),
        "dog.\n",
        "注\n\n小狗。\n",
    ),
    "a note beside an edit": (
        "big red cat.\n\ndog.\n",
        ("巨大红色小猫", "注意事项。\n\n巨大红猫"),
        "dog.\n",
        "注意事项。\n\n小狗。\n",
    ),
    "a note after a table that grows": (
        "| cat. |\n|-|\n| dog. |\n",
        ("小狗。 |\n", "小狗。 |\n\n注\n"),
        "| cat. |\n|-|\n| dog. |\n| bird. |\n",
        "| 小猫。 |\n|-|\n| 小狗。 |\n| 飞鸟。 |\n\n注\n",
    ),
    "an item": (
        "- cat.\n",
        ("。\n", "。\n- 注\n"),
        "- cat.\n- dog.\n",
        "- 小猫。\n- 注\n- 小狗。\n",
    ),
    "a sorted list": (
        "- cat.\n- dog.\n- bird.\n",
        ("- 小猫。\n- 小狗。\n- 飞鸟。\n", "- 飞鸟。\n- 小猫。\n- 小狗。\n"),
        "- cat.\n- fish.\n- bird.\n\ntree.\n",
        "- 飞鸟。\n- 小猫。\n- 鲤鱼。\n\n树木。\n",
    ),
    "a comment in code": (
        f"cat.\n\n{CODE}\ndog.\n",
        ("# list", "# 列出"),
        f"dog.\n\ncat.\n\nbird.\n\n{CODE.replace('pwd', 'cd')}",
        "小狗。\n\n小猫。\n\n飞鸟。\n\n```sh\n# 列出\nls\ncd\n```\n",
    ),
    "a cell with no prose": (
        "| cat. | dog. | bird. |\n|-|-|-|\n",
        ("小狗。", "✓"),
        "| fish. | dog. | bird. |\n|-|-|-|\n",
        "| 鲤鱼。 | ✓ | 飞鸟。 |\n|-|-|-|\n",
    ),
    "deleted": ("cat.\n\ndog.\n", ("小猫。\n\n", ""), "cat.\n\ndog.\n", "小猫。\n\n小狗。\n"),
    "CRLF": (
        "cat.\r\n\r\ndog.",
        ("小猫", "猫"),
        "cat.\n\nbird.\n\ndog.\n",
        "猫。\r\n\r\n飞鸟。\r\n\r\n小狗。",
    ),
    "html": (
        "<p>\ncat.\n</p>\n<p>\ndog.\n</p>\n",
        ("</p>\n", "</p>\n<p>\n注\n</p>\n"),
        "<p>\ncat.\n</p>\n<h2>bird.</h2>\n",
        "<p>\n小猫。\n</p>\n<p>\n注\n</p>\n<h2>飞鸟。</h2>\n",
    ),
    "html on one line": (
        '<html lang="en"><p>cat.</p><p>dog.</p></html>',
        ("</p>", "</p><aside>注</aside>"),
        '<html lang="en"><p>cat.</p><h2>bird.</h2><p>dog.</p></html>',
        '<html lang="zh"><p>小猫。</p><aside>注</aside><h2>飞鸟。</h2><p>小狗。</p></html>',
    ),
    "srt": (
        CUES.format("Cat.", "Dog."),
        ("04,000\n小狗", "04,500\n犬"),
        "1\n00:00:03,000 --> 00:00:04,000\nDog.\n",
        "1\n00:00:03,000 --> 00:00:04,500\n犬。\n",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_persons_edit_survives(project, case):
    source, edit, changed, expected = CASES[case]
    name = "a." + {"html": "html", "srt": "srt"}.get(case.split()[0], "md")
    project[f"en/{name}"] = source.lower() if case == "srt" else source
    project.sync()
    project.edit(f"zh/{name}", *edit)
    project[f"en/{name}"] = changed.lower() if case == "srt" else changed
    assert project.check()
    project.sync_and_verify()
    assert project[f"zh/{name}"] == expected


def test_replace_stale_lists_both_texts_and_a_reverted_source_restores_the_persons(project):
    project["en/a.md"] = "red cat.\n\ndog.\n"
    project.sync()
    project["zh/a.md"] = "红猫。\n\n犬。\n"
    project.edit("penalty-beam.toml", "from", "replace-stale = true\nfrom")
    project.sync()
    project["en/a.md"] = "red cat sees bird.\n"
    assert project.check() == [("zh/a.md", 1, "stale"), ("zh/a.md", 3, "stale")]
    changed, removed = project.sync_and_verify().displaced
    assert (changed.matches[0], changed.translation) == (
        ("red cat.", "红猫。"),
        project["zh/a.md"][:-1],
    )
    assert (removed.source, removed.translation) == ("dog.", "犬。")
    project["en/a.md"] = "red cat.\n\ndog.\n"
    report = project.sync_and_verify()
    assert (project["zh/a.md"], report.messages, report.displaced) == ("红猫。\n\n犬。\n", 0, [])


def test_a_block_moves_to_another_page_and_a_page_to_another_name(project):
    project["en/a.md"], project["en/b.md"] = "cat.\n\ndog.\n", "bird.\n"
    project.sync()
    project["zh/a.md"] = "猫。\n\n注\n\n犬。\n"
    project["en/a.md"], project["en/b.md"] = "cat.\n", "bird.\n\ndog.\n"
    assert project.sync_and_verify().displaced == []
    (project.root / "en/a.md").rename(project.root / "en/c.md")
    assert project.check() == [("en/c.md", 1, "missing"), ("zh/a.md", 1, "stale")]
    report = project.sync_and_verify()
    assert (project["zh/b.md"], project["zh/c.md"]) == ("飞鸟。\n\n犬。\n", "猫。\n\n注\n")
    assert (report.messages, report.removed, report.displaced) == (0, ["zh/a.md"], [])
    project.edit("zh/c.md", "注", "新注")
    (project.root / "en/c.md").unlink()
    assert [row.translation for row in project.sync_and_verify().displaced] == ["猫。", "新注"]
    assert "zh/c.md" not in project.files()


def test_a_persons_line_of_code_is_listed_when_the_source_changes_it(project):
    project["en/a.md"] = CODE
    project.sync()
    project.edit("zh/a.md", "# list\nls\n", "# 列出\nls\n# 多\n")
    project["en/a.md"] = "cat.\n"
    assert [row.translation for row in project.sync_and_verify().displaced] == ["# 列出", "# 多"]
    assert project["zh/a.md"] == "小猫。\n"


def test_cues_that_share_a_sentence_are_translated_together(project):
    project["en/a.srt"] = CUES.format("red cat", "sees dog.")
    project.sync()
    project["en/a.srt"] = project["en/b.srt"] = CUES.format(
        "red cat", "sees big blue bird, eats fish."
    )
    project.sync_and_verify()
    assert project["zh/a.srt"] == project["zh/b.srt"]


SOURCE = f"# cat\n\ndog sees `a`.\n\nbird eats 7 fish.\n\n{CODE}\ntree.\n"


@pytest.mark.parametrize(
    ("held", "named"),
    [
        ("# 猫\n\n犬见 `a`。\n\n鸟吃 7 鱼。\n\n{0}\n树。\n", []),
        (
            "# 猫\n\n译者注：仅供参考。\n\n犬见 `a`。\n\n鸟吃 7 鱼。\n\n{0}\n树。\n",
            [("zh/a.md", 3)],
        ),
        ("# 猫\n\n犬见 `a`。\n\n鸟吃 7 鱼。\n\n{0}", [("en/a.md", 13)]),
    ],
)
def test_a_page_is_adopted_by_its_structure(project, held, named):
    project["en/a.md"], project["zh/a.md"] = SOURCE, held.format(CODE)
    project.sync_and_verify()
    assert project["zh/a.md"] == held.format(CODE)
    assert project.check(fail_on="unmatched") == [(*place, "unmatched") for place in named]
    project.edit("en/a.md", "dog sees `a`.\n\n", "")
    assert [row.translation for row in project.sync_and_verify().displaced] == ["犬见 `a`。"]


@pytest.mark.parametrize("held", ["甲乙。\n", "甲乙。\n\n丙丁。\n", "- 甲\n\n# 乙\n\n## 丙\n"])
def test_a_page_that_cannot_be_matched_is_left_alone_and_named(project, held):
    project["en/a.md"], project["zh/a.md"] = "cat.\n\ndog.\n\nred.\n", held
    report = project.sync_and_verify()
    assert (project["zh/a.md"], "zh/a.md:1: unmatched" in str(report)) == (held, True)
    assert project.check(fail_on="unmatched") == [("zh/a.md", 1, "unmatched")]
    project.edit("en/a.md", "dog", "big dog")
    project.sync_and_verify(allowed={"stale"})
    assert (project["zh/a.md"], project.check()) == (held, [("zh/a.md", 1, "stale")])
    project["zh/a.md"] = "猫。\n\n大犬。\n\n红。\n"
    assert project.check(fail_on=["unmatched", "unreviewed"]) == []


@pytest.mark.parametrize(
    ("text", "is_sound"),
    [
        ("见 [此](/zh/b)，**务必**用 `a` {n}。", True),
        ("见此，用 `a` {n}。", True),
        ("见 [此](/b)，<b>用 `a` {n}。", False),
        ("见 [此](/b)，用 `a` {m}。", False),
    ],
)
def test_a_persons_broken_block_is_left_and_named(project, text, is_sound):
    project["en/a.md"] = "cat.\n\nsees [dog](/b), `a` eats {n}.\n"
    project.sync()
    project["zh/a.md"] = held = f"小猫。\n\n{text}\n"
    expected = [] if is_sound else [("zh/a.md", 3, "broken")]
    assert project.check() == expected
    assert [each[:3] for each in project.sync().problems] == project.check() == expected
    assert project["zh/a.md"] == held
