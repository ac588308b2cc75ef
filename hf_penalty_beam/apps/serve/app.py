"""The FastAPI application and its routes."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from ...formats.registry import FORMATS
from ...utils.errors import EndpointError, PenaltyBeamError
from . import protocol
from .directions import language_name
from .downloads import Downloads
from .middleware import RequestLimitsMiddleware, error_response
from .protocol import (
    DetectedLanguage,
    DetectFields,
    FileFields,
    FileUrlResponse,
    FrontendSettings,
    ListedLanguage,
    NamedLanguage,
    TextFields,
    TextResponse,
)
from .service import TranslationService
from .settings import ServerSettings

logger = logging.getLogger(__name__)

_MULTIPART = "multipart/form-data"
_ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": protocol.ErrorResponse, "description": meaning}
    for status, meaning in {
        400: "The request is invalid.",
        403: "The API key is wrong.",
        408: "The request took too long to arrive.",
        413: "The request is too large.",
        429: "The queue is full.",
        502: "The server behind --endpoint is not available.",
    }.items()
}


class _Endpoints:
    def __init__(self, service: TranslationService, settings: ServerSettings) -> None:
        self.service, self.settings, self.downloads = service, settings, Downloads()
        self.accepted = 0  # Requests that are accepted and not yet answered.

    async def translate(self, request: Request) -> TextResponse:
        """Translate a text, or a list of them."""
        async with self._accepting(request, TextFields) as fields:
            return await self.service.translate(fields)

    async def translate_file(self, request: Request) -> FileUrlResponse:
        """Translate a file, and give the address of the result."""
        async with self._accepting(request, FileFields) as fields:
            file = await self.service.translate_file(fields)
        url = request.url_for("download_file", token=self.downloads.add(file))
        return FileUrlResponse(translatedFileUrl=str(url))

    async def download_file(self, token: str) -> Response:
        """Fetch a translated file."""
        if (file := self.downloads.get(token)) is None:
            raise HTTPException(404, "There is no such file, or it is no longer kept.")
        headers = {
            "Content-Disposition": f"attachment; filename*=utf-8''{quote(file.name, safe='')}",
            "X-Content-Type-Options": "nosniff",
        }
        return Response(file.content, media_type="application/octet-stream", headers=headers)

    async def detect(self, request: Request) -> list[DetectedLanguage]:
        """Detect a text's language, which need not be one of the server's."""
        async with self._accepting(request, DetectFields) as fields:
            return [await asyncio.to_thread(self.service.detect, fields.q)]

    async def languages(self) -> list[ListedLanguage]:
        """List the languages, each with those that it can be translated into."""
        return self.service.directions.list_languages()

    async def frontend_settings(self) -> FrontendSettings:
        """Describe the server's features, for LibreTranslate's client apps."""
        source, target = (
            NamedLanguage(code=code, name=language_name(code))
            for code in self.service.directions.default_pairs[0]
        )
        return FrontendSettings(
            keyRequired=bool(self.settings.api_key),
            apiKeys=bool(self.settings.api_key),
            charLimit=self.settings.max_bytes // 12,  # A percent-encoded character takes up to 12.
            language={"source": source, "target": target},
            supportedFilesFormat=[
                suffix for format in FORMATS.values() for suffix in format.suffixes.split()
            ],
        )

    async def health(self) -> dict[str, str]:
        """The server listens only once it is ready to translate."""
        return {"status": "ok"}

    @asynccontextmanager
    async def _accepting(
        self, request: Request, schema: type[protocol.Fields]
    ) -> AsyncIterator[protocol.Fields]:
        """Validate a request and yield its fields. It counts toward `max_queue` until the block ends."""
        try:
            given = await protocol.read_fields(request, self.settings.max_bytes)
            self._check_key(given.get("api_key"))
            fields = protocol.validated(schema, given)
            if self.accepted >= self.settings.max_queue:
                full = f"The queue is full, with {self.accepted} requests. Try again shortly."
                raise HTTPException(429, full, {"Retry-After": "1"})
            self.accepted += 1
            try:
                yield fields
            finally:
                self.accepted -= 1
        except EndpointError as error:  # Its words may name a private address.
            logger.error("%s", error)
            raise HTTPException(502, "The model's server is not available.") from error
        except PenaltyBeamError as error:
            raise HTTPException(400, str(error)) from error
        finally:
            await request.close()

    def _check_key(self, given: object) -> None:
        key, offered = self.settings.api_key, given if isinstance(given, str) else ""
        if key and not secrets.compare_digest(offered.encode(), key.encode()):
            raise HTTPException(403, "Invalid API key.")


def create_app(service: TranslationService, settings: ServerSettings) -> FastAPI:
    routes = _Endpoints(service, settings)
    app = FastAPI(title="penalty-beam", summary="Translation, in LibreTranslate's protocol.")
    app.add_middleware(RequestLimitsMiddleware, settings=settings)
    if settings.origins:  # Added last, so it is outermost and a web page can read errors too.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Content-Disposition", "Retry-After"],
        )

    @app.exception_handler(HTTPException)
    async def handle_error(_: Request, error: HTTPException) -> Response:
        return error_response(error)

    media_types = "application/json", "application/x-www-form-urlencoded", _MULTIPART
    for path, route, body in (
        ("/translate", routes.translate, protocol.body_schema(TextFields, *media_types)),
        ("/translate_file", routes.translate_file, protocol.body_schema(FileFields, _MULTIPART)),
        ("/detect", routes.detect, protocol.body_schema(DetectFields, *media_types)),
    ):
        app.post(path, responses=_ERRORS, openapi_extra=body, response_model_exclude_none=True)(
            route
        )
    app.get("/download_file/{token}", response_class=Response)(routes.download_file)
    app.get("/languages")(routes.languages)
    app.get("/frontend/settings")(routes.frontend_settings)
    app.get("/health")(routes.health)
    return app
