"""What the readers of keyed messages share."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import ClassVar, Self

from ...text.edits import splice
from ...text.message import Message
from ...utils.cached import cached_property
from ...utils.errors import PenaltyBeamError
from ...utils.languages import fits, language_tag, variety
from ..document import Skipped
from ..plurals import CATEGORIES
from .tree import Node

# Only a comment that says nothing else. "Do not translate the name" is about one word.
_DO_NOT_TRANSLATE = re.compile(
    r"(?:#|//|/\*|<!--)[ \t]*+(?:NOI18N|(?:do[ _]not|don't)[ _](?:translate|locali[sz]e)"
    r"(?: this(?: string| line| message)?)?)[.!]?[ \t]*+(?:\*/|-->|\r?\n|\r?\Z)\s*+",
    re.IGNORECASE,
)
_LOCALE_IN_NAME = re.compile(r"(?<![A-Za-z])([a-z]{2,3}(?:[-_][A-Z\d][A-Za-z\d]{1,3}){0,2})$")
_SURROGATE = re.compile("[\ud800-\udfff]")


class KeyedFile:
    """A reader overrides `read` and `spell`, and whatever else its platform has.

    `source` is the file that this one translates, which tells what kind of file it is.
    """

    # The variable that chooses a plural form.
    count: ClassVar[re.Pattern[str] | None] = None
    # Categories that the platform may ask for in any language.
    always_used: ClassVar[tuple[str, ...]] = ("zero",)
    marks_plurals: ClassVar[bool] = False  # Its syntax says what is a plural.
    is_sorted: ClassVar[bool] = False  # It keeps its keys in the order of the alphabet.

    def __init__(self, text: str, name: str, source: Self | None = None) -> None:
        self.text, self.name, self.source = text, name, source
        self.line_end = next(iter(re.findall(r"\r\n?|\n", text[: 1 << 16])), "\n")
        self.language: str | None = None  # That the file says it is in.
        self.locale: tuple[int, int] | None = None  # Where that is spelled.
        self.root = self.read()
        self._name_entries(self.root, (), Counter())

    def read(self) -> Node:
        raise NotImplementedError

    def spell(self, message: Message, old: str) -> str:
        """A value as the file writes it. `old` is what it replaces, whose style it may keep."""
        raise NotImplementedError

    def flags(self, node: Node) -> Sequence[str]:
        """The kinds of format string that a message is, by the names in `directives.py`."""
        return ()

    def plurals(self, group: Node) -> Iterator[dict[str, Node]]:
        """The sets of forms among a group's children, by category."""
        children = group.children or []
        forms = {child.name: child for child in children if child.name in CATEGORIES}
        if self.count and "other" in forms:
            is_counted = bool(self.count.search(forms["other"].text or ""))
            # Any one of these alone fits a list of choices that ends in "Other".
            if is_counted + ("one" in forms) + (len(forms) == len(children)) >= 2:
                yield forms

    def fault(self, leaf: Node) -> str:
        """Why the platform would refuse the way that a value is spelled."""
        return ""

    def key(self, path: tuple[str, ...]) -> str:
        return ".".join(path)

    def spell_locale(self, language: str) -> str:
        raise NotImplementedError

    def locale_in_name(self, language: str) -> str | None:
        """The language as the file's name has it, since the platform wants the two to agree."""
        found = _LOCALE_IN_NAME.search(PurePath(self.name).stem)
        wanted, named = variety(language), variety(found[1] if found else None)
        return found[1] if found and wanted and named and fits(wanted, named) else None

    def completed(self, text: str) -> str:
        """A translation, with what the entries that are copied from this file depend on."""
        return text

    def approved(self, node: Node) -> str:
        """The entry of a draft, with its mark taken away."""
        raise NotImplementedError

    def counterpart(self, text: str, name: str) -> Self:
        return type(self)(text, name, self)

    def with_locale(self, language: str | None) -> str:
        """The text, declared to be in `language`."""
        tag = language_tag(language)
        if not (self.locale and language and tag) or tag == language_tag(self.language):
            return self.text
        return splice(self.text, [(*self.locale, self.spell_locale(language))])

    def _name_entries(
        self, group: Node, path: tuple[str, ...], seen: Counter[tuple[str, bool]]
    ) -> None:
        """Of two entries with one key a program gets the last, so the first is numbered."""
        children = group.children or []
        leads = [group.value[0], *(child.end + len(group.separator) for child in children)]
        for child, lead in zip(reversed(children), reversed(leads[:-1]), strict=True):
            is_leaf, own = child.children is None, (*path, child.name)
            key = self.key(own) if is_leaf else ".".join(own)
            seen[key, is_leaf] += 1
            child.key = key if seen[key, is_leaf] == 1 else f"{key}#{seen[key, is_leaf]}"
            child.lead = lead
            if not is_leaf:
                self._name_entries(child, own, seen)
            elif _SURROGATE.search(child.name + (child.text or "")):
                raise self.error(child.value[0], "a string holds half of a surrogate pair")
            if self._is_excluded(child):
                for leaf in child.leaves():
                    leaf.role = "constant" if leaf.role == "message" else leaf.role

    def _is_excluded(self, node: Node) -> bool:
        """Whether a comment just before it, or on its line, says not to translate it."""
        above = _DO_NOT_TRANSLATE.finditer(self.text, node.lead, node.value[0])
        return any(found.end() >= node.start for found in above) or (
            node.children is None
            and bool(_DO_NOT_TRANSLATE.search(self.text, node.value[1], node.end))
        )

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(r"\r\n?|\n", self.text))]

    def line(self, at: int) -> int:
        return bisect_right(self._line_starts, at)

    def line_of(self, leaf: Node) -> int:
        return self.line(leaf.value[0])

    def error(self, at: int, reason: str) -> PenaltyBeamError:
        return PenaltyBeamError(f"{self.name}, line {self.line(at)}: {reason}.")

    def skipped(self) -> Iterator[Skipped]:
        """Prose that lies where it cannot be translated."""
        return iter(())


def joined_surrogates(text: str) -> str:
    """Escapes write a character beyond U+FFFF as two halves."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
