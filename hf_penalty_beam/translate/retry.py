"""One more search, with more beams and a constraint, for the segments whose best hypothesis looks wrong."""

from collections.abc import Sequence
from dataclasses import replace

from ..base.languages import is_unspaced
from ..base.limits import MAX_BEAMS
from ..metrics.faults import byte_length, log_ratio
from ..profile.settings import Profile
from ..scorers.request import Request
from ..search.hypothesis import Features, Hypothesis
from ..text.segment import Segment
from ..text.sentences import Halves, halve
from .decoding import Decoding, Draft, segment_of

_SHORT, _LONG = -0.05, 0.3  # Log ratios, against the lowest that the prior expects.
_WORD = 6  # Bytes.
_LOOPED = 2  # Repeated 4-grams.
_ALWAYS = {"placeholders", "terms"}
_IF_PROTECTED = {"numbers", "untranslated", "language", "commentary"}


def retry(decoding: Decoding, profile: Profile, drafts: Sequence[Draft]) -> list[Draft]:
    terms, wanted, halved, moved = decoding.terms, dict[Draft, list[Segment]](), {}, set()
    for draft in drafts:
        segment, best = segment_of(draft.request), draft.hypotheses[0]
        if terms and terms.is_misplaced(draft.request, best):
            wanted[draft] = [terms.carried(segment)]
            moved.add(draft)
        elif halves := _halves(draft.request, best, profile):
            wanted[draft] = [Segment(0, 0, halves.left), Segment(0, 0, halves.right)]
            halved[draft] = halves
        elif _looks_wrong(best, profile):
            wanted[draft] = [segment]
    requests = decoding.requests(
        (segment, draft.request.index, draft.request.original)
        for draft, segments in wanted.items()
        for segment in segments
    )
    found = iter(_widened(decoding, profile).decode(list(map(_constrained, requests))))

    def mended(old: Draft) -> Draft:
        new = next(found)
        if old in halved:
            return _joined(decoding, old, halved[old], new.hypotheses[0], next(found).hypotheses[0])
        if old in moved:
            return new
        return replace(old, hypotheses=_best_of(old.hypotheses + new.hypotheses)[: decoding.size])

    return [mended(draft) if draft in wanted else draft for draft in drafts]


def _halves(request: Request, best: Hypothesis, profile: Profile) -> Halves | None:
    """Where the translation did not fit the model's window, or seems to have left a clause out."""
    # A short source that fills the window has looped; a long one needs more room.
    needs_room = (
        best.is_cut and profile.split_sentences and 8 * len(request.span) > len(best.tokens)
    )
    if needs_room or (profile.split_clauses and best.features.ratio < _SHORT):
        return halve(request.text, anywhere=needs_room)
    return None


def _looks_wrong(best: Hypothesis, profile: Profile) -> bool:
    is_broken = (_ALWAYS | _IF_PROTECTED if profile.protect else _ALWAYS) & set(best.flags)
    return bool(is_broken) or (profile.retry_factor > 1 and best.features.repeats >= _LOOPED)


def _widened(decoding: Decoding, profile: Profile) -> Decoding:
    batcher, tokens = decoding.batcher, decoding.batcher.batch_tokens
    wider = replace(
        batcher,
        beams=min(MAX_BEAMS, batcher.beams * profile.retry_factor),
        batch_tokens=tokens and max(1, tokens // profile.retry_factor),
        steering=replace(batcher.steering, prunes=False),
    )
    return replace(decoding, batcher=wider)


def _constrained(request: Request) -> Request:
    """It must write each placeholder and number, as it must each term."""
    return replace(request, phrases=(*segment_of(request).required, *request.phrases))


def _best_of(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Each text once, and flagged ones only if all are."""
    distinct: dict[str, Hypothesis] = {}
    for one in sorted(hypotheses, key=lambda one: (len(one.flags), -one.score)):
        distinct.setdefault(one.output, one)
    return [one for one in distinct.values() if not one.flags] or list(distinct.values())


def _joined(
    decoding: Decoding, draft: Draft, halves: Halves, left: Hypothesis, right: Hypothesis
) -> Draft:
    """The two halves as one hypothesis, if that says more than the old one and is no worse."""
    old = draft.hypotheses[0]
    output = halves.join(left.text, right.text, is_unspaced(decoding.prompting.target_lang))
    sums = Features(*map(sum, zip(left.features, right.features, strict=True)))
    ratio = old.features.ratio + log_ratio(byte_length(output), byte_length(old.output))
    whole = Hypothesis(
        (left.score + right.score) / 2,
        sums._replace(omission=sums.omission / 2, ratio=ratio),
        [*left.tokens[:-1], *right.tokens[1:]],
        is_cut=left.is_cut or right.is_cut,
        output=output,
    )
    new = decoding.restore(draft.request, whole)
    is_longer = byte_length(output) > byte_length(old.output) + _WORD and ratio < _LONG
    no_worse = sums.repeats <= old.features.repeats and set(new.flags) <= set(old.flags)
    return replace(draft, hypotheses=[new]) if old.is_cut or (is_longer and no_worse) else draft
