"""Xcode's string catalogue, which holds the source and every translation in one JSON file."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self, TextIO

from ...text.edits import splice
from ...text.message import Message
from ...text.pair import Pair
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.languages import ask_for, language_tag, variety
from ..document import Document, Skipped, Unit
from ..format_strings import INTEGER, printf_flags
from .file import KeyedFile
from .json_tree import read_json
from .merge import KeyedMerge
from .tree import Node

_STRUCTURE = (
    "stringUnit",
    "variations",
    "substitutions",
    "plural",
    "device",
    "stringSet",
    "values",
)


class Localizations(KeyedFile):
    """A catalogue's strings in one language."""

    count = INTEGER
    marks_plurals = is_sorted = True

    def __init__(self, text: str, name: str, code: str = "") -> None:
        self.code, self._states = code, dict[int, tuple[int, int]]()
        self.lines: dict[str, int] = {}  # Where each string begins, by its key.
        self._entries: dict[int, str] = {}  # The string to which each leaf belongs.
        super().__init__(text, name)

    def counterpart(self, text: str, name: str) -> Self:
        return type(self)(text, name, self.code)

    def read(self) -> Node:
        self.value, root = read_json(self)
        strings: Any = self.value.get("strings") if isinstance(self.value, dict) else None
        if not (_is_objects(strings) and isinstance(self.value.get("sourceLanguage"), str)):
            raise PenaltyBeamError(
                f"{self.name} is no string catalogue: it needs sourceLanguage and strings."
            )
        for key, entry in strings.items():
            if not _is_objects(entry.get("localizations", {})):
                raise PenaltyBeamError(f"{self.name}: the localizations of {key!r} are no objects.")
        for entry in _only(_only([root], "strings"), None):
            self.lines[entry.name] = self.line(entry.start)
            if _is_left_alone(strings.get(entry.name, {}), self.value["sourceLanguage"], self.code):
                _only([entry], "")
            for localization in _only(_only([entry], "localizations"), self.code):
                self._find_units(localization)
                self._entries |= {leaf.start: entry.name for leaf in localization.leaves()}
        return root

    def _find_units(self, group: Node) -> None:
        """Make a leaf of each `stringUnit`, and of each variation that is no more than one."""
        for number, child in enumerate(group.children or ()):
            inner = child.children or []
            unit = inner[0] if [each.name for each in inner] == ["stringUnit"] else child
            fields = {each.name: each for each in unit.children or ()}
            if unit.name == "stringUnit" and (value := fields.get("value")) and group.children:
                state = fields.get("state") or value
                self._states[child.start] = state.value
                group.children[number] = replace(
                    value,
                    name=child.name,
                    start=child.start,
                    end=child.end,
                    text="" if state is not value and state.text == "new" else value.text,
                    is_whole=True,
                    is_draft=state is not value and state.text == "needs_review",
                )
            elif child.children is None and not group.is_list:  # A list has a shortcut's phrases.
                child.role, child.text = "constant", None
            else:
                self._find_units(child)

    def key(self, path: tuple[str, ...]) -> str:
        if path[3:4] != (self.code,) or path[-1] in ("argNum", "formatSpecifier", "state"):
            return "\0".join(path)
        return path[1] + "".join(f"[{part}]" for part in path[4:] if part not in _STRUCTURE)

    def spell(self, message: Message, old: str) -> str:
        return json.dumps(message.text, ensure_ascii=False)

    def flags(self, node: Node) -> Sequence[str]:
        return printf_flags(node.text or "", "apple")

    def line_of(self, leaf: Node) -> int:
        return self.lines[self._entries[leaf.start]]

    def approved(self, node: Node) -> str:
        start, end = (at - node.start for at in self._states[node.start])
        return splice(self.text[node.start : node.end], [(start, end, '"translated"')])


