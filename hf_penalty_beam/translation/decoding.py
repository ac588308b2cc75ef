"""What every way to decode shares: a segment's request, and the repair and flags of its output."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from ..generation.glossary.enforcer import GlossaryEnforcer
from ..generation.profile.settings import Profile
from ..generation.scorers.request import Request
from ..generation.search.hypothesis import Hypothesis
from ..models.prompt_formats import NO_HINTS, Hints, PromptFormat
from ..text.message import NO_CONTEXT, Context, Message
from ..text.restoring.projection import TokenAlignment
from ..text.segmenting.segment import Phrase, Segment
from ..utils.languages import Languages
from ..utils.progress import ProgressCallback
from .check import hypothesis_flags
from .memory.lookup import MatchFinder

CONTEXT_CHARACTERS = 400  # Of each part of a context.


class SourceSegment(NamedTuple):
    """A segment, with the index and the text of its message, and its context."""

    segment: Segment
    message_index: int | None
    original: str
    context: Context = NO_CONTEXT


@dataclass(frozen=True, eq=False)
class SearchedSegment:
    """A segment's request, with the hypotheses that were found for it."""

    request: Request
    hypotheses: list[Hypothesis]  # The best first.


@dataclass(frozen=True, kw_only=True)
class Decoding(ABC):
    """Translates segments with the settings of one call."""

    languages: Languages
    prompt_format: PromptFormat
    size: int  # Hypotheses to keep for a segment. Turning them into text is slow.
    prefers_unflagged: bool  # Over a flagged hypothesis with a better score.
    terms: GlossaryEnforcer | None
    memory: MatchFinder | None
    instructions: str

    @abstractmethod
    def encode(self, texts: Sequence[str], hints: Sequence[Hints]) -> list[Request]:
        """A bare request for each text."""

    @abstractmethod
    def decode(
        self, requests: Sequence[Request], done: ProgressCallback = lambda _: None
    ) -> list[SearchedSegment]:
        """`done` is called with each further fraction of the work that is finished."""

    @abstractmethod
    def for_retry(self, profile: Profile) -> Self:
        """The same, with more effort."""

    @abstractmethod
    def alignment(self, request: Request, hypothesis: Hypothesis) -> TokenAlignment | None:
        """Where the output's words come from, for a segment that has tags."""

    @abstractmethod
    def needs_term_placeholders(self, request: Request, hypothesis: Hypothesis) -> bool:
        """Whether only placeholders will get the glossary's terms into their places."""

    def is_doubtful(self, request: Request, hypothesis: Hypothesis) -> bool:
        """Whether a retry may pay, for a reason that is special to this way of decoding."""
        return False

    def requests(self, sources: Iterable[SourceSegment]) -> list[Request]:
        """Encode segments with their glossary terms, and with the hints that the model takes."""
        rows = [
            (*(self.terms.attach(one.segment) if self.terms else (one.segment, ())), one)
            for one in sources
        ]
        hints = [self._hints(segment, phrases, one) for segment, phrases, one in rows]
        bare = self.encode([segment.text for segment, *_ in rows], hints)
        return [
            replace(
                request,
                segment=segment,
                phrases=phrases,
                index=one.message_index,
                original=one.original,
                hints=own_hints,
            )
            for request, own_hints, (segment, phrases, one) in zip(bare, hints, rows, strict=True)
        ]

    def _hints(self, segment: Segment, phrases: Sequence[Phrase], source: SourceSegment) -> Hints:
        if not self.prompt_format.takes:
            return NO_HINTS
        key, comment, before = (" ".join(part.split()) for part in source.context)
        hints = Hints(
            tuple(
                (segment.text[one.start : one.end], one.forms[0]) for one in phrases if one.forms
            ),
            key="" if source.context.key == source.original else key[:CONTEXT_CHARACTERS],
            comment=comment[:CONTEXT_CHARACTERS],
            before=before[-CONTEXT_CHARACTERS:],
            instructions=self.instructions,
        )
        return self.prompt_format.usable(hints)

    def restore(
        self, request: Request, hypothesis: Hypothesis, inner: Sequence[Message] = ()
    ) -> Hypothesis:
        """Fill in the hypothesis's message and flags. `inner` has its translated ICU branches."""
        segment, output = segment_of(request), hypothesis.output
        aligned = (
            self.alignment(request, hypothesis) if output and segment.needs_alignment else None
        )
        if not output and (self.prefers_unflagged or segment.placeholders):
            output = segment.text  # The untranslated source is more useful than an empty string.
        message, repairs = segment.restore(output, aligned, inner)
        flags = hypothesis_flags(request, hypothesis, repairs, self.terms)
        return replace(hypothesis, message=message, flags=flags)


def segment_of(request: Request) -> Segment:
    assert request.segment  # Only requests made inside `model.generate` have no segment.
    return request.segment
