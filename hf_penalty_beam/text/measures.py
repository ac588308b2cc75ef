"""Lengths and repeated n-grams of a text, which need neither a tokenizer nor a reference."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import regex

from ..utils.languages import UNSPACED

# Words, with a character standing for a word where the script has no spaces.
WORD = regex.compile(rf"[^\W{UNSPACED}]+|\S")
LOOP_REPEATS = 4  # A line with this many more repeated 4-grams than expected has looped.
# Where a match of `WORD` is far less than a word, about how many make one.
_WORD_SIZES = {
    regex.compile(r"[\p{Khmer}\p{Myanmar}]"): 6,
    regex.compile(r"[\p{Thai}\p{Lao}]"): 4,
    regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Tibetan}]"): 2,
}
# Like `WORD` without punctuation, but `os.path` and `and/or` are one match.
_NAME = regex.compile(rf"[^\W{UNSPACED}]++(?:[./][^\W{UNSPACED}]++)*+|\p{{L}}")
# `re` is up to three times as fast and keeps the GIL, but knows no scripts. It reads Latin and Han.
_LATIN, _HAN = "0-9A-Za-z_ªµºÀ-ÖØ-öø-ɏ", "\u4e00-\u9fff"
_OTHER_SCRIPT = re.compile(f"[^\0\t\n -~\xa0-ɏ‐-…{_HAN}、。《》！（），：；？]")
_QUICK_WORD = re.compile(rf"[{_LATIN}]+|\S")
_QUICK_NAME = re.compile(rf"[{_LATIN}]++(?:[./][{_LATIN}]++)*+|[{_HAN}]")


def words_and_signs(text: str) -> list[str]:
    return (WORD if _OTHER_SCRIPT.search(text) else _QUICK_WORD).findall(text)


def plain_words(text: str) -> list[str]:
    """The words that have only letters, and so are neither numbers nor names in code."""
    pattern = _NAME if _OTHER_SCRIPT.search(text) else _QUICK_NAME
    return list(filter(str.isalpha, pattern.findall(text)))


def byte_length(text: str) -> int:
    """UTF-8 bytes without white space: a length that does not depend on a tokenizer."""
    if text.isprintable():  # The space is the only white space that is.
        return len(text.encode()) - text.count(" ")
    return len("".join(text.split()).encode(errors="replace"))


def log_ratio(target_bytes: float, source_bytes: float) -> float:
    """The log length ratio, smoothed so that one extra word in a short line is no outlier."""
    return math.log((target_bytes + 4) / (source_bytes + 4))


def ngrams(words: Sequence[str], order: int) -> Iterator[tuple[str, ...]]:
    return zip(*[words[start:] for start in range(order)], strict=False)


def repeats(words: Sequence[str], order: int = 4) -> Counter[tuple[str, ...]]:
    """For each n-gram, how often it occurs after its first time."""
    found = list(ngrams(words, order))
    return Counter(found) - Counter(set(found))


def _count_repeats(text: str, order: int) -> int:
    words = words_and_signs(text.lower())
    if len(words) - len(set(words)) < order:  # Each word of a repeat has occurred before.
        return 0
    return len(words) - order + 1 - len(set(ngrams(words, order)))


def extra_repeats(source: str, output: str) -> int:
    """The repeated 4-grams of `output` that the source's own repeats do not account for."""
    size = 1
    if _OTHER_SCRIPT.search(output):
        size = next((size for script, size in _WORD_SIZES.items() if script.search(output)), 1)
    found = _count_repeats(output, 4 * size) // size
    # Two source words can become four characters.
    return found and max(0, found - 2 * _count_repeats(source, 2))


def repeated_spans(output: str) -> list[tuple[int, int]]:
    """The character ranges that repeat an earlier 4-gram, for marking on a page."""
    words = list(WORD.finditer(output))
    found = list(ngrams([word[0].lower() for word in words], 4))
    first = {gram: place for place, gram in reversed(list(enumerate(found)))}
    repeated = (at for at, gram in enumerate(found) if first[gram] < at)
    return [(words[at].start(), words[at + 3].end()) for at in repeated]
