"""Imports follow the order of the rooms of docs/architecture.md. Heavy ones wait until needed."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from itertools import pairwise
from pathlib import Path

import pytest

import hf_penalty_beam

ROOT = Path(hf_penalty_beam.__file__).parent
# Each room may import those before it, and each of its folders those before that one.
ROOMS = {
    "utils": [],
    "text": ["protecting", "restoring", "segmenting", "checks"],
    "formats": ["xml", "po", "xliff", "tables", "keyed", "pages", "subtitles", "corpus"],
    "models": ["families", "runtime"],
    "generation": ["search", "scorers", "qtable", "glossary", "profile"],
    "translation": ["memory", "endpoint", "pipelines"],
    "training": ["metrics", "reranking", "tuning", "report", "hub"],
    "apps": ["files", "datasets", "sync", "serve", "cli"],
}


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


def links():
    return [(module, other) for module, imported in imports().items() for other in imported]


def test_every_package_is_listed():
    def packages(folder):
        return {file.parent.name for file in folder.glob("*/__init__.py")}

    found = {room: packages(ROOT / room) for room in packages(ROOT)}
    assert found == {room: set(folders) for room, folders in ROOMS.items()}


def test_imports_point_to_earlier_rooms():
    place = [*ROOMS, "__main__", "__init__"].index
    assert not [(one, other) for one, other in links() if place(other[0]) > place(one[0])]


@pytest.mark.parametrize("room", ROOMS)
def test_imports_keep_the_order_inside_a_room(room):
    """A module that lies beside the folders is above or below each of them, never both."""
    graph = TopologicalSorter()
    for earlier, later in pairwise(ROOMS[room]):
        graph.add(later, earlier)
    for one, other in links():
        if one[0] == other[0] == room and one[1] != other[1]:
            graph.add(one[1], other[1])
    order = list(graph.static_order())  # It raises for a cycle, and names it.
    assert [name for name in order if name in ROOMS[room]] == ROOMS[room]


def test_imports_have_no_cycle():
    order = list(TopologicalSorter(imports()).static_order())
    assert order.index(("translation", "route")) < order.index(("translation", "translator"))


def test_tests_mirror_the_package():
    tests = Path(__file__).parent
    folders = {file.parent.relative_to(tests) for file in tests.rglob("test_*.py")}
    assert not [folder for folder in folders if not (ROOT / folder).is_dir()]


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import hf_penalty_beam", "datasets evaluate accelerate torch"),
        (
            "from hf_penalty_beam.apps.cli import build_parser as b; b().format_help()",
            "torch numpy",
        ),
        ("from hf_penalty_beam import Translator, translate_file", "torch transformers"),
        ("from hf_penalty_beam import find_faults", "torch transformers"),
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
