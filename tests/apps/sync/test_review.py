"""A review as it comes back from a spreadsheet, and how it shows a stale text."""

import csv
import io
from pathlib import Path
from unicodedata import normalize

import pytest

from hf_penalty_beam import PenaltyBeamError
from hf_penalty_beam.apps.files.review import PROJECT_COLUMNS, Finding, write_review
from hf_penalty_beam.apps.sync.plan import text_digest
from hf_penalty_beam.apps.sync.review import read_corrections
from hf_penalty_beam.utils.overwriting import FileSnapshot


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def review_of(original, source="Some text", language="zh", **cells):
    """A review of one row, with some cells changed."""
    row = Finding("a", source, original, file="a.json", language=language)
    row = row._replace(id=f"id-1-{text_digest(original)}")
    write_review(FileSnapshot("r.csv"), [row], "r", ("en", None), columns=PROJECT_COLUMNS)
    (written,) = csv.DictReader(io.StringIO(Path("r.csv").read_text("utf-8-sig")))
    table = csv.DictWriter(out := io.StringIO(), written)
    table.writeheader()
    table.writerow(written | cells)
    return out.getvalue()


def read(content, encoding=None):
    """The texts that would be written, and the messages about the other rows."""
    Path("r.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    problems = []
    files = read_corrections("r.csv", encoding, problems).values()
    return [row.text for rows in files for row in rows.values()], " ".join(map(str, problems))


@pytest.mark.parametrize("answer", ["yes", " Yes. ", "Y", "TRUE", "WAHR", "1", "是", "✔️", "ja"])
def test_a_clear_yes_approves(answer):
    assert read(review_of("猫", approved=answer)) == (["猫"], "")


@pytest.mark.parametrize(
    "answer", ["", "no", "否", "FALSCH", "0", "wrong", "x", "?", "yes?", "not ok"]
)
def test_nothing_else_approves(answer):
    texts, said = read(review_of("猫", approved=answer))
    is_unclear = answer in ("wrong", "x", "?", "yes?", "not ok")
    assert (texts, f"Row 2 (a.json, a) is not applied. {answer!r}" in said) == ([], is_unclear)


@pytest.mark.parametrize(
    "cell",
    [
        "1.1",
        "1,1",
        "2-Jan",
        "02. Jan",
        "Jan-02",
        "1月2日",
        "2 janv.",
        "1/2/2027",
        "7",
        "1.23E+11",
        "50.00%",
        "1:30:00 PM",
        "$5.00",
        "TRUE",
        "FAUX",
        "#NAME?",
        "#WERT!",
        "#DIV/0!",
        "Err:502",
    ],
)
def test_a_retyped_cell_is_named_and_not_written(cell):
    texts, said = read(review_of("1/2", language="fr", translation=cell, approved="yes"))
    assert (texts, "r.csv:2: " in said, "retyped" in said) == ([], True, True)


@pytest.mark.parametrize(
    "cell",
    [
        "2-fach",
        "1. Teil",
        "UTF-16",
        "3 个文件",
        "{0} / {1}",
        "Wahr",
        "#1 im Land",
        "Löschen?",
        "Supprimer ?",
        "Spaß…",
        "é\xa0!",
        "Mai",
        "第 2 页",
    ],
)
def test_a_correction_that_only_looks_odd_is_written(cell):
    assert read(review_of("猫", language="de", translation=cell).encode("utf-8-sig")) == (
        [cell],
        "",
    )


@pytest.mark.parametrize(
    ("original", "cell", "save"),
    [
        ("小猫", "小猫", lambda text: text.encode("cp1252", "replace")),
        ("小猫", "犬", lambda text: f"\ufeff{text}".encode("cp1252", "replace")),
        ("Usun", "Usuń", lambda text: text.encode("cp1252", "replace")),
        ("Přidat", "Přidat", lambda text: text.replace("ř", "r")),
        ("小猫", "小猫", lambda text: text.encode("utf-8-sig").decode("latin-1")),
        ("Кот", "Кот", lambda text: text.encode().decode("cp1251")),
        ("猫", "GrÃ¶ÃŸe", str),
        ("猫", "?????", str),
        ("猫", "小\ufffd", str),
    ],
)
def test_a_garbled_cell_is_named_and_not_written(original, cell, save):
    texts, said = read(save(review_of(original, translation=cell, approved="yes")))
    assert (texts, "Row 2 (a.json, a)" in said, "CSV UTF-8" in said) == ([], True, True)


def test_a_review_in_another_encoding_is_read_only_if_that_is_known():
    saved = review_of("Größe", translation="Maße für").encode("cp1252")
    assert read(saved, "cp1252") == (["Maße für"], "")
    with pytest.raises(PenaltyBeamError, match=r"line 2: not UTF-8 text\. Save the review as"):
        read(saved)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: f"Review of the app\n\n{text},,,\n",
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: text.replace(",", ";").replace("approved", " Approved "),
        lambda text: text + text,
    ],
)
def test_the_layout_of_a_review_does_not_matter(save):
    assert read(save(review_of("猫", translation="小猫"))) == (["小猫"], "")


