"""What a token says about the end of a sentence, as bits. `runtime/cpu/penalties.c` mirrors them."""

import regex

from ..text.checks.length import stops_at_comma
from ..text.lexicon import ALL_ABBREVIATIONS

STOP = 1  # Has a mark that always ends a sentence, such as `。`.
DOT = 2  # Ends with `.`, `!` or `?`, which may end one.
COMMA = 4
CLOSER = 8  # Has only quotes, brackets or spaces, which may follow a stop.
ABBREVIATED = 16  # A dot after it ends no sentence.
CONTINUES = 32  # A dot before it ends no sentence.

_CLOSERS = r"""[\s\p{Pe}\p{Pi}\p{Pf}"']*+$"""
_PUNCTUATION = {
    STOP: regex.compile(r"(?![.!?])\p{Sentence_Terminal}"),
    DOT: regex.compile(rf"[.!?…]{_CLOSERS}"),
    CLOSER: regex.compile(rf"^{_CLOSERS}"),
}
# In any language: an ordinal's digits, an initial, a one-letter word, or a word with no vowel.
_ABBREVIATED = regex.compile(
    r"\D*\d{1,3}|\p{Lu}| \p{L}\p{M}*| (?i:[b-df-hj-np-tv-xzбвгджзк-нп-тф-щ]+)"
)


def marks_of(text: str) -> int:
    word, marks = text.lstrip(), 0
    if not word.isalnum():
        marks = sum(bit for bit, pattern in _PUNCTUATION.items() if pattern.search(text))
        if stops_at_comma(".", text):
            marks |= COMMA
    if _ABBREVIATED.fullmatch(text) or (word != text and word.lower() in ALL_ABBREVIATIONS):
        marks |= ABBREVIATED
    if word[:1].islower() or text[:1].isdigit() or text[:1] == ".":
        marks |= CONTINUES
    return marks
