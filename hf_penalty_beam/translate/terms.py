"""A glossary in `Translator`. The search writes most terms; the rest are carried around the model."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..glossary.prose import prose_of, replaced, terms_in_prose
from ..glossary.terms import Glossary, is_used
from ..models.vocabulary import TokenTable
from ..search.constraints import OUT_OF_PLACE
from ..search.phrases import as_tokenized
from ..text.message import Message
from ..text.segment import Phrase
from ..text.segmenter import Segmenter
from .nbest import NBest


@dataclass(frozen=True)
class Terms:
    glossary: Glossary
    segmenter: Segmenter
    table: TokenTable  # The decoder's.

    def in_segment(self, text: str) -> list[Phrase]:
        return [term for term in self.glossary.find(text) if self._is_spelt(term)]

    def _is_spelt(self, term: Phrase) -> bool:
        return any(self.table.can_spell(as_tokenized(form)) for form in term.forms)

    def written_in(
        self, message: Message, ranges: Sequence[range] = ()
    ) -> tuple[Message, tuple[int, ...] | None]:
        """With terms put in as codes, and which codes are its own.

        Those are the terms that the model cannot read or spell, and all in `ranges`.
        """

        def is_hidden(term: Phrase) -> bool:
            text = message.text[term.start : term.end]
            if any(term.start in one for one in ranges):
                return True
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

    def misplaced(self, line: NBest) -> list[range]:
        """The segments in which the search found no place for a term, so that it wrote it elsewhere."""
        whole = range(len(line.source))  # If terms were written in, the offsets have moved.
        return [
            range(segment.start, segment.end) if line.own_codes is None else whole
            for segment, best in zip(line.segments, line.best, strict=True)
            if min(best.steps, default=0) < OUT_OF_PLACE and self.in_segment(segment.text)
        ]

    def are_missed(self, message: Message, translation: str) -> bool:
        if all(is_used(term, translation) for term in self.glossary.find(message.text)):
            return False
        return not all(
            is_used(term, translation)
            for term in terms_in_prose(self.glossary, self.segmenter, message)
        )
