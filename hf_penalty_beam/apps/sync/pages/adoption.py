"""Find which of people's blocks translate which blocks of the source, where the lock does not say.

On the first run that is the whole page. Later it is what people added to both pages at once.
Here `i` is an index in the translated page, and `j` one in the source.
"""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from statistics import fmean, median
from typing import NamedTuple

from ..entries import Insertions, LockEntry
from ..matching import (
    Group,
    Matches,
    align,
    match_changed,
    match_equal,
    unmatched_runs,
    widen,
    word_similarity,
)
from .parts import PagePart, are_alike, as_line, can_join, in_source_order, join_entries, join_parts

# Tokens that survive translation: numbers, inline code, identifiers, and the words of URLs.
_LITERAL = re.compile(r"\d+|`[^`]+`|[A-Za-z]+(?:[A-Z_]|[./][a-z])\w*", re.ASCII)
_SENTENCE_END = re.compile(r"[.!?:](?!\S)|[。！？：।؟]")
# As in `N.d.T. : …`, `译者注：…` or `(Translator's note …)`.
_NOTE_OPENING = re.compile(r"[*_]*(?:[(（【]|[^:：,，。`<\[]{1,30}(?::[*_]*\s|：)\W*\w)")
# Scores are log odds that one block translates another. Shared literals count for more than length.
_SAME_KIND_SCORE = 6.0
_SCORE_PER_LITERAL = 1.5
_MAX_LENGTH_PENALTY = 2.5
_SENTENCE_PENALTY = 0.8  # For each sentence more or less, and twice for a missing closing sign.
_MIN_JOIN_GAIN = 0.5
_MIN_MARGIN = 1.0  # Over the pairs that shifting a gap would give. With less, they are in doubt.
# After the first run, a block may be a translator's own note. One from an earlier sync most likely is.
_MIN_NEW_BLOCK_SCORE, _MIN_OLD_BLOCK_SCORE = 4.5, 7.0


class UnmatchedPageError(Exception):
    """Too few of a page's blocks can be matched with its source's."""


class _Features(NamedTuple):
    length: int
    literals: frozenset[str]
    sentences: int
    is_closed: bool


