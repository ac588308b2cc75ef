"""Match the items of two versions of a sequence, though some are moved, repeated or changed."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

import regex

from ...utils.languages import UNSPACED

Matches = dict[int, int]  # From a place in the new sequence to one in the old.
Score = Callable[
    [int, int], float
]  # Of an old place and a new one. They may pair if it is positive.

_WORD = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
_BAND = 20  # How far an alignment may stray, beyond the difference in length.
_MOST_PAIRS = 250_000  # That are scored where a worse answer will do.


@lru_cache(4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()))


def similarity(first: str, second: str) -> float:
    """The share of their words that they have in common, from 0 to 1."""
    left, right = _words(first), _words(second)
    return 2 * len(left & right) / (len(left) + len(right)) if left or right else first == second


def equal(
    old: Sequence[Hashable], new: Sequence[Hashable], roams: Callable[[int], bool]
) -> Matches:
    """Items that occur once match wherever they are, and a repeated one goes with its neighbours.

    One with no such neighbour still matches if its new place `roams`.
    """
    counts = Counter(old), Counter(new)
    places = {item: place for place, item in enumerate(old)}
    found = {
        j: places[item] for j, item in enumerate(new) if counts[0][item] == counts[1][item] == 1
    }
    for step in (1, -1):
        for olds, news in list(runs(found, len(old), len(new), step)):
            matcher = SequenceMatcher(None, [old[i] for i in olds], [new[j] for j in news])
            blocks = matcher.get_matching_blocks()
            shifted = {news[j + n]: olds[i + n] for i, j, size in blocks for n in range(size)}
            # If the first of two equal items is changed, the second is still the second.
            in_place = {j: i for i, j in zip(olds, news, strict=False) if old[i] == new[j]}
            found |= in_place if len(in_place) >= len(shifted) else shifted
    left = defaultdict(list)
    for i in reversed(unmatched(found, len(old), len(new))[0]):
        left[old[i]].append(i)
    for j, item in enumerate(new):
        if j not in found and left[item] and roams(j):
            found[j] = left[item].pop()
    return found


def unmatched(found: Matches, olds: int, news: int) -> tuple[list[int], list[int]]:
    taken = set(found.values())
    return [i for i in range(olds) if i not in taken], [j for j in range(news) if j not in found]


def runs(
    found: Matches, olds: int, news: int, step: int = 1
) -> Iterator[tuple[list[int], list[int]]]:
    """The unmatched places, old and new, that follow each match. With a `step` of -1, that precede it."""
    taken, edge = set(found.values()), (-1, -1) if step > 0 else (news, olds)
    for j, i in [edge, *found.items()]:
        left, right = [], []
        while 0 <= (i := i + step) < olds and i not in taken:
            left.append(i)
        while 0 <= (j := j + step) < news and j not in found:
            right.append(j)
        if left and right:
            yield left, right


def changed(found: Matches, olds: int, news: int, score: Score, moved: float) -> Matches:
    """Pairs of unmatched items: in the same surroundings, or else with a score of at least `moved`."""
    pairs: Matches = {}
    for step in (1, -1):
        for left, right in list(runs(found | pairs, olds, news, step)):
            pairs |= aligned(left[::step], right[::step], score).matches
    return pairs | closest(*unmatched(found | pairs, olds, news), score, moved)


def closest(olds: Sequence[int], news: Sequence[int], score: Score, least: float) -> Matches:
    """The best pairs first, in any order."""
    if len(olds) * len(news) > _MOST_PAIRS:
        return {}
    scored = [(-value, j, i) for i in olds for j in news if (value := score(i, j)) >= least]
    pairs: Matches = {}
    taken = set()
    for _, j, i in sorted(scored):
        if j not in pairs and i not in taken:
            pairs[j] = i
            taken.add(i)
    return pairs


class Alignment(NamedTuple):
    matches: Matches
    margin: float  # By how much it beats the next best.


class _Chain(NamedTuple):
    total: float
    last: tuple[int, int, "_Chain"] | None


def aligned(olds: Sequence[int], news: Sequence[int], score: Score) -> Alignment:
    """The pairs that keep both orders and score most. Of equals, the earliest."""
    surplus = len(news) - len(olds)
    if len(olds) * (abs(surplus) + _BAND) > 8 * _MOST_PAIRS:
        return Alignment({j: i for i, j in zip(olds, news, strict=False) if score(i, j) > 0}, 0)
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
        j, pairs[j], chain = chain.last
    return Alignment(pairs, margin)


def in_order(found: Matches) -> set[int]:
    """The most new places whose old ones ascend. The others have moved."""
    tails: list[int] = []
    previous: dict[int, int | None] = {}
    for j in sorted(found):
        at = bisect_left(tails, found[j], key=found.__getitem__)
        previous[j] = tails[at - 1] if at else None
        tails[at : at + 1] = [j]
    kept, last = set(), tails[-1] if tails else None
    while last is not None:
        kept.add(last)
        last = previous[last]
    return kept
