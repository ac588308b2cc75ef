"""Find everything in a message that is no plain prose."""

import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

import regex

from ..base.errors import PenaltyBeamError
from ..base.languages import NOT_LATIN, UNSPACED, is_unspaced, parse_language
from . import icu, layout, markup, verbatim
from .edits import splice
from .marks import (
    BLANK,
    LETTER,
    WALL,
    Mark,
    blank,
    from_codes,
    mark_of,
    merge,
    outermost,
    overwrite,
    untangle,
)
from .masking import INITIALS, LOOKALIKE
from .message import Message
from .numbers import fragile_numbers
from .sentences import MISSING_SPACE

_SEPARATORS = regex.compile("[\0\1\v\f\x1c-\x1e\x85\u2028\u2029]")
_EMOJI = regex.compile(r"[\p{Emoji_Presentation}\ufe0f]")
# Not `\X`, which takes quadratic time on a row of flags.
_CHARACTER = r"[^\s\0\1](?:[\p{M}\p{Emoji_Modifier}\U000e0020-\U000e007f]|\u200d[^\s\0\1]?)*+"
_OWN_CHARACTER = rf"[^\W{UNSPACED}]++|{_CHARACTER}"
_PLAINER = {"‘": "'", "’": "'", "“": '"', "”": '"', "„": '"', "–": "-", "—": "-", "…": "..."}

Finder = Callable[[str], Iterable[Mark]]


