"""Keep a fuzzy match from overruling the source.

A new source `x` may differ from a stored one `x'` in a word that matters, and the model can tell in
any language. A token's *shift* is `log p(token | x) - log p(token | x')`: it is negative for a token
that only the stored source calls for, and positive for one that expresses the change. The *unaided*
output is the one searched without the memory.

1. A stored token with a negative shift loses its vote.
2. An output has lost the change if its shifts add up to much less than the unaided output's, or if
   it keeps a stored word with a clearly negative shift.
3. Such a segment is searched again, with the unaided output's new word required and the old one
   forbidden. If that fails too, the unaided output is used.
"""

import math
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
from ...models.runtime.cpu.forcing import encoding_once, forced_log_probabilities
from ...models.runtime.decoder import Network
from ...models.vocabulary import TokenTable, Vocabulary
from ...text.segmenting.segment import Phrase
from ...utils.languages import UNSPACED
from ...utils.progress import ProgressCallback
from .indexed_pairs import FuzzyMatch, text_ids, text_positions

Search = Callable[[Sequence[Request], ProgressCallback], list[list[Hypothesis]]]
# A translation to score, given the request's source or, if there is a match, the match's source.
_Row = tuple[Request, FuzzyMatch | None, Sequence[int]]

# Where two sources differ in more places or tokens than this, one change is lost in the noise.
_MAX_CHANGES, _MAX_CHANGED_TOKENS = 3, 10
_FEW_CHANGED_TOKENS = 3  # Short texts that differ in one word have a low similarity, but count.
_VERY_SIMILAR = 0.6  # From this similarity, the best match gets shifts whatever its changes.
# An output with this total shift per change is accepted without a look at the unaided one.
_SURE_SHIFT = 9.0
_MAX_LOST = 0.4  # How much of the unaided output's total shift per change an output may lack.
# Noise seldom reaches the first shift, and mostly stays under the second.
_CLEAR_SHIFT, _FAINT_SHIFT = 1.0, 0.3
# How much more often a token must occur with a source token than without it, to be its translation.
_MIN_CONTRAST = 0.5
_WORD = regex.compile(rf"[^\W{UNSPACED}]+|\w")


class _Shifted(NamedTuple):
    """A segment's hypotheses, with the shifts of the best one's tokens against one of its matches."""

    request: Request
    match: FuzzyMatch
    hypotheses: list[Hypothesis]
    shifts: np.ndarray

    @property
    def min_total_shift(self) -> float:
        """The total shift that another output needs in order to mean the same."""
        total = float(self.shifts.sum())
        return total - max(_CLEAR_SHIFT, _MAX_LOST * total / max(1, len(self.match.changes)))

    @property
    def tokens(self) -> list[int]:
        return self.hypotheses[0].tokens[1:]

    @property
    def is_doubtful(self) -> bool:
        changes = len(self.match.changes)
        # With several changes, some shift is nearly always negative.
        if changes == 1 and self.shifts.min() < -_CLEAR_SHIFT:
            return True
        return bool(changes and self.shifts.sum() < _SURE_SHIFT * changes)


