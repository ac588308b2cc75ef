"""Files of keyed messages, and the conventions of PO and XLIFF."""

import json

import pytest


def messages(**texts):
    return json.dumps(texts, ensure_ascii=False, indent=1) + "\n"


def test_keys_are_adopted_renamed_swapped_and_removed(project):
    project["en/a.json"] = messages(a="red.", b="red.", c="cat.", d="dog.", e="bird.")
    project["zh/a.json"] = held = messages(a="实线", b="实心", c="猫", d="犬", e="鸟")
    assert (project.sync_and_verify().messages, project["zh/a.json"]) == (0, held)
    project["zh/a.json"] = messages(a="实线", b="实心", c="猫", d="犬", e="鸟", own="自")
    project["en/a.json"] = messages(a="red.", renamed="red.", c="dog.", d="cat.", new="fish.")
    assert {kind for *_, kind in project.check()} == {"missing", "stale"}
    report = project.sync_and_verify()
    expected = {"a": "实线", "renamed": "实心", "c": "犬", "d": "猫", "new": "鲤鱼。", "own": "自"}
    assert json.loads(project["zh/a.json"]) == expected
    assert (report.messages, [row.translation for row in report.displaced]) == (1, ["鸟"])


def test_people_are_the_memory_by_key_and_then_by_text_and_the_model_is_not(project):
    project["en/a.json"] = messages(a="red.", b="red.", c="cat.", d="dog.")
    project["zh/a.json"] = messages(a="实线", b="实心", c="猫。")
    project.sync()
    project["en/b.json"], project["en/c.md"] = messages(a="red.", x="dog."), "cat.\n"
    report = project.sync_and_verify(review="review.csv")
    assert (project["zh/b.json"], project["zh/c.md"]) == (messages(a="实线", x="小狗。"), "猫。\n")
    assert (report.summary.translated, report.summary.from_memory) == (2, 1)
    assert project["review.csv"].count("\r\n") == 2  # The header, and the model's one row.


def test_machine_text_is_unreviewed_until_a_person_changes_it(project):
    project["en/a.json"] = messages(a="cat.", b="dog {n}.")
    project.sync_and_verify()
    assert project.check(fail_on="unreviewed") == [("zh/a.json", n, "unreviewed") for n in (2, 3)]
    project["zh/a.json"] = held = messages(a="猫", b="犬 {m}")
    assert project.check(fail_on="unreviewed") == [("zh/a.json", 3, "broken")]
    assert "It lacks {n}. Its source lacks {m}." in str(project.sync())
    assert (project["zh/a.json"], project.check()) == (held, [("zh/a.json", 3, "broken")])


def test_a_deleted_text_is_translated_again_and_a_lost_file_comes_back(project):
    project["en/a.json"], project["zh/a.json"] = (
        messages(a="cat.", b="dog."),
        messages(a="猫", b="犬"),
    )
    project.sync()
    project["zh/a.json"] = messages(a="猫", b="")
    assert project.check() == [("en/a.json", 3, "missing")]
    project.sync_and_verify()
    (project.root / "zh/a.json").unlink()
    project.sync_and_verify()
    assert project["zh/a.json"] == messages(a="猫", b="小狗。")


APPROVED = 'msgid "dog."\nmsgstr "犬"\n'


@pytest.mark.parametrize(
    "old",
    [
        'msgid "big red cat."\nmsgstr "大红猫"\n',
        '#, fuzzy\n#| msgid "big red cat."\nmsgid "big red cat eats."\nmsgstr "大红猫"\n',
    ],
)
def test_a_catalogue_is_merged_with_its_template(project, old):
    project["en/a.po"] = 'msgid "dog."\nmsgstr ""\n\nmsgid "big red cat eats."\nmsgstr ""\n'
    project["zh/a.po"] = f"{APPROVED}\n{old}"
    assert project.sync_and_verify(allowed={"stale"}, review="review.csv").displaced == []
    (row,) = project.rows()
    assert (row["translation"], row["source_change"]) == ("大红猫", "big red cat{+ eats+}.")
    stale = '#, fuzzy\n#| msgid "big red cat."\nmsgid "big red cat eats."\nmsgstr "大红猫"\n'
    assert project["zh/a.po"].endswith(f"{APPROVED}\n{stale}")
    assert [kind for *_, kind in project.check()] == ["stale"]
    project.edit("zh/a.po", "#, fuzzy\n", "")
    assert project.check(fail_on="unreviewed") == []


