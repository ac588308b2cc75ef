"""Replace spans with short names that models copy, and put the spans back afterwards."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import regex

from .spans import POSITIONAL, TAG, Span

_STAND_IN = re.compile(r"( ?)X(\d+)( ?)")
_WIDE_MARKS = tuple("，。、；：！？（）")  # These hold their own space.
_ORDERED = regex.compile(f"{POSITIONAL}|{TAG}")
_BOUNDARY = regex.compile(r"(?<=\s)|(?<=[\p{Han}\p{P}])(?=\p{Han})|^|(?=\p{P}*$)")


@dataclass(frozen=True)
class Kept:
    text: str
    # Whether it touched a word, from which its stand-in had to be set apart.
    joined_left: bool
    joined_right: bool
    place: float  # From 0 at the sentence's start to 1 at its end.


@dataclass(frozen=True)
class Masked:
    """A sentence as the model reads it: `kept[0]` has become `X1`, and so on."""

    text: str
    kept: tuple[Kept, ...] = ()

    def is_intact(self, output: str) -> bool:
        """Whether `output` has each stand-in once, in an order that still works."""
        order = [int(match[2][:9]) - 1 for match in _STAND_IN.finditer(output)] if self.kept else []
        original = list(range(len(self.kept)))
        return sorted(order) == original and self._structure(order) == self._structure(original)

    def restore(self, output: str) -> str:
        """`output` with every span back exactly once, wherever the model lost or doubled one."""
        if not self.kept:
            return output
        if not self.is_intact(output):
            output = self._mend(output)

        def span(match: re.Match[str]) -> str:
            kept = self.kept[int(match[2]) - 1]
            left, right = match[1] * (not kept.joined_left), match[3] * (not kept.joined_right)
            before, after = match.string[: match.start()], match.string[match.end() :]
            left *= not before.endswith(_WIDE_MARKS)
            right *= not after.startswith(_WIDE_MARKS)
            return left + kept.text + right

        return _STAND_IN.sub(span, output).strip(" ")

    def _mend(self, output: str) -> str:
        written = {match[2] for match in _STAND_IN.finditer(output)}
        missing = [n for n in range(1, len(self.kept) + 1) if str(n) not in written]
        unused = {str(n) for n in range(1, len(self.kept) + 1)}

        def first_of_each(match: re.Match[str]) -> str:
            if match[2] in unused:
                unused.remove(match[2])
                return match[0]
            # A doubled or garbled name most likely marks the place of a missing one.
            return f"{match[1]}X{missing.pop(0)}{match[3]}" if missing else match[1] or match[3]

        output = _STAND_IN.sub(first_of_each, output)
        for number in missing:
            wanted = self.kept[number - 1].place * len(output)
            at = min((m.start() for m in _BOUNDARY.finditer(output)), key=lambda i: abs(i - wanted))
            output = f"{output[:at].rstrip()} X{number} {output[at:].lstrip()}"
        if not self.is_intact(output):
            numbers = iter(range(1, len(self.kept) + 1))
            output = _STAND_IN.sub(lambda match: f"{match[1]}X{next(numbers)}{match[3]}", output)
        return output

    def _structure(self, order: Iterable[int]) -> tuple[list[int], list[str]]:
        """The positional placeholders in order, and the tags that are left once pairs cancel."""
        positional: list[int] = []
        tags: list[str] = []
        for index in order:
            for item in _ORDERED.findall(self.kept[index].text):
                name = re.split(r"[\s>]", item[1:])[0]
                if not item.startswith("<"):
                    positional.append(index)
                elif tags and name == f"/{tags[-1]}":
                    tags.pop()
                elif not item.endswith("/>"):
                    tags.append(name)
        return positional, tags


def mask(sentence: str, spans: Sequence[Span]) -> Masked:
    text, kept, done = "", list[Kept](), 0
    for number, (start, end) in enumerate(spans, 1):
        left, right = sentence[start - 1 : start].isalnum(), sentence[end : end + 1].isalnum()
        place = start / max(1, len(sentence) - (end - start))
        kept.append(Kept(sentence[start:end], left, right, place))
        text += f"{sentence[done:start]}{' ' * left}X{number}{' ' * right}"
        done = end
    return Masked(text + sentence[done:], tuple(kept))
