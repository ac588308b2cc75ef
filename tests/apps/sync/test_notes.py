"""What translators add around their translations: comments, addresses and notes of their own."""

import json
import re

import pytest
from projects import KEYED, MULTILINGUAL, Item, Project, WordByWord

ours = WordByWord().prose


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, WordByWord())


def kinds(project):
    return [kind for *_, kind in project.check(fail_on="unmatched")]


def resources(body):
    return f"<resources>\n{body}</resources>\n"


def xliff_1(unit):
    body = f'<trans-unit id="old">\n<source>cat</source>\n{unit}</trans-unit>\n'
    file = f'<file source-language="en" target-language="zh"><body>\n{body}</body></file>'
    return f'<xliff version="1.2">{file}</xliff>\n'


def xliff_2(notes, segment):
    unit = f'<unit id="old">{notes}\n<segment{segment}</segment></unit>'
    return f'<xliff version="2.0" srcLang="en" trgLang="zh"><file id="a">\n{unit}\n</file></xliff>'


# A source and its translation, each with a key or a group called `old`.
COMMENTED = [
    ("yml", "a: dog\nold: cat\nz: bird\n", "a: 犬\n# Above.\nold: 猫 # Beside.\nz: 鸟\n"),
    ("yml", "a: dog\r\nold: cat\r\n", "a: 犬\r\n# Above.\r\nold: 猫 # Beside.\r\n"),
    ("yml", "a: dog\rold: cat\r", "a: 犬\r# Above.\rold: 猫 # Beside.\r"),
    ("yml", "old:\n  a: cat\n  b: dog\n", "old:\n  # Above.\n  a: 猫\n  b: 犬 # Beside.\n"),
    ("properties", "a=dog\nold=cat\nz=bird\n", "a=犬\n# Above.\n! More.\nold=猫\nz=鸟\n"),
    (
        "strings",
        '"a" = "dog";\n/* Theirs. */\n"old" = "cat";\n',
        '"a" = "犬";\n// Above.\n/* Theirs. */\n"old" = "猫"; // Beside.\n',
    ),
    ("strings", '"a" = "dog";\n"old" = "cat";\n', '"a" = "犬";\n/* Above. */\n"old" = "猫";\n'),
    (
        "json",
        '{\n "a": "dog",\n "old": "cat"\n}',
        '{\n "a": "犬",\n // Above.\n "old": "猫"\n}',
    ),
    (
        "xml",
        resources('<string name="old">cat</string>\n'),
        resources('<!-- Above. -->\n<string name="old">猫</string> <!-- Beside. -->\n'),
    ),
    (
        "xml",
        resources('<array name="old">\n  <item>cat</item>\n</array>\n'),
        resources('<array name="old">\n  <!-- Above. -->\n  <item>猫</item>\n</array>\n'),
    ),
    (
        "xlf",
        xliff_1("<note>Theirs.</note>\n"),
        xliff_1(
            '<target state="translated">猫</target>\n<note>Mine.</note>\n<note>Theirs.</note>\n'
        ),
    ),
    (
        "xlf",
        xliff_2("", "><source>cat</source>"),
        xliff_2(
            "<notes><note>Mine.</note></notes>",
            ' state="reviewed" subState="penalty-beam:approved"><source>cat</source><target>猫</target>',
        ),
    ),
    (
        "po",
        'msgctxt "old"\nmsgid "cat"\nmsgstr ""\n\nmsgctxt "old too"\nmsgid "kitten"\nmsgstr ""\n',
        'msgid ""\nmsgstr ""\n"Language: zh\\n"\n"Content-Type: text/plain; charset=UTF-8\\n"\n\n'
        '# One.\nmsgctxt "old"\nmsgid "cat"\nmsgstr "猫"\n\n'
        '# Two.\nmsgctxt "old too"\nmsgid "kitten"\nmsgstr "猫"\n',
    ),
]


