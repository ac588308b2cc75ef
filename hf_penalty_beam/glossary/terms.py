"""A list of terms, each with the renderings that are allowed."""

import hashlib
import json
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from ..base.errors import PenaltyBeamError
from ..base.files import Location
from ..corpus.terms import Entry, read_terms
from ..metrics.faults import WORD
from ..text.segment import Phrase

_SAME = str.maketrans("’‘‐‑", "''--")
Key = tuple[str, ...]


class Glossary:
    """From a dict. A value is a rendering, a list of those that are allowed, or None to keep the term."""

    def __init__(
        self,
        terms: Mapping[str, str | Sequence[str] | None] | Iterable[Entry],
        name: str = "The glossary",
    ) -> None:
        self.terms: dict[Key, tuple[str, ...]] = {}  # No renderings: it stays as it is written.
        first: dict[Key, Entry] = {}
        for entry in _entries(terms) if isinstance(terms, Mapping) else terms:
            key, renderings = _key(entry.term), tuple(dict.fromkeys(entry.renderings))
            renderings = () if renderings == (entry.term,) else renderings
            earlier = first.setdefault(key, entry)
            if _folded(self.terms.setdefault(key, renderings), key) != _folded(renderings, key):
                said = [
                    f"{' | '.join(one.renderings or [one.term])!r} ({one.place})"
                    for one in (earlier, entry)
                ]
                raise PenaltyBeamError(
                    f"{name} gives {entry.term!r} both as {said[0]} and as {said[1]}. "
                    "Remove one, or allow both in one entry, as `a | b`."
                )
        self.openings = {key[:end] for key in self.terms for end in range(1, len(key))}

    @classmethod
    def from_file(
        cls,
        path: Location,
        source_lang: str | None = None,
        target_lang: str | None = None,
        encoding: str | None = None,
    ) -> "Glossary":
        """A TSV, CSV, TMX or TBX file. The languages choose among those that it has."""
        return cls(read_terms(path, source_lang, target_lang, encoding), str(path))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(list(self.terms.items())).encode()).hexdigest()

    def find(self, text: str) -> list[Phrase]:
        """Whole words, in any case and in the plural, in order. Of terms that overlap, the longest wins."""
        matches = list(WORD.finditer(text))
        words, found = [fold(match[0]) for match in matches], []
        for first in range(len(words)):
            for last in range(first, len(words)):
                before = tuple(words[first:last])
                if before and before not in self.openings:
                    break
                for word in _singulars(words[last]):
                    if (forms := self.terms.get((*before, word))) is not None:
                        start, end = matches[first].start(), matches[last].end()
                        found.append(
                            Phrase(
                                start,
                                end,
                                forms
                                or (
                                    text[start : end - len(words[last]) + len(word)]
                                    if words[last].startswith(word)
                                    else text[start:end],
                                ),
                            )
                        )
                        break
        chosen, taken = [], bytearray(len(text))
        for phrase in sorted(found, key=lambda one: one.start - one.end):
            if not any(taken[phrase.start : phrase.end]):
                taken[phrase.start : phrase.end] = b"\1" * (phrase.end - phrase.start)
                chosen.append(phrase)
        return sorted(chosen)


GlossaryLike = Glossary | Mapping[str, str | Sequence[str] | None] | Location | None


def resolve_glossary(
    glossary: GlossaryLike, source_lang: str | None, target_lang: str | None
) -> Glossary | None:
    if glossary is None or isinstance(glossary, Glossary):
        return glossary
    if isinstance(glossary, Mapping):
        return Glossary(glossary)
    return Glossary.from_file(glossary, source_lang, target_lang)


def is_used(term: Phrase, translation: str) -> bool:
    """It may be inflected, or a part of a compound."""
    return any(fold(form) in fold(translation) for form in term.forms)


def fold(text: str) -> str:
    if text.isascii() and text.isalpha():
        return text.lower()
    return " ".join(unicodedata.normalize("NFKC", text).casefold().translate(_SAME).split())


def _key(term: str) -> Key:
    return tuple(map(fold, WORD.findall(term)))


def _folded(renderings: Sequence[str], key: Key) -> set[Key]:
    return set(map(_key, renderings)) or {key}


def _singulars(word: str) -> Iterator[str]:
    yield word
    if word.endswith("s") and len(word) > 2:  # Not `is` or `as`.
        yield word[:-1]
        if word.endswith(("ses", "xes", "zes", "ches", "shes", "oes")):
            yield word[:-2]
        if word.endswith("ies"):
            yield word[:-3] + "y"


def _entries(terms: Mapping[str, str | Sequence[str] | None]) -> Iterator[Entry]:
    for number, (term, value) in enumerate(terms.items(), 1):
        renderings = [value] if isinstance(value, str) else [term] if value is None else value
        texts = [term, *renderings] if isinstance(renderings, Sequence) and renderings else [None]
        if not all(isinstance(text, str) and text.strip() for text in texts):
            raise PenaltyBeamError(
                f"A glossary maps a term to text, a list of texts or None, not {term!r} to {value!r}."
            )
        yield Entry(term.strip(), tuple(text.strip() for text in renderings), f"entry {number}")