class MeaningGuard:
    """Runs the three steps above for one call, and caches the model's log-probabilities."""

    def __init__(self, network: Network, vocabulary: Vocabulary, search: Search) -> None:
        self.network, self.vocabulary, self.search = network, vocabulary, search
        self._known: dict[tuple[tuple[int, ...], tuple[int, ...]], np.ndarray] = {}

    def decode(
        self, requests: Sequence[Request], done: ProgressCallback
    ) -> tuple[list[Request], list[list[Hypothesis]]]:
        """Search the requests. Returns them as they were finally searched, and their hypotheses."""
        requests = list(map(self._with_changes, requests))
        steered = [
            place for place, one in enumerate(requests) if any(m.steers for m in one.matches)
        ]
        read_again = [self._input_ids(requests[place], None) for place in steered]
        read_again += [self._input_ids(r, m) for r in requests for m in r.matches if m.changes]
        with encoding_once(self.network, read_again):
            requests = self._with_shifts(requests)
            lists = self.search(requests, done)
            found = [
                (requests[n], _followed_match(requests[n], lists[n][0]), lists[n]) for n in steered
            ]
            for place, one in zip(steered, self._mended(self._shifted(found)), strict=True):
                requests[place], lists[place] = one.request, one.hypotheses
        return requests, lists

    def _mended(self, outputs: list[_Shifted]) -> list[_Shifted]:
        """Steps 2 and 3."""

        def search_again(wanted: dict[int, Request]) -> dict[int, _Shifted]:
            lists = self.search(list(wanted.values()), lambda _: None) if wanted else []
            found = zip(wanted.values(), (outputs[n].match for n in wanted), lists, strict=True)
            return dict(zip(wanted, self._shifted(list(found)), strict=True))

        without_memory = {
            place: replace(one.request, matches=(), ignores_memory=True)
            for place, one in enumerate(outputs)
            if one.is_doubtful
        }
        unaided = search_again(without_memory)
        constrained = {
            place: self._constrained(outputs[place], one)
            for place, one in unaided.items()
            if not self._agrees(outputs[place], one)
        }
        for place, one in search_again(constrained).items():
            is_in_place = min(one.hypotheses[0].token_scores, default=0) >= OUT_OF_PLACE
            if is_in_place and self._agrees(one, unaided[place]):
                request = replace(one.request, phrases=outputs[place].request.phrases)
                outputs[place] = one._replace(request=request)
            else:
                outputs[place] = unaided[place]
        return outputs

    def _with_shifts(self, requests: Sequence[Request]) -> list[Request]:
        """Only close matches get shifts, since scoring takes time."""
        matches = [list(one.matches) for one in requests]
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

    def _with_changes(self, request: Request) -> Request:
        """The request with `changes` set in the first match that differs little from it."""
        ids, matches = text_ids(request, self.vocabulary.source), list(request.matches)
        for rank, match in enumerate(matches):
            theirs = match.source.tolist()
            unshared = max(len({*ids} - {*theirs}), len({*theirs} - {*ids}))
            if unshared > (_MAX_CHANGED_TOKENS if match.steers else _FEW_CHANGED_TOKENS):
                continue
            opcodes = SequenceMatcher(None, ids, theirs, autojunk=False).get_opcodes()
            edits = [(range(a, b), d - c) for kind, a, b, c, d in opcodes if kind != "equal"]
            size = sum(max(len(new), old) for new, old in edits)
            if 0 < len(edits) <= _MAX_CHANGES and size <= _MAX_CHANGED_TOKENS:
                matches[rank] = match._replace(changes=[new for new, _ in edits])
                return replace(request, matches=tuple(matches))
        return request

    def _shifted(
        self, rows: Sequence[tuple[Request, FuzzyMatch, list[Hypothesis]]]
    ) -> list[_Shifted]:
        scores = self._log_probabilities(
            (request, source, one.tokens)
            for request, match, hypotheses in rows
            for one in hypotheses
            for source in (None, match if match.changes else None)
        )
        found = []
        for request, match, hypotheses in rows:
            scored = [(one, next(scores), next(scores)) for one in hypotheses]
            _, best_new, best_old = scored[0]
            found.append(shifted := _Shifted(request, match, [], best_new - best_old))
            # An alternative must keep the meaning too.
            shifted.hypotheses.extend(
                replace(one, model_log_prob=float(new.sum()))
                for one, new, old in scored
                if not (new - old).sum() < shifted.min_total_shift
            )
        return found

    def _agrees(self, steered: _Shifted, unaided: _Shifted) -> bool:
        """Whether the steered output expresses the change about as well as the unaided one."""
        has_more_flags = len(steered.hypotheses[0].flags) > len(unaided.hypotheses[0].flags)
        if has_more_flags or self._leftovers(steered, unaided):
            return False
        if steered.shifts.sum() >= unaided.min_total_shift:
            return True
        # The model gives no shift to a word that only the memory knows, so each such word is
        # credited with the shift of an unaided token that the output lacks.
        request, match = steered.request, steered.match
        changed = {*text_ids(request, self.vocabulary.source)} - {*match.source}
        own_words = {*steered.tokens} - {*unaided.tokens, *match.target}
        count = _count_attested(changed, own_words, request.matches)
        lacking = unaided.shifts[~np.isin(unaided.tokens, steered.tokens)].clip(min=0)
        credit = np.sort(lacking)[::-1][:count].sum()
        return steered.shifts.sum() + credit >= unaided.min_total_shift

    def _leftovers(self, steered: _Shifted, unaided: _Shifted) -> set[str]:
        """The output's words that only the stored source calls for, as `fast` in `fast slow`."""
        table = self.vocabulary.target
        is_stored = np.isin(steered.tokens, steered.match.target) & (steered.shifts < -_CLEAR_SHIFT)
        words = {_words_at(table, steered.tokens, int(at)) for at in np.flatnonzero(is_stored)}
        return {word for word in words if word not in table.join(unaided.tokens)}

    def _constrained(self, steered: _Shifted, unaided: _Shifted) -> Request:
        """The request with the new word required, the old one forbidden, and no votes around it."""
        source, target = self.vocabulary.source, self.vocabulary.target
        request, match = steered.request, steered.match
        assert match.shifts is not None
        stored = match.target[1:].tolist()
        new = _most_shifted_words(target, unaided.tokens, unaided.shifts)
        old = _most_shifted_words(target, stored, -match.shifts)
        offsets = source.offsets(text_ids(request, source), request.text)
        first = min(match.changes[0].start, len(offsets) - 1)
        last = min(max(first, match.changes[-1].stop - 1), len(offsets) - 1)
        required = () if new in target.join(stored) else (new,)
        forbidden = self._leftovers(steered, unaided)
        if old not in target.join(unaided.tokens):
            forbidden.add(old)
        span = offsets[first][0], offsets[last][1]
        phrase = Phrase(*span, required, forbidden=tuple(sorted(forbidden)))
        matches = tuple(map(_without_doubtful_votes, request.matches))
        return replace(request, matches=matches, phrases=(*request.phrases, phrase))

    def _log_probabilities(self, rows: Iterable[_Row]) -> Iterator[np.ndarray]:
        """The log-probability of each token of each row's translation, by teacher forcing."""
        keys = [(self._input_ids(request, match), tuple(tokens)) for request, match, tokens in rows]
        new = [key for key in dict.fromkeys(keys) if key not in self._known]
        found = forced_log_probabilities(
            self.network, [ids for ids, _ in new], [tokens for _, tokens in new]
        )
        self._known.update(zip(new, found, strict=True))
        return map(self._known.__getitem__, keys)

    def _input_ids(self, request: Request, match: FuzzyMatch | None) -> tuple[int, ...]:
        """The model's input, with the match's source in place of the request's if there is a match."""
        if not match:
            return tuple(request.ids)
        places = text_positions(request, self.vocabulary.source)
        return (*request.ids[: places[0]], *match.source.tolist(), *request.ids[places[-1] + 1 :])


