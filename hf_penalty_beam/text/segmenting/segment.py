"""A sentence as the model reads it, and how the model's output becomes a translation again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from ...utils.cached import cached_property
from ...utils.languages import UNSPACED
from .. import masking
from ..edits import Edit
from ..marks import BLANK, PLACEHOLDER_ROLES, Mark, PlacedMark, blank, outline_of, overwrite
from ..message import Code, Message, concatenate
from ..numbers import fix_number_separators, spellings
from ..protecting import icu
from ..restoring.assembly import Assembly, MarkText
from ..restoring.labels import mend_labels
from ..restoring.projection import AlignedWords, TokenAlignment
from ..restoring.punctuation import match_final_punctuation, restore_punctuation
from ..restoring.tag_pairs import innermost, place_pairs
from .sentences import ends_sentence

_LINE_END = regex.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_JOINED_WORDS = regex.compile(r"(?=\p{Lu})(?<=\p{Ll}\0{2,}+)")
_IN_UNSPACED = regex.compile(f"[{UNSPACED}，、]{{2}}")  # Such text wraps without a space.
_SYNTAX = "<>{}[]&*_`|\\"


class Phrase(NamedTuple):
    """A constraint for a range of a segment's text: the output must have one of `forms`."""

    start: int
    end: int
    forms: tuple[str, ...]
    once: bool = False  # Exactly once.
    after: int = -1  # The index of a phrase that must come first.
    forbidden: tuple[str, ...] = ()  # The output must have none. `forms` may then be empty.


class RestoredSegment(NamedTuple):
    """A segment's translation, with its placeholders and tags put back."""

    message: Message
    # `placeholders` if one was lost, doubled or swapped; `markup` if a pair was placed by guess.
    repairs: tuple[str, ...]


class SegmentStyle(NamedTuple):
    """The settings that all segments of one message share."""

    widen_punctuation: bool = False
    has_markup: bool = False  # If so, a `<` or `*` that the model adds is removed.
    escapes: tuple[tuple[str, str], ...] = ()  # Characters, each with the source's way to write it.
    # Code points, each with what the model reads in its place.
    substitutions: tuple[tuple[int, str], ...] = ()
    # Source and target language. None leaves numbers and final punctuation as the model wrote them.
    languages: tuple[str | None, str | None] | None = None


_NOTHING, _PLAIN = Message(""), SegmentStyle()


