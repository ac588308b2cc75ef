"""A message's translation, with the other hypotheses for each of its segments."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..glossary.prose import without_added
from ..scorers.prior import LengthPrior
from ..search.hypothesis import Hypothesis
from ..text.message import Message
from ..text.segment import Segment
from ..text.sentences import join
from ..text.translation import Alternative, Translation
from .flags import find_flags, is_overlong
from .risk import risk


@dataclass(frozen=True)
class NBest:
    source: str
    parts: list[Message | list[Hypothesis]]  # A message stays as it is. A list has the best first.
    unspaced: bool  # Whether the target language puts no space between sentences.
    segments: Sequence[Segment] = field(default=(), compare=False)  # One for each list.
    own_codes: Sequence[int] | None = None  # The source's, if a glossary has added others.
    origin: Literal["search", "memory"] = "search"
    match: float = 0.0  # How like the source its nearest pair in a memory is, from 0 to 1.
    flags: tuple[str, ...] = ()  # Of the whole message.

    @property
    def lists(self) -> list[list[Hypothesis]]:
        return [part for part in self.parts if isinstance(part, list)]

    @property
    def best(self) -> list[Hypothesis]:
        return [some[0] for some in self.lists]

    def message(self, chosen: Sequence[Hypothesis] | None = None) -> Message:
        """With one hypothesis for each segment: the best, unless others are `chosen`."""
        choices = iter(self.best if chosen is None else chosen)
        parts = [next(choices).message if isinstance(part, list) else part for part in self.parts]
        message = join(parts, self.unspaced)
        return message if self.own_codes is None else without_added(message, self.own_codes)

    def alternatives(self, count: int) -> tuple[Alternative, ...]:
        """The `count` best choices of a hypothesis for each segment that read differently."""
        # A choice is its loss against the best, and the segments in which it differs from that.
        choices: list[tuple[float, tuple[tuple[int, Hypothesis], ...]]] = [(0.0, ())]
        for place, (first, *others) in enumerate(self.lists):
            changed = [
                (loss + first.score - one.score, (*some, (place, one)))
                for loss, some in choices
                for one in others
            ]
            choices = [choices[0], *sorted([*choices[1:], *changed], key=lambda choice: choice[0])][
                : 2 * count
            ]
        found: dict[str, Alternative] = {}
        for _, changes in choices:
            chosen = list((dict(enumerate(self.best)) | dict(changes)).values())
            message = self.message(chosen)
            found.setdefault(
                message.text, Alternative(message.text, _mean_score(chosen), message.codes)
            )
        return tuple(found.values())[:count]

    def text(self, chosen: Sequence[Hypothesis] | None = None) -> str:
        return self.message(chosen).text

    def translation(self, prior: LengthPrior | None, more_flags: Sequence[str] = ()) -> Translation:
        message, best = self.message(), self.best
        flags = find_flags(self.source, message.text, prior, len(best) > 1) if best else []
        flags += [flag for one in best for flag in one.flags]
        if len(best) > 1 and self.own_codes is None and "looped" not in flags:
            # The whole message's length would hide one sentence that has run on.
            pairs = zip(self.segments, best, strict=False)
            flags += [
                "invented"
                for s, one in pairs
                if is_overlong(self.source[s.start : s.end], one.text, prior)
            ]
        found = tuple(dict.fromkeys([*self.flags, *flags, *more_flags]))
        marks = (one.mark for segment in self.segments for one in segment.placeholders.values())
        chance = risk(self.source, best, found, self.match, sum(m.end - m.start for m in marks))
        return Translation(
            self.source, message.text, _mean_score(best), found, message.codes, chance, self.origin
        )


def _mean_score(chosen: Sequence[Hypothesis]) -> float | None:
    mean = sum(one.score for one in chosen) / len(chosen) if chosen else math.nan
    return None if math.isnan(mean) else mean
