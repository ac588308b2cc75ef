"""Put each pair of tags around the words that translate its content."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from ..marks import Mark, PlacedMark
from ..masking import PLACEHOLDER_NAME
from .projection import ALPHANUMERIC, AlignedWords

_MIN_INSIDE_SHARE = 0.45  # The share of a word that must come from inside a pair.
# Bonuses, in words: for a placeholder on the right side of a tag, and for an exact copy.
_PLACEHOLDER_BONUS, _COPY_BONUS = 20.0, 1000.0


@dataclass
class _Element:
    """A pair of tags. If one tag is in another segment, the pair reaches this segment's edge."""

    opening: Mark | None
    closing: Mark | None
    start: int
    end: int
    children: list["_Element"] = field(default_factory=list)
    min_words: int = 1  # The fewest words with which no nested pair is empty.


def _tree(marks: Sequence[PlacedMark], size: int) -> _Element:
    opened = [_Element(None, None, 0, size)]

    def close(element: _Element) -> None:
        element.min_words = max(1, sum(child.min_words for child in element.children))
        opened[-1].children.append(element)

    for mark, at, *_ in marks:
        if mark.role == "open":
            opened.append(_Element(mark, None, at, size))
        elif mark.role == "close" and len(opened) > 1:
            opened[-1].closing, opened[-1].end = mark, at
            close(opened.pop())
        elif mark.role == "close":
            earlier, opened[0].children = opened[0].children, []
            close(_Element(None, mark, 0, at, earlier))
    while len(opened) > 1:
        close(opened.pop())
    return opened[0]


def innermost(marks: Sequence[PlacedMark]) -> list[tuple[int, int]]:
    """The source ranges inside the pairs that contain no other pair."""
    tags = [one for one in marks if one.mark.role in ("open", "close")]
    return [(a.end, b.start) for a, b in pairwise(tags) if a.mark.partner == b.mark.start]


def place_pairs(
    words: AlignedWords, marks: Sequence[PlacedMark]
) -> tuple[list[tuple[int, Mark]], bool]:
    """Each tag with its offset in the translation, in order, and whether any offset is a guess."""
    root = _tree(marks, len(words.source))
    if not root.children:
        return [], False
    tags, guessed = list[tuple[int, Mark]](), False
    if words.is_word.sum() < sum(child.min_words for child in root.children):
        words, guessed = replace(words, by_character=True), True
    spans = words.spans
    # A stack of elements with their word ranges, and of closing tags that wait for their contents.
    pending: list[tuple[_Element, int, int] | tuple[int, Mark]] = [(root, 0, len(spans))]
    while pending:
        item = pending.pop()
        if len(item) == 2:
            tags.append(item)
            continue
        element, first, last = item
        start = spans[first][0] if first < len(spans) else len(words.text)
        end = spans[last - 1][1] if first < last else start
        start = max(start, tags[-1][0]) if tags else start
        if element.opening:
            tags.append((start, element.opening))
        if element.closing:
            pending.append((max(start, end), element.closing))
        ranges, unsure = _assign_ranges(words, element, first, last)
        guessed |= unsure
        pending += sorted(ranges, key=lambda one: (one[1:], one[0].start), reverse=True)
    ceiling = len(words.text)
    for place in reversed(range(len(tags))):  # An empty pair may not lie past its parent's end.
        ceiling = min(ceiling, tags[place][0])
        tags[place] = ceiling, tags[place][1]
    return tags, guessed


def _assign_ranges(
    words: AlignedWords, parent: _Element, first: int, last: int
) -> tuple[list[tuple[_Element, int, int]], bool]:
    """Give each child a range of the parent's words, best score first. Also says if one is a guess."""
    children = parent.children
    if not children or [(one.start, one.end) for one in children] == [(parent.start, parent.end)]:
        return [(child, first, last) for child in children], False
    is_word = words.is_word[first:last]
    scores = [_scores(words, child, first, last) for child in children] if first < last else []
    free = np.ones(last - first, bool)
    spare = is_word.sum() - sum(one.min_words for one in children)
    sizes, ranges, guessed = _range_sums(is_word), [], False

    def priority(place: int) -> tuple[bool, float]:
        return bool(children[place].opening and children[place].closing), -scores[place].max()

    for place in sorted(range(len(scores)), key=priority):
        child = children[place]
        fits = (sizes >= child.min_words) & (sizes <= child.min_words + spare)
        score = np.where(fits & (_range_sums(~free) == 0), scores[place], -np.inf)
        left, right = map(int, np.unravel_index(score.argmax(), score.shape))
        if score[left, right] == -np.inf:
            break
        sides = _placeholder_sides(words, child)
        guessed |= sides[first + left : first + right].sum() < (sides > 0).sum()
        guessed |= words.alignment is None and score[left, right] < _COPY_BONUS
        free[left:right], spare = False, spare - (sizes[left, right] - child.min_words)
        ranges.append((child, first + left, first + right))
    if len(ranges) == len(children):
        return ranges, bool(guessed)
    cuts = [first + -(-(last - first) * n // len(children)) for n in range(len(children) + 1)]
    return list(zip(children, cuts, cuts[1:], strict=False)), True


def _range_sums(values: np.ndarray) -> np.ndarray:
    """(start, end): the sum of `values[start:end]`."""
    sums = np.concatenate([[0], np.cumsum(values)])
    return np.asarray(sums[None, :] - sums[:, None])


def _placeholder_sides(words: AlignedWords, element: _Element) -> np.ndarray:
    """For each word: 1 if it is a placeholder from inside the element, -1 if from outside, else 0."""
    sides = {
        name[0]: 1 if element.start <= name.start() < element.end else -1
        for name in PLACEHOLDER_NAME.finditer(words.source)
    }
    return np.array([sides.get(words.text[start:end], 0) for start, end in words.spans], int)


def _scores(words: AlignedWords, element: _Element, first: int, last: int) -> np.ndarray:
    """(first word, word after the last): how well each range of words would suit an element."""
    spans, content = words.spans[first:last], words.source[element.start : element.end].strip()
    gains = words.shares(element.start, element.end)[first:last] - _MIN_INSIDE_SHARE
    gains += _PLACEHOLDER_BONUS * _placeholder_sides(words, element)[first:last]
    scores = _range_sums(gains)
    # A pair begins or ends with punctuation only if it did in the source.
    is_punctuation = ~words.is_word[first:last]
    scores[:-1][is_punctuation] += 0.5 if not ALPHANUMERIC.match(content[:1]) else -10
    scores[:, 1:][:, is_punctuation] += 0.5 if not ALPHANUMERIC.match(content[-1:]) else -10
    starts = {start: place for place, (start, _) in enumerate(spans)}
    ends = {end: place + 1 for place, (_, end) in enumerate(spans)}
    for start, place in starts.items():
        if words.text.startswith(content, start) and start + len(content) in ends:
            scores[place, ends[start + len(content)]] += 2 * _COPY_BONUS
    if not element.opening:
        scores[1:] = -np.inf
    if not element.closing:
        scores[:, :-1] = -np.inf
    return scores
