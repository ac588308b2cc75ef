"""The loss, the callback and `train`, with real Trainers and real processes."""

import json
import shutil

import pytest
import torch
import toy
import trainer_script
import transformers as hf
from safetensors.torch import load_file

from hf_penalty_beam import LengthPrior, Profile, Translator, score, translation_loss

ONE_STEP = {"optim": "sgd", "learning_rate": 1.0, "max_grad_norm": 0}
SAVING = {
    "max_steps": 8, "save_strategy": "steps", "save_steps": 2, "eval_strategy": "steps", "eval_steps": 2,
    "save_total_limit": 2, "load_best_model_at_end": True, "learning_rate": 3e-3, "dropout": 0.1,
    "per_device_train_batch_size": 2,
}  # fmt: skip


def weights(out):
    return load_file(out / "final.safetensors")


def reports(out):
    return [row for row in json.loads((out / "log.json").read_text()) if "eval_oracle_bleu" in row]


@pytest.fixture
def weak(trained):
    return trained / "checkpoint-70"


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_the_coverage_loss_against_eager_attention(folder_of, load, family):
    model, tokenizer = load(family)
    eager = type(model).from_pretrained(folder_of(family), attn_implementation="eager")
    batch = tokenizer(toy.SOURCES, text_target=toy.SOURCES[::-1], padding=True, return_tensors="pt")
    batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
    output, is_label = eager(**batch, output_attentions=True), batch["labels"] >= 0
    expected = output.loss
    for row, attention in enumerate(output.cross_attentions[-1].mean(1)):
        attended = attention[is_label[row]].sum(0)[batch["attention_mask"][row] == 1]
        expected = expected - 0.2 * attended.clamp(1e-4, 1).log().sum() / is_label.sum()
    loss, _ = translation_loss(model, batch, coverage=0.2)
    assert output.loss < loss
    for value in (loss, expected):
        value.backward()
    torch.testing.assert_close(loss, expected)
    ours, theirs = (m.get_input_embeddings().weight.grad for m in (model, eager))
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()


def test_the_gradient_is_the_same_whole_accumulated_and_on_two_ranks(weak, python, tmp_path):
    common = {**ONE_STEP, "coverage": 0.2, "label_smoothing_factor": 0.1}
    parts = {**common, "per_device_train_batch_size": 2}
    trainer_script.run(weak, tmp_path / "whole", **common, per_device_train_batch_size=8)
    trainer_script.run(weak, tmp_path / "parts", **parts, gradient_accumulation_steps=4)
    ranks = json.dumps({**parts, "gradient_accumulation_steps": 2})
    python(trainer_script.__file__, weak, tmp_path / "ranks", ranks, processes=2)
    for name in ("parts", "ranks"):
        torch.testing.assert_close(weights(tmp_path / name), weights(tmp_path / "whole"))


