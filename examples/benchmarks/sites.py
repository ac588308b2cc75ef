"""Whether translated pages build, with their real generators, to what their sources do.

sites.py PAGES WORK MODEL LANGUAGE [GENERATOR...]

PAGES has a folder for each of mkdocs, vitepress, docusaurus and sphinx. The sites are built in WORK,
where they stay to be looked at. The MODEL `none` writes 字 for every letter.

The generators must be on the PATH, and `node_modules` must be in WORK or above it:
    pip install lxml mkdocs-material sphinx
    npm install vitepress markdown-it-{footnote,mathjax3}
    npm install @docusaurus/{core,preset-classic,faster} react react-dom
"""

import base64
import io
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from lxml import html
from suites import REWRITES, Stream, rewriting

from hf_penalty_beam.formats.driver import Driver
from hf_penalty_beam.formats.registry import format_of, parse

MKDOCS = """
site_name: Site
use_directory_urls: false
validation: {anchors: warn}
plugins: []
theme: {name: material, font: false, features: [content.code.annotate]}
markdown_extensions:
""" + "".join(
    f"  - {name}\n"
    for name in (
        *("abbr", "admonition", "attr_list", "def_list", "footnotes", "md_in_html"),
        *("toc: {permalink: true}", "pymdownx.arithmatex: {generic: true}", "pymdownx.betterem"),
        *("pymdownx.caret", "pymdownx.details", "pymdownx.highlight", "pymdownx.inlinehilite"),
        *("pymdownx.keys", "pymdownx.mark", "pymdownx.superfences", "pymdownx.tilde"),
        *("pymdownx.blocks.caption", "pymdownx.tabbed: {alternate_style: true}"),
        "pymdownx.emoji: {emoji_index: !!python/name:material.extensions.emoji.twemoji ,"
        " emoji_generator: !!python/name:material.extensions.emoji.to_svg }",
    )
)
# Its guide is for a release that has footnotes built in.
VITEPRESS = """import footnote from 'markdown-it-footnote'
export default {outDir: '../built', ignoreDeadLinks: true,
  markdown: {math: true, config: (md) => md.use(footnote)}}"""
DOCUSAURUS = """module.exports = {title: 'Site', url: 'http://localhost', baseUrl: '/',
  onBrokenLinks: 'warn', onBrokenAnchors: 'warn', future: {v4: true},
  markdown: {hooks: {onBrokenMarkdownLinks: 'warn'}},
  presets: [['classic', {blog: false, docs: {routeBasePath: '/'}}]]}"""
# Each generator's files of settings, and its command.
GENERATORS = {
    "mkdocs": ({"mkdocs.yml": MKDOCS}, "mkdocs build -d built"),
    "vitepress": ({"docs/.vitepress/config.mjs": VITEPRESS}, "vitepress build docs"),
    "docusaurus": (
        {"docusaurus.config.js": DOCUSAURUS, "package.json": "{}"},
        "docusaurus build --no-minify --out-dir built",
    ),
    "sphinx": (
        {"docs/conf.py": "language = 'xx'", "docs/index.rst": ".. toctree::\n   :glob:\n\n   *"},
        "sphinx-build -q docs built",
    ),
}
QUIET = {"NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1", "CI": "1"}
# What the pages import and the folder lacks gets a stand-in.
IMPORTED = re.compile(r"^<<< @(/[\w/.-]+)|!\[[^\]]*\]\((\.?/[\w/.-]+)\)", re.M)
SNIPPET = b"// #region snippet\nlet a\nlet b\n// #endregion snippet\n"
PIXEL = base64.b64decode("R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==")

CONTENT = "//article | //div[contains(@class, 'vp-doc') or @class='VPHome' or @role='main']"
PARAGRAPHS = {"p", "li", "dt", "dd", "td", "th", "summary", "label", "figcaption"}
PARAGRAPHS |= {f"h{level}" for level in range(1, 7)}
NO_PROSE = {"code", "pre", "svg", "style", "script", "kbd", "mjx-container", "nav", "button"}


def prepare(pages: Path, site: Path) -> None:
    shutil.rmtree(site, ignore_errors=True)
    shutil.copytree(pages, site / "docs", copy_function=shutil.copyfile)
    files = {name: text.encode() for name, text in GENERATORS[pages.name][0].items()}
    for page in pages.rglob("*.md*"):
        for snippet, image in IMPORTED.findall(page.read_text("utf-8")):
            folder = page.parent.relative_to(pages) if image.startswith(".") else ""
            is_static = image.startswith("/") and pages.name == "docusaurus"
            name = f"{'static' if is_static else 'docs'}/{folder}/{snippet or image}"
            files[name] = SNIPPET if snippet else PIXEL
    for name, content in files.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(content)


def run(command: str, site: Path) -> Counter[str]:
    """The lines of its warnings, less their places."""
    done = subprocess.run(
        command.split(), cwd=site, env=os.environ | QUIET, capture_output=True, text=True
    )
    output = (done.stdout + done.stderr).replace(str(site), "")
    if done.returncode:
        sys.exit(f"{site} does not build:\n{output}")
    lines = re.findall(r"(?im)^.*(?:warn|error|broken|\(!\)|-> linking).*", output)
    return Counter(re.sub(r":<translated>|:?\d+", "", line) for line in lines)


