"""Mend the labels and names in pairs, as in `Click <b>Save</b>`, which models drop and garble."""

from collections.abc import Iterator
from dataclasses import replace

import regex

from ...utils.languages import UNSPACED
from ..masking import NAME
from .projection import Span, Words

_LABEL = regex.compile(r"\p{Lu}.{2,}+")
_NAME = regex.compile(r"\b[A-Z][a-z]++\b", regex.ASCII)
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_READ = 0.8  # A label is dropped if no word attended to it this much, as a share of the usual.
# A model does not know a word that it reads in so many tokens of so few letters.
_TOKENS, _LETTERS = 4, 2

Edit = tuple[int, int, str]


def mend_labels(words: Words, contents: list[Span]) -> Words:
    """With the source's spelling for those that failed."""
    edits: list[Edit] = []
    for start, end in contents if words.alignment and words.wordy.any() else ():
        label = words.source[start:end].strip()
        if _is_copied(words, label):
            continue
        attention = words.attention(start, end)
        if (
            attention.max() < _READ * words.focus
            and _LABEL.fullmatch(label)
            and not NAME.search(label)
        ):
            at = words.spans[attention.argmax()][1]
            edits.append((at, at, label))
        else:
            for name in _NAME.finditer(words.source, start, end):
                edits += _copies(words, name) if not _is_copied(words, name[0]) else ()
    text, done = words.text, len(words.text)
    for start, end, label in sorted(edits, reverse=True):
        if end <= done and not NAME.search(text, start, end):
            left, right = (" " * c.isalnum() for c in (text[:start][-1:], text[end:][:1]))
            text, done = text[:start] + left + label + right + text[end:], start
    return replace(words, text=text) if edits else words


def _is_copied(words: Words, text: str) -> bool:
    return words.text.count(text) >= words.source.count(text)


def _has(text: str, word: str) -> bool:
    return regex.search(rf"(?i)\b{regex.escape(word)}\b", text) is not None


def _copies(words: Words, name: regex.Match[str]) -> Iterator[Edit]:
    """A name in place of its translation, if the model made that up or failed to copy it."""
    attention = words.attention(*name.span())
    tokens = words.alignment.source if words.alignment else []
    first = last = int(attention.argmax())
    count = sum(left < name.end() and name.start() < right for left, right in tokens)
    written = words.text[slice(*words.spans[first])]
    if count >= _TOKENS and len(name[0]) <= _LETTERS * count:
        while first > 0 and attention[first - 1] > 0.5:
            first -= 1
        while last + 1 < len(attention) and attention[last + 1] > 0.5:
            last += 1
        end = words.spans[last][1]
        yield words.spans[first][0] if attention[first] > _READ * words.focus else end, end, name[0]
    elif (
        _UNSPACED.search(words.text)
        and written[0] == name[0][0]
        and not _has(words.source, written)
    ):
        yield *words.spans[first], name[0]