def xliff(*units):
    body = "".join(f'<trans-unit id="{n}">{unit}</trans-unit>\n' for n, unit in enumerate(units))
    return f'<xliff version="1.2"><file source-language="en"><body>\n{body}</body></file></xliff>'


def test_an_xliff_unit_whose_source_has_changed_needs_review_and_the_others_do_not(project):
    final = '<source>dog.</source><target state="final">犬</target>'
    project["en/a.xlf"] = xliff("<source>dog.</source>", "<source>bird.</source>")
    project["zh/a.xlf"] = xliff(final, '<source>cat.</source><target state="final">猫</target>')
    project.sync_and_verify(allowed={"stale"})
    assert final in project["zh/a.xlf"]
    assert 'bird.</source><target state="needs-review-translation">猫<' in project["zh/a.xlf"]
    assert project.check() == [("zh/a.xlf", 3, "stale")]
    project.edit("zh/a.xlf", "needs-review-translation", "translated")
    assert project.check(fail_on="unreviewed") == []


def test_an_item_that_is_shifted_and_reworded_at_once_keeps_a_persons_text(project):
    project["en/a.json"] = messages(items=["red.", "the big dog."])
    project["zh/a.json"] = messages(items=["红", "大犬"])
    project.sync()
    project["en/a.json"] = messages(items=["fish.", "red.", "the big dog eats."])
    assert project.sync_and_verify(allowed={"stale"}).displaced == []
    assert project["zh/a.json"] == messages(items=["鲤鱼。", "红", "大犬"])
    assert project.check() == [("zh/a.json", 5, "stale")]


def test_an_item_that_is_edited_while_its_source_shifts_is_not_approved(project):
    project["en/a.json"] = messages(items=["red.", "dog."])
    project["zh/a.json"] = messages(items=["红", "犬"])
    project.sync()
    project["en/a.json"] = messages(items=["fish.", "red.", "dog."])
    project.edit("zh/a.json", "红", "大红")
    project.sync_and_verify()
    assert "大红" in project["zh/a.json"]
    assert ("zh/a.json", 3, "unreviewed") in project.check(fail_on="unreviewed")


@pytest.mark.parametrize("is_merged_by_a_tool", [False, True])
def test_replace_stale_translates_a_catalogues_reworded_message_again(project, is_merged_by_a_tool):
    project.edit("penalty-beam.toml", "from", "replace-stale = true\nfrom")
    ids = 'msgid "big red cat."'
    if is_merged_by_a_tool:
        ids = f'#, fuzzy\n#| {ids}\nmsgid "big red cat eats."'
    project["en/a.po"] = 'msgid "dog."\nmsgstr ""\n\nmsgid "big red cat eats."\nmsgstr ""\n'
    project["zh/a.po"] = f'{APPROVED}\n{ids}\nmsgstr "大红猫"\n'
    (row,) = project.sync_and_verify().displaced
    assert (row.source, row.matches[0]) == ("big red cat eats.", ("big red cat.", "大红猫"))
    assert f"\n\n{APPROVED}" in project["zh/a.po"]
    assert f'#, fuzzy\nmsgid "big red cat eats."\nmsgstr "{row.translation}"' in project["zh/a.po"]
    assert len(project.check(fail_on="unreviewed")) == 1


def test_replace_stale_translates_an_xliff_unit_again(project):
    project.edit("penalty-beam.toml", "from", "replace-stale = true\nfrom")
    final = '<source>dog.</source><target state="final">犬</target>'
    project["en/a.xlf"] = xliff("<source>dog.</source>", "<source>bird.</source>")
    project["zh/a.xlf"] = xliff(final, '<source>cat.</source><target state="final">猫</target>')
    assert project.sync_and_verify().displaced[0].matches[0] == ("cat.", "猫")
    assert final in project["zh/a.xlf"]
    assert 'state="needs-review-translation">飞鸟。<' in project["zh/a.xlf"]
