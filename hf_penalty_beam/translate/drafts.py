"""A line's translation with its alternatives."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..metrics.faults import Original, log_ratio, width
from ..metrics.scores import LOOP_GRAMS
from ..scorers.echoes import Echoes
from ..scorers.prior import LengthPrior
from ..scorers.rescoring import Evidence
from ..text.translation import Translation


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

    def count_echoes(self, echoes: Echoes) -> int:
        return echoes.excess(self.source, list(dict.fromkeys(one.text for one in self.best)))

    def without_echoes(self, echoes: Echoes | None) -> "Draft":
        """With the candidates first that are best together. Sentences that were alike stay alike."""
        if echoes is None or not self.count_echoes(echoes):
            return self
        times = Counter(one.text for one in self.best)
        lists = {piece.candidates[0].text: piece.candidates for piece in self.pieces}
        # A score is a mean over tokens, and a repeat costs the same in a sentence of any length.
        options = [
            [
                (one.text, one.score * some[0].evidence.length)
                for one in some[: 1 if times[text] > 1 else None]
            ]
            for text, some in lists.items()
        ]
        places = dict(zip(lists, echoes.choose(self.source, options), strict=True))
        reordered = [list(piece.candidates) for piece in self.pieces]
        for some in reordered:
            some.insert(0, some.pop(places[some[0].text]))
        return self.with_candidates(reordered)

    def with_candidates(self, lists: Iterable[list[Candidate]]) -> "Draft":
        """With one of `lists` for each piece."""
        remaining = iter(lists)
        parts = [
            part if isinstance(part, str) else replace(part, candidates=next(remaining))
            for part in self.parts
        ]
        return replace(self, parts=parts)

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
