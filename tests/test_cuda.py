"""These skip without a GPU."""

import json
import warnings

import pytest
import torch
import toy

from hf_penalty_beam import PenaltyBeamSearch, Translator, penalty_processors

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
PAIR = {"source_lang": "en", "target_lang": "zh"}
SOURCES = [source for source, _ in toy.pairs(64, seed=13)]


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("family", ["trained", "trained-lm"])
def test_translates_as_the_cpu_does(folder_of, family, dtype):
    on_gpu = Translator.from_pretrained(folder_of(family), dtype=dtype, **PAIR)
    on_cpu = Translator.from_pretrained(folder_of(family), device="cpu", **PAIR)
    assert on_gpu.model.device.type == "cuda"
    assert sum(map(str.__eq__, on_gpu(SOURCES), on_cpu(SOURCES))) >= 60


@pytest.mark.parametrize("family", ["llama", "gemma3", "hunyuan", "qwen3_5"])
def test_a_language_model_searches_as_stock_does(load, family):
    model, tokenizer = load(family)
    ours = Translator(model.cuda(), tokenizer, "off", generation={"max_new_tokens": 8}, **PAIR)
    assert sum(map(str.__eq__, ours(SOURCES), ours.variant(plain=True)(SOURCES))) >= 60


@pytest.mark.parametrize("profile", ["default", "paper"])
def test_processors_follow_the_scores_device(load, profile):
    model, tokenizer = load("trained")
    batch = tokenizer(SOURCES[:8], padding=True, return_tensors="pt")
    on_cpu, on_gpu = (penalty_processors(tokenizer, batch.input_ids, profile) for _ in range(2))
    expected = model.generate(**batch, logits_processor=on_cpu, max_length=30).tolist()
    found = model.cuda().generate(**batch.to("cuda"), logits_processor=on_gpu, max_length=30)
    assert found.tolist() == expected


def test_waits_for_the_host_do_not_grow_with_the_rows(load):
    model, tokenizer = load("trained")
    search, waits = PenaltyBeamSearch(tokenizer), []
    for rows in (2, 2, 64):
        batch = tokenizer(["cat sees dog."] * rows, return_tensors="pt").to("cuda")
        model.cuda()
        torch.cuda.set_sync_debug_mode("warn")
        with warnings.catch_warnings(record=True, action="always") as caught:
            model.generate(**batch, custom_generate=search, max_length=30)
        torch.cuda.set_sync_debug_mode("default")
        waits.append(len(caught))
    assert 0 < waits[2] <= waits[1]


def test_mixed_precision_training_lowers_the_loss(trained, python, tmp_path):
    data = toy.write_tsv(tmp_path / "a.tsv", toy.pairs(300))
    options = ["-m", trained / "checkpoint-70", "-o", tmp_path / "run", "--coverage", 0.1]
    python(
        "-m",
        "hf_penalty_beam",
        "train",
        data,
        "--dev",
        data,
        *options,
        "--max-steps",
        60,
        "--save-steps",
        20,
    )
    log = json.loads((tmp_path / "run/checkpoint-60/trainer_state.json").read_text())["log_history"]
    losses = [row["eval_loss"] for row in log if "eval_loss" in row]
    assert losses[-1] < losses[0]
