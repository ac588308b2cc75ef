"""Search for each segment's hypotheses, turn them into text, and restore their placeholders."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from ..generation.batching import Batcher
from ..generation.explain import explain
from ..generation.profile.settings import Profile
from ..generation.scorers.request import Request
from ..generation.scorers.required import RequiredPhrases
from ..generation.search.hypothesis import Hypothesis
from ..models.prompt_formats import Hints
from ..models.prompts import Prompting
from ..models.vocabulary import vocabulary_of
from ..text.restoring.projection import TokenAlignment
from ..text.segmenting.segment import Segment
from ..text.translation import Explanation
from ..utils.limits import MAX_BEAMS
from ..utils.progress import ProgressCallback
from .check import severity, well_formed
from .decoding import Decoding, SearchedSegment, SourceSegment, segment_of
from .memory.lookup import MemoryLookup

_RESTORED_BETWEEN_PAUSES = 256


@dataclass(frozen=True, kw_only=True)
class SegmentSearch(Decoding):
    """Decodes with our search, or with stock `generate`."""

    batcher: Batcher
    memory: MemoryLookup | None
    deduplicates: bool  # Off if a user's scorer may treat two equal segments differently.
    pause: Callable[[], None]

    @property
    def prompting(self) -> Prompting:
        return self.batcher.prompting

    def encode(self, texts: Sequence[str], hints: Sequence[Hints]) -> list[Request]:
        return Request.of(self.prompting, texts, hints)

    def for_retry(self, profile: Profile) -> "SegmentSearch":
        batcher, tokens = self.batcher, self.batcher.batch_tokens
        wider = replace(
            batcher,
            beams=min(MAX_BEAMS, batcher.beams * profile.retry_factor),
            batch_tokens=tokens and max(1, tokens // profile.retry_factor),
            steering=replace(batcher.steering, prunes=False),
        )
        return replace(self, batcher=wider)

    def needs_term_placeholders(self, request: Request, hypothesis: Hypothesis) -> bool:
        return bool(self.terms and self.terms.has_misplaced_term(request, hypothesis))

    def decode(
        self, requests: Sequence[Request], done: ProgressCallback = lambda _: None
    ) -> list[SearchedSegment]:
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
            key = (
                one.text,
                one.hints,
                one.phrases,
                one.ignores_memory,
                segment_of(one).needs_alignment,
            )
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
            (half,) = self.requests(
                [SourceSegment(Segment(0, 0, source), request.index, request.original)]
            )
            yield explain(self._batcher_for([half]), half, tokens)

    def _least_flagged(self, request: Request, found: list[Hypothesis]) -> list[Hypothesis]:
        """The best hypotheses that have no flags, followed by those with the mildest."""
        prefers_unflagged = self.prefers_unflagged or bool(segment_of(request).placeholders)
        accepted, flagged = list[Hypothesis](), list[Hypothesis]()
        for hypothesis in found:
            output = self.prompting.decode(hypothesis.tokens)
            restored = self.restore(request, replace(hypothesis, output=output))
            (flagged if restored.flags and prefers_unflagged else accepted).append(restored)
            if len(accepted) == self.size:
                break
        ranked = accepted + sorted(flagged, key=severity)
        return (well_formed(ranked) if prefers_unflagged else ranked)[: self.size]

    def alignment(self, request: Request, hypothesis: Hypothesis) -> TokenAlignment | None:
        weights, span = hypothesis.alignment, request.span
        if weights is None:
            return None
        vocabulary = vocabulary_of(self.prompting.tokenizer)
        return TokenAlignment(
            weights[:, span.start : span.stop],
            vocabulary.source.offsets(request.ids[span.start : span.stop], request.text),
            vocabulary.target.offsets(hypothesis.tokens[-len(weights) :], hypothesis.output),
        )
