"""Decode segments through a server. With no scores to steer, check each answer and ask again."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...generation.profile.settings import Profile
from ...generation.qtable.examples import segment_pairs
from ...generation.scorers.request import Request
from ...generation.search.hypothesis import Features, Hypothesis
from ...models.prompt_formats import Hints
from ...text.checks.length import Lengths
from ...text.measures import WORD, extra_repeats, ngrams
from ...text.message import Message
from ...text.restoring.projection import TokenAlignment
from ...text.segmenting.segmenter import Segmenter
from ...text.segmenting.sentences import sentence_starts
from ...utils.languages import is_unspaced
from ...utils.progress import ProgressCallback
from ..check import severity, well_formed
from ..decoding import Decoding, SearchedSegment, segment_of
from ..memory.memory import word_ids
from ..retry import LOOP_SIGN_REPEATS
from . import tags
from .answers import THINKING, is_refusal, translation_lines
from .chat import Chat
from .client import Answer
from .session import Session

FAILURES = {"cut", "empty", "refused"}
_SAMPLES = 4
_MAX_MATCHES, _MIN_SIMILARITY = 2, 0.5
_SHORT_SPREADS = 2
_RECALL_WEIGHT = 4  # As in chrF. With equal weights, the shortest sample tends to win.
_THINKING_TOKENS = 4096


@dataclass(frozen=True, kw_only=True)
class ServedDecoding(Decoding):
    """The first answer follows the makers' decoding. The retry samples more for a doubtful one."""

    session: Session
    chat: Chat
    segmenter: Segmenter
    samples: int = 0

    def encode(self, texts: Sequence[str], hints: Sequence[Hints]) -> list[Request]:
        return [Request(text, [], range(0), self.languages) for text in texts]

    def decode(
        self, requests: Sequence[Request], done: ProgressCallback = lambda _: None
    ) -> list[SearchedSegment]:
        requests = [self._with_matches(request) for request in requests]
        found = {one: [first] for one, first in zip(requests, self._ask(requests), strict=True)}
        again = [
            (request, sample)
            for request, (first,) in found.items()
            for sample in range(1, self._sample_count(request, first) + 1)
        ]
        samples = self._ask([request for request, _ in again], [sample for _, sample in again])
        for (request, _), hypothesis in zip(again, samples, strict=True):
            found[request].append(hypothesis)
        return [SearchedSegment(one, self._ranked(one, found[one])) for one in requests]

    def for_retry(self, profile: Profile) -> "ServedDecoding":
        return replace(self, samples=_SAMPLES if profile.retry_factor > 1 else 0)

    def is_doubtful(self, request: Request, hypothesis: Hypothesis) -> bool:
        if set(hypothesis.flags) - {"markup"} or self._signs_of_excess(request, hypothesis):
            return True
        lengths = Lengths(request.text, hypothesis.output, *self.languages)
        prior = lengths.prior
        return lengths.excess < prior.floor(lengths.length, _SHORT_SPREADS) - prior.mean

    def needs_term_placeholders(self, request: Request, hypothesis: Hypothesis) -> bool:
        return "terms" in hypothesis.flags

    def _sample_count(self, request: Request, first: Hypothesis) -> int:
        if self.size > 1:  # The caller wants several translations.
            return max(self.size, _SAMPLES)
        return self.samples if self.samples and self.is_doubtful(request, first) else 0

    def _with_matches(self, request: Request) -> Request:
        if not self.memory or "matches" not in self.chat.format.takes:
            return request
        near = self.memory.fuzzy(word_ids(request.text))[:_MAX_MATCHES]
        matches = tuple(one for one in near if one.similarity >= _MIN_SIMILARITY and one.pair)
        pairs = [one.pair for one in matches if one.pair]
        groups = segment_pairs(self.segmenter, pairs, self.languages.target)
        shown = tuple(group[one.target[0]] for one, group in zip(matches, groups, strict=True))
        return replace(request, matches=matches, hints=request.hints._replace(matches=shown))

    def _ask(self, requests: Sequence[Request], samples: Sequence[int] = ()) -> list[Hypothesis]:
        rows = zip(requests, samples or [0] * len(requests), strict=True)
        answers = self._answers([self.chat.body(one.text, one.hints, n) for one, n in rows])
        return list(map(self._hypothesis, requests, answers))

    def _answers(self, bodies: Sequence[dict[str, Any]]) -> list[Answer]:
        """A model that thinks although it was told not to gets the room to finish."""
        answers = self.session.answers(bodies)
        roomier = {
            place: body | {"max_tokens": body["max_tokens"] + _THINKING_TOKENS}
            for place, (body, one) in enumerate(zip(bodies, answers, strict=True))
            if one.is_cut and (one.has_reasoning or THINKING.match(one.text))
            if "max_tokens" in body
        }
        longer = dict(zip(roomier, self.session.answers(list(roomier.values())), strict=True))
        return [longer.get(place, answer) for place, answer in enumerate(answers)]

    def _lines(self, source: str, answer: Answer) -> list[str]:
        return translation_lines(answer.text, source, self.languages.target, self.chat.target_name)

    def _hypothesis(self, request: Request, answer: Answer) -> Hypothesis:
        source, lines = request.text, self._lines(request.text, answer)
        output = ("" if is_unspaced(self.languages.target) else " ").join(lines)
        features = Features(math.nan, 1, repeats=extra_repeats(source, output))
        found = Hypothesis(math.nan, features, is_truncated=answer.is_cut, output=output)
        if answer.is_refused or is_refusal(source, output, self.languages.target):
            found = replace(found, output="", flags=("refused",))
        found = self.restore(request, found)
        if found.output and len(lines) > len(sentence_starts(source, self.languages.source)):
            found.flags = tuple(dict.fromkeys([*found.flags, "commentary"]))
        return found

    def restore(
        self, request: Request, hypothesis: Hypothesis, inner: Sequence[Message] = ()
    ) -> Hypothesis:
        """The source stands in for an answer that is cut off, empty or refused."""
        if hypothesis.output and not hypothesis.is_truncated:
            return super().restore(request, hypothesis, inner)
        failure = "cut" if hypothesis.is_truncated else "empty"
        flags = "refused" if "refused" in hypothesis.flags else failure, "untranslated"
        return replace(hypothesis, output="", message=segment_of(request).source, flags=flags)

    def alignment(self, request: Request, hypothesis: Hypothesis) -> TokenAlignment | None:
        spans, output = tags.tagged_spans(segment_of(request)), hypothesis.output
        contents = [request.text[start:end].strip() for start, end in spans]
        asked = [content for content in contents if tags.needs_translating(content, output)]
        answers = self._answers([self.chat.body(content) for content in asked])
        written = {
            content: " ".join(self._lines(content, answer))
            for content, answer in zip(asked, answers, strict=True)
        }
        translations = [written.get(content, content) for content in contents]
        return tags.alignment(request.text, output, spans, translations)

    def _signs_of_excess(self, request: Request, hypothesis: Hypothesis) -> int:
        """Milder than flags: too much text, and a repeated phrase."""
        is_overlong = Lengths(request.text, hypothesis.output, *self.languages).is_overlong()
        return is_overlong + (hypothesis.features.repeats >= LOOP_SIGN_REPEATS)

    def _ranked(self, request: Request, found: list[Hypothesis]) -> list[Hypothesis]:
        """The least flagged first, and among those the one that agrees most with the rest.

        Shortness does not count against an answer, or a padded sample would replace a terse right one.
        """
        if len(found) == 1:
            return found
        grams = {one.output: _grams(one.output) for one in found}

        def rank(one: Hypothesis) -> tuple[Any, ...]:
            agreement = sum(_overlap(grams[one.output], grams[other.output]) for other in found)
            is_sound = one is found[0] and not self.is_doubtful(request, one)
            excess = self._signs_of_excess(request, one)
            return not is_sound, not one.output, severity(one), excess, -agreement

        distinct: dict[str, Hypothesis] = {}
        for one in sorted(found, key=rank):
            distinct.setdefault(one.output, one)
        return well_formed(list(distinct.values()))[: self.size]


def _grams(text: str) -> Counter[tuple[str, ...]]:
    words = WORD.findall(text.lower())
    return Counter([*ngrams(words, 1), *ngrams(words, 2)])


def _overlap(first: Counter[tuple[str, ...]], second: Counter[tuple[str, ...]]) -> float:
    """The F-score of `first` against `second`, up to a constant factor."""
    return (first & second).total() / max(1, first.total() + _RECALL_WEIGHT * second.total())
