"""Match a translated page that the lock does not know with its source, by their structure."""

import math
import re
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

from ..entries import Entry
from ..matching import Matches, aligned, changed, equal, runs, similarity
from ..plan import interleaved
from .parts import END, Part

# What a translation keeps: numbers, names from code, and the words of addresses and inline code.
_KEPT = re.compile(r"\d+|[A-Za-z]+(?:[A-Z_]|[./][a-z])\w*", re.ASCII)
# Scores are log odds. A block's length tells less than what it keeps.
_PAIR, _EACH_KEPT, _MOST_FOR_LENGTH, _SURE = 6.0, 1.5, 2.5, 2.0


class _Signs(NamedTuple):
    place: int
    kind: str
    length: int
    kept: frozenset[str]


def adopted(source: list[Part], target: list[Part]) -> list[tuple[Entry, Part | None]] | None:
    """As `edits.observed`. None if it is not clear which block translates which."""
    found = _blocks(source, target)
    if found is None:
        return None
    found[len(target) - 1] = len(source) - 1
    for olds, news in list(runs(found, len(source), len(target))):
        if any(source[i].kind for i in olds) and any(target[j].kind for j in news):
            return None  # One block is missing and another is added, or else they are the same.
        found |= _lines(
            source,
            target,
            *(
                [n for n in some if not parts[n].kind]
                for some, parts in ((olds, source), (news, target))
            ),
        )
    held: dict[Entry, Part] = {}
    by_rank: dict[int | None, Entry] = {}
    for j, part in enumerate(target):
        own = source[found[j]] if j in found else None
        is_copy = own and own.kind in ("", END) and own.piece.body == part.piece.body
        entry = Entry(
            (own or part).kind, own and own.piece, part.piece, "source" if is_copy else "person"
        )
        entry.rank, entry.context = found.get(j), own.context if own else ""
        held[entry], by_rank[entry.rank] = part, entry
    after, last = defaultdict[Entry | None, list[Entry]](list), None
    for is_held, group in groupby(range(len(source)), by_rank.__contains__):
        ranks = list(group)
        if is_held:
            last = by_rank[ranks[-1]]
        else:
            by = "source" if any(source[i].kind for i in ranks) else "person"
            after[last] += [Entry(source[i].kind, source[i].piece, None, by, rank=i) for i in ranks]  # type: ignore[arg-type]
    return [(entry, held.get(entry)) for entry in interleaved(held, after)]


def _blocks(source: list[Part], target: list[Part]) -> Matches | None:
    old, new = _signs(source), _signs(target)
    ratio = (
        math.log(
            sum(each.length for each in new)
            / len(new)
            / (sum(each.length for each in old) / len(old))
        )
        if old and new
        else 0
    )

    def score(i: int, j: int) -> float:
        first, second = old[i], new[j]
        if first.kind != second.kind:
            return 0
        surprise = (math.log(second.length / first.length) - ratio) ** 2 / (
            0.15 + 12 / first.length
        )
        kept = min(len(first.kept & second.kept), 3) - min(len(first.kept ^ second.kept), 2) / 2
        return _PAIR - min(surprise, _MOST_FOR_LENGTH) + _EACH_KEPT * kept

    found, margin = aligned(range(len(old)), range(len(new)), score)
    is_one_to_one = len(found) == len(old) == len(new)
    if not is_one_to_one and (margin < _SURE or 2 * len(found) < max(len(old), len(new))):
        return None
    return {new[j].place: old[i].place for j, i in found.items()}


def _signs(parts: list[Part]) -> list[_Signs]:
    """A line beside a block, such as the first of some code, is a sign of that block too."""
    found = []
    for place, (piece, kind, block, _) in enumerate(parts):
        if block:
            kept = set(_KEPT.findall(f"{piece.before} {piece.message}"))
            kept |= {block.message.text[start:end] for start, end, _ in block.message.codes}
            for step in (-1, 1):
                if not (beside := parts[place + step]).kind:
                    kept.add(f"{step} {beside.piece.body.strip()}")
            found.append(
                _Signs(place, kind.rstrip("123456"), len(piece.message) + 1, frozenset(kept))
            )
    return found


def _lines(source: list[Part], target: list[Part], olds: list[int], news: list[int]) -> Matches:
    """Of the lines between two blocks. A person may have changed some."""
    old, new = [source[i].piece.body for i in olds], [target[j].piece.body for j in news]
    found = equal(old, new, roams=lambda _: False)
    found |= changed(
        found, len(old), len(new), lambda i, j: 0.1 + similarity(old[i], new[j]), math.inf
    )
    return {news[j]: olds[i] for j, i in found.items()}
