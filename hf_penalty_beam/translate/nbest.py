"""A message's translation, with the other hypotheses for each of its segments."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..metrics.faults import LOOP_GRAMS, Original, log_ratio, width
from ..scorers.prior import LengthPrior
from ..search.hypothesis import Hypothesis
from ..text.message import Message
from ..text.numbers import lost_numbers
from ..text.segments import Segment, join
from ..text.translation import Translation


@dataclass(frozen=True)
class NBest:
    source: str
    parts: list[Message | list[Hypothesis]]  # A message stays as it is. A list has the best first.
    unspaced: bool  # Whether the target language puts no space between sentences.
    segments: Sequence[Segment] = field(default=(), compare=False)  # One for each list.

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
        return join(parts, self.unspaced)

    def text(self, chosen: Sequence[Hypothesis] | None = None) -> str:
        return self.message(chosen).text

    def translation(self, prior: LengthPrior | None) -> Translation:
        message, best = self.message(), self.best
        if not best:
            return Translation(self.source, message.text, None, (), message.codes)
        flags = [
            *find_flags(self.source, message.text, prior),
            *(f for one in best for f in one.flags),
        ]
        score = sum(one.score for one in best) / len(best)
        known = None if math.isnan(score) else score
        return Translation(
            self.source, message.text, known, tuple(dict.fromkeys(flags)), message.codes
        )


def find_flags(source: str, text: str, prior: LengthPrior | None) -> list[str]:
    original, short = Original(source), False
    if prior is not None:
        short = log_ratio(width(text), original.width) < prior.floor(original.width, caution=2)
    found = {
        "looped": original.extra_repeats(text) >= LOOP_GRAMS,
        "short": short,
        "untranslated": original.looks_untranslated(text),
        "numbers": lost_numbers(source, text) > 0,
    }
    return [flag for flag, present in found.items() if present]
