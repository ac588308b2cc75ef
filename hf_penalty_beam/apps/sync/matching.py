"""Match the items of two versions of a sequence, though some are moved, repeated or changed.

Here and in the callers, `i` is an index in the old sequence and `j` an index in the new one.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import regex

from ...utils.languages import UNSPACED

Matches = dict[int, int]  # From `j` to `i`.
Group = tuple[range, range]  # Old items, and the new ones that they have become.
PairScore = Callable[[int, int], float]  # Of `i` and `j`. They may be paired if it is positive.

_WORD = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
_BAND = 20  # How far an alignment may leave the diagonal, beyond the difference in length.
_MAX_SCORED_PAIRS = 250_000  # With more, a cheaper and rougher answer is given.


@lru_cache(4096)
def words_of(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()))


def word_similarity(first: str, second: str) -> float:
    """The Dice coefficient of the two sets of words, from 0 to 1."""
    left, right = words_of(first), words_of(second)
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
    """Pair the items that `matches` leaves: anywhere if they score enough, or beside the same neighbour."""

    def beside_neighbours(known: Matches, score: PairScore) -> Matches:
        for step in (1, -1):
            for olds, news in list(unmatched_runs(known, old_size, new_size, step)):
                known |= align(olds[::step], news[::step], score)
        return known

    known = beside_neighbours({**matches}, lambda i, j: (s := score(i, j)) * (s >= min_moved_score))
    known = known | match_greedily(*_unmatched(known, old_size, new_size), score, min_moved_score)
    return {j: i for j, i in beside_neighbours(known, score).items() if j not in matches}


def match_greedily(
    olds: Sequence[int], news: Sequence[int], score: PairScore, min_score: float
) -> Matches:
    """Pair any of `olds` with any of `news`, regardless of their order."""
    is_feasible = len(olds) * len(news) <= _MAX_SCORED_PAIRS
    return best_first(product(olds, news), score, min_score) if is_feasible else {}


def best_first(
    candidates: Iterable[tuple[int, int]], score: PairScore, min_score: float
) -> Matches:
    """Take the pairs with the highest scores first."""
    scored = [(-value, j, i) for i, j in candidates if (value := score(i, j)) >= min_score]
    pairs: Matches = {}
    taken = set()
    for _, j, i in sorted(scored):
        if j not in pairs and i not in taken:
            pairs[j] = i
            taken.add(i)
    return pairs


class _Chain(NamedTuple):
    """A partial alignment, as a linked list."""

    total: float
    last: tuple[int, int, "_Chain"] | None  # `j`, `i` and the chain before them.


def align(olds: Sequence[int], news: Sequence[int], score: PairScore) -> Matches:
    """The order-preserving pairs with the highest total score. A tie goes to the earliest pairs."""
    surplus = len(news) - len(olds)
    if len(olds) * (abs(surplus) + _BAND) > 8 * _MAX_SCORED_PAIRS:
        return {j: i for i, j in zip(olds, news, strict=False) if score(i, j) > 0}
    best = empty = _Chain(0, None)
    above: dict[int, _Chain] = {}  # The best chain that ends at or before each column.
    for row, i in enumerate(olds):
        cells, best = {}, empty
        first, last = row + min(surplus, 0) - _BAND, row + max(surplus, 0) + _BAND
        for column in range(max(first, 0), min(last + 1, len(news))):
            candidates = [above.get(column, empty), best]
            if (value := score(i, j := news[column])) > 0:
                before = above.get(column - 1, empty)
                candidates.append(_Chain(before.total + value, (j, i, before)))
            cells[column] = best = max(candidates, key=lambda chain: round(chain.total, 6))
        above = cells
    pairs = {}
    while best.last:
        j, i, best = best.last
        pairs[j] = i
    return pairs


def widen(
    pairs: Matches,
    free: tuple[set[int], set[int]],
    score: Callable[[range, range], float],
    min_gain: float,
) -> list[Group]:
    """Let each pair take in the `free` old and new neighbours that raise its score, the best first.

    That finds the items that were joined or split. Those taken are removed from `free`.
    """
    groups = [(range(i, i + 1), range(j, j + 1)) for j, i in sorted(pairs.items())]

    def options(n: int) -> Iterator[tuple[float, int, Group]]:
        for side, span in enumerate(groups[n]):
            for index in {span.start - 1, span.stop} & free[side]:
                wider = range(min(index, span.start), max(index + 1, span.stop))
                group = (groups[n][0], wider) if side else (wider, groups[n][1])
                yield score(*group) - score(*groups[n]), n, group

    growing = list(range(len(groups)))
    while good := [option for n in growing for option in options(n) if option[0] > min_gain]:
        _, n, group = max(good, key=lambda option: option[0])
        groups[n], growing = group, sorted({option[1] for option in good})
        for indices, span in zip(free, group, strict=True):
            indices.difference_update(span)
    return groups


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
