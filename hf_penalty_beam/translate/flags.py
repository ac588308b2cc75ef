"""What looks wrong in a translation, judged from its text and its source's."""

from itertools import pairwise

from ..metrics.faults import LOOP_GRAMS, Original, log_ratio, width
from ..scorers.prior import LengthPrior
from ..text.numbers import lost_numbers
from ..text.sentences import sentence_starts

_SHORT, _LONG = 2, 3.5  # Spreads from the expected length.


def find_flags(
    source: str, text: str, prior: LengthPrior | None, was_split: bool = False
) -> list[str]:
    """If the source `was_split` into its sentences, each has a translation."""
    original = Original(source)
    ratio = log_ratio(width(text), original.width)
    looped = original.extra_repeats(text) >= LOOP_GRAMS
    found = {
        "looped": looped,
        "short": prior and ratio < prior.floor(original.width, _SHORT),
        "dropped": prior and not was_split and _lacks_a_sentence(source, text, prior.mean - ratio),
        "invented": not looped and is_overlong(source, text, prior),
        "untranslated": original.looks_untranslated(text),
        "numbers": lost_numbers(source, text) > 0,
    }
    return [flag for flag, present in found.items() if present]


def is_overlong(source: str, text: str, prior: LengthPrior | None) -> bool:
    if prior is None:
        return False
    # Even a word may need a few more, but not a sentence.
    leeway = prior.mean - prior.floor(max(width(source), 12), _LONG)
    return log_ratio(width(text), width(source)) > prior.mean + leeway


def _lacks_a_sentence(source: str, text: str, shortfall: float) -> bool:
    """It has fewer sentences, and is too short for them to have been joined."""
    if shortfall <= 0 or len(starts := sentence_starts(source, "en")) == 1:
        return False
    shortest = min(width(source[start:end]) for start, end in pairwise([*starts, len(source)]))
    expected = log_ratio(width(source), width(source) - shortest)
    return len(sentence_starts(text, "en")) < len(starts) and shortfall > expected / 4
