"""A glossary in `Translator`. The search writes most terms; the rest are carried around the model."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...models.vocabulary import TokenTable
from ...text.edits import Edit
from ...text.marks import HIDDEN
from ...text.message import Message
from ...text.segmenting.segment import Phrase, Segment
from ...text.segmenting.segmenter import Segmenter
from ..scorers.request import Request
from ..search.constraints import OUT_OF_PLACE
from ..search.hypothesis import Hypothesis
from ..search.phrases import as_tokenized
from .terms import Glossary, are_followed


@dataclass(frozen=True)
class Terms:
    glossary: Glossary
    segmenter: Segmenter
    table: TokenTable  # The decoder's.

    def attach(self, segment: Segment) -> tuple[Segment, tuple[Phrase, ...]]:
        """With placeholders for the terms that the model cannot read or spell; and the other terms."""
        hidden = [one.mark for one in segment.marks if one.mark.role in HIDDEN]
        segment = _with_renderings(
            segment,
            [
                term
                for term in self._in_prose(segment.source)
                if not any(self.table.can_spell(as_tokenized(form)) for form in term.forms)
                or any(mark.start < term.end and term.start < mark.end for mark in hidden)
            ],
        )
        names = [range(one.start, one.end) for one in segment.placeholders.values()]
        terms = self.glossary.find(segment.text, self.segmenter.source_lang)
        return segment, tuple(term for term in terms if not any(term.start in n for n in names))

    def carried(self, segment: Segment) -> Segment:
        """With a placeholder for each of its terms."""
        return _with_renderings(segment, self._in_prose(segment.source))

    def written_in(self, message: Message) -> Message:
        """For a part that the model does not read, such as one identifier."""
        edits = [
            (start, end, word)
            for start, end, word in _edits(self._in_prose(message))
            if not any(code.start < end and start < code.end for code in message.codes)
        ]
        return message.spliced(edits) if edits else message

    def is_misplaced(self, request: Request, hypothesis: Hypothesis) -> bool:
        """Whether the search found no place for a term, so that it wrote it elsewhere."""
        has_terms = any(term.forms for term in _terms(request))
        return has_terms and min(hypothesis.steps, default=0) < OUT_OF_PLACE

    def are_broken(self, request: Request, output: str) -> bool:
        return not are_followed(_terms(request), output)

    def faults(self, message: Message, translation: str) -> list[str]:
        return self.glossary.faults(message, translation, self.segmenter)

    def _in_prose(self, message: Message) -> list[Phrase]:
        return self.glossary.in_prose(message, self.segmenter)


def _terms(request: Request) -> list[Phrase]:
    """The retry also requires a segment's placeholders and numbers."""
    others = {one[:3] for one in request.segment.required} if request.segment else set()
    return [phrase for phrase in request.phrases if phrase[:3] not in others]


def _edits(terms: Sequence[Phrase]) -> list[Edit]:
    return [(term.start, term.end, term.forms[0]) for term in terms if term.forms]


def _with_renderings(segment: Segment, terms: Sequence[Phrase]) -> Segment:
    done = {mark.start + start for mark, *_ in segment.marks for start, _, _ in mark.words}
    edits = [edit for edit in _edits(terms) if edit[0] not in done]
    return segment.with_words(edits) if edits else segment
