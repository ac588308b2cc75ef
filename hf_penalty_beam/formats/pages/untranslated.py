"""Find prose in places that are not translated, so that the summary can report it."""

from collections.abc import Iterable, Iterator

import regex

from ...text.html_elements import CODE, PREFORMATTED
from .html_passages import is_visible_attribute
from .passages import Untranslated
from .pieces import SENTENCE_START, Piece, SourceView, is_sentence

_QUOTED = regex.compile(rf"""["'`>\[]\s*+(?:{SENTENCE_START})""")
_PARAGRAPH = regex.compile(r"(?m)(?:^ *+|>)\p{Lu}\p{Ll}*+(?:,?\s++[\p{L}'’]++){4,40}+[.:]|\A\+-")


def untranslated_in_program(view: SourceView, start: int, end: int) -> Iterator[Untranslated]:
    if found := _QUOTED.search(view.text, start, end):
        reason = "It is part of a program, or an argument to one."
        yield Untranslated(view.file_offset(found.start()), reason)


def untranslated_in_code(view: SourceView) -> Iterator[Untranslated]:
    if found := _PARAGRAPH.search(view.text):
        yield Untranslated(view.file_offset(found.end()), "It is set as code.")


def untranslated_in_pieces(view: SourceView, pieces: Iterable[Piece]) -> Iterator[Untranslated]:
    for piece in pieces:
        if piece.is_template_code:
            yield from untranslated_in_program(view, piece.start, piece.end)
        elif piece.name == "doubtful":
            yield Untranslated(view.file_offset(piece.start), "It looks like code.")
        elif piece.kind == "text" and not piece.translate:
            if piece.parent_block not in CODE | PREFORMATTED and is_sentence(piece.parsed_text):
                reason = "It is marked as not to be translated, or as another language."
                yield Untranslated(view.file_offset(piece.start), reason)
        elif piece.translate:
            for name, (start, end, _) in piece.attributes.items():
                if piece.name != "meta" and not is_visible_attribute(view, piece, name):
                    yield from untranslated_in_program(view, start, end)
