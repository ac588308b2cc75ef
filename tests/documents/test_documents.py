"""`translate` on files."""

import csv
import json
import shutil
import subprocess

import polib
import pytest
import toy

from hf_penalty_beam import PenaltyBeamError
from hf_penalty_beam.documents import open_document
from hf_penalty_beam.documents.table import as_text
from hf_penalty_beam.files.run import translate_document

PO = r"""# A translator's note.
msgid ""
msgstr ""
"Project-Id-Version: toy\n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#. For the menu.
#: app.py:1
msgid "cat."
msgstr ""

msgid "dog."
msgstr "汪"

#, python-format
msgid "%(name)s sees %(n)d dog."
msgid_plural "%(name)s sees %(n)d big dog."
msgstr[0] ""
msgstr[1] ""

#, c-format
msgctxt "log"
msgid "\nred %s eats %d fish, 7%% tree.\n"
msgstr ""

#, python-brace-format
msgid "{who} likes <b>bird</b> {count}."
msgstr ""

#~ msgid "old"
#~ msgstr ""
"""


@pytest.fixture
def translate(translator, tmp_path):
    def translate(name, text, **options):
        (tmp_path / name).write_bytes(text.encode())
        translate_document(translator, open_document(tmp_path / name, **options), tmp_path / "out")
        return (tmp_path / "out").read_bytes().decode()

    return translate


@pytest.mark.parametrize(
    "text",
    [
        "cat.\n\nred dog.\n",
        "\ufeffcat.\r\n\r\nred dog.\r\n",
        "cat.\n\nred dog.",
        "cat.\n\nred\u2028dog.\n",
    ],
)
def test_one_line_in_gives_one_line_out(translate, text):
    assert translate("a.txt", text) == "小猫。\n\n红色小狗。\n"


def test_jsonl_output(translate):
    first, blank = map(json.loads, translate("a.txt", "cat.\n\n", jsonl=True).splitlines())
    assert (first["translation"], first["flags"], blank["score"]) == ("小猫。", [], None)
    assert -1 < first["score"] <= 0


def test_a_catalogue(translate):
    po = polib.pofile(translate("a.po", PO))
    cat, dog, plural, log, braces, old = po
    assert (cat.msgstr, cat.fuzzy, cat.comment) == ("小猫。", True, "For the menu.")
    assert (dog.msgstr, dog.fuzzy, old.obsolete, old.msgstr) == ("汪", False, True, "")
    assert list(plural.msgstr_plural) == [0]
    assert "%(name)s" in plural.msgstr_plural[0]
    assert log.msgstr[0] == log.msgstr[-1] == "\n"
    assert all(kept in braces.msgstr for kept in ("{who}", "<b>", "</b>", "{count}"))
    assert po.header == "A translator's note."
    with pytest.raises(PenaltyBeamError, match="is for de"):
        translate("a.po", PO.replace("Project-Id-Version: toy", "Language: de"))


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
def test_msgfmt_accepts_the_catalogue(translate, tmp_path):
    translate("a.po", PO)
    command = ["msgfmt", "--check", "--use-fuzzy", "-o", tmp_path / "a.mo", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_table_keeps_its_style_and_its_other_cells(translate):
    text = '\ufeffid;text;sum\r\n007;cat.;=1+2\r\n\r\n1,50;"dog.\ncat.";\r\n3;-5;NA\r\n4;=1+2;\r\n'
    assert translate("a.csv", text, column="text") == (
        "\ufeffid;text;sum;translation\r\n007;cat.;=1+2;小猫。\r\n\r\n"
        '1,50;"dog.\ncat.";;"小狗。\n小猫。"\r\n3;-5;NA;-5\r\n4;=1+2;;\'=1+2\r\n'
    )
    filled = translate("a.csv", "en,zh\ncat.,喵\ndog.,\n", column="en", into="zh")
    assert list(csv.reader(filled.splitlines())) == [
        ["en", "zh"],
        ["cat.", "喵"],
        ["dog.", "小狗。"],
    ]


@pytest.mark.parametrize("cell", ["=A1", "+A1", "-1+A1", "@SUM(1)", " =A1", "\tA", "＝A1"])
def test_no_translation_is_a_formula(cell):
    assert as_text(cell) == f"'{cell}"


def test_records_keep_their_other_fields_as_written(translate):
    out = translate("a.jsonl", '{"n": 1.10, "text": "cat."}\n\n{"text": null}\n', column="text")
    assert (
        out
        == '{"n": 1.10, "text": "cat.", "translation": "小猫。"}\n\n{"text": null, "translation": null}\n'
    )


def test_an_interrupted_run_resumes(translator, tmp_path):
    sources = [source for source, _ in toy.pairs(40, seed=5)] * 30
    (tmp_path / "a.txt").write_text("\n".join(sources))
    document, out, heard = open_document(tmp_path / "a.txt"), tmp_path / "out", []
    out.write_text("earlier")

    def interrupt(lines):
        heard.append(lines)
        if sum(heard) > 600:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        translate_document(translator, document, out, progress=interrupt)
    assert out.read_text() == "earlier"
    with pytest.raises(PenaltyBeamError, match="other settings"):
        translate_document(translator.variant(beams=2), document, out, resume=True)
    # A kept line is marked, to show that it is not translated again; and the last write was torn.
    journal = tmp_path / "out.partial"
    header, chunk = journal.read_text().splitlines()
    kept = json.loads(chunk)
    kept[0][1] = "kept"
    journal.write_text(f'{header}\n{json.dumps(kept)}\n[["ca')
    translate_document(translator, document, out, resume=True)
    assert out.read_text("utf-8").splitlines() == ["kept", *translator(sources[1:])]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "out"]


def test_two_processes_share_a_file(python, trained, translator, tmp_path):
    sources = [source for source, _ in toy.pairs(31, seed=6)]
    (tmp_path / "a.txt").write_text("\n".join(sources))
    command = ["translate", tmp_path / "a.txt", "--model", trained, "-o", tmp_path / "out"]
    python("-m", "hf_penalty_beam", *command, processes=2)
    assert (tmp_path / "out").read_text("utf-8").splitlines() == translator(sources)
