"""One more search, with more beams and a constraint, for the segments whose best hypothesis looks wrong."""

from collections.abc import Sequence
from dataclasses import replace

from ..base.languages import is_unspaced
from ..base.limits import MAX_BEAMS
from ..base.progress import Progress
from ..metrics.faults import log_ratio, width
from ..profile.settings import Profile
from ..search.hypothesis import Features, Hypothesis
from ..text.message import Message
from ..text.segment import Segment
from ..text.sentences import Halves, halve
from .searching import Inner, SegmentSearch

_SHORT, _LONG = -0.05, 0.3  # Log ratios, against the lowest that the prior expects.
_WORD = 6  # Bytes.
_LOOPED = 2  # Repeated 4-grams.


def retry(
    search: SegmentSearch,
    segments: Sequence[Segment],
    inner: Sequence[Inner],
    lists: list[list[Hypothesis]],
    tell: Progress,
) -> None:
    """Mend `lists`, which has each segment's hypotheses."""
    batcher, profile = search.batcher, search.batcher.steering.profile
    whole, halved = [], {}
    for place, (segment, (best, *_)) in enumerate(zip(segments, lists, strict=True)):
        if halves := _halves(search, segment.text, best):
            halved[place] = halves
        elif _looks_wrong(best, profile):
            whole.append(place)

    beams = min(MAX_BEAMS, batcher.beams * profile.retry_factor)
    wider = replace(batcher, beams=beams, steering=replace(batcher.steering, prunes=False))
    parts = [Segment(0, 0, text) for one in halved.values() for text in (one.left, one.right)]
    again = [segments[place] for place in whole] + parts
    nested = [inner[place] for place in whole] + [()] * len(parts)
    found = iter(replace(search, batcher=wider, constrained=True)(again, nested, tell))

    for place in whole:
        lists[place] = _best_of([*lists[place], *next(found)])[: search.size]
    for place, halves in halved.items():
        left, right, old = next(found)[0], next(found)[0], lists[place][0]
        output = halves.join(left.text, right.text, is_unspaced(search.prompting.target_lang))
        restored = segments[place].restore(output, None, [one.message() for one in inner[place]])
        if _improves(new := _joined(left, right, old, *restored), old):
            lists[place] = [new]


def _halves(search: SegmentSearch, text: str, best: Hypothesis) -> Halves | None:
    """Where the translation did not fit the model's window, or seems to have left a clause out."""
    profile = search.batcher.steering.profile
    # A short source that fills the window has looped; a long one needs more room.
    is_cut = profile.split_sentences and "cut" in best.flags
    needs_room = is_cut and 8 * len(search.prompting.encode([text])[0]) > len(best.tokens)
    if needs_room or (profile.split_clauses and best.features.ratio < _SHORT):
        return halve(text, anywhere=needs_room)
    return None


def _looks_wrong(best: Hypothesis, profile: Profile) -> bool:
    is_broken = "placeholders" in best.flags or ("numbers" in best.flags and profile.protect)
    return is_broken or (profile.retry_factor > 1 and best.features.repeats >= _LOOPED)


def _best_of(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Each text once, and flagged ones only if all are."""
    distinct: dict[str, Hypothesis] = {}
    for one in sorted(hypotheses, key=lambda one: (len(one.flags), -one.score)):
        distinct.setdefault(one.text, one)
    return [one for one in distinct.values() if not one.flags] or list(distinct.values())


def _joined(
    left: Hypothesis, right: Hypothesis, old: Hypothesis, message: Message, flags: tuple[str, ...]
) -> Hypothesis:
    sums = Features(*map(sum, zip(left.features, right.features, strict=True)))
    ratio = old.features.ratio + log_ratio(width(message.text), width(old.text))
    return Hypothesis(
        (left.score + right.score) / 2,
        sums._replace(omission=sums.omission / 2, ratio=ratio),
        [*left.tokens[:-1], *right.tokens[1:]],
        message=message,
        flags=tuple(dict.fromkeys([*left.flags, *right.flags, *flags])),
    )


def _improves(new: Hypothesis, old: Hypothesis) -> bool:
    longer = width(new.text) > width(old.text) + _WORD and new.features.ratio < _LONG
    no_worse = new.features.repeats <= old.features.repeats and set(new.flags) <= set(old.flags)
    return "cut" in old.flags or (longer and no_worse)
