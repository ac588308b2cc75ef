"""The base class of the formats of keyed messages."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import ClassVar, Self

from ...text.edits import Edit, splice
from ...text.message import Message
from ...utils.cached import cached_property
from ...utils.errors import PenaltyBeamError
from ...utils.languages import language_tag, parse_variety, varieties_match
from ..document import Skipped
from ..lines import detect_line_end
from ..plurals import CATEGORIES
from .comments import C_COMMENT, Comment, Surroundings, insertions
from .tree import Node

# Matches only a comment that says nothing else: "Do not translate the name" is about one word.
_DO_NOT_TRANSLATE = re.compile(
    r"(?:#|//|/\*|<!--)[ \t]*+(?:NOI18N|(?:do[ _]not|don't)[ _](?:translate|locali[sz]e)"
    r"(?: this(?: string| line| message)?)?)[.!]?[ \t]*+(?:\*/|-->|[\r\n]|\Z)\s*+",
    re.IGNORECASE,
)
# The keys of settings: Rails' own, and a list of stored values such as Android's `theme_values`.
_RAILS_SETTING = re.compile(
    r"(?:^|\.)(?:round_mode|time\.[ap]m|i18n\.(?:plural|transliterate)\..*"
    r"|number\..*\.(?:(?:negative_)?format(?:\.unit)?|delimiter|separator))$"
)
_STORED_LIST = re.compile(
    r"(?:^|[._-])(?:order|values?|keys|ids|codes)$|(?:Values?|Keys|Ids|Codes)$"
)
_STORED_VALUE = re.compile(r"[a-z\d_.:-]*+(?:(?<=[a-z])[A-Z]\w*+)?|[A-Z\d_]++", re.A)
_LOCALE_IN_NAME = re.compile(r"(?<![A-Za-z])([a-z]{2,3}(?:[-_][A-Z\d][A-Za-z\d]{1,3}){0,2})$")
_SURROGATE = re.compile("[\ud800-\udfff]")


class KeyedFile:
    """A format overrides `read` and `serialize`, and the other hooks that its platform needs.

    For a translated file, `source` is the source file, which determines the dialect.
    """

    comment_pattern: ClassVar[re.Pattern[str]] = C_COMMENT
    # The variable that chooses a plural form.
    count_pattern: ClassVar[re.Pattern[str] | None] = None
    # Categories that the platform may ask for in any language.
    always_used: ClassVar[tuple[str, ...]] = ("zero",)
    marks_plurals: ClassVar[bool] = False  # The syntax marks plurals explicitly.
    is_sorted: ClassVar[bool] = False  # Keys are kept in alphabetical order.

    def __init__(self, text: str, name: str, source: Self | None = None) -> None:
        self.text, self.name, self.source = text, name, source
        self.line_end = detect_line_end(text)
        self.language: str | None = None  # The language that the file declares.
        self.locale_range: tuple[int, int] | None = None  # The offsets of that declaration.
        self.root = self.read()
        self._assign_keys(self.root, (), Counter())

    def read(self) -> Node:
        raise NotImplementedError

    def serialize(self, message: Message, old: str) -> str:
        """Write a value in the file's syntax, in the style of the raw value `old` where possible."""
        raise NotImplementedError

    def flags(self, node: Node) -> Sequence[str]:
        """The format-string syntaxes of a message, by their names in `format_strings.py`."""
        return ()

    def plurals(self, group: Node) -> Iterator[dict[str, Node]]:
        """Each plural among a group's children, as its forms by category."""
        children = group.children or []
        forms = {child.name: child for child in children if child.name in CATEGORIES}
        if self.count_pattern and "other" in forms:
            other = forms["other"]
            is_counted = bool(self.count_pattern.search(other.text or "") or self.flags(other))
            # One sign alone is not enough: a list of choices may also end in "Other".
            if sum([is_counted, "one" in forms, len(forms) == len(children)]) >= 2:
                yield forms

    def comment(self, leaf: Node) -> str:
        """The developer's note for translators: the comments just above the entry, and on its line."""
        around = Surroundings(leaf, leaf.gap_start, leaf.end)
        return " ".join(each.words for each in around.attached(self.text, self.comment_pattern))

    def with_comments(self, comments: Mapping[str, Sequence[Comment]]) -> str:
        """The file's text, with comments added to the entries of their keys."""
        edits: list[Edit] = []
        for leaf in (leaf for leaf in self.root.leaves() if leaf.key in comments):
            edits += insertions(self.text, leaf, comments[leaf.key], self.line_end)
        return splice(self.text, edits)

    def standard_translations(self, group: Node, language: str) -> dict[str, str]:
        """The translations, by key, of those children that a standard has fixed."""
        return {}

    def fault(self, leaf: Node) -> str:
        """Why the platform would reject the raw value, or an empty string."""
        return ""

    def key(self, path: tuple[str, ...]) -> str:
        return ".".join(path)

    def serialize_locale(self, language: str) -> str:
        raise NotImplementedError

    def locale_in_name(self, language: str) -> str | None:
        """The language's code as written in the file name, since platforms require the two to agree."""
        found = _LOCALE_IN_NAME.search(PurePath(self.name).stem)
        wanted, named = parse_variety(language), parse_variety(found[1] if found else None)
        return found[1] if found and wanted and named and varieties_match(wanted, named) else None

    def with_declarations(self, text: str) -> str:
        """Add to a translated file the declarations that entries copied from this file need."""
        return text

    def approved(self, node: Node) -> str:
        """The text of a draft entry, without its draft mark."""
        raise NotImplementedError

    def parse_translation(self, text: str, name: str) -> Self:
        """Parse a translation of this file."""
        return type(self)(text, name, self)

    def with_locale(self, language: str | None) -> str:
        """The file's text, with its declared language changed to `language`."""
        tag = language_tag(language)
        if not (self.locale_range and language and tag) or tag == language_tag(self.language):
            return self.text
        return splice(self.text, [(*self.locale_range, self.serialize_locale(language))])

    def _assign_keys(self, group: Node, path: tuple[str, ...], seen: Counter) -> None:
        """Set each node's key. A program uses the last of duplicate keys, so earlier ones are numbered."""
        children = group.children or []
        gap_starts = [group.value[0], *(child.end + len(group.separator) for child in children)]
        for child, gap_start in zip(reversed(children), reversed(gap_starts[:-1]), strict=True):
            is_leaf, child_path = child.children is None, (*path, child.name)
            key = self.key(child_path) if is_leaf else ".".join(child_path)
            seen[key, is_leaf] += 1
            child.key = key if seen[key, is_leaf] == 1 else f"{key}#{seen[key, is_leaf]}"
            child.gap_start = gap_start
            if not is_leaf:
                self._assign_keys(child, child_path, seen)
            elif _SURROGATE.search(child.name + (child.text or "")):
                raise self.error(child.value[0], "a string holds half of a surrogate pair")
            if self._is_excluded(child) or _is_setting(child):
                for leaf in child.leaves():
                    leaf.role = "constant" if leaf.role == "message" else leaf.role

    def _is_excluded(self, node: Node) -> bool:
        """Whether a comment just before the entry, or on its line, says not to translate it."""
        above = _DO_NOT_TRANSLATE.finditer(self.text, node.gap_start, node.value[0])
        return any(found.end() >= node.start for found in above) or (
            node.children is None
            and bool(_DO_NOT_TRANSLATE.search(self.text, node.value[1], node.end))
        )

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(r"\r\n?|\n", self.text))]

    def line(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def line_of(self, leaf: Node) -> int:
        return self.line(leaf.value[0])

    def error(self, offset: int, reason: str) -> PenaltyBeamError:
        return PenaltyBeamError(f"{self.name}, line {self.line(offset)}: {reason}.")

    def skipped(self) -> Iterator[Skipped]:
        """Text in places where it cannot be translated."""
        return iter(())


def _is_setting(node: Node) -> bool:
    """Whether a program reads the value, and would fail on a translation."""
    if node.children is None:
        return bool(_RAILS_SETTING.search(node.key))
    is_named = node.is_list and bool(_STORED_LIST.search(node.key))
    return is_named and all(_STORED_VALUE.fullmatch(each.text or "") for each in node.leaves())


def join_surrogates(text: str) -> str:
    """Join the surrogate pairs that escapes use for characters beyond U+FFFF."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
