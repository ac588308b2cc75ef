"""Which segments get a second search, and whether its result is taken."""

from collections.abc import Sequence

from ..metrics.faults import log_ratio, width
from ..profile.settings import Profile
from ..search.hypothesis import Features, Hypothesis
from ..text.message import Message
from ..text.segments import Halves, halve

_SHORT, _LONG = -0.05, 0.3  # Log ratios, against the lowest that the prior expects.
_WORD = 6  # Bytes.
_LOOPED = 2  # Repeated 4-grams.


def halves_for(text: str, tokens: int, best: Hypothesis, profile: Profile) -> Halves | None:
    """Where the translation did not fit the model's window, or seems to have left a clause out."""
    # A short source that fills the window has looped; a long one needs more room.
    needs_room = profile.split_sentences and "cut" in best.flags and 8 * tokens > len(best.tokens)
    if needs_room or (profile.split_clauses and best.features.ratio < _SHORT):
        return halve(text, anywhere=needs_room)
    return None


def needs_wider_search(best: Hypothesis, profile: Profile) -> bool:
    """That search is constrained to write each placeholder and number."""
    is_broken = "placeholders" in best.flags or ("numbers" in best.flags and profile.protect)
    return is_broken or (profile.retry_factor > 1 and best.features.repeats >= _LOOPED)


def best_of(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    ranked = sorted(hypotheses, key=lambda one: (len(one.flags), -one.score))
    distinct = {one.text: one for one in reversed(ranked)}
    return [
        one
        for one in ranked
        if distinct[one.text] is one and bool(one.flags) == bool(ranked[0].flags)
    ]


def joined(
    left: Hypothesis, right: Hypothesis, old: Hypothesis, message: Message, flags: tuple[str, ...]
) -> Hypothesis:
    sums = Features(*map(sum, zip(left.features, right.features, strict=True)))
    ratio = old.features.ratio + log_ratio(width(message.text), width(old.text))
    features = sums._replace(omission=sums.omission / 2, ratio=ratio)
    flags = tuple(dict.fromkeys([*left.flags, *right.flags, *flags]))
    return Hypothesis(
        (left.score + right.score) / 2,
        features,
        [*left.tokens[:-1], *right.tokens[1:]],
        message=message,
        flags=flags,
    )


def improves(new: Hypothesis, old: Hypothesis) -> bool:
    longer = width(new.text) > width(old.text) + _WORD and new.features.ratio < _LONG
    no_worse = new.features.repeats <= old.features.repeats and set(new.flags) <= set(old.flags)
    return "cut" in old.flags or (longer and no_worse)
