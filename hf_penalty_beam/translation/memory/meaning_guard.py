"""Keep a fuzzy match from overruling the source.

A new source `x` may differ from a stored one `x'` in a word that matters, and the model can tell in
any language. A token's *shift* is `log p(token | x) - log p(token | x')`: it is negative for a token
that only the stored source calls for, and positive for one that expresses the change. The *unaided*
output is the one searched without the memory.

1. A stored token with a negative shift loses its vote.
2. An output whose shifts add up to much less than the unaided output's has lost the change.
3. Such a segment is searched again, and must write the unaided output's new word. If that fails too,
   the unaided output is used.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex

from ...generation.scorers.request import Request
from ...generation.search.constraints import OUT_OF_PLACE
from ...generation.search.hypothesis import Hypothesis
from ...models.runtime.cpu.forcing import forced_log_probabilities
from ...models.runtime.decoder import Network
from ...models.vocabulary import TokenTable, Vocabulary
from ...text.segmenting.segment import Phrase
from ...utils.languages import UNSPACED
from ...utils.progress import ProgressCallback
from .indexed_pairs import FuzzyMatch, text_ids, text_positions

Search = Callable[[Sequence[Request], ProgressCallback], list[list[Hypothesis]]]
# A translation to score, given the request's source or, if there is a match, the match's source.
_Row = tuple[Request, FuzzyMatch | None, Sequence[int]]

_MAX_SCORED = 3  # The most matches of a request that get shifts.
# Where two sources differ in more places or tokens than this, one change is lost in the noise.
_MAX_CHANGES, _MAX_CHANGED_TOKENS = 3, 10
_FEW_CHANGED_TOKENS = 3  # Short texts that differ in one word have a low similarity, but count.
_VERY_SIMILAR = 0.6  # From this similarity, the best match gets shifts whatever its changes.
# An output with this total shift per change is accepted without a look at the unaided one.
_SURE_SHIFT = 9.0
_MAX_LOST = 0.4  # How much of the unaided output's total shift per change an output may lack.
# Noise seldom reaches the first shift, and mostly stays under the second.
_CLEAR_SHIFT, _FAINT_SHIFT = 1.0, 0.3
_WORD = regex.compile(rf"[^\W{UNSPACED}]+|\w")


class _Shifted(NamedTuple):
    """A segment's hypotheses, with the shifts of the best one's tokens."""

    hypotheses: list[Hypothesis]
    shifts: np.ndarray
    changes: int  # In how many places the source differs from the match's.

    @property
    def min_total_shift(self) -> float:
        """The total shift that another output needs in order to mean the same."""
        total = float(self.shifts.sum())
        return total - max(_CLEAR_SHIFT, _MAX_LOST * total / max(1, self.changes))

    def agrees_with(self, unaided: "_Shifted") -> bool:
        has_no_more_flags = len(self.hypotheses[0].flags) <= len(unaided.hypotheses[0].flags)
        return has_no_more_flags and self.shifts.sum() >= unaided.min_total_shift


class MeaningGuard:
    """Runs the three steps above for one call, and caches the model's log-probabilities."""

    def __init__(self, network: Network, vocabulary: Vocabulary, search: Search) -> None:
        self.network, self.vocabulary, self.search = network, vocabulary, search
        self._known: dict[tuple[tuple[int, ...], tuple[int, ...]], np.ndarray] = {}

    def decode(
        self, requests: Sequence[Request], done: ProgressCallback
    ) -> tuple[list[Request], list[list[Hypothesis]]]:
        """Search the requests. Returns them as they were finally searched, and their hypotheses."""
        requests = self._with_shifts(requests)
        lists = self.search(requests, done)
        followed = {
            place: _followed_match(one, lists[place][0])
            for place, one in enumerate(requests)
            if any(match.steers for match in one.matches)
        }

        def search_again(wanted: dict[int, Request]) -> dict[int, _Shifted]:
            found = self.search(list(wanted.values()), lambda _: None) if wanted else []
            return self._shifted(dict(zip(wanted, found, strict=True)), requests, followed)

        steered = self._shifted({place: lists[place] for place in followed}, requests, followed)
        without_memory = {
            place: replace(requests[place], matches=(), ignores_memory=True)
            for place, one in steered.items()
            if one.changes and one.shifts.sum() < _SURE_SHIFT * one.changes
        }
        unaided = search_again(without_memory)
        constrained = {
            place: self._constrained(requests[place], followed[place], one)
            for place, one in unaided.items()
            if not steered[place].agrees_with(one)
        }
        for place, one in search_again(constrained).items():
            is_in_place = min(one.hypotheses[0].token_scores, default=0) >= OUT_OF_PLACE
            if is_in_place and one.agrees_with(unaided[place]):
                steered[place] = one
                requests[place] = replace(requests[place], matches=constrained[place].matches)
            else:
                steered[place], requests[place] = unaided[place], without_memory[place]
        for place, one in steered.items():
            lists[place] = one.hypotheses
        return requests, lists

    def _with_shifts(self, requests: Sequence[Request]) -> list[Request]:
        """Only close matches get shifts, since scoring one takes a third of a search's time."""
        matches = [self._with_changes(one) for one in requests]
        chosen = [
            (row, rank)
            for row, some in enumerate(matches)
            for rank, match in enumerate(some)
            if match.changes or (rank == 0 and match.similarity >= _VERY_SIMILAR)
        ]
        scores = self._log_probabilities(
            (requests[row], source, matches[row][rank].target.tolist())
            for row, rank in chosen
            for source in (None, matches[row][rank])
        )
        for row, rank in chosen:
            matches[row][rank] = matches[row][rank]._replace(shifts=next(scores) - next(scores))
        pairs = zip(requests, matches, strict=True)
        return [replace(one, matches=tuple(some)) for one, some in pairs]

    def _with_changes(self, request: Request) -> list[FuzzyMatch]:
        """The request's matches, with `changes` set in the first few that differ little from it."""
        ids, found, count = text_ids(request, self.vocabulary.source), [], 0
        for match in request.matches:
            theirs = match.source.tolist()
            unshared = max(len({*ids} - {*theirs}), len({*theirs} - {*ids}))
            if count < _MAX_SCORED and (match.steers or unshared <= _FEW_CHANGED_TOKENS):
                opcodes = SequenceMatcher(None, ids, theirs, autojunk=False).get_opcodes()
                edits = [(range(a, b), d - c) for kind, a, b, c, d in opcodes if kind != "equal"]
                size = sum(max(len(new), old) for new, old in edits)
                if len(edits) <= _MAX_CHANGES and size <= _MAX_CHANGED_TOKENS:
                    match, count = match._replace(changes=[new for new, _ in edits]), count + 1
            found.append(match)
        return found

    def _shifted(
        self,
        lists: dict[int, list[Hypothesis]],
        requests: Sequence[Request],
        followed: dict[int, FuzzyMatch],
    ) -> dict[int, _Shifted]:
        scores = self._log_probabilities(
            (requests[place], source, one.tokens)
            for place, some in lists.items()
            for one in some
            for source in (None, followed[place] if followed[place].changes else None)
        )
        found = {}
        for place, some in lists.items():
            scored = [(one, next(scores), next(scores)) for one in some]
            _, best_new, best_old = scored[0]
            shifted = _Shifted([], best_new - best_old, len(followed[place].changes))
            # An alternative must keep the meaning too.
            shifted.hypotheses.extend(
                replace(one, model_log_prob=float(new.sum()))
                for one, new, old in scored
                if not (new - old).sum() < shifted.min_total_shift
            )
            found[place] = shifted
        return found

    def _constrained(self, request: Request, match: FuzzyMatch, unaided: _Shifted) -> Request:
        """The request with the new word required, the old one forbidden, and no votes around it."""
        source, target = self.vocabulary.source, self.vocabulary.target
        assert match.shifts is not None
        unaided_tokens, stored = unaided.hypotheses[0].tokens[1:], match.target[1:].tolist()
        new = _most_shifted_words(target, unaided_tokens, unaided.shifts)
        old = _most_shifted_words(target, stored, -match.shifts)
        offsets = source.offsets(text_ids(request, source), request.text)
        first = min(match.changes[0].start, len(offsets) - 1)
        last = min(max(first, match.changes[-1].stop - 1), len(offsets) - 1)
        phrase = Phrase(
            offsets[first][0],
            offsets[last][1],
            () if new in target.join(stored) else (new,),
            forbidden=() if old in target.join(unaided_tokens) else (old,),
        )
        matches = tuple(map(_without_doubtful_votes, request.matches))
        return replace(request, matches=matches, phrases=(*request.phrases, phrase))

    def _log_probabilities(self, rows: Iterable[_Row]) -> Iterator[np.ndarray]:
        """The log-probability of each token of each row's translation, by teacher forcing."""
        keys = []
        for request, match, tokens in rows:
            ids = request.ids
            if match:
                places = text_positions(request, self.vocabulary.source)
                ids = ids[: places[0]] + match.source.tolist() + ids[places[-1] + 1 :]
            keys.append((tuple(ids), tuple(tokens)))
        new = [key for key in dict.fromkeys(keys) if key not in self._known]
        found = forced_log_probabilities(
            self.network, [ids for ids, _ in new], [tokens for _, tokens in new]
        )
        self._known.update(zip(new, found, strict=True))
        return map(self._known.__getitem__, keys)


