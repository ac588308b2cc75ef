"""A sentence as the model reads it, and the way back from the model's output."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from . import masking
from .message import Message, concatenate
from .numbers import NUMBER, lost_numbers, spellings
from .punctuation import restore_punctuation

if TYPE_CHECKING:
    import numpy as np

_WIDE_MARKS = tuple("，。、；：！？（）")  # These hold their own space.


class Phrase(NamedTuple):
    """A range of a segment's text, for which the output must have one of `forms`."""

    start: int
    end: int
    forms: tuple[str, ...]
    once: bool = False  # Exactly once.
    after: int = -1  # The index of a phrase that must come first.


class Alignment(NamedTuple):
    """Cross-attention, with each token's offsets. A token that is no text has an empty range."""

    weights: "np.ndarray"  # (target tokens, source tokens)
    source: list[tuple[int, int]]
    target: list[tuple[int, int]]


class Placeholder(NamedTuple):
    content: Message
    ordered: bool
    # Whether it touched a word, from which its name had to be set apart.
    joined_left: bool
    joined_right: bool


@dataclass(frozen=True)
class Segment:
    """A range of a message. In `text`, each of `placeholders` has become a short name."""

    start: int
    end: int
    text: str
    placeholders: tuple[Placeholder, ...] = ()
    widen_punctuation: bool = False
    needs_alignment: bool = False
    inner: tuple[Message, ...] = ()  # Messages in its placeholders, to be translated first.

    @cached_property
    def required(self) -> tuple[Phrase, ...]:
        phrases, last = list[Phrase](), -1
        for one, match in zip(self.placeholders, masking.NAME.finditer(self.text), strict=False):
            phrases.append(Phrase(*match.span(), (match[0],), True, last if one.ordered else -1))
            last = len(phrases) - 1 if one.ordered else last
        return (*phrases, *(Phrase(*m.span(), spellings(m[0])) for m in NUMBER.finditer(self.text)))

    def restore(
        self, output: str, alignment: Alignment | None = None, inner: Sequence[Message] = ()
    ) -> tuple[Message, tuple[str, ...]]:
        """The translated part, with every code once and in a working order, and its flags."""
        output = " ".join(output.splitlines())  # One line in gives one line out.
        flags = ["numbers"] * bool(lost_numbers(self.text, output))
        ordered = [one.ordered for one in self.placeholders]
        if ordered and not masking.is_intact(output, ordered):
            output, flags = masking.mend(output, self.text, ordered), ["placeholders", *flags]
        if self.widen_punctuation:
            output = restore_punctuation(output)
        return self._fill(output.strip(" ")) if ordered else Message(output), tuple(flags)

    def _fill(self, output: str) -> Message:
        indices = {masking.name(n): n for n in range(len(self.placeholders))}
        parts, owners, done = [], [], 0
        for match in masking.SPACED_NAME.finditer(output):
            one, (start, end) = self.placeholders[indices[match[2]]], match.span()
            left = not one.joined_left and not output.endswith(_WIDE_MARKS, 0, start)
            right = not one.joined_right and not output.startswith(_WIDE_MARKS, end)
            before = Message(output[done:start] + match[1] * left)
            parts += [before, one.content, Message(match[3] * right)]
            owners += [indices[match[2]]] * len(one.content.codes)
            done = end
        whole = concatenate([*parts, Message(output[done:])])
        order = sorted(range(len(owners)), key=owners.__getitem__)
        return Message(whole.text, tuple(whole.codes[n] for n in order))

    def mask_target(self, reference: str) -> str | None:
        """`reference` with this segment's placeholders, or None if it lacks one of them."""
        blanked, found = reference, []
        contents = [one.content.text for one in self.placeholders]
        for index, text in sorted(enumerate(contents), key=lambda item: -len(item[1])):
            if (at := blanked.find(text)) < 0:
                return None
            blanked = blanked[:at] + "\0" * len(text) + blanked[at + len(text) :]
            found.append((at, at + len(text), index))
        for start, end, index in sorted(found, reverse=True):
            before, after = reference[:start], reference[end:]
            left, right = (" " * (c.isascii() and c.isalnum()) for c in (before[-1:], after[:1]))
            reference = f"{before}{left}{masking.name(index)}{right}{after}"
        return reference
