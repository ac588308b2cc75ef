"""The one route of a message: into segments, through the search, and back into text."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..base.languages import is_unspaced
from ..base.progress import Progress
from ..generate.explain import explain
from ..memory.lookup import Lookup
from ..scorers.request import Request
from ..text.message import Message
from ..text.segment import Segment
from ..text.segmenter import Segmenter
from ..text.translation import Explanation
from .nbest import NBest
from .recall import recall, recalled
from .retry import retry
from .searching import SegmentSearch


def _pausing(progress: Progress | None) -> Progress:
    """For work that was not counted on. A server lets other requests in whenever it is told of none."""
    return lambda _: progress(0) if progress else None


@dataclass(frozen=True)
class Route:
    segmenter: Segmenter
    search: SegmentSearch
    memory: Lookup | None = None

    def __call__(
        self, messages: Sequence[Message], progress: Progress | None = None
    ) -> list[NBest]:
        if self.memory is None:
            return self._with_terms(messages, progress)
        return recall(self.memory, self.search.prompting, self._with_terms, messages, progress)

    def explain(self, line: NBest) -> tuple[Explanation, ...]:
        batcher, _ = self.search.prepare(line.segments)
        pairs = zip(line.segments, line.best, strict=True)
        return tuple(
            explain(batcher, Request.of(batcher.prompting, [segment.text])[0], one.tokens)
            for segment, one in pairs
        )

    def _with_terms(self, messages: Sequence[Message], progress: Progress | None) -> list[NBest]:
        """A term for which the search found no place goes around the model, as a placeholder does."""
        lines, terms = self._translate(messages, [()] * len(messages), progress), self.search.terms
        ranges = [terms.misplaced(line) if terms else [] for line in lines]
        if places := [place for place, some in enumerate(ranges) if some]:
            misplaced = [messages[place] for place in places], [ranges[place] for place in places]
            again = self._translate(*misplaced, _pausing(progress))
            for place, line in zip(places, again, strict=True):
                lines[place] = line
        return lines

    def _translate(
        self,
        messages: Sequence[Message],
        hidden: Sequence[Sequence[range]],
        progress: Progress | None,
    ) -> list[NBest]:
        terms, pairs = self.search.terms, zip(messages, hidden, strict=True)
        written = [terms.written_in(*pair) if terms else (pair[0], None) for pair in pairs]
        plans = [self._split(message) for message, _ in written]
        by_message = [[part for part in plan if isinstance(part, Segment)] for plan in plans]
        segments = [segment for some in by_message for segment in some]

        def tell(share: float) -> None:
            if progress:
                progress(share * len(messages))

        pause = _pausing(progress)
        nested = [message for segment in segments for message in segment.inner]
        translated = iter(self(nested, pause) if nested else ())
        inner = [[next(translated) for _ in segment.inner] for segment in segments]
        lists = self.search(segments, inner, tell)
        retry(self.search, segments, inner, lists, pause)

        for some, branches in zip(lists, inner, strict=True):
            for one in (
                some if branches else ()
            ):  # What is wrong in a branch is wrong in its sentence.
                one.flags += tuple(
                    flag for line in branches for best in line.best for flag in best.flags
                )

        remaining, unspaced = iter(lists), is_unspaced(self.search.prompting.target_lang)
        return [
            NBest(
                message.text,
                [next(remaining) if isinstance(part, Segment) else part for part in plan],
                unspaced,
                own,
                own_codes,
            )
            for message, plan, own, (_, own_codes) in zip(
                messages, plans, by_message, written, strict=True
            )
        ]

    def _split(self, message: Message) -> list[Message | Segment]:
        parts = self.segmenter.split(message)
        return [recalled(self.memory, message, part) for part in parts] if self.memory else parts
