"""A JSON file of messages: i18next, ARB, Chrome's messages.json, and their like."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple, TextIO

from ..base.errors import PenaltyBeamError
from ..base.languages import language_tag
from ..base.limits import MAX_NESTING
from ..corpus import Pair
from ..text.message import Code, Message
from ..text.translation import Translation
from .document import Document
from .json_kinds import message_field, other_kind

# Chrome allows comments. An unclosed string is a token too, or it would be read many times.
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|//[^\r\n]*|/\*.*?(?:\*/|\Z)|[\[\]{},]', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_CHROME_VARIABLE = re.compile(r"\$[\w@]+\$|\$[1-9]|\$\$+", re.ASCII)


class Value(NamedTuple):
    path: tuple[str | int, ...]
    text: str
    start: int
    end: int


class JsonMessages(Document):
    """String values are translated. Keys, metadata and the layout stay as they are."""

    def __init__(self, text: str, name: str) -> None:
        self.text, self.name = text, name
        root = self._parse()
        if kind := other_kind(root, name):
            raise PenaltyBeamError(f"{name} is {kind}, not a file of messages to translate.")
        self.field = message_field(root, name)
        keys = root if isinstance(root, dict) else {}
        self.is_arb = PurePath(name).suffix.lower() == ".arb" or "@@locale" in keys
        is_angular = keys.keys() == {"locale", "translations"}
        self.locale = ("locale",) if is_angular else ("@@locale",)
        self.values = [
            value
            for value in self._strings()
            if value.text.strip() and (value.path == self.locale or self._is_message(value.path))
        ]

    def _parse(self) -> Any:
        depth = 0

        def without_comment(token: re.Match[str]) -> str:
            nonlocal depth
            depth += (token[0] in "[{") - (token[0] in "]}")
            if depth > MAX_NESTING:
                raise self._error(token.start(), f"nested more than {MAX_NESTING} deep")
            return re.sub(".", " ", token[0]) if token[0][0] == "/" else token[0]

        try:
            return json.loads(_TOKEN.sub(without_comment, self.text), parse_int=float)
        except json.JSONDecodeError as error:
            raise self._error(error.pos, f"not valid JSON ({error.msg})") from error

    def _error(self, at: int, reason: str) -> PenaltyBeamError:
        line = self.text.count("\n", 0, at) + 1
        return PenaltyBeamError(f"{self.name}, line {line}: {reason}.")

    def _strings(self) -> Iterator[Value]:
        path: list[Any] = []  # An index in each array, and in each object a key, or None before it.
        for match in _TOKEN.finditer(self.text):
            token = match[0]
            if token in "[{":
                path.append(0 if token == "[" else None)
            elif token in "]}":
                path.pop()
            elif token == ",":
                path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
            elif token[0] == '"':
                if _SURROGATE.search(text := json.loads(token)):
                    raise self._error(match.start(), "a string holds half of a surrogate pair")
                if path[-1] is None:
                    path[-1] = text
                else:
                    yield Value(tuple(path), text, *match.span())

    def _is_message(self, path: tuple[str | int, ...]) -> bool:
        if self.field:
            return path[1:] == (self.field,)
        top = str(path[0])
        is_metadata = top.startswith("@") and (self.is_arb or len(path) > 1 or top[:2] == "@@")
        return not is_metadata and top != "$schema"

    def messages(self) -> Iterator[Message]:
        for path, text, _, _ in self.values:
            if path != self.locale:
                found = _CHROME_VARIABLE.finditer(text) if self.field == "message" else ()
                codes = tuple(Code(*match.span()) for match in found)
                yield Message(
                    text, codes, place=".".join(map(str, path[:1] if self.field else path))
                )

    def finished(self) -> Iterator[Pair]:
        return iter(())

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        # Flutter wants `zh` before it takes `zh_Hans`, and underscores.
        tag = (language_tag(language) or "").replace("zh-Hans", "zh")
        locale, at = tag.replace("-", "_") if self.is_arb else tag, 0
        for value in self.values:
            text = (locale or value.text) if value.path == self.locale else next(results).text
            if text != value.text:
                out.write(self.text[at : value.start] + json.dumps(text, ensure_ascii=False))
                at = value.end
        out.write(self.text[at:])
