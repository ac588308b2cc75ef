"""Keep a fuzzy match from overruling the source.

The model knows what the difference between a new source `x` and a stored one `x'` means, in any
language. A token's *shift* is `log p(token | x) - log p(token | x')`: it is negative for a token
that only the stored source calls for, and positive for one that says what is new.

1. A stored token with a negative shift loses its vote.
2. An output whose shifts add up to much less than those of the unaided output has lost the change.
3. It is searched again, held to the unaided output's new word. If that fails too, the unaided one stands.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import regex

from ...generation.scorers.request import Request
from ...generation.search.constraints import OUT_OF_PLACE
from ...generation.search.hypothesis import Hypothesis
from ...models.forcing import log_probabilities
from ...models.vocabulary import TokenTable, Vocabulary
from ...text.segmenting.segment import Phrase
from ...utils.languages import UNSPACED
from ...utils.progress import Progress
from .prepared import FuzzyMatch, text_ids, text_places

Search = Callable[[Sequence[Request], Progress], list[list[Hypothesis]]]
Row = tuple[Request, FuzzyMatch | None, Sequence[int]]  # Whose source is read, and a translation.

_MOST_READ = 3  # Of a request's matches.
# Where two sources differ in more places or tokens than this, one change is lost in the noise.
_MOST_CHANGES, _MOST_CHANGED = 3, 10
_FEW_CHANGED = 3  # Short texts that differ in one word have little similarity.
_VERY_SIMILAR = 0.6  # The best match is then read, however it differs.
_SURE = 9.0  # Shifts that add up to this for each change need no unaided output to compare with.
_MOST_LOST = 0.4  # Of one change's share of the unaided output's shifts.
_CLEAR, _FAINT = (
    1.0,
    0.3,
)  # Shifts. Noise seldom reaches the first, and mostly stays under the second.
_WORD = regex.compile(rf"[^\W{UNSPACED}]+|\w")


class Weighed(NamedTuple):
    hypotheses: list[Hypothesis]
    shifts: np.ndarray  # Of the first one's tokens.
    changes: int

    @property
    def least(self) -> float:
        """What the shifts of another output must add up to, for it to mean the same."""
        total = float(self.shifts.sum())
        return total - max(_CLEAR, _MOST_LOST * total / max(1, self.changes))

    def agrees_with(self, unaided: "Weighed") -> bool:
        is_sound = len(self.hypotheses[0].flags) <= len(unaided.hypotheses[0].flags)
        return is_sound and self.shifts.sum() >= unaided.least


class Guard:
    """It serves one call, and remembers what the model has read."""

    def __init__(self, model: Any, vocabulary: Vocabulary, search: Search) -> None:
        self.model, self.vocabulary, self.search = model, vocabulary, search
        self._known: dict[tuple[tuple[int, ...], tuple[int, ...]], np.ndarray] = {}

    def decode(
        self, requests: Sequence[Request], done: Progress
    ) -> tuple[list[Request], list[list[Hypothesis]]]:
        """Requests with matches, as they were searched in the end, and their hypotheses."""
        requests = self._with_shifts(requests)
        lists = self.search(requests, done)
        followed = {
            place: _followed(one, lists[place][0])
            for place, one in enumerate(requests)
            if any(match.steers for match in one.matches)
        }

        def again(wanted: dict[int, Request]) -> dict[int, Weighed]:
            found = self.search(list(wanted.values()), lambda _: None) if wanted else []
            return self._weighed(dict(zip(wanted, found, strict=True)), requests, followed)

        steered = self._weighed({place: lists[place] for place in followed}, requests, followed)
        alone = {
            place: replace(requests[place], matches=(), unaided=True)
            for place, one in steered.items()
            if one.changes and one.shifts.sum() < _SURE * one.changes
        }
        unaided = again(alone)
        held = {
            place: self._held(requests[place], followed[place], one)
            for place, one in unaided.items()
            if not steered[place].agrees_with(one)
        }
        for place, one in again(held).items():
            is_in_place = min(one.hypotheses[0].steps, default=0) >= OUT_OF_PLACE
            if is_in_place and one.agrees_with(unaided[place]):
                steered[place] = one
                requests[place] = replace(requests[place], matches=held[place].matches)
            else:
                steered[place], requests[place] = unaided[place], alone[place]
        for place, one in steered.items():
            lists[place] = one.hypotheses
        return requests, lists

    def _with_shifts(self, requests: Sequence[Request]) -> list[Request]:
        """Only matches that differ little are read, since reading takes a third of a search's time."""
        matches = [self._with_changes(one) for one in requests]
        chosen = [
            (row, rank)
            for row, some in enumerate(matches)
            for rank, match in enumerate(some)
            if match.changes or (rank == 0 and match.similarity >= _VERY_SIMILAR)
        ]
        scores = self._read(
            (requests[row], source, matches[row][rank].target.tolist())
            for row, rank in chosen
            for source in (None, matches[row][rank])
        )
        for row, rank in chosen:
            matches[row][rank] = matches[row][rank]._replace(shifts=next(scores) - next(scores))
        pairs = zip(requests, matches, strict=True)
        return [replace(one, matches=tuple(some)) for one, some in pairs]

    def _with_changes(self, request: Request) -> list[FuzzyMatch]:
        ids, found, count = text_ids(request, self.vocabulary.source), [], 0
        for match in request.matches:
            theirs = match.source.tolist()
            unshared = max(len({*ids} - {*theirs}), len({*theirs} - {*ids}))
            if count < _MOST_READ and (match.steers or unshared <= _FEW_CHANGED):
                opcodes = SequenceMatcher(None, ids, theirs, autojunk=False).get_opcodes()
                edits = [(range(a, b), d - c) for kind, a, b, c, d in opcodes if kind != "equal"]
                size = sum(max(len(new), old) for new, old in edits)
                if len(edits) <= _MOST_CHANGES and size <= _MOST_CHANGED:
                    match, count = match._replace(changes=[new for new, _ in edits]), count + 1
            found.append(match)
        return found

    def _weighed(
        self,
        lists: dict[int, list[Hypothesis]],
        requests: Sequence[Request],
        followed: dict[int, FuzzyMatch],
    ) -> dict[int, Weighed]:
        scores = self._read(
            (requests[place], source, one.tokens)
            for place, some in lists.items()
            for one in some
            for source in (None, followed[place] if followed[place].changes else None)
        )
        found = {}
        for place, some in lists.items():
            read = [(one, next(scores), next(scores)) for one in some]
            weighed = Weighed([], read[0][1] - read[0][2], len(followed[place].changes))
            weighed.hypotheses.extend(
                replace(one, own_total=float(new.sum()))
                for one, new, old in read
                if not (new - old).sum() < weighed.least  # Nor may an alternative say the opposite.
            )
            found[place] = weighed
        return found

    def _held(self, request: Request, match: FuzzyMatch, unaided: Weighed) -> Request:
        """It must write the new word and not the old one, and gets no votes around the old one."""
        source, target = self.vocabulary.source, self.vocabulary.target
        assert match.shifts is not None
        fresh, stored = unaided.hypotheses[0].tokens[1:], match.target[1:].tolist()
        new, old = _peak(target, fresh, unaided.shifts), _peak(target, stored, -match.shifts)
        offsets = source.offsets(text_ids(request, source), request.text)
        first = min(match.changes[0].start, len(offsets) - 1)
        last = min(max(first, match.changes[-1].stop - 1), len(offsets) - 1)
        phrase = Phrase(
            offsets[first][0],
            offsets[last][1],
            (new,) * (new not in target.join(stored)),
            forbidden=(old,) * (old not in target.join(fresh)),
        )
        matches = tuple(map(_silenced, request.matches))
        return replace(request, matches=matches, phrases=(*request.phrases, phrase))

    def _read(self, rows: Iterable[Row]) -> Iterator[np.ndarray]:
        """Each translation's log-probabilities, given its request or the match's source in its place."""
        keys = []
        for request, match, tokens in rows:
            ids = request.ids
            if match:
                places = text_places(request, self.vocabulary.source)
                ids = ids[: places[0]] + match.source.tolist() + ids[places[-1] + 1 :]
            keys.append((tuple(ids), tuple(tokens)))
        new = [key for key in dict.fromkeys(keys) if key not in self._known]
        found = log_probabilities(
            self.model, [ids for ids, _ in new], [tokens for _, tokens in new]
        )
        self._known.update(zip(new, found, strict=True))
        return map(self._known.__getitem__, keys)


