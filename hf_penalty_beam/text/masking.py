"""The names (X1, X2, ...) that a model reads in place of protected text, and their repair."""

import re
from collections.abc import Sequence

import regex

from .marks import PatternFinder

PLACEHOLDER_NAME = re.compile(r"X\d+")
SPACED_NAME = re.compile(rf"( ?)({PLACEHOLDER_NAME.pattern})( ?)")
# A word of the user's that contains such a name, or will after the tokenizer normalises it.
INITIALS = "XＸⅩ"
lookalikes = PatternFinder(rf"(?<![A-Za-z0-9])[A-Za-z0-9]*?[{INITIALS}]\p{{N}}[A-Za-z\p{{N}}]*+")
_WORD_BOUNDARY = regex.compile(r"(?<=\s)|(?<=[\p{Han}\p{P}])(?=\p{Han})|^|(?=\p{P}{0,9}$)")


def name_at(index: int) -> str:
    return f"X{index + 1}"


def is_intact(output: str, ordered: Sequence[bool]) -> bool:
    """Whether `output` has each name once, and the `ordered` names in their original order."""
    names = {name_at(index): is_ordered for index, is_ordered in enumerate(ordered)}
    written = PLACEHOLDER_NAME.findall(output)
    return sorted(written) == sorted(names) and (
        list(filter(names.get, written)) == list(filter(names.get, names))
    )


def mend(output: str, source: str, ordered: Sequence[bool]) -> str:
    """Repair an `output` in which the model lost, doubled or swapped names."""
    relative_positions = {
        match[0]: match.start() / max(1, len(source) - 2)
        for match in PLACEHOLDER_NAME.finditer(source)
    }
    unused, written = set(relative_positions), set(PLACEHOLDER_NAME.findall(output))
    missing = [one for one in relative_positions if one not in written]

    def first_of_each(match: re.Match[str]) -> str:
        if match[2] in unused:
            unused.remove(match[2])
            return match[0]
        # A doubled or garbled name most likely marks the place of a missing one.
        return match[1] + missing.pop(0) + match[3] if missing else " "

    output = SPACED_NAME.sub(first_of_each, output)
    for one in missing:
        wanted = relative_positions[one] * len(output)
        places = (match.start() for match in _WORD_BOUNDARY.finditer(output))
        at = min(places, key=lambda place: abs(place - wanted))
        output = f"{output[:at].rstrip()} {one} {output[at:].lstrip()}"
    ordered_names = [name_at(index) for index, is_ordered in enumerate(ordered) if is_ordered]
    in_order = iter(ordered_names)
    return PLACEHOLDER_NAME.sub(
        lambda match: next(in_order) if match[0] in ordered_names else match[0], output
    )
