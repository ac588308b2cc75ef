"""Exact matches: what is returned, and when the search must take over."""

import pickle

import pytest

from hf_penalty_beam import Memory, PenaltyBeamError
from hf_penalty_beam.models.families.family import Languages
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.pair import Pair
from hf_penalty_beam.translation.memory.adapting import Template, adapted, as_message
from hf_penalty_beam.translation.memory.exact import ExactIndex, find_exact
from hf_penalty_beam.translation.memory.memory import resolve_memory


@pytest.mark.parametrize(
    ("source", "target", "new", "expected"),
    [
        ("Page 3 of 10", "共 10 页，第 3 页", "Page 10 of 12", "共 12 页，第 10 页"),
        ("1,000 or 3.5", "1.000 oder 3,5", "2,500 or 2.75", "2.500 oder 2,75"),
        ("May 6", "5月6日", "May 7", None),
        ("Save 5%", "打 9.5 折", "Save 8%", None),
        ("5 miles", "5 英里（8 公里）", "50 miles", None),
        ("5 miles to %s", "到 %s 5 英里（8 公里）", "5 miles to {a}", "到 {a} 5 英里（8 公里）"),
        ("May 5", "5月5日", "May 7", None),
        ("3 files", "drei Dateien", "4 files", None),
        ("3 files, 8 left", "drei Dateien, 8 übrig", "3 files, 9 left", "drei Dateien, 9 übrig"),
        ("2 of 2", "2 von 2", "1 of 3", None),
        ("2 of 2", "2 von 2", "3 of 3", "3 von 3"),
        ("1 a 11", "11 b 1", "2 a 11", "11 b 2"),
        ("{a} to {b}", "{b} von {a}", "{b} to {a}", "{a} von {b}"),
        ("{a} to {b}", "{b} von {a}", "%(x)s to %2$d", "%2$d von %(x)s"),
        ("{a} to {b}", "{b} von {a}", "%s to %d", None),
        ("%s to %s", "%s nach %s", "{a} to {b}", "{a} nach {b}"),
        ("%s to %s", "%2$s von %1$s", "{a} to {b}", None),
        ("Go <b>on</b>", "<b>Weiter</b>", "Go <i>on</i>", "<i>Weiter</i>"),
        ("Go <b>on</b>", "<b>Weiter</b>", "Go {a}on{b}", None),
        ("See %s", "Siehe %s", "See 7", None),
        ("See %s", "Siehe %s", "see %s", None),
    ],
)
def test_new_numbers_and_placeholders_go_in_only_where_that_is_sure(source, target, new, expected):
    assert adapted(Pair(source, target), Template.of(new)) == expected


def exact(source, target, new, language="de"):
    pairs = [Pair(source, target)]
    index = ExactIndex.build(pairs, [(0, 0, len(source), 0, len(target))])
    match = find_exact([(index, pairs)], Message(new), Languages("en", language))
    return match and match.message.text


def test_a_number_that_needs_another_plural_form_is_not_put_in():
    assert exact("2 files", "2 файла", "3 files", "ru") == "3 файла"
    assert exact("2 files", "2 файла", "5 files", "ru") is None
    assert exact("Page 1", "Seite 1", "Page 2") == "Seite 2"


@pytest.mark.parametrize(
    ("source", "target", "new", "language", "expected"),
    [
        ("Save Changes", "Änderungen sichern", "save changes", "de", "Änderungen sichern"),
        ("open", "öffnen", "Open", "de", "Öffnen"),
        ("Open file", "Datei öffnen", "OPEN FILE", "de", "DATEI ÖFFNEN"),
        ("Open %s", "%s öffnen", "OPEN %d", "de", "%d öffnen"),
        ("OPEN FILE", "打开文件", "Open file", "zh", "打开文件"),
        ("Print", "Drucken", "Print…", "de", "Drucken…"),
        ("Print...", "Drucken …", "Print", "de", "Drucken"),
        ("Delete 3 files", "删除 3 个文件", "delete 12 files?", "zh", "删除 12 个文件？"),
        ("File saved.", "文件已保存。", "File saved!", "zh", "文件已保存！"),
        ("Name", "Nom", "Name:", "fr", "Nom\u00a0:"),
        ("Continue!", "¡Continuar!", "Continue?", "es", "¿Continuar?"),
        ("And so on", "usw.", "And so on.", "de", "usw."),
        ("Log Out", "Abmelden", "Log &Out", "de", "&Abmelden"),
        ("&Save", "保存(&S)", "Save", "zh", "保存"),
        ("&Save", "保存(&S)", "&Save...", "zh", "保存(&S)..."),
        ("Sa&ve", "S&ichern", "&Save", "de", "&Sichern"),
        ("Call us", "Ruf uns an", "Call US", "de", None),
        ("No.", "Nr.", "No", "de", None),
        ("Stop, it is", "Halt, es ist", "Stop it is", "de", None),
    ],
)
def test_a_match_may_differ_in_case_final_punctuation_and_access_key(
    source, target, new, language, expected
):
    assert exact(source, target, new, language) == expected


