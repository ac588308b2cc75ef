"""Write the translation of a file of keyed messages, or update it from its source."""

import re
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import TextIO

from ...text.edits import splice
from ...text.message import Context, Message
from ...text.translation import Translation
from ...utils.cached import cached_property
from ...utils.errors import PenaltyBeamError
from ...utils.languages import languages_conflict, parse_language
from ..document import Change, Document, Merge, Skipped, Unit
from ..format_strings import FormatString
from ..plurals import CATEGORIES, PluralForm, numbers_by_category, target_forms
from ..program_strings import BROKEN_FORMAT_STRING, ProgramString, count_pattern
from .comments import Comment, Surroundings, removal, surroundings
from .file import KeyedFile
from .tree import Node
from .tree_editor import TreeEditor


class KeyedMerge(Merge):
    """With `copy_all`, a new translation also gets the entries that only the source needs."""

    def __init__(
        self,
        source: KeyedFile,
        target: str | None,
        name: str,
        source_lang: str | None,
        target_lang: str | None,
        copy_all: bool = False,
    ) -> None:
        self.source, self.name, self.language, self.copy_all = source, name, target_lang, copy_all
        self.text = target
        self.target = source.parse_translation(target, name) if target and target.strip() else None
        if self.target and languages_conflict(declared := self.target.language, target_lang):
            raise PenaltyBeamError(f"{name} says that it is in {declared}, not in {target_lang}.")
        target_leaves = self.target.root.leaves() if self.target else ()
        self.existing = {leaf.key: leaf for leaf in target_leaves}
        source_language = parse_language(source_lang or source.language)
        is_same = not target_lang or source_language == parse_language(target_lang)
        self._new_language = None if is_same else target_lang
        self.strings: dict[str, ProgramString] = {}
        self._standard: dict[str, str] = {}  # Translations that need no model, by key.
        self.wanted = self._target_tree(source.root)
        self.unwritten: list[Skipped] = []

    def _target_tree(self, group: Node) -> Node:
        """The tree that the translation should have: the source's, with the target's plural forms."""
        if self._new_language:
            self._standard |= self.source.standard_translations(group, self._new_language)
        replacements: dict[Node, list[Node]] = {}
        for forms in self.source.plurals(group) if self._new_language else ():
            if all(node.role == "message" and node.children is None for node in forms.values()):
                first, *rest = forms.values()
                replacements |= {first: self._target_forms(forms)} | {node: [] for node in rest}
        children = []
        for child in group.children or ():
            if child.children is not None:
                children.append(self._target_tree(child))
                continue
            children += replacements.get(child, [child])
            if child.role == "message" and child not in replacements:
                self._add_string(child)
        return replace(group, children=children, original=group)

    def _parser(self, node: Node) -> Callable[[str], FormatString]:
        return partial(FormatString, flags=self.source.flags(node), place=node.key, tags=node.tags)

    def _add_string(
        self, node: Node, count: re.Pattern[str] | None = None, samples: tuple[int, ...] = ()
    ) -> ProgramString:
        context = Context(node.key, self.source.comment(node))
        self.strings[node.key] = ProgramString(
            node.text or "", self._parser(node), self._new_language, count, samples, context
        )
        return self.strings[node.key]

    def _target_forms(self, nodes: dict[str, Node]) -> list[Node]:
        """The forms of one plural that the translation needs."""
        count, other = self.source.count_pattern, nodes["other"]
        assert count and self._new_language
        singular, plural = (self._parser(n)(n.text or "") for n in (nodes.get("one", other), other))
        if self.source.marks_plurals:
            count = count_pattern(singular, plural, count.pattern)
        has_count = {name: bool(count.search(node.text or "")) for name, node in nodes.items()}
        is_ordinal = other.name.endswith("_ordinal_other")  # As i18next names them.
        needed, forms = target_forms(has_count, self._new_language, is_ordinal), []
        numbers = numbers_by_category(self._new_language, is_ordinal)
        # Without a count variable, `step_one` and `step_other` may not be a plural at all.
        is_plural = needed and (any(has_count.values()) or self.source.marks_plurals)
        for category in CATEGORIES:
            name, key = (category.join(each.rsplit("other", 1)) for each in (other.name, other.key))
            form = needed.get(category)
            # These platforms fall back to `other`, so translators leave out a form for millions.
            is_rare = not numbers.get(category) and category != "other"
            if is_rare and self.source.marks_plurals and other.key in self.existing:
                form = None
            is_kept = category in nodes and (category in self.source.always_used or not is_plural)
            if not form and (is_kept or (key in self.existing and self.existing[key].text)):
                form = PluralForm(category if category in nodes else "other", ())
            if form:
                node = nodes[form.source_category]
                if form.source_category != category:
                    node = replace(node, name=name, key=key, original=node)
                forms.append(node)
                # `other` stands in for any form that is missing.
                served = range(200) if category == "other" else numbers.get(category, ())
                self._add_string(node, count, form.samples).set_plural(plural, count, served)
        return forms

    def _untranslated(self) -> dict[str, tuple[Message, ...]]:
        """For each key that has no translation yet, the messages to translate."""
        return {
            key: () if key in self._standard else string.messages
            for key, string in self.strings.items()
            if self._translation(key) is None
        }

    def missing(self) -> Iterator[Message]:
        return chain.from_iterable(self._untranslated().values())

    def filled(self, results: Iterator[Translation], language: str | None) -> str:
        """The translated file, given one result for each of the `missing` messages."""
        changes = {key: [*islice(results, len(each))] for key, each in self._untranslated().items()}
        return self.write(changes, frozenset(), language=language)

    def _translation(self, key: str) -> str | None:
        """A key's existing translation, with format-string escapes such as `%%` undone."""
        node, string = self.existing.get(key), self.strings.get(key)
        if not (self.target and node and node.text and node.text.strip()):
            return None
        flags = string.format.flags if string else self.target.flags(node)
        return FormatString(node.text, flags).message.text

    def units(self) -> Iterator[Unit]:
        keys = set()
        lists = (group for group in (self.wanted, *self.wanted.groups()) if group.is_list)
        lists = (each for each in lists if any(leaf.role == "message" for leaf in each.leaves()))
        listed = {item for each in lists for item in each.children or ()}
        for leaf in self.wanted.leaves():
            if leaf.role != "local":
                keys.add(leaf.key)
            if leaf.role == "message":
                yield self._unit(leaf, self.strings[leaf.key])
            elif leaf.role == "constant" and leaf.text is not None:
                # An item that is not copied would shift those after it.
                is_missing = leaf in listed and leaf.key not in self.existing
                is_locale = leaf.value == self.source.locale_range
                if is_missing or not (is_locale or self._translation(leaf.key) is None):
                    yield self._unit(leaf, None)._replace(constant=leaf.text)
        for key, leaf in self.existing.items():
            if key not in keys and leaf.role != "local" and self._translation(key) is not None:
                yield self._unit(leaf, None)

    def _unit(self, leaf: Node, string: ProgramString | None) -> Unit:
        unit = Unit(leaf.key, (), self._translation(leaf.key))
        if string:
            unit = unit._replace(
                messages=string.messages,
                count_variable=string.count_variable,
                has_arguments=string.has_arguments,
            )
        if unit.text is None or not self.target:
            return unit._replace(line=self.source.line_of(leaf))
        node = self.existing[leaf.key]
        fault = (self.target.fault(node) or string.fault(node.text or "")) if string else ""
        return unit._replace(line=self.target.line_of(node), is_draft=node.is_draft, fault=fault)

    @cached_property
    def _surroundings(self) -> dict[str, Surroundings]:
        kept = {group.key for group in self.wanted.groups()}
        found = surroundings(self.target.root, kept) if self.target else ()
        return {each.leaf.key: each for each in found}

    @cached_property
    def _source_comments(self) -> set[str]:
        text, pattern = self.source.text, self.source.comment_pattern
        places = surroundings(self.source.root, frozenset())
        return {comment.words for each in places for comment in each.comments(text, pattern)}

    def _own_comments(self, key: str, find: Callable[..., list[Comment]]) -> list[Comment]:
        """A key's comments, except the developer's, which were copied from the source."""
        around = self._surroundings.get(key)
        found = find(around, self.text, self.source.comment_pattern) if around else []
        return [each for each in found if each.words not in self._source_comments]

    def comments(self, key: str) -> Iterator[str]:
        return (each.text for each in self._own_comments(key, Surroundings.comments))

    def write(
        self,
        changes: Mapping[str, Change],
        approved: Set[str],
        moved_from: Mapping[str, str] = {},
        language: str | None = None,
    ) -> str:
        self.unwritten = []
        # A text that moves to another key keeps the tags that its author added.
        tagged = (leaf for leaf in self.existing.values() if leaf.tags)
        tags_by_text = {self._translation(leaf.key): leaf.tags for leaf in tagged}
        values: dict[str, Message | None] = {}
        for key, change in changes.items():
            if change is None:
                values[key] = None
            elif isinstance(change, str):
                source_string = self.strings[key]
                tags = {**tags_by_text.get(change, {}), **source_string.format.tags}
                with_tags = FormatString(source_string.text, source_string.format.flags, "", tags)
                values[key] = with_tags.escape_text(change)
            elif key in self._standard:
                values[key] = Message(self._standard[key])
            else:
                values[key] = self.strings[key].build_translation(change)
                if not values[key]:
                    self.unwritten.append(Skipped(key, BROKEN_FORMAT_STRING))
        if self.text is not None and not values and not approved:
            return self.text
        moving = self._moving_comments(values, moved_from)
        target = self.target or self.source
        if moving:
            edits = {removal(target.text, each) for found in moving.values() for each in found}
            target = self._parse_written(splice(target.text, edits))
        editor = TreeEditor(self.source, target, self.wanted, values, approved, self.copy_all)
        written = self._parse_written(self.source.with_declarations(editor.text()))
        if moving:
            written = self._parse_written(written.with_comments(moving))
        is_new = not (self.target and self.target.locale_range and self.target.root.children)
        return written.with_locale(language or self.language) if is_new else written.text

    def _moving_comments(
        self, values: Mapping[str, Message | None], moved_from: Mapping[str, str]
    ) -> dict[str, list[Comment]]:
        """By new key. An entry that is written anew in its place also needs its comments put back."""
        rewritten = {key for key, leaf in self.existing.items() if leaf.replace_whole}
        origins = {key: key for key in rewritten - {*moved_from.values()}} | {**moved_from}
        changed = ((key, old) for key, old in origins.items() if values.get(key))
        found = ((key, self._own_comments(old, Surroundings.attached)) for key, old in changed)
        return {key: comments for key, comments in found if comments}

    def _parse_written(self, text: str) -> KeyedFile:
        try:
            return self.source.parse_translation(text, self.name)
        except PenaltyBeamError as error:
            raise PenaltyBeamError(f"The changes cannot be written. With them, {error}") from error


class KeyedDocument(Document):
    """Translates a keyed file by merging it into an empty translation."""

    def __init__(self, file: KeyedFile) -> None:
        self.file, self.source_language = file, file.language
        self.output_name = file.name  # It may say how to spell the target language.
        self._languages: tuple[str | None, str | None] = (None, None)

    def set_languages(self, source_lang: str | None, target_lang: str | None) -> None:
        self._languages = (source_lang, target_lang)
        vars(self).pop("_merge", None)

    @cached_property
    def _merge(self) -> KeyedMerge:
        return KeyedMerge(self.file, None, self.output_name, *self._languages, copy_all=True)

    def merge(
        self, target: str | None, name: str, source_lang: str | None, target_lang: str
    ) -> KeyedMerge:
        return KeyedMerge(self.file, target, name, source_lang, target_lang)

    def messages(self) -> Iterator[Message]:
        return self._merge.missing()

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        out.write(self._merge.filled(results, language))

    def skipped(self) -> Iterator[Skipped]:
        yield from self.file.skipped()
        yield from self._merge.unwritten