class Adoption:
    """`known` maps a source part to the entry that the lock has for it. It is None on the first run."""

    def __init__(
        self, entries: list[LockEntry], source: list[PagePart], known: dict[int, LockEntry] | None
    ) -> None:
        self.entries, self.source, self.is_first = entries, source, known is None
        self.page = [entry for entry in entries if entry.target]
        self.parts = [PagePart(entry.target, entry.key) for entry in self.page if entry.target]
        self.known = {len(source) - 1: self.page[-1]} if known is None else known
        indices = {entry: i for i, entry in enumerate(self.page)}
        self.matches = {j: indices[entry] for j, entry in self.known.items() if entry.target}
        self.log_ratio = self._log_ratio(self.matches)

    def adopt(self) -> list[LockEntry] | None:
        """The entries with sources given to them. None if nothing new was found."""
        pairs = self._pair_blocks()
        self.log_ratio = self._log_ratio(self.matches | pairs)
        taken = self.matches | pairs
        free = (
            {i for i, entry in enumerate(self.page) if entry.is_edited and not entry.source},
            {j for j in range(len(self.source)) if self.is_first or j in self.known},
        )
        free = free[0] - set(taken.values()), free[1] - taken.keys()
        heads = pairs | {j: i for j, i in self.matches.items() if self._may_widen(i, j)}
        groups = widen(heads, free, self._widened_score, _MIN_JOIN_GAIN)
        groups = [(a, b) for a, b in groups if b[0] in pairs or len(a) + len(b) > 2]
        doubtful = set(self._doubtful(groups, free))
        if not self.is_first:
            doubtful |= {group for group in groups if self._may_be_note(*group)}
        sizes = (sum(bool(part.kind) for part in page[:-1]) for page in (self.parts, self.source))
        if self.is_first and 2 * sum(len(a) for a, _ in set(groups) - doubtful) < min(sizes):
            raise UnmatchedPageError
        groups += self._pair_lines(groups)
        return self._with_sources(groups, doubtful)

    def _log_ratio(self, pairs: Matches) -> float:
        """How much longer the translator's text is, by these pairs or else by all blocks."""
        both = [(self.parts[i], self.source[j]) for j, i in pairs.items() if self.source[j].block]
        if len(both) > 2:
            return median(math.log(_length(ours) / _length(theirs)) for ours, theirs in both)
        blocks = ([part for part in page[:-1] if part.kind] for page in (self.parts, self.source))
        ours, theirs = (fmean(map(_length, each)) if each else 1 for each in blocks)
        return math.log(ours / theirs)

    def _score(self, targets: range, sources: range) -> float:
        if self.parts[targets[0]].identity[0] != self.source[sources[0]].identity[0]:
            return 0
        ours, theirs = _features(self.parts, targets), _features(self.source, sources)
        deviation = math.log(ours.length / theirs.length) - self.log_ratio
        penalty = min(deviation**2 / (0.15 + 12 / theirs.length), _MAX_LENGTH_PENALTY)
        sentences = abs(ours.sentences - theirs.sentences)
        sentences += 2 if ours.is_closed != theirs.is_closed else 0
        shared, unshared = ours.literals & theirs.literals, ours.literals ^ theirs.literals
        literals = min(len(shared), 4) - min(len(unshared), 2) / 2
        penalty += _SENTENCE_PENALTY * min(sentences, 2)
        return _SAME_KIND_SCORE - penalty + _SCORE_PER_LITERAL * literals

    def _is_loose(self, i: int) -> bool:
        return self.page[i].is_edited or not self.page[i].source

    def _pair_blocks(self) -> Matches:
        def score(i: int, j: int) -> float:
            value, entry = self._score(range(i, i + 1), range(j, j + 1)), self.page[i]
            return value if entry.is_edited or value >= _MIN_OLD_BLOCK_SCORE else 0

        pairs: Matches = {}
        for olds, news in unmatched_runs(self.matches, len(self.page), len(self.source)):
            olds = [i for i in olds if self.parts[i].kind and self._is_loose(i)]
            found = align(olds, [j for j in news if self.source[j].kind], score)
            scores = {j: score(i, j) for j, i in found.items()}
            is_likely = self.is_first or sum(scores.values()) >= _MIN_NEW_BLOCK_SCORE * len(found)
            pairs |= {j: found[j] for j in found if is_likely or scores[j] >= _MIN_NEW_BLOCK_SCORE}
        return pairs

    def _may_widen(self, i: int, j: int) -> bool:
        entry, part = self.page[i], self.source[j]
        is_current = entry.source == part.text and not entry.is_stale
        return bool(part.block) and entry.is_persons and (entry.is_edited or is_current)

    def _widened_score(self, targets: range, sources: range) -> float:
        # Splitting a block changes it, so what is added beside an unchanged one is a note.
        is_possible = len(targets) == 1 or all(self.page[i].is_edited for i in targets)
        if is_possible and can_join(self.parts, targets) and can_join(self.source, sources):
            return self._score(targets, sources)
        return -math.inf

    def _may_be_note(self, targets: range, sources: range) -> bool:
        """Whether there is a sign that a person's block is their own note, and no translation.

        It was there before its source; or it lacks all of the source's figures and code; or it has a
        label or brackets, and the source has none.
        """
        ours, theirs = (
            " ".join(parts[n].text.message_text for n in span)
            for parts, span in ((self.parts, targets), (self.source, sources))
        )
        entry, literals = self.page[targets[0]], set(_LITERAL.findall(theirs))
        is_older = not (entry.source or entry.is_edited)
        lacks_literals = literals and literals.isdisjoint(_LITERAL.findall(ours))
        is_labelled = _NOTE_OPENING.match(ours) and not re.search(r"[:：]|^\W*[(\[]", theirs)
        return bool(is_older or lacks_literals or is_labelled)

    def _doubtful(self, groups: list[Group], free: tuple[set[int], set[int]]) -> Iterator[Group]:
        """The groups beside an unmatched block that would fit about as well if they shifted into it."""
        for side, parts in enumerate((self.parts, self.source)):
            by_index = {index: group for group in groups for index in group[side]}
            for start, step in ((n, step) for n in free[side] if parts[n].kind for step in (-1, 1)):
                gap, loss, passed = range(start, start + 1), 0.0, []
                while group := by_index.get((gap[-1] if step > 0 else gap[0]) + step):
                    shifted = (group[0], gap) if side else (gap, group[1])
                    gap, loss = group[side], loss + self._score(*group) - self._score(*shifted)
                    passed.append(group)
                    if loss < _MIN_MARGIN:
                        yield from passed
                    elif loss > _SAME_KIND_SCORE:
                        break

    def _pair_lines(self, groups: list[Group]) -> Iterator[Group]:
        """Match the lines with no prose between two matched blocks. A person may have changed some."""
        matches = self.matches | {b[end]: a[end] for a, b in groups for end in (0, -1)}
        taken = {i for targets, _ in groups for i in targets}
        for olds, news in list(unmatched_runs(matches, len(self.page), len(self.source))):
            loose = (i for i in olds if self._is_loose(i) and i not in taken)
            lines = [(i, line.text) for i in loose if (line := as_line(self.parts[i]))]
            news = [j for j in news if not self.source[j].kind]
            old, new = [text.body for _, text in lines], [self.source[j].text.body for j in news]
            for in_new, in_old in _match_lines(old, new).items():
                (i, text), j = lines[in_old], news[in_new]
                self.page[i].target = text
                yield range(i, i + 1), range(j, j + 1)

    def _with_sources(self, groups: list[Group], doubtful: set[Group]) -> list[LockEntry] | None:
        found: dict[int, LockEntry] = {}
        absorbed = set()
        for targets, sources in groups:
            entry, part = self.page[targets[0]], join_parts(self.source[sources[0] : sources.stop])
            join_entries([self.page[i] for i in targets])
            for old in {self.known[j] for j in sources if j in self.known} - {entry}:
                old.source = None  # It was left out or deleted, and now has a translation.
            entry.source, entry.key, _, entry.context_digest = part
            entry.in_doubt, entry.is_edited, entry.written_for = False, True, None
            if (targets, sources) in doubtful:
                entry.put_in_doubt()
            found[sources[0]] = entry
            absorbed |= set(sources[1:])
        left_out = dict(self._left_out(found.keys() | absorbed))
        if not (found or left_out or self.is_first):
            return None
        for entry in self.page if self.is_first else ():
            entry.in_doubt = entry.in_doubt or not entry.source
        # Each entry that has a new source goes after the entry of the source part before it.
        in_source, in_page, last, last_known = Insertions(), Insertions(), None, None
        for j in sorted((self.known | found | left_out).keys() - absorbed):
            if j in left_out:
                in_page[last].append(left_out[j])
                in_source[last_known].append(left_out[j])
            elif j in found:
                in_source[last_known].append(last := found[j])
            else:
                last = last_known = self.known[j]
        adopted = set(found.values())
        unchanged = [entry for entry in in_source_order(self.entries) if entry not in adopted]
        for index, entry in enumerate(in_source.into(unchanged)):
            entry.source_index = index
        return in_page.into(self.entries)

    def _left_out(self, found: set[int]) -> Iterator[tuple[int, LockEntry]]:
        """Entries for what the page lacks on the first run, and for what the source later adds to that."""
        gaps = {j for j, entry in self.known.items() if entry.in_doubt and not entry.target} - found
        matched = found | self.known.keys()
        for is_new, group in groupby(range(len(self.source)), lambda j: j not in matched):
            run = list(group)
            sides = (run[0] - 1 in gaps) + (run[-1] + 1 in gaps)
            has_prose = any(self.source[j].kind for j in run)
            for j in run if is_new and (self.is_first or sides > has_prose) else ():
                text, kind, *_ = self.source[j]
                yield j, LockEntry(kind, text, None, "draft", in_doubt=True)