@pytest.mark.parametrize(("suffix", "source", "held"), COMMENTED)
def test_a_translators_comments_follow_a_renamed_key(project, suffix, source, held):
    project[f"en/a.{suffix}"], project[f"zh/a.{suffix}"] = source, held
    project.sync()
    project[f"en/a.{suffix}"] = source.replace("old", "new")
    assert project.sync_and_verify().displaced == []
    written, expected = project[f"zh/a.{suffix}"], held.replace("old", "new")
    if suffix == "xlf":  # A new unit is laid out as its template is.
        written, expected = (re.sub(r">\s+<", "><", text) for text in (written, expected))
    assert written == expected


def test_comments_follow_items_that_shift_and_keys_that_swap(project):
    project["en/a.yml"] = "items:\n- cat\n- dog\nx: red\ny: blue\n"
    project["zh/a.yml"] = "items:\n- 猫 # Cat.\n# Dog.\n- 犬\nx: 红 # Red.\ny: 蓝\n"
    project.sync()
    project["en/a.yml"] = "items:\n- dog\n- cat\nx: blue\ny: red\n"
    assert project.sync_and_verify().displaced == []
    assert project["zh/a.yml"] == "items:\n# Dog.\n- 犬\n- 猫 # Cat.\nx: 蓝\ny: 红 # Red.\n"


def test_a_comment_on_our_text_or_on_an_empty_value_stays(project):
    project["en/a.yml"], project["zh/a.yml"] = "a: cat\n", "a: # Ask.\n"
    project.sync()
    assert project["zh/a.yml"] == f"a: {ours('cat')} # Ask.\n"
    project["en/a.yml"] = "b: cat\n"
    project.sync_and_verify()
    assert project["zh/a.yml"] == f"b: {ours('cat')} # Ask.\n"


@pytest.mark.parametrize(
    ("suffix", "end", "comment", "listed"),
    [
        ("yml", "猫", " # Why.", "# Why."),
        ("xml", "猫</string>", " <!-- Why. -->", "<!-- Why. -->"),
        ("strings", '猫";', " // Why.", "// Why."),
        ("xlf", "猫</target>", "<note>Why.</note>", "Why."),
    ],
)
def test_a_comment_on_a_removed_translation_is_listed_and_kept(
    project, suffix, end, comment, listed
):
    items = [Item(1, "dog"), Item(2, "cat")]
    project[f"en/a.{suffix}"] = KEYED[suffix](items)
    project.sync()
    project.edit(f"zh/a.{suffix}", ours("cat"), "猫")
    project.edit(f"zh/a.{suffix}", end, end + comment)
    project[f"en/a.{suffix}"] = KEYED[suffix](items[:1])
    assert [row.translation for row in project.sync_and_verify().displaced] == ["猫", listed]
    assert listed in project["penalty-beam.lock"]


def test_a_note_stays_when_its_units_segments_change(project):
    one, two = (
        "><source>cat.</source>",
        "><source>cat.</source></segment><segment><source>dog.</source>",
    )
    project["en/a.xlf"] = xliff_2("", one)
    project["zh/a.xlf"] = xliff_2(
        "<notes><note>Mine.</note></notes>", f"{one}<target>猫。</target>"
    )
    project.sync()
    project["en/a.xlf"] = xliff_2("", two)
    assert project.sync_and_verify().displaced == []
    assert project["zh/a.xlf"].count("<note>Mine.</note>") == 1


def test_a_catalogues_comments_outlive_an_entry_that_is_replaced_or_never_translated(project):
    entry = 'msgctxt "{}"\nmsgid "{}"\nmsgstr "{}"\n\n'.format
    project["en/a.po"] = entry("a", "cat", "") + entry("b", "dog", "")
    project["zh/a.po"] = (
        f"# Moved.\n{entry('old', 'cat', '猫')}# Empty.\n{entry('a', 'cat', '')}"
        f"# Unused.\n{entry('c', 'bird', '')}"
        '# Obsolete.\n#, fuzzy\n#~ msgctxt "b"\n#~ msgid "dog"\n#~ msgstr "犬"\n'
    )
    project.sync_and_verify()
    comments = re.findall(r"(?m)^# (.*)", project["zh/a.po"])
    assert comments == ["Moved.", "Empty.", "Obsolete.", "Unused."]


