"""Cut a line into the pieces that the model translates and the text that stays as it is."""

import re
from collections.abc import Iterator

import regex
import sentencex

from ..base.languages import parse_language
from ..models.prompts import Prompting
from ..profile.settings import Profile
from ..text.placeholders import Masked, mask
from ..text.spans import Span, SpanFinder

Part = str | Masked

_LETTER = regex.compile(r"\p{L}")
_LAYOUT = re.compile(r"(\s*[\t\r\n]\s*)")
_SEPARATORS = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")
# Emoji and tags at either end play no part in the grammar. Placeholders and names do.
_DECORATION = regex.compile(r"(?:<[^<>]*>|[^\p{L}\p{N}%{$`<])+")
_CUTS = [re.compile(p) for p in (r"[.!?]\s+|[。！？]", r"[;:]\s+|[；：]", r",\s+|[，、]", r"\s+")]
# In `the character '?' is special`, the mark ends nothing.
_QUOTED_MARK = re.compile(r"(?<=['\"‘“])[.?!](?=['\"’”] [a-z])")
# Quality falls on longer pieces, and their translations must fit the window too.
_SHARE_OF_WINDOW = 0.4
# Sentence splitting takes quadratic time on some text, so it reads this much at a time.
_BLOCK = 10_000


def has_letters(text: str) -> bool:
    return _LETTER.search(text) is not None


class Cutter:
    def __init__(self, prompting: Prompting, profile: Profile) -> None:
        self.prompting, self.split_sentences = prompting, profile.split_sentences
        language = parse_language(prompting.source_lang or "en")
        self.language = language.code if language else "en"
        self.finder = None
        if profile.protect:
            self.finder = SpanFinder(
                prompting.tokenizer, profile.protect_identifiers, prompting.source_lang
            )
        self.longest = int(prompting.window * (_SHARE_OF_WINDOW if self.split_sentences else 1))

    def cut(self, text: str) -> list[Part]:
        """Strings stay as they are. Each `Masked` fits the model's window."""
        if not has_letters(text):
            return [text]
        text = _SEPARATORS.sub(" ", text)
        blocks = _LAYOUT.split(text) if self.split_sentences or self.finder else [text]
        return [part for block in blocks for part in self._block(block) if part]

    def _block(self, text: str) -> Iterator[Part]:
        spans = self.finder.find(text) if self.finder else []
        # With spans blanked out, nothing inside one can look like a place to cut.
        blanked = list(text)
        for start, end in spans:
            blanked[start:end] = "X" * (end - start)
        outline = _QUOTED_MARK.sub("X", "".join(blanked))
        pending, starts = spans[::-1], self._sentence_starts(outline)
        for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
            own = []
            while pending and pending[-1][0] < end:
                own.append(pending.pop())
            yield from self._sentence(text, outline, start, end, own)

    def _sentence_starts(self, outline: str) -> list[int]:
        starts, done = [0], 0
        while self.split_sentences and done < len(outline):
            block, at = outline[done : done + _BLOCK], 0
            for sentence in sentencex.segment(self.language, block):
                at = block.find(sentence, at)
                if at < 0:
                    break
                if at and sentence.strip() and outline[done + at - 1 : done + at + 1] != "XX":
                    starts.append(done + at)
                at += len(sentence)
            done = (
                starts[-1] if done < starts[-1] and done + _BLOCK < len(outline) else done + _BLOCK
            )
        return starts

    def _sentence(
        self, text: str, outline: str, start: int, end: int, spans: list[Span]
    ) -> Iterator[Part]:
        first, last, spans = _core(text, start, end, spans)
        piece = mask(text[first:last], [(left - first, right - first) for left, right in spans])
        if self.finder:
            piece = Masked(self.finder.simplify(piece.text), piece.kept)
        if not has_letters(re.sub(r"X\d+", "", piece.text) if spans else piece.text):
            yield text[start:end]
            return
        yield text[start:first]
        if self._fits(piece.text):
            yield piece
        elif middle := find_middle(outline, first, last, spans):
            yield from self._sentence(
                text, outline, first, middle, [s for s in spans if s[0] < middle]
            )
            yield from self._sentence(
                text, outline, middle, last, [s for s in spans if s[0] >= middle]
            )
        else:
            yield piece
        yield text[last:end]

    def _fits(self, text: str) -> bool:
        if len(text.encode()) + len(self.prompting.prompt or "") + 4 < self.longest:
            return True  # No token is shorter than a byte.
        if len(text) > 32 * self.longest:
            return False
        return len(self.prompting.encode([text])[0]) <= self.longest


def _core(text: str, start: int, end: int, spans: list[Span]) -> tuple[int, int, list[Span]]:
    """The range, and the spans, that are left without white space and decoration at the ends."""
    while True:
        start = end - len(text[start:end].lstrip())
        end = start + len(text[start:end].rstrip())
        if spans and spans[0][0] == start and _DECORATION.fullmatch(text, *spans[0]):
            start, spans = spans[0][1], spans[1:]
        elif spans and spans[-1][1] == end and _DECORATION.fullmatch(text, *spans[-1]):
            end, spans = spans[-1][0], spans[:-1]
        else:
            return start, end, spans


def find_middle(outline: str, start: int, end: int, spans: list[Span]) -> int | None:
    """The strongest break in the middle part of a range, or else its centre."""
    centre, margin = (start + end) // 2, (end - start) // 6
    for pattern in _CUTS:
        places = [match.end() for match in pattern.finditer(outline, start + margin, end - margin)]
        if places := [place for place in places if place < end]:
            return min(places, key=lambda place: abs(place - centre))
    for left, right in spans:
        if left < centre < right:
            centre = left if left > start else right
    return centre if start < centre < end else None
