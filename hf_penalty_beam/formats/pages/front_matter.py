"""The YAML, TOML or JSON at the top of a page, of which some values are shown to readers."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import yaml

from ...utils.errors import PenaltyBeamError
from ...utils.limits import MAX_NESTING
from ..keyed.yaml_scalars import serialize_scalar
from .passages import PlainPassage, Prose, Untranslated
from .pieces import has_words, is_sentence

_LINE_END = r"[ \t]*+(?:\r\n?|\n)"
# If no key follows the first `---`, it is a horizontal rule and not front matter.
_FRONT_MATTER = re.compile(
    rf"""(?:---{_LINE_END}(?=(?:[ \t]*+(?:\#[^\r\n]*+)?{_LINE_END})*+(?:\{{|["']?[\w$@][^\r\n:]*:\s))
        (?P<yaml>.*?)(?<=[\r\n])(?:---|\.\.\.)
    | \+\+\+{_LINE_END}(?P<toml>.*?)(?<=[\r\n])\+\+\+
    | (?P<json>\{{{_LINE_END}\s*+".*?(?<=[\r\n])\}}))(?={_LINE_END}|[ \t]*+\Z)""",
    re.S | re.X,
)
_VISIBLE_KEY = re.compile(
    r"(?:\w+[._:-]|link|menu|nav|page|seo|short|sub|meta|image)?"
    r"(?:title|description|summary|excerpt|abstract|lead|intro|tagline|headline|heading|caption|alt)"
    r"|(?:sidebar|pagination)_label",
    re.I,
)
# `label` counts only when nested, since a top-level one may be an id. `parent` is translated
# because the Just the Docs theme matches it against the parent page's title.
_VISIBLE_NESTED_KEYS = ("text", "label", "details", "linkText")
_VISIBLE_TOP_KEYS = ("parent", "grand_parent")
_TOML = re.compile(
    r"""(?:(?<![\w.-])(?P<key>[\w.-]++)[ \t]*+=[ \t]*+)?
    (?P<string>"{3}(?:[^\\]|\\.)*?"{3,5}|'{3}.*?'{3,5}|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+') | \#[^\r\n]*+""",
    re.S | re.X,
)
_ANCHORS_AND_TAGS = re.compile(r"(?:[&!]\S*+\s++)*+")


def read_front_matter(text: str, name: str) -> tuple[int, list[Prose]]:
    """Where the front matter ends, and the prose in it."""
    if not (match := _FRONT_MATTER.match(text)):
        return 0, []
    start, end = match.span(match.lastgroup or 0)
    if match["toml"] is not None:
        return match.end(), list(_toml_prose(text, start, end))
    try:
        return match.end(), list(_yaml_prose(text, start, end, name))
    except yaml.YAMLError:
        return match.end(), [Untranslated(start, "The front matter is not valid YAML.")]


def _prose(key: str, is_top: bool, text: str, span: tuple[int, int], style: str) -> Iterator[Prose]:
    """A value to translate and to quote as `style` is, or a note that it is left as it is."""
    visible_keys = _VISIBLE_TOP_KEYS if is_top else _VISIBLE_NESTED_KEYS
    if _VISIBLE_KEY.fullmatch(key) or key in visible_keys:
        if has_words(text):
            serialize = partial(serialize_scalar, old=style)
            yield PlainPassage(*span, text, f"front matter {key}", serialize)
    elif is_sentence(text):
        reason = f"The front matter's `{key}` is not known to be text for readers."
        yield Untranslated(span[0], reason)


def _toml_prose(text: str, start: int, end: int) -> Iterator[Prose]:
    for match in _TOML.finditer(text, start, end):
        if key := match["key"]:
            with suppress(tomllib.TOMLDecodeError):
                value = tomllib.loads(f"key = {match['string']}")["key"]
                # TOML has the same escapes as YAML's double quotes.
                yield from _prose(key, False, value, match.span("string"), style='"')


def _yaml_prose(text: str, start: int, end: int, name: str) -> Iterator[Prose]:
    for key, depth, scalar in _scalars(text[start:end], name):
        first, last = start + scalar.start_mark.index, start + scalar.end_mark.index
        first = found.end() if (found := _ANCHORS_AND_TAGS.match(text, first, last)) else first
        old = text[first:last].rstrip()
        if scalar.style or old.lower() not in ("true", "false", "null", "yes", "no", "on", "off"):
            yield from _prose(key, depth == 1, scalar.value, (first, first + len(old)), style=old)


def _scalars(source: str, name: str) -> Iterator[tuple[str, int, yaml.ScalarEvent]]:
    """The values of mappings, with their keys and depths. No alias is followed."""
    stack: list[tuple[yaml.CollectionStartEvent, list[yaml.Event]]] = []
    for event in yaml.parse(source, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            stack.pop()
        elif stack and isinstance(stack[-1][0], yaml.MappingStartEvent):
            children = stack[-1][1]
            children.append(event)
            key = children[-2] if len(children) % 2 == 0 else None
            if isinstance(key, yaml.ScalarEvent) and isinstance(event, yaml.ScalarEvent):
                yield key.value, len(stack), event
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append((event, []))
            if len(stack) > MAX_NESTING:
                raise PenaltyBeamError(f"{name} nests its front matter over {MAX_NESTING} deep.")
