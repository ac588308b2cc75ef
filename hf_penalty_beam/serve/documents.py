"""Pages and files go to the scheduler as their messages, so that other requests can pass them."""

import asyncio
import io
import re
import secrets
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ..base.errors import PenaltyBeamError
from ..documents import Document, parse
from ..files.job import Job
from ..text.message import Message
from ..text.translation import Translation
from .protocol import FileFields
from .scheduler import Scheduler

KEPT_SECONDS, KEPT_BYTES, KEPT_FILES = 30 * 60, 256 << 20, 10_000


async def translate_pages(scheduler: Scheduler, pages: Sequence[str]) -> list[str]:
    def read() -> tuple[list[Document], list[list[Message]]]:
        documents = [parse(page, "html", "q") for page in pages]
        return documents, [list(document.messages()) for document in documents]

    def write(results: list[Translation]) -> list[str]:
        remaining, texts = iter(results), []
        for document, own in zip(documents, messages, strict=True):
            out = io.StringIO(newline="")
            taken = [next(remaining) for _ in own]
            document.write(iter(taken), out, scheduler.translator.languages[1])
            texts.append(out.getvalue())
        return texts

    documents, messages = await asyncio.to_thread(read)
    future = scheduler.submit([message for own in messages for message in own])
    return await asyncio.to_thread(write, await asyncio.wrap_future(future))


class File(NamedTuple):
    name: str
    content: bytes


async def translate_upload(scheduler: Scheduler, fields: FileFields, code: str) -> File:
    """The file lies in a private folder meanwhile, under a name of ours that is safe to log."""
    name = PureWindowsPath(fields.file.filename or "file")  # It knows both kinds of slash.
    suffix = name.suffix if re.fullmatch(r"\.\w{1,16}", name.suffix, re.ASCII) else ""
    languages = scheduler.translator.languages
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        source, output = Path(folder, f"upload{suffix}"), Path(folder, "translation")

        def read() -> tuple[Job, list[Message]]:
            source.write_bytes(fields.file.file.read())
            job = Job(
                source, output, format=fields.format, encoding=fields.encoding, column=fields.column
            )
            job.settle(*languages)
            return job, list(job.document.messages())

        try:
            job, messages = await asyncio.to_thread(read)
            results = await asyncio.wrap_future(scheduler.submit(messages))
            await asyncio.to_thread(job.write, results)
        except PenaltyBeamError as error:
            said = re.sub(r"--(format|encoding|column)\b", r"the field \1", str(error))
            raise PenaltyBeamError(said.replace(str(source), name.name)) from error
        return File(f"{name.stem}_{code}{name.suffix}", output.read_bytes())


class Downloads:
    """Translated files, in memory, under names that cannot be guessed. The oldest go first."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[float, File]] = {}
        self._bytes = 0

    def add(self, file: File) -> str:
        token = secrets.token_urlsafe(24)
        self._files[token] = time.monotonic() + KEPT_SECONDS, file
        self._bytes += len(file.content)
        self._forget()
        return token

    def get(self, token: str) -> File | None:
        self._forget()
        return self._files[token][1] if token in self._files else None

    def _forget(self) -> None:
        while self._files:
            token, (expires, file) = next(iter(self._files.items()))
            is_full = self._bytes > KEPT_BYTES or len(self._files) > KEPT_FILES
            if expires > time.monotonic() and not is_full:
                break
            del self._files[token]
            self._bytes -= len(file.content)
