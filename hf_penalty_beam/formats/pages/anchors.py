"""Keep links to a heading working: give its translation the anchor that the source heading had."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

import regex

from .dialects import WITH_JSX, Dialect
from .pieces import Piece


def _github_slug(text: str) -> str:
    """GitHub's slug, which Docusaurus, Hugo and Jekyll use too."""
    return regex.sub(r"[^\p{L}\p{M}\p{N}_ -]", "", text.lower()).replace(" ", "-")


def _mkdocs_slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", plain).strip().lower())


def _vitepress_slug(text: str) -> str:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    slug = re.sub(r"[\s!-/:-@\[-`{-~“”‘’]+", "-", plain).strip("-").lower()
    return re.sub("^(?=[0-9])", "_", slug)


def _pandoc_slug(text: str) -> str:
    words = regex.sub(r"[^\p{L}\p{N}\s_.-]", "", text.lower()).split()
    return regex.sub(r"^\P{L}+", "", "-".join(words))


class _SlugRule(NamedTuple):
    """How some site generators turn a heading into an anchor."""

    slug: Callable[[str], str]
    separator: str  # Before the number of a repeated heading.
    dialects: tuple[Dialect, ...]


_SLUG_RULES = (
    _SlugRule(_github_slug, "-", ("docusaurus", "mdx", "hugo", "jekyll", "myst")),
    _SlugRule(_mkdocs_slug, "_", ("mkdocs",)),
    _SlugRule(_vitepress_slug, "-", ("vitepress",)),
)
_PANDOC_RULE = _SlugRule(_pandoc_slug, "-", ("pandoc",))
_ID = re.compile(r"""[{:* ]#([^\s{}*]++)|\sid=["']?([^\s"'{}]++)""")
_FRAGMENT = re.compile(r"""(?:\]\(|\]: *|href=["'])#([^\s"')]++)""")
_TRAILING_ANCHORS = regex.compile(r'(?r)(?:<a id="[^"<>]*+"></a>)*+(?: ?\\?\{[^{}#]*+#[^{}#]*+\})?')


def trailing_anchors(heading: str) -> str:
    """The anchor markup at the end of `heading`, exactly as written."""
    return _TRAILING_ANCHORS.match(heading)[0]


class HeadingAnchors:
    """The anchors of one page. It must see every heading in order, since repeats are numbered."""

    def __init__(self, text: str, dialect: Dialect) -> None:
        self._dialect = dialect
        self._linked = {unquote(fragment) for fragment in _FRAGMENT.findall(text)}
        rules = [_PANDOC_RULE] if dialect == "pandoc" else _SLUG_RULES
        self._counts = {rule: Counter[str]() for rule in rules}
        # In MDX a bare brace starts an expression. Docusaurus reads `\{#id}` in every release, and
        # the comment form since 3.10. Other generators render nothing for a comment.
        self._id_syntax = "{{#{}}}"
        if dialect == "mkdocs":
            self._id_syntax = "{{ #{} }}"  # For MkDocs' macros plugin, `{#` starts a comment.
        if dialect in WITH_JSX:
            uses_comments = dialect == "mdx" or "{/* #" in text
            self._id_syntax = "{{/* #{} */}}" if uses_comments else "\\{{#{}}}"

    def anchor_adder(self, text: str, pieces: Sequence[Piece], tag: str) -> Callable[[str], str]:
        """Return a function that adds this heading's anchors to its translation."""
        has_attribute_list = pieces[-1].name == "attributes"
        if has_attribute_list and _ID.search(text, pieces[-1].start):
            return lambda heading: heading
        present = {a.value for p in pieces for n, a in p.attributes.items() if n in ("id", "name")}
        slugs = [slug for slug in self._slugs(text, pieces) if slug not in present]
        # Docusaurus gives an h1 no anchor, and would show an added one in its sidebar.
        if not slugs or (tag == "h1" and self._dialect in WITH_JSX):
            return lambda heading: heading
        heading_id = slugs.pop(0) if self._can_be_heading_id(slugs[0]) else ""
        elements = "".join(f'<a id="{slug}"></a>' for slug in slugs)

        def add_anchors(heading: str) -> str:
            if not has_attribute_list:
                id_markup = f" {self._id_syntax.format(heading_id)}" if heading_id else ""
                return heading + elements + id_markup
            words, _, attributes = heading.rpartition("{")
            added = re.sub(r"(?<! )(?= *\}$)", f" #{heading_id}" if heading_id else "", attributes)
            return f"{words.rstrip()}{elements} {{{added}"

        return add_anchors

    def _slugs(self, text: str, pieces: Sequence[Piece]) -> list[str]:
        """The slugs of the page's generator and those that the page links to, or else all possible ones."""
        by_rule = {rule: self._slug(rule, text, pieces) for rule in self._counts}
        known = [slug for rule, slug in by_rule.items() if self._dialect in rule.dialects]
        linked = [slug for slug in by_rule.values() if slug in self._linked]
        return [slug for slug in dict.fromkeys(linked + known or by_rule.values()) if slug]

    def _slug(self, rule: _SlugRule, text: str, pieces: Sequence[Piece]) -> str:
        icons = rule.slug is _github_slug
        words = "".join(_visible_text(text, piece, icons) for piece in pieces)
        words = words.rstrip() if pieces[-1].name == "attributes" else words
        slug, counts = rule.slug(words), self._counts[rule]
        if not slug and self._dialect not in rule.dialects:
            return ""
        # MkDocs numbers an empty slug even the first time.
        number = counts[slug] + (1 if not slug and rule.slug is _mkdocs_slug else 0)
        counts[slug] += 1
        return f"{slug}{rule.separator}{number}" if number else slug

    def _can_be_heading_id(self, slug: str) -> bool:
        """Whether `slug` can be written as the heading's own id. If not, it needs an `<a id>`."""
        if "*" in self._id_syntax or self._dialect in ("hugo", "pandoc"):  # These take any slug.
            return True
        # Jekyll needs a letter first, GitHub and MyST have no id syntax, and a trailing `_` ends emphasis.
        if self._dialect == "jekyll" and not re.fullmatch(r"[a-z][\w-]*", slug, re.A):
            return False
        return self._dialect not in ("plain", "myst") and not re.search(r"_(?![^\W_])", slug)


def _visible_text(text: str, piece: Piece, icons: bool) -> str:
    if piece.kind in ("text", "space"):
        return piece.parsed_text
    return text[piece.start : piece.end] if icons and piece.name == "icon" else piece.visible_text
