"""Java's `.properties`, whose messages may be patterns for MessageFormat."""

import re
from collections.abc import Iterator, Sequence

from ...text.message import Message
from ...utils.cached import cached_property
from ..document import Skipped
from ..format_strings import printf_flags
from .comments import PROPERTIES_COMMENT
from .detection import check_holds_messages
from .file import KeyedFile, join_surrogates
from .tree import Node, flat_root, string_leaf

_CONTINUED = r"\\(?:\r\n?|\n)[ \t\f]*+"
_SPACE = rf"(?:[ \t\f]|{_CONTINUED})*+"
_LINE = re.compile(
    r"[ \t\f\r\n]++|[#!][^\r\n]*+|\\\Z"
    rf"|(?P<key>(?:[^ \t\f\r\n:=\\]++|{_CONTINUED}|\\.)*+)(?P<between>{_SPACE}[:=]?{_SPACE})"
    rf"(?P<value>(?:[^\r\n\\]++|{_CONTINUED}|\\.)*+)"
)
_LETTERS = dict(zip("fnrt", "\f\n\r\t", strict=True))
_ESCAPES = {code: f"\\u{code:04X}" for code in range(32)} | {ord("\\"): "\\\\"}
_ESCAPES |= {ord(sign): f"\\{letter}" for letter, sign in _LETTERS.items()}
# Bean Validation's expressions, such as `${inclusive ? 'or equal to ' : ''}`.
_EXPRESSION = re.compile(r"\$\{[^{}]*+\}")
_ARGUMENT = re.compile(r"\{\s*\d+\s*[,}]")


class Properties(KeyedFile):
    comment_pattern = PROPERTIES_COMMENT

    def read(self) -> Node:
        entries = []
        for line in _LINE.finditer(self.text):
            if line["key"] is not None and line[0]:
                key, text = (self._unescape(line[part], line.start()) for part in ("key", "value"))
                entries.append(string_leaf(key, *line.span(), line.span("value"), text))
                entries[-1].replace_whole = not line["between"]
        if not self.source:
            check_holds_messages({entry.name: entry.text for entry in entries}, self.name)
        return flat_root(entries, self.text)

    def _unescape(self, raw: str, offset: int) -> str:
        def character(escape: re.Match[str]) -> str:
            code, letter = escape.groups("")
            if letter == "u":
                reason = "\\u needs four hexadecimal digits. Write a backslash as \\\\"
                raise self.error(offset, reason)
            return chr(int(code, 16)) if code else _LETTERS.get(letter, letter)

        return join_surrogates(re.sub(rf"{_CONTINUED}|\\u([0-9A-Fa-f]{{4}})|\\(.)", character, raw))

    @cached_property
    def _is_ascii(self) -> bool:
        """Whether to write `\\u` escapes, which work whether Java reads Latin-1 or UTF-8."""
        return all(self.text[slice(*leaf.value)].isascii() for leaf in self.root.leaves())

    def serialize(self, message: Message, old: str) -> str:
        text = re.sub("^[ =:]", r"\\\g<0>", message.text.translate(_ESCAPES))
        return re.sub("[^\0-~]+", _unicode_escapes, text) if self._is_ascii else text

    @cached_property
    def _always_formats(self) -> bool:
        """Whether the program seems to pass even messages without arguments to MessageFormat."""
        texts = (_EXPRESSION.sub("", leaf.text or "") for leaf in self.root.leaves())
        return any(re.search(r"\w''\w", text) and "{" not in text for text in texts)

    def flags(self, node: Node) -> Sequence[str]:
        text = _EXPRESSION.sub("", node.text or "")
        if _ARGUMENT.search(text) or "''" in text or (self._always_formats and "{" not in text):
            # `Can't open '{0}'` cannot be meant for MessageFormat, which would show "Cant open {0}".
            is_quoted = "'" not in re.sub("''|'[{}]+'", "", text)
            return ("java" if is_quoted else "java-unquoted",)
        return printf_flags(text, "android")

    def skipped(self) -> Iterator[Skipped]:
        for leaf in self.root.leaves():
            expressions = " ".join(_EXPRESSION.findall(leaf.text or ""))
            quoted = re.findall("'[^']*'", expressions) if leaf.role == "message" else ()
            if any(re.search(r"[^\W\d] [^\W\d]", each) for each in quoted):
                yield Skipped(leaf.key, "Words inside an expression ${…} are not translated.")


def _unicode_escapes(match: re.Match[str]) -> str:
    units = match[0].encode("utf-16-be").hex(" ", 2).upper().split()
    return "".join(f"\\u{unit}" for unit in units)
