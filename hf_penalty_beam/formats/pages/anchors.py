"""Give a translated heading the anchor that its generator made of the old text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

import regex

from .dialects import WITH_JSX, Dialect
from .pieces import Piece


def _github(text: str) -> str:
    """Docusaurus, Hugo and Jekyll follow it."""
    return regex.sub(r"[^\p{L}\p{M}\p{N}_ -]", "", text.lower()).replace(" ", "-")


def _mkdocs(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", plain).strip().lower())


def _vitepress(text: str) -> str:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    slug = re.sub(r"[\s!-/:-@\[-`{-~“”‘’]+", "-", plain).strip("-").lower()
    return re.sub("^(?=[0-9])", "_", slug)


class _Rule(NamedTuple):
    slug: Callable[[str], str]
    separator: str  # Before the number of a repeated heading.
    dialects: tuple[Dialect, ...]


_RULES = (
    _Rule(_github, "-", ("docusaurus", "mdx", "templates")),
    _Rule(_mkdocs, "_", ("mkdocs",)),
    _Rule(_vitepress, "-", ("vitepress",)),
)
_ID = re.compile(r"""[{:* ]#([^\s{}*]++)|\sid=["']?([^\s"'{}]++)""")
_FRAGMENT = re.compile(r"""(?:\]\(|\]: *|href=["'])#([^\s"')]++)""")
_AT_END = regex.compile(r'(?r)(?:<a id="[^"<>]*+"></a>)*+(?: ?\\?\{[^{}#]*+#[^{}#]*+\})?')


def anchor_of(heading: str) -> str:
    """The anchors at its end, as they are written."""
    return _AT_END.match(heading)[0]


class Anchors:
    """Of one page. It is to be shown every heading, in order."""

    def __init__(self, text: str, dialect: Dialect) -> None:
        self._dialect = dialect
        self._linked = {unquote(fragment) for fragment in _FRAGMENT.findall(text)}
        self._counts = {rule: Counter[str]() for rule in _RULES}
        # In MDX a bare brace begins a program. Docusaurus has always read `\{#id}`, and has read
        # the comment since 3.10. Other generators show nothing for a comment.
        self._form = "{{#{}}}"
        if dialect == "mkdocs":
            self._form = "{{ #{} }}"  # To its macros plugin, `{#` begins a comment.
        if dialect in WITH_JSX:
            uses_comments = dialect == "mdx" or "{/* #" in text
            self._form = "{{/* #{} */}}" if uses_comments else "\\{{#{}}}"

    def keeper(self, text: str, pieces: Sequence[Piece], tag: str) -> Callable[[str], str]:
        """A function that adds this heading's anchors to its translation."""
        has_list = pieces[-1].name == "attributes"
        if has_list and _ID.search(text, pieces[-1].start):
            return str
        present = {a.value for p in pieces for n, a in p.attributes.items() if n in ("id", "name")}
        slugs = [slug for slug in self._slugs(text, pieces) if slug not in present]
        # Docusaurus gives a title no anchor, and would show ours in its sidebar.
        if not slugs or (tag == "h1" and self._dialect in WITH_JSX):
            return str
        own = slugs.pop(0) if self._can_name(slugs[0]) else ""
        elements = "".join(f'<a id="{slug}"></a>' for slug in slugs)

        def keep(heading: str) -> str:
            if not has_list:
                return heading + elements + (f" {self._form.format(own)}" if own else "")
            words, _, attributes = heading.rpartition("{")
            added = f"{attributes[:-1].rstrip()} #{own} }}" if own else attributes
            return f"{words.rstrip()}{elements} {{{added}"

        return keep

    def _slugs(self, text: str, pieces: Sequence[Piece]) -> list[str]:
        """Where the generator is unknown and no link tells, each that it might have made."""
        made = {rule: self._slug(rule, text, pieces) for rule in _RULES}
        known = [slug for rule, slug in made.items() if self._dialect in rule.dialects]
        linked = [slug for slug in made.values() if slug in self._linked]
        return [slug for slug in dict.fromkeys(linked + known or made.values()) if slug]

    def _slug(self, rule: _Rule, text: str, pieces: Sequence[Piece]) -> str:
        words = "".join(_shown(text, piece, icons=rule.slug is _github) for piece in pieces)
        slug, counts = rule.slug(words), self._counts[rule]
        if not slug and self._dialect not in rule.dialects:
            return ""
        # MkDocs numbers even the first heading of which nothing is left.
        number = counts[slug] + (not slug and rule.slug is _mkdocs)
        counts[slug] += 1
        return f"{slug}{rule.separator}{number}" if number else slug

    def _can_name(self, slug: str) -> bool:
        """Whether the heading itself can take it. If not, an empty element does."""
        if "*" in self._form:
            return True
        # GitHub has no such syntax, Jekyll wants a letter first, and a last `_` would end emphasis.
        if self._dialect in ("site", "templates") and not re.fullmatch(r"[a-z][\w-]*", slug, re.A):
            return False
        return self._dialect != "plain" and not re.search(r"_(?![^\W_])", slug)


def _shown(text: str, piece: Piece, icons: bool) -> str:
    if piece.kind in ("text", "space"):
        return piece.reading
    return text[piece.start : piece.end] if icons and piece.name == "icon" else piece.shown
