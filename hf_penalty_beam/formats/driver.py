"""The steps of translating a document, shared by the command line, the Python API and the server."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from statistics import fmean
from typing import Protocol, Self, TextIO, TypeVar

from ..text.message import Message
from ..text.pair import Pair
from ..text.translation import Alternative, Translation
from ..utils.errors import PenaltyBeamError
from ..utils.languages import languages_conflict
from .document import Document
from .registry import parse


class SupportsFinishedPairs(Protocol):
    """The part of `Translator` that is used here. This layer cannot import that class."""

    def with_finished(self, finished: Sequence[Pair], sources: Iterable[str]) -> Self: ...


TranslatorT = TypeVar("TranslatorT", bound=SupportsFinishedPairs)


class Driver:
    """Translates one document. Raises if the languages contradict those that the file declares.

    Translate `messages()` with the result of `adapt_translator`, and pass the results to `write`.
    """

    def __init__(
        self, document: Document, name: str, source_lang: str | None, target_lang: str | None
    ) -> None:
        if languages_conflict(document.source_language, source_lang, is_source=True):
            raise PenaltyBeamError(
                f"{name} says that it is in {document.source_language}, and the model reads "
                f"{source_lang}. Use a model for that language, or correct the file."
            )
        document.set_languages(source_lang, target_lang)
        self.document, self.target_lang = document, target_lang
        self.finished = list(document.finished())
        self._finished_sources = {pair.source for pair in self.finished if document.has_contexts}

    def messages(self) -> Iterator[Message]:
        return self.document.messages()

    def adapt_translator(self, translator: TranslatorT) -> TranslatorT:
        """Add the document's existing translations to the translator's memory."""
        if not self.finished:
            return translator
        return translator.with_finished(self.finished, (each.text for each in self.messages()))

    def with_context_flag(self, result: Translation) -> Translation:
        """Flag a result that was copied from an entry with the same source and another context."""
        if result.origin == "memory" and result.source in self._finished_sources:
            return replace(result, flags=(*result.flags, "context"))
        return result

    def write(self, results: Iterable[Translation], out: TextIO) -> None:
        self.document.write(map(self.with_context_flag, results), out, self.target_lang)

    def text(self, results: Iterable[Translation]) -> str:
        out = io.StringIO(newline="")
        self.write(results, out)
        return out.getvalue()


def translate_documents(
    texts: Sequence[str],
    format: str,
    languages: Sequence[str | None],
    translator: TranslatorT,
    stream: Callable[[TranslatorT, Iterable[Message]], Iterator[Translation]],
) -> Iterator[Translation]:
    """Yield one result per text. Documents share batches, except those with their own memory."""
    drivers = [(text, Driver(parse(text, format), "the text", *languages)) for text in texts]
    for adapted, group in groupby(drivers, lambda each: each[1].adapt_translator(translator)):
        documents = [(text, driver, list(driver.messages())) for text, driver in group]
        results = stream(adapted, (message for *_, messages in documents for message in messages))
        for text, driver, messages in documents:
            yield _document_result(text, driver, list(islice(results, len(messages))))


def _document_result(text: str, driver: Driver, results: list[Translation]) -> Translation:
    """Combine the results of a document's messages: all their flags, and their highest risk.

    The document's nth alternative is built from the nth alternative of each message.
    """
    alternatives = [
        _render(text, driver, [_with_alternative(result, rank) for result in results])
        for rank in range(max((len(result.alternatives) for result in results), default=0))
    ]
    best = alternatives[0] if alternatives else _render(text, driver, results)
    flags = [flag for result in results for flag in driver.with_context_flag(result).flags]
    flags += ["skipped" for _ in driver.document.skipped()]
    return Translation(
        text,
        best.text,
        best.score,
        tuple(dict.fromkeys(flags)),
        risk=max((result.risk for result in results), default=0.0),
        matches=tuple(dict.fromkeys(pair for result in results for pair in result.matches)),
        alternatives=tuple(alternatives),
        explanation=tuple(part for result in results for part in result.explanation),
    )


def _with_alternative(result: Translation, rank: int) -> Translation:
    alternative = result.alternatives[min(rank, len(result.alternatives) - 1)]
    return replace(result, **alternative._asdict())


def _render(source: str, driver: Driver, results: list[Translation]) -> Alternative:
    scores = [result.score for result in results if result.score is not None]
    bom = "\ufeff" if source.startswith("\ufeff") else ""
    flags = tuple(dict.fromkeys(flag for result in results for flag in result.flags))
    return Alternative(bom + driver.text(results), fmean(scores) if scores else None, flags=flags)
