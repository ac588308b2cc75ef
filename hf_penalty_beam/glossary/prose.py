"""Which of a message's terms lie outside code, and how one is written into it."""

import re
from bisect import bisect_left
from collections.abc import Sequence

import regex

from ..text.message import Code, Message
from ..text.segment import Phrase, Segment
from ..text.segmenter import Segmenter
from .terms import Glossary

_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_DIGITS_AS_LETTERS = str.maketrans("0123456789", "abcdefghij")


def prose_of(segmenter: Segmenter, message: Message) -> str:
    """All that the model would read of it."""
    segments = [part for part in segmenter.split(message) if isinstance(part, Segment)]
    return " ".join(
        [
            *(one.text for one in segments),
            *(prose_of(segmenter, m) for one in segments for m in one.inner),
        ]
    )


def terms_in_prose(glossary: Glossary, segmenter: Segmenter, message: Message) -> list[Phrase]:
    """Those in whose place an ordinary word would be translated."""
    terms = [term for term in glossary.find(message.text) if not _overlaps(term, message.codes)]
    if not terms:
        return []
    words = [f"qz{number}qz".translate(_DIGITS_AS_LETTERS) for number in range(len(terms))]
    shown = set(re.findall("qz[a-j]+qz", prose_of(segmenter, replaced(message, terms, words)[0])))
    return [term for term, word in zip(terms, words, strict=True) if word in shown]


def _overlaps(term: Phrase, codes: Sequence[Code]) -> bool:
    before = bisect_left(codes, (term.end,))
    return before > 0 and codes[before - 1].end > term.start


def replaced(
    message: Message, terms: Sequence[Phrase], texts: Sequence[str]
) -> tuple[Message, list[Code]]:
    """With `texts` in place of `terms`, and where those are."""
    edits = [(t.start, t.end, text, None) for t, text in zip(terms, texts, strict=True)]
    kept = [(start, end, message.text[start:end], kind) for start, end, kind in message.codes]
    parts, codes, added, done, at = [], list[Code](), list[Code](), 0, 0
    for start, end, text, kind in sorted([*edits, *kept], key=lambda edit: edit[0]):
        at += start - done
        (codes if kind else added).append(Code(at, at + len(text), kind or "placeholder"))
        parts += [message.text[done:start], text]
        done, at = end, at + len(text)
    return Message("".join([*parts, message.text[done:]]), tuple(codes), message.markup), added


def without_added(message: Message, own: Sequence[int]) -> Message:
    """Only the message's `own` codes stay codes. A term of an unspaced script loses the spaces around it."""
    text, numbers, gaps = message.text, set(own), set()
    for number, (start, end, _) in enumerate(message.codes):
        for at in () if number in numbers else (start - 1, end):
            if (
                at > 0
                and text[at : at + 1] == " "
                and len(_UNSPACED.findall(text[at - 1 : at + 2])) == 2
            ):
                gaps.add(at)
    ordered = sorted(gaps)
    codes = (
        Code(c.start - bisect_left(ordered, c.start), c.end - bisect_left(ordered, c.end), c.kind)
        for c in map(message.codes.__getitem__, own)
    )
    return Message("".join(c for at, c in enumerate(text) if at not in gaps), tuple(codes))
