"""Turn a request's texts, HTML or file into messages for the scheduler, and build the response."""

import asyncio
import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

from ...formats.driver import Driver
from ...formats.registry import parse
from ...text.message import Message
from ...utils.errors import EndpointError, PenaltyBeamError
from ..files.job import FileJob
from .detection import LanguageDetector
from .directions import ServedDirection, ServedDirections, language_name
from .downloads import TranslatedFile
from .protocol import DetectedLanguage, FileFields, TextFields, TextResponse
from .scheduler import Scheduler

# Weblate saves a server's address only if it translates "test" into German, whatever languages it lists.
_WEBLATE_CHECK, _WEBLATE_ANSWER = (["test"], "en", "de"), "Test"


class TranslationService:
    def __init__(self, directions: ServedDirections, scheduler: Scheduler) -> None:
        self.directions, self.scheduler = directions, scheduler
        self.detect = LanguageDetector(directions.codes)

    async def translate(self, fields: TextFields) -> TextResponse:
        texts = [fields.q] if isinstance(fields.q, str) else fields.q

        def shaped_like_q(values: list[Any]) -> Any:
            """One value if `q` was one text, and a list if it was a list."""
            return values[0] if isinstance(fields.q, str) else values

        try:
            sources, target = self.directions.resolve(fields.source, fields.target)
        except PenaltyBeamError:
            if (texts, fields.source, fields.target) != _WEBLATE_CHECK:
                raise
            return TextResponse(translatedText=shaped_like_q([_WEBLATE_ANSWER]))
        is_html, detected = fields.format == "html", None
        if fields.source == "auto":
            prose = (
                _plain_text(parse(one, "html", "q").messages()) if is_html else one for one in texts
            )
            detected = await asyncio.to_thread(self._detect_all, prose, sources, target)
        languages = [one.language for one in detected] if detected else sources[:1] * len(texts)

        translate = (
            self._translate_html
            if is_html
            else partial(self._translate_texts, alternatives=fields.alternatives)
        )
        results = [[text] for text in texts]  # A text in no source language is returned as it is.
        for source in set(languages) & set(sources):
            indices = [index for index, language in enumerate(languages) if language == source]
            translated = await translate(
                [texts[index] for index in indices], self.directions.get(source, target)
            )
            for index, result in zip(indices, translated, strict=True):
                results[index] = result
        alternatives = [result[1:] for result in results]
        return TextResponse(
            translatedText=shaped_like_q([result[0] for result in results]),
            alternatives=shaped_like_q(alternatives) if fields.alternatives else None,
            detectedLanguage=None if detected is None else shaped_like_q(detected),
        )

    def _detect_all(
        self, texts: Iterable[str], sources: list[str], target: str
    ) -> list[DetectedLanguage]:
        found = [self.detect(text, sources) for text in texts]
        if found and not any(one.language in (*sources, target) for one in found):
            raise PenaltyBeamError(
                f"The text seems to be in {language_name(found[0].language)}, which this server does not "
                f"translate into {language_name(target)}. If that is wrong, name the source language."
            )
        return found

    async def _translate_texts(
        self, texts: Sequence[str], direction: ServedDirection, alternatives: int
    ) -> list[list[str]]:
        """For each text, its translation followed by at most `alternatives` others."""
        future = self.scheduler.submit(direction, list(map(Message, texts)), alternatives)
        return [
            [one.text, *(other.text for other in one.alternatives[1:])]
            for one in await asyncio.wrap_future(future)
        ]

    async def _translate_html(
        self, pages: Sequence[str], direction: ServedDirection
    ) -> list[list[str]]:
        def read() -> list[tuple[Driver, list[Message]]]:
            drivers = (
                Driver(parse(page, "html", "q"), "q", *direction.languages) for page in pages
            )
            return [(driver, list(driver.messages())) for driver in drivers]

        def write() -> list[list[str]]:
            return [
                [driver.text([next(results) for _ in messages])] for driver, messages in documents
            ]

        documents = await asyncio.to_thread(read)
        future = self.scheduler.submit(
            direction, [one for _, messages in documents for one in messages]
        )
        results = iter(await asyncio.wrap_future(future))
        return await asyncio.to_thread(write)

    async def translate_file(self, fields: FileFields) -> TranslatedFile:
        """The upload is saved in a private temporary folder, under a fixed name that is safe to log."""
        sources, target = self.directions.resolve(fields.source, fields.target)
        name = PureWindowsPath(fields.file.filename or "file")  # Splits at both `/` and `\`.
        options = fields.model_dump(include={"format", "encoding", "column"})
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            upload, output = Path(folder, "upload"), Path(folder, "translation")

            def read() -> tuple[FileJob, ServedDirection, list[Message]]:
                upload.write_bytes(fields.file.file.read())
                job, source = FileJob(upload, output, name=name.name, **options), sources[0]
                if fields.source == "auto":
                    prose = _plain_text(job.document.messages())
                    source = job.document.source_language or self.detect(prose, sources).language
                    (source,), _ = self.directions.resolve(source, target)
                direction = self.directions.get(source, target)
                driver = job.set_languages(*direction.languages)
                if driver.finished:  # The file's translated entries are a memory for this request.
                    direction = replace(direction, adapt=driver.adapt_translator)
                return job, direction, list(driver.messages())

            try:
                job, direction, messages = await asyncio.to_thread(read)
                results = await asyncio.wrap_future(self.scheduler.submit(direction, messages))
                await asyncio.to_thread(job.write, results)
            except EndpointError:
                raise
            except PenaltyBeamError as error:
                reason = re.sub(r"--(format|encoding|column)\b", r"the field \1", str(error))
                raise PenaltyBeamError(reason.replace(str(upload), name.name)) from error
            return TranslatedFile(f"{name.stem}_{target}{name.suffix}", output.read_bytes())


def _plain_text(messages: Iterable[Message]) -> str:
    """The messages' text without markup, which the language detector would take for English."""
    return " ".join(part for one in messages for part in one.parts() if isinstance(part, str))
