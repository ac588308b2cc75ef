"""Compare two versions of a page, and find what people changed in a translation since the last sync."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import groupby

from ..entries import FramedText, LockEntry, with_insertions
from ..matching import Matches, match_changed, match_equal, unmoved_indices, word_similarity
from .parts import PagePart

# Entries in the translated page's order, each with its part of that page if it has one.
EntriesWithParts = list[tuple[LockEntry, PagePart | None]]

# For a part that both moved and changed: the same kind, and about half of the same words.
_MIN_MOVED_SCORE = 2.3


def match_parts(
    old: Sequence[PagePart],
    new: Sequence[PagePart],
    old_keys: Sequence[Hashable],
    new_keys: Sequence[Hashable],
) -> tuple[Matches, Matches]:
    """The unchanged parts, whose keys are equal, and the pairs of a part and its changed version."""
    same = match_equal(old_keys, new_keys, may_move_alone=lambda j: bool(new[j].kind))
    # A line such as a code fence has not moved from elsewhere unless a neighbour moved with it.
    for j in same.keys() - unmoved_indices(same):
        if not new[j].kind and all(same.get(j + step) != same[j] + step for step in (-1, 1)):
            del same[j]
    _shift_insertions_up(same, new, new_keys)

    def score(i: int, j: int) -> float:
        first, second = old[i], new[j]
        if second.kind and not first.kind:
            return 0
        if first.kind and not second.kind:
            return 0.1 if _line_as_block(second.text, first.text) else 0
        shorter, longer = sorted((len(first.text.body), len(second.text.body)))
        words = word_similarity(first.text.body, second.text.body)
        kind_score = 1 if first.kind and first.kind == second.kind else 0.1
        return 2 * words + 0.3 * shorter / max(longer, 1) + kind_score

    return same, match_changed(same, len(old), len(new), score, _MIN_MOVED_SCORE)


def _shift_insertions_up(
    same: Matches, parts: Sequence[PagePart], keys: Sequence[Hashable]
) -> None:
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


def entries_after_edits(locked: list[LockEntry], parts: list[PagePart]) -> EntriesWithParts:
    """Update the lock's entries to agree with `parts`, the translated page as it is now."""
    translated = [entry for entry in locked if entry.target]
    old = [PagePart(entry.target, entry.key) for entry in translated if entry.target]
    old_keys, new_keys = ([part.text.unwrapped for part in side] for side in (old, parts))
    same, changed = match_parts(old, parts, old_keys, new_keys)
    matches = _keep_duplicates_in_order(same | changed, translated)
    current: dict[LockEntry, PagePart] = {}
    updated: dict[LockEntry, LockEntry] = {}  # From a locked entry to its current version.
    for j, part in enumerate(parts):
        if (i := matches.get(j)) is None:
            entry = LockEntry(part.kind, None, part.text, "person")
        else:
            text, before = part.text, translated[i]
            if old[i].kind and not part.kind:
                text = _line_as_block(text, old[i].text) or text
            is_edited = old_keys[i] != new_keys[j]
            entry = before.edited_by_person(text) if is_edited else replace(before, target=text)
            updated[before] = entry
        current[entry] = part
    insertions, last = defaultdict[LockEntry | None, list[LockEntry]](list), None
    for is_in_page, group in groupby(locked, updated.__contains__):
        run = list(group)
        if is_in_page:
            last = updated[run[-1]]
        else:
            insertions[last] += _entries_after_deletion(run, last, is_page_empty=len(parts) == 1)
    return [(entry, current.get(entry)) for entry in with_insertions(current, insertions)]


def _keep_duplicates_in_order(matches: Matches, entries: list[LockEntry]) -> Matches:
    """Rematch blocks that have the same source, so that their translations never swap places."""
    duplicates, matches = defaultdict(list), dict(matches)
    for j, i in sorted(matches.items()):
        if entries[i].key and (source := entries[i].source):
            duplicates[entries[i].key, source.unwrapped].append(j)
    for news in duplicates.values():
        matches.update(zip(news, sorted(matches[j] for j in news), strict=True))
    return matches


def _entries_after_deletion(
    run: list[LockEntry], previous: LockEntry | None, is_page_empty: bool
) -> list[LockEntry]:
    """The entries that replace a run that is no longer in the page.

    A deleted block counts as missing, so it is translated again, and lines deleted with it come back.
    Lines deleted alone stay deleted, as does a cell of a row that is still there: their author is `person`.
    """
    texts = [entry.target for entry in run if entry.target]
    starts_mid_line = previous and previous.target and not previous.target.suffix.endswith("\n")
    is_one_line = not any("\n" in text.full_text for text in texts[:-1])
    is_cell = texts and is_one_line and (starts_mid_line or not texts[-1].suffix.endswith("\n"))
    is_missing = not is_cell and any(each.key and each.source and each.target for each in run)
    remaining = []
    for entry in run:
        if entry.source or is_page_empty:
            new = entry.replacement(allow_reuse=is_page_empty)
        else:  # A person deleted their own addition.
            new = replace(entry, target=None)
        new.source, new.source_index = entry.source, entry.source_index
        new.author = "source" if is_missing or not new.source else "person"
        if not new.is_empty:
            remaining.append(new)
    return remaining
