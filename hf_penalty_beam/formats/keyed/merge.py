"""A file of keyed messages beside its translation."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import replace
from functools import partial
from itertools import islice

from ...text.message import Message
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.languages import differ, parse_language
from ..document import Change, Merge, Skipped, Unit
from ..format_strings import FormatString
from ..plurals import CATEGORIES, Form, target_forms
from ..program_strings import BROKEN, Wording
from .file import KeyedFile
from .graft import Graft
from .tree import Node


class KeyedMerge(Merge):
    """With `keeps_all`, a new translation also has the entries that only the source needs."""

    def __init__(
        self,
        source: KeyedFile,
        target: str | None,
        name: str,
        source_lang: str | None,
        target_lang: str | None,
        keeps_all: bool = False,
    ) -> None:
        self.source, self.name, self.language, self.keeps_all = source, name, target_lang, keeps_all
        self.text = target
        self.target = source.counterpart(target, name) if target and target.strip() else None
        if self.target and differ(declared := self.target.language, target_lang):
            raise PenaltyBeamError(f"{name} says that it is in {declared}, not in {target_lang}.")
        self.held = {leaf.key: leaf for leaf in self.target.root.leaves()} if self.target else {}
        read = parse_language(source_lang or source.language)
        is_same = not target_lang or read == parse_language(target_lang)
        self._forms_of = None if is_same else target_lang
        self.wordings: dict[str, Wording] = {}
        self.wanted = self._adapted(source.root)
        self.unwritten: list[Skipped] = []

    def _adapted(self, group: Node) -> Node:
        """The tree that the translation should have: the source's, with its own plural forms."""
        instead: dict[Node, list[Node]] = {}
        for forms in self.source.plurals(group) if self._forms_of else ():
            if all(node.role == "message" and node.children is None for node in forms.values()):
                first, *rest = forms.values()
                instead |= {first: self._forms(forms)} | {node: [] for node in rest}
        children = []
        for child in group.children or ():
            if child.children is not None:
                children.append(self._adapted(child))
                continue
            children += instead.get(child, [child])
            if child.role == "message" and child not in instead:
                self._add_wording(child)
        return replace(group, children=children, original=group)

    def _add_wording(self, node: Node, samples: tuple[int, ...] = ()) -> Wording:
        flags, count = self.source.flags(node), self.source.count if samples else None
        string = partial(FormatString, flags=flags, place=node.key, tags=node.tags)
        self.wordings[node.key] = Wording(node.text or "", string, self._forms_of, count, samples)
        return self.wordings[node.key]

    def _forms(self, nodes: dict[str, Node]) -> list[Node]:
        """The forms of one plural that the translation needs."""
        count, other = self.source.count, nodes["other"]
        assert count and self._forms_of
        has_count = {name: bool(count.search(node.text or "")) for name, node in nodes.items()}
        is_ordinal = other.name.endswith("_ordinal_other")  # As i18next names them.
        needed, forms = target_forms(has_count, self._forms_of, is_ordinal), []
        variable = count.search(other.text or "")
        # With no count in sight, `step_one` and `step_other` may be no plural at all.
        is_sure = needed and (any(has_count.values()) or self.source.marks_plurals)
        for category in CATEGORIES:
            name, key = (category.join(each.rsplit("other", 1)) for each in (other.name, other.key))
            form = needed.get(category)
            is_kept = category in nodes and (category in self.source.always_used or not is_sure)
            if not form and (is_kept or (key in self.held and self.held[key].text)):
                form = Form(category if category in nodes else "other", ())
            if form:
                node = nodes[form.made_from]
                if form.made_from != category:
                    node = replace(node, name=name, key=key, original=node)
                forms.append(node)
                self._add_wording(node, form.samples).count = variable[0] if variable else ""
        return forms

    def _open(self) -> dict[str, Wording]:
        """The messages that have no translation yet, by key."""
        return {key: each for key, each in self.wordings.items() if self._text(key) is None}

    def missing(self) -> Iterator[Message]:
        return (message for wording in self._open().values() for message in wording.messages)

    def filled(self, results: Iterator[Translation], language: str | None) -> str:
        """The translation, with the results of the `missing` messages."""
        changes = {
            key: list(islice(results, len(each.messages))) for key, each in self._open().items()
        }
        return self.write(changes, frozenset(), language)

    def _text(self, key: str) -> str | None:
        """The translation, with its format string's escapes read."""
        node, wording = self.held.get(key), self.wordings.get(key)
        if not (self.target and node and node.text and node.text.strip()):
            return None
        flags = wording.format.flags if wording else self.target.flags(node)
        return FormatString(node.text, flags).message.text

    def units(self) -> Iterator[Unit]:
        keys = set()
        for leaf in self.wanted.leaves():
            if leaf.role != "local":
                keys.add(leaf.key)
            if leaf.role == "message":
                yield self._unit(leaf, self.wordings[leaf.key])
        for key, leaf in self.held.items():
            if key not in keys and leaf.role != "local" and self._text(key) is not None:
                yield self._unit(leaf, None)

    def _unit(self, leaf: Node, wording: Wording | None) -> Unit:
        unit = Unit(leaf.key, (), self._text(leaf.key))
        if wording:
            unit = unit._replace(messages=wording.messages, optional=wording.count)
        if unit.text is None or not self.target:
            return unit._replace(line=self.source.line_of(leaf))
        held = self.held[leaf.key]
        fault = (self.target.fault(held) or wording.fault(held.text or "")) if wording else ""
        return unit._replace(line=self.target.line_of(held), is_draft=held.is_draft, fault=fault)

    def write(
        self, changes: Mapping[str, Change], approved: Set[str], language: str | None = None
    ) -> str:
        self.unwritten = []
        # A text that moves to another key keeps the tags that its author added.
        moved = {self._text(key): leaf.tags for key, leaf in self.held.items() if leaf.tags}
        values: dict[str, Message | None] = {}
        for key, change in changes.items():
            if change is None:
                values[key] = None
            elif isinstance(change, str):
                own = self.wordings[key]
                tags = {**moved.get(change, {}), **own.format.tags}
                values[key] = FormatString(own.text, own.format.flags, "", tags).spelled(change)
            else:
                values[key] = self.wordings[key].written(change)
                self.unwritten += [] if values[key] else [Skipped(key, BROKEN)]
        if self.text is not None and not values and not approved:
            return self.text
        text = Graft(self.source, self.target, self.wanted, values, approved, self.keeps_all).text()
        text = self.source.completed(text)
        try:
            written_file = self.source.counterpart(text, self.name)
        except PenaltyBeamError as error:
            raise PenaltyBeamError(f"The changes cannot be written. With them, {error}") from error
        is_new = not (self.target and self.target.locale and self.target.root.children)
        return written_file.with_locale(language or self.language) if is_new else text
