"""Imports point down the layers of docs/architecture.md, and heavy ones wait until needed."""

import ast
from pathlib import Path

import pytest

import hf_penalty_beam

ROOT = Path(hf_penalty_beam.__file__).parent
LAYERS = [
    "base", "corpus", "metrics", "text", "documents", "models", "runtime", "search",
    "scorers", "qtable", "glossary", "memory", "profile", "generate", "translate",
    "pipelines", "files", "project",
    "reranking", "tuning", "report", "training", "hub", "serve", "cli", "__main__", "__init__",
]  # fmt: skip


def test_imports_point_down():
    for file in ROOT.rglob("*.py"):
        parts = file.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                imported = (node.module or node.names[0].name).partition(".")[0]
                assert LAYERS.index(imported) <= LAYERS.index(parts[0]), (
                    f"{file} imports {imported}"
                )


def test_the_search_imports_no_scorer():
    assert LAYERS.index("search") < LAYERS.index("scorers")
    assert {path.stem for path in ROOT.glob("*.py")} == {"__init__", "__main__"}


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import hf_penalty_beam", "datasets evaluate accelerate torch"),
        ("from hf_penalty_beam.cli import build_parser as b; b().format_help()", "torch numpy"),
        ("from hf_penalty_beam import score, read_pairs", "torch"),
        ("from hf_penalty_beam import Translator", "datasets evaluate optuna matplotlib sacrebleu"),
    ],
)
def test_heavy_imports_wait(python, code, absent):
    loaded = python("-c", f"{code}; import sys; print(*sys.modules)").split()
    assert not set(loaded) & set(absent.split())


def test_every_public_name_loads():
    assert [
        getattr(hf_penalty_beam, name).__name__ for name in hf_penalty_beam.__all__
    ] == hf_penalty_beam.__all__
