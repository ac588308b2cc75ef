"""Detect from a page's syntax which site generator it is written for."""

import re
from typing import Literal

# `site` is for an unknown generator, as its front matter or attributes show. `pandoc` is for
# Quarto and R Markdown. `plain` shows no generator, and may be for GitHub.
Dialect = Literal[
    "pandoc", "myst", "docusaurus", "mdx", "mkdocs", "vitepress", "hugo", "jekyll", "site", "plain"
]
WITH_JSX: tuple[Dialect, ...] = ("docusaurus", "mdx")

# The first dialect whose pattern matches wins.
_DIALECT_PATTERNS: dict[Dialect, str] = {
    "pandoc": r"^`{3,}+\{(?:r|python|julia|ojs)[\ ,}] | ^:{3,}+\ ?\{[.\#]",
    "myst": r"^[\ >]*+[`~:]{3,}+\{\w[\w:-]*+\} | ^\([\w.:-]++\)=$ | \{(?:ref|doc|term)\} | (?:\A|\n\n)%\ ",
    "docusaurus": r"""^sidebar_(?:position|label):
        | ^import\s[^\n]*["']@(?:theme|site|docusaurus)/ | \\\{\#[^\s{}]++\}$""",
    "mdx": r"""^import\s(?:[\w*,\ ]*+(?:\{[^{}]*+\}\ *+from\ *+)?)(["'])[^"'\n]++\1\ *+(?:;|$)
        | ^export\ (?:(?:const|let|var)\ \w++\ *+=|(?:default\ |async\ )*+function\b[\w\ ]*+\(
            |default\ (?:\w++;?$|\w*+[({\[])|\{|\*\ )
        | (?<!\{)\{/\* | <[A-Z][\w.]*+\s[^<>{}]*+(?:(?<=\w=)\{(?![{%]\s*[\w.$]++\s*[|}])|\{\.\.\.)""",
    "mkdocs": r"""^[\ \t]*+(?:!!!\ ?\w|\?\?\?\+?\ [\w"]|===[!+]*+\ "|///\ ?\w|--8<--|\[TOC\]|:::\ \w++\.)
        | :(?:material|fontawesome|octicons|simple)-[\w-]++: | ^icon:\ (?:material|fontawesome|octicons)/
        | <\w++\s[^<>]*?(?<=\s)markdown(?!="?[01])\b | \{\ ?\.(?:md-|annotate) | ^hide:$
        | <!--\ md: | ^\ *+`{3,}+\ (?:\{|\w++\ (?:title|hl_lines|linenums)=)""",
    "vitepress": r"""^[\ \t]*+(?::{3,}+\ (?:tip|info|warning|danger|details|code-group|raw|v-pre)\b|<<<\ )
        | ^<script\ setup | \[\[toc\]\] | <Badge\s | <!--@include | ^(?:outline|hero|titleTemplate):
        | ^`{3,}+(?:vue\b|\w++(?:\ \[|:line-numbers)) | \.vitepress/""",
    "hugo": r"\{\{[<%] | ^\+\+\+$ | \A---\n(?:.++\n)*?(?:weight|linkTitle|draft):",
    "jekyll": r"""\{%-?\s*(?:include|highlight|link|post_url) | \{\{\s*site\. | \{:\ ?[.\#]
        | \A---\n(?:.++\n)*?(?:layout|permalink|nav_order):""",
    "site": r"\A(?:---\n(?:[\w-]++:|---)|\{\n) | ^:::+\ ?\w | \{:?\ ?[.\#][\w-]++[^{}\n]*+(?<!\#)\}",
}
_CODE = re.compile(
    r"^(?P<opening>[ \t>]*+(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+)[^\n]*+).*?(?:^[ \t>]*+(?P=fence)[`~]*+ *$|\Z)"
    r"|(?<!`)(?P<ticks>`{1,2})[^`\n]++(?P=ticks)",
    re.M | re.S,
)


def dialect_of(text: str, named: Dialect | None = None) -> Dialect:
    """The dialect of `text`, which must have Unix line ends. The content of code is ignored.

    `named` is the dialect that the file's suffix shows.
    """
    prose_pieces = _CODE.sub(lambda code: code["opening"] or "", text)
    for dialect in WITH_JSX if named == "mdx" else _DIALECT_PATTERNS:
        if dialect == named or re.search(_DIALECT_PATTERNS[dialect], prose_pieces, re.M | re.X):
            return dialect
    return "plain"
