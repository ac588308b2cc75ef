"""Place tags without attention: translate a pair's content alone, and find that in the translation."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from ...text.marks import LETTER
from ...text.masking import PLACEHOLDER_NAME
from ...text.restoring.projection import Span, TokenAlignment, split_words
from ...text.segmenting.segment import Segment

_MIN_FOUND = 0.5  # The share of the content's translation that must be found.


def tagged_spans(segment: Segment) -> list[Span]:
    """The ranges of `segment.text` that tags enclose, longest first, unless they need no search."""
    spans, opened = list[Span](), list[int]()
    for mark, at, *_ in segment.marks:
        if mark.role == "open":
            opened.append(at)
        elif mark.role == "close":
            spans.append((opened.pop() if opened else 0, at))
    spans += [(at, len(segment.text)) for at in opened]
    inner = {span for span in spans if segment.text[slice(*span)].strip() not in ("", segment.text)}
    return sorted(inner, key=lambda span: (span[0] - span[1], span))


def needs_translating(content: str, output: str) -> bool:
    return content not in output and bool(LETTER.search(PLACEHOLDER_NAME.sub("", content)))


def alignment(
    source: str, output: str, spans: Sequence[Span], translations: Sequence[str]
) -> TokenAlignment | None:
    """Link the words and characters that lie in the same pair. None if a translation is not found."""
    source_pairs, output_pairs = np.zeros(len(source), int), np.zeros(len(output), int)
    for number, (span, translation) in enumerate(zip(spans, translations, strict=True), 1):
        parent = source_pairs[span[0]]
        free = "".join(
            c if n == parent else "\0" for c, n in zip(output, output_pairs, strict=True)
        )
        if not (found := _find(translation.strip(".。 "), free)):
            return None
        source_pairs[slice(*span)] = output_pairs[slice(*found)] = number
    words = split_words(source)
    links = output_pairs[:, None] == source_pairs[[start for start, _ in words]]
    return TokenAlignment(links / len(words), words, [(at, at + 1) for at in range(len(output))])


def _find(part: str, text: str) -> Span | None:
    """The range of `text` that is most like `part`: its best run of matching blocks."""
    blocks = SequenceMatcher(None, part.lower(), text.lower(), False).get_matching_blocks()[:-1]
    best, found = _MIN_FOUND, None
    for first, (_, start, _) in enumerate(blocks):
        matched = 0
        for _, at, size in blocks[first:]:
            matched += size
            if (similarity := 2 * matched / (len(part) + at + size - start)) >= best:
                best, found = similarity, (start, at + size)
    return found
