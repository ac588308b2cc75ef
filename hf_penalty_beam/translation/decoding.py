"""From segments to their hypotheses, as parts of their messages."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from ..generation.batching import Batcher
from ..generation.explain import explain
from ..generation.glossary.following import Terms
from ..generation.scorers.request import Request
from ..generation.scorers.required import Required
from ..generation.search.hypothesis import Hypothesis
from ..models.prompts import Prompting
from ..models.vocabulary import vocabulary_of
from ..text.message import Message
from ..text.restoring.projection import Alignment
from ..text.segmenting.segment import Segment
from ..text.translation import Explanation
from ..utils.progress import Progress
from .check import hypothesis_flags, severity
from .memory.lookup import Lookup

_RESTORED_BETWEEN_PAUSES = 256


@dataclass(frozen=True, eq=False)
class Draft:
    """A segment that has been searched."""

    request: Request
    hypotheses: list[Hypothesis]  # The best first.


@dataclass(frozen=True)
class Decoding:
    batcher: Batcher
    size: int  # Hypotheses to keep for a segment. Turning them into text is slow.
    protects: bool  # Whether a hypothesis with a fault gives way to one without.
    terms: Terms | None
    memory: Lookup | None
    shares_repeats: bool  # Not if a user's scorer may treat two equal segments differently.
    pause: Callable[[], None]

    @property
    def prompting(self) -> Prompting:
        return self.batcher.prompting

    def requests(self, segments: Iterable[tuple[Segment, int | None, str]]) -> list[Request]:
        """Each segment comes with the index and the text of its message."""
        rows = [
            (*(self.terms.attach(segment) if self.terms else (segment, ())), index, original)
            for segment, index, original in segments
        ]
        glossaries = [
            [(segment.text[one.start : one.end], one.forms[0]) for one in phrases if one.forms]
            for segment, phrases, *_ in rows
        ]
        bare = Request.of(self.prompting, [segment.text for segment, *_ in rows], glossaries)
        return [
            replace(one, segment=segment, phrases=tuple(phrases), index=index, original=original)
            for one, (segment, phrases, index, original) in zip(bare, rows, strict=True)
        ]

    def decode(self, requests: Sequence[Request], done: Progress = lambda _: None) -> list[Draft]:
        """`done` hears each further share of the work."""
        if not requests:
            done(1)
            return []
        if self.memory:
            return list(map(Draft, *self.memory.decode(requests, self._search, done)))
        return list(map(Draft, requests, self._search(requests, done)))

    def _search(self, requests: Sequence[Request], done: Progress) -> list[list[Hypothesis]]:
        alike: dict[object, list[int]] = {}
        for place, one in enumerate(requests):
            key = one.text, one.phrases, one.unaided, segment_of(one).needs_alignment
            alike.setdefault(key if self.shares_repeats else place, []).append(place)
        groups, lists = list(alike.values()), dict[int, list[Hypothesis]]()
        distinct = [requests[group[0]] for group in groups]
        # One batch is turned into text while the next is searched.
        with closing(self._batcher_for(requests).search(distinct, self.pause)) as batches:
            for batch, found in batches:
                for number, hypotheses in zip(batch, found, strict=True):
                    for place in groups[number]:
                        lists[place] = self._soundest(requests[place], hypotheses)
                        if len(lists) % _RESTORED_BETWEEN_PAUSES == 0:
                            self.pause()
                done(len(batch) / len(groups))
                self.pause()
        return [lists[place] for place in range(len(requests))]

    def _batcher_for(self, requests: Sequence[Request]) -> Batcher:
        """A scorer slows the search even while it is idle, so the constraint is added on need."""
        steering = self.batcher.steering
        if steering.networks and any(one.phrases for one in requests):
            steering = replace(steering, scorers=[*steering.scorers, Required()])
        return replace(self.batcher, steering=steering)

    def explain(self, request: Request, hypothesis: Hypothesis) -> Explanation:
        return explain(self._batcher_for([request]), request, hypothesis.tokens)

    def _soundest(self, request: Request, found: list[Hypothesis]) -> list[Hypothesis]:
        """The best hypotheses that have no flags or, if there are none, those with the mildest."""
        protects = self.protects or bool(segment_of(request).placeholders)
        sound, flawed = list[Hypothesis](), list[Hypothesis]()
        for hypothesis in found:
            output = self.prompting.decode(hypothesis.tokens)
            restored = self.restore(request, replace(hypothesis, output=output))
            (flawed if restored.flags and protects else sound).append(restored)
            if len(sound) == self.size:
                break
        return sound or sorted(flawed, key=severity)[: self.size]

    def restore(
        self, request: Request, hypothesis: Hypothesis, inner: Sequence[Message] = ()
    ) -> Hypothesis:
        """With its message and its flags. `inner` has the translations of its ICU branches."""
        segment, output = segment_of(request), hypothesis.output
        if not output and (self.protects or segment.placeholders):
            output = segment.text  # The source is of more use than nothing.
        message, repairs = segment.restore(output, self._alignment(request, hypothesis), inner)
        flags = hypothesis_flags(request, hypothesis, repairs, self.terms)
        return replace(hypothesis, message=message, flags=flags)

    def _alignment(self, request: Request, hypothesis: Hypothesis) -> Alignment | None:
        weights, span = hypothesis.alignment, request.span
        if weights is None or not (hypothesis.output and segment_of(request).needs_alignment):
            return None
        vocabulary = vocabulary_of(self.prompting.tokenizer)
        return Alignment(
            weights[:, span.start : span.stop],
            vocabulary.source.offsets(request.ids[span.start : span.stop], request.text),
            vocabulary.target.offsets(hypothesis.tokens[-len(weights) :], hypothesis.output),
        )


def segment_of(request: Request) -> Segment:
    assert request.segment  # Only the requests of `generate` have none.
    return request.segment
