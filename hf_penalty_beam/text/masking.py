"""The names that a model reads in place of what it must not translate, and their repair."""

import re
from collections.abc import Sequence

import regex

NAME = re.compile(r"X\d+")
SPACED_NAME = re.compile(rf"( ?)({NAME.pattern})( ?)")
# A user's word that has a name in it, or will have once a tokenizer has normalised it.
INITIALS = "XＸⅩ"
LOOKALIKE = regex.compile(rf"(?<![A-Za-z0-9])[A-Za-z0-9]*?[{INITIALS}]\p{{N}}[A-Za-z\p{{N}}]*+")
_BOUNDARY = regex.compile(r"(?<=\s)|(?<=[\p{Han}\p{P}])(?=\p{Han})|^|(?=\p{P}{0,9}$)")


def name(index: int) -> str:
    return f"X{index + 1}"


def is_intact(output: str, ordered: Sequence[bool]) -> bool:
    """Whether `output` has each name once, and those that are `ordered` in their order."""
    names, written = {name(n): must for n, must in enumerate(ordered)}, NAME.findall(output)
    return sorted(written) == sorted(names) and (
        list(filter(names.get, written)) == list(filter(names.get, names))
    )


def mend(output: str, source: str, ordered: Sequence[bool]) -> str:
    """An intact `output`, wherever the model lost, doubled or swapped a name."""
    places = {match[0]: match.start() / max(1, len(source) - 2) for match in NAME.finditer(source)}
    unused, written = set(places), set(NAME.findall(output))
    missing = [one for one in places if one not in written]

    def first_of_each(match: re.Match[str]) -> str:
        if match[2] in unused:
            unused.remove(match[2])
            return match[0]
        # A doubled or garbled name most likely marks the place of a missing one.
        return match[1] + missing.pop(0) + match[3] if missing else " "

    output = SPACED_NAME.sub(first_of_each, output)
    for one in missing:
        wanted = places[one] * len(output)
        at = min((m.start() for m in _BOUNDARY.finditer(output)), key=lambda i: abs(i - wanted))
        output = f"{output[:at].rstrip()} {one} {output[at:].lstrip()}"
    chain = [name(n) for n, must in enumerate(ordered) if must]
    in_order = iter(chain)
    return NAME.sub(lambda match: next(in_order) if match[0] in chain else match[0], output)
