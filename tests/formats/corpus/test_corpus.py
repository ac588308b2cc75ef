"""Every format, as people save it, gives the same pairs or a message that names the cause."""

import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from hf_penalty_beam import PenaltyBeamError, read_pairs

INPUTS = Path(__file__).parents[2] / "inputs/files"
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
    "excel.tsv": '"""Hi,"" he said."\t“嗨”\nNA\tnull\na\u2028b\t甲;乙\n',
    "spaced.csv": 'en, zh\n"""Hi,"" he said.", "“嗨”"\nNA, null\na\u2028b, 甲;乙\n',
    "joined.csv": "en,zh\n" + CSV.replace("NA,", "\ufeffen,zh\nNA,"),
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
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("utf-16"),
        lambda text: text.rstrip("\n").encode(),
        lambda text: (text + "\n\n").encode(),
    ],
)
@pytest.mark.parametrize("name", FILES)
def test_each_corpus_format_is_read(tmp_path, name, save):
    (tmp_path / name).write_bytes(save(FILES[name]))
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
        ("a.tsv", "a\tb\n".encode("utf-16-le"), "not UTF-8.*--encoding"),
        ("a.tsv", "a\tb\n".encode("utf-16")[:-1], "not UTF-16"),
        ("a.csv", b"PK\x03\x04", "ZIP archive"),
        ("a.csv", b"a;b,c\nd;e,f\n", "sep=;"),
        ("a.csv", b"id,name\n1,a\n2,b\n", "column 1 holds numbers"),
        ("a.po", b'msgid "a"\nmsgid "b"\nmsgstr ""', "line 2"),
        ("a.po", b'msgid "a"\nmsgstr "b', "line 2"),
        ("a.po", b'msgid "a"\n', "line 2"),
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


OPEN, THANKS = ("Open the file.", "打开文件。"), ("Thank you", "谢谢")
TAGGED = (
    "Click <b>Save</b> now.<br/>Then close %s files.",
    "点击<b>保存</b>。关闭%s个文件。",
)


@pytest.mark.parametrize(
    ("name", "encoding", "pairs"),
    [
        ("header_swapped.csv", None, [OPEN]),
        ("header_swapped_zh.csv", None, [OPEN]),
        ("title_two_cells.csv", None, [OPEN, THANKS]),
        ("unicode_text.txt", None, [OPEN, THANKS]),
        ("unicode_text.txt", "gb18030", [OPEN, THANKS]),
        ("gb18030.csv", "gb18030", [OPEN, THANKS]),
        ("gbk.po", None, [("Open", "打开文件"), ("%d files", "%d 个文件")]),
        ("escapes.po", None, [("\033[1mError\033[0m\a", "\033[1m错误\033[0m\a")]),
        ("gb2312.tmx", None, [TAGGED]),
        ("inline_ph.tmx", None, [TAGGED]),
        ("unknown_encoding.tmx", "utf-8", [TAGGED]),
        ("mixed_codes.tmx", None, [("A b", "甲"), ("C d", "乙"), ("E f", "丙")]),
    ],
)
def test_files_as_people_save_them(name, encoding, pairs):
    assert read_pairs(INPUTS / name, "en", "zh", encoding=encoding) == pairs


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("id_text.csv", "found columns id, text"),
        ("semicolon_no_header.csv", "column 1 holds numbers"),
        ("wrong_language.csv", "found columns en, fr, and need one for en and one for zh"),
        ("wrong_language.tmx", "en-us, fr-fr, and need en and zh"),
        ("zh_TW.po", "into zh_TW, not into zh"),
        ("gb18030.csv", "line 2: not UTF-8.*--encoding"),
        ("unknown_encoding.tmx", "unknown encoding 'unicode'.*--encoding"),
    ],
)
def test_a_file_without_the_requested_pair_is_refused(name, cause):
    with pytest.raises(PenaltyBeamError, match=cause):
        read_pairs(INPUTS / name, "en", "zh")


