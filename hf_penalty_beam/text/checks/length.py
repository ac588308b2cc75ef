"""The flags that the length of a translation shows."""

from itertools import pairwise

from ..length_prior import LengthPrior, likely_language
from ..measures import byte_length, log_ratio
from ..segmenting.sentences import sentence_starts

# Distances from the expected length, in units of the prior's spread.
_SHORT_SPREADS, _LONG_SPREADS = 2, 3.5


def prior_for(source: str, source_lang: str | None, target_lang: str | None) -> LengthPrior | None:
    """If the source language is unknown, guess it from the script, which suffices for length."""
    if not target_lang:
        return None
    return LengthPrior.for_languages(source_lang or likely_language(source), target_lang)


def length_faults(
    source: str,
    text: str,
    source_lang: str | None,
    target_lang: str | None,
    prior: LengthPrior,
    was_split: bool,
) -> list[str]:
    length = byte_length(source)
    ratio = log_ratio(byte_length(text), length)
    shortfall = 0 if was_split else prior.mean - ratio
    found = {
        "short": ratio < prior.floor(length, _SHORT_SPREADS),
        "dropped": shortfall > 0
        and _lacks_a_sentence(source, text, source_lang, target_lang, shortfall),
        "invented": is_overlong(source, text, prior),
    }
    return [flag for flag, is_present in found.items() if is_present]


def is_overlong(source: str, text: str, prior: LengthPrior) -> bool:
    # The translation of one word may take a few words, but not a whole sentence.
    leeway = prior.mean - prior.floor(max(byte_length(source), 12), _LONG_SPREADS)
    return log_ratio(byte_length(text), byte_length(source)) > prior.mean + leeway


def _lacks_a_sentence(
    source: str, text: str, source_lang: str | None, target_lang: str | None, shortfall: float
) -> bool:
    """Whether `text` has fewer sentences than `source`, and is too short to have merged them."""
    starts = sentence_starts(source, source_lang)
    if len(starts) == 1 or len(sentence_starts(text, target_lang)) >= len(starts):
        return False
    lengths = [byte_length(source[a:b]) for a, b in pairwise([*starts, len(source)])]
    return shortfall > log_ratio(sum(lengths), sum(lengths) - min(lengths)) / 4
