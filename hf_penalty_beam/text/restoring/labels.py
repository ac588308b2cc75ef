"""Repair labels and names inside tags, as in `Click <b>Save</b>`, which models drop or garble."""

from collections.abc import Iterator
from dataclasses import replace

import regex

from ...utils.languages import UNSPACED
from ..edits import Edit
from ..masking import PLACEHOLDER_NAME
from .projection import AlignedWords, Span

_LABEL = regex.compile(r"\p{Lu}.{2,}+")
_PROPER_NAME = regex.compile(r"\b[A-Z][a-z]++\b", regex.ASCII)
_UNSPACED = regex.compile(f"[{UNSPACED}]")
# A label counts as dropped if no word gave it this share of the typical attention.
_MIN_ATTENTION = 0.8
# A word that is split into this many tokens, of this few letters each, is unknown to the model.
_UNKNOWN_TOKENS, _UNKNOWN_LETTERS = 4, 2


def mend_labels(words: AlignedWords, contents: list[Span]) -> AlignedWords:
    """Write the source's spelling for each dropped label or garbled name in the ranges `contents`."""
    edits: list[Edit] = []
    for start, end in contents if words.alignment and words.is_word.any() else ():
        label = words.source[start:end].strip()
        if _is_copied(words, label):
            continue
        attention = words.attention(start, end)
        if (
            attention.max() < _MIN_ATTENTION * words.typical_attention
            and _LABEL.fullmatch(label)
            and not PLACEHOLDER_NAME.search(label)
        ):
            at = words.spans[attention.argmax()][1]
            edits.append((at, at, label))
        else:
            for name in _PROPER_NAME.finditer(words.source, start, end):
                edits += _restore_name(words, name) if not _is_copied(words, name[0]) else ()
    text, done = words.text, len(words.text)
    for start, end, label in sorted(edits, reverse=True):
        if end <= done and not PLACEHOLDER_NAME.search(text, start, end):
            left, right = (" " if c.isalnum() else "" for c in (text[:start][-1:], text[end:][:1]))
            text, done = text[:start] + left + label + right + text[end:], start
    return replace(words, text=text) if edits else words


def _is_copied(words: AlignedWords, text: str) -> bool:
    return words.text.count(text) >= words.source.count(text)


def _restore_name(words: AlignedWords, name: regex.Match[str]) -> Iterator[Edit]:
    """The edit that restores a name, if the model invented a translation or miscopied the name."""
    attention = words.attention(*name.span())
    tokens = words.alignment.source if words.alignment else []
    first = last = int(attention.argmax())
    count = sum(left < name.end() and name.start() < right for left, right in tokens)
    written = words.text[slice(*words.spans[first])]
    if count >= _UNKNOWN_TOKENS and len(name[0]) <= _UNKNOWN_LETTERS * count:
        while first > 0 and attention[first - 1] > 0.5:
            first -= 1
        while last + 1 < len(attention) and attention[last + 1] > 0.5:
            last += 1
        start, end = words.spans[first][0], words.spans[last][1]
        is_replaced = attention[first] > _MIN_ATTENTION * words.typical_attention
        yield start if is_replaced else end, end, name[0]
    elif written[0] == name[0][0] and _UNSPACED.search(words.text):
        is_copied = regex.search(rf"(?i)\b{regex.escape(written)}\b", words.source)
        if not is_copied:
            yield *words.spans[first], name[0]
