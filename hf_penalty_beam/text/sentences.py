"""Where to cut text, and how to join the translations of its parts."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import regex
import sentencex

from ..base.languages import parse_language
from .masking import NAME
from .message import Message, concatenate
from .punctuation import WIDE

_CUTS = [re.compile(p) for p in (r"[.!?]\s+|[。！？]", r"[;:]\s+|[；：]", r",\s+|[，、]", r"\s+")]
# In `the character '?' is special`, the mark ends nothing.
_QUOTED_MARK = re.compile(r"(?<=['\"‘“])[.?!](?=['\"’”] [a-z])")
# Sentence splitting takes quadratic time on some text, so it reads this much at a time.
_BLOCK = 2_000
_IN_NAME = regex.compile(r"(?<=(?<!\p{Ll}{2})\.)\S|(?<=\.)(?:X|\p{Ll}|\w++$)")
_INNER_END = regex.compile(r"[\p{Sentence_Terminal}…;:།].")
_OPENERS = """A An The This That These Those There Here It Its I We You He She They My Our Your His Her
Their Please Thank Thanks Sorry But And So Then Now If When What Why How Where Who Do Does Did Don Is
Are Can Could Would Will Let No Not Yes All Some Try See Click Press Check Use Go Come Make Take
Nobody Nothing Everyone Everything Someone Maybe Perhaps However Also After Before Only Just Today
Tomorrow Yesterday In On At To Have Has Was Were Should Wait Enter Choose Contact Call Ask Tell Give"""
_OPENER = f"(?:{'|'.join(_OPENERS.split())})\\b"
_ABBREVIATIONS = """abbr acct addr adj alt amt appt apt approx attn avg bldg cca cf ch chap def dept
diam dia doc ea encl eq equiv esp est etc excl ext fig govt hr hrs incl intl lb lbs max mgmt min mins
misc mo mos num opp opt org orig oz para pcs pkg pp prev pt qty ref reg req resp rev sec secs sect sq
std tbsp tel temp tsp ver viz vol vs wk wks yr yrs e.g i.e
mon tue tues wed thu thur thurs fri jan feb apr jun jul aug sep sept oct nov dec"""
# The splitter knows titles. Other short forms are listed, or show by having no vowel, or by a word
# after them that would have a capital if it began a sentence.
_AFTER_ABBREVIATION = regex.compile(
    rf"(?<=\b(?i:{'|'.join(map(regex.escape, _ABBREVIATIONS.split()))})\. )(?!\p{{Lu}}\p{{Ll}}|I\b)"
    rf"|(?<=\b(?:e\.g|i\.e|cf|vs|viz|incl|excl|esp|approx)\. )(?!{_OPENER})"
    r"|(?<=\b[b-df-hj-np-tv-xz]{2,5}\. )[\p{Ll}\d]"
    r"|(?<=\p{Lu}[^.!?]{0,200}\b\p{L}{2,7}\. )(?:the|of|and|or|to|in|on|at|for|with|by|per|is|are) "
)
# The full stop of `closed.Please`, but not of `cmd.Cmd`.
MISSING_SPACE = regex.compile(
    rf"\.(?<=(?<!\S)\p{{L}}\p{{Ll}}+\.)(?:(?={_OPENER}[ ,'’])|(?<=\w\wed\.)(?=[A-Z][a-z]++ ))"
)
_CLAUSE_END = re.compile(r"[,;:] |[，；：]")
_SHORTEST_CLAUSE = 20  # Characters. Models invent text for less.
_NARROW = {wide: mark for mark, wide in WIDE.items()}


def sentence_starts(text: str, language: str | None) -> list[int]:
    language = parsed.code if (parsed := parse_language(language)) else "en"
    if not _INNER_END.search(text):
        return [0]
    text, starts, done = _QUOTED_MARK.sub("X", text), [0], 0
    while done < len(text):
        block, at = text[done : done + _BLOCK], 0
        for sentence in sentencex.segment(language, block):
            if (at := block.find(sentence, at)) < 0:
                break
            if at and sentence.strip() and not _goes_on(text, done + at, language):
                starts.append(done + at)
            at += len(sentence)
        done = starts[-1] if done < starts[-1] and done + _BLOCK < len(text) else done + _BLOCK
    return starts


def _goes_on(text: str, at: int, language: str) -> bool:
    if text[at - 1 : at + 1] == "XX" or _IN_NAME.match(text, at):
        return True
    return language == "en" and bool(_AFTER_ABBREVIATION.match(text, at))


def find_middle(text: str, start: int, end: int, whole: Iterable[Sequence[int]]) -> int | None:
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
