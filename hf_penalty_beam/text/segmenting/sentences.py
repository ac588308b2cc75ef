"""Where to cut text, and how to join the translations of its parts."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import regex
import sentencex

from ..lexicon import Lexicon, lexicon_of
from ..masking import PLACEHOLDER_NAME
from ..message import Message, concatenate
from ..restoring.punctuation import FULL_WIDTH

_CUTS = [re.compile(p) for p in (r"[.!?]\s+|[。！？]", r"[;:]\s+|[；：]", r",\s+|[，、]", r"\s+")]
# In `the character '?' is special`, the mark ends nothing.
_QUOTED_MARK = re.compile(r"[.?!](?<=['\"‘“].)(?=['\"’”] [a-z])")
# Sentence splitting takes quadratic time on some text, so it reads this much at a time.
_BLOCK_SIZE = 2_000
_IN_NAME = regex.compile(r"(?<=(?<!\p{Ll}{2})\.)\S|(?<=\.)(?:X|\p{Ll}|\w++$)|(?<=X)X")
_INNER_END = regex.compile(r"[\p{Sentence_Terminal}…;:།].")
_WORD_BEFORE = regex.compile(r"(?r)(?P<word>\p{L}++(?:\.\p{L}++)?|(?<![\d.,:])\d{1,3})\. ")
_WORD_AFTER = regex.compile(r"\w++")
_NO_VOWEL = regex.compile(r"[b-df-hj-np-tv-xz]{2,5}")
# In Japanese and Korean, a particle joins a quoted sentence to the words that report it.
_AFTER_QUOTATION = regex.compile(r"""(?<=[」』”"’'])[と\p{Hangul}]|[」』”"’']++[と\p{Hangul}]""")
_CAPITAL_BEFORE = regex.compile(r"(?<=\p{Lu}[^.!?]{0,200}\. )")
# English abbreviations that introduce something, and so end no sentence even before a name.
_INTRODUCING = ("e.g", "i.e", "cf", "vs", "viz", "incl", "excl", "esp", "approx")
_STOP = regex.compile(r"""(?r)(?:[\p{Sentence_Terminal}…—]|--)[\p{Pe}\p{Pi}\p{Pf}"']*+""")
_CLAUSE_END = re.compile(r"[,;:] |[，；：]")
_SHORTEST_CLAUSE = 20  # In characters. Models invent text when given less.
_NARROW = {wide: mark for mark, wide in FULL_WIDTH.items()}


@lru_cache(maxsize=4)  # Several checks of a pair ask.
def sentence_starts(text: str, language: str | None) -> list[int]:
    """The offset of each sentence: sentencex's cuts, without those that follow an abbreviation."""
    if not _INNER_END.search(text):
        return [0]
    text, lexicon, starts, done = _QUOTED_MARK.sub("X", text), lexicon_of(language), [0], 0
    while done < len(text):
        block, at = text[done : done + _BLOCK_SIZE], 0
        for sentence in sentencex.segment(lexicon.code, block):
            if (at := block.find(sentence, at)) < 0:
                break
            if at and sentence.strip() and not _is_false_start(text, done + at, lexicon):
                starts.append(done + at)
            at += len(sentence)
        # The block's last sentence may go on, so it begins the next block.
        end = done + _BLOCK_SIZE
        done = starts[-1] if done < starts[-1] and end < len(text) else end
    return starts


def count_sentences(text: str, language: str | None) -> int:
    """How many sentences `text` has. An abbreviation or an ordinal ends none."""
    return len(sentence_starts(text, language))


def _is_false_start(text: str, at: int, lexicon: Lexicon) -> bool:
    """Whether the dot before `at` belongs to a name, an abbreviation or an ordinal."""
    if _IN_NAME.match(text, at) or _AFTER_QUOTATION.match(text, at):
        return True
    if not (before := _WORD_BEFORE.match(text, max(0, at - 16), at)):
        return False
    word, following = before["word"], "".join(_WORD_AFTER.findall(text, at, at + 20)[:1])
    if lexicon.opens_sentence(following):
        return False
    if word.isdecimal():
        return lexicon.has_dotted_ordinals or (lexicon.code != "en" and following[:1].islower())
    is_listed, is_capital = word.lower() in lexicon.abbreviations, following[:1].isupper()
    if lexicon.code != "en":
        is_initial = len(word) == 1 and word.isupper()
        return is_listed or is_initial or (len(word) <= 5 and not is_capital and word.islower())
    # English manuals begin sentences with a variable's name, so lower case proves less there.
    if is_capital:
        return word in _INTRODUCING or (is_listed and not following.istitle())
    is_short = len(word) <= 7 and bool(_CAPITAL_BEFORE.match(text, at))
    is_continued = is_short and following in lexicon.connectives
    return is_listed or is_continued or bool(_NO_VOWEL.fullmatch(word))


def ends_sentence(before: str, after: str, language: str | None) -> bool:
    """Whether a sentence ends between two pieces of text, such as subtitles. A dash may end one."""
    before, after = before[-40:].rstrip(), after[:40].lstrip()
    if not _STOP.match(before) or after[:1].islower():
        return False
    if before.endswith(("...", "…")):
        return not after.startswith(("..", "…"))
    if not before.endswith(".") or not after[:1].isalnum():
        return True
    # Only an abbreviation is left to rule out. A function word, such as `no`, is seldom one.
    word = before.split()[-1]
    is_word = word[:-1].lower() in lexicon_of(language).sentence_openers
    return is_word or len(sentence_starts(f"{word} {after.split()[0]}", language)) > 1


def find_middle(text: str, start: int, end: int, whole: Iterable[Sequence[int]]) -> int | None:
    """Where to halve a range: its strongest break near the centre, never inside a range of `whole`."""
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
    """Join a message's translated parts. `unspaced` languages put no space between sentences."""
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
    """A sentence cut in two, so that each half can be translated separately."""

    left: str
    right: str
    mark: str = ""  # What ended the left clause. The model sees a full stop in its place.

    def join(self, first: str, second: str, unspaced: bool) -> str:
        if self.mark:
            first = first.rstrip(".。") + (FULL_WIDTH[self.mark] if unspaced else self.mark)
        return f"{first} {second}" if _takes_space(first, unspaced) else first + second


def halve(text: str, anywhere: bool) -> Halves | None:
    """Cut at the clause end nearest the centre. Without one, cut only if `anywhere` allows it."""
    ends = _CLAUSE_END.finditer(text, _SHORTEST_CLAUSE, max(0, len(text) - _SHORTEST_CLAUSE))
    if end := min(ends, key=lambda match: abs(2 * match.start() - len(text)), default=None):
        narrow = _NARROW.get(end[0])
        left = text[: end.start()] + ("。" if narrow else ".")
        return Halves(left, text[end.end() :], narrow or end[0][0])
    names = [match.span() for match in PLACEHOLDER_NAME.finditer(text)]
    middle = find_middle(text, 0, len(text), names) if anywhere else None
    return Halves(text[:middle].rstrip(), text[middle:]) if middle else None
