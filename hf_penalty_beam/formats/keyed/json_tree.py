"""Parse JSON into a tree of entries with offsets, which Python's parser does not give."""

import json
import re
from typing import Any

from ...utils.limits import MAX_NESTING
from .file import KeyedFile
from .tree import Node, string_leaf

# Chrome allows comments. An unclosed string is a token too, or scanning would take quadratic time.
_TOKEN = re.compile(
    r'"(?:[^"\\]++|\\.)*+"?|//[^\r\n]*|/\*.*?(?:\*/|\Z)|[\[\]{},]|[\w.+-]++', re.DOTALL
)
_DEPTH_CHANGES = {"[": 1, "{": 1, "]": -1, "}": -1}


def read_json(file: KeyedFile) -> tuple[Any, Node]:
    """Return the parsed value and the tree of entries."""
    depth = 0

    def without_comment(token: re.Match[str]) -> str:
        nonlocal depth
        depth += _DEPTH_CHANGES.get(token[0], 0)
        if depth > MAX_NESTING:
            raise file.error(token.start(), f"nested more than {MAX_NESTING} deep")
        return re.sub(".", " ", token[0]) if token[0][0] == "/" else token[0]

    uncommented = _TOKEN.sub(without_comment, file.text)
    try:
        value = json.loads(uncommented, parse_int=float)
    except json.JSONDecodeError as error:
        raise file.error(error.pos, f"not valid JSON ({error.msg})") from error
    root = _build_tree(uncommented)
    root.start, root.end = 0, len(uncommented)
    return value, root


def _build_tree(text: str) -> Node:
    top: list[Node] = []
    groups = [Node("", 0, 0, (0, 0), children=top, is_list=True)]
    key: re.Match[str] | None = None
    for token in _TOKEN.finditer(text):
        group, (start, end) = groups[-1], token.span()
        assert group.children is not None
        if token[0] in "]}":
            groups.pop().end = end
        elif token[0] == ",":
            group.children[-1].end = start
        elif not (key or group.is_list):
            key = token
        else:
            name = _parse_string(key[0]) if key else str(len(group.children))
            node = Node(name, key.start() if key else start, end, (start, end))
            if token[0] in "[{":
                node.value, node.children, node.separator = (end, end), [], ","
                node.is_list = token[0] == "["
                groups.append(node)
            elif token[0][0] == '"':
                node = string_leaf(name, node.start, end, node.value, _parse_string(token[0]))
            group.children.append(node)
            key = None
    return top[0]


def _parse_string(token: str) -> str:
    return json.loads(token) if "\\" in token else token[1:-1]
