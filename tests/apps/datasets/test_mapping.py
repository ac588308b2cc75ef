"""`translate_dataset`."""

import copy
from functools import partial

import datasets
import pytest
import torch
from shouting import Shouter

from hf_penalty_beam import PenaltyBeamError, Translator, translate_dataset

ROWS = [
    {
        "en": "a 1",
        "label": 1,
        "turns": [{"role": "user", "text": "b"}, {"role": "x", "text": None}],
    },
    {"en": None, "label": 0, "turns": []},
    {"en": "crash", "label": 0, "turns": None},
]
TURNS = [{"role": "user", "text": "B"}, {"role": "x", "text": None}]
EXPECTED = [
    ROWS[0] | {"turns": TURNS, "translation": "A 1", "flags": "numbers", "risk": 0.75},
    ROWS[1] | {"translation": None, "flags": "", "risk": 0},
    ROWS[2] | {"translation": None, "flags": "failed", "risk": 1},
]
COLUMNS = ["en", "turns.*.text"]


@pytest.fixture
def rows():
    return datasets.Dataset.from_list(ROWS).cast_column(
        "label", datasets.ClassLabel(names=["no", "yes"])
    )


def test_each_kind_of_dataset_comes_back_as_its_kind(rows):
    streams = (
        rows.to_iterable_dataset(),
        datasets.IterableDataset.from_generator(lambda: iter(ROWS)),
    )
    for dataset in (rows, *streams):
        result = translate_dataset(Shouter(), dataset, COLUMNS)
        assert (type(result), list(result)) == (type(dataset), EXPECTED)
        assert not dataset.features or result.features["label"] == rows.features["label"]
        assert list(dataset) == ROWS
    splits = datasets.DatasetDict(train=rows.select([2, 0]), test=rows.select([]))
    result = translate_dataset(Shouter(), splits, COLUMNS)
    assert (type(result), list(result["train"])) == (datasets.DatasetDict, EXPECTED[::-2])
    assert result["test"].features == result["train"].features


def test_a_format_does_not_hide_nested_texts(rows):
    result = translate_dataset(Shouter(), rows.with_format("numpy", ["label"]), COLUMNS)
    assert list(result.with_format(None)) == EXPECTED
    assert result[0]["risk"].item() == 0.75 and "en" not in result[0]
    stream = rows.to_iterable_dataset().with_format("numpy")
    assert list(translate_dataset(Shouter(), stream, COLUMNS)) == EXPECTED


def test_an_endless_stream_is_read_lazily_and_its_repeats_are_translated_once():
    def endless():
        while True:
            yield from ({"en": "a"}, {"en": "b"})

    stream = datasets.IterableDataset.from_generator(endless)
    result = translate_dataset(shouter := Shouter(), stream, "en", into="en", flags=False)
    assert shouter.seen == []
    assert list(result.take(2500))[-2:] == [{"en": "A"}, {"en": "B"}]
    assert shouter.seen == ["a", "b"]


def test_a_wrong_column_in_any_split_is_refused_before_any_work(rows):
    splits = datasets.DatasetDict(train=rows, test=rows.rename_column("en", "text"))
    with pytest.raises(PenaltyBeamError, match=r"test has no column 'en'.*'turns\.\*\.text'"):
        translate_dataset(shouter := Shouter(), splits, "en")
    assert shouter.seen == []


def constant_scores(score, sources, translations):
    return [score] * len(sources)


def test_the_cache_serves_the_same_model_and_settings_only(translator, tmp_path):
    datasets.Dataset.from_dict({"en": ["cat.", "dog."]}).save_to_disk(tmp_path)

    def cache_files_after(translator, **options):
        result = translate_dataset(translator, datasets.load_from_disk(tmp_path), "en", **options)
        assert list(result[options.get("into", "translation")]) == translator(["cat.", "dog."])
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache-*")}

    own = Translator(copy.deepcopy(translator.model), translator.tokenizer)
    assert cache_files_after(own) == cache_files_after(own)
    assert len(cache_files_after(own.variant(beams=2))) == 2
    assert len(cache_files_after(own, into="zh")) == 3
    for sign in (1, -1):
        files = cache_files_after(own.variant(rescorer=partial(constant_scores, sign)))
    assert len(files) == 5
    with torch.no_grad():
        own.model.model.decoder.layers[0].fc2.weight[-1, -1] += 0.001
    assert len(cache_files_after(own)) == 6


def test_a_dataset_in_memory_is_translated_without_hashing_the_weights(translator):
    own = Translator(copy.deepcopy(translator.model), translator.tokenizer)
    own.signature = lambda: pytest.fail("There is no cache to look in.")
    result = translate_dataset(own, datasets.Dataset.from_dict({"en": ["cat."]}), "en")
    assert list(result["translation"]) == translator(["cat."])


@pytest.mark.slow
def test_the_cache_serves_a_new_process(python, trained, tmp_path):
    datasets.Dataset.from_dict({"en": ["cat."]}).save_to_disk(tmp_path)
    program = (
        "import sys, datasets, hf_penalty_beam as ours;"
        "translator = ours.Translator.from_pretrained(sys.argv[1], glossary={'cat': '猫'});"
        "print(ours.translate_dataset(translator, datasets.load_from_disk(sys.argv[2]), 'en').cache_files)"
    )
    first, second = (python("-c", program, trained / "checkpoint-700", tmp_path) for _ in range(2))
    assert first == second and "cache-" in first
