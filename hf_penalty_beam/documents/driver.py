"""Strings that are whole documents, such as Markdown or HTML."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from statistics import fmean

from ..text.message import Message
from ..text.translation import Alternative, Translation
from .document import Document
from .formats import parse


def translate_documents(
    texts: Sequence[str],
    format: str,
    language: str | None,
    stream: Callable[[Iterable[Message]], Iterator[Translation]],
) -> Iterator[Translation]:
    """One result for each, with the flags and the highest risk of its messages. They share batches."""
    documents = [parse(text, format) for text in texts]
    messages = [list(document.messages()) for document in documents]
    results = stream(message for some in messages for message in some)
    for text, document, some in zip(texts, documents, messages, strict=True):
        own = list(islice(results, len(some)))
        # A document's nth alternative has the nth of each message.
        others = [
            _written(text, document, [_with_alternative(one, rank) for one in own], language)
            for rank in range(max((len(one.alternatives) for one in own), default=0))
        ]
        best = others[0] if others else _written(text, document, own, language)
        yield Translation(
            text,
            best.text,
            best.score,
            tuple(dict.fromkeys(flag for one in own for flag in one.flags)),
            risk=max((one.risk for one in own), default=0.0),
            alternatives=tuple(others),
            explanation=tuple(part for one in own for part in one.explanation),
        )


def _with_alternative(result: Translation, rank: int) -> Translation:
    other = result.alternatives[min(rank, len(result.alternatives) - 1)]
    return replace(result, text=other.text, score=other.score, codes=other.codes)


def _written(
    source: str, document: Document, results: list[Translation], language: str | None
) -> Alternative:
    out, scores = io.StringIO(newline=""), [one.score for one in results if one.score is not None]
    out.write("\ufeff" * source.startswith("\ufeff"))
    document.write(iter(results), out, language)
    return Alternative(out.getvalue(), fmean(scores) if scores else None)
