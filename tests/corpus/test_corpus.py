"""Every format, as people save it, gives the same pairs or a message that names the cause."""

import json

import pyarrow
import pyarrow.parquet
import pytest

from hf_penalty_beam import PenaltyBeamError, read_pairs

PAIRS = [('"Hi," he said.', "“嗨”"), ("NA", "null"), ("a\u2028b", "甲;乙")]
TSV = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
CSV = '"""Hi,"" he said.",“嗨”\nNA,null\na\u2028b,甲;乙\n'
PO = 'msgid ""\nmsgstr ""\n"Language: zh\\n"\n\n' + "".join(
    f"msgid {json.dumps(s, ensure_ascii=False)}\nmsgstr {json.dumps(t, ensure_ascii=False)}\n\n"
    for s, t in PAIRS
)
UNITS = "".join(
    f'<tu><tuv xml:lang="zh-CN"><seg>{t}</seg></tuv>'
    f'<tuv xml:lang="EN-US"><seg><bpt i="1">&lt;b></bpt>{s}</seg></tuv></tu>\n'
    for s, t in PAIRS
)
FILES = {
    "bare.tsv": TSV,
    "header.tsv": "source\ttarget\n" + TSV,
    "languages.tsv": "English\tChinese\n" + TSV,
    "turned.tsv": "id\tzh\ten\n" + "".join(f"1\t{t}\t{s}\n" for s, t in PAIRS),
    "spare-column.tsv": TSV.replace("\n", "\t\n"),
    "title.csv": "My glossary,\n,\nen,zh\n" + CSV,
    "bare.csv": CSV,
    "header.csv": "en,zh\n" + CSV,
    "semicolons.csv": 'sep=;\nen;zh\n"""Hi,"" he said.";“嗨”\nNA;null\na\u2028b;"甲;乙"\n;\n',
    "flat.jsonl": "".join(json.dumps({"target": t, "source": s}) + "\n" for s, t in PAIRS),
    "nested.jsonl": "".join(
        json.dumps({"translation": {"zh": t, "en": s}}) + "\n" for s, t in PAIRS
    ),
    "catalogue.po": PO + '#, fuzzy\nmsgid "x"\nmsgstr "y"\n',
    "memory.tmx": f'<tmx version="1.4"><header srclang="en-US"/><body>\n{UNITS}</body></tmx>\n',
}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.rstrip("\n"),
        lambda text: text + "\n\n",
    ],
)
@pytest.mark.parametrize("name", FILES)
def test_formats(tmp_path, name, save):
    (tmp_path / name).write_bytes(save(FILES[name]).encode())
    assert read_pairs(tmp_path / name, "en", "zh") == PAIRS


def test_parquet_a_dataset_and_aligned_files(tmp_path):
    table = pyarrow.table({"translation": [{"zh": t, "en": s} for s, t in PAIRS]})
    (tmp_path / "set").mkdir()
    pyarrow.parquet.write_table(table, tmp_path / "set/train.parquet")
    for side, name in enumerate("ab"):
        (tmp_path / name).write_text("\n".join(pair[side] for pair in PAIRS), encoding="utf-8")
    for corpus in (
        tmp_path / "set/train.parquet",
        tmp_path / "set",
        [tmp_path / "a", tmp_path / "b"],
    ):
        assert read_pairs(corpus, "en", "zh") == PAIRS
    (tmp_path / "b").write_text("one\ntwo\n")
    with pytest.raises(PenaltyBeamError, match="line 3 has no partner"):
        read_pairs([tmp_path / "a", tmp_path / "b"])


@pytest.mark.parametrize(
    "first", [("It", "Es"), ("No", "Nein"), ("German", "德语"), ("Source", "来源")]
)
def test_a_sentence_is_not_taken_for_a_header(tmp_path, first):
    (tmp_path / "a.tsv").write_text("\t".join(first), encoding="utf-8")
    assert read_pairs(tmp_path / "a.tsv") == [first]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tsv", b"a\tb\nc\n", "line 2"),
        ("a.tsv", b"a\tb\nc\td\te\n", "line 2"),
        ("a.tsv", b"1\ta\tb\n", "--columns"),
        ("a.tsv", "a\t甲乙\n".encode("gbk"), "line 1: not UTF-8"),
        ("a.tsv", "a\tb\n".encode("utf-16"), "not UTF-8"),
        ("a.tsv", b"", "no pair"),
        ("a.csv", b'a,b\n"c,d\n', "line 2: broken CSV"),
        ("a.jsonl", b'{"en": "a", "zh": "b"}\n{"en": "a"', "line 2: not JSON"),
        ("a.jsonl", b'{"en": "a", "zh": 3}\n', "'zh' is missing or is not text"),
        ("a.parquet", b"PAR1", "not a Parquet file"),
        ("a.po", b'msgid "a"\nnonsense\n', "line 2"),
        ("a.tmx", b"<tmx><body>", "not valid TMX"),
    ],
)
def test_faults_are_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(PenaltyBeamError, match=cause):
        read_pairs(tmp_path / name)


def test_a_spreadsheets_quotes_in_a_tsv_are_pointed_out(tmp_path, caplog):
    (tmp_path / "a.tsv").write_text('"en"\t"de"\n"Say ""no""."\tNein\n')
    assert read_pairs(tmp_path / "a.tsv") == [('"Say ""no""."', "Nein")]
    assert "line 2: quotes" in caplog.text


def test_what_is_left_out_is_counted(tmp_path, caplog):
    (tmp_path / "a.tsv").write_text("a\tb\nc\t\n\td\n")
    assert read_pairs(tmp_path / "a.tsv") == [("a", "b")]
    assert "left out 2 of 3" in caplog.text
