"""Notice prose in places that are not translated, so that the summary can count it."""

from collections.abc import Iterable, Iterator

import regex

from ...text.html_elements import CODE, PREFORMATTED
from .html_passages import is_shown
from .passages import Unread
from .pieces import Piece, View

# A capital tells words for people from a list of classes or a command.
_WORDS = r"\p{Lu}\p{L}*+,? \p{Ll}++\b(?![(=.]\S)|\p{Lo}{4}"
_SENTENCE = regex.compile(rf"\s*+(?:{_WORDS})")
_QUOTED = regex.compile(rf"""["'`>\[]\s*+(?:{_WORDS})""")
_PARAGRAPH = regex.compile(r"(?m)(?:^ *+|>)\p{Lu}\p{Ll}*+(?:,?\s++[\p{L}'’]++){4,40}+[.:]")


def is_sentence(text: str) -> bool:
    return bool(_SENTENCE.match(text))


def unread_in_program(view: View, start: int, end: int) -> Iterator[Unread]:
    if found := _QUOTED.search(view.text, start, end):
        yield Unread(view.locate(found.start()), "It is part of a program, or an argument to one.")


def unread_in_code(view: View) -> Iterator[Unread]:
    if found := _PARAGRAPH.search(view.text):
        yield Unread(view.locate(found.end()), "It is set as code.")


def unread_in(view: View, pieces: Iterable[Piece]) -> Iterator[Unread]:
    for piece in pieces:
        if piece.is_program:
            yield from unread_in_program(view, piece.start, piece.end)
        elif piece.kind == "text" and not piece.translate:
            if piece.within not in CODE | PREFORMATTED and is_sentence(piece.reading):
                yield Unread(view.locate(piece.start), "It is marked as not to be translated.")
        elif piece.translate:
            for name, (start, end, _) in piece.attributes.items():
                if piece.name != "meta" and not is_shown(view, piece, name):
                    yield from unread_in_program(view, start, end)