@pytest.mark.parametrize(
    ("source", "target", "is_used"),
    [
        ("Hello {name}", "你好 {nmae}", False),
        ("Hello {name}", "你好", False),
        ("Open the file", "打开 {{ config }}", False),
        ("Open the file", "打开 `{% include x %}`", False),
        ("Open the file", "打开 {{ config", False),
        ("Open the file", "打开 ${HOME}", False),
        ("Open the file", "打开 %s", False),
        ("Open the file", "打开<script>x()</script>", False),
        ("<b>Open</b>", '<b onclick="x()">打开</b>', False),
        ("<b>Open</b>", "<b>打开", False),
        ("Open %s", "%s 打开 %s", False),
        ("%s to %d", "%2$d 从 %1$s", True),
        ("Hello {{ name }}", "{{name}}，你好 {{name}}", True),
        ('<a title="Open">It</a>', '<a title="打开">它</a>', True),
        ("See https://a.org/en/", "见 https://a.org/zh/", True),
        ("{n, plural, one {a file} other {# files}}", "{n, plural, other {文件}}", True),
        ("{n, plural, other {# files}}", "{n, plural, other {# 个 {x}}}", False),
        ("50% of it", "它的 50%", True),
    ],
)
def test_a_translation_that_loses_or_adds_a_code_is_not_reused(source, target, is_used):
    assert exact(source, target, source, "zh") == (target if is_used else None)


def test_a_list_of_memories_is_merged(translator, tmp_path):
    for name, line in (("a.tsv", "cat.\t甲。\n"), ("b.tsv", "dog.\t乙。\n")):
        (tmp_path / name).write_text(line, "utf-8")
    files, added = [tmp_path / "a.tsv", tmp_path / "b.tsv"], Memory({"fish.": "旧。"})
    added.add("fish.", "丁。")
    assert list(resolve_memory(files, "en", "zh")) == [("cat.", "甲。"), ("dog.", "乙。")]
    whole = [*files, {"bird.": "丙。"}, added]
    assert translator(["cat.", "dog.", "bird.", "fish."], memory=whole) == [
        f"{one}。" for one in "甲乙丙丁"
    ]


def test_a_memorys_pickle_does_not_change_with_use(translator):
    memory = Memory({"cat.": "甲。"})
    before = pickle.dumps(memory)
    assert (
        translator("cat.", memory=memory)
        == translator("cat.", memory=pickle.loads(before))
        == "甲。"
    )
    assert pickle.dumps(memory) == before


NESTED = [("<a>", "open"), "x", ("<b>", "open"), "y", ("</b>", "close"), ("</a>", "close")]


@pytest.mark.parametrize(
    ("parts", "target", "starts"),
    [
        (NESTED, "<b>Y</b><a>X</a>", [8, 0, 4, 12]),
        (NESTED, "<a>X<b>Y</a></b>", None),
        (NESTED, "XY", None),
        ([("~a", "ordered"), " x ", ("~d", "ordered")], "~d X ~a", None),
        ([" ", ("$1", "placeholder"), " x ", ("$10", "placeholder")], "$10$1", [4, 1]),
        ([("$1", "placeholder"), " x", ("|", "break"), "y"], "X|$1Y", None),
    ],
)
def test_every_code_comes_back_or_there_is_no_match(parts, target, starts):
    found = as_message(target, Message.join(parts))
    assert (found and [code.start for code in found.codes]) == starts


