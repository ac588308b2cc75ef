"""Enforces a glossary in `Translator`: by constraining the search, or else through placeholders."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex

from ...models.vocabulary import TokenTable
from ...text.edits import Edit
from ...text.marks import PLACEHOLDER_ROLES
from ...text.message import Message
from ...text.segmenting.segment import Phrase, Segment
from ...text.segmenting.segmenter import Segmenter
from ..scorers.request import Request
from ..search.hypothesis import Hypothesis
from ..search.phrases import as_tokenized
from .terms import Glossary, terms_are_followed

_AFTER_LAST_STOP = regex.compile(
    r"(?r)\p{Sentence_Terminal}(\P{Sentence_Terminal}++)\p{Sentence_Terminal}*+"
)


@dataclass(frozen=True)
class GlossaryEnforcer:
    """Finds a glossary's terms in segments, and checks that translations use their renderings."""

    glossary: Glossary
    segmenter: Segmenter
    table: TokenTable | None  # The target vocabulary, if it is known.

    def attach(self, segment: Segment) -> tuple[Segment, tuple[Phrase, ...]]:
        """The segment with placeholders for terms that the model cannot read or spell; the other terms."""
        hidden = [one.mark for one in segment.marks if one.mark.role in PLACEHOLDER_ROLES]
        segment = _with_renderings(
            segment,
            [
                term
                for term in self._in_prose(segment.source)
                if not self._can_spell(term)
                or any(mark.start < term.end and term.start < mark.end for mark in hidden)
            ],
        )
        masked = [range(one.start, one.end) for one in segment.placeholders.values()]
        terms = self.glossary.find(segment.text, self.segmenter.source_lang)
        return segment, tuple(term for term in terms if not any(term.start in n for n in masked))

    def with_term_placeholders(self, segment: Segment) -> Segment:
        """The segment with a placeholder for each of its terms."""
        return _with_renderings(segment, self._in_prose(segment.source))

    def replace_terms(self, message: Message) -> Message:
        """Replace the terms directly, in a part that skips the model, such as a lone identifier."""
        edits = [
            (start, end, word)
            for start, end, word in _rendering_edits(self._in_prose(message))
            if not any(code.start < end and start < code.end for code in message.codes)
        ]
        return message.spliced(edits) if edits else message

    def has_misplaced_term(self, request: Request, hypothesis: Hypothesis) -> bool:
        """Whether the search found no good place for a term, and forced it in somewhere else."""
        from ..search.constraints import OUT_OF_PLACE

        forms = [form.lower() for term in _glossary_phrases(request) for form in term.forms]
        if forms and min(hypothesis.token_scores, default=0) < OUT_OF_PLACE:
            return True
        # After the last full stop, an unsure model may score a term as well as anything else.
        stranded = _AFTER_LAST_STOP.match(hypothesis.output)
        return bool(stranded and stranded[1].strip().lower() in forms)

    def is_violated(self, request: Request, output: str) -> bool:
        return not terms_are_followed(_glossary_phrases(request), output)

    def faults(self, message: Message, translation: str) -> list[str]:
        return self.glossary.faults(message, translation, self.segmenter)

    def _can_spell(self, term: Phrase) -> bool:
        return any(not self.table or self.table.can_spell(as_tokenized(one)) for one in term.forms)

    def _in_prose(self, message: Message) -> list[Phrase]:
        return self.glossary.in_prose(message, self.segmenter)


def _glossary_phrases(request: Request) -> list[Phrase]:
    """The request's glossary terms, without the placeholders and numbers that a retry also requires."""
    others = {one[:3] for one in request.segment.required} if request.segment else set()
    return [phrase for phrase in request.phrases if phrase[:3] not in others]


def _rendering_edits(terms: Sequence[Phrase]) -> list[Edit]:
    return [(term.start, term.end, term.forms[0]) for term in terms if term.forms]


def _with_renderings(segment: Segment, terms: Sequence[Phrase]) -> Segment:
    done = {mark.start + start for mark, *_ in segment.marks for start, _, _ in mark.words}
    edits = [edit for edit in _rendering_edits(terms) if edit[0] not in done]
    return segment.with_words(edits) if edits else segment
