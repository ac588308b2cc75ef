"""Lay out a translated page again: the source's changes, in the order and the frames that people left."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from ..entries import Earlier, Entry, Piece
from ..matching import Matches, in_order
from .parts import END

# What a formatter changes in a frame: white space, bullets, and the numbers of items and cues.
_TRIVIA = re.compile(r"(?m)^\W*\d+(?:[.)]|$)|[\s*+-]")


class _Place(NamedTuple):
    """Where a run of a person's additions was."""

    tightness: int
    has_prose: bool
    before: Entry | None
    after: Entry


class Layout:
    """`held` are the page's entries, and `new` has one for each part of its source.

    `places` says which of `held` each of those succeeds. Entries stay in the page's order. One that is
    new, or that the source has moved, goes after the entry that it follows there. A person's addition
    goes wherever the entry before it goes.
    """

    def __init__(self, held: list[Entry], new: list[Entry], places: Matches) -> None:
        self.held, self.new, self.places = held, new, places
        self.was = {new[j]: held[i] for j, i in places.items()}
        self.lost = {entry for entry in held if entry.source} - set(self.was.values())
        self.shown = [entry for entry in held if entry.target]
        self.additions = dict(self._additions())

    def _additions(self) -> Iterator[tuple[Entry, _Place]]:
        at = 0
        for is_added, group in groupby(self.shown, lambda entry: not entry.source):
            run = list(group)
            before, at = self.shown[at - 1] if at else None, at + len(run)
            if is_added:
                after = self.shown[at]
                tight = max(_tightness(before, run[0].target), _tightness(run[-1], after.target))
                place = _Place(tight, any(each.key for each in run), before, after)
                yield from ((entry, place) for entry in run)

    def entries(self) -> list[Entry]:
        entries = self._with_additions_placed(self._ordered())
        self._space(entries)
        return entries

    def _ordered(self) -> Iterator[Entry]:
        held, new = self.held, self.new
        # A missing block has no place in the page yet.
        placed = {j: i for j, i in self.places.items() if held[i].target or not new[j].target}
        stays = in_order({j: held[i].rank or 0 for j, i in placed.items()})
        successors = {i: j for j, i in self.places.items()}
        following: dict[int, list[Entry]] = defaultdict(list)
        order, last = [], -1
        for i, entry in enumerate(held):
            if i not in successors:
                following[last].append(entry)
            elif successors[i] in placed:
                last = successors[i]
                order += [last] * (last in stays)
        yield from following[-1]
        for j in self._with_others(order):
            yield from (new[j], *following[j])

    def _with_others(self, order: list[int]) -> Iterator[int]:
        """The places that stay, with the others among them. A paragraph splits no reordered list."""
        stays, waiting = set(order), list[int]()
        is_apart = [_is_apart(entry.source) for entry in self.new]
        yield from range(min(stays))
        for j in order:
            if _is_apart(self.held[self.places[j]].target):
                yield from waiting
                waiting = []
            yield j
            end = next((n for n in range(j + 1, len(self.new)) if n in stays), j + 1)
            if end > j + 1 and is_apart[j + 1] and is_apart[end]:
                waiting += range(j + 1, end)
            else:
                yield from range(j + 1, end)

    def _with_additions_placed(self, entries: Iterable[Entry]) -> list[Entry]:
        """An addition waits for a place like its old one, so it splits no table and enters no code.

        An entry that the source has lost leaves only what was a person's.
        """
        found, waiting, previous = list[Entry](), list[Entry](), None
        for entry in entries:
            if place := self.additions.get(entry):
                # A line that a person added to some code goes when that code goes.
                is_in_code = place.tightness and not place.has_prose
                if is_in_code and {place.before, place.after} <= self.lost:
                    found.append(entry.successor())
                else:
                    waiting.append(entry)
            elif entry in self.lost:
                found.append(entry.successor())
                keep_frame(found[-1], entry)
            else:
                if entry.target and waiting and self._fits(waiting[0], previous, entry):
                    found += waiting
                    waiting = []
                found.append(entry)
                previous = entry if entry.target else previous
        return [entry for entry in found if entry.source or entry.target or entry.was]

    def _fits(self, addition: Entry, before: Entry | None, after: Entry) -> bool:
        place = self.additions[addition]
        if self.was.get(after) is place.after or after.key == END:
            return True
        is_by_prose = after.key or (before and before.key)
        is_alike = is_by_prose or (place.tightness and not place.has_prose)
        return bool(is_alike) and _tightness(before, after.source) <= place.tightness

    def _space(self, entries: list[Entry]) -> None:
        """Give each its blank lines: the page's own, unless what they part has changed."""
        followed = dict(zip(self.shown, [None, *self.shown], strict=False))
        shown = [entry for entry in entries if entry.target]
        gaps = []
        for previous, entry in zip([None, *shown], shown, strict=False):
            old, own = self.was.get(entry, entry), _gap(entry.source)
            is_in_place = old in followed and followed[old] is (
                previous and self.was.get(previous, previous)
            )
            if is_in_place and own == _gap(old.source):
                gaps.append(_gap(old.target))
            elif place := self.additions.get(entry):
                # A block stays apart, and an item takes the place of a first item that is gone.
                anchor = place.before if place.before in self.lost else None
                least = (
                    _gap(anchor.target if anchor else None)
                    if place.tightness
                    else _gap(place.after.target)
                )
                gaps.append(_gap(old.target) or least if previous else "")
            elif previous and (place := self.additions.get(previous)) and entry.key != END:
                apart = _gap(place.after.target) or _gap(previous.target)
                gaps.append(own or ("" if place.tightness else apart))
            else:
                gaps.append(own)
        for entry, gap in zip(shown, gaps, strict=True):
            entry.target = entry.target and entry.target._replace(gap=gap)


