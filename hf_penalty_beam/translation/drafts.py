"""A line's translation with its alternatives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..metrics.faults import Original, log_ratio, width
from ..metrics.scores import LOOP_GRAMS
from ..penalties.prior import LengthPrior
from ..penalties.rescoring import Evidence
from .result import Translation


@dataclass(frozen=True)
class Candidate:
    text: str
    score: float
    evidence: Evidence
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Piece:
    """One sentence's candidates, best first."""

    candidates: list[Candidate]
    unread: tuple[str, ...] = ()  # Source words that the best one's attention passed over.


@dataclass(frozen=True)
class Draft:
    source: str
    parts: list[str | Piece]  # Strings stay as they are.
    unspaced: bool  # Whether the target language puts no space between sentences.

    @property
    def pieces(self) -> list[Piece]:
        return [part for part in self.parts if isinstance(part, Piece)]

    @property
    def best(self) -> list[Candidate]:
        return [piece.candidates[0] for piece in self.pieces]

    def text(self, chosen: Sequence[Candidate] | None = None) -> str:
        """The line with one candidate for each piece: the best, unless others are `chosen`."""
        choices = iter(self.best if chosen is None else chosen)
        texts = [part if isinstance(part, str) else next(choices).text for part in self.parts]
        for place in range(1, len(texts) - 1):
            if not texts[place].strip(" ") and not takes_space(texts[place - 1], self.unspaced):
                texts[place] = ""
        return "".join(texts)

    def finish(self, prior: LengthPrior | None) -> Translation:
        text, best = self.text(), self.best
        if not best:
            return Translation(self.source, text, None, ())
        flags = [*find_flags(self.source, text, prior), *(f for one in best for f in one.flags)]
        score = sum(candidate.score for candidate in best) / len(best)
        known = None if math.isnan(score) else score
        return Translation(self.source, text, known, tuple(dict.fromkeys(flags)))


def takes_space(text: str, unspaced: bool) -> bool:
    """Whether a space follows `text`: in a language without them, only after ASCII."""
    return not unspaced or text[-1:].isascii()


def find_flags(source: str, text: str, prior: LengthPrior | None) -> list[str]:
    original, short = Original(source), False
    if prior is not None:
        short = log_ratio(width(text), original.width) < prior.floor(original.width, caution=2)
    found = {
        "looped": original.extra_repeats(text) >= LOOP_GRAMS,
        "short": short,
        "untranslated": original.looks_untranslated(text),
        "numbers": original.lost_numbers(text) > 0,
    }
    return [flag for flag, present in found.items() if present]
