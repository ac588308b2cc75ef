"""What a request asks for: texts, pages and files, as messages for the scheduler."""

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
from ...utils.errors import PenaltyBeamError
from ..files.job import Job
from .detection import Detector
from .directions import Direction, Directions, name_of
from .downloads import File
from .protocol import Detected, FileFields, TextFields, Translated
from .scheduler import Scheduler

# Weblate saves a server's address only if it puts "test" into German, whatever languages it lists.
_WEBLATE_CHECK, _WEBLATE_ANSWER = (["test"], "en", "de"), "Test"


class Service:
    def __init__(self, directions: Directions, scheduler: Scheduler) -> None:
        self.directions, self.scheduler = directions, scheduler
        self.detect = Detector(directions.codes)

    async def translate(self, fields: TextFields) -> Translated:
        texts = [fields.q] if isinstance(fields.q, str) else fields.q

        def like_q(values: list[Any]) -> Any:
            return values[0] if isinstance(fields.q, str) else values

        try:
            sources, target = self.directions.resolve(fields.source, fields.target)
        except PenaltyBeamError:
            if (texts, fields.source, fields.target) != _WEBLATE_CHECK:
                raise
            return Translated(translatedText=like_q([_WEBLATE_ANSWER]))
        is_html, detected = fields.format == "html", None
        if fields.source == "auto":
            prose = (
                _prose(parse(one, "html", "q").messages()) if is_html else one for one in texts
            )
            detected = await asyncio.to_thread(self._detect_all, prose, sources, target)
        languages = [one.language for one in detected] if detected else sources[:1] * len(texts)

        translate = self._pages if is_html else partial(self._texts, more=fields.alternatives)
        results = [[text] for text in texts]  # What is in no source language stays as it is.
        for source in set(languages) & set(sources):
            places = [place for place, language in enumerate(languages) if language == source]
            own = await translate(
                [texts[place] for place in places], self.directions.get(source, target)
            )
            for place, result in zip(places, own, strict=True):
                results[place] = result
        return Translated(
            translatedText=like_q([one[0] for one in results]),
            alternatives=like_q([one[1:] for one in results]) if fields.alternatives else None,
            detectedLanguage=None if detected is None else like_q(detected),
        )

    def _detect_all(self, texts: Iterable[str], sources: list[str], target: str) -> list[Detected]:
        found = [self.detect(text, sources) for text in texts]
        if found and not any(one.language in (*sources, target) for one in found):
            raise PenaltyBeamError(
                f"The text seems to be in {name_of(found[0].language)}, which this server does not "
                f"translate into {name_of(target)}. If that is wrong, name the source language."
            )
        return found

    async def _texts(
        self, texts: Sequence[str], direction: Direction, more: int
    ) -> list[list[str]]:
        """For each, its translation and up to this many `more`."""
        future = self.scheduler.submit(direction, list(map(Message, texts)), more)
        return [
            [one.text, *(other.text for other in one.alternatives[1:])]
            for one in await asyncio.wrap_future(future)
        ]

    async def _pages(self, pages: Sequence[str], direction: Direction) -> list[list[str]]:
        def read() -> list[tuple[Driver, list[Message]]]:
            drivers = (
                Driver(parse(page, "html", "q"), "q", *direction.languages) for page in pages
            )
            return [(driver, list(driver.messages())) for driver in drivers]

        def write() -> list[list[str]]:
            return [[driver.text([next(results) for _ in own])] for driver, own in documents]

        documents = await asyncio.to_thread(read)
        future = self.scheduler.submit(direction, [one for _, own in documents for one in own])
        results = iter(await asyncio.wrap_future(future))
        return await asyncio.to_thread(write)

    async def translate_file(self, fields: FileFields) -> File:
        """The file lies in a private folder meanwhile, under a name of ours that is safe to log."""
        sources, target = self.directions.resolve(fields.source, fields.target)
        name = PureWindowsPath(fields.file.filename or "file")  # It knows both kinds of slash.
        options = fields.model_dump(include={"format", "encoding", "column"})
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            upload, output = Path(folder, "upload"), Path(folder, "translation")

            def read() -> tuple[Job, Direction, list[Message]]:
                upload.write_bytes(fields.file.file.read())
                job, source = Job(upload, output, name=name.name, **options), sources[0]
                if fields.source == "auto":
                    prose = _prose(job.document.messages())
                    source = job.document.source_language or self.detect(prose, sources).language
                    (source,), _ = self.directions.resolve(source, target)
                direction = self.directions.get(source, target)
                driver = job.settle(*direction.languages)
                # Its finished entries are a memory for this request alone.
                own = replace(direction, adapt=driver.translator) if driver.finished else direction
                return job, own, list(driver.messages())

            try:
                job, direction, messages = await asyncio.to_thread(read)
                results = await asyncio.wrap_future(self.scheduler.submit(direction, messages))
                await asyncio.to_thread(job.write, results)
            except PenaltyBeamError as error:
                said = re.sub(r"--(format|encoding|column)\b", r"the field \1", str(error))
                raise PenaltyBeamError(said.replace(str(upload), name.name)) from error
            return File(f"{name.stem}_{target}{name.suffix}", output.read_bytes())


def _prose(messages: Iterable[Message]) -> str:
    """Their text without their tags, which look like English."""
    return " ".join(part for one in messages for part in one.parts() if isinstance(part, str))
