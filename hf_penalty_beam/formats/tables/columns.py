"""Detect a header row, and find the source and target columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...utils.errors import PenaltyBeamError
from ...utils.languages import Variety, best_variety_indices, parse_language, parse_variety
from ..language_labels import parse_language_label

_HEADINGS_BY_ROLE = {
    "source": "source src input original text sentence msgid 原文 源文 源文本 源语言",
    "target": "target tgt trg output translation translated reference ref msgstr "
    "译文 譯文 翻译 目标文本 目标语言",
    "other": "id key no no. nr # index number context comment comments note notes 编号 序号 备注",
}
_ROLES = {word: role for role, words in _HEADINGS_BY_ROLE.items() for word in words.split()}
_ROLE = "|".join(f"{_HEADINGS_BY_ROLE['source']} {_HEADINGS_BY_ROLE['target']}".split())
_ROLE_FIRST = re.compile(rf"(?i)(?P<role>{_ROLE})(?: text)?[ _:(（-]+(?P<language>.+?)[)）]?")
_ROLE_LAST = re.compile(rf"(?i)(?P<language>.+?)[ _(（-]+(?P<role>{_ROLE})[)）]?")
_LONGEST_HEADING = 60


class _Heading(NamedTuple):
    role: str | None = None
    variety: Variety | None = None


@dataclass(frozen=True)
class Columns:
    """Selects the source and target columns, by the user's choice or by the model's languages."""

    chosen: Sequence[str] | None = None  # Two names, or two numbers from 1.
    source_lang: str | None = None
    target_lang: str | None = None

    def _parse_heading(self, cell: str) -> _Heading:
        """Parse the role and language of a heading like `Source text`, `en_sentence`, `Target (zh)`."""
        name, requested = cell.strip().strip('"*:：'), (self.source_lang, self.target_lang)
        if len(name) > _LONGEST_HEADING:
            return _Heading()
        name = re.sub(r"(?i)[ _](text|sentence)$|^(text|sentence)[ _]", "", " ".join(name.split()))
        if role := _ROLES.get(name.lower()):
            # `id` and `no` count as language codes only if those languages are requested.
            found = parse_language_label(name)
            is_requested = found and found.language in map(parse_language, requested)
            return _Heading(None, found) if is_requested else _Heading(role)
        both = _ROLE_FIRST.fullmatch(name) or _ROLE_LAST.fullmatch(name)
        if both and (found := parse_language_label(both["language"], requested)):
            return _Heading(_ROLES[both["role"].lower()], found)
        return _Heading(None, parse_language_label(name, requested))

    def is_header(self, cells: Sequence[str]) -> bool:
        """Whether a row has the chosen names, or two distinct headings. `German, 德语` is a pair."""
        if names := {normalized(name) for name in self.chosen or () if not name.isdigit()}:
            return names <= set(map(normalized, cells))
        return len(set(map(self._parse_heading, cells)) - {_Heading()}) >= 2

    def find(
        self, names: Sequence[str], where: str, advice: str = "with --columns SOURCE,TARGET"
    ) -> tuple[int, int]:
        """The indices of the source and target columns. Without a header, `names` are empty strings."""
        if self.chosen:
            if len(self.chosen) != 2:
                raise PenaltyBeamError("--columns takes two names or numbers: SOURCE,TARGET.")
            first, second = (column_index(column, names, where) for column in self.chosen)
            return first, second
        headings = [self._parse_heading(name) for name in names]
        source = _find_heading(headings, self.source_lang, "source")
        target = _find_heading(headings, self.target_lang, "target")
        unused = (index for index in range(len(names)) if index not in (source, target))
        rest = [index for index in unused if headings[index].role != "other"]
        if len(rest) == (source is None) + (target is None):
            source = rest.pop(0) if source is None else source
            target = rest.pop(0) if target is None else target
        found = f"columns {', '.join(names)}" if any(names) else f"{len(names)} column(s)"
        if (
            source is None
            or target is None
            or source == target
            or _contradicts(headings[source], self.source_lang, is_source=True)
            or _contradicts(headings[target], self.target_lang, is_source=False)
        ):
            raise PenaltyBeamError(
                f"{where}: found {found}, and need one for {self.source_lang or 'the source'} and "
                f"one for {self.target_lang or 'the target'}. Name them {advice}."
            )
        return source, target


def _find_heading(headings: list[_Heading], language: str | None, role: str) -> int | None:
    offered = [heading.variety for heading in headings]
    indices = best_variety_indices(parse_variety(language), offered, role == "source")
    if len(indices) != 1:
        candidates = indices or range(len(headings))
        indices = [index for index in candidates if headings[index].role == role]
    return indices[0] if len(indices) == 1 else None


def _contradicts(heading: _Heading, language: str | None, is_source: bool) -> bool:
    wanted, found = parse_variety(language), heading.variety
    return bool(wanted and found and not best_variety_indices(wanted, [found], is_source))


def normalized(name: str) -> str:
    """Normalize a column name: case and spacing are ignored."""
    return " ".join(name.split()).casefold()


def column_index(wanted: str, names: Sequence[str], where: str) -> int:
    """The index of the column with this name, or with this number counted from 1."""
    indices = [i for i, name in enumerate(names) if normalized(name) == normalized(wanted)]
    if len(indices) > 1:
        raise PenaltyBeamError(f"{where}: {len(indices)} columns are named {wanted!r}.")
    if indices:
        return indices[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    found = ", ".join(repr(name[:40]) for name in names)
    raise PenaltyBeamError(f"{where}: no column {wanted!r}. The columns are {found}.")
