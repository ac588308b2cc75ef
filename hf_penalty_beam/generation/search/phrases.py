"""Which of a sentence's required phrases a hypothesis has written, and which tokens would go on with one.

It reads text and not ids, so a phrase counts however it is cut into tokens, and inside a compound too.
"""

import re
import unicodedata
from bisect import bisect_left
from codecs import getincrementaldecoder
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from ...models.vocabulary import TokenTable
from ...text.segmenting.segment import Phrase

# A letter of a script that has spaces between its words.
_LETTER = regex.compile(
    r"(?![\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])\p{L}"
)
# These stand for the last character of a number or a word that is part of no phrase.
_SOME_DIGIT, _SOME_LETTER = "\u0660", "\u01bb"
_SHORT = 3  # A form of so few letters would turn up inside other words by chance.


class Progress(NamedTuple):
    met: frozenset[int] = frozenset()
    tail: str = " "  # The end of the text, from the character before the place where a phrase may have begun.
    pending: bytes = b""  # The first bytes of a character, where a token has ended inside one.


class Moves(NamedTuple):
    """What is left to do for one phrase."""

    tokens: tuple[int, ...] = ()  # Each begins it, or goes on with it.
    begun: bool = False


def as_tokenized(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


class Automaton:
    def __init__(
        self, phrases: Sequence[Phrase], table: TokenTable, forbidden: Sequence[str] = ()
    ) -> None:
        self.phrases, self.table = phrases, table
        self.forms = [[as_tokenized(form) for form in phrase.forms] for phrase in phrases]
        self.patterns = [
            _pattern(forms, one.once) for one, forms in zip(phrases, self.forms, strict=True)
        ]
        allowed = [form.lower() for forms in self.forms for form in forms]
        # One that is part of an allowed form must be written on the way to that.
        spelt = (as_tokenized(form).lower() for form in forbidden)
        self.forbidden = [form for form in spelt if not any(form in other for other in allowed)]
        self.has_bans = bool(self.forbidden) or any(one.once for one in phrases)
        self.openings = {
            form[:end] for form in allowed + self.forbidden for end in range(1, len(form) + 1)
        }
        self.longest = max(map(len, self.openings), default=0)
        # A term that comes again may be left to a pronoun.
        self.optional = [
            not any(c.isdigit() for c in one.forms[0])
            and any(one.forms == other.forms for other in phrases[:n])
            for n, one in enumerate(phrases)
        ]
        # Placeholders take their matches first, so that the 1 of X1 is no number.
        self.order = sorted(range(len(phrases)), key=lambda index: not phrases[index].once)

    def advance(self, progress: Progress, piece: bytes) -> Progress:
        decoder = getincrementaldecoder("utf-8")("ignore")
        written = decoder.decode(progress.pending + piece)
        text, met, taken = progress.tail + written, set(progress.met), set[object]()
        for index in self.order:
            phrase = self.phrases[index]
            if index in met and not phrase.once:
                continue
            for match in self.patterns[index].finditer(text, 1):
                # A number is whole only once something follows it.
                end = match.end() + match[0][-1].isdigit()
                keys = {(end, None), (end, phrase.forms)}
                if len(progress.tail) < end <= len(text) and taken.isdisjoint(keys):
                    met.add(index)
                    taken.add((end, None if phrase.once else phrase.forms))
                    break
        for start in range(max(1, len(text) - self.longest), len(text) + 1):
            before = _kind(text[start - 1])
            inside_number = before == _SOME_DIGIT and text[start : start + 1].isdigit()
            if start == len(text) or (text[start:].lower() in self.openings and not inside_number):
                break
        return Progress(frozenset(met), (before or " ") + text[start:], decoder.getstate()[0])

    def moves(self, progress: Progress) -> tuple[list[Moves | None], list[int]]:
        """For each phrase its moves, or None if it is met; and the tokens that would spoil one."""
        met, before, tail = self.advance(progress, b" ").met, progress.tail[0], progress.tail[1:]
        last = _kind(progress.tail[-1])
        found: list[Moves | None] = []
        banned: set[int] = set()
        for index, (phrase, forms) in enumerate(zip(self.phrases, self.forms, strict=True)):
            # A phrase may be found inside a word, but it is never pushed into one.
            rests = [
                form[len(tail) :]
                for form in forms
                if tail and form.lower().startswith(tail.lower()) and _kind(form[0]) != before
            ]
            is_due = index not in met and (phrase.after < 0 or phrase.after in met)
            if (phrase.once and tail and forms[0].startswith(tail)) or index in met - progress.met:
                banned.update(self.table.numerals)  # They would make another name or number of it.
            if phrase.once and not is_due:
                banned.update(self.table.ids.get(space + forms[0], -1) for space in ("", " "))
            if not is_due:
                found.append(None if index in met else Moves())
                continue
            rests = [rest for rest in rests if rest]
            starts = [f" {form}" for form in forms] + [
                f for f in forms if not last or _kind(f[0]) != last
            ]
            if progress.pending:
                found.append(self._within_character(progress.pending, rests + starts))
                continue
            tokens = {self.table.first_token(text) for text in rests or starts}
            if not rests and len(tokens) > 1:  # A space alone begins nothing.
                tokens.discard(self.table.ids.get(" "))
            found.append(Moves(tuple(sorted(t for t in tokens if t is not None)), bool(rests)))
        allowed = {token for one in found if one and one.begun for token in one.tokens}
        return found, sorted((banned - allowed - {-1}) | self._completing(progress))

    def _within_character(self, pending: bytes, texts: Sequence[str]) -> Moves:
        rests = {
            text.encode()[len(pending) :] for text in texts if text.encode().startswith(pending)
        }
        tokens = {token for token in map(self.table.first_token, rests) if token is not None}
        return Moves(tuple(sorted(tokens)), bool(tokens))

    def _completing(self, progress: Progress) -> set[int]:
        """The tokens that would complete a forbidden form, where that begins a word."""
        tokens, tail = set(), progress.tail.lower()
        for form in self.forbidden:
            begins = regex.compile(
                f"(?<!{_LETTER.pattern})" * bool(_LETTER.match(form)) + regex.escape(form)
            )
            for token in _sharing(self.table, form):
                text = (
                    (progress.pending + self.table.pieces[token]).decode(errors="replace").lower()
                )
                if any(match.end() > len(tail) for match in begins.finditer(tail + text, 1)):
                    tokens.add(token)
        return tokens


@lru_cache(256)
def _sharing(table: TokenTable, form: str) -> list[int]:
    """The tokens that have a form in them, or begin with its last bytes."""
    pieces, lowered = _sorted_pieces(table)
    tokens = {
        table.by_piece[piece] for piece, text in zip(pieces, lowered, strict=True) if form in text
    }
    for spelling in {form.encode(), form.upper().encode()}:
        for end in (spelling[start:] for start in range(1, len(spelling))):
            begun = pieces[bisect_left(pieces, end) : bisect_left(pieces, end + b"\xff")]
            tokens.update(map(table.by_piece.__getitem__, begun))
    return sorted(tokens)


@lru_cache(2)
def _sorted_pieces(table: TokenTable) -> tuple[list[bytes], list[str]]:
    pieces = sorted(table.by_piece)
    return pieces, [piece.decode(errors="replace").lower() for piece in pieces]


def _kind(character: str) -> str:
    return _SOME_DIGIT if character.isdigit() else _SOME_LETTER * bool(_LETTER.match(character))


def _pattern(forms: Sequence[str], exact: bool) -> re.Pattern[str]:
    def bounded(form: str) -> str:
        is_short = len(form) <= _SHORT and _LETTER.match(form) and not exact
        before = r"(?<!\d)" * form[0].isdigit() + f"(?<![a-z{_SOME_LETTER}])" * bool(is_short)
        return before + re.escape(form) + r"(?!\d)" * form[-1].isdigit()

    return re.compile("|".join(map(bounded, forms)), 0 if exact else re.IGNORECASE)
