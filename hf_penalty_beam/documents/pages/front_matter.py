"""The YAML, TOML or JSON at the top of a page, of which some values are shown to readers."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import yaml

from ...base.errors import PenaltyBeamError
from ...base.limits import MAX_NESTING
from .passages import Unread, Value
from .pieces import has_words
from .unread import is_sentence

_END = r"[ \t]*+(?:\r\n?|\n)"
# Without a key on its first line, this is a rule and a heading.
_FRONT_MATTER = re.compile(
    rf"""(?:---{_END}(?=(?:[ \t]*+(?:\#[^\r\n]*+)?{_END})*+(?:\{{|["']?[\w$@][^\r\n:]*:\s))
        (?P<yaml>.*?)(?<=[\r\n])(?:---|\.\.\.)
    | \+\+\+{_END}(?P<toml>.*?)(?<=[\r\n])\+\+\+
    | (?P<json>\{{{_END}\s*+".*?(?<=[\r\n])\}}))(?={_END}|[ \t]*+\Z)""",
    re.S | re.X,
)
_SHOWN = re.compile(
    r"(?:\w+[._:-]|link|menu|nav|page|seo|short|sub|meta|image)?"
    r"(?:title|description|summary|excerpt|abstract|lead|intro|tagline|headline|heading|caption|alt)"
    r"|(?:sidebar|pagination)_label",
    re.I,
)
# At the top, `label` may be an id. Just the Docs finds a page's parent by its title.
_SHOWN_INSIDE, _SHOWN_AT_TOP = ("text", "label", "details", "linkText"), ("parent", "grand_parent")
_TOML = re.compile(
    r"""(?:(?<![\w.-])(?P<key>[\w.-]++)[ \t]*+=[ \t]*+)?
    (?P<string>"{3}(?:[^\\]|\\.)*?"{3,5}|'{3}.*?'{3,5}|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+') | \#[^\r\n]*+""",
    re.S | re.X,
)
_PROPERTIES = re.compile(r"(?:[&!]\S*+\s++)*+")
_BLOCK_HEADER = re.compile(r"[^\r\n]*+\s*?((?:\r\n?|\n) ++)(?=\S)")
_PLAIN = re.compile(r"[^\W\d_](?:(?!: | #).)*(?<![:\s])")


@dataclass
class FrontMatter:
    end: int = 0
    values: list[Value] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)

    def add(self, key: str, is_top: bool, value: Value) -> None:
        if _SHOWN.fullmatch(key) or key in (_SHOWN_AT_TOP if is_top else _SHOWN_INSIDE):
            self.values += [value] * has_words(value.text)
        elif is_sentence(value.text):
            reason = f"The front matter's `{key}` is not known to be text for readers."
            self.unread.append(Unread(value.start, reason))


def read_front_matter(text: str, name: str) -> FrontMatter:
    if not (match := _FRONT_MATTER.match(text)):
        return FrontMatter()
    front, (start, end) = FrontMatter(match.end()), match.span(match.lastgroup or 0)
    try:
        if match.lastgroup == "toml":
            _read_toml(text, start, end, front)
        else:
            _read_yaml(text, start, end, front, name)
    except yaml.YAMLError:
        return FrontMatter(front.end, [], [Unread(start, "The front matter is not valid YAML.")])
    return front


def _read_toml(text: str, start: int, end: int, front: FrontMatter) -> None:
    for match in _TOML.finditer(text, start, end):
        if key := match["key"]:
            with suppress(tomllib.TOMLDecodeError):
                words = tomllib.loads(f"key = {match['string']}")["key"]
                value = Value(*match.span("string"), words, f"front matter {key}", _double_quoted)
                front.add(key, False, value)


def _read_yaml(text: str, start: int, end: int, front: FrontMatter, name: str) -> None:
    for key, depth, in_flow, scalar in _scalars(text[start:end], name):
        first, last = start + scalar.start_mark.index, start + scalar.end_mark.index
        first = found.end() if (found := _PROPERTIES.match(text, first, last)) else first
        if scalar.style is None and not _is_string(scalar.value):
            continue
        words, spell = scalar.value, _speller(scalar.style, in_flow)
        if scalar.style in ("|", ">") and (header := _BLOCK_HEADER.match(text, first, last)):
            first, last = header.end(), first + len(text[first:last].rstrip())
            words, spell = words.strip(), partial(_in_block, header[1], scalar.style == ">")
        front.add(key, depth == 1, Value(first, last, words, f"front matter {key}", spell))


def _scalars(source: str, name: str) -> Iterator[tuple[str, int, bool, yaml.ScalarEvent]]:
    """The values of mappings, with their keys and depths. No alias is followed."""
    stack: list[tuple[yaml.CollectionStartEvent, list[yaml.Event]]] = []
    for event in yaml.parse(source, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            stack.pop()
        elif stack and isinstance(stack[-1][0], yaml.MappingStartEvent):
            parent, children = stack[-1]
            children.append(event)
            key = children[-2] if len(children) % 2 == 0 else None
            if isinstance(key, yaml.ScalarEvent) and isinstance(event, yaml.ScalarEvent):
                yield key.value, len(stack), bool(parent.flow_style), event
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append((event, []))
            if len(stack) > MAX_NESTING:
                raise PenaltyBeamError(f"{name} nests its front matter over {MAX_NESTING} deep.")


def _is_string(plain: str) -> bool:
    return yaml.resolver.Resolver().resolve(yaml.ScalarNode, plain, (True, False)).endswith(":str")


def _speller(style: str | None, in_flow: bool) -> Callable[[str], str]:
    """In the source's style, if that can hold the translation."""

    def spell(text: str) -> str:
        if style == "'" and text.isprintable():
            return "'" + text.replace("'", "''") + "'"
        is_plain = text.isprintable() and _PLAIN.fullmatch(text) and _is_string(text)
        return text if is_plain and not style and not in_flow else _double_quoted(text)

    return spell


def _double_quoted(text: str) -> str:
    """JSON's escapes are YAML's and TOML's too."""
    quoted = json.dumps(text, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029]", lambda sign: f"\\u{ord(sign[0]):04x}", quoted)


def _in_block(line_start: str, is_folded: bool, text: str) -> str:
    lines = re.sub("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]", " ", text).strip().split("\n")
    return (line_start.rstrip(" ") * is_folded + line_start).join(lines)
