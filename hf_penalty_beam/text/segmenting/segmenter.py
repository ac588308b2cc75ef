"""Cut a message into the segments that the model translates and the parts that stay as they are."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

import regex

from ...utils.languages import is_unspaced
from ..marks import BLANK, LETTER, PLACEHOLDER_ROLES, Mark, outline_of, overwrite
from ..message import Message
from ..protecting import icu
from ..protecting.scanner import Scanner, Unreadable
from .segment import Segment, SegmentStyle
from .sentences import find_middle, sentence_starts

_SENTENCE_SPACE = regex.compile(r" ++(?=\S)")
_SENTENCE_END = regex.compile(r"(?<=\p{Sentence_Terminal}[\p{Pe}\p{Pf}]?)")
_FORMULA_END = regex.compile(r"(?<=[.?](?:\$\$?|\\[)\]])) *+\p{Lu}")
_FORMULA_STOP = regex.compile(r"(?<=\$)\.\p{Lu}\p{Ll}*+ ")
_SYNTAX = regex.compile("[<&|]")
_TRIMMED = ("decoration", "open", "close", "space")


class Segmenter:
    """Splits messages into sentences, and hides what the model must not translate.

    `unreadable` gives the ranges of a text that the tokenizer cannot encode, and `fits` says whether
    a text is short enough for the model. Without `protect`, only a message's own codes and the matches
    of the regular expressions in `keep` are hidden.
    """

    def __init__(
        self,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        unreadable: Unreadable = lambda _: (),
        fits: Callable[[str], bool] = lambda _: True,
        split_sentences: bool = True,
        protect: bool = True,
        identifiers: bool = True,
        restore_punctuation: bool = False,
        keep: Sequence[str] = (),
    ) -> None:
        self.source_lang, self.target_lang = source_lang, target_lang
        self.fits, self.split_sentences, self.protect = fits, split_sentences, protect
        self.restore_punctuation = restore_punctuation
        self.spaced = not is_unspaced(target_lang)
        self.scanner = Scanner(source_lang, unreadable, protect, identifiers, keep)

    def prose(self, message: Message) -> str:
        """The text with `BLANK` for its syntax. Identifiers and ICU branches count as prose."""
        return self.scanner.read(message).prose

    def split(self, message: Message) -> list[Message | Segment]:
        """The parts in order. A `Message` stays as it is, and each `Segment` fits the model."""
        text = message.text
        if not LETTER.search(text):
            return [message]
        is_scanned = self.protect or message.codes or self.scanner.keep
        if not (self.split_sentences or is_scanned) and self.fits(text):
            return [Segment.of(0, message, (), SegmentStyle(self.restore_punctuation))]
        parts: list[Message | Segment] = []
        done = 0
        for segment in _Cutter(self, message).segments():
            # `join` may drop the space after a sentence, so that is a part of its own.
            if done and _SENTENCE_END.match(text, done):
                space = _SENTENCE_SPACE.match(text, done, segment.start)
                if space and not (gap := message.slice(*space.span())).codes:
                    parts.append(gap)
                    done = space.end()
                elif self.spaced and done == segment.start:
                    parts.append(Message(" "))  # Chinese has no space between sentences.
            if done < segment.start:
                parts.append(message.slice(done, segment.start))
            parts.append(segment)
            done = segment.end
        return [*parts, message.slice(done, len(text))] if done < len(text) else parts


class _Cutter:
    """Cuts one message into segments. `offset` is where it starts, if it is a branch of another.

    `prose` has each mark blanked. `outline` has each placeholder as `XXX`, so that no sentence
    ends inside one. Both have the same offsets as the text.
    """

    def __init__(
        self, segmenter: Segmenter, message: Message, offset: int = 0, in_plural: bool = False
    ) -> None:
        self.segmenter, self.message, self.offset = segmenter, message, offset
        self.marks, self.prose = segmenter.scanner.scan(message, in_plural)
        self.outline, text = self.prose, message.text
        has_markup, escapes, stops = in_plural or offset > 0, {}, []
        for mark in self.marks:
            start, end = mark.start, mark.end
            # A plural whose branches are whole sentences ends a sentence.
            # So does a formula with the full stop inside, as in `It is $x + 1.$ Then`.
            if icu.ends_sentence(mark, text) or _FORMULA_END.match(text, end):
                stops.append((end - 1, end, "."))
            # `$x$.Then` lacks a space, and must not look like a dotted name.
            if _FORMULA_STOP.match(text, end):
                stops.append((start, end, "x"))
            if mark.reading in ("'", '"'):
                escapes[mark.reading] = text[start:end]
            if mark.partner >= 0 or mark.branches or _SYNTAX.search(text, start, end):
                has_markup = True
        if self.marks:
            self.outline = overwrite(outline_of(self.prose, self.marks), stops)
            hidden = [(m.start, m.end, BLANK) for m in self.marks if m.role in PLACEHOLDER_ROLES]
            self.prose = overwrite(self.prose, hidden)
        self.style = SegmentStyle(
            segmenter.restore_punctuation,
            has_markup,
            tuple(escapes.items()),
            segmenter.scanner.substitutions(text),
            (segmenter.source_lang, segmenter.target_lang) if segmenter.protect else None,
        )

    def segments(self) -> Iterator[Segment]:
        done, size = 0, len(self.prose)
        for start, end in [*(m[:2] for m in self.marks if m.role == "break"), (size, size)]:
            starts = self._sentence_starts(done, start)
            for first, last in zip(starts, [*starts[1:], start], strict=True):
                yield from self._sentence(first, last)
            done = end

    def _sentence_starts(self, start: int, end: int) -> list[int]:
        if not self.segmenter.split_sentences:
            return [start]
        block = self.outline[start:end]
        starts = sentence_starts(block.replace(BLANK, ""), self.segmenter.source_lang)[1:]
        if starts and BLANK in block:
            # A cut comes before the marks that lead up to a sentence's first character.
            seen = [at for at, character in enumerate(block) if character != BLANK]
            starts = [self._after_closing(start + seen[at - 1] + 1) - start for at in starts]
        return [start, *(start + at for at in starts if not self._in_mark(start + at))]

    def _next_mark_index(self, at: int) -> int:
        """The index of the first mark that starts at `at` or later."""
        return bisect_left(self.marks, (at,))

    def _in_mark(self, at: int) -> bool:
        index = self._next_mark_index(at)
        return index > 0 and self.marks[index - 1].end > at

    def _after_closing(self, at: int) -> int:
        """Move `at` past any closing tags that start there."""
        index = self._next_mark_index(at)
        while index < len(self.marks) and self.marks[index][:3:2] == (at, "close"):
            at, index = self.marks[index].end, index + 1
        return at

    def _sentence(self, start: int, end: int) -> Iterator[Segment]:
        """The segments of one sentence, which is halved until each part fits the model."""
        first, last = self._trim(start, end)
        marks = self.marks[self._next_mark_index(first) : self._next_mark_index(last)]
        if not LETTER.search(self.prose, first, last):
            for mark in marks:
                for left, right in mark.branches:
                    branch = self.message.slice(mark.start + left, mark.start + right)
                    offset = self.offset + mark.start + left
                    yield from _Cutter(self.segmenter, branch, offset, mark.in_plural).segments()
            return
        segment = self._segment(first, last, marks)
        fits, whole = self.segmenter.fits(segment.text), (mark[:2] for mark in marks)
        if fits or not (middle := find_middle(self.outline, first, last, whole)):
            yield segment
        else:
            yield from self._sentence(first, middle)
            yield from self._sentence(middle, last)

    def _trim(self, start: int, end: int) -> tuple[int, int]:
        """Trim the range of white space, decorations, and tags that need not move."""
        marks, low, high = self.marks, self._next_mark_index(start), self._next_mark_index(end)
        first, last, left, right = start, end, low, high
        while True:
            limit = marks[left].start if left < high else end
            first = limit - len(self.prose[first:limit].lstrip())
            if first < limit or left == high or marks[left].role not in _TRIMMED:
                break
            first, left = marks[left].end, left + 1
        while True:
            limit = marks[right - 1].end if right > left else first
            last = limit + len(self.prose[limit:last].rstrip())
            if last > limit or right == left or marks[right - 1].role not in _TRIMMED:
                break
            last, right = marks[right - 1].start, right - 1
        # A pair around the first or the last words may have to move with them.
        inner = range(first, last)
        while left > low and marks[left - 1].end == first and marks[left - 1].partner in inner:
            first, left = marks[left - 1].start, left - 1
        while right < high and marks[right].start == last and marks[right].partner in inner:
            last, right = marks[right].end, right + 1
        return first, last

    def _segment(self, first: int, last: int, marks: list[Mark]) -> Segment:
        own = [
            mark._replace(
                start=mark.start - first,
                end=mark.end - first,
                partner=mark.partner - first if first <= mark.partner < last else -1,
            )
            for mark in marks
        ]
        return Segment.of(self.offset + first, self.message.slice(first, last), own, self.style)
