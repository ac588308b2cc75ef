"""A translator or a pipeline in another process."""

import copy
import multiprocessing
import pickle
from threading import Event, Thread

import datasets
import pytest
import torch
import toy
from datasets.fingerprint import Hasher

from hf_penalty_beam import TranslationPipeline, Translator, pipeline

GIVEN = {"glossary": {"dog": "鲤鱼"}, "memory": dict(toy.pairs(20, 5)), "keep": ["tree"]}


@pytest.fixture(params=["translator", "pipeline", "language model"])
def make(request, trained, folder_of):
    return {
        "translator": lambda **more: Translator.from_pretrained(trained, **GIVEN | more),
        "pipeline": lambda **more: pipeline(model=trained, **GIVEN | more),
        "language model": lambda **more: Translator.from_pretrained(
            folder_of("trained-lm"), target_lang="zh", **GIVEN | more
        ),
    }[request.param]


def test_copies_translate_alike_and_use_changes_no_hash(make):
    own = make()
    unused, expected = Hasher.hash(own), own(toy.SOURCES)
    assert Hasher.hash(own) == unused == Hasher.hash(make()) != Hasher.hash(make(beams=2))
    assert unused != Hasher.hash(make(glossary={"dog": "小猫"})) != Hasher.hash(make(memory={}))
    for other in (pickle.loads(pickle.dumps(own)), copy.deepcopy(own), copy.copy(own)):
        assert other(toy.SOURCES) == expected


def test_a_deep_copy_has_weights_of_its_own(translator):
    other, expected = copy.deepcopy(translator), translator(toy.SOURCES)
    with torch.no_grad():
        other.model.model.decoder.layers[0].fc2.weight.neg_()
    assert translator(toy.SOURCES) == expected != other(toy.SOURCES)


def test_a_dataset_is_mapped_once(translator, tmp_path):
    datasets.Dataset.from_dict({"en": toy.SOURCES}).save_to_disk(tmp_path)
    rows = datasets.load_from_disk(tmp_path)
    first, second = (
        rows.map(lambda batch: {"zh": translator(batch["en"])}, batched=True) for _ in range(2)
    )
    assert first.cache_files == second.cache_files != rows.cache_files
    assert list(first["zh"]) == translator(toy.SOURCES)


@pytest.mark.slow
def test_a_spawned_worker_translates(make):
    own = make()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply_async(own, ["cat sees dog."]).get(120) == own("cat sees dog.")


def in_forked_child(work):
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=lambda: queue.put(work()), daemon=True)
    child.start()
    try:
        return queue.get(timeout=60)
    finally:
        child.kill()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="It cannot fork.")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_translates_does_not_hang(translator, set_threads):
    set_threads(2)
    inside, forked = Event(), Event()
    busy = Thread(target=translator, args=(["dog."], lambda _: (inside.set(), forked.wait())))
    translator(toy.SOURCES)
    busy.start()
    try:
        assert inside.wait(60)
        assert in_forked_child(lambda: translator("cat sees dog.")) == "小猫看见小狗。"
    finally:
        forked.set()
        busy.join()


def test_the_pipelines_class_takes_a_device_and_a_framework(load):
    made = TranslationPipeline(*load("trained"), device="cpu", framework="pt")
    assert made("cat.") == [{"translation_text": "小猫。"}]
    assert TranslationPipeline(*load("trained"), device="meta").device.type == "meta"
    with pytest.raises(ValueError, match="framework='tf'"):
        TranslationPipeline(*load("trained"), framework="tf")
