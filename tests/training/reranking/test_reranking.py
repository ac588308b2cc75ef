import math
import shutil

import pytest
import sacrebleu
import torch
import toy
from safetensors.torch import load_file

from hf_penalty_beam import (
    PenaltyBeamError,
    Profile,
    Rescoring,
    Selection,
    Translator,
    rerank,
    score,
)
from hf_penalty_beam.training.reranking.checkpoints import last_checkpoints
from hf_penalty_beam.training.reranking.measures import distinctness, overlaps, words

SOURCES, REFERENCES = zip(*toy.pairs(25, seed=7), strict=True)
STEPS = (70, 90, 700)


@pytest.fixture(scope="module")
def outputs(trained):
    """What each checkpoint gives for each line, by stock `generate`."""
    folders = [trained / f"checkpoint-{step}" for step in STEPS]
    return list(
        zip(*(Translator.from_pretrained(f, plain=True)(SOURCES) for f in folders), strict=True)
    )


def test_distinct_words_and_overlap_by_hand():
    assert words("打开文件，关闭文件。") == ["打开", "文件", "关闭", "文件"]
    assert distinctness("a b a c a b") == pytest.approx(math.log(3 / (3 * 2 * 1)))
    assert overlaps(["a b", "a"]).tolist() == [[1, 5 / 7], [5 / 13, 1]]


@pytest.mark.parametrize("method", ["distinct", "consensus", "oracle", "last"])
def test_choices_match_a_naive_loop(trained, outputs, method):
    def worth(text, texts, reference):
        return {
            "distinct": distinctness(text),
            "consensus": round(sum(sacrebleu.sentence_chrf(text, [t]).score for t in texts), 6),
            "oracle": sacrebleu.sentence_bleu(text, [reference], tokenize="zh").score,
            "last": 0,
        }[method]

    expected = [
        max(reversed(texts), key=lambda text: worth(text, texts, reference))
        for texts, reference in zip(outputs, REFERENCES, strict=True)
    ]
    assert rerank(trained, SOURCES, REFERENCES, method=method, plain=True).translations == expected


def test_auto_outvotes_a_bad_last_checkpoint_without_references(trained, folder_of, tmp_path):
    good, untrained = trained / "checkpoint-700", folder_of("marian")
    for step, origin in enumerate([good, good, good, untrained], 8):
        shutil.copytree(origin, tmp_path / f"checkpoint-{step}")
    scored = rerank(tmp_path, SOURCES, REFERENCES, plain=True)
    assert scored.scores["reranked"].bleu > scored.scores["last"].bleu + 20
    assert rerank(tmp_path, SOURCES, plain=True).translations == scored.translations


def test_auto_uses_the_profiles_rescoring(trained):
    lines = [
        rerank(
            trained,
            SOURCES,
            profile=Profile(
                rescoring=Rescoring(fullness=fullness), selection=Selection(agreement=0)
            ),
        ).translations
        for fullness in (-5, 5)
    ]
    terse, full = (len("".join(some)) for some in lines)
    assert full > 1.15 * terse


@pytest.mark.parametrize("method", ["auto", "average"])
def test_a_rescorer_chooses_among_the_translations_that_have_no_fault(trained, method):
    sources, read = ["big cat sees 7 dog.", "", "red bird eats fish."], []

    usual = rerank(trained, sources, method=method).translations

    def worth(text):
        return 0 if text in usual else len(text)

    def longest_other(asked, texts):
        read.extend(zip(asked, texts, strict=True))
        return map(worth, texts)

    found = rerank(trained, sources, ["猫"] * 3, method=method, rescorer=longest_other)
    for source, text in zip(sources[::2], found.translations[::2], strict=True):
        offered = [one for asked, one in read if asked == source]
        assert text == max(offered, key=worth)
        assert len(set(offered)) == len(offered) > 1
        assert all(("7" in one) == ("7" in source) for one in offered)
    assert found.translations != usual
    assert found.scores["reranked"] == score(found.translations, ["猫"] * 3, "zh")
    with pytest.raises(PenaltyBeamError, match="no rescorer"):
        rerank(trained, sources, method="distinct", rescorer=longest_other)


def test_the_average_is_saved(trained, cli, tmp_path):
    (tmp_path / "in").write_text("cat.\n\ndog.\n")
    options = ["--method", "average", "--save-average", tmp_path / "mean"]
    status, out, _ = cli("rerank", trained, tmp_path / "in", *options)
    assert (status, out.splitlines()) == (
        0,
        Translator.from_pretrained(tmp_path / "mean")(["cat.", "", "dog."]),
    )
    weights = [load_file(trained / f"checkpoint-{step}/model.safetensors") for step in STEPS]
    for name, mean in load_file(tmp_path / "mean/model.safetensors").items():
        torch.testing.assert_close(mean, sum(one[name] for one in weights) / 3)


def test_an_ensemble_of_one_is_that_checkpoint(trained, translator):
    assert rerank(trained, SOURCES, method="ensemble", last=1).translations == translator(SOURCES)
    assert rerank(trained, SOURCES, REFERENCES, method="ensemble").scores["reranked"].bleu > 50


def test_one_model_is_in_memory_at_a_time(trained):
    import gc

    def count():
        return sum(type(o).__name__ == "MarianMTModel" for o in gc.get_objects())

    gc.collect()
    before, alive = count(), []
    rerank(trained, ["cat."], progress=lambda done: done and alive.append(count()))
    assert alive == [before + 1] * 3


def test_a_damaged_checkpoint_is_named(trained, tmp_path):
    shutil.copytree(trained / "checkpoint-70", tmp_path / "checkpoint-9")
    (tmp_path / "checkpoint-10").mkdir()
    assert last_checkpoints(tmp_path, 5) == [tmp_path / "checkpoint-9"]
    (tmp_path / "checkpoint-10/model.safetensors").write_bytes(b"half")
    with pytest.raises(PenaltyBeamError, match=r"checkpoint-10.*damaged"):
        rerank(tmp_path, ["cat."])
