"""The route that every message takes: into segments, through the search, and back into text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ..generation.profile.settings import Profile
from ..models.prompts import Prompting
from ..text.message import Message
from ..text.restoring.punctuation import flattens_punctuation
from ..text.segmenting.segment import Segment
from ..text.segmenting.segmenter import Segmenter
from ..utils.languages import is_unspaced
from ..utils.progress import ProgressCallback
from .memory.exact import ExactMatch
from .nbest import NBest
from .retry import retry
from .segment_search import SearchedSegment, SegmentSearch

# Quality falls on longer segments, and their translations must fit the model's window too.
_SHARE_OF_WINDOW = 0.4


def segmenter_for(
    prompting: Prompting, profile: Profile, plain: bool, keep: tuple[str, ...]
) -> Segmenter:
    tokens = int(prompting.window * (_SHARE_OF_WINDOW if profile.split_sentences else 1))
    is_flat = flattens_punctuation(prompting.tokenizer, prompting.target_lang)
    return Segmenter(
        source_lang=prompting.source_lang,
        target_lang=prompting.target_lang,
        unreadable=prompting.unknown_ranges,
        fits=partial(prompting.fits, tokens=tokens),
        split_sentences=profile.split_sentences,
        protect=profile.protect,
        identifiers=profile.protect_identifiers,
        restore_punctuation=is_flat and not plain,
        keep=keep,
    )


@dataclass(frozen=True)
class _Plan:
    """A message split into parts: a `Segment` goes to the model, and a `Message` is final."""

    source: Message
    parts: list[Message | Segment] = field(default_factory=list)
    exact: list[ExactMatch] = field(default_factory=list)
    # For each segment, the branches of its ICU arguments.
    branches: dict[Segment, list["_Plan"]] = field(default_factory=dict)

    def segments(self) -> Iterator[Segment]:
        for segment, branches in self.branches.items():
            yield segment
            yield from (inner for branch in branches for inner in branch.segments())


@dataclass(frozen=True)
class Route:
    """Translates messages: exact matches, segmentation, search, one retry, and reassembly."""

    segmenter: Segmenter
    decoding: SegmentSearch
    profile: Profile

    def __call__(
        self, messages: Sequence[Message], first: int, progress: ProgressCallback
    ) -> list[NBest]:
        """`first` is the index of the first message among the caller's texts."""
        plans = [self._plan(message) for message in messages]
        requests = self.decoding.requests(
            (segment, index, plan.source.text)
            for index, plan in enumerate(plans, first)
            for segment in plan.segments()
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
            is_unspaced(self.decoding.prompting.target_lang),
            [draft.request for draft in own],
            inner,
            plan.exact,
            fuzzy,
        )
