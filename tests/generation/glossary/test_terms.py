"""Reading a glossary, and finding its terms."""

import pickle

import pytest

from hf_penalty_beam import Glossary, PenaltyBeamError
from hf_penalty_beam.generation.glossary.terms import resolve_glossary
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.segmenting.segmenter import Segmenter

TERMS = {"cache": ["缓存", "高速缓存"], "Django": None, "primary key": "主键"}
TBX2 = """<?xml version="1.0"?><!DOCTYPE martif SYSTEM "TBXcoreStructV02.dtd">
<martif type="TBX" xml:lang="en"><text><body>
<termEntry><langSet xml:lang="zh-CN"><tig><term>缓存</term></tig>
<ntig><termGrp><term>高速缓存</term></termGrp></ntig>
<tig><term>快取</term><termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig></langSet>
<langSet xml:lang="en-US"><tig><term>cache</term></tig></langSet>
<langSet xml:lang="de"><tig><term>Cache</term></tig></langSet></termEntry>
<termEntry><langSet xml:lang="en"><tig><term>Django</term></tig></langSet>
<langSet xml:lang="zh"><tig><term>Django</term></tig></langSet></termEntry>
<termEntry><langSet xml:lang="en"><tig><term>primary key</term></tig></langSet>
<langSet xml:lang="zh"><tig><term>主键</term></tig></langSet></termEntry>
</body></text></martif>
"""
TBX3 = TBX2.replace("<martif type", '<tbx xmlns="urn:iso:std:iso:30042:ed-2" type').replace(
    "/martif", "/tbx"
)
for old, new in (
    ("termEntry", "conceptEntry"),
    ("langSet", "langSec"),
    ("ntig", "termSec"),
    ("tig", "termSec"),
):
    TBX3 = TBX3.replace(old, new)
ROWS = "cache\t缓存 | 高速缓存\nDjango\tDjango\nprimary key\t主键\n"
FILES = {
    "bare.tsv": ROWS,
    "header.tsv": "en\tzh\n" + ROWS,
    "title.csv": "Our terms,\nTerm,Translation\n" + ROWS.replace("\t", ","),
    "semicolons.csv": "Source term;Target term\n"
    + ROWS.replace("\t", ";").replace(";Django", ";DNT"),
    "columns.csv": "Chinese,Description,English,Do not translate\n"
    "缓存|高速缓存,a store,cache,\n,,Django,yes\n主键,,primary key,no\n,,unfinished,\n",
    "deepl.csv": ROWS.replace("\t", ",").replace("\n", ",EN,ZH\n") + "cache,Cache,EN,DE\n",
    "two.tbx": TBX2,
    "three.tbx": TBX3,
}


def allowed(glossary):
    return {term: entry.renderings for term, entry in glossary.terms.items()}


def found_in(text, glossary, language="en"):
    return {text[one.start : one.end]: one.forms[0] for one in glossary.find(text, language)}


def read(tmp_path, text, name="a.csv"):
    (tmp_path / name).write_text(text, "utf-8")
    return Glossary.from_file(tmp_path / name, "en", "zh")


def tmx(*pairs):
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="zh"><seg>{}</seg></tuv></tu>\n'
    return (
        f'<tmx><header srclang="en"/><body>\n{"".join(unit.format(*p) for p in pairs)}</body></tmx>'
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", FILES)
def test_formats(tmp_path, name, encoding):
    (tmp_path / name).write_text(FILES[name], encoding, newline="\r\n")
    assert allowed(Glossary.from_file(tmp_path / name, "en", "zh")) == allowed(Glossary(TERMS))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.tsv", "en\tzh\ncache\t缓存\nkey\t键\ncache\t快取\n", "line 2.*line 4"),
        ("a.tmx", tmx(("cache", "缓存"), ("key", "键"), ("cache", "快取")), "line 2.*line 4"),
        ("a.tbx", TBX2.replace("primary key", "cache"), "line 3.*line 10"),
        ("a.csv", "en,fr\ncache,cache\n", "need one for en.*header row"),
        ("a.tsv", "缓存\tcache\n键\tkey\nSQL\tSQL\nORM\tORM\n", "terms are in zh"),
        ("a.tbx", TBX2.replace("zh", "ja"), "into zh"),
        ("a.csv", "en,zh\ncache,缓存,快取\n", "line 2"),
        ("a.tsv", "", "no term"),
        (
            "a.csv",
            "en,zh,status\nkey,键,\nkey,键,forbidden\n",
            "allows and forbids.*line 2.*line 3",
        ),
        ("a.tsv", "key\t键\n" + "word " * 20_000 + "\t词\n", "line 2.*at most 500 characters"),
    ],
)
def test_faults_are_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(PenaltyBeamError, match=cause):
        Glossary.from_file(tmp_path / name, "en", "zh")


def test_a_repeated_entry_is_no_contradiction(tmp_path):
    glossary = read(tmp_path, tmx(("cache", "缓存"), ("cache", "缓存")), "a.tmx")
    assert allowed(glossary) == {"cache": ("缓存",)}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.csv",
            "en,zh,status\ncache,快取,Deprecated\ncache,缓存,preferred\ncache,高速缓存,admitted\n",
        ),
        ("a.csv", "en,zh,Forbidden\ncache,缓存|高速缓存,no\ncache,快取,TRUE\n"),
        ("a.csv", "Do not use,en,zh\n快取,cache,缓存|高速缓存\n"),
        ("a.tbx", TBX2),
        ("a.tbx", TBX2.replace('administrativeStatus">deprecatedTerm-admn-sts', 'forbidden">true')),
    ],
)
def test_a_forbidden_rendering_is_a_fault_and_never_required(tmp_path, name, text):
    glossary = read(tmp_path, text, name)
    (term,) = glossary.find("The cache.")
    assert (term.forms, term.forbidden) == (("缓存", "高速缓存"), ("快取",))
    flags = [
        glossary.faults(Message("cache"), one, Segmenter()) for one in ("缓存", "缓存（快取）", "")
    ]
    assert flags == [[], ["terms"], ["terms"]]


