"""Formats, encodings and claims: all that happens to a file without a model."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from rewriting import rewritten

from hf_penalty_beam import PenaltyBeamError, read_pairs
from hf_penalty_beam.apps.files.job import FileJob
from hf_penalty_beam.utils.limits import MAX_DOCUMENT_BYTES
from hf_penalty_beam.utils.outputs import locking_outputs

PO = 'msgid ""\nmsgstr "Content-Type: text/plain; charset={}\\n"\n\n{}msgid "café"\nmsgstr "{}"\n'
XLIFF = """<xliff version="1.2"><file source-language="en" target-language="zh-CN"><body>
<trans-unit id="1"><source>Café</source><target>咖啡</target></trans-unit></body></file></xliff>"""
SAMPLES = {
    "a.txt": "Café\n\n two \n",
    "a.po": PO.format("UTF-8", "", "x"),
    "a.md": "# Café\n\n- One *two*\n  three.\n",
    "a.html": '<meta charset="utf-8">\n<p title="Café">One <b>two</b></p>\n',
    "a.json": '{\n "a": "Café {n}"\n}\n',
    "a.xlf": XLIFF + "\n",
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\nCafé\nnoir.\n",
    "a.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nCafé.\n",
    "a.ass": "[Script Info]\n[Events]\nFormat: Start, End, Text\nDialogue: 0:00:01.00,0:00:02.00,Café.\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", SAMPLES)
def test_an_unchanged_file_comes_back_byte_for_byte(tmp_path, name, end, encoding):
    for text in (SAMPLES[name], SAMPLES[name].rstrip("\n")):
        content = text.replace("\n", end).encode(encoding)
        (tmp_path / name).write_bytes(content)
        assert rewritten(tmp_path / name, tmp_path / "out") == content


def test_an_encoding_stays_if_it_can_hold_the_translation_and_else_becomes_utf8(tmp_path):
    source, out = tmp_path / "a.po", tmp_path / "out"
    source.write_bytes(PO.format("ISO-8859-1", "", "").encode("latin-1"))
    filled = PO.format("ISO-8859-1", "#, fuzzy\n", "é")
    languages = ("en", None)
    assert rewritten(source, out, lambda _: "é", languages) == filled.encode("latin-1")
    assert rewritten(source, out, lambda _: "猫", languages).decode() == PO.format(
        "UTF-8", "#, fuzzy\n", "猫"
    )
    (tmp_path / "a.csv").write_bytes(b"caf\xe9\n")
    table = rewritten(tmp_path / "a.csv", out, lambda _: "猫", encoding="cp1252", column="1")
    assert table.decode() == "\ufeffcafé,猫\n"


def test_a_page_is_read_as_a_browser_reads_it(tmp_path):
    content = '<meta charset="iso-8859-1"><p>a</p><pre>“é”</pre>'.encode("cp1252")
    (tmp_path / "a.html").write_bytes(content)
    assert rewritten(tmp_path / "a.html", tmp_path / "out") == content
    out = rewritten(tmp_path / "a.html", tmp_path / "out", lambda _: "猫").decode()
    assert out.lower() == '<meta charset="utf-8"><p>猫</p><pre>“é”</pre>'


def test_xliff_declares_its_encoding_and_its_language(tmp_path):
    (tmp_path / "a.xlf").write_bytes(f'<?xml version="1.0" encoding="GBK"?>{XLIFF}'.encode("gbk"))
    assert read_pairs(tmp_path / "a.xlf", "en", "zh") == [("Café", "咖啡")]
    assert FileJob(tmp_path / "a.xlf").document.target_language == "zh-CN"


def test_excels_unicode_text_is_a_table(tmp_path):
    source = Path(__file__).parents[2] / "inputs/files/unicode_text.txt"
    out = rewritten(source, tmp_path / "out", str.upper, column="en").decode("utf-16")
    assert out.splitlines()[1] == "Open the file.\t打开文件。\tOPEN THE FILE."


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.docx", b"", "office document"),
        ("a.TOML", b"a = 1", "keys and values"),
        ("a.svg", b"<svg/>", "XML of another kind"),
        ("a.js", b"let a", "source code"),
        ("a.txt", b"%PDF-1.4", "PDF"),
        ("a.md", b"PK\x03\x04", "DOCX"),
        ("a", b"{\\rtf1", "RTF"),
        ("a", '<?xml version="1.0"?><a/>'.encode("utf-16"), "looks like XML"),
        ("a", b"\n<!DOCTYPE html>", "--format html"),
        ("a", b'{\n  "a": "b"\n}', "--format json,"),
        ("a", b'{"a": "b"}\n{"a": "c"}', "--format jsonl"),
        ("a", b"1\r\n00:00:01,000 --> 00:00:02,000", "--format srt"),
        ("a", b'# Note\n\nmsgid ""', "--format po"),
        ("a.tsv", b"a\tb", "--column"),
    ],
)
def test_a_structured_file_is_never_taken_for_lines(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(PenaltyBeamError, match=cause):
        FileJob(tmp_path / name)


def test_prose_and_an_explicit_format_are_lines(tmp_path):
    for name, text, format in [("a.cs", "<b>Hi</b> {name}", None), ("a.yml", '{"a": 1}', "text")]:
        (tmp_path / name).write_text(text)
        assert rewritten(tmp_path / name, tmp_path / "out", format=format).decode() == text


@pytest.mark.parametrize(
    ("format", "column", "out"), [("text", None, "A\nB"), ("csv", "1", "a,A\nb,B")]
)
def test_a_pipe_is_read_once(tmp_path, format, column, out):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=["a\nb"]).start()
    written = rewritten(
        tmp_path / "pipe", tmp_path / "out", str.upper, format=format, column=column
    )
    assert written.decode() == out


def test_a_document_over_the_limit_is_refused(tmp_path):
    with (tmp_path / "a.po").open("wb") as file:
        file.truncate(MAX_DOCUMENT_BYTES + 1)
    with pytest.raises(PenaltyBeamError, match="larger than 64 MiB"):
        FileJob(tmp_path / "a.po")


def test_a_table_may_be_filled_in_place(tmp_path):
    (tmp_path / "a.csv").write_text("en,zh\na,\n")
    table = rewritten(tmp_path / "a.csv", tmp_path / "a.csv", str.upper, column="en", into="zh")
    assert table == b"en,zh\na,A\n"


def test_a_second_run_is_refused_and_a_killed_runs_files_are_cleared(tmp_path):
    def second_run():
        with locking_outputs(tmp_path / "out"):
            pass

    for name in (".out.lock", ".out.0123abcd.tmp", ".out2.0123abcd.tmp"):
        (tmp_path / name).touch()
    with locking_outputs(tmp_path / "out"), ThreadPoolExecutor() as other:
        second_run()  # The same run may claim it again.
        with pytest.raises(PenaltyBeamError, match="Another run is writing"):
            other.submit(second_run).result()
    assert [path.name for path in tmp_path.iterdir()] == [".out2.0123abcd.tmp"]
