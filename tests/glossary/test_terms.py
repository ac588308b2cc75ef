"""Reading a glossary, and finding its terms."""

import pytest

from hf_penalty_beam import Glossary, PenaltyBeamError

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


def tmx(*pairs):
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="zh"><seg>{}</seg></tuv></tu>\n'
    return (
        f'<tmx><header srclang="en"/><body>\n{"".join(unit.format(*p) for p in pairs)}</body></tmx>'
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", FILES)
def test_formats(tmp_path, name, encoding):
    (tmp_path / name).write_text(FILES[name], encoding, newline="\r\n")
    assert Glossary.from_file(tmp_path / name, "en", "zh").terms == Glossary(TERMS).terms


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.tsv", "en\tzh\ncache\t缓存\nkey\t键\nCache\t快取\n", "line 2.*line 4"),
        ("a.tmx", tmx(("cache", "缓存"), ("key", "键"), ("cache", "快取")), "line 2.*line 4"),
        ("a.tbx", TBX2.replace("primary key", "cache"), "line 3.*line 10"),
        ("a.csv", "en,fr\ncache,cache\n", "need one for en.*header row"),
        ("a.tsv", "缓存\tcache\n键\tkey\nSQL\tSQL\nORM\tORM\n", "terms are in zh"),
        ("a.tbx", TBX2.replace("zh", "ja"), "into zh"),
        ("a.csv", "en,zh\ncache,缓存,快取\n", "line 2"),
        ("a.tsv", "", "no term"),
    ],
)
def test_faults_are_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(PenaltyBeamError, match=cause):
        Glossary.from_file(tmp_path / name, "en", "zh")


def test_a_repeated_entry_is_no_contradiction(tmp_path):
    (tmp_path / "a.tmx").write_text(tmx(("cache", "缓存"), ("Cache", "缓存")), "utf-8")
    assert Glossary.from_file(tmp_path / "a.tmx").terms == {("cache",): ("缓存",)}


@pytest.mark.parametrize("value", ["", [], 3, [None]])
def test_a_bad_value_is_refused(value):
    with pytest.raises(PenaltyBeamError, match="'cache'"):
        Glossary({"cache": value})


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Two CACHES, a cached key and a monkey.", {"CACHES": "缓存", "key": "键"}),
        ("Primary  keys and key rings", {"Primary  keys": "主键", "key": "键"}),
        ("The primary key ring store", {"key ring store": "钥匙库"}),
        ("Queries, classes and C++ notes", {"Queries": "查询", "classes": "类", "C++": "C++"}),
        ("DJANGO's APIs and my_key", {"DJANGO": "DJANGO", "APIs": "API"}),
        ("使用数据库。", {"数据库": "database"}),
    ],
)
def test_matching(text, found):
    more = {
        "key": "键",
        "key ring store": "钥匙库",
        "query": "查询",
        "class": "类",
        "C++": None,
        "API": None,
    }
    glossary = Glossary(TERMS | more | {"not": "不", "数据库": "database", "数据": "data"})
    assert {text[one.start : one.end]: one.forms[0] for one in glossary.find(text)} == found
