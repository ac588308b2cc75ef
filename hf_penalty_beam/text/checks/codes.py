"""Which variables, tags and other codes a translation lacks or adds."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import regex

from ..message import Message
from ..protecting import icu
from ..protecting.verbatim import TAG, VARIABLE, positional
from ..segmenting.scanner import Reading, Scanner

_GIVEN = "{_}"  # A variable, which stands for a code that a document gave.
_POSITION = regex.compile(r"(?<=^%)\d++\$")
_TAG = regex.compile(rf"(?!(?i:<w?br\b))(?:{TAG}|\[/?[a-z]++[=\]]|\{{[{{%\\/a-z])")
# Each language has its own quotation marks and brackets.
_QUOTE = regex.compile(r"""&.*|\\['"].*|[\[\]]""")


class Difference(NamedTuple):
    text: str
    is_added: bool
    is_markup: bool
    is_fatal: bool  # A program reads it, so it may fail. An address or emphasis only looks wrong.


def compare(
    source: Message, translation: str, scanner: Scanner
) -> tuple[list[Difference], Reading, Reading]:
    """The differences, and both texts as they were read."""
    given, before, after = _without_given(source, translation)
    ours, theirs = scanner.read(before), scanner.read(after)
    return [*given, *_found_differences(ours, theirs, scanner)], ours, theirs


def _without_given(source: Message, translation: str) -> tuple[list[Difference], Message, Message]:
    """How the source's own codes differ, and both texts with a plain variable for each."""
    ours, theirs, found = source.text, translation, list[Difference]()
    codes = Counter((ours[start:end], kind) for start, end, kind in source.codes)
    for (code, kind), count in sorted(codes.items(), key=lambda item: -len(item[0][0])):
        before, after = ours.count(code), theirs.count(code)
        is_markup = kind not in ("placeholder", "ordered")
        # A code that is a plain word or one character may also be in the prose.
        is_unique = len(code.strip()) > 1 and not code.isalnum()
        if after < min(before, count) or (after > before and is_unique):
            is_fatal = after == 0 or kind != "placeholder"
            found.append(Difference(code, after > before, is_markup, is_fatal))
        ours, theirs = ours.replace(code, _GIVEN), theirs.replace(code, _GIVEN)
    return found, Message(ours, (), source.markup), Message(theirs, (), source.markup)


def _found_differences(
    source: Reading, translation: Reading, scanner: Scanner
) -> Iterator[Difference]:
    ours, theirs = Counter(_codes(source)), Counter(_codes(translation))
    if icu.has_argument(source.text):  # A language may have more plural forms, or fewer.
        ours, theirs = Counter(ours.keys()), Counter(theirs.keys())
    for is_added, codes in ((False, ours - theirs), (True, theirs - ours)):
        for text, is_markup in codes:
            before, after = source.text.count(text), translation.text.count(text)
            # Spaces differ between languages, and with them what seems to end a code or pair it.
            if before == after > 0 and (is_added or not is_markup or text[0] == "{"):
                continue
            is_read = _TAG.match(text) or VARIABLE.match(text) or text.startswith("{")
            is_read = is_read or any(pattern.fullmatch(text) for pattern in scanner.keep)
            is_counted = is_markup or positional(text) or not (before and after)
            if is_read or is_markup or not is_added:
                yield Difference(text, is_added, is_markup, bool(is_read and is_counted))


def are_swapped(source: str, translation: str) -> bool:
    """Whether variables that take their values by position have changed places."""
    ours, theirs = positional(source), positional(translation)
    return ours != theirs and sorted(ours) == sorted(theirs)


def _codes(reading: Reading) -> Iterator[tuple[str, bool]]:
    """Each one's text, and whether it is markup."""
    for mark, text in reading.marks:
        if mark.branches:
            yield icu.head(text), False
        elif mark.role == "placeholder" and text != _GIVEN:
            yield _POSITION.sub("", text), False  # A person may number a `%s` to move it.
        elif not _QUOTE.fullmatch(text) if mark.partner >= 0 else _TAG.match(text):
            yield text, True