def _followed(request: Request, best: Hypothesis) -> FuzzyMatch:
    """The match whose translation is most like the output, of those that differ little if there are any."""
    written = set(pairwise(best.tokens))

    def likeness(match: FuzzyMatch) -> tuple[bool, float]:
        stored = set(pairwise(match.target.tolist()))
        is_close = bool(match.changes or np.isclose(match.similarity, 1))
        return is_close, len(stored & written) / len(stored | written)

    return max(request.matches, key=likeness)


def _peak(table: TokenTable, tokens: Sequence[int], shifts: np.ndarray) -> str:
    """The words of the token with the highest shift, or nothing if that is not clear."""
    text, place = table.join(tokens), int(shifts.argmax())
    start, end = table.offsets(tokens, text)[place]
    words = [one.span() for one in _WORD.finditer(text) if one.start() < end and start < one.end()]
    return text[words[0][0] : words[-1][1]] if words and shifts[place] > _CLEAR else ""


def _silenced(match: FuzzyMatch) -> FuzzyMatch:
    """Without votes for its most doubtful tokens and for the one after each."""
    if match.shifts is None:
        return match
    is_doubtful = match.shifts < np.clip(match.shifts.min() / 2, -_CLEAR, -_FAINT)
    is_doubtful[1:] |= is_doubtful[:-1].copy()
    return match._replace(shifts=np.where(is_doubtful, -np.inf, match.shifts))
