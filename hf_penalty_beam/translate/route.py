"""The one route of a message: into segments, through the search and one retry, and back into text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..base.languages import is_unspaced
from ..base.limits import MAX_BEAMS
from ..base.progress import Progress
from ..memory.lookup import Lookup
from ..models.vocabulary import vocabulary_of
from ..scorers.required import Required
from ..search.hypothesis import Hypothesis
from ..text.message import Message
from ..text.segments import Segment, Segmenter
from ..text.translation import Explanation
from . import retry
from .alignment import align
from .batching import Batcher
from .explain import explain
from .nbest import NBest
from .recall import recall, recalled
from .terms import Terms

# What the search gave for each text: the ids that the model read, and its hypotheses.
Searched = dict[str, tuple[list[int], list[Hypothesis]]]


@dataclass(frozen=True)
class Route:
    segmenter: Segmenter
    batcher: Batcher
    size: int  # Hypotheses to keep for a segment. Turning them into text is slow.
    terms: Terms | None = None
    memory: Lookup | None = None

    def __call__(
        self, messages: Sequence[Message], progress: Progress | None = None
    ) -> list[NBest]:
        if self.memory is None:
            return self._with_terms(messages, progress)
        return recall(self.memory, self.batcher.prompting, self._with_terms, messages, progress)

    def _with_terms(self, messages: Sequence[Message], progress: Progress | None) -> list[NBest]:
        """A term for which the search found no place goes around the model, as a placeholder does."""
        lines = self._translate(messages, [()] * len(messages), progress)
        ranges = [self.terms.misplaced(line) if self.terms else [] for line in lines]
        if places := [place for place, some in enumerate(ranges) if some]:
            again = self._translate(
                [messages[n] for n in places], [ranges[n] for n in places], None
            )
            for place, line in zip(places, again, strict=True):
                lines[place] = line
        return lines

    def _split(self, message: Message) -> list[Message | Segment]:
        parts = self.segmenter.split(message)
        return [recalled(self.memory, message, part) for part in parts] if self.memory else parts

    def _translate(
        self,
        messages: Sequence[Message],
        hidden: Sequence[Sequence[range]],
        progress: Progress | None,
    ) -> list[NBest]:
        pairs = zip(messages, hidden, strict=True)
        written = [
            self.terms.written_in(*pair) if self.terms else (pair[0], None) for pair in pairs
        ]
        plans = [self._split(message) for message, _ in written]
        segments = [part for plan in plans for part in plan if isinstance(part, Segment)]
        nested = [message for segment in segments for message in segment.inner]
        translated = iter(self(nested) if nested else ())
        inner = [[next(translated).message() for _ in segment.inner] for segment in segments]

        searched = self._search(self.batcher, segments, progress, len(messages))
        lists = [self._restore(*pair, searched) for pair in zip(segments, inner, strict=True)]
        self._retry(segments, inner, lists, searched)

        remaining, unspaced = iter(lists), is_unspaced(self.batcher.prompting.target_lang)
        return [
            NBest(
                message.text,
                [next(remaining) if isinstance(part, Segment) else part for part in plan],
                unspaced,
                [part for part in plan if isinstance(part, Segment)],
                own_codes,
            )
            for message, plan, (_, own_codes) in zip(messages, plans, written, strict=True)
        ]

    def _search(
        self,
        batcher: Batcher,
        segments: Sequence[Segment],
        progress: Progress | None = None,
        lines: int = 0,
        constrained: bool = False,
    ) -> Searched:
        """Each text once, however often it comes."""
        texts = list(dict.fromkeys(segment.text for segment in segments))
        tell = progress or (lambda _: None)
        if not texts:
            tell(lines)
            return {}
        sources, aligned = (
            batcher.prompting.encode(texts),
            {s.text for s in segments if s.needs_alignment},
        )
        batcher = self._requiring(
            batcher, segments, dict(zip(texts, sources, strict=True)), constrained
        )
        found = batcher.search(
            sources, [t in aligned for t in texts], lambda n: tell(lines * n / len(texts))
        )
        return dict(zip(texts, zip(sources, found, strict=True), strict=True))

    def _requiring(
        self,
        batcher: Batcher,
        segments: Sequence[Segment],
        ids: dict[str, list[int]],
        constrained: bool,
    ) -> Batcher:
        """With a constraint for the segments' terms and, if `constrained`, their placeholders and numbers."""
        table, wanted = vocabulary_of(batcher.prompting.tokenizer).source, {}
        for segment in (
            {one.text: one for one in segments}.values() if constrained or self.terms else ()
        ):
            terms = self.terms.in_segment(segment.text) if self.terms else []
            if phrases := [*(segment.required if constrained else ()), *terms]:
                wanted[table.join(ids[segment.text])] = segment.text, phrases
        if not (wanted and batcher.steering.networks):
            return batcher
        scorers = [
            *batcher.steering.scorers,
            Required(lambda spelt, _: wanted.get(spelt, ("", ()))),
        ]
        return replace(batcher, steering=replace(batcher.steering, scorers=scorers))

    def explain(self, line: NBest) -> tuple[Explanation, ...]:
        texts = [segment.text for segment in line.segments]
        ids = dict(zip(texts, self.batcher.prompting.encode(texts) if texts else (), strict=True))
        batcher = self._requiring(self.batcher, line.segments, ids, False)
        return tuple(
            explain(batcher, text, one.tokens) for text, one in zip(texts, line.best, strict=True)
        )

    def _restore(
        self, segment: Segment, inner: list[Message], searched: Searched
    ) -> list[Hypothesis]:
        """The best hypotheses that have no flags or, if there are none, those that have fewest."""
        (ids, found), prompting = searched[segment.text], self.batcher.prompting
        protects = self.batcher.steering.profile.protect or bool(segment.placeholders)
        sound, flawed = list[Hypothesis](), list[Hypothesis]()
        for hypothesis in found:
            output, flags = prompting.decode(hypothesis.tokens), hypothesis.flags
            alignment = (
                align(prompting, segment.text, ids, output, hypothesis)
                if segment.needs_alignment
                else None
            )
            if not output and protects:
                output, alignment, flags = segment.text, None, (*flags, "untranslated")
            message, more = segment.restore(output, alignment, inner)
            restored = replace(hypothesis, message=message, flags=(*flags, *more))
            (flawed if restored.flags and protects else sound).append(restored)
            if len(sound) == self.size:
                break
        return sound or sorted(flawed, key=lambda one: len(one.flags))[: self.size]

    def _retry(
        self,
        segments: list[Segment],
        inner: list[list[Message]],
        lists: list[list[Hypothesis]],
        first: Searched,
    ) -> None:
        """Search once more, with more beams, for the segments whose best hypothesis looks wrong."""
        batcher, profile, prompting = (
            self.batcher,
            self.batcher.steering.profile,
            self.batcher.prompting,
        )
        whole, halved = [], {}
        for place, (segment, (best, *_)) in enumerate(zip(segments, lists, strict=True)):
            if halves := retry.halves_for(segment.text, len(first[segment.text][0]), best, profile):
                halved[place] = halves
            elif retry.needs_wider_search(best, profile):
                whole.append(place)
        parts = [Segment(0, 0, text) for one in halved.values() for text in (one.left, one.right)]
        beams = min(MAX_BEAMS, batcher.beams * profile.retry_factor)
        wider = replace(batcher, beams=beams, steering=replace(batcher.steering, prunes=False))
        searched = self._search(
            wider, [*(segments[place] for place in whole), *parts], constrained=True
        )

        for place in whole:
            both = [*lists[place], *self._restore(segments[place], inner[place], searched)]
            lists[place] = retry.best_of(both)[: self.size]
        for place, halves in halved.items():
            left, right = (
                self._restore(Segment(0, 0, text), [], searched)[0]
                for text in (halves.left, halves.right)
            )
            output = halves.join(left.text, right.text, is_unspaced(prompting.target_lang))
            message, flags = segments[place].restore(output, None, inner[place])
            new = retry.joined(left, right, lists[place][0], message, flags)
            if retry.improves(new, lists[place][0]):
                lists[place] = [new]
