"""A list of terms, each with the renderings that are allowed and those that are forbidden."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import regex

from ...formats.corpus.terms import TermEntry, read_terms
from ...text.marks import BLANK
from ...text.measures import WORD
from ...text.message import Message
from ...text.segmenting.segment import Phrase
from ...text.segmenting.segmenter import Segmenter
from ...utils.cached import cached_property
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ...utils.languages import parse_language
from .words import fold, is_chinese_word, is_form_of, root, stands_alone, unaccented

MAX_TERM_CHARACTERS = 500
_MAX_ENDING_LETTERS = 6  # A word has at most this many letters after the root of its term.


class Glossary:
    """Terms, and how each must be translated.

    Args:
        terms (`Mapping[str, str | Sequence[str] | None]`): Maps each term to its rendering, to a list of
            allowed renderings, or to `None` to keep it untranslated. The entries that a glossary file was
            parsed into work too.
        name (`str`, *optional*, defaults to `"The glossary"`): What error messages call the glossary.
    """

    def __init__(
        self,
        terms: Mapping[str, str | Sequence[str] | None] | Iterable[TermEntry],
        name: str = "The glossary",
    ) -> None:
        self.terms: dict[str, TermEntry] = {}
        for entry in _entries(terms) if isinstance(terms, Mapping) else terms:
            if (
                max(map(len, (entry.term, *entry.renderings, *entry.forbidden)))
                > MAX_TERM_CHARACTERS
            ):
                raise PenaltyBeamError(
                    f"{name} ({entry.place}): a term or its rendering may have at most "
                    f"{MAX_TERM_CHARACTERS} characters. Whole sentences belong in a memory."
                )
            self.terms[entry.term] = _merged(self.terms.get(entry.term, entry), entry, name)

    @classmethod
    def from_file(
        cls,
        path: StrPath,
        source_lang: str | None = None,
        target_lang: str | None = None,
        encoding: str | None = None,
    ) -> "Glossary":
        """Read a glossary from a file.

        Args:
            path (`str` or `os.PathLike`): A TSV, CSV, TMX or TBX file.
            source_lang (`str`, *optional*): The language of the terms, if the file has several.
            target_lang (`str`, *optional*): The language of the renderings, if the file has several.
            encoding (`str`, *optional*): The file's encoding, if it is not UTF-8.
        """
        return cls(read_terms(path, source_lang, target_lang, encoding), str(path))

    def __getstate__(self) -> dict[str, Any]:
        return {"terms": self.terms}  # Without caches, so that use does not change the pickle.

    @cached_property
    def digest(self) -> str:
        """A hash of the terms and their renderings."""
        entries = [entry._replace(place="") for entry in self.terms.values()]
        return hashlib.sha256(json.dumps(entries).encode()).hexdigest()

    @cached_property
    def _by_root(self) -> dict[str, list[tuple[TermEntry, list[str]]]]:
        index: dict[str, list[tuple[TermEntry, list[str]]]] = {}
        for entry in self.terms.values():
            words = WORD.findall(entry.term)
            index.setdefault(root(words[0]), []).append((entry, words))
        return index

    def find(self, text: str, language: str | None = None) -> list[Phrase]:
        """The terms in a text, in order, each with its offsets and renderings.

        Among overlapping terms the longest wins, then an uninflected one, then the one with most capitals.

        Args:
            text (`str`): The text to search.
            language (`str`, *optional*): Its language, for matching inflected forms. Without one, English.
        """
        parsed = parse_language(language or "en")
        code, matches = parsed.code if parsed else "", list(WORD.finditer(text))
        words, found = [match[0] for match in matches], []
        for first, word in enumerate(words):
            for entry, term_words in self._candidates(word):
                written = words[first : first + len(term_words)]
                if not _matches_entry(entry, term_words, written, code):
                    continue
                start, end = matches[first].start(), matches[first + len(term_words) - 1].end()
                if stands_alone(text, start, end, entry.term != entry.term.lower()) and (
                    code == "ja" or is_chinese_word(text, start, end)
                ):
                    capitals = sum(map(str.isupper, entry.term))
                    rank = start - end, fold(text[start:end]) != fold(entry.term), -capitals
                    found.append((rank, _phrase(entry, text, start, end)))
        chosen, taken = [], bytearray(len(text))
        for _, phrase in sorted(found):
            if not any(taken[phrase.start : phrase.end]):
                taken[phrase.start : phrase.end] = b"\1" * (phrase.end - phrase.start)
                chosen.append(phrase)
        return sorted(chosen)

    def in_prose(self, message: Message, segmenter: Segmenter) -> list[Phrase]:
        """Like `find`, but skips code, URLs and variables.

        Args:
            message (`Message`): The source text, with its inline codes.
            segmenter (`Segmenter`): Tells prose from code, and gives the source language.
        """
        words = WORD.findall(message.text)
        if not any(next(self._candidates(word), None) for word in words):
            return []  # A quick exit, before the slower work of telling prose from code.
        # Tags become spaces, since a tag may stand between a term's words.
        return self.find(segmenter.prose(message).replace(BLANK, " "), segmenter.source_lang)

    def faults(self, message: Message, translation: str, segmenter: Segmenter) -> list[str]:
        """Check a translation against the glossary.

        Args:
            message (`Message`): The source text, with its inline codes.
            translation (`str`): The translation to check.
            segmenter (`Segmenter`): Tells prose from code. `Segmenter(source_lang=...)` needs no model.

        Returns:
            `["terms"]` if a rendering is missing or a forbidden one is used, and otherwise `[]`.
        """
        terms = self.in_prose(message, segmenter)
        return [] if terms_are_followed(terms, translation) else ["terms"]

    def _candidates(self, word: str) -> Iterator[tuple[TermEntry, list[str]]]:
        """The entries whose first word `word` might be a form of, each with its words."""
        letters = unaccented(word)
        for end in range(max(0, len(letters) - _MAX_ENDING_LETTERS), len(letters) + 1):
            yield from self._by_root.get(letters[:end], ())


OneGlossary = Glossary | Mapping[str, str | Sequence[str] | None] | StrPath
GlossaryLike = OneGlossary | Sequence[OneGlossary] | None


def resolve_glossary(
    glossary: GlossaryLike,
    source_lang: str | None,
    target_lang: str | None,
    encoding: str | None = None,
) -> Glossary | None:
    """A `Glossary` from whatever a user may pass as one. A list of glossaries is merged."""
    if glossary is None or isinstance(glossary, Glossary):
        return glossary
    if isinstance(glossary, Mapping):
        return Glossary(glossary)
    if isinstance(glossary, str) or not isinstance(glossary, Sequence):
        return Glossary.from_file(glossary, source_lang, target_lang, encoding)
    entries = []
    for number, one in enumerate(glossary, 1):
        name = f"glossary {number}" if isinstance(one, Glossary | Mapping) else one
        part = resolve_glossary(one, source_lang, target_lang, encoding) or Glossary({})
        entries += [e._replace(place=f"{name}, {e.place}") for e in part.terms.values()]
    return Glossary(entries, "The list of glossaries") if entries else None


def terms_are_followed(terms: Sequence[Phrase], translation: str) -> bool:
    """Whether each term has a rendering, perhaps inflected or in a compound, and no forbidden one."""
    text = rest = fold(translation)
    for form in sorted({fold(f) for term in terms for f in term.forms}, key=len, reverse=True):
        # Blank out allowed renderings, since one may contain a forbidden one.
        if not any(form in fold(other) for term in terms for other in term.forbidden):
            rest = rest.replace(form, " ")
    return all(
        any(fold(form) in text for form in term.forms or [""])
        and not any(_has_word(rest, fold(form)) for form in term.forbidden)
        for term in terms
    )


def _has_word(text: str, form: str) -> bool:
    """Whether `form` occurs, in a cased script only at the start of a word: `alt` is not in `Inhalt`."""
    return bool(regex.search(r"(?<!\p{Cased}(?=\p{Cased}))" + regex.escape(form), text))


def _matches_entry(
    entry: TermEntry, term_words: list[str], words: list[str], language: str
) -> bool:
    """Whether `words` are forms of the entry's words. By default its capitals count, except title case."""

    def has_case(word: str, term_word: str) -> bool:
        letters = list(zip(word, term_word, strict=False))
        if entry.is_case_sensitive is not None:
            return not entry.is_case_sensitive or all(
                a.isupper() == b.isupper() for a, b in letters
            )
        is_heading = len(term_words) > 1 and term_word.istitle()
        return is_heading or all(a.isupper() for a, b in letters if b.isupper())

    return len(words) == len(term_words) and all(
        is_form_of(word, term_word, language) and has_case(word, term_word)
        for word, term_word in zip(words, term_words, strict=True)
    )


