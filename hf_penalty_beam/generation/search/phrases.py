"""Tracks which required phrases a hypothesis has written, and which tokens would continue one.

Matching is on text, not ids, so a phrase counts in any tokenisation, and inside a compound too.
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
# Stand-ins for any digit or letter before a possible phrase, so that equivalent states are equal.
_ANY_DIGIT, _ANY_LETTER = "\u0660", "\u01bb"
_SHORT_FORM = 3  # A form of up to this many letters would turn up inside other words by chance.


class MatchState(NamedTuple):
    """How far one hypothesis has got with its phrases."""

    met: frozenset[int] = frozenset()  # The indices of the phrases that it has written.
    tail: str = " "  # The end of the text that may begin a phrase, with the character before it.
    pending: bytes = b""  # The first bytes of a character, if the last token ended inside one.


class Continuation(NamedTuple):
    """The tokens that would begin one missing phrase or, if it is `begun`, continue it."""

    tokens: tuple[int, ...] = ()
    begun: bool = False


def as_tokenized(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


class PhraseMatcher:
    """A state machine over the output's text, for one sentence's required and forbidden phrases."""

    def __init__(
        self, phrases: Sequence[Phrase], table: TokenTable, forbidden: Sequence[str] = ()
    ) -> None:
        self.phrases, self.table = phrases, table
        self.forms = [[as_tokenized(form) for form in phrase.forms] for phrase in phrases]
        self.patterns = [
            _pattern(forms, one.once) for one, forms in zip(phrases, self.forms, strict=True)
        ]
        allowed = [form.lower() for forms in self.forms for form in forms]
        # A forbidden form inside an allowed one cannot be banned.
        normalized = (as_tokenized(form).lower() for form in forbidden)
        self.forbidden = [
            form for form in normalized if not any(form in other for other in allowed)
        ]
        self.has_bans = bool(self.forbidden) or any(one.once for one in phrases)
        self.prefixes = {
            form[:end] for form in allowed + self.forbidden for end in range(1, len(form) + 1)
        }
        self.longest = max(map(len, self.prefixes), default=0)
        # A repeated term is optional, since a pronoun may replace it.
        self.optional = [
            not any(c.isdigit() for c in one.forms[0])
            and any(one.forms == other.forms for other in phrases[:n])
            for n, one in enumerate(phrases)
        ]
        # Placeholders are matched first, so that the 1 of X1 does not count as a number.
        self.order = sorted(range(len(phrases)), key=lambda index: not phrases[index].once)

    def advance(self, state: MatchState, piece: bytes) -> MatchState:
        """The state after a token whose bytes are `piece`."""
        decoder = getincrementaldecoder("utf-8")("ignore")
        written = decoder.decode(state.pending + piece)
        text, met, taken = state.tail + written, set(state.met), set[object]()
        for index in self.order:
            phrase = self.phrases[index]
            if index in met and not phrase.once:
                continue
            for match in self.patterns[index].finditer(text, 1):
                # A number is whole only once something follows it.
                end = match.end() + 1 if match[0][-1].isdigit() else match.end()
                keys = {(end, None), (end, phrase.forms)}
                if len(state.tail) < end <= len(text) and taken.isdisjoint(keys):
                    met.add(index)
                    taken.add((end, None if phrase.once else phrase.forms))
                    break
        for start in range(max(1, len(text) - self.longest), len(text) + 1):
            before = _character_class(text[start - 1])
            inside_number = before == _ANY_DIGIT and text[start : start + 1].isdigit()
            if start == len(text) or (text[start:].lower() in self.prefixes and not inside_number):
                break
        return MatchState(frozenset(met), (before or " ") + text[start:], decoder.getstate()[0])

    def continuations(self, state: MatchState) -> tuple[list[Continuation | None], list[int]]:
        """Each phrase's continuation (None if it is written), and the tokens to ban."""
        met, before, tail = self.advance(state, b" ").met, state.tail[0], state.tail[1:]
        last = _character_class(state.tail[-1])
        found: list[Continuation | None] = []
        banned: set[int] = set()
        for index, (phrase, forms) in enumerate(zip(self.phrases, self.forms, strict=True)):
            # A phrase counts inside a word, but is never forced into the middle of one.
            remainders = [
                form[len(tail) :]
                for form in forms
                if tail
                and form.lower().startswith(tail.lower())
                and _character_class(form[0]) != before
            ]
            may_come_next = index not in met and (phrase.after < 0 or phrase.after in met)
            if (phrase.once and tail and forms[0].startswith(tail)) or index in met - state.met:
                banned.update(
                    self.table.digit_tokens
                )  # A digit would change the placeholder or number.
            if phrase.once and not may_come_next:
                banned.update(self.table.ids.get(space + forms[0], -1) for space in ("", " "))
            if not may_come_next:
                found.append(None if index in met else Continuation())
                continue
            remainders = [remainder for remainder in remainders if remainder]
            starts = [f" {form}" for form in forms] + [
                f for f in forms if not last or _character_class(f[0]) != last
            ]
            if state.pending:
                found.append(self._within_character(state.pending, remainders + starts))
                continue
            tokens = {self.table.first_token(text) for text in remainders or starts}
            if not remainders and len(tokens) > 1:  # A bare space does not start a phrase.
                tokens.discard(self.table.ids.get(" "))
            found.append(
                Continuation(tuple(sorted(t for t in tokens if t is not None)), bool(remainders))
            )
        allowed = {token for one in found if one and one.begun for token in one.tokens}
        return found, sorted((banned - allowed - {-1}) | self._completing_forbidden(state))

    def _within_character(self, pending: bytes, texts: Sequence[str]) -> Continuation:
        """The tokens that continue one of `texts`, after the `pending` bytes of its first character."""
        remainders = {
            text.encode()[len(pending) :] for text in texts if text.encode().startswith(pending)
        }
        tokens = {token for token in map(self.table.first_token, remainders) if token is not None}
        return Continuation(tuple(sorted(tokens)), bool(tokens))

    def _completing_forbidden(self, state: MatchState) -> set[int]:
        """The tokens that would complete a forbidden form at the start of a word."""
        tokens, tail = set(), state.tail.lower()
        for form in self.forbidden:
            word_start = f"(?<!{_LETTER.pattern})" if _LETTER.match(form) else ""
            pattern = regex.compile(word_start + regex.escape(form))
            for token in _overlapping_tokens(self.table, form):
                text = (state.pending + self.table.pieces[token]).decode(errors="replace").lower()
                if any(match.end() > len(tail) for match in pattern.finditer(tail + text, 1)):
                    tokens.add(token)
        return tokens


@lru_cache(256)
def _overlapping_tokens(table: TokenTable, form: str) -> list[int]:
    """The tokens that contain `form`, or begin with its last bytes."""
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


def _character_class(character: str) -> str:
    if character.isdigit():
        return _ANY_DIGIT
    return _ANY_LETTER if _LETTER.match(character) else ""


def _pattern(forms: Sequence[str], exact: bool) -> re.Pattern[str]:
    def bounded(form: str) -> str:
        is_short = len(form) <= _SHORT_FORM and _LETTER.match(form) and not exact
        no_digit_before = r"(?<!\d)" if form[0].isdigit() else ""
        no_letter_before = f"(?<![a-z{_ANY_LETTER}])" if is_short else ""
        no_digit_after = r"(?!\d)" if form[-1].isdigit() else ""
        return no_digit_before + no_letter_before + re.escape(form) + no_digit_after

    return re.compile("|".join(map(bounded, forms)), 0 if exact else re.IGNORECASE)
