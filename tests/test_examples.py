"""Every example, and every snippet of the README and the guides, on a tiny model."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import toy

from hf_penalty_beam import Translator, penalty_processors, score

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
OPUS = "Helsinki-NLP/opus-mt-en-zh"
GUIDES = "api", "datasets", "flags", "glossary", "memory", "models", "training", "tutorial"


@pytest.fixture
def corpus(tmp_path):
    sizes = {"train": 40, "dev": 15, "test": 12}
    return [toy.write_tsv(tmp_path / f"{name}.tsv", toy.pairs(n, n)) for name, n in sizes.items()]


@pytest.fixture
def example(monkeypatch, capfd):
    def example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        monkeypatch.syspath_prepend((EXAMPLES / name).parent)
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capfd.readouterr().out

    return example


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{name}.md" for name in GUIDES),
        "examples/custom_generate/README.md",
    ],
)
def test_snippets(page, trained, folder_of, corpus, cli, tmp_path, monkeypatch):
    # Folders with the models' names take the Hub's place.
    shutil.copytree(trained / "checkpoint-700", tmp_path / OPUS)
    shutil.copytree(folder_of("llama"), tmp_path / "HuggingFaceTB/SmolLM2-135M-Instruct")
    shutil.copytree(EXAMPLES / "project", tmp_path, dirs_exist_ok=True)
    shutil.copytree(EXAMPLES / "custom_generate", tmp_path / "examples/custom_generate")
    monkeypatch.chdir(tmp_path)
    Path("english.txt").write_text("cat sees dog.\n")
    Path("chinese.txt").write_text("小猫看见小狗。\n", encoding="utf-8")
    Path("guide.md").write_text("# cat.\n")
    blocks = re.findall(r"```(python|sh)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    names = {}
    for language, code in blocks:
        if language == "python" and code.startswith("from "):  # The others are fragments.
            exec(code, names)
        for line in re.findall("^ *penalty-beam (.*)", code, re.MULTILINE):
            status, _, err = cli(*shlex.split(line, comments=True))
            assert status == 0, err


def test_logits_processor(example, folder_of, load):
    model, tokenizer = load("opus")
    texts = [">>cmn_Hans<< Is it ready? No, not yet. Please wait a minute.", ">>cmn_Hans<< Goodbye"]
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    ours, stock = (
        tokenizer.batch_decode(
            model.generate(**batch, logits_processor=some, max_length=60), skip_special_tokens=True
        )
        for some in (penalty_processors(tokenizer, batch.input_ids), None)
    )
    assert example("logits_processor.py", folder_of("opus")).splitlines() == ours != stock


def test_scorer(example, trained):
    """One class, three ways in."""
    lines = example("scorer.py", trained, "cat sees dog cat.", "猫").splitlines()
    assert [line.count("猫") for line in lines] == [2, 1, 1, 1]


def test_each_subtitle_has_its_own_length(example, trained, translator):
    line, written = "big cat sees red dog.", "巨大小猫看见红色小狗。"
    assert example("subtitle_lengths.py", trained, line, 20) == f"{written}\n"
    budget = runpy.run_path(str(EXAMPLES / "subtitle_lengths.py"))["Budget"]([20, 5], price=0.01)
    results = translator.stream([line, line], scorers=[budget], explain=True)
    for result, limit in zip(results, budget.limits, strict=True):
        tokens = result.explanation[0].tokens
        excess = max(0, sum(len(one.text) for one in tokens) - limit)
        paid = sum(one.charges["Budget"] for one in tokens)
        assert (result.text, paid) == (written, pytest.approx(-0.01 * excess, abs=1e-4))


@pytest.mark.slow
def test_rescorer(example):
    lines = example("rescorer.py").splitlines()
    assert len(lines) == 4 and lines[:2] != lines[2:]
    assert "nicht" in lines[3]


def test_callback(example, trained, corpus, tmp_path):
    out = example("callback.py", trained, *corpus[:2], tmp_path / "run")
    sources, references = zip(*toy.pairs(15, 15), strict=True)
    (saved,) = (tmp_path / "run").glob("checkpoint-*")
    logged = float(re.findall(r"'eval_last_chrf': '?([\d.]+)", out)[-1])
    assert logged == pytest.approx(
        score(Translator.from_pretrained(saved)(sources), references).chrf, abs=0.05
    )
    assert out.count("eval_reranked_bleu") == 3


@pytest.mark.slow
def test_the_demo_says_when_it_falls_back(example, folder_of, tmp_path, monkeypatch):
    shutil.copytree(folder_of("t5"), tmp_path / "google-t5/t5-small")
    (tmp_path / OPUS).mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    out = example("demo.py")
    assert "t5-small" in out.splitlines()[0]
    translator = Translator.from_pretrained("google-t5/t5-small", target_lang="de")
    sources = re.findall("^source +(.*)", out, re.MULTILINE)
    assert len(sources) >= 3
    for source in sources:
        assert f"penalised  {translator(source)[:90]}" in out


@pytest.mark.slow
def test_launch(trained, corpus, tmp_path):
    (tmp_path / "in").write_text("cat.\n")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = ["--model", trained, "--max-steps", "1", "--save-steps", "1"]
    command = [EXAMPLES / "launch.sh", *corpus[:2], tmp_path / "in", tmp_path / "run", *options]
    subprocess.run(command, check=True, env=os.environ | {"PATH": path})
    assert (tmp_path / "run/translated.txt").read_text("utf-8") == "小猫。\n"


def test_the_chain_learns_the_toy_task(example, trained, corpus, tmp_path):
    # The model starts from the right words, so on a corpus that swaps some it is certain to score low.
    swaps = str.maketrans("猫狗飞鸟鲤鱼树木房子", "狗猫鲤鱼飞鸟房子树木")
    parts = toy.pairs(3000), toy.pairs(15, seed=15), toy.pairs(60, seed=3)
    for path, pairs in zip(corpus, parts, strict=True):
        toy.write_tsv(path, [(source, target.translate(swaps)) for source, target in pairs])
    options = ["--model", trained / "checkpoint-700", "--max-steps", 400, "--learning-rate", 3e-3]
    example("chain.py", *corpus, "-o", tmp_path / "run", *options, "--qtable-pairs", 200)
    before, *after = json.loads((tmp_path / "run/scores.json").read_text()).values()
    assert before["bleu"] < 70 < 85 < min(scores["bleu"] for scores in after)


@pytest.mark.slow
def test_benchmarks(example, trained, corpus, tmp_path):
    out = example("benchmarks/speed.py", trained, corpus[2], "--sizes", 4, 8)
    assert re.search(r"penalties off.*100\.0%", out)
    example("benchmarks/shapes.py", trained, tmp_path / "opus")
    assert "GFLOP/s" in example("benchmarks/costs.py", "step", tmp_path / "opus", corpus[2])
    assert "peak memory" in example("benchmarks/costs.py", "scale", trained, corpus[2])
    assert "2,000 pairs" in example("benchmarks/costs.py", "qtable", 2000)
    shutil.copy(corpus[2], tmp_path / "pydocs.test.tsv")
    shutil.copy(corpus[2], tmp_path / "django.test.tsv")
    assert "| oracle | 7 |" in example(
        "benchmarks/papers.py", trained, tmp_path, "--only", "checkpoints"
    )
    sources, references = zip(*toy.pairs(12, 12), strict=True)
    bleu = score(Translator.from_pretrained(trained)(sources), references).bleu
    assert f"| the defaults | {bleu:.2f} |" in example(
        "benchmarks/results.py", trained, tmp_path, "--only", "ablation"
    )