def _followed_match(request: Request, best: Hypothesis) -> FuzzyMatch:
    """Of the matches with a close source, if there are any, the one most like the output."""
    written = set(pairwise(best.tokens))

    def likeness(match: FuzzyMatch) -> float:
        stored = set(pairwise(match.target.tolist()))
        return len(stored & written) / len(stored | written)

    close = (one for one in request.matches if one.changes or math.isclose(one.similarity, 1))
    return max(close, key=likeness, default=request.matches[0])


def _most_shifted_words(table: TokenTable, tokens: Sequence[int], shifts: np.ndarray) -> str:
    """The words around the token with the highest shift, or "" if that shift may be noise."""
    return _words_at(table, tokens, int(shifts.argmax())) if shifts.max() > _CLEAR_SHIFT else ""


def _words_at(table: TokenTable, tokens: Sequence[int], place: int) -> str:
    text = table.join(tokens)
    start, end = table.offsets(tokens, text)[place]
    words = [one.span() for one in _WORD.finditer(text) if one.start() < end and start < one.end()]
    return text[words[0][0] : words[-1][1]] if words else ""


def _count_attested(sources: set[int], targets: set[int], matches: Sequence[FuzzyMatch]) -> int:
    """For how many of the `sources` tokens the matches show that one of `targets` translates it."""
    count, has_target = 0, np.array([np.isin([*targets], one.target) for one in matches])
    for token in sources:
        has_source = np.array([token in one.source for one in matches])
        if 1 < has_source.sum() < len(matches):
            contrast = has_target[has_source].mean(0) - has_target[~has_source].mean(0)
            count += (contrast > _MIN_CONTRAST).any()
    return min(count, len(targets))


def _without_doubtful_votes(match: FuzzyMatch) -> FuzzyMatch:
    """The match without votes for its lowest-shift tokens, nor for the token after each."""
    if match.shifts is None:
        return match
    is_doubtful = match.shifts < np.clip(match.shifts.min() / 2, -_CLEAR_SHIFT, -_FAINT_SHIFT)
    is_doubtful[1:] |= is_doubtful[:-1].copy()
    return match._replace(shifts=np.where(is_doubtful, -np.inf, match.shifts))
