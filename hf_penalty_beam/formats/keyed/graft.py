"""Edit a translation where it stands. An entry that it lacks is copied from the source.

A copy has the source's own syntax, attributes and comments, so no reader has to write an entry.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Set

from ...text.message import Message
from .file import KeyedFile
from .tree import Node

_LONGEST_INDENT = 400
# The space and comments before an entry, and the entry. The first is None if the entry is new,
# and the second if it is removed.
Spelled = tuple[str | None, str | None]


class Graft:
    """`wanted` is the tree that the translation should have. A value of None removes its key."""

    def __init__(
        self,
        source: KeyedFile,
        target: KeyedFile | None,
        wanted: Node,
        values: Mapping[str, Message | None],
        approved: Set[str],
        keeps_all: bool,
    ) -> None:
        self.source, self.target, self.wanted = source, target or source, wanted
        self.values, self.approved, self.keeps_all = values, approved, keeps_all
        self.leaves = {leaf.key: leaf for leaf in wanted.leaves()}
        self.held = {leaf.key for leaf in target.root.leaves()} if target else set()

    def text(self) -> str:
        if self.target is self.source:
            return self._group(self.source, self.source.root, self.wanted)
        return self._edited(self.target.root, self.wanted, is_needed=True) or ""

    def _has_news(self, node: Node) -> bool:
        return any(self.values.get(leaf.key) for leaf in node.leaves())

    def _copy(self, node: Node, is_needed: bool = False) -> str | None:
        """An entry of the source, with its translations. None if it has nothing to give."""
        is_needed = is_needed or self.keeps_all
        if node.children is not None:
            assert node.original
            is_constant = all(
                leaf.role == "constant" and leaf.key not in self.held for leaf in node.leaves()
            )
            is_new = any(self.values.get(n.key) and n.key not in self.held for n in node.leaves())
            if is_needed or is_new or is_constant:
                return self._group(self.source, node.original, node)
            return None
        is_given = node.role == "constant" or self.values.get(node.key)
        return self._leaf(node) if is_needed or (is_given and node.key not in self.held) else None

    def _leaf(self, node: Node) -> str:
        entry = self._with_value(self.source, node)
        if not node.original:
            return entry
        # A plural form that is made from another. Its category is the last word before its value.
        cut = node.value[0] - node.start
        old, new = (name.rpartition("_")[2] for name in (node.original.name, node.name))
        return new.join(entry[:cut].rsplit(old, 1)) + entry[cut:]

    def _with_value(self, file: KeyedFile, node: Node) -> str:
        (start, end), value = node.value, self.values.get(node.key)
        spelled = file.text[start:end]
        if value and value.text != node.text:
            spelled = self.target.spell(value, spelled)
        return file.text[node.start : start] + spelled + file.text[end : node.end]

    def _edited(self, node: Node, twin: Node | None, is_needed: bool) -> str | None:
        """An entry of the translation, after the changes. `twin` is the source's."""
        text = self.target.text[node.start : node.end]
        if node.children is None:
            wanted = self.leaves.get(node.key)
            if node.key not in self.values:
                is_approved = node.is_draft and node.key in self.approved
                return self.target.approved(node) if is_approved else text
            if wanted and (is_needed or self.values[node.key]):
                if node.is_whole or wanted.is_whole or not self.values[node.key]:
                    return self._moved(self._leaf(wanted), wanted, _indent(self.target, node))
                return self._with_value(self.target, node)
            return None
        if twin and not (node.children or node.is_open):
            copy = self._copy(twin) if self._has_news(twin) else None
            return self._moved(copy, twin, _indent(self.target, node)) if copy else text
        keys = [leaf.key for leaf in node.leaves() if leaf.text and leaf.text.strip()]
        if not twin and keys and all(self.values.get(key, True) is None for key in keys):
            return None
        return self._group(self.target, node, twin)

    def _group(self, file: KeyedFile, group: Node, twin: Node | None) -> str:
        """A group of `file`, with the entries that `twin` has besides."""
        children, wanted = group.children or [], (twin and twin.children) or []
        twins = {child.identity: child for child in wanted}
        added = self._added(file, group, wanted)
        names = {node.name for nodes in added.values() for node, _ in nodes}
        entries: list[Spelled] = [(None, text) for _, text in added[-1]]
        for number, child in enumerate(children):
            own = twins.get(child.identity)
            if file is self.source:
                text = self._copy(own, group.is_list) if own else None
            elif not own and child.name in names:
                text = None  # A string has become a group, or a group a string.
            else:
                text = self._edited(child, own, group.is_list)
            entries.append((file.text[child.lead : child.start], text))
            entries += [(None, text) for _, text in added[number]]
        start, end = (children[0].lead, children[-1].end) if children else group.value
        inside = _joined(entries, group.separator, self._space(file, group, wanted))
        return file.text[group.start : start] + inside + file.text[end : group.end]

    def _added(
        self, file: KeyedFile, group: Node, wanted: list[Node]
    ) -> dict[int, list[tuple[Node, str]]]:
        """The new entries of a group, by the number of the child that they follow."""
        children, added, after = group.children or [], defaultdict(list), -1
        numbers = {child.identity: number for number, child in enumerate(children)}
        is_needed = group.is_list and any(map(self._has_news, wanted))
        for node in wanted:
            if node.identity in numbers:
                after = numbers[node.identity]
            elif (text := self._copy(node, is_needed)) is not None:
                if file.is_sorted:
                    after = sum(child.name < node.name for child in children) - 1
                if file is self.target and children:
                    text = self._moved(text, node, _indent(file, children[0]))
                added[after].append((node, text))
        return added

    def _moved(self, entry: str, node: Node, indent: str | None) -> str:
        """A copy of `node`, with the translation's indentation and line ends."""
        old = _indent(self.source, node)
        if old is not None and indent is not None:
            entry = entry.replace(f"\n{old}", f"\n{indent}")
        return re.sub(r"\r\n?|\n", self.target.line_end, entry)

    def _space(self, file: KeyedFile, group: Node, wanted: list[Node]) -> str:
        """What goes before a new entry of a group."""
        owner, model = (file, group.children) if group.children else (self.source, wanted)
        if not model:
            return ""
        if (indent := _indent(owner, model[0])) is not None:
            return file.line_end + indent
        is_tight = len(model) > 1 and model[-1].lead == model[-1].start
        return "" if is_tight else " "


def _indent(file: KeyedFile, node: Node) -> str | None:
    """None unless it begins a line. In YAML, it may follow the dash of a list."""
    before = file.text[max(0, node.start - _LONGEST_INDENT) : node.start]
    line = before[max(before.rfind("\n"), before.rfind("\r")) + 1 :]
    return None if line.strip(" \t-") else line.replace("-", " ")


def _joined(entries: list[Spelled], separator: str, space: str) -> str:
    """What opened the group still opens it, and the comments before a removed entry stay."""
    opening = next((lead for lead, _ in entries if lead is not None), None)
    texts, comments, is_first = list[str](), list[str](), True
    for lead, text in entries:
        if lead is not None and is_first:
            lead, is_first = None, False
        if text is None:
            comments.append((lead or "").rstrip())
            continue
        lead = "".join(comments) + (space if lead is None else lead)
        if not texts and opening is not None:
            lead = opening + lead.lstrip()
        texts.append(lead + text)
        comments.clear()
    return ("" if texts else (opening or "").rstrip()) + separator.join(texts) + "".join(comments)
