"""Compare two versions of a page, and find what people changed in a translation since the last sync."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence, Set
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import fmean
from typing import NamedTuple

from ..entries import FramedText, Insertions, LockEntry
from ..matching import (
    Group,
    Matches,
    match_changed,
    match_equal,
    unmoved_indices,
    widen,
    word_similarity,
)
from ..rules import with_found_text
from .frames import addresses_around
from .parts import (
    MAX_JOINED,
    PagePart,
    are_alike,
    as_line,
    can_join,
    join_entries,
    join_parts,
    joined_parts,
)

KeyOfPart = Callable[[PagePart], Hashable]  # Parts with equal keys count as unchanged.

# For a part that both moved and changed: the same kind, and about half of the same words.
_MIN_MOVED_SCORE = 2.3
_MIN_JOIN_GAIN, _MIN_REGROUP_GAIN = 0.05, 0.12  # In the share of words that are the same.


class PageComparison(NamedTuple):
    """The parts of a new version of a page, and the entries that had them."""

    spans: list[range]  # Of the page's own parts, some of which are joined in `parts`.
    parts: list[PagePart]
    entries: dict[int, LockEntry]  # By index in `parts`.
    unmoved: set[int]


def compare_page(
    entries: list[LockEntry],
    text_of: Callable[[LockEntry], FramedText | None],
    page: list[PagePart],
    key_of: KeyOfPart,
    may_join: Callable[[list[LockEntry]], bool],
    restored: Set[str] = frozenset(),  # The digests of texts that are no entry's changed version.
) -> PageComparison:
    """Match a page's parts with the texts of `entries`. Entries whose blocks became one are joined."""
    old = [PagePart(text, entry.key) for entry in entries if (text := text_of(entry))]
    spans = _spans_joined_before(old, page, restored)
    new = joined_parts(page, spans)
    apart = {j for j, part in enumerate(new) if restored and part.text.digest in restored}
    same, changed = _match_parts(old, new, key_of, apart)
    matches = same | changed

    def score(olds: range, news: range) -> float:
        is_allowed = len(olds) + len(news) == 2 or may_join(entries[olds.start : olds.stop])
        if not (is_allowed and can_join(old, olds) and can_join(new, news)):
            return -math.inf
        before = " ".join(old[i].text.body for i in olds)
        return word_similarity(before, " ".join(new[j].text.body for j in news))

    free = {*range(len(old))} - {*matches.values()}, {*range(len(new))} - matches.keys() - apart
    for olds, news in _regrouped(widen(changed, free, score, _MIN_JOIN_GAIN), score, new):
        join_entries(entries[olds.start : olds.stop])
        first, *others = news
        spans[first] = range(spans[first].start, spans[news[-1]].stop)
        for j in others:
            matches.pop(j, None)
            spans[j] = range(0)
        matches[first] = olds[0]
    kept = [j for j, span in enumerate(spans) if span]
    matches = {n: matches[j] for n, j in enumerate(kept) if j in matches}
    spans, found = [spans[j] for j in kept], {j: entries[i] for j, i in matches.items()}
    return PageComparison(spans, joined_parts(page, spans), found, unmoved_indices(matches))


def _regrouped(
    groups: list[Group], score: Callable[[range, range], float], new: list[PagePart]
) -> list[Group]:
    """Join neighbours if words have passed from one to the other."""
    result = groups[:1]
    for group in groups[1:]:
        last = result[-1]
        both = range(last[0].start, group[0].stop), range(last[1].start, group[1].stop)
        is_adjacent = (last[0].stop, last[1].stop) == (group[0].start, group[1].start)
        lengths = [sum(len(new[j].text.body) for j in each[1]) + 1 for each in (last, group)]
        apart = fmean([score(*last), score(*group)], lengths)
        if is_adjacent and score(*both) > max(apart, 0.6) + _MIN_REGROUP_GAIN:
            result[-1] = both
        else:
            result.append(group)
    return result


def doubt_duplicates(old: list[LockEntry], known: dict[int, LockEntry], unmoved: Set[int]) -> None:
    """If copies of a block with different translations move or go, only their neighbours tell them apart."""
    copies, places = defaultdict(list), {entry: j for j, entry in known.items()}
    for n, entry in enumerate(old):
        if entry.key and entry.source and entry.target:
            copies[entry.source.unwrapped].append((n, places.get(entry), entry.target.unwrapped))
    for group in copies.values():
        if all(j in unmoved for _, j, _ in group) or len({text for *_, text in group}) == 1:
            continue
        for n, j in ((n, j) for n, j, _ in group if j is not None):
            has_above = known.get(j - 1) is (old[n - 1] if n else None)
            is_under_heading = n and old[n - 1].key[1:].isdecimal()
            if not (has_above and (is_under_heading or known.get(j + 1) is old[n + 1])):
                old[n].put_in_doubt()


