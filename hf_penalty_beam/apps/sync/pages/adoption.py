"""Adopt a translated page that is not in the lock: match its blocks with the source's by structure."""

import math
import re
from collections import defaultdict
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from ..entries import Author, LockEntry, with_insertions
from ..matching import Matches, align, match_changed, match_equal, unmatched_runs, word_similarity
from .edits import EntriesWithParts
from .parts import PAGE_END, PagePart

# Tokens that survive translation: numbers, identifiers, and the words of URLs and inline code.
_LITERAL = re.compile(r"\d+|[A-Za-z]+(?:[A-Z_]|[./][a-z])\w*", re.ASCII)
# Scores are log odds that one block translates another. Shared literals count for more than length.
_SAME_KIND_SCORE = 6.0
_SCORE_PER_LITERAL = 1.5
_MAX_LENGTH_PENALTY = 2.5
_MIN_MARGIN = 2.0  # Over the next best alignment, unless the blocks match one to one.


class _BlockFeatures(NamedTuple):
    part_index: int
    kind: str
    length: int
    literals: set[str]


def adopt_page(source: list[PagePart], target: list[PagePart]) -> EntriesWithParts | None:
    """Make entries for the translated page. None if it is not clear which block translates which."""
    matches = _match_blocks(source, target)
    if matches is None:
        return None
    matches[len(target) - 1] = len(source) - 1
    for olds, news in list(unmatched_runs(matches, len(source), len(target))):
        if any(source[i].kind for i in olds) and any(target[j].kind for j in news):
            return None  # Either one block translates the other, or one is missing and one added.
        matches |= _match_lines(source, target, olds, news)
    parts: dict[LockEntry, PagePart] = {}
    for j, part in enumerate(target):
        entry = LockEntry(part.kind, None, part.text, "person", source_index=matches.get(j))
        if j in matches:
            original = source[matches[j]]
            entry.key, entry.source = original.kind, original.text
            entry.context_digest = original.context_digest
            if original.kind in ("", PAGE_END) and original.text.body == part.text.body:
                entry.author = "source"
        parts[entry] = part
    by_source_index = {entry.source_index: entry for entry in parts}
    insertions, last = defaultdict[LockEntry | None, list[LockEntry]](list), None
    for is_matched, group in groupby(range(len(source)), by_source_index.__contains__):
        run = list(group)
        if is_matched:
            last = by_source_index[run[-1]]
        else:  # A run with prose is missing. A run of other lines was deleted by a person.
            author: Author = "source" if any(source[i].kind for i in run) else "person"
            insertions[last] += [
                LockEntry(source[i].kind, source[i].text, None, author, source_index=i) for i in run
            ]
    return [(entry, parts.get(entry)) for entry in with_insertions(parts, insertions)]


def _match_blocks(source: list[PagePart], target: list[PagePart]) -> Matches | None:
    old, new = _block_features(source), _block_features(target)
    log_ratio = 0.0
    if old and new:
        log_ratio = math.log(fmean(b.length for b in new) / fmean(b.length for b in old))

    def score(i: int, j: int) -> float:
        first, second = old[i], new[j]
        if first.kind != second.kind:
            return 0
        deviation = math.log(second.length / first.length) - log_ratio
        length_penalty = min(deviation**2 / (0.15 + 12 / first.length), _MAX_LENGTH_PENALTY)
        shared, unshared = first.literals & second.literals, first.literals ^ second.literals
        literals = min(len(shared), 3) - min(len(unshared), 2) / 2
        return _SAME_KIND_SCORE - length_penalty + _SCORE_PER_LITERAL * literals

    matches, margin = align(range(len(old)), range(len(new)), score)
    is_one_to_one = len(matches) == len(old) == len(new)
    if not is_one_to_one and (margin < _MIN_MARGIN or 2 * len(matches) < max(len(old), len(new))):
        return None
    return {new[j].part_index: old[i].part_index for j, i in matches.items()}


def _block_features(parts: list[PagePart]) -> list[_BlockFeatures]:
    """A line beside a block, such as the first line of some code, counts as one of its literals."""
    features = []
    for index, (text, kind, block, _) in enumerate(parts):
        if block:
            literals = set(_LITERAL.findall(f"{text.prefix} {text.message_text}"))
            literals |= {block.message.text[start:end] for start, end, _ in block.message.codes}
            for step in (-1, 1):
                if not (neighbour := parts[index + step]).kind:
                    literals.add(f"{step} {neighbour.text.body.strip()}")
            length = len(text.message_text) + 1
            features.append(_BlockFeatures(index, kind.rstrip("123456"), length, literals))
    return features


def _match_lines(
    source: list[PagePart], target: list[PagePart], olds: list[int], news: list[int]
) -> Matches:
    """Match the lines with no prose between two matched blocks. A person may have changed some."""
    olds, news = [i for i in olds if not source[i].kind], [j for j in news if not target[j].kind]
    old, new = [source[i].text.body for i in olds], [target[j].text.body for j in news]
    matches = match_equal(old, new, may_move_alone=lambda _: False)
    matches |= match_changed(
        matches, len(old), len(new), lambda i, j: 0.1 + word_similarity(old[i], new[j]), math.inf
    )
    return {news[j]: olds[i] for j, i in matches.items()}
