"""A sentence as the model reads it, and the way back from the model's output."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from ...utils.cached import cached_property
from ...utils.languages import UNSPACED
from .. import masking
from ..edits import Edit
from ..marks import BLANK, HIDDEN, Mark, Placed, blank, overwrite
from ..message import Code, Message, concatenate
from ..numbers import respell, spellings
from ..protecting import icu
from ..restoring.assembly import Assembly, Written
from ..restoring.labels import mend_labels
from ..restoring.projection import Alignment, Words
from ..restoring.punctuation import close_like, restore_punctuation
from ..restoring.tag_pairs import innermost, place_pairs
from .sentences import ends_sentence

_LINE_END = regex.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_JOINED_WORDS = regex.compile(r"(?=\p{Lu})(?<=\p{Ll}\0{2,}+)")
_IN_UNSPACED = regex.compile(f"[{UNSPACED}，、]{{2}}")  # There a wrapped line has no space.
_SYNTAX = "<>{}[]&*_`|\\"


class Phrase(NamedTuple):
    """A range of a segment's text, for which the output must have one of `forms`."""

    start: int
    end: int
    forms: tuple[str, ...]
    once: bool = False  # Exactly once.
    after: int = -1  # The index of a phrase that must come first.
    forbidden: tuple[str, ...] = ()  # It must have none of these. Then `forms` may be empty.


class Restored(NamedTuple):
    message: Message
    # `placeholders` if one was lost, doubled or swapped; `markup` if a pair was placed by guess.
    repairs: tuple[str, ...]


@dataclass(frozen=True)
class Style:
    """How a message is read, and how its translation is written."""

    widen_punctuation: bool = False
    has_markup: bool = False  # Then a `<` or `*` that the model adds could break it.
    escapes: tuple[tuple[str, str], ...] = ()  # Characters, each with the source's way to write it.
    readings: tuple[
        tuple[int, str], ...
    ] = ()  # Code points, each with what the model reads for it.
    # The source's and the target's, unless numbers and closing signs are left as the model has them.
    languages: tuple[str | None, str | None] | None = None


_NOTHING, _PLAIN = Message(""), Style()


