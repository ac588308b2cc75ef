"""What the README, the changelog and the manual refer to exists: links, paths and commands."""

import re
import shlex
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from markdown_it.token import Token

from hf_penalty_beam.apps.cli.parser import build_parser

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")])
# The changelog also describes earlier releases.
CURRENT_PAGES = [page for page in PAGES if page.name != "CHANGELOG.md"]
PACKAGE = ROOT / "hf_penalty_beam"


@cache
def parsed(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page: Path) -> Iterator[str]:
    """The anchors that GitHub gives the page's headings."""
    blocks = parsed(page)
    for index, block in enumerate(blocks):
        if block.type == "heading_open":
            title = "".join(part.content for part in blocks[index + 1].children)
            yield re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def broken_links(page: Path) -> Iterator[str]:
    for block in parsed(page):
        for part in block.children or ():
            link = unquote(part.attrs.get("href") or part.attrs.get("src") or "")
            scheme, _, path, _, anchor = urlsplit(link)
            target = page.parent / path if path else page
            if not scheme and (not target.exists() or (anchor and anchor not in anchors(target))):
                yield link


def missing_paths(text: str) -> list[str]:
    """The paths in `text` that begin with a folder of the repository or the package, but do not exist."""
    homes = {"examples": ROOT, "tests": ROOT}
    homes |= {file.parent.name: PACKAGE for file in PACKAGE.glob("*/__init__.py")}
    paths = re.finditer(rf"(?<![\w/.-])({'|'.join(homes)})/[\w./-]*(?<!\.)", text)
    return [path[0] for path in paths if not (homes[path[1]] / path[0]).exists()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert list(broken_links(page)) == []


@pytest.mark.parametrize("page", CURRENT_PAGES, ids=lambda page: page.name)
def test_paths_exist(page):
    assert missing_paths(page.read_text("utf-8")) == []


def test_a_missing_path_is_found():
    text = "See `utils/gone.py`, `utils/` and tests/toy.py. Run examples/gone.py on my/tests/a.txt."
    assert missing_paths(text) == ["utils/gone.py", "examples/gone.py"]


def test_commands_parse():
    """Those that test_examples.py cannot run, for want of their files or servers, are covered too."""
    code = "\n".join(
        block.content for page in CURRENT_PAGES for block in parsed(page) if block.type == "fence"
    )
    commands = re.findall(r"(?m)(?:^|[$|] )penalty-beam (.*)", code)
    assert len(commands) > 30
    for command in commands:
        build_parser().parse_args(shlex.split(command, comments=True))


def test_a_missing_file_or_heading_is_found(tmp_path):
    (tmp_path / "other.md").write_text("## In your own `generate`\n\n```sh\n# A comment\n```\n")
    (tmp_path / "page.md").write_text(
        "# Top\n\n[a](#top) [b](other.md#in-your-own-generate) [c](https://example.org/x#y)\n"
        "`[d](code.md)` [e](other.md#a-comment) ![f](gone.png)\n\n| a |\n|---|\n| [g](#gone) |\n"
    )
    assert list(broken_links(tmp_path / "page.md")) == ["other.md#a-comment", "gone.png", "#gone"]
