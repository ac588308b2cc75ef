"""A tab's title of one word is mostly a name, such as `Windows`, which a model would translate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import regex

from .passages import Passage, Unread, Value

_ONE_WORD = regex.compile(r"[\p{Lu}\p{Ll}][\w.+#-]*")
_IN_LOWER_CASE = regex.compile(r"(?<= )\p{Ll}++(?=[,.:]?(?: |$))")

Found = Passage | Value | Unread


def with_names_kept(found: Sequence[Found]) -> Iterator[Found]:
    """A word is no name if the page's prose also has it in lower case, as it may `Example`."""
    passages = [each for each in found if isinstance(each, Passage)]
    texts = (piece.reading for each in passages for piece in each.run.body if piece.kind == "text")
    common = {word for text in texts for word in _IN_LOWER_CASE.findall(f" {text}")}
    for each in found:
        if isinstance(each, Passage) and each.is_tab and len(each.run.body) == 1:
            word = each.run.body[0].reading
            if _ONE_WORD.fullmatch(word) and not (word.istitle() and word.lower() in common):
                if word.istitle():
                    yield Unread(each.offset(), "A tab's title of one word is taken for a name.")
                # It stays a passage, so that the page has the same blocks as its translation.
                name = replace(each.run.body[0], kind="placeholder")
                each = replace(each, run=each.run._replace(body=[name]))
        yield each
