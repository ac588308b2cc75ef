"""A page as the list of its entries: their texts, order and lines."""

from itertools import groupby

from ..entries import FramedText, LockEntry
from .parts import PagePart, in_source_order, join_parts


def with_whole_code(entries: list[LockEntry]) -> list[LockEntry]:
    """Copy the source's lines that are left out of a run of code which the page has in part."""
    for is_code, group in groupby((e for e in entries if e.source), lambda entry: not entry.key):
        run = list(group)
        for entry in run if is_code and any(each.target for each in run) else ():
            if not entry.target:
                entry.take_state_of(LockEntry())
                entry.target = entry.source
    return entries


def parts_of(entries: list[LockEntry], parts: list[PagePart]) -> dict[LockEntry, PagePart]:
    """Each entry that is in the translated page, with the parts of that page which it has."""
    remaining, found = iter(parts), {}
    for entry in entries:
        own, length = [], len(entry.target.full_text) if entry.target else 0
        while length > 0 and (part := next(remaining, None)):
            own.append(part)
            length -= len(part.text.full_text)
        if own:
            found[entry] = join_parts(own)
    return found


def join_targets(entries: list[LockEntry]) -> str:
    return "".join(entry.target.full_text for entry in entries if entry.target)


def restore_source_indices(entries: list[LockEntry]) -> None:
    """Fill in the indices that `_compact_for_lock` left out."""
    index = -1
    for entry in entries:
        if entry.source:
            index = index + 1 if entry.source_index is None else entry.source_index
            entry.source_index = index


def with_line_numbers(entries: list[LockEntry]) -> list[LockEntry]:
    """An entry that is left out gets its line in the source."""
    line = 1
    has_left_out = any(entry.source and not entry.target for entry in entries)
    for entry in in_source_order(entries) if has_left_out else ():
        assert entry.source
        entry.line = line + lines_before_body(entry.source)
        line += entry.source.full_text.count("\n")
    line = 1
    for entry in entries:
        if text := entry.target:
            entry.line = line + lines_before_body(text)
            line += text.full_text.count("\n")
        elif not entry.source:
            entry.line = line
    return entries


def lines_before_body(text: FramedText) -> int:
    return text.blank_lines.count("\n") + text.prefix.count("\n")


def join_sources(entries: list[LockEntry]) -> str:
    """The source page that the entries were made from."""
    return "".join(entry.source.full_text for entry in in_source_order(entries) if entry.source)
