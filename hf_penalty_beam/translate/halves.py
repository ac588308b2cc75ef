"""A second try, in two halves, for a sentence whose translation left a part out or did not fit."""

import re
from dataclasses import dataclass

from ..metrics.faults import Original, log_ratio, width
from ..scorers.rescoring import Evidence
from ..text.punctuation import WIDE
from .drafts import Candidate, takes_space
from .pieces import find_middle

_CLAUSE_END = re.compile(r"[,;:] |[，；：]")
_SHORTEST_CLAUSE = 20  # Characters. Models invent text for less.
_NARROW = {wide: mark for mark, wide in WIDE.items()}
_SHORT, _LONG = -0.05, 0.3  # Log ratios, against the lowest that the prior expects.
_WORD = 6  # Bytes.


@dataclass(frozen=True)
class Halves:
    left: str
    right: str
    mark: str = ""  # What ended the left clause. The model sees a full stop in its place.

    def join(self, first: str, second: str, unspaced: bool) -> str:
        if self.mark:
            first = first.rstrip(".。") + (WIDE[self.mark] if unspaced else self.mark)
        return first + " " * takes_space(first, unspaced) + second


def looks_short(candidate: Candidate) -> bool:
    return candidate.evidence.ratio < _SHORT


def halve(text: str, anywhere: bool) -> Halves | None:
    """Cut at the clause end that is nearest the centre, or failing that, `anywhere`."""
    ends = _CLAUSE_END.finditer(text, _SHORTEST_CLAUSE, max(0, len(text) - _SHORTEST_CLAUSE))
    if end := min(ends, key=lambda match: abs(2 * match.start() - len(text)), default=None):
        narrow = _NARROW.get(end[0])
        left = text[: end.start()] + ("。" if narrow else ".")
        return Halves(left, text[end.end() :], narrow or end[0][0])
    stand_ins = [match.span() for match in re.finditer(r"X\d+", text)]
    middle = find_middle(text, 0, len(text), stand_ins) if anywhere else None
    return Halves(text[:middle].rstrip(), text[middle:]) if middle else None


def _ratio(new: Candidate, old: Candidate) -> float:
    return old.evidence.ratio + log_ratio(width(new.text), width(old.text))


def improves(new: Candidate, old: Candidate, source: str) -> bool:
    if "cut" in old.flags:
        return True
    longer = width(new.text) > width(old.text) + _WORD
    original = Original(source)
    faults = (original.extra_repeats, original.lost_numbers)
    no_worse = all(count(new.text) <= count(old.text) for count in faults)
    return longer and no_worse and _ratio(new, old) < _LONG and set(new.flags) <= set(old.flags)


def joint_evidence(first: Candidate, second: Candidate, new: Candidate, old: Candidate) -> Evidence:
    sums = Evidence(*map(sum, zip(first.evidence, second.evidence, strict=True)))
    return sums._replace(omission=sums.omission / 2, ratio=_ratio(new, old))
