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
    def contenders(self) -> list[list[Hypothesis]]:
        """For each segment, the hypotheses that other weights could put first: flagged ones lose."""
        return [
            [one for one in some if some[0].flags or not one.flags]
            for some in self.hypothesis_lists
        ]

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
        """The `count` best combinations with distinct texts: this one first, flagged ones last."""
        # Each has its added flags, its lost score, and its changed hypotheses by the part's index.
        choices: list[tuple[int, float, dict[int, Hypothesis]]] = [(0, 0.0, {})]
        for place, part in enumerate(self.parts):
            if isinstance(part, list):
                # Different tokens may spell one text, and such copies would crowd out the rest.
                by_text = {one.text: one for one in reversed(part)}
                others = [one for one in part[1:] if by_text[one.text] is one]
                choices += [
                    (
                        flags + len(set(one.flags).difference(part[0].flags)),
                        loss + part[0].score - one.score,
                        changes | {place: one},
                    )
                    for flags, loss, changes in choices
                    for one in others
                ]
                choices[1:] = sorted(choices[1:], key=lambda choice: choice[:2])[: 2 * count]
        found: dict[str, NBest] = {}
        for *_, changes in choices:
            parts = [
                sorted(part, key=lambda one: one is not changes[place])
                if place in changes and isinstance(part, list)
                else part
                for place, part in enumerate(self.parts)
            ]
            line = replace(self, parts=parts)
            found.setdefault(line.text(), line)
        return list(found.values())[:count]

    def alternative(self, flags: tuple[str, ...]) -> Alternative:
        message = self.message()
        return Alternative(message.text, self.score, message.codes, flags)

    def translation(
        self, flags: tuple[str, ...], alternatives: Sequence[Alternative] = ()
    ) -> Translation:
        message, segments = self.message(), (one.segment for one in self.requests if one.segment)
        marks = (one.mark for segment in segments for one in segment.placeholders.values())
        return Translation(
            self.source.text,
            message.text,
            self.score,
            flags,
            message.codes,
            risk(self.source.text, self.best, flags, sum(mark.end - mark.start for mark in marks)),
            "memory" if self.exact and not self.hypothesis_lists else "search",
            tuple(alternatives),
            matches=tuple(self.matches),
        )
