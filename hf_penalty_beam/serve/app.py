"""The routes."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from ..base.errors import PenaltyBeamError
from ..text.message import Message
from . import protocol
from .documents import Downloads, translate_pages, translate_upload
from .gate import Gate, error_response
from .protocol import Detected, FileFields, Language, TextFields, Translated, TranslatedFile
from .scheduler import Scheduler
from .settings import Settings

_MULTIPART = "multipart/form-data"
_ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": protocol.Error, "description": meaning}
    for status, meaning in {
        400: "The request is invalid.",
        403: "The API key is wrong.",
        413: "The request is too large.",
        429: "The queue is full.",
    }.items()
}


class _Routes:
    def __init__(self, scheduler: Scheduler, settings: Settings) -> None:
        self.scheduler, self.settings, self.downloads = scheduler, settings, Downloads()
        self.direction = protocol.Direction(*scheduler.translator.languages)
        self.accepted = 0

    async def translate(self, request: Request) -> Translated:
        """Translate a text, or a list of them."""
        async with self._accepting(request, TextFields) as fields:
            texts = [fields.q] if isinstance(fields.q, str) else fields.q
            others: list[list[str]] = [[] for _ in texts]
            if fields.format == "html":
                best = await translate_pages(self.scheduler, texts)
            else:
                future = self.scheduler.submit(list(map(Message, texts)), fields.alternatives)
                results = await asyncio.wrap_future(future)
                best = [one.text for one in results]
                if fields.alternatives:
                    others = [[other.text for other in one.alternatives[1:]] for one in results]

        def like_q(values: list[Any]) -> Any:
            return values[0] if isinstance(fields.q, str) else values

        assumed = [Detected(language=self.direction.source.code)] * len(texts)
        return Translated(
            translatedText=like_q(best),
            alternatives=like_q(others) if fields.alternatives else None,
            detectedLanguage=like_q(assumed) if fields.source == "auto" else None,
        )

    async def translate_file(self, request: Request) -> TranslatedFile:
        """Translate a file, and give the address of the result."""
        async with self._accepting(request, FileFields) as fields:
            file = await translate_upload(self.scheduler, fields, self.direction.target.code)
        url = request.url_for("download_file", token=self.downloads.add(file))
        return TranslatedFile(translatedFileUrl=str(url))

    async def download_file(self, token: str) -> Response:
        """Fetch a translated file."""
        if (file := self.downloads.get(token)) is None:
            raise HTTPException(404, "There is no such file, or it is no longer kept.")
        headers = {
            "Content-Disposition": f"attachment; filename*=utf-8''{quote(file.name, safe='')}",
            "X-Content-Type-Options": "nosniff",
        }
        return Response(file.content, media_type="application/octet-stream", headers=headers)

    async def languages(self) -> list[Language]:
        """List the source language and the target language."""
        return [self.direction.source, self.direction.target]

    async def health(self) -> dict[str, str]:
        """The server listens only once it is ready to translate."""
        return {"status": "ok"}

    @asynccontextmanager
    async def _accepting(
        self, request: Request, kind: type[protocol.Fields]
    ) -> AsyncIterator[protocol.Fields]:
        """Check a request, and hold its place in the queue."""
        try:
            given = await protocol.read_fields(request, self.settings.max_bytes)
            self._check_key(given.get("api_key"))
            fields = protocol.validated(kind, given)
            self.direction.check(given["source"], given["target"])
            if self.accepted >= self.settings.max_queue:
                full = f"The queue is full, with {self.accepted} requests. Try again shortly."
                raise HTTPException(429, full, {"Retry-After": "1"})
            self.accepted += 1
            try:
                yield fields
            finally:
                self.accepted -= 1
        except PenaltyBeamError as error:
            raise HTTPException(400, str(error)) from error
        finally:
            await request.close()

    def _check_key(self, given: object) -> None:
        key, offered = self.settings.api_key, given if isinstance(given, str) else ""
        if key and not secrets.compare_digest(offered.encode(), key.encode()):
            raise HTTPException(403, "Invalid API key.")


def create_app(scheduler: Scheduler, settings: Settings) -> FastAPI:
    routes = _Routes(scheduler, settings)
    app = FastAPI(title="penalty-beam", summary="Translation, in LibreTranslate's protocol.")
    app.add_middleware(Gate, settings=settings)

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return error_response(error)

    forms = "application/json", "application/x-www-form-urlencoded", _MULTIPART
    for path, route, body in (
        ("/translate", routes.translate, protocol.body_schema(TextFields, *forms)),
        ("/translate_file", routes.translate_file, protocol.body_schema(FileFields, _MULTIPART)),
    ):
        app.post(path, responses=_ERRORS, openapi_extra=body, response_model_exclude_none=True)(
            route
        )
    app.get("/download_file/{token}", response_class=Response)(routes.download_file)
    app.get("/languages")(routes.languages)
    app.get("/health")(routes.health)
    return app