def _is_apart(piece: Piece | None) -> bool:
    """Whether a blank line is before it, or it is the page's end."""
    return bool(piece and (piece.gap or not piece.body))


def _gap(piece: Piece | None) -> str:
    return piece.gap if piece else ""


def _tightness(previous: Entry | None, piece: Piece | None) -> int:
    """2 inside a line, 1 between two lines, and 0 at a blank line or at either end of the page."""
    if not (previous and previous.target and piece and piece.body):
        return 0
    return int(not piece.gap) if previous.target.after.endswith("\n") else 2


def framed(new: Entry, old: Entry, made: Piece) -> Piece:
    """`made`, in a frame that has both the source's changes and a person's. Of two, the source's wins."""
    assert new.source and old.source and old.target
    frame = {}
    for side in ("before", "after"):
        versions = [getattr(each, side) for each in (old.source, new.source, old.target, made)]
        lines = [text.split("\n") for text in versions]
        rows = zip(*lines, strict=True) if len(set(map(len, lines))) == 1 else [versions]
        chosen = []
        for base, source, theirs, ours in rows:
            chosen.append(theirs if source == base else ours)
            if source != base and _TRIVIA.sub("", theirs) not in (
                _TRIVIA.sub("", base),
                _TRIVIA.sub("", ours),
            ):
                keep_frame(new, old)
        frame[side] = "\n".join(chosen)
    return made._replace(**frame)


def keep_frame(new: Entry, old: Entry) -> None:
    """If a person had changed the frame of `old`, such as a cue's timing, then `new` keeps that."""
    if old.source and old.target:
        frames = [_TRIVIA.sub("", piece.before + piece.after) for piece in (old.source, old.target)]
        if frames[0] != frames[1]:
            new.keep(Earlier(Piece(old.source.text.strip()), Piece(old.target.text.strip())))


def mend_rows(entries: list[Entry], rewritten: set[Entry]) -> None:
    """A cell with no prose lies in its neighbours' frames, which must give it up when it is `rewritten`."""
    shown = [entry for entry in entries if entry.target and entry.source]
    for left, right in pairwise(shown):
        for entry, other, side in ((left, right, "after"), (right, left, "before")):
            assert entry.source and entry.target and left.source
            if other in rewritten and not left.source.after.endswith("\n"):
                keep_frame(entry, entry)
                entry.target = entry.target._replace(**{side: getattr(entry.source, side)})