@dataclass(frozen=True)
class Segment:
    """A range of a message: `text` as the model reads it, and `source`, which `marks` refer to."""

    start: int
    end: int
    text: str
    source: Message = _NOTHING
    marks: tuple[Placed, ...] = ()
    style: Style = _PLAIN

    @classmethod
    def of(cls, start: int, source: Message, marks: Sequence[Mark], style: Style) -> "Segment":
        """`source` begins at `start` in its message, and `marks` are in order."""
        readings, texts, placed, size, count, done = dict(style.readings), [], [], 0, 0, 0
        hidden = [(m.start, m.end, "X") for m in marks if m.role in HIDDEN]
        spaces = [(m.start, m.end, " ") for m in marks if m.role == "space"]
        outline = overwrite(blank(source.text, marks), hidden + spaces)
        for mark in marks:
            texts.append(source.text[done : mark.start].translate(readings))
            reading, left, right = mark.reading.translate(readings), False, False
            if mark.role in HIDDEN:
                reading, count = masking.name(count), count + 1
                left = _nearest(outline, range(mark.start - 1, -1, -1)).isalnum()
                right = _nearest(outline, range(mark.end, len(outline))).isalnum()
            elif mark.role == "space":
                reading = " " * (
                    not _IN_UNSPACED.match(
                        source.text[mark.start - 1 : mark.start]
                        + source.text[mark.end : mark.end + 1]
                    )
                )
            # Tags are all that parts the words of `<b>Name</b><b>Size</b>`.
            apart = mark.role == "open" and bool(_JOINED_WORDS.match(outline, mark.end))
            size += len(texts[-1]) + (left or apart)
            texts.append(" " * (left or apart) + reading + " " * right)
            placed.append(Placed(mark, size, size + len(reading), left, right))
            size, done = size + len(reading) + right, mark.end
        text = "".join(texts) + source.text[done:].translate(readings)
        return cls(start, start + len(source.text), text, source, tuple(placed), style)

    def with_words(self, words: Iterable[Edit]) -> "Segment":
        """With separate ranges of `source.text` as placeholders that come back as these words.

        A range that a tag or a line break cuts, or that lies in a branch, is left as it is.
        """
        marks = [one.mark for one in self.marks]
        for start, end, word in words:
            met = [mark for mark in marks if mark.start < end and start < mark.end]
            if any(mark.role not in HIDDEN or mark.branches for mark in met):
                continue
            first, last = min([start, *(m.start for m in met)]), max([end, *(m.end for m in met)])
            edits = [(m.start + a, m.start + b, new) for m in met for a, b, new in m.words]
            own = tuple((a - first, b - first, new) for a, b, new in [*edits, (start, end, word)])
            whole = Mark(first, last, ordered=any(mark.ordered for mark in met), words=own)
            marks = sorted([*(mark for mark in marks if mark not in met), whole])
        return self.of(self.start, self.source, marks, self.style)

    @cached_property
    def placeholders(self) -> dict[str, Placed]:
        """By their names in `text`."""
        return {self.text[one.start : one.end]: one for one in self._with(*HIDDEN)}

    @cached_property
    def required(self) -> tuple[Phrase, ...]:
        phrases, last = list[Phrase](), -1
        for name, (mark, start, end, *_) in self.placeholders.items():
            phrases.append(Phrase(start, end, (name,), True, last if mark.ordered else -1))
            last = len(phrases) - 1 if mark.ordered else last
        languages = self.style.languages or (None, None)
        return (*phrases, *(Phrase(*number) for number in spellings(self.text, *languages)))

    @cached_property
    def needs_alignment(self) -> bool:
        return bool(self._with("open", "close"))

    @cached_property
    def inner(self) -> tuple[Message, ...]:
        """The messages in its placeholders, which are translated apart."""
        return tuple(
            self._branch(mark, *span)[0] for mark, *_ in self.marks for span in mark.branches
        )

    def restore(
        self, output: str, alignment: Alignment | None = None, inner: Sequence[Message] = ()
    ) -> Restored:
        """The translated part, with every code once and in a working order."""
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
            text = respell(self.text, text, *self.style.languages)
            text = self._closed(text, self.style.languages[1])
        if not self.marks and not self.style.escapes:
            return Restored(Message(text), tuple(repairs))

        text, tags = text.strip(" "), list[tuple[int, Mark]]()
        if self.needs_alignment:
            words = Words(self.text, text, alignment, output)
            mended = mend_labels(words, innermost(self.marks))
            text, (tags, guessed) = mended.text, place_pairs(mended, self.marks)
            repairs += ["markup"] * (guessed or mended is not words)
        written = self._written(inner or self.inner)
        assembly = Assembly(text, dict(self.style.escapes))
        assembly.add_tags([(at, written[mark.start]) for at, mark in tags])
        assembly.add_placeholders({n: written[p.mark.start] for n, p in self.placeholders.items()})
        assembly.part_from_words(self.source.text)
        assembly.add_spaces([written[p.mark.start] for p in self._with("space")], self.text)
        for mark, *_ in self._with("key"):
            assembly.add_access_key(self.source.text[mark.start], self.source.text[mark.end])
        return Restored(assembly.message(), tuple(repairs))

    def mask_target(self, reference: str) -> str | None:
        """`reference` as the model should write it, or None if it lacks a placeholder."""
        blanked, found = reference, []
        marks = self._with(*HIDDEN, "open", "close")
        for one in sorted(marks, key=lambda one: one.mark.start - one.mark.end):
            content = self.source.text[one.mark.start : one.mark.end]
            if (at := blanked.find(content)) >= 0:
                blanked = overwrite(blanked, [(at, at + len(content), BLANK)])
                found.append((at, at + len(content), self.text[one.start : one.end]))
            elif one.mark.role in HIDDEN:
                return None
        for start, end, name in sorted(found, reverse=True):
            before, after = reference[:start], reference[end:]
            left, right = (" " * (c.isascii() and c.isalnum()) for c in (before[-1:], after[:1]))
            reference = before + (name and left + name + right) + after
        return reference

    def _closed(self, text: str, language: str | None) -> str:
        # The model may have read `...` for `…`.
        source = self.text.replace("...", "…") if "…" in self.source.text else self.text
        closed = close_like(source, text, language)
        is_abbreviated = closed + "." == text and not ends_sentence(text, "Name", language)
        return text if is_abbreviated else closed

    def _with(self, *roles: str) -> list[Placed]:
        return [one for one in self.marks if one.mark.role in roles]

    def _written(self, inner: Sequence[Message]) -> dict[int, Written]:
        """Each mark with its text, by where it starts."""
        written, translations = {}, iter(inner)
        for placed in self.marks:
            mark, parts, done = placed.mark, [], placed.mark.start
            for start, end in mark.branches:
                branch, given = next(translations), self._branch(mark, start, end)[1]
                own = Message(branch.text, tuple(branch.codes[place] for place in given))
                parts += [self.source.slice(done, mark.start + start), own]
                done = mark.start + end
            content = concatenate([*parts, self.source.slice(done, mark.end)])
            written[mark.start] = Written(placed, content.spliced(mark.words))
        return written

    def _branch(self, mark: Mark, start: int, end: int) -> tuple[Message, list[int]]:
        """A branch with a code for each `#`, and which of its codes were given."""
        branch = self.source.slice(mark.start + start, mark.start + end)
        prose = overwrite(branch.text, [(code.start, code.end, BLANK) for code in branch.codes])
        counts = {Code(*match.span()) for match in icu.COUNT.finditer(prose) if mark.counted}
        codes = sorted([*branch.codes, *counts])
        given = [place for place, code in enumerate(codes) if code not in counts]
        return Message(branch.text, tuple(codes), branch.markup, branch.place), given


def _nearest(outline: str, places: range) -> str:
    return next((outline[at] for at in places if outline[at] != BLANK), "")