def _followed_match(request: Request, best: Hypothesis) -> FuzzyMatch:
    """The match whose target is most like the output. Matches with a close source come first."""
    written = set(pairwise(best.tokens))

    def likeness(match: FuzzyMatch) -> tuple[bool, float]:
        stored = set(pairwise(match.target.tolist()))
        is_close = bool(match.changes or np.isclose(match.similarity, 1))
        return is_close, len(stored & written) / len(stored | written)

    return max(request.matches, key=likeness)


def _most_shifted_words(table: TokenTable, tokens: Sequence[int], shifts: np.ndarray) -> str:
    """The words around the token with the highest shift, or "" if that shift may be noise."""
    text, place = table.join(tokens), int(shifts.argmax())
    start, end = table.offsets(tokens, text)[place]
    words = [one.span() for one in _WORD.finditer(text) if one.start() < end and start < one.end()]
    return text[words[0][0] : words[-1][1]] if words and shifts[place] > _CLEAR_SHIFT else ""


def _without_doubtful_votes(match: FuzzyMatch) -> FuzzyMatch:
    """The match without votes for its lowest-shift tokens, nor for the token after each."""
    if match.shifts is None:
        return match
    is_doubtful = match.shifts < np.clip(match.shifts.min() / 2, -_CLEAR_SHIFT, -_FAINT_SHIFT)
    is_doubtful[1:] |= is_doubtful[:-1].copy()
    return match._replace(shifts=np.where(is_doubtful, -np.inf, match.shifts))
