"""Word alignment from attention: which words of a translation come from which source words."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np
import regex

from ...utils.cached import cached_property
from ...utils.languages import UNSPACED
from ..masking import PLACEHOLDER_NAME

# A unit that no tag may split: a word, a number, or one character of a script without spaces.
_WORD = regex.compile(
    rf"[^\W{UNSPACED}]++(?:(?:['’]|(?<=\d)[.,](?=\d))[^\W{UNSPACED}]++)*+|\S\p{{M}}*+"
)
_PIECE = regex.compile(r"(?P<han>\p{Han}++)|" + _WORD.pattern)
_CHARACTER = regex.compile(r"\S\p{M}*+")
ALPHANUMERIC = regex.compile(r"[\p{L}\p{N}]")

Span = tuple[int, int]


class TokenAlignment(NamedTuple):
    """Cross-attention weights, with each token's character range. Special tokens have empty ranges."""

    weights: np.ndarray  # (target tokens, source tokens)
    source: list[Span]
    target: list[Span]


def _chinese_words(text: str) -> list[str]:
    import rjieba  # Imported on first use: its dictionary takes 50 MB.

    return rjieba.cut(text, False)


def split_words(text: str, pattern: regex.Pattern[str] = _PIECE) -> list[Span]:
    """The range of each word. A placeholder's name is always a word of its own."""
    spans, done = list[Span](), 0
    names = [name.span() for name in PLACEHOLDER_NAME.finditer(text)]
    for start, end in [*names, (len(text), len(text))]:
        for match in pattern.finditer(text, done, start):
            at = match.start()
            for word in _chinese_words(match[0]) if match.lastgroup else [match[0]]:
                spans.append((at, at + len(word)))
                at += len(word)
        if start < end:
            spans.append((start, end))
        done = end
    return spans


@dataclass(frozen=True)
class AlignedWords:
    """The words of `text`, aligned with those of the `source` that it translates.

    `alignment` refers to the model's raw `output`, which small edits have turned into `text`.
    """

    source: str
    text: str
    alignment: TokenAlignment | None
    output: str
    by_character: bool = False  # For a text with fewer words than pairs of tags.

    @cached_property
    def spans(self) -> list[Span]:
        return split_words(self.text, _CHARACTER if self.by_character else _PIECE)

    @cached_property
    def is_word(self) -> np.ndarray:
        """For each of `spans`, whether it is a word and not punctuation."""
        return _are_words(self.text, self.spans)

    @cached_property
    def source_spans(self) -> list[Span]:
        return split_words(self.source, _WORD)

    def shares(self, start: int, end: int) -> np.ndarray:
        """For each word, from 0 to 1, how much of it comes from this range of the source."""
        return np.asarray(self._origins @ self._inside(start, end))

    def attention(self, start: int, end: int) -> np.ndarray:
        """For each word, the share of its attention that went to this range."""
        return np.asarray(self._attention @ self._inside(start, end) * self.is_word)

    @cached_property
    def typical_attention(self) -> float:
        """The share of attention that a typical word gives its source word. It varies by model."""
        return float(np.median(self._attention.max(1)[self.is_word]))

    @cached_property
    def _attention(self) -> np.ndarray:
        # Some models attend to punctuation at every step, so subtract that baseline.
        baseline = np.median(self._weights, 0) * ~_are_words(self.source, self.source_spans)
        return _normalise_rows(np.maximum(self._weights - baseline, 0))

    def _inside(self, start: int, end: int) -> np.ndarray:
        return np.array([left < end and start < right for left, right in self.source_spans])

    @cached_property
    def _weights(self) -> np.ndarray:
        """Attention summed over words, of shape (words, source words)."""
        target_positions, source_positions = (
            np.array(spans).reshape(-1, 2).mean(1) / max(1, len(text))
            for spans, text in ((self.spans, self.text), (self.source_spans, self.source))
        )
        # A weak prior: a word comes from the same relative position in the source.
        weights = 1e-6 / (
            1 + (2 * len(source_positions) * (target_positions[:, None] - source_positions)) ** 2
        )
        if self.alignment:
            rows = _overlaps(self.spans, self._to_text_ranges(self.alignment.target))
            columns = _overlaps(self.source_spans, self.alignment.source)
            weights += rows @ self.alignment.weights @ columns.T
        return np.asarray(weights)

    @cached_property
    def _origins(self) -> np.ndarray:
        """For each word, a distribution over the source words that it may come from."""
        weights = self._weights.copy()
        source = [self.source[start:end].lower() for start, end in self.source_spans]
        for row, (start, end) in enumerate(self.spans):
            # A name, a number or a longer word that was copied comes from its original.
            word = self.text[start:end].lower()
            if word.isalnum() and (len(word) > 3 or not word.isalpha()) and word in source:
                weights[row] *= [word == one for one in source]
        # Sharpened, and with less weight for a source word that every step looks at.
        weights = _normalise_rows(_normalise_rows(weights) ** 2)
        return _normalise_rows(weights / np.maximum(weights.sum(0), 0.5))

    def _to_text_ranges(self, spans: Sequence[Span]) -> Sequence[Span]:
        """Map ranges of `output` to ranges of `text`."""
        if self.text == self.output:
            return spans
        starts, ends = np.full((2, len(self.output) + 1), len(self.text))
        edits = SequenceMatcher(None, self.output, self.text, autojunk=False).get_opcodes()
        for _, start, end, left, right in edits:
            starts[start:end] = np.minimum(np.arange(left, left + end - start), right)
            ends[start + 1 : end + 1] = np.minimum(starts[start:end] + 1, right)
        inside = np.minimum(spans, len(self.output))
        return [(starts[start], ends[end]) if start < end else (0, 0) for start, end in inside]


def _are_words(text: str, spans: Sequence[Span]) -> np.ndarray:
    return np.array([bool(ALPHANUMERIC.search(text, *span)) for span in spans], bool)


def _normalise_rows(weights: np.ndarray) -> np.ndarray:
    return np.asarray(weights / np.maximum(weights.sum(1, keepdims=True), 1e-100))


def _overlaps(words: Sequence[Span], tokens: Sequence[Span]) -> np.ndarray:
    """(words, tokens): the share of each token that lies in each word."""
    (starts, ends), (lefts, rights) = (np.array(one).reshape(-1, 2).T for one in (words, tokens))
    shared = np.maximum(np.minimum(ends[:, None], rights) - np.maximum(starts[:, None], lefts), 0)
    return np.asarray(shared / np.maximum(shared.sum(0), 1))
