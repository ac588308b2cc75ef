"""A memory for files and commands, and a file's finished entries as its own."""

import json

import toy

from hf_penalty_beam import Memory, translate_file
from hf_penalty_beam.formats.po.parser import PoFile
from hf_penalty_beam.text.pair import Pair

CATALOGUE = """
msgid "cat eats 7 fish."
msgstr "猫吃了 7 条鱼。"

msgid "cat eats 8 fish."
msgstr ""

msgctxt "colour"
msgid "blue"
msgstr "蓝色"

msgctxt "mood"
msgid "blue"
msgstr ""

#, fuzzy
msgid "dog 7."
msgstr "草稿 7"

msgid "dog 8."
msgstr ""

#, python-format
msgid "red %(a)s\\n"
msgstr ""
"""
XLIFF = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file original="a" datatype="plaintext" source-language="en" target-language="zh"><body>
<trans-unit id="1"><source>cat sees <x id="1"/>.</source>
<target><x id="1"/>被猫看见 &amp;</target></trans-unit>
<trans-unit id="2"><source>cat sees <x id="5"/>.</source></trans-unit>
</body></file></xliff>"""


def test_a_files_translated_entries_are_reused_and_outrank_the_memory(translator, tmp_path):
    path = tmp_path / "a.po"
    path.write_text(CATALOGUE, encoding="utf-8")
    own = translator.variant(memory={"cat eats 7 fish.": "旧 7", "red %(b)s": "红的%(b)s"})
    summary = translate_file(own, path, path)
    texts = [entry.forms[0].value for entry in PoFile(path.read_text("utf-8"), "").entries]
    assert (texts[1], texts[3], texts[6]) == ("猫吃了 8 条鱼。", "蓝色", "红的%(a)s\n")
    assert "草稿" not in texts[5]
    assert (summary.from_memory, summary.flags) == (3, {"context": 1})
    assert own("cat eats 8 fish.") == "旧 8"


def test_an_xliff_file_is_a_memory_for_itself_and_for_another_file(translator, tmp_path):
    path = tmp_path / "a.xlf"
    path.write_text(XLIFF, encoding="utf-8")
    translate_file(translator, path, tmp_path / "out.xlf")
    assert '><x id="5"/>被猫看见 &amp;</target>' in (tmp_path / "out.xlf").read_text("utf-8")
    assert translator("cat sees %s.", memory=path) == "%s被猫看见 &"


def test_few_untranslated_entries_encode_only_the_nearest_translated_ones(translator):
    finished = [Pair(f"tree {n} house", f"树 {n}") for n in range(600)]
    finished[300] = Pair("big bird likes fish", "大鸟爱鱼")
    memory = Memory().with_finished(finished, ["big bird likes fish too"])
    assert list(memory.finished_fuzzy) == [300]
    fuzzy, exact = translator.variant(memory=memory).nbest(
        ["big bird likes fish too", "tree 5 house"]
    )
    assert fuzzy.fuzzy == [finished[300]]
    assert exact.text() == "树 5"


def test_the_commands_take_a_memory(cli, trained, tmp_path):
    memory = toy.write_tsv(tmp_path / "memory.tsv", [("cat 7.", "猫咪 7。")])
    source, folder = tmp_path / "a.txt", tmp_path / "out"
    source.write_text("cat 8.\ndog.\n")
    assert cli("export", trained, "-o", folder, "--memory", memory)[0] == 0
    for arguments in (["-m", trained, "--memory", memory], ["-m", folder]):
        status, out, _ = cli("translate", source, "--jsonl", *arguments)
        lines = [(one["translation"], one["origin"]) for one in map(json.loads, out.splitlines())]
        assert (status, lines) == (0, [("猫咪 8。", "memory"), ("小狗。", "search")])
    assert cli("translate", source, "-m", trained, "--memory", memory, "-o", memory)[0] != 0
    assert memory.read_text("utf-8") == "cat 7.\t猫咪 7。\n"