def test_an_exact_match_is_as_the_person_wrote_it(translator):
    written = "猫, “看见”  Ω狗!"
    memory = {"cat sees dog.": written, "Café 7": "咖啡 7"}
    texts = [" cat sees dog.\r\n", "Cafe\u0301 12", "cat sees bird.", ""]
    exact, renumbered, near, empty = translator.stream(texts, memory=memory)
    assert (exact.text, exact.origin, exact.score) == (f" {written}\r\n", "memory", None)
    assert (renumbered.text, renumbered.origin) == ("咖啡 12", "memory")
    assert (near.origin, empty.origin, empty.text) == ("search", "search", "")
    assert translator("cat sees dog.") != written


def test_the_commonest_translation_wins_then_the_last_and_an_added_one_beats_all(translator):
    memory = Memory([("cat", "甲"), ("cat", "甲"), ("cat", "乙"), ("dog", "丙"), ("dog", "丁")])
    own = translator.variant(memory=memory)
    found = [(one.text, one.flags) for one in own.stream(["cat", "dog"])]
    assert found == [("甲", ("disputed",)), ("丁", ("disputed",))]
    before = own.signature()
    for correction in "戊己":
        memory.add("cat", correction)
        assert [(one.text, one.flags) for one in own.stream("cat")] == [(correction, ())]
    assert own.signature() != before
    assert list(memory) == [("dog", "丙"), ("dog", "丁"), ("cat", "己")]


def test_the_same_text_outranks_an_added_one_with_other_numbers(translator):
    memory = Memory({"1 cat": "一只猫"})
    memory.add("2 cat", "2 只猫")
    assert translator(["1 cat", "3 cat"], memory=memory) == ["一只猫", "3 只猫"]


def test_sentences_match_on_their_own(translator):
    memory = {"The big cat eats. The red dog sees.": "大猫在吃东西。红狗在看东西。", "Go.": "走。"}
    texts = ["The red dog sees.", "Go. The big cat eats.", "Go. Fish likes tree."]
    alone, both, mixed = translator.stream(texts, memory=memory)
    assert [(one.text, one.origin) for one in (alone, both)] == [
        ("红狗在看东西。", "memory"),
        ("走。大猫在吃东西。", "memory"),
    ]
    assert (mixed.text, mixed.origin) == (
        "走。" + translator("Fish likes tree.", memory=memory),
        "search",
    )


def test_a_documents_codes_take_the_place_of_stored_placeholders(translator):
    memory = {"cat sees {1}.": "{1}被猫看见。", "cat eats fish.": "猫吃鱼。"}
    placeholder = Message.join(["cat sees ", ('<x id="9"/>', "placeholder"), "."])
    paired = Message.join(["cat ", ("<g>", "open"), "eats", ("</g>", "close"), " fish."])
    first, second = translator.variant(memory=memory).nbest([placeholder, paired])
    assert first.message() == Message(
        '<x id="9"/>被猫看见。', (placeholder.codes[0]._replace(start=0, end=11),)
    )
    assert (second.exact, second.fuzzy[0]) == ([], ("cat eats fish.", "猫吃鱼。"))
    assert [second.text()[a:b] for a, b, _ in second.message().codes] == ["<g>", "</g>"]


def test_an_exact_match_that_breaks_the_glossary_is_flagged(translator):
    (result,) = translator.stream("cat.", memory={"cat.": "猫咪。"}, glossary={"cat": "小狗"})
    assert (result.text, result.flags) == ("猫咪。", ("terms",))


@pytest.mark.parametrize("pairs", [[("a", None)], [("a", "b", "c")], {"a": 1}, [7], "absent.tsv"])
def test_an_item_that_is_not_a_pair_of_strings_is_refused(pairs):
    with pytest.raises((PenaltyBeamError, FileNotFoundError)):
        Memory(pairs)


def test_plain_search_has_no_memory(translator):
    own = translator.variant(memory={"cat.": "猫咪。"})
    assert own.variant(plain=True)("cat.") == own.variant(memory=())("cat.") == translator("cat.")
    with pytest.raises(PenaltyBeamError, match="no memory"):
        own.variant(plain=True, memory={"a": "b"})
