"""Where to cut text, and how to join the translations of its parts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import sentencex

from .masking import NAME
from .message import Message, concatenate
from .punctuation import WIDE

_CUTS = [re.compile(p) for p in (r"[.!?]\s+|[。！？]", r"[;:]\s+|[；：]", r",\s+|[，、]", r"\s+")]
# In `the character '?' is special`, the mark ends nothing.
_QUOTED_MARK = re.compile(r"(?<=['\"‘“])[.?!](?=['\"’”] [a-z])")
# Sentence splitting takes quadratic time on some text, so it reads this much at a time.
_BLOCK = 10_000
_CLAUSE_END = re.compile(r"[,;:] |[，；：]")
_SHORTEST_CLAUSE = 20  # Characters. Models invent text for less.
_NARROW = {wide: mark for mark, wide in WIDE.items()}


def sentence_starts(text: str, language: str) -> list[int]:
    text, starts, done = _QUOTED_MARK.sub("X", text), [0], 0
    while done < len(text):
        block, at = text[done : done + _BLOCK], 0
        for sentence in sentencex.segment(language, block):
            if (at := block.find(sentence, at)) < 0:
                break
            if at and sentence.strip() and text[done + at - 1 : done + at + 1] != "XX":
                starts.append(done + at)
            at += len(sentence)
        done = starts[-1] if done < starts[-1] and done + _BLOCK < len(text) else done + _BLOCK
    return starts


def find_middle(text: str, start: int, end: int, whole: Sequence[Sequence[int]]) -> int | None:
    """The strongest break in the middle of a range, or else its centre, but in none of `whole`."""
    centre, margin = (start + end) // 2, (end - start) // 6
    for pattern in _CUTS:
        places = [match.end() for match in pattern.finditer(text, start + margin, end - margin)]
        if places := [place for place in places if place < end]:
            return min(places, key=lambda place: abs(place - centre))
    for left, right in whole:
        if left < centre < right:
            centre = left if left > start else right
    return centre if start < centre < end else None


def _takes_space(text: str, unspaced: bool) -> bool:
    """Whether a space follows `text`: in a language without them, only after ASCII."""
    return not unspaced or text[-1:].isascii()


def join(parts: Sequence[Message], unspaced: bool) -> Message:
    """A message's translated parts as one. `unspaced` languages put no space between sentences."""
    return concatenate(
        part
        for place, part in enumerate(parts)
        if place in (0, len(parts) - 1)
        or part.codes
        or part.text.strip(" ")
        or _takes_space(parts[place - 1].text, unspaced)
    )


@dataclass(frozen=True)
class Halves:
    left: str
    right: str
    mark: str = ""  # What ended the left clause. The model sees a full stop in its place.

    def join(self, first: str, second: str, unspaced: bool) -> str:
        if self.mark:
            first = first.rstrip(".。") + (WIDE[self.mark] if unspaced else self.mark)
        return first + " " * _takes_space(first, unspaced) + second


def halve(text: str, anywhere: bool) -> Halves | None:
    """Cut at the clause end that is nearest the centre, or failing that, `anywhere`."""
    ends = _CLAUSE_END.finditer(text, _SHORTEST_CLAUSE, max(0, len(text) - _SHORTEST_CLAUSE))
    if end := min(ends, key=lambda match: abs(2 * match.start() - len(text)), default=None):
        narrow = _NARROW.get(end[0])
        left = text[: end.start()] + ("。" if narrow else ".")
        return Halves(left, text[end.end() :], narrow or end[0][0])
    names = [match.span() for match in NAME.finditer(text)]
    middle = find_middle(text, 0, len(text), names) if anywhere else None
    return Halves(text[:middle].rstrip(), text[middle:]) if middle else None
