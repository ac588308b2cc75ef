"""The route that every message takes: into segments, through the search, and back into text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..generation.glossary.enforcer import GlossaryEnforcer
from ..generation.profile.settings import Profile
from ..generation.scorers.source import Scorer
from ..text.message import Context, Message
from ..text.segmenting.segment import Segment
from ..text.segmenting.segmenter import Segmenter
from ..utils.languages import Languages, is_unspaced
from ..utils.progress import ProgressCallback
from .decoding import CONTEXT_CHARACTERS, Decoding, SearchedSegment, SourceSegment
from .memory.exact import ExactMatch
from .memory.memory import Memory
from .nbest import NBest
from .retry import retry


class RouteSettings(NamedTuple):
    """A translator's settings for one call."""

    profile: Profile
    segmenter: Segmenter
    size: int  # Hypotheses to keep for a segment.
    terms: GlossaryEnforcer | None
    memory: Memory | None
    instructions: str
    generation: dict[str, Any]
    plain: bool
    beams: int
    batch_tokens: int | None
    scorers: Sequence[Scorer]


def segmenter_for(
    languages: Languages, profile: Profile, keep: Sequence[str], **model_limits: Any
) -> Segmenter:
    return Segmenter(
        source_lang=languages.source,
        target_lang=languages.target,
        split_sentences=profile.split_sentences,
        protect=profile.protect,
        identifiers=profile.protect_identifiers,
        keep=keep,
        **model_limits,
    )


@dataclass(frozen=True)
class _Plan:
    """A message split into parts: a `Segment` goes to the model, and a `Message` is final."""

    source: Message
    parts: list[Message | Segment] = field(default_factory=list)
    exact: list[ExactMatch] = field(default_factory=list)
    # For each segment, the branches of its ICU arguments.
    branches: dict[Segment, list["_Plan"]] = field(default_factory=dict)

    def segments(self, context: Context) -> Iterator[tuple[Segment, Context]]:
        """A later sentence has the message's earlier ones before it."""
        for place, (segment, branches) in enumerate(self.branches.items()):
            before = self.source.text[max(0, segment.start - CONTEXT_CHARACTERS) : segment.start]
            own = context._replace(before=before) if place else context
            yield segment, own
            yield from (inner for branch in branches for inner in branch.segments(own))


@dataclass(frozen=True)
class Route:
    """Translates messages: exact matches, segmentation, search, one retry, and reassembly."""

    segmenter: Segmenter
    decoding: Decoding
    profile: Profile

    def __call__(
        self, messages: Sequence[Message], first: int, progress: ProgressCallback = lambda _: None
    ) -> list[NBest]:
        """`first` is the index of the first message among the caller's texts."""
        plans = [self._plan(message) for message in messages]
        requests = self.decoding.requests(
            SourceSegment(segment, index, plan.source.text, context)
            for index, plan in enumerate(plans, first)
            for segment, context in plan.segments(plan.source.context)
        )
        drafts = self.decoding.decode(requests, lambda share: progress(share * len(messages)))
        remaining = iter(retry(self.decoding, self.profile, drafts))
        return [self._assemble(plan, remaining) for plan in plans]

    def _plan(self, message: Message) -> _Plan:
        memory, terms, plan = self.decoding.memory, self.decoding.terms, _Plan(message)
        if memory and (match := memory.exact(message)):
            return _Plan(message, [match.message], [match])
        for part in self.segmenter.split(message):
            if isinstance(part, Message):
                plan.parts.append(terms.replace_terms(part) if terms else part)
                continue
            match = memory.exact(message.slice(part.start, part.end)) if memory else None
            if match and not match.is_disputed:  # If stored translations disagree, search instead.
                plan.parts.append(match.message)
                plan.exact.append(match)
            else:
                plan.parts.append(part)
                plan.branches[part] = [self._plan(branch) for branch in part.inner]
        return plan

    def _assemble(self, plan: _Plan, drafts: Iterator[SearchedSegment]) -> NBest:
        """`drafts` come in the order of `plan.segments()`."""
        own, inner = list[SearchedSegment](), list[NBest]()
        for branches in plan.branches.values():
            draft = next(drafts)
            translated = [self._assemble(branch, drafts) for branch in branches]
            if messages := [branch.message() for branch in translated]:
                restored = [
                    self.decoding.restore(draft.request, one, messages) for one in draft.hypotheses
                ]
                draft = replace(draft, hypotheses=restored)
            own.append(draft)
            inner += translated
        memory, lists = self.decoding.memory, (draft.hypotheses for draft in own)
        fuzzy = [pair for draft in own if memory for pair in memory.pairs_used(draft.request)]
        return NBest(
            plan.source,
            [next(lists) if isinstance(part, Segment) else part for part in plan.parts],
            is_unspaced(self.decoding.languages.target),
            [draft.request for draft in own],
            inner,
            plan.exact,
            fuzzy,
        )
