"""ASGI middleware that checks each request's Host header, and limits its size and upload time."""

import asyncio
import logging
import traceback
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .settings import ServerSettings, is_loopback

logger = logging.getLogger(__name__)

_DRAIN_SECONDS = 2  # How long a refused client may go on sending before its connection is closed.
_MAX_BUFFERED_BODIES = 32  # Unfinished uploads may hold this many times `max_bytes` in all.


def error_response(error: HTTPException) -> JSONResponse:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


class RequestLimitsMiddleware:
    """Reads the whole body, then runs the app, and cancels it if the client disconnects."""

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self.app, self.settings = app, settings
        # The unfinished bodies, by their deadlines. The one that has been idle longest is first.
        self._uploads: dict[asyncio.Timeout, bytearray] = {}
        self._buffered_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        try:
            request = Request(scope, receive)
            self._check_host(request)
            body = await self._read_body(request)
        except ClientDisconnect:
            return
        except HTTPException as error:
            return await _send_and_close(error_response(error), receive, send)

        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        work = asyncio.ensure_future(self._run_app(scope, replay, send))
        disconnect = asyncio.ensure_future(receive())  # After the body, only a disconnect can come.
        try:
            await asyncio.wait([work, disconnect], return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            disconnect.cancel()

    async def _run_app(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.app(scope, receive, send)
        except Exception as error:
            # The error may quote the user's text, so only its type and traceback are logged.
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error("A request failed with %s:\n%s", type(error).__name__, frames)
            failure = HTTPException(500, "The translation failed. The server's log says where.")
            await error_response(failure)(scope, receive, send)

    def _check_host(self, request: Request) -> None:
        """Prevent DNS rebinding, by which a web page points its own domain at this machine."""
        host = request.headers.get("host", "").partition(":")[0]
        if not self.settings.api_key and "." in host and not is_loopback(host):
            raise HTTPException(403, "Without an API key, the server answers only as localhost.")

    async def _read_body(self, request: Request) -> bytes:
        max_bytes = self.settings.max_bytes
        self._check_size(int(request.headers.get("content-length", 0)))
        body = bytearray()
        try:
            async with (deadline := asyncio.timeout(self.settings.upload_seconds)):
                while self._add_chunk(deadline, body, await request.receive()):
                    # Time out the uploads that have been idle longest, so they cannot block others.
                    while self._buffered_bytes > _MAX_BUFFERED_BODIES * max_bytes:
                        stalled = next(iter(self._uploads))
                        self._drop_upload(stalled)
                        if not stalled.expired():
                            stalled.reschedule(0)
            return bytes(body)
        except TimeoutError:
            raise HTTPException(408, "The request took too long to arrive.") from None
        finally:
            self._drop_upload(deadline)

    def _add_chunk(self, deadline: asyncio.Timeout, body: bytearray, message: Message) -> bool:
        """Append a chunk to `body`, and return whether more chunks follow."""
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        if not deadline.when():  # The upload was evicted just as this chunk arrived.
            raise TimeoutError
        chunk = message.get("body", b"")
        self._check_size(len(body) + len(chunk))
        body += chunk
        self._buffered_bytes += len(chunk)
        self._uploads[deadline] = self._uploads.pop(deadline, body)
        return message.get("more_body", False)

    def _drop_upload(self, deadline: asyncio.Timeout) -> None:
        body = self._uploads.pop(deadline, bytearray())
        self._buffered_bytes -= len(body)
        body.clear()

    def _check_size(self, size: int) -> None:
        if size > (max_bytes := self.settings.max_bytes):
            raise HTTPException(413, f"The request is larger than {max_bytes:,} bytes. Split it.")


async def _send_and_close(response: JSONResponse, receive: Receive, send: Send) -> None:
    """Answer at once, and close a little later: a client that is still sending would see only a reset."""
    headers = [*response.raw_headers, (b"connection", b"close")]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            while (await receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})
