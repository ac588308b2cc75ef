"""Run the finders in order, to mark everything in a message that is not plain prose."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

import regex

from ...utils.errors import PenaltyBeamError
from ...utils.languages import NOT_LATIN, UNSPACED, script_of
from ..edits import splice
from ..lexicon import lexicon_of
from ..marks import (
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
from ..masking import INITIALS, lookalikes
from ..message import Code, Message
from ..numbers import fragile_numbers
from . import code_blocks, formulas, icu, layout, markup, signs, values, verbatim

_SEPARATORS = re.compile("[\0\1\v\f\x1c-\x1e\x85\u2028\u2029]")
_TRIGGERS = re.compile("[^ a-z\u4e00-\u9fff]")  # No finder waits for the commonest characters.
_SPACED_WORD = rf"[^\W{UNSPACED}]++"
# Not `\X`, which takes quadratic time on a row of flags.
_CHARACTER = r"[^\s\0\1]\p{M}*+"
_ASCII_FORMS = {"‘": "'", "’": "'", "“": '"', "”": '"', "„": '"', "–": "-", "—": "-", "…": "..."}
_SUBSTITUTED = re.compile(f"[{''.join(_ASCII_FORMS)}]")
_AS_SHOWN = str.maketrans({BLANK: " ", WALL: " "} | {a: b[0] for a, b in _ASCII_FORMS.items()})
# Sentences of plain words and ordinary punctuation, which most finders need not read.
_UPPER, _LOWER = "[A-ZÀ-ÖØ-Þ]", "[a-zß-öø-ÿ]"
_PART = rf"(?:{_UPPER}?{_LOWER}{{1,30}}+|[A-Z]{{1,9}}+|[0-9]{{1,9}}+)"
_GAP = r"""(?:[-'’](?!(?i:yy|mm|dd|ss))|(?:(?<![ (][1a])[.,)"”]{1,2}+|:(?= ["“]))? ["“(]?)"""
_PLAIN_SENTENCES = re.compile(
    rf"""["“]?(?!Select|Traceback|Dim|Sub){_UPPER}{_LOWER}{{0,30}}+(?=,? )(?:{_GAP}{_PART})++"""
    rf"""(?<={_LOWER}{{2}})(?<!yy|dd|mm|ss)[.!?]["”]?"""
)
_LONGEST_CACHED = 500  # In characters. It bounds the cache's memory.
_KEEP_TIMEOUT = 1.0  # Seconds for one text. Only a pattern that backtracks without end needs more.

Finder = Callable[[str], Iterable[Mark]]
# Each finder runs only on a text with one of the characters beside it, if any are given.
Finders = Sequence[tuple[str, Finder]]
Unreadable = Callable[[str], Iterable[tuple[int, int]]]


class ScannedText(NamedTuple):
    """A message with its syntax marked, including the syntax inside plural and select branches."""

    text: str
    prose: str  # `text` with `BLANK` in place of its syntax.
    marks: list[tuple[Mark, str]]  # Each with its text.


class Scanner:
    """Finds a message's marks. The arguments are those of `Segmenter`."""

    def __init__(
        self,
        source_lang: str | None = None,
        unreadable: Unreadable = lambda _: (),
        protect: bool = True,
        identifiers: bool = True,
        keep: Sequence[str] = (),
    ) -> None:
        self.language, self.lexicon = source_lang, lexicon_of(source_lang)
        self.unreadable, self.protect, self.identifiers = unreadable, protect, identifiers
        self.keep = tuple(map(compile_pattern, keep))
        self.is_latin = script_of(source_lang) == "Latn"
        # An unknown character hides its whole word. In Latin text, a run of Chinese is one word.
        unspaced_run = f"[{UNSPACED}]++|" if self.is_latin else ""
        self.words = regex.compile(f"{unspaced_run}{_SPACED_WORD}|{_CHARACTER}")

    def scan(self, message: Message, in_plural: bool = False) -> tuple[list[Mark], str]:
        """The marks in order, and the text with those blanked. `in_plural` makes `#` a placeholder."""
        is_plain = self._is_plain(message)
        marks, prose = ([], message.text) if is_plain else self._syntax(message, in_plural)
        marks, prose = _run_finders(self._word_finders(message, is_plain), marks, prose)
        if not (marks := outermost(marks)):
            return marks, prose
        for place, mark in enumerate(marks if self.protect else ()):
            if verbatim.positional(message.text[mark.start : mark.end]):
                marks[place] = mark._replace(ordered=True)
        return merge(untangle(marks), prose), prose

    def _is_plain(self, message: Message) -> bool:
        return not (message.codes or self.keep) and bool(_PLAIN_SENTENCES.fullmatch(message.text))

    def _syntax(
        self, message: Message, in_plural: bool = False, finds_code: bool = True
    ) -> tuple[list[Mark], str]:
        """Like `scan`, but unsorted and only with the marks that a person must keep too."""
        if self._is_plain(message):
            return [], message.text
        find = _find_syntax if len(message.text) > _LONGEST_CACHED else _cached_syntax
        finders: Finders = (("\t\r\n", layout.breaks),)
        if self.protect:
            has_plurals = icu.has_argument(message.text)
            finders = _syntax_finders(
                self.language, message.markup, in_plural, has_plurals, finds_code
            )
        return find(message.text, message.codes, self.keep, finders)

    def read(self, message: Message, in_plural: bool = False) -> ScannedText:
        """Separate syntax from prose, as any translator must. Identifiers and numbers are prose."""
        marks, prose = self._syntax(message, in_plural)
        if not marks:
            return ScannedText(message.text, prose, [])
        spaces = [(m.start, m.end, " ") for m in marks if m.role == "space"]
        found, branches = [], []
        for mark in outermost(marks):
            found.append((mark, text := message.text[mark.start : mark.end]))
            if mark.is_code:  # It may be a message after all, whose variables must be compared.
                inner = self._syntax(message.slice(mark.start, mark.end), finds_code=False)[0]
                found += [(one, text[one.start : one.end]) for one in outermost(inner)]
            for start, end in ((mark.start + a, mark.start + b) for a, b in mark.branches):
                branch = self.read(message.slice(start, end), mark.in_plural)
                found += branch.marks
                branches.append((start, end, branch.prose))
        prose = splice(overwrite(prose, spaces).replace(WALL, BLANK), branches)
        return ScannedText(message.text, prose, found)

    def is_kept(self, text: str) -> bool:
        """Whether a `keep` pattern matches all of `text`."""
        return any(m[:2] == (0, len(text)) for pattern in self.keep for m in _kept(pattern, text))

    def keeps_possible_code(self, message: Message) -> bool:
        """Whether something is kept as code or as a setting, but may be prose."""
        return any(mark.in_doubt for mark in self._syntax(message)[0])

    def hides_all_words(self, message: Message) -> bool:
        """Whether the message has words, but none that the model can be shown."""
        prose = self.read(message).prose
        shown = blank(prose, self._unreadable(prose))
        return bool(LETTER.search(prose)) and not LETTER.search(shown)

    def substitutions(self, text: str) -> tuple[tuple[int, str], ...]:
        """Characters to replace for the model, such as curly quotes that its tokenizer lacks."""
        found = sorted(set(_SUBSTITUTED.findall(text))) if self.protect else []
        plainer = [(ord(sign), _ASCII_FORMS[sign]) for sign in found if any(self.unreadable(sign))]
        return (*plainer, *((ord(sign), " ") for sign in set(_SEPARATORS.findall(text))))

    def _word_finders(self, message: Message, is_plain: bool) -> Finders:
        """The finders of words that a person could translate, but a model would garble."""
        if not self.protect:
            return [(INITIALS, lookalikes)] if message.codes or self.keep else []
        literals = "", partial(values.literals, message=message.text)
        numbers = "", partial(fragile_numbers, language=self.language)
        if is_plain:
            return [literals, numbers, ("", self._unreadable)]
        formula_signs = "" if "\\" in message.text else formulas.SIGNS
        identifiers = [("", partial(verbatim.identifiers, lexicon=self.lexicon))]
        return [
            literals,
            (formula_signs, partial(formulas.find, message=message.text)),
            ("", signs.symbols),
            (signs.ASCII_SIGNS, signs.words_with_signs),
            *(identifiers if self.identifiers else ()),
            numbers,
            (INITIALS, lookalikes),
            ("", verbatim.hashes),
            ("", self._unreadable),
        ]

    def _unreadable(self, text: str) -> Iterator[Mark]:
        shown = text.translate(_AS_SHOWN)
        unknown = {at for start, end in self.unreadable(shown) for at in range(start, end)}
        # Models drop a word in another script even if they can read it, so hide those too.
        if self.is_latin and not text.isascii():
            unknown.update(letter.start() for letter in NOT_LATIN.finditer(text))
        for word in self.words.finditer(text) if unknown else ():
            if not unknown.isdisjoint(range(*word.span())):
                yield mark_of(word, "placeholder" if word[0][0].isalnum() else "decoration")


def _find_syntax(
    text: str, codes: Sequence[Code], keep: Sequence[regex.Pattern[str]], finders: Finders
) -> tuple[list[Mark], str]:
    marks, own = from_codes(codes), [("", partial(_kept, pattern)) for pattern in keep]
    return _run_finders([*own, *finders], marks, blank(_SEPARATORS.sub(" ", text), marks))


_cached_syntax = lru_cache(maxsize=4096)(_find_syntax)  # A source is read again for its flags.


@cache
def _syntax_finders(
    language: str | None, has_markup: bool, in_plural: bool, has_plurals: bool, finds_code: bool
) -> Finders:
    """The finders of syntax, in the order in which they run."""
    lexicon = lexicon_of(language)
    inside_words = signs.inside_words_with_tags if has_markup else signs.inside_words
    rows: list[tuple[bool, str, Finder]] = [
        (finds_code, "", partial(code_blocks.find, has_plurals=has_plurals)),
        (True, "\xad\u200b\u2060\ufeff<", inside_words),
        (True, "`<\\$", verbatim.code),
        (True, "{", partial(icu.arguments, in_plural=in_plural)),
        (True, "|", icu.choices),
        (in_plural, "#", icu.counts),
        (True, "|", layout.plural_counts),
        (True, "<[{", markup.tags if has_markup else markup.quoted_tags),
        (True, "[\\", markup.wrappers),
        (True, "{", markup.overrides),
        (True, "§&^~|\x1b\\", signs.colour_codes),
        (True, "*", signs.wildcards),
        (True, "", verbatim.copied),
        (True, "_", partial(verbatim.dunders, lexicon=lexicon)),
        (finds_code, "", partial(values.setting, lexicon=lexicon)),
        (True, "", values.help_columns),
        (has_markup, "&", markup.escaped_tags),
        (has_markup, "&\\", markup.entities),
        (has_markup, "", layout.list_markers),
        (True, ";,", layout.keyword_list),
        (True, "|;>›»→•·", layout.separators),
        (True, "\t\r\n\\<", partial(layout.breaks_and_wraps, lexicon=lexicon)),
        (has_markup, "*_~=[", markup.emphasis_and_links),
        (has_markup, "&_", markup.access_keys),
        (True, "/", values.answer_keys),
        (True, "[{", partial(signs.brackets, has_variables=has_markup)),
    ]
    return tuple((triggers, finder) for applies, triggers, finder in rows if applies)


def compile_pattern(pattern: str) -> regex.Pattern[str]:
    try:
        return regex.compile(pattern)
    except regex.error as error:
        raise PenaltyBeamError(
            f"`keep` has a bad regular expression, {pattern}: {error}."
        ) from None


def _kept(pattern: regex.Pattern[str], text: str) -> list[Mark]:
    try:
        matches = list(pattern.finditer(text, timeout=_KEEP_TIMEOUT))
    except TimeoutError:
        raise PenaltyBeamError(
            f"The `keep` pattern {pattern.pattern} backtracks too much: it took over "
            f"{_KEEP_TIMEOUT:g} s on one text. Simplify it, as by removing a repeat inside a repeat."
        ) from None
    return [mark_of(match) for match in matches if match[0]]


def _run_finders(finders: Finders, marks: list[Mark], prose: str) -> tuple[list[Mark], str]:
    """Run each finder on the text that the earlier ones have left unmarked."""
    characters = set(_TRIGGERS.findall(prose))
    for triggers, finder in finders:
        if triggers and characters.isdisjoint(triggers):
            continue
        if found := list(finder(prose)):
            found = _between_walls(found, prose)
            marks, prose = marks + found, blank(prose, found)
    return marks, prose


def _between_walls(marks: list[Mark], prose: str) -> list[Mark]:
    """The marks that do not reach across a break."""
    if WALL not in prose:
        return marks
    walls = [match.start() for match in re.finditer(WALL, prose)]
    return [one for one in marks if bisect_left(walls, one.start) == bisect_left(walls, one.end)]
