"""Every relative link of the README, the changelog and the manual leads to a file and a heading."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")])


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert list(broken_links(page)) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    (tmp_path / "other.md").write_text("## In your own `generate`\n\n```sh\n# A comment\n```\n")
    (tmp_path / "page.md").write_text(
        "# Top\n\n[a](#top) [b](other.md#in-your-own-generate) [c](https://example.org/x#y)\n"
        "`[d](code.md)` [e](other.md#a-comment) ![f](gone.png)\n\n| a |\n|---|\n| [g](#gone) |\n"
    )
    assert list(broken_links(tmp_path / "page.md")) == ["other.md#a-comment", "gone.png", "#gone"]