def _joinable_spans(page: list[PagePart], start: int) -> Iterator[tuple[range, FramedText]]:
    for stop in range(start + 2, min(start + MAX_JOINED + 1, len(page))):
        if can_join(page, range(start, stop)):
            yield range(start, stop), join_parts(page[start:stop]).text


def _spans_joined_before(old: list[PagePart], new: list[PagePart], known: Set[str]) -> list[range]:
    """A range for each new part, or for several that together are an old part or a `known` text."""
    joined = Counter(part.text.digest for part in old if "\n" in part.text.body) + Counter(known)
    joined -= Counter(part.text.digest for part in new if joined)
    spans = [range(0)]
    while (start := spans[-1].stop) < len(new):
        spans.append(range(start, start + 1))
        for span, text in _joinable_spans(new, start) if joined else ():
            if joined[text.digest] > 0:
                spans[-1] = span
                joined[text.digest] -= 1
                break
    return spans[1:]


def _match_parts(
    old: list[PagePart], new: list[PagePart], key_of: KeyOfPart, apart: Set[int]
) -> tuple[Matches, Matches]:
    """The unchanged parts, whose keys are equal, and the pairs of a part and its changed version."""
    old_keys, new_keys = [*map(key_of, old)], [*map(key_of, new)]
    same = match_equal(old_keys, new_keys, may_move_alone=lambda j: bool(new[j].kind))
    # A line such as a code fence has not moved from elsewhere unless a neighbour moved with it.
    for j in same.keys() - unmoved_indices(same):
        if not new[j].kind and all(same.get(j + step) != same[j] + step for step in (-1, 1)):
            del same[j]
    _shift_insertions_up(same, new, new_keys)

    def score(i: int, j: int) -> float:
        first, second = old[i], new[j]
        if j in apart:
            return 0
        if second.kind and not first.kind:
            line = as_line(second)
            return 2 * word_similarity(first.text.body, line.text.body) if line else 0
        if first.kind and not second.kind:
            return 0.1 if _line_as_block(second.text, first.text) else 0
        shorter, longer = sorted((len(first.text.body), len(second.text.body)))
        words = word_similarity(first.text.body, second.text.body)
        kind_score = 1 if first.kind and first.kind == second.kind else 0.1
        frame_score = 1 if first.text.prefix == second.text.prefix else 0.9
        return frame_score * (2 * words + 0.3 * shorter / max(longer, 1) + kind_score)

    return same, match_changed(same, len(old), len(new), score, _MIN_MOVED_SCORE)


def _shift_insertions_up(same: Matches, parts: Sequence[PagePart], keys: list[Hashable]) -> None:
    """In `<p> new </p> <p> old </p>`, count the first `<p>` as inserted, and not the second."""
    for is_matched, group in groupby(range(len(parts)), same.__contains__):
        run = list(group)
        before, last = run[0] - 1, run[-1]
        while not is_matched and before in same and keys[before] == keys[last]:
            if not _is_opening_line(parts[before]):
                break
            same[last] = same.pop(before)
            before, last = before - 1, last - 1


def _is_opening_line(part: PagePart) -> bool:
    return not part.kind and bool(part.text.blank_lines or re.match(r"\s*<[^/]", part.text.body))


def _line_as_block(line: FramedText, block: FramedText) -> FramedText | None:
    """Read a line with no prose, such as `- ✓`, as a new body in the block's frame, if it fits."""
    pattern = rf"{re.escape(block.prefix)}(.*\S.*){re.escape(block.suffix)}"
    if not (found := re.fullmatch(pattern, line.body + line.suffix)):
        return None
    return block._replace(body=found[1], blank_lines=line.blank_lines, unescaped_text="")


