"""Find what people have done to a translated page since the lock last saw it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from ..entries import Entry, Piece
from ..matching import Matches, changed, equal, in_order, similarity
from ..plan import interleaved
from .parts import END, Part

_MOVED_AND_CHANGED = 2.3  # The least score for that: one kind, and about half of the words.


def compared(
    old: Sequence[Part], new: Sequence[Part], keys: tuple[list, list]
) -> tuple[Matches, Matches]:
    """The parts that are the same by their `keys`, and the pairs of one that became the other."""
    same = equal(*keys, roams=lambda j: bool(new[j].kind))
    # A lone line such as a code fence is not the one that left another place.
    for j in same.keys() - in_order(same):
        if not new[j].kind and all(same.get(j + step) != same[j] + step for step in (-1, 1)):
            del same[j]
    _slide(same, new, keys[1])

    def score(i: int, j: int) -> float:
        first, second = old[i], new[j]
        if second.kind and not first.kind:
            return 0
        if first.kind and not second.kind:
            return 0.1 * (_framed(second.piece, first.piece) is not None)
        shorter, longer = sorted((len(first.piece.body), len(second.piece.body)))
        alike = 2 * similarity(first.piece.body, second.piece.body) + 0.3 * shorter / max(longer, 1)
        return alike + (1 if first.kind and first.kind == second.kind else 0.1)

    return same, changed(same, len(old), len(new), score, _MOVED_AND_CHANGED)


def _slide(same: Matches, parts: Sequence[Part], keys: list) -> None:
    """In `<p> new </p> <p> old </p>`, it is the first `<p>` that is new, and not the second."""
    for is_matched, group in groupby(range(len(parts)), same.__contains__):
        places = list(group)
        first, last = places[0] - 1, places[-1]
        while (
            not is_matched and first in same and keys[first] == keys[last] and _opens(parts[first])
        ):
            same[last] = same.pop(first)
            first, last = first - 1, last - 1


def _opens(part: Part) -> bool:
    return not part.kind and bool(part.piece.gap or re.match(r"\s*<[^/]", part.piece.body))


def _framed(line: Piece, old: Piece) -> Piece | None:
    """A line with no prose, such as `- ✓`, read as a new text in a block's frame."""
    found = re.fullmatch(
        rf"{re.escape(old.before)}(.*\S.*){re.escape(old.after)}", line.body + line.after
    )
    return old._replace(body=found[1], gap=line.gap, says="") if found else None


def observed(known: list[Entry], parts: list[Part]) -> list[tuple[Entry, Part | None]]:
    """The entries as the page now has them, in its order, each with its part if it has one."""
    held = [entry for entry in known if entry.target]
    old = [Part(entry.target, entry.key) for entry in held if entry.target]
    keys = [part.piece.unwrapped for part in old], [part.piece.unwrapped for part in parts]
    same, pairs = compared(old, parts, keys)
    places = _copies_in_order(same | pairs, held)
    found: dict[Entry, Part] = {}
    became: dict[Entry, Entry] = {}
    for j, part in enumerate(parts):
        if (i := places.get(j)) is None:
            entry = Entry(part.kind, None, part.piece, "person")
        else:
            piece = (
                old[i].kind and not part.kind and _framed(part.piece, old[i].piece)
            ) or part.piece
            is_same = keys[0][i] == keys[1][j]
            entry = replace(held[i], target=piece) if is_same else held[i].edited(piece)
            became[held[i]] = entry
        found[entry] = part
    after, last = defaultdict[Entry | None, list[Entry]](list), None
    is_emptied = len(parts) == 1
    for is_kept, group in groupby(known, became.__contains__):
        entries = list(group)
        if is_kept:
            last = became[entries[-1]]
        else:
            after[last] += _gone(entries, last, is_emptied)
    return [(entry, found.get(entry)) for entry in interleaved(found, after)]


def _copies_in_order(found: Matches, held: list[Entry]) -> Matches:
    """The translations of blocks that have the same source cannot have changed places."""
    copies, found = defaultdict(list), dict(found)
    for j, i in sorted(found.items()):
        if held[i].key and (source := held[i].source):
            copies[held[i].key, source.unwrapped].append(j)
    for places in copies.values():
        found.update(zip(places, sorted(found[j] for j in places), strict=True))
    return found


def _gone(entries: list[Entry], previous: Entry | None, is_emptied: bool) -> list[Entry]:
    """What a run of entries leaves behind. Deleted lines stay deleted, and blocks are missing.

    Lines that went with a block come back with it. A cell is the exception: its row has its place.
    """
    pieces = [entry.target for entry in entries if entry.target]
    begins_inside = previous and previous.target and not previous.target.after.endswith("\n")
    is_in_line = all(
        piece.text.count("\n") == (piece is pieces[-1]) * piece.text.count("\n") for piece in pieces
    )
    is_cell = pieces and is_in_line and (begins_inside or not pieces[-1].after.endswith("\n"))
    is_missing = not is_cell and any(each.key and each.source and each.target for each in entries)
    left = []
    for entry in entries:
        new = (
            entry.successor(may_return=is_emptied)
            if entry.source or is_emptied
            else replace(entry, target=None)
        )
        new.source, new.rank = entry.source, entry.rank
        new.by = "source" if is_missing or not new.source else "person"
        left += [new] * bool(new.source or new.was)
    return left


def is_missing(entry: Entry) -> bool:
    return entry.key != END and not entry.target and entry.by != "person"
