"""A JSON file of messages: i18next, ARB, Chrome's messages.json, and their like."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from ...text.message import Message
from ...utils.languages import language_tag
from ..plurals import CATEGORIES
from .detection import check_holds_messages, message_field
from .file import KeyedFile
from .json_tree import read_json
from .tree import Node


class JsonFile(KeyedFile):
    """String values are translated. Keys, metadata and the layout stay as they are."""

    count_pattern = re.compile(r"\{\{-?\s*count\s*(?:,[^{}]*)?\}\}|%?\{count\}")
    field: str | None  # Where a message is an object, the field that has its text.
    is_arb: bool

    def read(self) -> Node:
        value, root = read_json(self)
        self._entries = keys = value if isinstance(value, dict) else {}
        if not self.source or root.children is None:
            check_holds_messages(value, self.name)
        if self.source:
            self.field, self.is_arb = self.source.field, self.source.is_arb
        else:
            self.field = message_field(value, self.name)
            self.is_arb = PurePath(self.name).suffix.lower() == ".arb" or "@@locale" in keys
        locale_key = "locale" if keys.keys() == {"locale", "translations"} else "@@locale"
        root.children = [self._top_level_entry(child, locale_key) for child in root.children or ()]
        return root

    def _top_level_entry(self, node: Node, locale_key: str) -> Node:
        """Classify a top-level entry: the locale, metadata, or an object that wraps one message."""
        is_group = node.children is not None
        is_metadata = node.name[:1] == "@" and (self.is_arb or is_group or node.name[:2] == "@@")
        if node.name == locale_key and node.text is not None:
            self.language, self.locale_range, node.role = node.text, node.value, "constant"
        elif node.name == "$schema" or is_metadata:
            return Node(node.name, node.start, node.end, node.value, role="local")
        elif self.field and is_group:
            fields = {child.name: child for child in node.children or ()}
            node = node.as_leaf(fields.get(self.field) or Node("", 0, 0, node.value))
            node.replace_whole = "placeholders" in fields or node.text is None
        return node

    def serialize(self, message: Message, old: str) -> str:
        return json.dumps(message.text, ensure_ascii=False)

    def flags(self, node: Node) -> Sequence[str]:
        return ("chrome",) if self.field == "message" else ()

    def comment(self, leaf: Node) -> str:
        entry = self._entries.get(leaf.name if self.field else f"@{leaf.name}")
        described = entry.get("description") if isinstance(entry, dict) else None
        return described if isinstance(described, str) else super().comment(leaf)

    def plurals(self, group: Node) -> Iterator[dict[str, Node]]:
        """i18next's keys end in their category, as `file_one` does."""
        yield from super().plurals(group)
        stems: dict[str, dict[str, Node]] = defaultdict(dict)
        for child in () if self.field or self.is_arb else group.children or ():
            stem, _, category = child.name.rpartition("_")
            if stem and category in CATEGORIES:
                stems[stem][category] = child
        for forms in stems.values():
            other = forms.get("other")
            if other and ("one" in forms or self.count_pattern.search(other.text or "")):
                yield forms

    def serialize_locale(self, language: str) -> str:
        # Flutter wants `zh` before it takes `zh_Hans`, and underscores.
        tag = (language_tag(language) or "").replace("zh-Hans", "zh")
        code = self.locale_in_name(language) or tag
        return json.dumps(code.replace("-", "_") if self.is_arb else code)
