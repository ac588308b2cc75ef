"""Search for each segment's hypotheses, turn them into text, and restore their placeholders."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from ..generation.batching import Batcher
from ..generation.explain import explain
from ..generation.glossary.enforcer import GlossaryEnforcer
from ..generation.scorers.request import Request
from ..generation.scorers.required import RequiredPhrases
from ..generation.search.hypothesis import Hypothesis
from ..models.prompt_formats import Hints
from ..models.prompts import Prompting
from ..models.vocabulary import vocabulary_of
from ..text.message import Message
from ..text.restoring.projection import TokenAlignment
from ..text.segmenting.segment import Segment
from ..text.translation import Explanation
from ..utils.progress import ProgressCallback
from .check import hypothesis_flags, severity
from .memory.lookup import MemoryLookup

_RESTORED_BETWEEN_PAUSES = 256


@dataclass(frozen=True, eq=False)
class SearchedSegment:
    """A segment's request, with the hypotheses that the search found."""

    request: Request
    hypotheses: list[Hypothesis]  # The best first.


@dataclass(frozen=True)
class SegmentSearch:
    """Translates segments with the settings of one call."""

    batcher: Batcher
    size: int  # Hypotheses to keep for a segment. Turning them into text is slow.
    prefers_unflagged: bool  # Over a flagged hypothesis with a better score.
    terms: GlossaryEnforcer | None
    memory: MemoryLookup | None
    deduplicates: bool  # Off if a user's scorer may treat two equal segments differently.
    pause: Callable[[], None]

    @property
    def prompting(self) -> Prompting:
        return self.batcher.prompting

    def requests(self, segments: Iterable[tuple[Segment, int | None, str]]) -> list[Request]:
        """Encode segments with their glossary terms. Each comes with its message's index and text."""
        rows = [
            (*(self.terms.attach(segment) if self.terms else (segment, ())), index, original)
            for segment, index, original in segments
        ]
        hints = [
            Hints(
                tuple(
                    (segment.text[one.start : one.end], one.forms[0])
                    for one in phrases
                    if one.forms
                )
            )
            for segment, phrases, *_ in rows
        ]
        bare = Request.of(self.prompting, [segment.text for segment, *_ in rows], hints)
        return [
            replace(one, segment=segment, phrases=tuple(phrases), index=index, original=original)
            for one, (segment, phrases, index, original) in zip(bare, rows, strict=True)
        ]

    def decode(
        self, requests: Sequence[Request], done: ProgressCallback = lambda _: None
    ) -> list[SearchedSegment]:
        """`done` is called with each further fraction of the work that is finished."""
        if not requests:
            done(1)
            return []
        if self.memory:
            return list(map(SearchedSegment, *self.memory.decode(requests, self._search, done)))
        return list(map(SearchedSegment, requests, self._search(requests, done)))

    def _search(
        self, requests: Sequence[Request], done: ProgressCallback
    ) -> list[list[Hypothesis]]:
        duplicates: dict[object, list[int]] = {}
        for place, one in enumerate(requests):
            key = one.text, one.phrases, one.ignores_memory, segment_of(one).needs_alignment
            duplicates.setdefault(key if self.deduplicates else place, []).append(place)
        groups, lists = list(duplicates.values()), dict[int, list[Hypothesis]]()
        distinct = [requests[group[0]] for group in groups]
        # One batch is turned into text while the next is searched.
        with closing(self._batcher_for(requests).search(distinct, self.pause)) as batches:
            for batch, found in batches:
                for number, hypotheses in zip(batch, found, strict=True):
                    for place in groups[number]:
                        lists[place] = self._least_flagged(requests[place], hypotheses)
                        if len(lists) % _RESTORED_BETWEEN_PAUSES == 0:
                            self.pause()
                done(len(batch) / len(groups))
                self.pause()
        return [lists[place] for place in range(len(requests))]

    def _batcher_for(self, requests: Sequence[Request]) -> Batcher:
        """Add the scorer of required phrases only if needed: even when idle it slows the search."""
        steering = self.batcher.steering
        if steering.networks and any(one.phrases for one in requests):
            steering = replace(steering, scorers=[*steering.scorers, RequiredPhrases()])
        return replace(self.batcher, steering=steering)

    def explain(self, request: Request, hypothesis: Hypothesis) -> Iterator[Explanation]:
        """One explanation, or one for each half if the model read the segment in halves."""
        if not hypothesis.halves:
            yield explain(self._batcher_for([request]), request, hypothesis.tokens)
        for source, tokens in hypothesis.halves:
            (half,) = self.requests([(Segment(0, 0, source), request.index, request.original)])
            yield explain(self._batcher_for([half]), half, tokens)

    def _least_flagged(self, request: Request, found: list[Hypothesis]) -> list[Hypothesis]:
        """The best hypotheses that have no flags or, if there are none, those with the mildest."""
        prefers_unflagged = self.prefers_unflagged or bool(segment_of(request).placeholders)
        accepted, flagged = list[Hypothesis](), list[Hypothesis]()
        for hypothesis in found:
            output = self.prompting.decode(hypothesis.tokens)
            restored = self.restore(request, replace(hypothesis, output=output))
            (flagged if restored.flags and prefers_unflagged else accepted).append(restored)
            if len(accepted) == self.size:
                break
        return accepted or sorted(flagged, key=severity)[: self.size]

    def restore(
        self, request: Request, hypothesis: Hypothesis, inner: Sequence[Message] = ()
    ) -> Hypothesis:
        """Fill in the hypothesis's message and flags. `inner` has its translated ICU branches."""
        segment, output = segment_of(request), hypothesis.output
        if not output and (self.prefers_unflagged or segment.placeholders):
            output = segment.text  # The untranslated source is more useful than an empty string.
        message, repairs = segment.restore(output, self._alignment(request, hypothesis), inner)
        flags = hypothesis_flags(request, hypothesis, repairs, self.terms)
        return replace(hypothesis, message=message, flags=flags)

    def _alignment(self, request: Request, hypothesis: Hypothesis) -> TokenAlignment | None:
        weights, span = hypothesis.alignment, request.span
        if weights is None or not (hypothesis.output and segment_of(request).needs_alignment):
            return None
        vocabulary = vocabulary_of(self.prompting.tokenizer)
        return TokenAlignment(
            weights[:, span.start : span.stop],
            vocabulary.source.offsets(request.ids[span.start : span.stop], request.text),
            vocabulary.target.offsets(hypothesis.tokens[-len(weights) :], hypothesis.output),
        )


def segment_of(request: Request) -> Segment:
    assert request.segment  # Only requests made inside `model.generate` have no segment.
    return request.segment