@pytest.mark.parametrize(
    ("row", "translation", "is_fault"),
    [
        ("key,,钥匙", "键", False),
        ("key,,钥匙", "小钥匙", True),
        ("key,密钥,钥", "密钥", False),
        ("key,键,键值", "键值", True),
        ("key,,alt", "Inhalt", False),
        ("key,,alt", "Alte Taste", True),
    ],
)
def test_what_counts_as_a_forbidden_rendering(tmp_path, row, translation, is_fault):
    glossary = read(tmp_path, f"en,zh,avoid\n{row}\n")
    assert glossary.faults(Message("A key"), translation, Segmenter()) == ["terms"] * is_fault
    assert glossary.faults(Message("A `key`"), translation, Segmenter()) == []


def test_a_column_says_whether_case_matters(tmp_path):
    glossary = read(tmp_path, "en,zh,Case sensitive\nIT,信息,yes\nnew,新建,yes\nSave,保存,no\n")
    assert found_in("New: save it. It is new IT.", glossary) == {
        "save": "保存",
        "new": "新建",
        "IT": "信息",
    }


def test_glossaries_add_up_and_a_conflict_names_both(tmp_path):
    read(tmp_path, "en,zh\ncache,缓存\n")
    given = [tmp_path / "a.csv", {"key": "键"}, Glossary({"lock": "锁"})]
    assert list(allowed(resolve_glossary(given, "en", "zh"))) == ["cache", "key", "lock"]
    with pytest.raises(PenaltyBeamError, match=r"a\.csv, line 2.*glossary 4"):
        resolve_glossary([*given, {"cache": "快取"}], "en", "zh")


def test_its_pickle_does_not_change_with_use():
    glossary = Glossary(TERMS)
    before = pickle.dumps(glossary)
    assert found_in("A cache", glossary) == found_in("A cache", pickle.loads(before)) != {}
    assert pickle.dumps(glossary) == before


@pytest.mark.parametrize("value", ["", [], 3, [None]])
def test_a_bad_value_is_refused(value):
    with pytest.raises(PenaltyBeamError, match="'cache'"):
        Glossary({"cache": value})


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Two CACHES, a key and a monkey.", {"CACHES": "缓存", "key": "键"}),
        ("Primary  keys and key rings", {"Primary  keys": "主键", "key": "键"}),
        ("The primary key ring store", {"key ring store": "钥匙库"}),
        ("Queries, classes and C++ notes", {"Queries": "查询", "classes": "类", "C++": "C++"}),
        ("DJANGO's APIs and my_key", {"DJANGO": "DJANGO", "APIs": "API"}),
        ("Delete it. It is not for us, Its use.", {"not": "不"}),
        ("IT in the US-based office", {"IT": "信息技术", "US": "美国"}),
        ("The news is new, not renewed", {"new": "新建", "not": "不"}),
        ("An add-on, a re-add, set.add() and add", {"add": "添加"}),
        ("In a/b/key, a/query/b, class/a/b: add/import", {"add": "添加", "import": "导入"}),
        ("It is important; we imported, importing", {"imported": "导入", "importing": "导入"}),
        ("A customer's aliases and PDFs", {"aliases": "别名", "PDFs": "PDF"}),
        ("Windows has windows", {"Windows": "Windows", "windows": "窗口"}),
        ("Please enter, with Enter", {"Enter": "回车键"}),
        ("a user account", {"user account": "帐户"}),
    ],
)
def test_matching(text, found):
    more = {
        "key": "键", "key ring store": "钥匙库", "query": "查询", "class": "类", "C++": None,
        "API": None, "PDF": None, "not": "不", "IT": "信息技术", "US": "美国", "new": "新建",
        "add": "添加", "import": "导入", "custom": "自定义", "alias": "别名", "Windows": None,
        "windows": "窗口", "Enter": "回车键", "User Account": "帐户",
    }  # fmt: skip
    phrases = Glossary(TERMS | more).find(text)
    assert [(text[start:end], forms[0]) for start, end, forms, *_ in phrases] == list(found.items())


@pytest.mark.parametrize(
    ("language", "terms", "text", "found"),
    [
        ("de", "Datei", "Die Dateien, der Dateiname, die PDF-Datei", ["Dateien", "Datei"]),
        ("de", "Haus,alter Wert", "Häuser des alten Wertes", ["Häuser", "alten Wertes"]),
        ("de", "Essen", "Wir essen.", []),
        ("fr", "fichier,journal", "Les fichiers et l'ancien journal", ["fichiers", "journal"]),
        ("ru", "книга,файл", "В книге нет файлов", ["книге", "файлов"]),
        ("zh", "数据库,数据,主键", "使用数据库的主键。", ["数据库", "主键"]),
        ("zh", "文件,中国", "发展中国家的文件夹里有配置文件", ["文件"]),
        ("zh", "API", "调用API。", ["API"]),
        ("ja", "ファイル", "このファイルを開く", ["ファイル"]),
    ],
)  # fmt: skip
def test_matching_in_other_languages(language, terms, text, found):
    phrases = Glossary(dict.fromkeys(terms.split(","), "x")).find(text, language)
    assert [text[one.start : one.end] for one in phrases] == found