def entries_after_edits(locked: list[LockEntry], page: list[PagePart]) -> list[LockEntry]:
    """Update the lock's entries to agree with the translated page as it is now."""

    def may_join(entries: list[LockEntry]) -> bool:
        indices = [entry.source_index or 0 for entry in entries]
        is_in_order = all(second == first + 1 for first, second in pairwise(indices))
        return is_in_order and all(entry.source for entry in entries)

    translated = [entry for entry in locked if entry.target]
    known = {text.digest: text for entry in locked for text in entry.earlier_texts}
    restored = _restored_digests(page, known.keys(), translated)
    comparison = compare_page(translated, lambda e: e.target, page, _wording, may_join, restored)
    matches = _with_duplicates_in_order(comparison.entries, translated)
    current: list[LockEntry] = []
    updated: dict[LockEntry, LockEntry] = {}  # From a locked entry to its current version.
    for j, part in enumerate(comparison.parts):
        before = matches.get(j, LockEntry())
        # If a page was restored, a part that is unlike its match is an edit of some older block.
        if before.target and (not restored or are_alike(before.target.body, part.text.body)):
            if before.key and not part.kind:
                part = part._replace(text=_line_as_block(part.text, before.target) or part.text)
            elif not before.key:
                part = as_line(part) or part
            if _wording(part) == _wording(PagePart(before.target)):
                is_new = addresses_around(part.text) != addresses_around(before.target)
                updated[before] = replace(before, target=part.text, has_new_address=is_new)
            else:
                updated[before] = with_found_text(before, part.text, before.earlier_texts)
                if restored:
                    updated[before].put_in_doubt()
            current.append(updated[before])
        elif restored and (earlier := known.get(part.text.digest)):
            # It gets back the source that it had, so the source's changes since are followed again.
            source = part.text._replace(body=earlier.source, unescaped_text="")
            current.append(LockEntry(part.kind, source, part.text, earlier.author, source))
        else:
            current.append(LockEntry(part.kind, None, part.text, "person", is_edited=True))
    insertions, last = Insertions(), None
    for is_in_page, group in groupby(locked, updated.__contains__):
        run = list(group)
        if is_in_page:
            last = updated[run[-1]]
        else:
            insertions[last] += _entries_after_deletion(run, last, len(page) == 1, bool(restored))
    entries = insertions.into(current)
    for index, entry in enumerate(entries if restored else ()):
        entry.source_index = index  # The order of its source is taken to be the page's own.
    return entries


def _wording(part: PagePart) -> str:
    """What a formatter leaves as it is. Its changes are not a person's edits, and approve nothing."""
    return ((as_line(part) or part).text.unwrapped).replace("_", "*")


def _with_duplicates_in_order(
    matches: dict[int, LockEntry], entries: list[LockEntry]
) -> dict[int, LockEntry]:
    """Rematch blocks that have the same source, so that their translations never swap places."""
    duplicates, matches = defaultdict(list), dict(matches)
    indices = {entry: i for i, entry in enumerate(entries)}
    for j, entry in matches.items():
        if entry.key and entry.source:
            duplicates[entry.key, entry.source.unwrapped].append(j)
    for news in duplicates.values():
        in_order = sorted((matches[j] for j in news), key=indices.__getitem__)
        matches.update(zip(news, in_order, strict=True))
    return matches


def _restored_digests(page: list[PagePart], known: Set[str], entries: list[LockEntry]) -> set[str]:
    """The texts that the page had before the last sync, and has again. A cell or a line is no proof."""
    if not known:
        return set()
    current = {entry.target.digest for entry in entries if entry.target}
    joined = [e.target.body for e in entries if e.target and "\n" in e.target.body]
    is_current = [
        p.text.digest in current or any(p.text.body in each for each in joined) for p in page
    ]
    found = {}
    for n, part in enumerate(page):
        for span, text in [(range(n, n + 1), part.text), *_joinable_spans(page, n)]:
            if not all(is_current[span.start : span.stop]) and text.digest in known:
                found[text.digest] = part.kind
    return set(found) if set(found.values()) - {"", "cell"} else set()


def _entries_after_deletion(
    run: list[LockEntry], previous: LockEntry | None, is_page_empty: bool, is_restored: bool
) -> Iterator[LockEntry]:
    """The entries that replace a run that is no longer in the page.

    A deleted block counts as missing, so it is translated again, and lines deleted with it come back.
    Lines deleted alone stay deleted, as does a cell of a row that is still there: their author is `person`.
    If the page is emptied, or an older one is restored, the source is taken as new.
    """
    texts = [entry.target for entry in run if entry.target]
    starts_mid_line = previous and previous.target and not previous.target.suffix.endswith("\n")
    is_one_line = not any("\n" in text.full_text for text in texts[:-1])
    is_cell = texts and is_one_line and (starts_mid_line or not texts[-1].suffix.endswith("\n"))
    has_block = any(each.key and each.source and each.target for each in run)
    is_page_lost = is_page_empty or is_restored
    is_missing = has_block and not is_cell
    for entry in run:
        if not (entry.target or is_page_empty):  # It was left out, or is only history.
            yield entry
        elif entry.source or is_page_lost:
            new = entry.replacement(allow_reuse=is_page_lost)
            new.source = None if is_page_lost else entry.source
            new.source_index = entry.source_index
            new.author = "source" if is_missing or not new.source else "person"
            yield new
        else:  # A person deleted their own addition.
            yield replace(entry, target=None).replacement()
