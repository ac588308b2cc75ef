"""Lines, tables and JSON Lines: all but the translation comes back as it was written."""

import csv
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rewriting import changed, rewritten

from hf_penalty_beam import PenaltyBeamError
from hf_penalty_beam.formats.registry import parse
from hf_penalty_beam.formats.tables.csv_document import escape_formula

INPUTS = Path(__file__).parents[2] / "inputs/files"


def translated(text, format, change=str.upper, **options):
    document, out = parse(text, format, **options), io.StringIO(newline="")
    document.write((changed(each, change) for each in document.messages()), out, "zh")
    return out.getvalue()


@pytest.mark.parametrize("text", ["", "a\n\nb\n", "a\r\n \r\nb", "a\rb\u2028c\n\ufeffd\n"])
def test_lines_keep_their_ends(text):
    assert translated(text, "text") == text.upper()


def test_one_line_in_gives_one_line_out():
    assert translated("a\nb\n", "text", lambda text: f"{text}\r\n{text}") == "a a\nb b\n"


def test_a_table_keeps_its_style_and_its_other_cells():
    text = 'sep=;\nid;text;sum\r\n"007";cat.;=1+2\r\n\r\n1,50;"dog.\ncat.";\r\n3;-5\r\n4;=a;\n5;;NA'
    assert translated(text, "csv", column="text") == (
        'sep=;\nid;text;sum;translation\r\n"007";cat.;=1+2;CAT.\r\n\r\n'
        '1,50;"dog.\ncat.";;"DOG.\nCAT."\r\n3;-5;;-5\r\n4;=a;;\'=A\n5;;NA;'
    )


def test_only_empty_cells_are_filled():
    text = 'en, zh\n"cat", "喵"\ndog,""\n'
    assert translated(text, "csv", column="en", into="ZH") == text.replace('""', "DOG")
    document = parse(text, "csv", column="en", into="zh")
    assert list(document.finished()) == [("cat", "喵")]
    assert [message.place for message in document.messages()] == ["line 3"]


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        (
            "semicolon_no_header.csv",
            "2",
            "1;Yes, it is ready.;YES, IT IS READY.\n2;No, not yet.;NO, NOT YET.\n",
        ),
        (
            "excel_multiline.tsv",
            "text",
            'id\ttext\ttranslation\r\n1\t"Open the file.\nThen close it."\t"OPEN THE FILE.\n'
            'THEN CLOSE IT."\r\n2\t"Yes, it is ready."\tYES, IT IS READY.\r\n',
        ),
        (
            "title_row.csv",
            "text",
            "Product list,\r\nid,text,translation\r\n1,Open the file.,OPEN THE FILE.\r\n",
        ),
        (
            "one_column.csv",
            "text",
            "text,translation\nOpen the file; then close it.,OPEN THE FILE; THEN CLOSE IT.\n"
            "Hello; world,HELLO; WORLD\nGood; bad,GOOD; BAD\n",
        ),
    ],
)
def test_tables_as_people_save_them(tmp_path, name, column, expected):
    assert rewritten(INPUTS / name, tmp_path / "out", str.upper, column=column).decode() == expected


@given(
    st.lists(st.lists(st.text('ab ,;"\t\n'), min_size=2, max_size=2), max_size=4),
    st.sampled_from([("csv", ","), ("csv", ";"), ("tsv", "\t")]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_table_that_python_writes_is_read_and_extended(rows, kind, quoting):
    rows = [[f"x{first}", f"y{second}"] for first, second in rows]
    written = io.StringIO(newline="")
    csv.writer(written, delimiter=kind[1], quoting=quoting).writerows([["id", "text"], *rows])
    out = translated(written.getvalue(), kind[0], column="text")
    found = list(csv.reader(io.StringIO(out, newline=""), delimiter=kind[1]))
    assert found == [["id", "text", "translation"], *([*row, row[1].upper()] for row in rows)]


@pytest.mark.parametrize("cell", ["=A1", "+A1", "-1+A1", "@SUM(1)", " =A1", "\tA", "＝A1"])
def test_no_translation_is_a_formula(cell):
    assert escape_formula(cell) == f"'{cell}"


def test_records_keep_their_other_fields_as_written():
    text = '{"n": 1.10, "t": "a" }\r\n\n{"t": null}\n{"z":null,"o":{"z":1},"t":"b"}\n{"t":"c","z":"丙"}'
    assert translated(text, "jsonl", column="t", into="z") == (
        '{"n": 1.10, "t": "a", "z": "A" }\r\n\n{"t": null, "z": null}\n'
        '{"z":"B","o":{"z":1},"t":"b"}\n{"t":"c","z":"丙"}'
    )
    assert list(parse(text, "jsonl", column="t", into="z").finished()) == [("c", "丙")]


def test_a_lone_surrogate_is_refused(tmp_path):
    with pytest.raises(PenaltyBeamError, match=r"line 1: 'text' has half of a character.*ud83d"):
        rewritten(INPUTS / "surrogate.jsonl", tmp_path / "out", column="text")