@pytest.mark.parametrize(
    "header",
    [
        "简体中文,英文",
        "中文（简体）,English (US)",
        "Simplified Chinese,EN",
        "Chinese Simplified,Englisch",
        "zh_CN,en-GB",
        "Target (zh-CN),Source (en-US)",
        "text_zh,text_en",
        "Chinese translation,English text",
        "译文,原文",
        "Chinese,Whatever,id",
    ],
)
def test_a_header_is_known_in_many_spellings(tmp_path, header):
    (tmp_path / "a.csv").write_text(f"{header}\n甲,a{',7' * header.endswith('id')}\n", "utf-8")
    assert read_pairs(tmp_path / "a.csv", "en", "zh") == [("a", "甲")]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "tmx"])
def test_a_region_or_a_script_selects_its_own_column(tmp_path, suffix):
    row = {"en": "bus", "pt-BR": "ônibus", "pt-PT": "autocarro", "zh-TW": "公車", "zh-CN": "公交"}
    unit = "".join(f'<tuv xml:lang="{key}"><seg>{text}</seg></tuv>' for key, text in row.items())
    texts = {"jsonl": json.dumps(row), "tmx": f"<tmx><body><tu>{unit}</tu></body></tmx>"}
    path = tmp_path / f"a.{suffix}"
    path.write_text(texts.get(suffix, f"{','.join(row)}\n{','.join(row.values())}"), "utf-8")
    for language, text in [("pt-PT", "autocarro"), ("pt_BR", "ônibus"), ("zho_Hant", "公車")]:
        assert read_pairs(path, "en", language) == [("bus", text)]
    assert read_pairs(path, "en", "zh") == [("bus", "公交")]
    for language in ("pt", "pt-AO"):
        with pytest.raises(PenaltyBeamError, match="--columns"):
            read_pairs(path, "en", language)


def test_swapped_sides_are_noticed_without_a_header(tmp_path):
    (tmp_path / "a.csv").write_text("打开 PDF,Open the PDF\n谢谢,Thanks\nOK,OK\n", "utf-8")
    with pytest.raises(PenaltyBeamError, match="--columns 2,1"):
        read_pairs(tmp_path / "a.csv", "en", "zh")
    assert read_pairs(tmp_path / "a.csv", "en", "zh", ["2", "1"])[1] == ("Thanks", "谢谢")
    assert read_pairs(tmp_path / "a.csv", "zh", "en")[1] == ("谢谢", "Thanks")


def test_id_is_a_language_where_it_is_asked_for(tmp_path):
    (tmp_path / "a.csv").write_text("id,en\nkucing,cat\n")
    assert read_pairs(tmp_path / "a.csv", "en", "id") == [("cat", "kucing")]


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ('"en"\t"de"\n"Say ""no""."\tNein\n', [('Say "no".', "Nein")]),
        ('"a\nb"\tc\n"d, e"\tf\n', [("a\nb", "c"), ("d, e", "f")]),
        ('"Go."\tGeh.\nYes\tJa\n', [('"Go."', "Geh."), ("Yes", "Ja")]),
        ('"I came.\tA\nI saw."\tB\n', [('"I came.', "A"), ('I saw."', "B")]),
    ],
)
def test_quotes_in_a_tsv_are_text_unless_a_spreadsheet_wrote_them(tmp_path, text, pairs):
    (tmp_path / "a.tsv").write_text(text)
    assert read_pairs(tmp_path / "a.tsv") == pairs


def test_plural_pairs_follow_the_files_rule(tmp_path):
    rule = "nplurals=6; plural=n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : 4;"
    forms = "".join(f'msgstr[{form}] "form {form}"\n' for form in range(6))
    (tmp_path / "a.po").write_text(
        f'msgid ""\nmsgstr "Plural-Forms: {rule}\\n"\nmsgid "a file"\nmsgid_plural "files"\n{forms}'
    )
    assert read_pairs(tmp_path / "a.po") == [("a file", "form 1"), ("files", "form 3")]


def test_what_is_left_out_is_counted(tmp_path, caplog):
    (tmp_path / "a.tsv").write_text("a\tb\nc\t\n\td\n")
    assert read_pairs(tmp_path / "a.tsv") == [("a", "b")]
    assert "left out 2 of 3" in caplog.text
