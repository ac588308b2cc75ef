"""Xcode's string catalogue, which holds the source and every translation in one JSON file."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, Self, TextIO

from ...text.edits import splice
from ...text.message import Message
from ...text.pair import Pair
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.languages import how_to_set_language, language_tag, parse_variety
from ..document import Document, Skipped, Unit
from ..format_strings import INTEGER_DIRECTIVE, printf_flags
from .file import KeyedFile
from .json_tree import read_json
from .merge import KeyedMerge
from .tree import Node

_STRUCTURAL_KEY = re.compile("stringUnit|variations|substitutions|plural|device|stringSet|values")


class Localizations(KeyedFile):
    """A catalogue's strings in one language."""

    count_pattern = INTEGER_DIRECTIVE
    marks_plurals = is_sorted = True

    def __init__(self, text: str, name: str, code: str = "") -> None:
        self.code, self._state_ranges = code, dict[int, tuple[int, int]]()
        self.lines: dict[str, int] = {}  # Where each string begins, by its key.
        self._string_keys: dict[int, str] = {}  # The key of each leaf's string, by its offset.
        super().__init__(text, name)

    def parse_translation(self, text: str, name: str) -> Self:
        return type(self)(text, name, self.code)

    def read(self) -> Node:
        self.value, root = read_json(self)
        strings: Any = self.value.get("strings") if isinstance(self.value, dict) else None
        if not (_is_dict_of_dicts(strings) and isinstance(self.value.get("sourceLanguage"), str)):
            raise PenaltyBeamError(
                f"{self.name} is no string catalogue: it needs sourceLanguage and strings."
            )
        for key, entry in strings.items():
            if not _is_dict_of_dicts(entry.get("localizations", {})):
                raise PenaltyBeamError(f"{self.name}: the localizations of {key!r} are no objects.")
        for entry in _keep_children(_keep_children([root], "strings"), None):
            self.lines[entry.name] = self.line(entry.start)
            if _should_skip(strings.get(entry.name, {}), self.value["sourceLanguage"], self.code):
                _keep_children([entry], "")
            for localization in _keep_children(_keep_children([entry], "localizations"), self.code):
                self._find_units(localization)
                self._string_keys |= {leaf.start: entry.name for leaf in localization.leaves()}
        return root

    def _find_units(self, group: Node) -> None:
        """Turn each `stringUnit` into a leaf, and likewise each variation that holds nothing else."""
        for number, child in enumerate(group.children or ()):
            inner = child.children or []
            unit = inner[0] if [each.name for each in inner] == ["stringUnit"] else child
            fields = {each.name: each for each in unit.children or ()}
            if unit.name == "stringUnit" and (value := fields.get("value")) and group.children:
                state = fields.get("state") or value
                self._state_ranges[child.start] = state.value
                group.children[number] = leaf = child.as_leaf(value)
                status = None if state is value else state.text
                leaf.text, leaf.replace_whole = "" if status == "new" else leaf.text, True
                leaf.is_draft = status == "needs_review"
            elif child.children is None and not group.is_list:  # Lists hold Siri phrases.
                child.role, child.text = "constant", None
            else:
                self._find_units(child)

    def key(self, path: tuple[str, ...]) -> str:
        if path[3:4] != (self.code,) or path[-1] in ("argNum", "formatSpecifier", "state"):
            return "\0".join(path)
        return path[1] + "".join(f"[{p}]" for p in path[4:] if not _STRUCTURAL_KEY.fullmatch(p))

    def serialize(self, message: Message, old: str) -> str:
        return json.dumps(message.text, ensure_ascii=False)

    def flags(self, node: Node) -> Sequence[str]:
        return printf_flags(node.text or "", "apple")

    def comment(self, leaf: Node) -> str:
        entry = self.value["strings"].get(self._string_keys.get(leaf.start), {})
        return str(entry.get("comment") or "")

    def line_of(self, leaf: Node) -> int:
        return self.lines[self._string_keys[leaf.start]]

    def approved(self, node: Node) -> str:
        start, end = (offset - node.start for offset in self._state_ranges[node.start])
        return splice(self.text[node.start : node.end], [(start, end, '"translated"')])


