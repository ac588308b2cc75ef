"""Apple's `.strings`: `"key" = "value";`, with comments as in C."""

import re
from collections.abc import Sequence

from ...text.message import Message
from ..format_strings import printf_flags
from .file import KeyedFile, join_surrogates
from .tree import Node, flat_root, string_leaf

_COMMENT = r"/\*.*?\*/|//[^\r\n]*+"
_GAP = rf"(?>\s++|{_COMMENT})*+"
_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[\w$/:.-]++"""
_BEFORE = re.compile(rf"(?>\s++|(?P<comment>{_COMMENT}))*+", re.DOTALL)
_ENTRY = re.compile(
    rf"(?P<key>{_STRING}){_GAP}(?:={_GAP}(?P<value>{_STRING}){_GAP})?(?P<end>;)"
    r"(?:[ \t]*+(?:/\*[^\r\n]*?\*/|//[^\r\n]*+)(?=[ \t]*+(?:[\r\n]|\Z)))?",
    re.DOTALL,
)
_LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_ESCAPES = {code: f"\\U{code:04X}" for code in range(32)}
_ESCAPES |= {ord(sign): f"\\{letter}" for letter, sign in zip('nrt"\\', '\n\r\t"\\', strict=True)}


class AppleStrings(KeyedFile):
    def read(self) -> Node:
        entries, pos = [], 0
        while (before := _BEFORE.match(self.text, pos)) and before.end() < len(self.text):
            if not (entry := _ENTRY.match(self.text, before.end())):
                raise self.error(before.end(), 'expected "key" = "value";')
            # A comment on the line above belongs to the entry, and is copied or removed with it.
            comment_line = self.line(before.end("comment")) if before["comment"] else -1
            has_comment = comment_line + 1 >= self.line(entry.start())
            start, pos = before.start("comment") if has_comment else entry.start(), entry.end()
            # `"key";` is its own value.
            value = entry.span("value") if entry["value"] else (entry.start("end"),) * 2
            text = _unquoted(entry["value"] or entry["key"])
            entries.append(string_leaf(_unquoted(entry["key"]), start, pos, value, text))
        return flat_root(entries, self.text)

    def serialize(self, message: Message, old: str) -> str:
        return f'{"" if old else " = "}"{message.text.translate(_ESCAPES)}"'

    def flags(self, node: Node) -> Sequence[str]:
        return printf_flags(node.text or "", "apple")


def _unquoted(token: str) -> str:
    def character(escape: re.Match[str]) -> str:
        hexadecimal, octal, letter = escape.groups()
        return _LETTERS.get(letter, letter) or chr(int(hexadecimal or octal, 8 if octal else 16))

    pattern = r"(?s)\\(?:[Uu]([0-9A-Fa-f]{1,4})|([0-7]{1,3})|(.))"
    return join_surrogates(re.sub(pattern, character, token[1:-1])) if token[0] in "\"'" else token
