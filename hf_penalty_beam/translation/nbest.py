"""A message's translation, with the other hypotheses for each of its segments."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..generation.scorers.request import Request
from ..generation.search.hypothesis import Hypothesis
from ..text.message import Message
from ..text.pair import Pair
from ..text.segmenting.sentences import join
from ..text.translation import Alternative, Translation
from .memory.exact import ExactMatch
from .risk import risk


@dataclass(frozen=True)
class NBest:
    """A message in parts: final text, or a segment's hypotheses with the best first."""

    source: Message
    parts: list[Message | list[Hypothesis]]
    unspaced: bool  # Whether the target language puts no space between sentences.
    requests: Sequence[Request] = field(default=(), compare=False)  # One for each segment.
    inner: Sequence["NBest"] = ()  # The translated branches of the message's ICU arguments.
    exact: Sequence[ExactMatch] = ()  # The parts that came from a memory.
    fuzzy: Sequence[Pair] = ()  # The memory's pairs that steered the search of the other parts.

    @property
    def hypothesis_lists(self) -> list[list[Hypothesis]]:
        return [part for part in self.parts if isinstance(part, list)]

    @property
    def best(self) -> list[Hypothesis]:
        return [some[0] for some in self.hypothesis_lists]

    @property
    def matches(self) -> list[Pair]:
        inner = (pair for branch in self.inner for pair in branch.matches)
        return list(dict.fromkeys([*(match.pair for match in self.exact), *self.fuzzy, *inner]))

    @property
    def score(self) -> float | None:
        best = self.best
        mean = sum(one.score for one in best) / len(best) if best else math.nan
        return None if math.isnan(mean) else mean

    def message(self, chosen: Sequence[Hypothesis] | None = None) -> Message:
        """Join the parts, with each segment's best hypothesis unless others are `chosen`."""
        choices = iter(self.best if chosen is None else chosen)
        parts = [next(choices).message if isinstance(part, list) else part for part in self.parts]
        return join(parts, self.unspaced)

    def text(self, chosen: Sequence[Hypothesis] | None = None) -> str:
        return self.message(chosen).text

    def choices(self, count: int) -> list["NBest"]:
        """The `count` best combinations of hypotheses that give distinct texts, this one first."""
        # Each is the score lost against the best, and the changed hypotheses by the part's index.
        choices: list[tuple[float, dict[int, Hypothesis]]] = [(0.0, {})]
        for place, part in enumerate(self.parts):
            if isinstance(part, list):
                choices += [
                    (loss + part[0].score - one.score, changes | {place: one})
                    for loss, changes in choices
                    for one in part[1:]
                ]
                choices[1:] = sorted(choices[1:], key=lambda choice: choice[0])[: 2 * count]
        found: dict[str, NBest] = {}
        for _, changes in choices:
            parts = [
                sorted(part, key=lambda one: one is not changes[place])
                if place in changes and isinstance(part, list)
                else part
                for place, part in enumerate(self.parts)
            ]
            line = replace(self, parts=parts)
            found.setdefault(line.text(), line)
        return list(found.values())[:count]

    def translation(self, flags: tuple[str, ...], alternatives: int = 0) -> Translation:
        message, segments = self.message(), (one.segment for one in self.requests if one.segment)
        marks = (one.mark for segment in segments for one in segment.placeholders.values())
        others = self.choices(alternatives) if alternatives else []
        return Translation(
            self.source.text,
            message.text,
            self.score,
            flags,
            message.codes,
            risk(self.source.text, self.best, flags, sum(mark.end - mark.start for mark in marks)),
            "memory" if self.exact and not self.hypothesis_lists else "search",
            tuple(Alternative(one.text(), one.score, one.message().codes) for one in others),
            matches=tuple(self.matches),
        )
