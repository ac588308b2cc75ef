"""From segments to their hypotheses, as parts of their messages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..base.progress import Progress
from ..generate.batching import Batcher
from ..models.prompts import Prompting
from ..models.vocabulary import vocabulary_of
from ..scorers.request import Request
from ..scorers.required import Required
from ..search.hypothesis import Hypothesis
from ..text.numbers import lost_numbers
from ..text.projection import Alignment
from ..text.segment import Segment
from .nbest import NBest
from .terms import Terms

_RESTORED_AT_ONCE = 256
Inner = Sequence[NBest]  # The translations of the messages that are nested in a segment.


@dataclass(frozen=True)
class SegmentSearch:
    batcher: Batcher
    size: int  # Hypotheses to keep for a segment. Turning them into text is slow.
    terms: Terms | None = None
    constrained: bool = (
        False  # Whether it must write each placeholder and number, as it must each term.
    )

    @property
    def prompting(self) -> Prompting:
        return self.batcher.prompting

    def __call__(
        self, segments: Sequence[Segment], inner: Sequence[Inner], tell: Progress
    ) -> list[list[Hypothesis]]:
        """A text is searched once, however often it comes. `tell` hears each further share of the work."""
        if not segments:
            tell(1)
            return []
        batcher, ids = self.prepare(segments)
        aligned = {segment.text: segment for segment in segments if segment.needs_alignment}
        requests = [
            replace(r, segment=aligned.get(r.text)) for r in Request.of(self.prompting, list(ids))
        ]
        found = batcher.search(requests, lambda count: tell(count / len(ids)))
        by_text, lists = dict(zip(ids, found, strict=True)), []
        for segment, nested in zip(segments, inner, strict=True):
            lists.append(self._restore(segment, nested, ids[segment.text], by_text[segment.text]))
            if len(lists) % _RESTORED_AT_ONCE == 0:
                tell(0)
        return lists

    def prepare(self, segments: Sequence[Segment]) -> tuple[Batcher, dict[str, list[int]]]:
        """The batcher, with a constraint for what the segments require; and each text's ids."""
        distinct, steering = {segment.text: segment for segment in segments}, self.batcher.steering
        ids = dict(
            zip(distinct, self.prompting.encode(list(distinct)) if distinct else (), strict=True)
        )
        table, wanted = vocabulary_of(self.prompting.tokenizer).source, {}
        for text, segment in distinct.items():
            terms = self.terms.in_segment(text) if self.terms else []
            if phrases := [*(segment.required if self.constrained else ()), *terms]:
                wanted[table.join(ids[text])] = text, phrases
        if wanted and steering.networks:
            required = Required(lambda one: dict(wanted.values()).get(one.text, ()))
            steering = replace(steering, scorers=[*steering.scorers, required])
        return replace(self.batcher, steering=steering), ids

    def _restore(
        self, segment: Segment, inner: Inner, ids: list[int], found: list[Hypothesis]
    ) -> list[Hypothesis]:
        """The best hypotheses that have no flags or, if there are none, those that have fewest."""
        protects = self.batcher.steering.profile.protect or bool(segment.placeholders)
        sound, flawed = list[Hypothesis](), list[Hypothesis]()
        for hypothesis in found:
            output, flags = self.prompting.decode(hypothesis.tokens), ("cut",) * hypothesis.is_cut
            alignment = self._alignment(segment, ids, output, hypothesis)
            if not output and protects:
                output, alignment, flags = segment.text, None, (*flags, "untranslated")
            message, more = segment.restore(output, alignment, [one.message() for one in inner])
            more += ("numbers",) * bool(lost_numbers(segment.text, output))
            restored = replace(hypothesis, message=message, flags=(*flags, *more))
            (flawed if restored.flags and protects else sound).append(restored)
            if len(sound) == self.size:
                break
        return sound or sorted(flawed, key=lambda one: len(one.flags))[: self.size]

    def _alignment(
        self, segment: Segment, ids: list[int], output: str, hypothesis: Hypothesis
    ) -> Alignment | None:
        if hypothesis.alignment is None or not segment.needs_alignment:
            return None
        vocabulary, weights = vocabulary_of(self.prompting.tokenizer), hypothesis.alignment
        source = vocabulary.source.offsets(ids, segment.text, self.prompting.prompt or "")
        target = vocabulary.target.offsets(hypothesis.tokens[-len(weights) :], output)
        return Alignment(weights[:, : len(ids)], source, target)
