"""The one route of a message: into segments, through the search, and back into text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..generation.profile.settings import Profile
from ..text.message import Message
from ..text.segmenting.segment import Segment
from ..text.segmenting.segmenter import Segmenter
from ..utils.languages import is_unspaced
from ..utils.progress import Progress
from .decoding import Decoding, Draft
from .memory.exact import Match
from .nbest import NBest
from .retry import retry


@dataclass(frozen=True)
class _Plan:
    """A message in parts. One that is a `Message` needs no search."""

    source: Message
    parts: list[Message | Segment] = field(default_factory=list)
    exact: list[Match] = field(default_factory=list)
    # For each segment, the branches of its ICU arguments.
    branches: dict[Segment, list["_Plan"]] = field(default_factory=dict)

    def segments(self) -> Iterator[Segment]:
        for segment, branches in self.branches.items():
            yield segment
            yield from (inner for branch in branches for inner in branch.segments())


@dataclass(frozen=True)
class Route:
    segmenter: Segmenter
    decoding: Decoding
    profile: Profile

    def __call__(self, messages: Sequence[Message], first: int, progress: Progress) -> list[NBest]:
        """`first` is the index of the first message among the caller's texts."""
        plans = [self._plan(message) for message in messages]  # Exact matches, then segments.
        requests = self.decoding.requests(  # With their terms.
            (segment, index, plan.source.text)
            for index, plan in enumerate(plans, first)
            for segment in plan.segments()
        )
        # With their fuzzy matches. Each hypothesis is restored and checked.
        drafts = self.decoding.decode(requests, lambda share: progress(share * len(messages)))
        remaining = iter(retry(self.decoding, self.profile, drafts))
        return [self._assemble(plan, remaining) for plan in plans]

    def _plan(self, message: Message) -> _Plan:
        memory, terms, plan = self.decoding.memory, self.decoding.terms, _Plan(message)
        if memory and (match := memory.exact(message)):
            return _Plan(message, [match.message], [match])
        for part in self.segmenter.split(message):
            if isinstance(part, Message):
                plan.parts.append(terms.written_in(part) if terms else part)
                continue
            match = memory.exact(message.slice(part.start, part.end)) if memory else None
            if match and not match.is_disputed:  # The search settles a dispute.
                plan.parts.append(match.message)
                plan.exact.append(match)
            else:
                plan.parts.append(part)
                plan.branches[part] = [self._plan(branch) for branch in part.inner]
        return plan

    def _assemble(self, plan: _Plan, drafts: Iterator[Draft]) -> NBest:
        own, inner = list[Draft](), list[NBest]()
        for branches in plan.branches.values():
            draft, translated = next(drafts), [self._assemble(one, drafts) for one in branches]
            if messages := [branch.message() for branch in translated]:
                restored = [
                    self.decoding.restore(draft.request, one, messages) for one in draft.hypotheses
                ]
                draft = replace(draft, hypotheses=restored)
            own.append(draft)
            inner += translated
        memory, lists = self.decoding.memory, (draft.hypotheses for draft in own)
        fuzzy = [pair for draft in own if memory for pair in memory.steering(draft.request)]
        return NBest(
            plan.source,
            [next(lists) if isinstance(part, Segment) else part for part in plan.parts],
            is_unspaced(self.decoding.prompting.target_lang),
            [draft.request for draft in own],
            inner,
            plan.exact,
            fuzzy,
        )