class Scanner:
    def __init__(
        self,
        source_lang: str | None = None,
        knows: Callable[[str], bool] = lambda _: True,
        protect: bool = True,
        identifiers: bool = True,
        keep: Sequence[str] = (),
    ) -> None:
        self.knows, self.protect, self.identifiers = knows, protect, identifiers
        self.keep = [compile_pattern(pattern) for pattern in keep]
        # An unknown character takes its word with it, unless the source has no spaces to end words.
        foreign = "" if is_unspaced(source_lang) else f"[{UNSPACED}]++|"
        self.units = regex.compile(foreign + _OWN_CHARACTER)
        language = parse_language(source_lang) if source_lang else None
        self.latin_source = language is not None and language.script == "Latn"
        self.can_read = cache(self._can_read)

    def scan(self, message: Message, counted: bool = False) -> tuple[list[Mark], str]:
        """Its marks in order, and its text with those blanked. `counted` makes `#` a placeholder."""
        marks, prose = self.syntax(message, counted)
        marks, prose = _search(self._word_finders(message), marks, prose)
        if not marks:
            return marks, prose
        marks = outermost(marks)
        for place, mark in enumerate(marks if self.protect else ()):
            if verbatim.is_positional(message.text[mark.start : mark.end]):
                marks[place] = mark._replace(ordered=True)
        return merge(untangle(marks), prose), prose

    def syntax(self, message: Message, counted: bool = False) -> tuple[list[Mark], str]:
        """As `scan`, but only the marks that any translator must keep, in no order."""
        marks = from_codes(message.codes)
        prose = blank(_SEPARATORS.sub(" ", message.text), marks)
        return _search(self._finders(message, counted), marks, prose)

    def prose(self, message: Message, counted: bool = False) -> str:
        """Its text with `BLANK` for its syntax, and with the prose of ICU's branches."""
        marks, prose = self.syntax(message, counted)
        spaces = [(m.start, m.end, " ") for m in marks if m.role == "space"]
        branches = [
            (start, end, self.prose(message.slice(start, end), mark.counted))
            for mark in outermost(marks)
            for start, end in ((mark.start + a, mark.start + b) for a, b in mark.branches)
        ]
        return splice(overwrite(prose, spaces).replace(WALL, BLANK), branches)

    def reads_no_word(self, message: Message) -> bool:
        prose = self.prose(message)
        return not LETTER.search(blank(prose, self._unreadable(prose)))

    def readings(self, text: str) -> tuple[tuple[int, str], ...]:
        """For typographic quotes and dashes that the tokenizer lacks, the ASCII ones that it has."""
        plainer = _PLAINER.items() if self.protect else ()
        found = [(ord(sign), plain) for sign, plain in plainer if not self.can_read(sign)]
        return (*found, *((ord(sign), " ") for sign in _SEPARATORS.findall(text)))

    def _finders(self, message: Message, counted: bool) -> Iterator[tuple[str, Finder]]:
        """Each with the signs of which a text must have one, if any."""
        for pattern in self.keep:
            yield "", partial(verbatim.find, pattern)
        if not self.protect:
            yield "\t\r\n", layout.breaks
            return
        yield "`<", partial(verbatim.find, verbatim.CODE)
        yield "{", partial(icu.arguments, counted=counted)
        if counted:
            yield "#", partial(verbatim.find, icu.COUNT)
        yield "<[{", markup.tags if message.markup else markup.quoted_tags
        yield "{", markup.overrides
        yield "", partial(verbatim.find, verbatim.COPIED)
        if message.markup:
            yield "&", markup.escaped_tags
            yield "&\\", markup.entities
            yield "", layout.list_markers
        yield "\t\r\n\\<", layout.breaks_and_wraps
        if message.markup:
            yield "*_~[", markup.emphasis_and_links
            yield "&_", markup.access_keys
        yield "", verbatim.rules

    def _word_finders(self, message: Message) -> Iterator[tuple[str, Finder]]:
        """For the words that a person could translate, but a model would garble."""
        if not self.protect:
            if message.codes or self.keep:
                yield INITIALS, partial(verbatim.find, LOOKALIKE)
            return
        if self.identifiers:
            yield "", self._identifiers
        yield "", fragile_numbers
        yield INITIALS, partial(verbatim.find, LOOKALIKE)
        yield "", partial(verbatim.find, verbatim.ODD_WORD)
        yield "", self._unreadable

    def _identifiers(self, text: str) -> Iterator[Mark]:
        return verbatim.find(verbatim.IDENTIFIER, MISSING_SPACE.sub(" ", text))

    def _can_read(self, character: str) -> bool:
        # A word in another script is quoted, not written: models drop it even if they can read it.
        foreign = self.latin_source and NOT_LATIN.match(character)
        # Tokenizers turn `™` into `TM`, and `⁶` into `6`.
        is_sign = unicodedata.category(character) in ("So", "No", "Nl")
        respelt = is_sign and not unicodedata.is_normalized("NFKC", character)
        return self.knows(character) and not (foreign or respelt or _EMOJI.match(character))

    def _unreadable(self, text: str) -> Iterator[Mark]:
        unknown = {
            character
            for character in set(text) - {BLANK, WALL}
            if not (
                self.can_read(character) or self.can_read(_PLAINER.get(character, character)[0])
            )
        }
        for unit in self.units.finditer(text) if unknown else ():
            if not unknown.isdisjoint(unit[0]):
                yield mark_of(unit, "placeholder" if unit[0][0].isalnum() else "decoration")


def compile_pattern(pattern: str) -> regex.Pattern[str]:
    try:
        return regex.compile(pattern)
    except regex.error as error:
        raise PenaltyBeamError(
            f"`keep` has a bad regular expression, {pattern}: {error}."
        ) from None


def _search(
    finders: Iterable[tuple[str, Finder]], marks: list[Mark], prose: str
) -> tuple[list[Mark], str]:
    """Each finder sees only what the earlier ones have left."""
    for signs, finder in finders:
        if not signs or any(sign in prose for sign in signs):
            found = _between_walls(finder(prose), prose)
            marks, prose = marks + found, blank(prose, found) if found else prose
    return marks, prose


def _between_walls(marks: Iterable[Mark], prose: str) -> list[Mark]:
    walls = [match.start() for match in regex.finditer(WALL, prose)] if WALL in prose else []
    return [
        mark for mark in marks if bisect_left(walls, mark.start) == bisect_left(walls, mark.end)
    ]
