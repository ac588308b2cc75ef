"""Tell a header from a sentence, and find the source and the target among columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..base.errors import PenaltyBeamError
from ..base.languages import best_match, parse_language

_SOURCE = {"source", "src", "input", "original", "text", "sentence", "msgid", "原文"}
_TARGET = {"target", "tgt", "trg", "output", "translation", "translated", "reference", "ref"}
_TARGET |= {"msgstr", "译文"}
_NATIVE = {"中文": "zh", "英文": "en", "deutsch": "de", "français": "fr", "español": "es"}


def _plain(name: str) -> str:
    """`Source text` and `en_sentence` as `source` and `en`."""
    name = re.sub(r"(?i)[ _](text|sentence)$|^(text|sentence)[ _]", "", name.strip().strip('"'))
    return _NATIVE.get(name.lower(), name)


def _names_language(name: str) -> bool:
    # Three letters spell too many words, and `It` and `Es` are a translation, not two codes.
    code = re.split("[-_]", name)[0]
    is_word = len(code) <= 3 and (code.istitle() or (len(name) == 3 and not _is_alias(name)))
    return not is_word and parse_language(name) is not None


def _is_alias(code: str) -> bool:
    language = parse_language(code)
    return language is not None and len(language.code) == 2


@dataclass(frozen=True)
class Columns:
    """What the user and the model have said about which columns to read."""

    chosen: Sequence[str] | None = None  # Two names, or two numbers from 1.
    source_lang: str | None = None
    target_lang: str | None = None

    def is_header(self, cells: Sequence[str]) -> bool:
        if self.chosen and not all(name.isdigit() for name in self.chosen):
            return True
        names = [_plain(cell) for cell in cells]
        roles = {name.lower() in _SOURCE for name in names if name.lower() in _SOURCE | _TARGET}
        languages = {parse_language(name) for name in names if _names_language(name)}
        return len(roles) + len(languages) >= 2

    def find(self, names: Sequence[str], where: str) -> tuple[int, int]:
        """The places of the source and the target among `names`, which are empty without a header."""
        if self.chosen:
            if len(self.chosen) != 2:
                raise PenaltyBeamError("--columns takes two names or numbers: SOURCE,TARGET.")
            return column(self.chosen[0], names, where), column(self.chosen[1], names, where)
        plain = [_plain(name) for name in names]
        source = _named(plain, self.source_lang, _SOURCE)
        target = _named(plain, self.target_lang, _TARGET)
        if source is not None and target is not None and source != target:
            return source, target
        if len(names) == 2:
            return (1, 0) if source == 1 or target == 0 else (0, 1)
        found = f"columns {', '.join(names)}" if any(names) else f"{len(names)} column(s)"
        raise PenaltyBeamError(
            f"{where}: found {found}, and need a source and a target. "
            "Name them with --columns SOURCE,TARGET, and remove any title above the table."
        )


def _named(names: list[str], language: str | None, roles: set[str]) -> int | None:
    match = best_match(language, filter(_names_language, names)) if language else None
    if match:
        return names.index(match)
    places = [place for place, name in enumerate(names) if name.lower() in roles]
    return places[0] if len(places) == 1 else None


def column(wanted: str, names: Sequence[str], where: str) -> int:
    """The place of the column with this name, or with this number from 1."""
    places = [i for i, name in enumerate(names) if name.strip().lower() == wanted.strip().lower()]
    if len(places) > 1:
        raise PenaltyBeamError(f"{where}: {len(places)} columns are named {wanted!r}.")
    if places:
        return places[0]
    if wanted.isdigit() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    found = ", ".join(repr(name[:40]) for name in names)
    raise PenaltyBeamError(f"{where}: no column {wanted!r}. The columns are {found}.")
