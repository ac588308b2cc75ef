"""Whether a translation has as much text as its source: its length, its sentences and its end."""

import math
import unicodedata
from functools import lru_cache

import regex

from ...utils.languages import UNSPACED
from ..length_prior import LengthPrior, likely_language
from ..measures import byte_length, log_ratio
from ..segmenting.sentences import count_sentences, sentence_starts

# Distances from the expected length, in units of the prior's spread.
_SHORT_SPREADS, _LONG_SPREADS = 3, 3.5
_LACKING_SPREADS = 2.5  # Short enough, if the text also has fewer clauses than its source.
_REPEATING_SPREADS = 1.1  # Or if it repeats more words: one has taken the place of another.
_LONG_RATIO = 1.8  # People reach this by spelling out an abbreviation, whatever the spread.
_CLAUSE_BYTES = 14  # Less is a name or a "however", which another language need not set off.
_ADDED_SPREADS = 1.5  # An extra sentence is added if the text is this much nearer without it.
_PADDING_BYTES = 20  # Measured in the source language, as in "That is very good."
_CLAUSE_END = regex.compile(r"\p{Terminal_Punctuation}(?!\d)|[)）]")
_FINAL_MARK = regex.compile(r"(?r)(\p{Terminal_Punctuation})[\p{Quotation_Mark}\s]*+")
_FINAL_STOP = regex.compile(r"(?r)\p{Sentence_Terminal}[\p{Quotation_Mark}\p{Pe}\s]*+")
_BESIDE_QUOTE = regex.compile(r"(?<=\p{Quotation_Mark}\W{0,2})|\p{Pe}|\p{Pf}")
_ASCII_WORD = regex.compile(r"[A-Za-z0-9]++")
_STEM = regex.compile(rf"\b(?:[^\W{UNSPACED}]{{4,5}}+|\p{{Lu}}{{2,}}+)|\p{{Han}}{{2}}")
_HAS_NO_STEMS = regex.compile(rf"(?!\p{{Han}})(?=\p{{L}})[\p{{Hangul}}{UNSPACED}]")
_ANY_LENGTH = LengthPrior(0, 5)
_usual_prior = lru_cache(maxsize=256)(LengthPrior.for_languages)


def stops_at_comma(source: str, text: str) -> bool:
    """Whether `text` ends with any script's comma, although `source` ends a sentence."""
    end = _FINAL_MARK.match(text)
    return bool(end and "COMMA" in unicodedata.name(end[1], "") and _FINAL_STOP.match(source))


def _repeated_stems(text: str) -> int:
    stems = _STEM.findall(text, overlapped=True)
    return len(stems) - len(set(map(str.lower, stems)))


class Lengths:
    """Compares a translation's length with the expected one. Without a prior, any length is right."""

    def __init__(
        self,
        source: str,
        text: str,
        source_lang: str | None,
        target_lang: str | None,
        prior: LengthPrior | None = None,
    ) -> None:
        if not prior and target_lang:  # An unknown source's script is enough to estimate a length.
            prior = _usual_prior(source_lang or likely_language(source), target_lang)
        self.source, self.text, self.prior = source, text, prior or _ANY_LENGTH
        self.source_lang, self.target_lang = source_lang, target_lang
        self.length = byte_length(source)
        self.excess = self._excess(text) if prior else 0.0

    def _excess(self, text: str) -> float:
        """The log length ratio, less the expected one."""
        return log_ratio(byte_length(text), self.length) - self.prior.mean

    def _leeway(self, spreads: float, fewest_bytes: int = 0) -> float:
        return self.prior.mean - self.prior.floor(max(self.length, fewest_bytes), spreads)

    def is_short(self) -> bool:
        if self.excess >= -self._leeway(_REPEATING_SPREADS):
            return False
        # A name that is copied does not grow as the words around it do.
        written = set(_ASCII_WORD.findall(self.text))
        copied = sum(len(word) for word in _ASCII_WORD.findall(self.source) if word in written)
        expected = copied + (self.length - copied + 4) * math.exp(self.prior.mean) - 4
        return log_ratio(byte_length(self.text), expected) < -self._leeway(self._short_spreads())

    def _short_spreads(self) -> float:
        repeats_more = _repeated_stems(self.text) > _repeated_stems(self.source)
        if repeats_more and not _HAS_NO_STEMS.search(self.source):
            return _REPEATING_SPREADS
        clauses = sum(byte_length(one) >= _CLAUSE_BYTES for one in _CLAUSE_END.split(self.source))
        lacks_clause = 0 < len(_CLAUSE_END.findall(self.text)) < clauses
        return _LACKING_SPREADS if lacks_clause else _SHORT_SPREADS

    def is_overlong(self) -> bool:
        # The translation of one word may take a few words, but not a whole sentence.
        leeway = self._leeway(_LONG_SPREADS, fewest_bytes=12)
        return self.excess > max(math.log(_LONG_RATIO), leeway)

    def lacks_a_sentence(self) -> bool:
        """Whether there are fewer sentences, and less text than expected."""
        if self.excess >= 0 or (count := count_sentences(self.source, self.source_lang)) == 1:
            return False
        return count_sentences(self.text, self.target_lang) < count

    def adds_a_sentence(self) -> bool:
        """Whether there are more sentences, and not merely because a long one was split."""
        starts = sentence_starts(self.text, self.target_lang)
        if len(starts) == 1 or len(starts) <= count_sentences(self.source, self.source_lang):
            return False
        if self.excess - abs(self._excess(self.text[: starts[-1]])) > self._leeway(_ADDED_SPREADS):
            return True
        # A short last sentence is padding, unless it has a name of the source's or says who spoke.
        last = self.text[starts[-1] :]
        is_padding = (
            byte_length(last) < _PADDING_BYTES * math.exp(self.prior.mean)
            and last[:1].isalpha()
            and not last[:1].islower()
            and set(_ASCII_WORD.findall(last)).isdisjoint(_ASCII_WORD.findall(self.source))
            and not _BESIDE_QUOTE.match(self.text, starts[-1])
        )
        has_one_clause = not _CLAUSE_END.search(self.source.rstrip()[:-1])
        return is_padding and (has_one_clause or 4 * len(last) < len(self.text))
