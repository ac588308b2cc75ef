"""How a document is translated, whether it comes from the command, from Python or from the server."""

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
from ..utils.languages import differ
from .document import Document
from .registry import parse


class Translates(Protocol):
    """What the driver needs of a `Translator`, which lies in a higher layer."""

    def with_finished(self, finished: Sequence[Pair], sources: Iterable[str]) -> Self: ...


Engine = TypeVar("Engine", bound=Translates)


class Driver:
    """A document and the languages to translate it between. It refuses any that do not fit it.

    Have `translator` translate `messages`, at any pace, and give the results to `write`.
    """

    def __init__(
        self, document: Document, name: str, source_lang: str | None, target_lang: str | None
    ) -> None:
        check_source_language(name, document.source_language, source_lang)
        document.settle(source_lang, target_lang)
        self.document, self.target_lang = document, target_lang
        self.finished = list(document.finished())
        self._repeated = {pair.source for pair in self.finished if document.has_contexts}

    def messages(self) -> Iterator[Message]:
        return self.document.messages()

    def translator(self, translator: Engine) -> Engine:
        """The translator, with the document's finished entries as a memory for the others."""
        if not self.finished:
            return translator
        return translator.with_finished(self.finished, (each.text for each in self.messages()))

    def checked(self, result: Translation) -> Translation:
        """With the flag that only the document can give."""
        if result.origin == "memory" and result.source in self._repeated:
            return replace(result, flags=(*result.flags, "context"))
        return result

    def write(self, results: Iterable[Translation], out: TextIO) -> None:
        self.document.write(map(self.checked, results), out, self.target_lang)

    def text(self, results: Iterable[Translation]) -> str:
        out = io.StringIO(newline="")
        self.write(results, out)
        return out.getvalue()


def check_source_language(name: str, declared: str | None, source_lang: str | None) -> None:
    if differ(declared, source_lang, is_source=True):
        raise PenaltyBeamError(
            f"{name} says that it is in {declared}, and the model reads {source_lang}. "
            "Use a model for that language, or correct the file."
        )


def translate_documents(
    texts: Sequence[str],
    format: str,
    languages: Sequence[str | None],
    translator: Engine,
    stream: Callable[[Engine, Iterable[Message]], Iterator[Translation]],
) -> Iterator[Translation]:
    """One result for each text. Documents share batches, unless one has a memory of its own."""
    drivers = [(text, Driver(parse(text, format), "the text", *languages)) for text in texts]
    for own, group in groupby(drivers, lambda each: each[1].translator(translator)):
        sharing = [(text, driver, list(driver.messages())) for text, driver in group]
        results = stream(own, (message for *_, messages in sharing for message in messages))
        for text, driver, messages in sharing:
            yield _whole(text, driver, list(islice(results, len(messages))))


def _whole(text: str, driver: Driver, results: list[Translation]) -> Translation:
    """It has the flags and the highest risk of its messages. Its nth alternative has their nth."""
    others = [
        _written(text, driver, [_with_alternative(one, rank) for one in results])
        for rank in range(max((len(one.alternatives) for one in results), default=0))
    ]
    best = others[0] if others else _written(text, driver, results)
    flags = [flag for one in results for flag in driver.checked(one).flags]
    flags += ["skipped" for _ in driver.document.skipped()]
    return Translation(
        text,
        best.text,
        best.score,
        tuple(dict.fromkeys(flags)),
        risk=max((one.risk for one in results), default=0.0),
        matches=tuple(dict.fromkeys(pair for one in results for pair in one.matches)),
        alternatives=tuple(others),
        explanation=tuple(part for one in results for part in one.explanation),
    )


def _with_alternative(result: Translation, rank: int) -> Translation:
    other = result.alternatives[min(rank, len(result.alternatives) - 1)]
    return replace(result, text=other.text, score=other.score, codes=other.codes)


def _written(source: str, driver: Driver, results: list[Translation]) -> Alternative:
    scores = [one.score for one in results if one.score is not None]
    mark = "\ufeff" * source.startswith("\ufeff")
    return Alternative(mark + driver.text(results), fmean(scores) if scores else None)
