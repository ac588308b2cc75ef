"""Tell a header from a sentence, and find the source and the target among columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...utils.errors import PenaltyBeamError
from ...utils.languages import Variety, closest, variety
from ..language_labels import labelled

_WORDS = {
    "source": "source src input original text sentence msgid 原文 源文 源文本 源语言",
    "target": "target tgt trg output translation translated reference ref msgstr "
    "译文 譯文 翻译 目标文本 目标语言",
    "other": "id key no no. nr # index number context comment comments note notes 编号 序号 备注",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
_ROLE = "|".join(f"{_WORDS['source']} {_WORDS['target']}".split())
_LONGEST_HEADING = 60


class _Heading(NamedTuple):
    role: str | None = None
    variety: Variety | None = None


@dataclass(frozen=True)
class Columns:
    """What the user and the model have said about which columns to read."""

    chosen: Sequence[str] | None = None  # Two names, or two numbers from 1.
    source_lang: str | None = None
    target_lang: str | None = None

    def _heading(self, cell: str) -> _Heading:
        """Also of `Source text`, `en_sentence` and `Target (zh-CN)`."""
        name, asked = cell.strip().strip('"*:：'), (self.source_lang, self.target_lang)
        if len(name) > _LONGEST_HEADING:
            return _Heading()
        name = re.sub(r"(?i)[ _](text|sentence)$|^(text|sentence)[ _]", "", " ".join(name.split()))
        if role := _ROLES.get(name.lower()):
            # `id` and `no` are languages only where those are asked for.
            found = labelled(name)
            is_asked = found and found.language in [v.language for v in map(variety, asked) if v]
            return _Heading(None, found) if is_asked else _Heading(role)
        both = re.fullmatch(rf"(?i)(?P<role>{_ROLE})(?: text)?[ _:(（-]+(?P<rest>.+?)[)）]?", name)
        both = both or re.fullmatch(rf"(?i)(?P<rest>.+?)[ _(（-]+(?P<role>{_ROLE})[)）]?", name)
        if both and (found := labelled(both["rest"], asked)):
            return _Heading(_ROLES[both["role"].lower()], found)
        return _Heading(None, labelled(name, asked))

    def is_header(self, cells: Sequence[str]) -> bool:
        """It has the chosen names, or it names two different things: `German, 德语` is a pair."""
        if names := {plain(name) for name in self.chosen or () if not name.isdigit()}:
            return names <= set(map(plain, cells))
        return len(set(map(self._heading, cells)) - {_Heading()}) >= 2

    def find(
        self, names: Sequence[str], where: str, how: str = "with --columns SOURCE,TARGET"
    ) -> tuple[int, int]:
        """The places of the source and the target among `names`, which are empty without a header."""
        if self.chosen:
            if len(self.chosen) != 2:
                raise PenaltyBeamError("--columns takes two names or numbers: SOURCE,TARGET.")
            return column(self.chosen[0], names, where), column(self.chosen[1], names, where)
        headings = [self._heading(name) for name in names]
        source = _named(headings, self.source_lang, "source")
        target = _named(headings, self.target_lang, "target")
        rest = [
            i for i, h in enumerate(headings) if h.role != "other" and i not in (source, target)
        ]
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
                f"one for {self.target_lang or 'the target'}. Name them {how}."
            )
        return source, target


def _named(headings: list[_Heading], language: str | None, role: str) -> int | None:
    wanted = variety(language)
    places = closest(wanted, [h.variety for h in headings], role == "source") if wanted else []
    if len(places) != 1:
        among = places or range(len(headings))
        places = [place for place in among if headings[place].role == role]
    return places[0] if len(places) == 1 else None


def _contradicts(heading: _Heading, language: str | None, is_source: bool) -> bool:
    wanted = variety(language)
    return bool(wanted and heading.variety and not closest(wanted, [heading.variety], is_source))


def plain(name: str) -> str:
    """Case and spacing do not tell columns apart."""
    return " ".join(name.split()).casefold()


def column(wanted: str, names: Sequence[str], where: str) -> int:
    """The place of the column with this name, or with this number from 1."""
    places = [i for i, name in enumerate(names) if plain(name) == plain(wanted)]
    if len(places) > 1:
        raise PenaltyBeamError(f"{where}: {len(places)} columns are named {wanted!r}.")
    if places:
        return places[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    found = ", ".join(repr(name[:40]) for name in names)
    raise PenaltyBeamError(f"{where}: no column {wanted!r}. The columns are {found}.")