@dataclass(frozen=True)
class Segment:
    """One sentence of a message. The model reads `text`; `marks` refer to the original, `source`."""

    start: int
    end: int
    text: str
    source: Message = _NOTHING
    marks: tuple[PlacedMark, ...] = ()
    style: SegmentStyle = _PLAIN

    @classmethod
    def of(
        cls, start: int, source: Message, marks: Sequence[Mark], style: SegmentStyle
    ) -> "Segment":
        """Mask the sorted `marks` of `source`, which begins at `start` in its message."""
        if not (marks or style.substitutions):
            return cls(start, start + len(source.text), source.text, source, (), style)
        substitutions, texts, placed, size, count, done = dict(style.substitutions), [], [], 0, 0, 0
        original, outline = source.text, outline_of(blank(source.text, marks), marks)

        def shown(text: str) -> str:
            return text.translate(substitutions) if substitutions else text

        for mark in marks:
            texts.append(shown(original[done : mark.start]))
            reading, left, right = shown(mark.reading), False, False
            if mark.role in PLACEHOLDER_ROLES:
                reading, count = masking.name_at(count), count + 1
                left = _first_unblanked(outline, range(mark.start - 1, -1, -1)).isalnum()
                right = _first_unblanked(outline, range(mark.end, len(outline))).isalnum()
            elif mark.role == "space":
                around = original[mark.start - 1 : mark.start] + original[mark.end : mark.end + 1]
                reading = "" if _IN_UNSPACED.match(around) else " "
            # Only the tags separate the words of `<b>Name</b><b>Size</b>`.
            apart = mark.role == "open" and bool(_JOINED_WORDS.match(outline, mark.end))
            before, after = " " if left or apart else "", " " if right else ""
            size += len(texts[-1]) + len(before)
            texts.append(before + reading + after)
            placed.append(PlacedMark(mark, size, size + len(reading), left, right))
            size, done = size + len(reading) + len(after), mark.end
        text = "".join(texts) + shown(original[done:])
        return cls(start, start + len(source.text), text, source, tuple(placed), style)

    def with_words(self, words: Iterable[Edit]) -> "Segment":
        """Hide ranges of `source.text` behind placeholders, which are restored as the given words.

        A range that a tag or a line break cuts, or that lies in a branch, is left as it is.
        """
        marks = [one.mark for one in self.marks]
        for start, end, word in words:
            overlapping = [mark for mark in marks if mark.start < end and start < mark.end]
            if any(mark.role not in PLACEHOLDER_ROLES or mark.branches for mark in overlapping):
                continue
            first = min([start, *(mark.start for mark in overlapping)])
            last = max([end, *(mark.end for mark in overlapping)])
            edits = [(m.start + a, m.start + b, new) for m in overlapping for a, b, new in m.words]
            own = tuple((a - first, b - first, new) for a, b, new in [*edits, (start, end, word)])
            whole = Mark(first, last, ordered=any(mark.ordered for mark in overlapping), words=own)
            marks = sorted([*(mark for mark in marks if mark not in overlapping), whole])
        return self.of(self.start, self.source, marks, self.style)

    @cached_property
    def placeholders(self) -> dict[str, PlacedMark]:
        """The placeholders, by their names in `text`."""
        hidden = self._marks_with_role(*PLACEHOLDER_ROLES)
        return {self.text[one.start : one.end]: one for one in hidden}

    @cached_property
    def required(self) -> tuple[Phrase, ...]:
        """The placeholders, numbers and units that the output must have."""
        phrases, last = list[Phrase](), -1
        for name, (mark, start, end, *_) in self.placeholders.items():
            phrases.append(Phrase(start, end, (name,), True, last if mark.ordered else -1))
            last = len(phrases) - 1 if mark.ordered else last
        languages = self.style.languages or (None, None)
        return (*phrases, *(Phrase(*number) for number in spellings(self.text, *languages)))

    @cached_property
    def needs_alignment(self) -> bool:
        return bool(self._marks_with_role("open", "close"))

    @cached_property
    def inner(self) -> tuple[Message, ...]:
        """The plural and select branches in its placeholders, which are translated separately."""
        return tuple(
            self._branch(mark, *span)[0] for mark, *_ in self.marks for span in mark.branches
        )

    def restore(
        self, output: str, alignment: TokenAlignment | None = None, inner: Sequence[Message] = ()
    ) -> RestoredSegment:
        """Turn `output` into a translation with every code once, in a valid order.

        `inner` has the translations of `self.inner`.
        """
        text = _LINE_END.sub(" ", output)  # One line in gives one line out.
        for sign in _SYNTAX if self.style.has_markup else ():
            text = text if sign in self.text else text.replace(sign, "")
        repairs = []
        ordered = [one.mark.ordered for one in self.placeholders.values()]
        if ordered and not masking.is_intact(text, ordered):
            text, repairs = masking.mend(text, self.text, ordered), ["placeholders"]
        if self.style.widen_punctuation:
            text = restore_punctuation(text)
        if self.style.languages:
            text = fix_number_separators(self.text, text, *self.style.languages)
            text = self._with_final_punctuation(text, self.style.languages[1])
        if not self.marks and not self.style.escapes:
            return RestoredSegment(Message(text), tuple(repairs))

        text, tags = text.strip(" "), list[tuple[int, Mark]]()
        if self.needs_alignment:
            words = AlignedWords(self.text, text, alignment, output)
            mended = mend_labels(words, innermost(self.marks))
            text, (tags, guessed) = mended.text, place_pairs(mended, self.marks)
            if guessed or mended is not words:
                repairs.append("markup")
        written = self._mark_texts(inner or self.inner)
        assembly = Assembly(text, dict(self.style.escapes))
        assembly.add_tags([(at, written[mark.start]) for at, mark in tags])
        assembly.add_placeholders({n: written[p.mark.start] for n, p in self.placeholders.items()})
        assembly.separate_codes_from_words(self.source.text)
        if spaces := self._marks_with_role("space"):
            assembly.add_spaces([written[one.mark.start] for one in spaces], self.text)
        for mark, *_ in self._marks_with_role("key"):
            assembly.add_access_key(self.source.text[mark.start], self.source.text[mark.end])
        return RestoredSegment(assembly.message(), tuple(repairs))

    def mask_target(self, reference: str) -> str | None:
        """`reference` as the model should write it, or None if it lacks a placeholder."""
        blanked, found = reference, []
        marks = self._marks_with_role(*PLACEHOLDER_ROLES, "open", "close")
        for one in sorted(marks, key=lambda one: one.mark.start - one.mark.end):
            content = self.source.text[one.mark.start : one.mark.end]
            if (at := blanked.find(content)) >= 0:
                blanked = overwrite(blanked, [(at, at + len(content), BLANK)])
                found.append((at, at + len(content), self.text[one.start : one.end]))
            elif one.mark.role in PLACEHOLDER_ROLES:
                return None
        for start, end, name in sorted(found, reverse=True):
            before, after = reference[:start], reference[end:]
            left, right = (
                " " if c.isascii() and c.isalnum() else "" for c in (before[-1:], after[:1])
            )
            reference = before + (left + name + right if name else "") + after
        return reference

    def _with_final_punctuation(self, text: str, language: str | None) -> str:
        """Match the source's final punctuation, but keep the dot of an abbreviation."""
        # The model may have read `...` for `…`.
        source = self.text.replace("...", "…") if "…" in self.source.text else self.text
        closed = match_final_punctuation(source, text, language)
        is_abbreviated = closed + "." == text and not ends_sentence(text, "Name", language)
        return text if is_abbreviated else closed

    def _marks_with_role(self, *roles: str) -> list[PlacedMark]:
        return [one for one in self.marks if one.mark.role in roles]

    def _mark_texts(self, inner: Sequence[Message]) -> dict[int, MarkText]:
        """The text to write for each mark, by the mark's start."""
        written, translations = {}, iter(inner)
        for placed in self.marks:
            mark, parts, done = placed.mark, [], placed.mark.start
            for start, end in mark.branches:
                branch, given = next(translations), self._branch(mark, start, end)[1]
                own = Message(branch.text, tuple(branch.codes[place] for place in given))
                parts += [self.source.slice(done, mark.start + start), own]
                done = mark.start + end
            rest = self.source.slice(done, mark.end)
            content = concatenate([*parts, rest]) if parts else rest
            written[mark.start] = MarkText(placed, content.spliced(mark.words))
        return written

    def _branch(self, mark: Mark, start: int, end: int) -> tuple[Message, list[int]]:
        """A branch with an added code for each `#`, and the indices of the document's own codes."""
        branch = self.source.slice(mark.start + start, mark.start + end)
        prose = overwrite(branch.text, [(code.start, code.end, BLANK) for code in branch.codes])
        counts = {Code(one.start, one.end) for one in icu.counts(prose) if mark.in_plural}
        codes = sorted([*branch.codes, *counts])
        given = [place for place, code in enumerate(codes) if code not in counts]
        return Message(branch.text, tuple(codes), branch.markup, branch.place), given


def _first_unblanked(outline: str, places: range) -> str:
    for at in places:
        if outline[at] != BLANK:
            return outline[at]
    return ""