def test_decomposed_accents_are_no_correction():
    assert read(normalize("NFD", review_of("Größe"))) == ([], "")
    assert read(normalize("NFD", review_of("Größe", translation="Höhe"))) == (["Höhe"], "")


def test_a_row_that_cannot_be_used_is_named():
    assert "`id`" in read(review_of("猫", id="", approved="yes"))[1]
    assert "is empty" in read(review_of("猫", translation=""))[1]
    twice = review_of("猫", translation="甲") + review_of("猫", translation="乙")
    assert "An earlier row" in read(twice)[1]


def test_a_stale_text_is_shown_with_a_suggestion_and_what_changed():
    row = Finding(
        "a", "Wait 90 <s>", "等 60 秒", earlier_source="Wait 60 <s>", suggestion="等 90 秒"
    )
    for name in ("r.csv", "r.html"):
        write_review(FileSnapshot(name), [row], "r", ("en", "zh"), columns=PROJECT_COLUMNS)
    (cells,) = csv.DictReader(io.StringIO(Path("r.csv").read_text("utf-8-sig")))
    assert (cells["source_change"], cells["suggestion"]) == ("Wait [-60-]{+90+} <s>", "等 90 秒")
    page = Path("r.html").read_text("utf-8")
    assert ("Wait <del>60</del><ins>90</ins> &lt;s&gt;" in page, "等 90 秒" in page) == (True, True)


def test_only_the_sound_rows_of_a_review_are_applied(project):
    project["en/a.json"] = '{"a": "cat.", "b": "dog.", "c": "bird."}'
    project.sync(review="r.csv")
    for old, new in {"小猫。": "猫咪。", "小狗。": "???"}.items():
        project.edit("r.csv", old, new)
    report = project.sync(apply="r.csv", review="r.csv")
    assert project["zh/a.json"].startswith('{"a": "猫咪。", "b": "小狗。"')
    assert ["(zh/a.json, b) is not applied" in each.message for each in report.problems] == [True]
    assert "???" in project["r.csv"]


def test_a_correction_ends_with_a_line_break_only_if_its_source_does(project):
    project["en/a.po"] = 'msgid "cat."\nmsgstr ""\n\nmsgid "dog.\\n"\nmsgstr ""\n'
    project.sync(review="review.csv")
    rows = project.rows()
    table = csv.DictWriter(out := io.StringIO(), rows[0])
    table.writeheader()
    table.writerows(r | {"translation": "猫\n" if "cat" in r["source"] else "犬"} for r in rows)
    project["review.csv"] = out.getvalue()
    project.sync_and_verify(apply="review.csv")
    assert 'msgstr "猫"\n' in project["zh/a.po"]
    assert 'msgstr "犬\\n"\n' in project["zh/a.po"]
