"""What a document asks to have translated: a text, with its inline codes as offsets."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Literal, NamedTuple

from .edits import Edit, splice

# placeholder: stands for a word, such as a variable or a piece of code. It may move.
# ordered: a placeholder that takes its value by position, so such placeholders keep their order.
# open, close: a pair around words. Pairs nest as brackets do.
# break: stays where it is, and the text on each side of it is translated separately.
# doubtful: a break that looks like code but may be prose, so the translation is flagged.
Kind = Literal["placeholder", "ordered", "open", "close", "break", "doubtful"]


class Code(NamedTuple):
    """A range of a message that is not prose. The translation has it once, exactly as written."""

    start: int
    end: int
    kind: Kind = "placeholder"


class Context(NamedTuple):
    """What a document knows about a text. A model that follows instructions is shown it."""

    key: str = ""
    comment: str = ""  # The developer's note for translators.
    before: str = ""  # The source text that precedes it.


NO_CONTEXT = Context()


@dataclass(frozen=True)
class Message:
    """A text with its inline codes.

    `codes` are not empty and do not overlap. In a source they are in order; in a translation,
    `codes[i]` is where the source's `codes[i]` has gone. Variables, addresses and the like are
    detected in any message. With `markup`, so are tags, entities, emphasis, list markers and access
    keys; a document that has parsed those itself turns it off.
    """

    text: str
    codes: tuple[Code, ...] = ()
    markup: bool = True
    place: str = field(default="", compare=False)  # Such as `line 12`, for a reviewer.
    context: Context = field(default=NO_CONTEXT, compare=False)

    @classmethod
    def join(
        cls, parts: Iterable[str | tuple[str, Kind]], markup: bool = False, place: str = ""
    ) -> "Message":
        """Build a message from strings of prose, and from codes given as (text, kind)."""
        texts, codes, at = [], [], 0
        for part in parts:
            texts.append(part if isinstance(part, str) else part[0])
            if not isinstance(part, str):
                codes.append(Code(at, at + len(part[0]), part[1]))
            at += len(texts[-1])
        return cls("".join(texts), tuple(codes), markup, place)

    def parts(self) -> Iterator[str | int]:
        """The pieces of prose and the index of each code, in reading order."""
        at = 0
        for index, code in sorted(enumerate(self.codes), key=lambda item: item[1][:2]):
            if at < code.start:
                yield self.text[at : code.start]
            yield index
            at = code.end
        if at < len(self.text):
            yield self.text[at:]

    def slice(self, start: int, end: int) -> "Message":
        """A range of a source message. The range must not cut through a code."""
        if not self.codes:
            return Message(self.text[start:end], (), self.markup, self.place)
        inside = self.codes[bisect_left(self.codes, (start,)) : bisect_left(self.codes, (end,))]
        codes = tuple(Code(left - start, right - start, kind) for left, right, kind in inside)
        return Message(self.text[start:end], codes, self.markup, self.place)

    def spliced(self, edits: Iterable[Edit]) -> "Message":
        """Apply `edits` and shift the codes. Each edit lies within one code or outside all."""
        edits = sorted(edits, key=lambda edit: edit[:2])
        if not edits:
            return self
        spans = [edit[:2] for edit in edits]
        shifts = [0, *accumulate(len(new) - (end - start) for start, end, new in edits)]
        codes = tuple(
            Code(
                start + shifts[bisect_right(spans, (start, start))],
                end + shifts[bisect_left(spans, (end, end))],
                kind,
            )
            for start, end, kind in self.codes
        )
        return replace(self, text=splice(self.text, edits), codes=codes)


def in_sequence(messages: Iterable[Message]) -> Iterator[Message]:
    """The messages of running text, each with the last one that is not blank as its context."""
    before = ""
    for message in messages:
        yield replace(message, context=Context(before=before))
        before = message.text.strip() or before


def concatenate(parts: Iterable[Message]) -> Message:
    texts, codes, at = [], [], 0
    for part in parts:
        for start, end, kind in part.codes:
            codes.append(Code(start + at, end + at, kind))
        texts.append(part.text)
        at += len(part.text)
    return Message("".join(texts), tuple(codes))
