"""Match the items of two versions of a sequence, though some are moved, repeated or changed.

Here and in the callers, `i` is an index in the old sequence and `j` an index in the new one.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

import regex

from ...utils.languages import UNSPACED

Matches = dict[int, int]  # From `j` to `i`.
PairScore = Callable[[int, int], float]  # Of `i` and `j`. They may be paired if it is positive.

_WORD = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
_BAND = 20  # How far an alignment may leave the diagonal, beyond the difference in length.
_MAX_SCORED_PAIRS = 250_000  # With more, a cheaper and rougher answer is given.


@lru_cache(4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()))


def word_similarity(first: str, second: str) -> float:
    """The Dice coefficient of the two sets of words, from 0 to 1."""
    left, right = _words(first), _words(second)
    if not (left or right):
        return float(first == second)
    return 2 * len(left & right) / (len(left) + len(right))


def match_equal(
    old: Sequence[Hashable], new: Sequence[Hashable], may_move_alone: Callable[[int], bool]
) -> Matches:
    """Match equal items: a unique one wherever it is, and a repeated one beside a matched neighbour.

    A repeated item with no such neighbour is matched only if `may_move_alone(j)`.
    """
    old_counts, new_counts = Counter(old), Counter(new)
    old_index = {item: i for i, item in enumerate(old)}
    matches = {j: old_index[x] for j, x in enumerate(new) if old_counts[x] == new_counts[x] == 1}
    for step in (1, -1):
        for olds, news in list(unmatched_runs(matches, len(old), len(new), step)):
            matcher = SequenceMatcher(None, [old[i] for i in olds], [new[j] for j in news])
            blocks = matcher.get_matching_blocks()
            shifted = {news[j + n]: olds[i + n] for i, j, size in blocks for n in range(size)}
            # If the first of two equal items is changed, the second must still match the second.
            in_place = {j: i for i, j in zip(olds, news, strict=False) if old[i] == new[j]}
            matches |= in_place if len(in_place) >= len(shifted) else shifted
    leftovers = defaultdict(list)
    for i in reversed(_unmatched(matches, len(old), len(new))[0]):
        leftovers[old[i]].append(i)
    for j, item in enumerate(new):
        if j not in matches and leftovers[item] and may_move_alone(j):
            matches[j] = leftovers[item].pop()
    return matches


def _unmatched(matches: Matches, old_size: int, new_size: int) -> tuple[list[int], list[int]]:
    olds = set(range(old_size)) - set(matches.values())
    return sorted(olds), [j for j in range(new_size) if j not in matches]


def unmatched_runs(
    matches: Matches, old_size: int, new_size: int, step: int = 1
) -> Iterator[tuple[list[int], list[int]]]:
    """The unmatched old and new indices that follow each match or, with a `step` of -1, precede it."""
    taken, edge = set(matches.values()), (-1, -1) if step > 0 else (new_size, old_size)
    for j, i in [edge, *matches.items()]:
        olds, news = [], []
        while 0 <= (i := i + step) < old_size and i not in taken:
            olds.append(i)
        while 0 <= (j := j + step) < new_size and j not in matches:
            news.append(j)
        if olds and news:
            yield olds, news


def match_changed(
    matches: Matches, old_size: int, new_size: int, score: PairScore, min_moved_score: float
) -> Matches:
    """Pair the items that `matches` leaves: beside the same neighbour, or anywhere if they score enough."""
    pairs: Matches = {}
    for step in (1, -1):
        for olds, news in list(unmatched_runs(matches | pairs, old_size, new_size, step)):
            pairs |= align(olds[::step], news[::step], score).matches
    olds, news = _unmatched(matches | pairs, old_size, new_size)
    return pairs | match_greedily(olds, news, score, min_moved_score)


def match_greedily(
    olds: Sequence[int], news: Sequence[int], score: PairScore, min_score: float
) -> Matches:
    """Take the pairs with the highest scores first, regardless of their order."""
    if len(olds) * len(news) > _MAX_SCORED_PAIRS:
        return {}
    scored = [(-value, j, i) for i in olds for j in news if (value := score(i, j)) >= min_score]
    pairs: Matches = {}
    taken = set()
    for _, j, i in sorted(scored):
        if j not in pairs and i not in taken:
            pairs[j] = i
            taken.add(i)
    return pairs


class SequenceAlignment(NamedTuple):
    matches: Matches
    margin: float  # Its total score less that of the next best alignment.


class _Chain(NamedTuple):
    """A partial alignment, as a linked list."""

    total: float
    last: tuple[int, int, "_Chain"] | None  # `j`, `i` and the chain before them.


def align(olds: Sequence[int], news: Sequence[int], score: PairScore) -> SequenceAlignment:
    """The order-preserving pairs with the highest total score. A tie goes to the earliest pairs."""
    surplus = len(news) - len(olds)
    if len(olds) * (abs(surplus) + _BAND) > 8 * _MAX_SCORED_PAIRS:
        diagonal = {j: i for i, j in zip(olds, news, strict=False) if score(i, j) > 0}
        return SequenceAlignment(diagonal, 0)
    empty = [_Chain(0, None)]
    above: dict[int, list[_Chain]] = {}  # The two best chains that end at or before each column.
    best = empty
    for row, i in enumerate(olds):
        cells, best = {}, []
        first, last = row + min(surplus, 0) - _BAND, row + max(surplus, 0) + _BAND
        for column in range(max(first, 0), min(last + 1, len(news))):
            chains = {id(chain): chain for chain in (*above.get(column, empty), *best)}
            candidates = list(chains.values())
            if (value := score(i, j := news[column])) > 0:
                candidates += [
                    _Chain(c.total + value, (j, i, c)) for c in above.get(column - 1, empty)
                ]
            cells[column] = best = sorted(candidates, key=lambda chain: -round(chain.total, 6))[:2]
        above = cells
    chain, *others = best or empty
    margin, pairs = chain.total - others[0].total if others else float("inf"), {}
    while chain.last:
        j, i, chain = chain.last
        pairs[j] = i
    return SequenceAlignment(pairs, margin)


def unmoved_indices(matches: Matches) -> set[int]:
    """The new indices of the longest increasing subsequence of old ones. The other items have moved."""
    tails: list[int] = []
    previous: dict[int, int | None] = {}
    for j in sorted(matches):
        at = bisect_left(tails, matches[j], key=matches.__getitem__)
        previous[j] = tails[at - 1] if at else None
        tails[at : at + 1] = [j]
    unmoved, last = set(), tails[-1] if tails else None
    while last is not None:
        unmoved.add(last)
        last = previous[last]
    return unmoved