def test_the_stock_trainer_still_needs_the_mixin(weak, tmp_path):
    for size in (8, 2):
        split = {"per_device_train_batch_size": size, "gradient_accumulation_steps": 8 // size}
        trainer_script.run(weak, tmp_path / str(size), **ONE_STEP, **split, logging_steps=1)
    whole, parts = (
        json.loads((tmp_path / f"{n}/log.json").read_text())[0]["grad_norm"] for n in (8, 2)
    )
    assert parts > 3 * whole


def test_the_callback_survives_rotation_and_a_kill_without_changing_weights(weak, python, tmp_path):
    bare, whole, killed = (tmp_path / name for name in ("bare", "whole", "killed"))
    trainer_script.run(weak, bare, **SAVING)
    trainer_script.run(weak, whole, **SAVING, rerank=True)
    torch.testing.assert_close(weights(whole), weights(bare), atol=0, rtol=0)
    assert len(list(whole.glob("checkpoint-*"))) == 2
    assert [row["eval_rerank_checkpoints"] for row in reports(whole)] == [1, 2, 3, 3]
    sources, references = zip(*toy.pairs(9, seed=12), strict=True)
    last, written = reports(whole)[-1], (whole / "rerank/translations.txt").read_text("utf-8")
    assert last["eval_reranked_bleu"] == score(written.splitlines(), references).bleu
    assert (
        last["eval_last_bleu"]
        == score(Translator.from_pretrained(whole / "checkpoint-8")(sources), references).bleu
    )

    # Killed after checkpoint 6 was written, and before the callback heard of it.
    python(
        trainer_script.__file__, weak, killed, json.dumps({**SAVING, "rerank": True, "die_at": 6})
    )
    assert not (killed / "rerank/step-6.jsonl").exists()
    trainer_script.run(weak, killed, **SAVING, rerank=True, resume=True)
    assert reports(killed)[-1]["eval_rerank_checkpoints"] == 3
    for step in (2, 4, 6):
        ours, theirs = (out / f"rerank/step-{step}.jsonl" for out in (killed, whole))
        assert ours.read_bytes() == theirs.read_bytes()


@pytest.mark.slow
def test_the_callback_on_two_ranks(weak, python, tmp_path):
    python(
        trainer_script.__file__, weak, tmp_path, json.dumps({**SAVING, "rerank": True}), processes=2
    )
    sources, references = zip(*toy.pairs(9, seed=12), strict=True)
    alone = Translator.from_pretrained(tmp_path / "checkpoint-8")(sources)
    assert len(reports(tmp_path)) == 4
    assert reports(tmp_path)[-1]["eval_last_bleu"] == score(alone, references).bleu


@pytest.fixture
def files(tmp_path):
    train = toy.write_tsv(tmp_path / "train.tsv", [*toy.pairs(200), ("cat " * 99, "猫 é")])
    return [train, "--dev", toy.write_tsv(tmp_path / "dev.tsv", toy.pairs(12, seed=1))]


def test_train_resumes_after_an_interrupted_save(weak, cli, files, tmp_path):
    run = tmp_path / "run"
    command = ["train", *files, "--model", weak, "-o", run, "--max-steps", 6, "--save-steps", 2]
    status, _, err = cli(*command)
    assert status == 0
    assert "left out 1 of 201" in err
    assert "in 1 of 201 pairs" in err
    assert Profile.from_pretrained(run).prior.mean == pytest.approx(
        LengthPrior.fit(toy.pairs(200)).mean, abs=0.01
    )
    finished = hf.AutoModelForSeq2SeqLM.from_pretrained(run).state_dict()
    finished = {name: value.clone() for name, value in finished.items()}
    assert cli("export", run, "-o", tmp_path / "hub")[0] == 0
    sources, references = zip(*toy.pairs(12, seed=1), strict=True)
    measured = score(Translator.from_pretrained(run)(sources), references)
    assert f"| {measured.chrf:.2f} |" in (tmp_path / "hub/README.md").read_text("utf-8")
    assert "--resume" in cli(*command)[2]

    for name in ("config.json", "model.safetensors", "checkpoint-6/trainer_state.json"):
        (run / name).unlink()
    (run / "checkpoint-6/model.safetensors").write_bytes(b"half")
    assert cli(*command, "--resume")[0] == 0
    torch.testing.assert_close(hf.AutoModelForSeq2SeqLM.from_pretrained(run).state_dict(), finished)


@pytest.mark.parametrize("family", ["opus", "t5", "nllb", "mbart", "mbart50", "m2m100"])
def test_a_run_remembers_its_languages(folder_of, cli, files, tmp_path, family):
    languages, run = ["--from", "en", "--to", "zh"], tmp_path / "run"
    options = ["--max-steps", 1, "--save-steps", 1, "--no-rerank", "--coverage", 0.1]
    assert cli("train", *files, "-m", folder_of(family), "-o", run, *languages, *options)[0] == 0
    told = Translator.from_pretrained(
        folder_of(family), source_lang="en", target_lang="zh"
    ).prompting
    for folder in (run, run / "checkpoint-1"):
        own = Translator.from_pretrained(folder).prompting
        assert (own.encode(["cat."]), own.generation) == (told.encode(["cat."]), told.generation)


@pytest.mark.slow
def test_from_scratch_on_two_ranks_with_a_qtable(python, files, tmp_path):
    run = tmp_path / "run"
    toy.write_tsv(files[0], toy.pairs(16))
    options = [
        "--from-scratch",
        "--max-steps",
        60,
        "--save-steps",
        60,
        "--batch-size",
        8,
        "--qtable",
    ]
    python("-m", "hf_penalty_beam", "train", *files, "-o", run, *options, processes=2)
    shutil.rmtree(run / "untrained")
    translator = Translator.from_pretrained(run)
    sources, references = zip(*toy.pairs(16), strict=True)
    assert translator.profile.qtable is not None
    assert score(translator(sources), references).chrf > 50
