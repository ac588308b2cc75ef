"""What is prepared is kept, privately, for the same model and pairs only."""

import os
import stat
from pathlib import Path

import pytest
import torch
import toy

from hf_penalty_beam import Memory, Translator, export
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.pair import Pair
from hf_penalty_beam.translation.memory import preparing
from hf_penalty_beam.translation.memory.cache import cached, read_entry
from hf_penalty_beam.translation.memory.indexed_pairs import IndexedPairs
from hf_penalty_beam.translation.memory.lookup import MatchFinder

PAIRS = [Pair(source, target.replace("小猫", "飞鸟")) for source, target in toy.pairs(100)]
TEXTS = ["cat likes big big tree.", PAIRS[0].source]


def entries(folder):
    return sorted(folder.glob("*.safetensors"))


def test_a_memory_is_prepared_once_and_again_after_damage(translator, tmp_path, monkeypatch):
    folder, learned, learn = tmp_path / "cache", [], preparing.contrast_entries
    monkeypatch.setattr(
        preparing, "contrast_entries", lambda *a, **k: learned.append(1) or learn(*a, **k)
    )

    def run():
        return list(translator.stream(TEXTS, memory=Memory(PAIRS, cache=folder)))

    first = run()
    assert (run(), len(learned)) == (first, 1)
    (entry,) = entries(folder)
    if os.name == "posix":
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    whole = entry.read_bytes()
    flipped = whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:]
    newer = whole.replace(b'"format_version":"1"', b'"format_version":"9"')
    for count, damaged in enumerate([whole[:500], flipped, newer], 2):
        entry.write_bytes(damaged)
        assert (run(), len(learned)) == (first, count)
        assert read_entry(entry)


def test_other_weights_pairs_or_settings_get_their_own_entry(load, tmp_path):
    model, tokenizer = load("trained")
    own = Translator(model, tokenizer, memory=Memory(PAIRS, cache=tmp_path))
    own("cat.")
    own("cat.", memory=Memory([*PAIRS, ("a", "b")], cache=tmp_path))
    own.variant("off")("cat.")
    with torch.no_grad():
        model.get_decoder().layers[0].fc1.weight += 0.01
    own("cat.")
    assert len(entries(tmp_path)) == 4


def test_a_cache_that_cannot_be_written_costs_only_time(translator, tmp_path, caplog):
    (tmp_path / "file").touch()
    memory = Memory(PAIRS, cache=tmp_path / "file" / "cache")
    assert translator(PAIRS[0].source, memory=memory) == PAIRS[0].target
    assert "cannot be kept" in caplog.text


def test_the_entries_that_were_used_last_are_kept(tmp_path):
    for number in [*range(8), 0, 8]:
        cached(tmp_path, str(number), lambda: {"a": torch.ones(1).numpy()})
        for path in entries(tmp_path):  # A file system's clock may be coarse.
            os.utime(path, (0, path.stat().st_mtime - 10))
    assert [path.stem[-1] for path in entries(tmp_path)] == list("02345678")


def test_format_1_still_opens(translator):
    arrays = read_entry(Path(__file__).parents[2] / "stored/memory-1/memory.safetensors")
    pairs = [
        Pair("cat sees 7 dog. Fish eats.", "小猫看见 7 小狗。鲤鱼吃掉。"),
        Pair("tree.", "树木。"),
    ]
    prepared = IndexedPairs.from_arrays(pairs, arrays)
    lookup = MatchFinder([prepared], translator.languages)
    assert lookup.exact(Message("cat sees 8 dog.")).message.text == "小猫看见 8 小狗。"
    best = lookup.fuzzy(prepared.fuzzy.sources.row(2).tolist())[0]
    assert (best.similarity, list(best.target)) == (pytest.approx(1), list(prepared.targets.row(2)))


def test_export_leaves_the_memory_out_unless_asked(translator, tmp_path):
    memory = Memory({"cat.": "secret"})
    memory.add("dog.", '狗\n"狗"')
    holding = Translator.from_pretrained(
        export(translator.variant(memory=memory), tmp_path / "with", memory=True)
    )
    assert holding(["cat.", "dog."]) == ["secret", '狗\n"狗"']
    without = export(holding, tmp_path / "without", [Pair("cat.", "secret")])
    for file in filter(Path.is_file, without.rglob("*")):
        assert b"secret" not in file.read_bytes()
        assert b"translation_memory" not in file.read_bytes()
    assert not list(without.glob("qtable*"))
    assert "100.00" not in (without / "README.md").read_text()
    assert Translator.from_pretrained(without)("cat.") == translator("cat.")