def _length(part: PagePart) -> int:
    return len(part.text.message_text) + 1


def _features(parts: list[PagePart], span: range) -> _Features:
    """A line beside a block, such as the first line of some code, counts as one of its literals."""
    beside = (("above", parts[span.start - 1]), ("below", parts[span.stop]))
    codes = (f"{side} {p.text.body.strip()}".replace("`", "~") for side, p in beside if not p.kind)
    lines = " ".join(f"`{code}`" for code in codes)
    text = " ".join(parts[n].text.message_text for n in span)
    return _text_features(text, f"{parts[span.start].text.prefix} {lines}")


@lru_cache(4096)
def _text_features(text: str, surroundings: str) -> _Features:
    ends = [found.end() for found in _SENTENCE_END.finditer(text)]
    is_closed = bool(ends) and not any(map(str.isalnum, text[ends[-1] :]))
    literals = frozenset(_LITERAL.findall(text) + _LITERAL.findall(surroundings))
    return _Features(len(text) + 1, literals, len(ends) + (not is_closed), is_closed)


def _match_lines(old: list[str], new: list[str]) -> Matches:
    def score(i: int, j: int) -> float:
        return 0.1 + word_similarity(old[i], new[j]) if are_alike(old[i], new[j]) else 0

    matches = match_equal(old, new, may_move_alone=lambda _: False)
    return matches | match_changed(matches, len(old), len(new), score, math.inf)
