"""Search once more, with more beams and constraints, where a segment's best hypothesis looks wrong."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..generation.profile.settings import Profile
from ..generation.scorers.request import Request
from ..generation.search.hypothesis import Features, Hypothesis
from ..text.measures import byte_length, log_ratio
from ..text.segmenting.segment import Segment
from ..text.segmenting.sentences import Halves, halve
from ..utils.languages import is_unspaced
from ..utils.limits import MAX_BEAMS
from .check import severity
from .segment_search import SearchedSegment, SegmentSearch, segment_of

# Log length ratios, relative to the lowest that the prior expects.
_SHORT_RATIO, _LONG_RATIO = -0.05, 0.3
_WORD_BYTES = 6
_LOOP_REPEATS = 2  # Repeated 4-grams.
_WORTH_RETRYING = {"placeholders", "numbers", "signs", "untranslated", "language", "commentary"}


class _RetryPlan(NamedTuple):
    """What to search again for one segment: all of it, its two halves, both or neither."""

    whole: Segment | None
    halves: Halves | None
    replaces: bool = False  # Whether to discard the first search's hypotheses.

    @property
    def segments(self) -> list[Segment]:
        parts = (self.halves.left, self.halves.right) if self.halves else ()
        return [*filter(None, [self.whole]), *(Segment(0, 0, text) for text in parts)]


def retry(
    decoding: SegmentSearch, profile: Profile, drafts: Sequence[SearchedSegment]
) -> list[SearchedSegment]:
    plans = [_plan(decoding, profile, draft) for draft in drafts]
    requests = decoding.requests(
        (segment, draft.request.index, draft.request.original)
        for draft, plan in zip(drafts, plans, strict=True)
        for segment in plan.segments
    )
    found = iter(_with_more_beams(decoding, profile).decode(list(map(_constrained, requests))))

    def with_retried(draft: SearchedSegment, plan: _RetryPlan) -> SearchedSegment:
        if plan.replaces:
            return next(found)
        if plan.whole:
            pooled = _best_of(draft.hypotheses + next(found).hypotheses)
            draft = replace(draft, hypotheses=pooled[: decoding.size])
        if plan.halves:
            left, right = next(found).hypotheses[0], next(found).hypotheses[0]
            draft = _joined(decoding, draft, plan.halves, left, right)
        return draft

    return list(map(with_retried, drafts, plans))


def _plan(decoding: SegmentSearch, profile: Profile, draft: SearchedSegment) -> _RetryPlan:
    request, segment, best = draft.request, segment_of(draft.request), draft.hypotheses[0]
    if decoding.terms and decoding.terms.has_misplaced_term(request, best):
        return _RetryPlan(decoding.terms.with_term_placeholders(segment), None, replaces=True)
    is_protected = profile.protect or segment.placeholders
    is_broken = "terms" in best.flags or (is_protected and _WORTH_RETRYING & set(best.flags))
    has_looped = profile.retry_factor > 1 and best.features.repeats >= _LOOP_REPEATS
    is_cut_off = best.is_truncated and profile.split_sentences
    is_short = profile.split_clauses and best.features.ratio < _SHORT_RATIO
    return _RetryPlan(
        segment if is_broken or has_looped else None,
        halve(request.text, anywhere=is_cut_off) if is_cut_off or is_short else None,
    )


def _with_more_beams(decoding: SegmentSearch, profile: Profile) -> SegmentSearch:
    batcher, tokens = decoding.batcher, decoding.batcher.batch_tokens
    wider = replace(
        batcher,
        beams=min(MAX_BEAMS, batcher.beams * profile.retry_factor),
        batch_tokens=tokens and max(1, tokens // profile.retry_factor),
        steering=replace(batcher.steering, prunes=False),
    )
    return replace(decoding, batcher=wider)


def _constrained(request: Request) -> Request:
    """Require each placeholder and number in the output, in the same way as glossary terms."""
    return replace(request, phrases=(*segment_of(request).required, *request.phrases))


def _best_of(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Sort, drop repeated texts, and drop flagged hypotheses unless all are flagged."""
    distinct: dict[str, Hypothesis] = {}
    for one in sorted(hypotheses, key=lambda one: (severity(one), -one.score)):
        distinct.setdefault(one.output, one)
    return [one for one in distinct.values() if not one.flags] or list(distinct.values())


def _joined(
    decoding: SegmentSearch,
    draft: SearchedSegment,
    halves: Halves,
    left: Hypothesis,
    right: Hypothesis,
) -> SearchedSegment:
    """Use the joined halves if the old hypothesis was cut off, or they are longer and no worse."""
    old = draft.hypotheses[0]
    output = halves.join(left.text, right.text, is_unspaced(decoding.prompting.target_lang))
    sums = Features(*map(sum, zip(left.features, right.features, strict=True)))
    ratio = old.features.ratio + log_ratio(byte_length(output), byte_length(old.output))
    whole = Hypothesis(
        (left.score + right.score) / 2,
        sums._replace(omission=sums.omission / 2, ratio=ratio),
        [*left.tokens[:-1], *right.tokens[1:]],
        is_truncated=left.is_truncated or right.is_truncated,
        output=output,
        halves=((halves.left, left.tokens), (halves.right, right.tokens)),
    )
    new = decoding.restore(draft.request, whole)
    is_longer = byte_length(output) > byte_length(old.output) + _WORD_BYTES and ratio < _LONG_RATIO
    no_worse = sums.repeats <= old.features.repeats and set(new.flags) <= set(old.flags)
    return (
        replace(draft, hypotheses=[new]) if old.is_truncated or (is_longer and no_worse) else draft
    )