class StringCatalogue(Document):
    """Strings that lack the target language get it, marked for review."""

    def __init__(self, text: str, name: str) -> None:
        file = Localizations(text, name)
        self.text, self.name, self.value, self._lines = text, name, file.value, file.lines
        self.source_language = self.value["sourceLanguage"]
        self._merge: KeyedMerge | None = None
        self._units: list[Unit] = []

    def merge(
        self, target: str | None, name: str, source_lang: str | None, target_lang: str
    ) -> KeyedMerge:
        entries = self.value["strings"].values()
        known = {code for entry in entries for code in entry.get("localizations", {})}
        language = _code_for(target_lang, sorted(known | {self.value["sourceLanguage"]}))
        template = {"sourceLanguage": self.source_language, "strings": dict(self._wanted(language))}
        text = json.dumps(template, indent=2, separators=(",", " : "), ensure_ascii=False)
        source = Localizations(text, self.name, language)
        source.lines = self._lines
        return KeyedMerge(source, target or self.text, name, self.source_language, target_lang)

    def _wanted(self, language: str) -> Iterator[tuple[str, Any]]:
        """Each string as it would be if its source were its translation."""
        for key, entry in self.value["strings"].items():
            own = entry.get("localizations", {})
            source = own.get(self.source_language) or {"stringUnit": {"value": key}}
            # A translator may vary a string by plural or by device where the source does not.
            is_varied = own.get(language, {}).keys() - source.keys() - {"stringUnit"}
            if key.strip() and not _is_left_alone(entry, self.source_language, language):
                shape = _filled(own[language], _first_value(source)) if is_varied else source
                yield (
                    key,
                    {
                        "localizations": {
                            self.source_language: source,
                            language: _filled(shape, None),
                        }
                    },
                )

    def settle(self, source_lang: str | None, target_lang: str | None) -> None:
        if not language_tag(target_lang) or not target_lang:
            raise PenaltyBeamError(f"{self.name} needs the target language. {ask_for('target')}.")
        is_source = variety(target_lang) == variety(self.source_language)
        self._merge = None if is_source else self.merge(None, self.name, None, target_lang)
        if self._merge:
            # A plain translation of a string that varies stays the only one.
            wordings = self._merge.wordings
            self._units = list(self._merge.units())
            plain = {unit.key for unit in self._units if not unit.messages}
            for key in [key for key in wordings if key.rpartition("[")[0] in plain]:
                del wordings[key]

    def messages(self) -> Iterator[Message]:
        return self._merge.missing() if self._merge else iter(())

    def finished(self) -> Iterator[Pair]:
        for unit in self._units:
            if unit.messages and unit.text and not unit.is_draft and unit.key[-1:] != "]":
                yield Pair(unit.messages[-1].text, unit.text)

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        out.write(self._merge.filled(results, language) if self._merge else self.text)

    def skipped(self) -> Iterator[Skipped]:
        return iter(self._merge.unwritten if self._merge else ())


def _is_objects(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(each, dict) for each in value.values())


def _is_left_alone(entry: Any, source_lang: str | None, language: str) -> bool:
    """Also if a translator has cut it into substitutions, for which the source has no words."""
    own = entry.get("localizations", {})
    theirs, ours = ("substitutions" in own.get(each, {}) for each in (language, source_lang))
    return entry.get("shouldTranslate") is False or (theirs and not ours)


def _only(groups: list[Node], name: str | None) -> list[Node]:
    """The groups' children of that name, or all. The others are not read further."""
    found = []
    for child in (child for group in groups for child in group.children or ()):
        if name is None or child.name == name:
            found.append(child)
        else:
            child.children, child.text, child.role = None, None, "local"
    return found


def _code_for(language: str, known: list[str]) -> str:
    """As the catalogue spells it. `pt-BR` is not written into `pt`, nor `es` into `es-419`."""
    tag = language_tag(language) or language
    return next(
        (code for code in [tag, *known] if code in known and language_tag(code) == tag), tag
    )


def _first_value(value: Any) -> str:
    """The text of a localization: of its `other` form, if it varies."""
    if not isinstance(value, dict) or not value:
        return value if isinstance(value, str) else ""
    name = next((each for each in ("value", "stringUnit", "other") if each in value), min(value))
    return _first_value(value[name])


def _filled(value: Any, text: str | None) -> Any:
    """With each `stringUnit` marked for review and, if there is a `text`, saying that."""
    if not isinstance(value, dict):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    return {
        name: {"state": "needs_review", "value": text or _first_value(inner)}
        if name == "stringUnit"
        else "needs_review"
        if name == "state"
        else _filled(inner, text)
        for name, inner in value.items()
    }
