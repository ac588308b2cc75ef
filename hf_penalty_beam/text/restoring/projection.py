"""Which words of a translation stand for which of its source."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np
import regex

from ...utils.cached import cached_property
from ...utils.languages import UNSPACED
from ..masking import NAME

# What no tag may cut: a word or a number, or one character where a script has no spaces.
_WORD = regex.compile(
    rf"[^\W{UNSPACED}]++(?:(?:['’]|(?<=\d)[.,](?=\d))[^\W{UNSPACED}]++)*+|\S\p{{M}}*+"
)
_PIECE = regex.compile(r"(?P<han>\p{Han}++)|" + _WORD.pattern)
_CHARACTER = regex.compile(r"\S\p{M}*+")
WORDY = regex.compile(r"[\p{L}\p{N}]")

Span = tuple[int, int]


class Alignment(NamedTuple):
    """Cross-attention, with each token's offsets. A token that is no text has an empty range."""

    weights: np.ndarray  # (target tokens, source tokens)
    source: list[Span]
    target: list[Span]


def _chinese_words(text: str) -> list[str]:
    import rjieba  # Its dictionary takes 50 MB, so it waits for Chinese.

    return rjieba.cut(text, False)


def split_words(text: str, pattern: regex.Pattern[str] = _PIECE) -> list[Span]:
    """A placeholder's name is a word of its own, whatever it touches."""
    spans, done = list[Span](), 0
    for start, end in [*(name.span() for name in NAME.finditer(text)), (len(text), len(text))]:
        for match in pattern.finditer(text, done, start):
            at = match.start()
            for word in _chinese_words(match[0]) if match.lastgroup else [match[0]]:
                spans.append((at, at + len(word)))
                at += len(word)
        spans += [(start, end)] * (start < end)
        done = end
    return spans


@dataclass(frozen=True)
class Words:
    """`text` translates `source`. It is `output`, to which `alignment` refers, after small edits."""

    source: str
    text: str
    alignment: Alignment | None
    output: str
    by_character: bool = False  # For a text with fewer words than pairs.

    @cached_property
    def spans(self) -> list[Span]:
        return split_words(self.text, _CHARACTER if self.by_character else _PIECE)

    @cached_property
    def wordy(self) -> np.ndarray:
        """Which of `spans` are no punctuation."""
        return _wordy(self.text, self.spans)

    @cached_property
    def source_spans(self) -> list[Span]:
        return split_words(self.source, _WORD)

    def shares(self, start: int, end: int) -> np.ndarray:
        """For each word, from 0 to 1, how much of it comes from this range of the source."""
        return np.asarray(self._origins @ self._inside(start, end))

    def attention(self, start: int, end: int) -> np.ndarray:
        """For each word, the share of its attention that went to this range."""
        return np.asarray(self._attention @ self._inside(start, end) * self.wordy)

    @cached_property
    def focus(self) -> float:
        """The share that a typical word gives to its own source word. It differs between models."""
        return float(np.median(self._attention.max(1)[self.wordy]))

    @cached_property
    def _attention(self) -> np.ndarray:
        # Some models rest on punctuation at every step, which says nothing of any word.
        resting = np.median(self._weights, 0) * ~_wordy(self.source, self.source_spans)
        return _by_row(np.maximum(self._weights - resting, 0))

    def _inside(self, start: int, end: int) -> np.ndarray:
        return np.array([left < end and start < right for left, right in self.source_spans])

    @cached_property
    def _weights(self) -> np.ndarray:
        """(words, source words)"""
        here, there = (
            np.array(spans).reshape(-1, 2).mean(1) / max(1, len(text))
            for spans, text in ((self.spans, self.text), (self.source_spans, self.source))
        )
        # With nothing else to go by, a word comes from the same place in the source.
        weights = 1e-6 / (1 + (2 * len(there) * (here[:, None] - there)) ** 2)
        if self.alignment:
            rows = _overlaps(self.spans, self._moved(self.alignment.target))
            columns = _overlaps(self.source_spans, self.alignment.source)
            weights += rows @ self.alignment.weights @ columns.T
        return np.asarray(weights)

    @cached_property
    def _origins(self) -> np.ndarray:
        weights = self._weights.copy()
        source = [self.source[start:end].lower() for start, end in self.source_spans]
        for row, (start, end) in enumerate(self.spans):
            # A name, a number or a longer word that was copied comes from its original.
            word = self.text[start:end].lower()
            if word.isalnum() and (len(word) > 3 or not word.isalpha()) and word in source:
                weights[row] *= [word == one for one in source]
        # Sharpened, and with less weight for a source word that every step looks at.
        weights = _by_row(_by_row(weights) ** 2)
        return _by_row(weights / np.maximum(weights.sum(0), 0.5))

    def _moved(self, spans: Sequence[Span]) -> Sequence[Span]:
        """Ranges of `output`, as ranges of `text`."""
        if self.text == self.output:
            return spans
        starts, ends = np.full((2, len(self.output) + 1), len(self.text))
        edits = SequenceMatcher(None, self.output, self.text, autojunk=False).get_opcodes()
        for _, start, end, left, right in edits:
            starts[start:end] = np.minimum(np.arange(left, left + end - start), right)
            ends[start + 1 : end + 1] = np.minimum(starts[start:end] + 1, right)
        inside = np.minimum(spans, len(self.output))
        return [(starts[start], ends[end]) if start < end else (0, 0) for start, end in inside]


def _wordy(text: str, spans: Sequence[Span]) -> np.ndarray:
    return np.array([bool(WORDY.search(text, *span)) for span in spans], bool)


def _by_row(weights: np.ndarray) -> np.ndarray:
    return np.asarray(weights / np.maximum(weights.sum(1, keepdims=True), 1e-100))


def _overlaps(words: Sequence[Span], tokens: Sequence[Span]) -> np.ndarray:
    """(words, tokens): the share of each token that lies in each word."""
    (starts, ends), (lefts, rights) = (np.array(one).reshape(-1, 2).T for one in (words, tokens))
    shared = np.maximum(np.minimum(ends[:, None], rights) - np.maximum(starts[:, None], lefts), 0)
    return np.asarray(shared / np.maximum(shared.sum(0), 1))