def test_a_string_catalogues_comment_stays_with_its_renamed_key(project):
    project.configure('source = "a.xcstrings"\ntarget = "a.xcstrings"')
    text = MULTILINGUAL["xcstrings"]([Item(1, "cat")], "")
    project["a.xcstrings"] = text.replace('"localizations"', '"comment": "Why.", "localizations"')
    project.sync()
    project.edit("a.xcstrings", '"k1"', '"k2"')
    assert project.sync_and_verify().messages == 0
    assert json.loads(project["a.xcstrings"])["strings"]["k2"]["comment"] == "Why."


IMAGES = [
    '<img src="a.png">',
    '<img src="a.png" alt="red cat">',
    '<img alt="red cat" src="a.png" title="dog">',
    '<figure><img src="a.png"><figcaption>red cat</figcaption></figure>',
    '<p><img src="a.png"> red cat.</p>',
    '<a href="a.png">red cat</a>',
    "![red cat](a.png)",
]


def localise(project, name, image):
    project[f"en/{name}"] = f"{image}\n\n<p>The dog.</p>\n"
    project.sync()
    project.edit(f"zh/{name}", "a.png", "zh.png")
    project.sync()
    return project[f"zh/{name}"]


@pytest.mark.parametrize("name", ["a.md", "a.html"])
@pytest.mark.parametrize("image", IMAGES)
def test_a_localised_address_stays_and_is_stale_until_it_is_edited(project, name, image):
    held = localise(project, name, image)
    project.edit(f"en/{name}", "a.png", "b.png")
    assert project.sync_and_verify(allowed={"stale"}).displaced == []
    assert (project[f"zh/{name}"], kinds(project)) == (held, ["stale"])
    project.edit(f"en/{name}", "The dog", "The bird")
    project.sync()
    assert ("zh.png" in project[f"zh/{name}"], kinds(project)) == (True, ["stale"])
    project.edit(f"zh/{name}", "zh.png", "zh-b.png")
    project.sync_and_verify()
    assert "zh-b.png" in project[f"zh/{name}"]


@pytest.mark.parametrize(
    ("setting", "change", "own", "expected", "listed"),
    [
        ("", (" alt", ' width="9" alt'), "zh.png", '"zh.png" width="9"', 0),
        ("", ("red cat", "big cat"), "zh.png", f'"zh.png" alt="{ours("big cat")}"', 0),
        ("", ("a.png", "b.png"), "zh-b.png", '"zh-b.png"', 0),
        ("replace-stale = true\n", ("a.png", "b.png"), "zh.png", '"b.png"', 1),
    ],
)
def test_other_changes_to_an_image_are_merged(project, setting, change, own, expected, listed):
    project["penalty-beam.toml"] = setting + project["penalty-beam.toml"]
    localise(project, "a.html", IMAGES[1])
    project.edit("en/a.html", *change)
    project.edit("zh/a.html", "zh.png", own)
    assert len(project.sync_and_verify().displaced) == listed
    assert expected in project["zh/a.html"]


@pytest.mark.parametrize(
    ("paragraph", "added", "is_older", "is_approved"),
    [
        ("Then the cat goes home again.", "然后猫又回家去了。", False, True),
        ("Note: the cat goes home again.", "注意：猫又回家去了。", False, True),
        ("Then the cat goes home again.", "译者注：仅供参考。", False, False),
        ("Then the cat goes home again.", "（此处与原文不同。）", False, False),
        ("Then call `feed` for the cat.", "`feed` 是喂食的意思。", True, False),
    ],
)
def test_a_note_is_not_approved_as_a_new_paragraphs_translation(
    project, paragraph, added, is_older, is_approved
):
    project["en/a.md"], project["zh/a.md"] = "The cat sleeps all day.\n", "猫整天都在睡觉。\n"
    project.sync()
    project["zh/a.md"] += f"\n{added}\n"
    if is_older:
        project.sync()
    project["en/a.md"] += f"\n{paragraph}\n"
    project.sync_and_verify()
    assert added in project["zh/a.md"]
    assert kinds(project) == ([] if is_approved else ["unmatched"])
