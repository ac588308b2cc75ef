"""JSON as a tree of entries. Python's parser checks it, but gives no positions."""

import json
import re
from typing import Any

from ...utils.limits import MAX_NESTING
from .file import KeyedFile
from .tree import Node, string

# Chrome allows comments. An unclosed string is a token too, or it would be read many times.
_TOKEN = re.compile(
    r'"(?:[^"\\]++|\\.)*+"?|//[^\r\n]*|/\*.*?(?:\*/|\Z)|[\[\]{},]|[\w.+-]++', re.DOTALL
)


def read_json(file: KeyedFile) -> tuple[Any, Node]:
    """Its value, and its tree."""
    depth = 0

    def without_comment(token: re.Match[str]) -> str:
        nonlocal depth
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth > MAX_NESTING:
            raise file.error(token.start(), f"nested more than {MAX_NESTING} deep")
        return re.sub(".", " ", token[0]) if token[0][0] == "/" else token[0]

    bare = _TOKEN.sub(without_comment, file.text)
    try:
        value = json.loads(bare, parse_int=float)
    except json.JSONDecodeError as error:
        raise file.error(error.pos, f"not valid JSON ({error.msg})") from error
    root = _tree(bare)
    root.start, root.end = 0, len(bare)
    return value, root


def _tree(text: str) -> Node:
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
            name = _string(key[0]) if key else str(len(group.children))
            node = Node(name, key.start() if key else start, end, (start, end))
            if token[0] in "[{":
                node.value, node.children, node.separator = (end, end), [], ","
                node.is_list = token[0] == "["
                groups.append(node)
            elif token[0][0] == '"':
                node = string(name, node.start, end, node.value, _string(token[0]))
            group.children.append(node)
            key = None
    return top[0]


def _string(token: str) -> str:
    return json.loads(token) if "\\" in token else token[1:-1]