def translate(site: Path, stream: Stream, language: str) -> int:
    """In place. Returns how many places were reported as skipped."""
    if (site / "docs/conf.py").exists():
        run("sphinx-build -q -b gettext docs docs/locales/xx/LC_MESSAGES", site)
    skipped = 0
    for page in [*site.rglob("*.md"), *site.rglob("*.mdx"), *site.rglob("*.pot")]:
        document = parse(page.read_text("utf-8"), format_of(page.name, None, None), page.name)
        driver = Driver(document, page.name, "en", language)
        driver.write(stream(driver.messages()), out := io.StringIO())
        text, skipped = out.getvalue(), skipped + len([*document.skipped()])
        if page.suffix == ".pot":  # Sphinx would pass over the drafts.
            page, text = page.with_suffix(".po"), re.sub(r"(?m)^#, fuzzy(?:\n|(,))", r"#\1\n", text)
        page.write_text(text, "utf-8")
    return skipped


def read(site: Path) -> dict[str, html.HtmlElement]:
    built, parser = site / "built", html.HTMLParser(encoding="utf-8")
    return {
        f"/{page.relative_to(built)}": html.parse(page, parser).getroot()
        for page in sorted(built.rglob("*.html"))
        if page.stem not in ("404", "genindex", "search")
    }


def content(page: html.HtmlElement) -> Iterator[html.HtmlElement]:
    for root in page.xpath(CONTENT)[:1]:
        yield from root.iter("*")


def elements(page: html.HtmlElement) -> Counter[tuple[str | None, ...]]:
    """Each with its parent block, and with all that translation must not change."""
    return Counter(
        (
            element.tag,
            *map(element.get, ("class", "href", "src")),
            element.text_content() if element.tag == "pre" else None,
            next((up.tag for up in element.iterancestors() if up.tag in PARAGRAPHS), None),
        )
        for element in content(page)
        if element.tag != "a" or element.get("href")  # Not an old anchor.
    )


def words(element: html.HtmlElement) -> str:
    """Less those of code, and of the paragraphs inside it."""
    parts = [element.text or ""]
    for child in element:
        is_own = isinstance(child.tag, str) and child.tag not in PARAGRAPHS | NO_PROSE
        parts += [words(child) if is_own else "", child.tail or ""]
    return " ".join(re.findall(r"[^\W\d_]+", "".join(parts)))


def paragraphs(page: html.HtmlElement) -> list[str]:
    return [
        words(element)
        for element in content(page)
        if element.tag in PARAGRAPHS
        and not any(up.tag in NO_PROSE for up in element.iterancestors())
    ]


def anchors(pages: dict[str, html.HtmlElement]) -> set[tuple[str, str]]:
    return {(name, each) for name, page in pages.items() for each in page.xpath("//*/@id")}


def dead_links(pages: dict[str, html.HtmlElement]) -> set[tuple[str, str]]:
    links = set()
    for name, page in pages.items():
        for link in (urlsplit(urljoin(name, href)) for href in page.xpath("//a/@href")):
            path = (
                link.path if link.path.endswith(".html") else f"{link.path.rstrip('/')}/index.html"
            )
            if link.fragment and not link.netloc:
                links.add((path, unquote(link.fragment)))
    return links - anchors(pages)


def compare(source: Path, translated: Path) -> Iterator[str]:
    old, new = read(source), read(translated)
    same = [name for name in old if elements(old[name]) == elements(new[name])]
    yield f"{len(same)} of {len(old)} pages have the same elements"
    for name in old.keys() - same:
        before, after = elements(old[name]), elements(new[name])
        print(
            f"{name} lost {dict(before - after)} and gained {dict(after - before)}", file=sys.stderr
        )
    headings = {
        (name, each.get("id"))
        for name, page in old.items()
        for each in content(page)
        if each.get("id") and re.fullmatch(r"h\d|section", each.tag)
    }
    lost, dead = headings - anchors(new), dead_links(new) - dead_links(old)
    yield f"{len(headings) - len(lost)} of {len(headings)} anchors of headings kept {[*lost] or ''}"
    yield f"{len(dead)} new dead anchors {[*dead] or ''}"
    pairs = [
        pair
        for name in old
        for pair in zip(paragraphs(old[name]), paragraphs(new[name]), strict=False)
    ]
    # One word may be a name, or a title that the generator wrote.
    prose = [(before, after) for before, after in pairs if " " in before]
    left = [before for before, after in prose if before == after]
    yield f"{len(prose) - len(left)} of {len(prose)} paragraphs translated"
    print(f"Untranslated: {left}", file=sys.stderr)


def main(pages: str, work: str, model: str, language: str, *generators: str) -> None:
    stream = rewriting(REWRITES["Chinese"])
    if model != "none":
        from hf_penalty_beam import Translator

        stream = Translator.from_pretrained(model, target_lang=language).stream
    for generator in generators or GENERATORS:
        source, translated = (Path(work, generator, name).resolve() for name in ("en", language))
        for site in (source, translated):
            prepare(Path(pages, generator), site)
        skipped = translate(translated, stream, language)
        before, after = (run(GENERATORS[generator][1], site) for site in (source, translated))
        print(f"{generator}: {(after - before).total()} new warnings {[*(after - before)] or ''}")
        for line in (*compare(source, translated), f"{skipped} places reported as skipped"):
            print(f"  {line}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
