"""Imports point down the layers of docs/architecture.md, and heavy ones wait until needed."""

import ast
from functools import cache
from graphlib import TopologicalSorter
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


@cache
def imports():
    """For each module, the modules of the package that it imports, wherever the statement stands."""
    files = {file.relative_to(ROOT).with_suffix("").parts: file for file in ROOT.rglob("*.py")}
    found = {parts: set() for parts in files}
    for parts, file in files.items():
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = (*parts[: -node.level], *filter(None, (node.module or "").split(".")))
                for alias in node.names:
                    options = ((*base, alias.name), base, (*base, "__init__"))
                    found[parts].add(next(one for one in options if one in files))
    return found


def test_imports_point_down():
    upward = [
        (module, other)
        for module, imported in imports().items()
        for other in imported
        if LAYERS.index(other[0]) > LAYERS.index(module[0])
    ]
    assert not upward


def test_imports_have_no_cycle():
    order = list(TopologicalSorter(imports()).static_order())  # It raises for a cycle.
    assert order.index(("translate", "route")) < order.index(("translate", "translator"))


def test_the_search_imports_no_scorer():
    reached, waiting = set(), [module for module in imports() if module[0] == "search"]
    while waiting:
        reached.add(module := waiting.pop())
        waiting += imports()[module] - reached
    assert ("runtime", "decoder") in reached
    assert not {module[0] for module in reached} & {"scorers", "qtable", "glossary", "memory"}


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
