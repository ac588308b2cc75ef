"""Messages in YAML: under a language key, as in Rails, or at the top level, as in Symfony."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml
from babel import localedata

from ...text.message import Message
from ...utils.errors import PenaltyBeamError
from ...utils.languages import cldr_locale, language_tag, parse_variety
from ...utils.limits import MAX_NESTING
from .comments import YAML_COMMENT
from .detection import check_holds_messages
from .file import KeyedFile, join_surrogates
from .tree import Node, string_leaf
from .yaml_scalars import serialize_scalar

MAX_CHARACTERS = 4 << 20  # The parser takes seconds for each MiB.
MAX_VALUES = 1_000_000  # Counted with aliases expanded, as the app will expand them.
_BEFORE_ITEM = re.compile(r"(?:\s++|#[^\r\n]*+)*+")
_COMMA = re.compile(r"(?:\s++|#[^\r\n]*+)*+(?=,)")
_COMMENT_AFTER = re.compile(r"[ \t]++#[^\r\n]*+")
_PROPERTIES = re.compile(r"(?:[&!]\S*+(?:\s++|#[^\r\n]*+)*+)*+")  # An anchor and a tag.
_LOCALE = re.compile(r"[a-z]{2,3}(?:[-_][A-Za-z\d]{2,4}){0,2}")
# Ruby reads `[:year]`, and PyYAML does not. A noncharacter stands in for such a colon.
_SYMBOL_COLON, _MASK = re.compile(r"(?<=[\s\[,{]):(?=\w)"), "\ufdd0"
_SYMBOL = re.compile(r""":(?:[\w.]++|["'].*)""")
_CALENDAR_NAMES = re.compile(r"(?:^|\.)date\.(abbr_)?(day|month)_names$")
_STRING = "tag:yaml.org,2002:str"


class YamlFile(KeyedFile):
    comment_pattern = YAML_COMMENT
    count_pattern = re.compile(r"%\{count\}|%<count>[\d.]*[a-z]|%count%|\{\{ ?\.Count ?\}\}")
    # Rails asks for `one` in any language, unless the app has loaded other rules.
    always_used = ("zero", "one")

    def read(self) -> Node:
        if len(self.text) > MAX_CHARACTERS:
            raise PenaltyBeamError(
                f"{self.name} is larger than {MAX_CHARACTERS >> 20} MiB, the limit for YAML. Split it."
            )
        try:
            root = _TreeBuilder(self).document()
        except yaml.MarkedYAMLError as error:
            pos = error.problem_mark.index if error.problem_mark else 0
            raise self.error(pos, f"not valid YAML ({error.problem})") from error
        except yaml.reader.ReaderError as error:
            raise self.error(error.pos, "not valid YAML (a control character)") from error
        if root.children is None and not root.text:
            root.children = []  # Only comments.
        if root.children is None or root.is_list:
            raise PenaltyBeamError(f"{self.name} has no keys, so it is no file of messages.")
        root = self._messages_root(root)
        if not self.source:
            check_holds_messages(_plain_value(root), self.name, has_locale=bool(self.locale_range))
        root.start, root.end = 0, len(self.text)
        return root

    def _messages_root(self, root: Node) -> Node:
        """Return the group under the top-level language key, or the root if there is no such key."""
        top_entries = root.children or []
        if self.source and not self.source.locale_range:
            return root
        is_by_language = all(not top.text and self._is_locale(top.name) for top in top_entries)
        if self.source and not is_by_language:
            raise PenaltyBeamError(f"{self.name} does not have one language as its only top key.")
        if not (top_entries and is_by_language):
            return root
        if len(top_entries) > 1:
            several = f"several languages ({', '.join(top.name for top in top_entries)})"
            raise PenaltyBeamError(f"{self.name} holds {several}. Give each a file.")
        top = top_entries[0]
        quotes = 2 if self.text[top.start] in "'\"" else 0
        self.language, self.locale_range = top.name, (top.start, top.start + len(top.name) + quotes)
        top.children = top.children or []
        return top

    def _is_locale(self, name: str) -> bool:
        """`app` and `new` are language codes too, so a three-letter key must match the file name."""
        found = parse_variety(name) if _LOCALE.fullmatch(name) else None
        if not found or not localedata.exists(found.language.code):
            return False
        return len(name) != 3 or bool(self.source or self.locale_in_name(name))

    def serialize(self, message: Message, old: str) -> str:
        return serialize_scalar(message.text, old)

    def flags(self, node: Node) -> Sequence[str]:
        return ("rails",) if "%<" in (node.text or "") else ()

    def standard_translations(self, group: Node, language: str) -> dict[str, str]:
        """Rails' names of days and months are CLDR's. A model takes `Sun` and `May` for words."""
        if not ((found := _CALENDAR_NAMES.search(group.key)) and (locale := cldr_locale(language))):
            return {}
        # Rails' days start on Sunday, and CLDR's on Monday.
        order = (6, *range(6)) if found[2] == "day" else range(1, 13)
        calendar = locale.days if found[2] == "day" else locale.months
        names = [calendar["format"]["abbreviated" if found[1] else "wide"][n] for n in order]
        keys = [leaf.key for leaf in group.leaves() if leaf.role == "message"]
        return dict(zip(keys, names, strict=True)) if len(keys) == len(names) else {}

    def serialize_locale(self, language: str) -> str:
        found, tag = parse_variety(language), language_tag(language) or language
        if found and found.language.code == "zh":
            region = found.region or ("TW" if found.language.script == "Hant" else "CN")
            tag = "zh" if language == "zh" else f"zh-{region}"
        return serialize_scalar(self.locale_in_name(language) or tag, "")


class _TreeBuilder:
    """Builds the tree from parser events, so that no tag is executed and no alias is expanded."""

    def __init__(self, file: YamlFile) -> None:
        self.file, self.text = file, file.text
        masked = _SYMBOL_COLON.sub(_MASK, file.text)
        self.events: Iterator[Any] = yaml.parse(masked, yaml.SafeLoader)
        self.resolver = yaml.resolver.Resolver()
        self.size, self.sizes = 0, dict[str, int]()  # Value counts: in all, and by anchor.

    def document(self) -> Node:
        roots = []
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                roots.append(self._node(event, "", 0, 1))
                if roots[0].children and len(roots) > 1 and roots[-1].text != "":
                    raise self._error(event, "a second document begins. Split the file")
        return roots[0] if roots else Node("", 0, 0, (0, 0))

    def _error(self, event: Any, reason: str) -> PenaltyBeamError:
        return self.file.error(event.start_mark.index, reason)

    def _node(self, event: Any, name: str, start: int, depth: int) -> Node:
        pos, end, size_before = event.start_mark.index, event.end_mark.index, self.size
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.sizes:
                raise self._error(
                    event, f"the alias *{event.anchor} has no anchor that ends before it"
                )
            self.size += self.sizes[event.anchor]
            if self.size > MAX_VALUES:
                raise self._error(event, f"aliases expand to more than {MAX_VALUES:,} values")
            return Node(name, start, end, (pos, end), self.text[pos:end])
        self.size += 1
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event, name, start)
        else:
            node = self._group(event, name, start, depth)
        if event.anchor:
            self.sizes[event.anchor] = self.size - size_before
        return node

    def _scalar(self, event: Any, name: str, start: int) -> Node:
        pos = event.start_mark.index
        end = pos + len(self.text[pos : event.end_mark.index].rstrip(" \t\r\n"))
        pos = _end_of(_PROPERTIES, self.text, pos, end)
        event.value = event.value.replace(_MASK, ":")
        node = string_leaf(name, start, end, (pos, end), join_surrogates(event.value))
        node.replace_whole = pos == end
        tag = event.tag if event.tag != "!" else _STRING
        if not tag and not event.style:
            tag = self.resolver.resolve(yaml.ScalarNode, event.value, (True, False))
            is_word = event.value.lower() in ("yes", "no", "on", "off") and event.value.istitle()
            # `Yes` is a button's label, and `:year` is a symbol of Ruby.
            tag = _STRING if is_word else "symbol" if _SYMBOL.fullmatch(event.value) else tag
        if tag and tag != _STRING:
            node.role, node.text = "constant", None if event.value else ""
        return node

    def _group(self, opening: Any, name: str, start: int, depth: int) -> Node:
        if depth > MAX_NESTING:
            raise self._error(opening, f"nested more than {MAX_NESTING} deep")
        is_list, is_flow = isinstance(opening, yaml.SequenceStartEvent), bool(opening.flow_style)
        children: list[Node] = []
        pos = opening.end_mark.index
        if is_list and not is_flow and self.text[pos - 1 : pos] == "-":
            pos -= 1  # A list that is not indented opens with its first dash.
        group = Node(name, start, pos, (pos, pos), children=children, is_list=is_list)
        group.separator = "," if is_flow else ""
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            if children and is_flow:
                pos = _end_of(_COMMA, self.text, children[-1].end)
                children[-1].end, pos = pos, pos + 1
            item_start = _end_of(_BEFORE_ITEM, self.text, pos)
            key = str(len(children))
            if not is_list:
                if not isinstance(event, yaml.ScalarEvent):
                    raise self._error(event, "a key is no plain text")
                key, event = event.value.replace(_MASK, ":"), next(self.events)
            children.append(child := self._node(event, key, item_start, depth + 1))
            if not is_flow:
                pos = child.end = _end_of(_COMMENT_AFTER, self.text, child.end)
        group.end = event.end_mark.index if is_flow else pos
        if not is_flow:
            group.value = (_before_comments(self.text, start, children[0].start),) * 2
        return group


def _end_of(pattern: re.Pattern[str], text: str, pos: int, end: int | None = None) -> int:
    found = pattern.match(text, pos, len(text) if end is None else end)
    return found.end() if found else pos


def _before_comments(text: str, start: int, end: int) -> int:
    """Where the trailing whitespace and comment lines of a range begin."""
    lines = text[start:end].splitlines(keepends=True)
    while lines and lines[-1].lstrip()[:1] in ("", "#"):
        lines.pop()
    return start + len("".join(lines).rstrip())


def _plain_value(node: Node) -> Any:
    if node.children is None:
        return 0 if node.text is None else node.text
    if node.is_list:
        return [_plain_value(child) for child in node.children]
    return {child.name: _plain_value(child) for child in node.children}
