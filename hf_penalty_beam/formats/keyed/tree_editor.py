"""Edit a translated file in place. Entries that it lacks are copied from the source.

A copy keeps the source's syntax, attributes and comments, so no format has to write a whole entry.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import dataclass

from ...text.message import Message
from .file import KeyedFile
from .tree import Node

_LONGEST_INDENT = 400
# The whitespace and comments before an entry (None if it is new), and its text (None if removed).
EntryText = tuple[str | None, str | None]


@dataclass
class TreeEditor:
    """Applies `values` to a translated file, or to a copy of the source. None removes a key."""

    source: KeyedFile
    target: KeyedFile  # The source itself, if there is no translated file yet.
    wanted: Node  # The tree that the translation should have.
    values: Mapping[str, Message | None]
    approved: Set[str]
    copy_all: bool

    def __post_init__(self) -> None:
        self.leaves = {leaf.key: leaf for leaf in self.wanted.leaves()}
        is_new = self.target is self.source
        self.existing = set() if is_new else {leaf.key for leaf in self.target.root.leaves()}

    def text(self) -> str:
        if self.target is self.source:
            return self._write_group(self.source, self.source.root, self.wanted)
        return self._edit_entry(self.target.root, self.wanted, is_needed=True) or ""

    def _has_new_values(self, node: Node) -> bool:
        return any(self.values.get(leaf.key) for leaf in node.leaves())

    def _copy_entry(self, node: Node, is_needed: bool = False) -> str | None:
        """Copy a source entry with its translations. None if the translated file does not need it."""
        is_needed = is_needed or self.copy_all
        missing = [leaf for leaf in node.leaves() if leaf.key not in self.existing]
        is_constant = [leaf for leaf in missing if leaf.role == "constant"] == [*node.leaves()]
        if not (is_needed or is_constant or any(self.values.get(leaf.key) for leaf in missing)):
            return None
        if node.children is None:
            return self._copy_leaf(node)
        return self._write_group(self.source, node.original or node, node)

    def _copy_leaf(self, node: Node) -> str:
        entry = self._with_value(self.source, node)
        if not node.original:
            return entry
        # Rename a plural form copied from another. Its category is the last word before the value.
        cut = node.value[0] - node.start
        old, new = (name.rpartition("_")[2] for name in (node.original.name, node.name))
        return new.join(entry[:cut].rsplit(old, 1)) + entry[cut:]

    def _with_value(self, file: KeyedFile, node: Node) -> str:
        (start, end), value = node.value, self.values.get(node.key)
        raw = file.text[start:end]
        if value and value.text != node.text:
            raw = self.target.serialize(value, raw)
        return file.text[node.start : start] + raw + file.text[end : node.end]

    def _edit_entry(self, node: Node, source_node: Node | None, is_needed: bool) -> str | None:
        """The text of a translated entry after the changes, or None if it is removed."""
        text = self.target.text[node.start : node.end]
        if node.children is None:
            wanted = self.leaves.get(node.key)
            if node.key not in self.values:
                is_approved = node.is_draft and node.key in self.approved
                return self.target.approved(node) if is_approved else text
            if wanted and (is_needed or self.values[node.key] or wanted.role == "constant"):
                if node.replace_whole or wanted.replace_whole or not self.values[node.key]:
                    leaf_text = self._copy_leaf(wanted)
                    return self._reindent(leaf_text, wanted, _indent(self.target, node))
                return self._with_value(self.target, node)
            return None
        if source_node and not (node.children or node.accepts_entries):
            copy = self._copy_entry(source_node) if self._has_new_values(source_node) else None
            return self._reindent(copy, source_node, _indent(self.target, node)) if copy else text
        keys = [leaf.key for leaf in node.leaves() if leaf.text and leaf.text.strip()]
        if not source_node and keys and all(self.values.get(key, True) is None for key in keys):
            return None
        return self._write_group(self.target, node, source_node)

    def _write_group(self, file: KeyedFile, group: Node, source_node: Node | None) -> str:
        """The text of a group of `file`, plus the entries that only `source_node` has."""
        children, wanted = group.children or [], (source_node and source_node.children) or []
        source_children = {child.identity: child for child in wanted}
        added = self._new_entries(file, group, wanted)
        names = {node.name for nodes in added.values() for node, _ in nodes}
        entries: list[EntryText] = [(None, text) for _, text in added[-1]]
        for index, child in enumerate(children):
            source_child = source_children.get(child.identity)
            if file is self.source:
                text = self._copy_entry(source_child, group.is_list) if source_child else None
            elif not source_child and child.name in names:
                text = None  # A string has become a group, or a group a string.
            else:
                text = self._edit_entry(child, source_child, group.is_list)
            entries.append((file.text[child.gap_start : child.start], text))
            entries += [(None, text) for _, text in added[index]]
        start, end = (children[0].gap_start, children[-1].end) if children else group.value
        inside = _join_entries(entries, group.separator, self._entry_space(file, group, wanted))
        return file.text[group.start : start] + inside + file.text[end : group.end]

    def _new_entries(
        self, file: KeyedFile, group: Node, wanted: list[Node]
    ) -> dict[int, list[tuple[Node, str]]]:
        """The new entries of a group, by the index of the child that they follow (-1 for the start)."""
        children, added, after = group.children or [], defaultdict(list), -1
        indices = {child.identity: index for index, child in enumerate(children)}
        is_needed = group.is_list and any(map(self._has_new_values, wanted))
        for node in wanted:
            if node.identity in indices:
                after = indices[node.identity]
            elif (text := self._copy_entry(node, is_needed)) is not None:
                if file.is_sorted:
                    after = sum(child.name < node.name for child in children) - 1
                if file is self.target and children:
                    text = self._reindent(text, node, _indent(file, children[0]))
                added[after].append((node, text))
        return added

    def _reindent(self, entry: str, node: Node, indent: str | None) -> str:
        """Give a copy of `node` the translated file's indentation and line ends."""
        old = _indent(self.source, node)
        if old is not None and indent is not None:
            entry = entry.replace(f"\n{old}", f"\n{indent}")
        return re.sub(r"\r\n?|\n", self.target.line_end, entry)

    def _entry_space(self, file: KeyedFile, group: Node, wanted: list[Node]) -> str:
        """The whitespace to put before a new entry of a group."""
        owner, siblings = (file, group.children) if group.children else (self.source, wanted)
        if not siblings:
            return ""
        if (indent := _indent(owner, siblings[0])) is not None:
            return file.line_end + indent
        is_tight = len(siblings) > 1 and siblings[-1].gap_start == siblings[-1].start
        return "" if is_tight else " "


def _indent(file: KeyedFile, node: Node) -> str | None:
    """A node's indentation, or None if it does not begin a line. A YAML list dash counts as space."""
    before = file.text[max(0, node.start - _LONGEST_INDENT) : node.start]
    line = before[max(before.rfind("\n"), before.rfind("\r")) + 1 :]
    return None if line.strip(" \t-") else line.replace("-", " ")


def _join_entries(entries: list[EntryText], separator: str, space: str) -> str:
    """Join a group's entries, keeping its opening whitespace and the comments before removed entries."""
    opening = next((gap for gap, _ in entries if gap is not None), None)
    texts, comments, is_first = list[str](), list[str](), True
    for gap, text in entries:
        if gap is not None and is_first:
            gap, is_first = None, False
        if text is None:
            comments.append((gap or "").rstrip())
            continue
        gap = "".join(comments) + (space if gap is None else gap)
        if not texts and opening is not None:
            gap = opening + gap.lstrip()
        texts.append(gap + text)
        comments.clear()
    return ("" if texts else (opening or "").rstrip()) + separator.join(texts) + "".join(comments)