def _phrase(entry: TermEntry, text: str, start: int, end: int) -> Phrase:
    forms = entry.renderings
    if forms == (entry.term,):  # Untranslated: keep the source's spelling, without its ending.
        bare = text[start : start + len(entry.term)]
        forms = (bare if fold(bare) == fold(entry.term) else text[start:end],)
    return Phrase(start, end, forms, forbidden=entry.forbidden)


def _merged(earlier: TermEntry, entry: TermEntry, name: str) -> TermEntry:
    """Combine two entries for one term, or raise an error if they contradict each other."""
    allowed = [set(map(fold, one.renderings)) for one in (earlier, entry)]
    if all(allowed) and allowed[0] != allowed[1]:
        descriptions = [f"{' | '.join(one.renderings)!r} ({one.place})" for one in (earlier, entry)]
        raise PenaltyBeamError(
            f"{name} gives {entry.term!r} both as {descriptions[0]} and as {descriptions[1]}. "
            "Remove one, or allow both in one entry, as `a | b`."
        )
    forbidden = tuple(dict.fromkeys(earlier.forbidden + entry.forbidden))
    if both := (allowed[0] | allowed[1]) & set(map(fold, forbidden)):
        places = " and ".join(dict.fromkeys([earlier.place, entry.place]))
        raise PenaltyBeamError(
            f"{name} both allows and forbids {min(both)!r} for {entry.term!r} ({places})."
        )
    kept = earlier if earlier.renderings else entry
    return kept._replace(renderings=tuple(dict.fromkeys(kept.renderings)), forbidden=forbidden)


def _entries(terms: Mapping[str, str | Sequence[str] | None]) -> Iterator[TermEntry]:
    for number, (term, value) in enumerate(terms.items(), 1):
        renderings = [value] if isinstance(value, str) else [term] if value is None else value
        texts = [term, *renderings] if isinstance(renderings, Sequence) and renderings else [None]
        if not all(isinstance(text, str) and text.strip() for text in texts):
            raise PenaltyBeamError(
                f"A glossary maps a term to text, a list of texts or None, not {term!r} to {value!r}."
            )
        yield TermEntry(term.strip(), tuple(text.strip() for text in renderings), f"entry {number}")
