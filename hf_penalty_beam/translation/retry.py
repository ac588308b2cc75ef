"""Decode once more, with more effort and no context, where a segment's best hypothesis looks wrong."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..generation.profile.settings import Profile
from ..generation.scorers.request import Request
from ..generation.search.hypothesis import Features, Hypothesis
from ..text.checks.length import Lengths
from ..text.measures import byte_length, log_ratio
from ..text.segmenting.segment import Segment
from ..text.segmenting.sentences import Halves, halve, sentence_starts
from ..utils.languages import is_unspaced
from .check import severity, well_formed
from .decoding import Decoding, SearchedSegment, SourceSegment, segment_of

# Log length ratios, relative to the lowest that the prior expects.
_SHORT_RATIO, _LONG_RATIO = -0.05, 0.3
_WORD_BYTES = 6
LOOP_SIGN_REPEATS = 2  # Repeated 4-grams.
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
    decoding: Decoding, profile: Profile, drafts: Sequence[SearchedSegment]
) -> list[SearchedSegment]:
    plans = [_plan(decoding, profile, draft) for draft in drafts]
    requests = decoding.requests(
        SourceSegment(segment, draft.request.index, draft.request.original)
        for draft, plan in zip(drafts, plans, strict=True)
        for segment in plan.segments
    )
    found = iter(decoding.for_retry(profile).decode(list(map(_constrained, requests))))

    def with_retried(draft: SearchedSegment, plan: _RetryPlan) -> SearchedSegment:
        if plan.replaces:
            return next(found)
        if plan.whole:
            pooled = _best_of(next(found).hypotheses + draft.hypotheses)
            draft = replace(draft, hypotheses=pooled[: decoding.size])
        if plan.halves:
            left, right = next(found).hypotheses[0], next(found).hypotheses[0]
            draft = _joined(decoding, draft, plan.halves, left, right)
        return draft

    return list(map(with_retried, drafts, plans))


def _plan(decoding: Decoding, profile: Profile, draft: SearchedSegment) -> _RetryPlan:
    request, segment, best = draft.request, segment_of(draft.request), draft.hypotheses[0]
    if decoding.terms and decoding.needs_term_placeholders(request, best):
        return _RetryPlan(decoding.terms.with_term_placeholders(segment), None, replaces=True)
    if _may_show_context(request, best):
        return _RetryPlan(segment, None, replaces=True)
    is_protected = profile.protect or segment.placeholders
    is_broken = "terms" in best.flags or (is_protected and _WORTH_RETRYING & set(best.flags))
    is_doubtful = best.features.repeats >= LOOP_SIGN_REPEATS or decoding.is_doubtful(request, best)
    is_cut_off = best.is_truncated and profile.split_sentences
    is_short = profile.split_clauses and best.features.ratio < _SHORT_RATIO
    return _RetryPlan(
        segment if is_broken or (is_doubtful and profile.retry_factor > 1) else None,
        halve(request.text, anywhere=is_cut_off) if is_cut_off or is_short else None,
    )


def _may_show_context(request: Request, best: Hypothesis) -> bool:
    """Whether the output copies the context that its prompt had, or has room for its translation."""
    hints, source, output = request.hints, request.text, best.output
    if not (context := [part for part in (hints.key, hints.comment, hints.before) if part]):
        return False
    languages = request.languages
    return (
        any(part in output and part not in source for part in context)
        or "commentary" in best.flags
        or len(sentence_starts(output, languages.target))
        > len(sentence_starts(source, languages.source))
        or Lengths(source, output, *languages).is_overlong()
    )


def _constrained(request: Request) -> Request:
    """Require each placeholder and number in the output, in the same way as glossary terms."""
    return replace(request, phrases=(*segment_of(request).required, *request.phrases))


def _best_of(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Sort with flagged hypotheses last, and drop repeated texts."""
    distinct: dict[str, Hypothesis] = {}  # Hypotheses without scores keep their order.
    for one in sorted(hypotheses, key=lambda one: (severity(one), -one.score)):
        distinct.setdefault(one.output, one)
    return well_formed(list(distinct.values()))


def _joined(
    decoding: Decoding,
    draft: SearchedSegment,
    halves: Halves,
    left: Hypothesis,
    right: Hypothesis,
) -> SearchedSegment:
    """Use the joined halves if the old hypothesis was cut off, or they are longer and no worse."""
    old = draft.hypotheses[0]
    output = halves.join(left.text, right.text, is_unspaced(decoding.languages.target))
    sums = Features(*map(sum, zip(left.features, right.features, strict=True)))
    ratio = old.features.ratio + log_ratio(byte_length(output), byte_length(old.output))
    whole = Hypothesis(
        (left.score + right.score) / 2,
        sums._replace(omission=sums.omission / 2, ratio=ratio),
        [*left.tokens[:-1], *right.tokens[1:]],
        is_truncated=any(half.is_truncated or not half.output for half in (left, right)),
        output=output,
        search_flags=(*left.search_flags, *right.search_flags),
        halves=((halves.left, left.tokens), (halves.right, right.tokens)),
    )
    new = decoding.restore(draft.request, whole)
    is_longer = byte_length(output) > byte_length(old.output) + _WORD_BYTES and ratio < _LONG_RATIO
    no_worse = sums.repeats <= old.features.repeats and set(new.flags) <= set(old.flags)
    return (
        replace(draft, hypotheses=[new]) if old.is_truncated or (is_longer and no_worse) else draft
    )