class StringCatalogue(Document):
    """Adds the target language to strings that lack it, marked for review."""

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
        strings = dict(self._template_entries(language))
        template = {"sourceLanguage": self.source_language, "strings": strings}
        text = json.dumps(template, indent=2, separators=(",", " : "), ensure_ascii=False)
        source = Localizations(text, self.name, language)
        source.lines = self._lines
        return KeyedMerge(source, target or self.text, name, self.source_language, target_lang)

    def _template_entries(self, language: str) -> Iterator[tuple[str, Any]]:
        """Each string's entry, with the source text standing in for the translation."""
        for key, entry in self.value["strings"].items():
            localizations = entry.get("localizations", {})
            source = localizations.get(self.source_language) or {"stringUnit": {"value": key}}
            # A translator may vary a string by plural or by device where the source does not.
            is_varied = localizations.get(language, {}).keys() - source.keys() - {"stringUnit"}
            if key.strip() and not _should_skip(entry, self.source_language, language):
                draft = _as_draft(source, None)
                if is_varied:
                    draft = _as_draft(localizations[language], _first_value(source))
                both = {self.source_language: source, language: draft}
                yield key, {"comment": entry.get("comment"), "localizations": both}

    def set_languages(self, source_lang: str | None, target_lang: str | None) -> None:
        if not language_tag(target_lang) or not target_lang:
            raise PenaltyBeamError(
                f"{self.name} needs the target language. {how_to_set_language('target')}."
            )
        is_source = parse_variety(target_lang) == parse_variety(self.source_language)
        self._merge = None if is_source else self.merge(None, self.name, None, target_lang)
        if self._merge:
            # If a string with variations has a plain translation, do not add the variations.
            strings = self._merge.strings
            self._units = list(self._merge.units())
            unvaried_keys = {unit.key for unit in self._units if not unit.messages}
            for key in [key for key in strings if key.rpartition("[")[0] in unvaried_keys]:
                del strings[key]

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


def _is_dict_of_dicts(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(each, dict) for each in value.values())


def _should_skip(entry: Any, source_lang: str | None, language: str) -> bool:
    """Whether a string is marked untranslatable, or only its translation uses substitutions."""
    localizations = entry.get("localizations", {})
    target, source = (localizations.get(code, {}) for code in (language, source_lang))
    is_own = "substitutions" in target and "substitutions" not in source
    return entry.get("shouldTranslate") is False or is_own


def _keep_children(groups: list[Node], name: str | None) -> list[Node]:
    """Return the children called `name` (all, for None), and mark the others as not to be read."""
    found = []
    for child in (child for group in groups for child in group.children or ()):
        if name is None or child.name == name:
            found.append(child)
        else:
            child.children, child.text, child.role = None, None, "local"
    return found


def _code_for(language: str, known: list[str]) -> str:
    """The catalogue's own code for a language. `pt-BR` does not match `pt`, nor `es` `es-419`."""
    tag = language_tag(language) or language
    matching = [code for code in known if language_tag(code) == tag]
    return tag if tag in matching or not matching else matching[0]


def _first_value(value: Any) -> str:
    """The text of a localization: of its `other` form, if it varies."""
    if not isinstance(value, dict) or not value:
        return value if isinstance(value, str) else ""
    name = next((each for each in ("value", "stringUnit", "other") if each in value), min(value))
    return _first_value(value[name])


def _as_draft(value: Any, text: str | None) -> Any:
    """Copy a localization, marking each `stringUnit` for review and setting it to `text`, if given."""
    if not isinstance(value, dict):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    copy: dict[str, Any] = {}
    for name, inner in value.items():
        if name == "stringUnit":
            copy[name] = {"state": "needs_review", "value": text or _first_value(inner)}
        else:
            copy[name] = "needs_review" if name == "state" else _as_draft(inner, text)
    return copy
