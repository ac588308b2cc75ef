"""A glossary in `Translator`. The search writes most terms; the rest are carried around the model."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from ..glossary.prose import prose_of, replaced, terms_in_prose
from ..glossary.terms import Glossary, is_used
from ..models.vocabulary import TokenTable
from ..search.phrases import as_tokenized
from ..text.message import Code, Message
from ..text.segments import Phrase, Segmenter

_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")


@dataclass(frozen=True)
class Terms:
    glossary: Glossary
    segmenter: Segmenter
    table: TokenTable  # The decoder's.

    def in_segment(self, text: str) -> list[Phrase]:
        return [term for term in self.glossary.find(text) if self._is_spelt(term)]

    def _is_spelt(self, term: Phrase) -> bool:
        return any(self.table.can_spell(as_tokenized(form)) for form in term.forms)

    def written_in(self, message: Message) -> tuple[Message, tuple[int, ...] | None]:
        """With the terms that the model cannot read or spell put in as codes; and which codes are its own."""

        def is_hidden(term: Phrase) -> bool:
            text = message.text[term.start : term.end]
            is_ordinary = (
                text.isascii() and text[1:].replace(" ", "").isalpha() and text[1:].islower()
            )
            return not self._is_spelt(term) or not (
                is_ordinary or text in prose_of(self.segmenter, Message(text))
            )

        if not any(map(is_hidden, self.glossary.find(message.text))):
            return message, None
        terms = list(filter(is_hidden, terms_in_prose(self.glossary, self.segmenter, message)))
        changed, added = replaced(message, terms, [term.forms[0] for term in terms])
        codes = sorted([*changed.codes, *added])
        places = {code: place for place, code in enumerate(codes)}
        own = tuple(places[code] for code in changed.codes)
        return Message(changed.text, tuple(codes), message.markup, message.place), own

    def are_missed(self, message: Message, translation: str) -> bool:
        if all(is_used(term, translation) for term in self.glossary.find(message.text)):
            return False
        return not all(
            is_used(term, translation)
            for term in terms_in_prose(self.glossary, self.segmenter, message)
        )


def without_added(message: Message, own: Sequence[int]) -> Message:
    """Only the message's `own` codes stay codes. A term of an unspaced script loses the spaces around it."""
    text, numbers, gaps = message.text, set(own), set()
    for number, (start, end, _) in enumerate(message.codes):
        for at in () if number in numbers else (start - 1, end):
            if (
                at > 0
                and text[at : at + 1] == " "
                and len(_UNSPACED.findall(text[at - 1 : at + 2])) == 2
            ):
                gaps.add(at)
    ordered = sorted(gaps)
    codes = (
        Code(c.start - bisect_left(ordered, c.start), c.end - bisect_left(ordered, c.end), c.kind)
        for c in map(message.codes.__getitem__, own)
    )
    return Message("".join(c for at, c in enumerate(text) if at not in gaps), tuple(codes))
