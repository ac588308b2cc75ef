"""Lay out an updated page: apply the source's changes, and keep people's order, additions and frames."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from ..entries import FramedText, LockEntry, without_empty
from ..matching import Matches, unmoved_indices
from .frames import record_edited_frame
from .parts import PAGE_END


class _AdditionSite(NamedTuple):
    """Where a run of parts that a person added stood in the old page."""

    tightness: int  # See `_tightness`. The higher of its two ends.
    has_prose: bool
    before: LockEntry | None
    after: LockEntry


class PageLayout:
    """Orders a page's new entries, and sets the blank lines between them.

    `old` has the translated page's entries, and `new` has one for each part of the source. Entries keep
    the translated page's order. One that the source has added or moved goes after the entry that it
    follows in the source. A person's addition stays after the entry that it followed.
    """

    def __init__(self, old: list[LockEntry], new: list[LockEntry], matches: Matches) -> None:
        self.old, self.new, self.matches = old, new, matches
        self.old_version = {new[j]: old[i] for j, i in matches.items()}
        self.removed = {entry for entry in old if entry.source} - set(self.old_version.values())
        self.in_old_page = [entry for entry in old if entry.target]
        self.additions = dict(self._find_additions())

    def _find_additions(self) -> Iterator[tuple[LockEntry, _AdditionSite]]:
        at = 0
        for is_added, group in groupby(self.in_old_page, lambda entry: not entry.source):
            run = list(group)
            before, at = self.in_old_page[at - 1] if at else None, at + len(run)
            if is_added:
                after = self.in_old_page[at]
                tight = max(_tightness(before, run[0].target), _tightness(run[-1], after.target))
                site = _AdditionSite(tight, any(each.key for each in run), before, after)
                yield from ((entry, site) for entry in run)

    def arrange(self) -> list[LockEntry]:
        entries = self._place_additions(self._in_page_order())
        self._set_blank_lines(entries)
        return entries

    def _in_page_order(self) -> Iterator[LockEntry]:
        """The new entries, each followed by the unmatched old entries that followed its old version."""
        old, new = self.old, self.new
        # A block that was missing has no position in the page yet.
        positioned = {j: i for j, i in self.matches.items() if old[i].target or not new[j].target}
        unmoved = unmoved_indices({j: old[i].source_index or 0 for j, i in positioned.items()})
        new_index = {i: j for j, i in self.matches.items()}
        followers: dict[int, list[LockEntry]] = defaultdict(list)
        order, last = [], -1
        for i, entry in enumerate(old):
            if i not in new_index:
                followers[last].append(entry)
            elif new_index[i] in positioned:
                last = new_index[i]
                if last in unmoved:
                    order.append(last)
        yield from followers[-1]
        for j in self._insert_new_and_moved(order):
            yield from (new[j], *followers[j])

    def _insert_new_and_moved(self, order: list[int]) -> Iterator[int]:
        """Add the other indices to the unmoved ones. A paragraph waits for the end of a reordered list."""
        unmoved, deferred = set(order), list[int]()
        is_separated = [_is_separated(entry.source) for entry in self.new]
        yield from range(min(unmoved))
        for j, following in zip(order, [*order[1:], None], strict=True):
            if _is_separated(self.old[self.matches[j]].target):
                yield from deferred
                deferred = []
            yield j
            end = next((n for n in range(j + 1, len(self.new)) if n in unmoved), j + 1)
            if j + 1 < end != following and is_separated[j + 1] and is_separated[end]:
                deferred += range(j + 1, end)
            else:
                yield from range(j + 1, end)

    def _place_additions(self, entries: Iterable[LockEntry]) -> list[LockEntry]:
        """Defer each addition to a site like its old one, so that it splits no table and enters no code.

        Of an entry that the source has removed, only people's previous texts remain.
        """
        placed, deferred, previous = list[LockEntry](), list[LockEntry](), None
        for entry in entries:
            if site := self.additions.get(entry):
                # A line that a person added to some code is removed with that code.
                is_in_code = site.tightness and not site.has_prose
                if is_in_code and {site.before, site.after} <= self.removed:
                    placed.append(entry.replacement())
                else:
                    deferred.append(entry)
            elif deferred and not entry.source:  # History stays put, so that locks merge.
                deferred.append(entry)
            elif entry in self.removed:
                placed.append(entry.replacement())
                record_edited_frame(placed[-1], entry)
            else:
                if entry.target and deferred and self._fits_at(deferred[0], previous, entry):
                    placed += deferred
                    deferred = []
                placed.append(entry)
                previous = entry if entry.target else previous
        return without_empty(placed)

    def _fits_at(self, addition: LockEntry, before: LockEntry | None, after: LockEntry) -> bool:
        site = self.additions[addition]
        if self.old_version.get(after) is site.after or after.key == PAGE_END:
            return True
        is_beside_prose = after.key or (before and before.key)
        is_similar_site = is_beside_prose or (site.tightness and not site.has_prose)
        return bool(is_similar_site) and _tightness(before, after.source) <= site.tightness

    def _set_blank_lines(self, entries: list[LockEntry]) -> None:
        """Keep the page's own blank lines, unless the source changed them or the entry above is another."""
        old_above = dict(zip(self.in_old_page, [None, *self.in_old_page], strict=False))
        in_page = [entry for entry in entries if entry.target]
        chosen = []
        for above, entry in zip([None, *in_page], in_page, strict=False):
            old, in_source = self.old_version.get(entry, entry), _blank_lines(entry.source)
            expected_above = self.old_version.get(above, above) if above else None
            is_in_place = old in old_above and old_above[old] is expected_above
            if is_in_place and in_source == _blank_lines(old.source):
                chosen.append(_blank_lines(old.target))
            elif site := self.additions.get(entry):
                # An added paragraph stays separated. An added item may become the first of its list.
                removed_above = site.before if site.before in self.removed else None
                spaced_like = removed_above if site.tightness else site.after
                fallback = _blank_lines(spaced_like.target if spaced_like else None)
                chosen.append((_blank_lines(old.target) or fallback) if above else "")
            elif above and (site := self.additions.get(above)) and entry.key != PAGE_END:
                separator = _blank_lines(site.after.target) or _blank_lines(above.target)
                chosen.append(in_source or ("" if site.tightness else separator))
            else:
                chosen.append(in_source)
        for entry, blank_lines in zip(in_page, chosen, strict=True):
            assert entry.target
            entry.target = entry.target._replace(blank_lines=blank_lines)


def _is_separated(text: FramedText | None) -> bool:
    """Whether the text follows a blank line, or is the page's end."""
    return bool(text and (text.blank_lines or not text.body))


def _blank_lines(text: FramedText | None) -> str:
    return text.blank_lines if text else ""


def _tightness(previous: LockEntry | None, text: FramedText | None) -> int:
    """How closely `text` follows: 2 on the same line, 1 on the next, 0 after a blank or at a page's edge."""
    if not (previous and previous.target and text and text.body):
        return 0
    if not previous.target.suffix.endswith("\n"):
        return 2
    return 0 if text.blank_lines else 1
