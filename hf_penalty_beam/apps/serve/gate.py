"""What every request passes first: it must be small, prompt and meant for us."""

import asyncio
import logging
import traceback
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .settings import Settings, is_loopback

logger = logging.getLogger(__name__)

_DRAIN_SECONDS = 2
_ARRIVING_BODIES = 32  # The memory for all that are still arriving, in bodies of the largest size.


def error_response(error: HTTPException) -> JSONResponse:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


class Gate:
    """Reads the whole body, then runs the app, and cancels it if the client goes away."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.settings = app, settings
        self._arriving: dict[
            asyncio.Timeout, bytearray
        ] = {}  # The one silent for longest is first.
        self._arriving_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        try:
            request = Request(scope, receive)
            self._check_host(request)
            body = await self._body(request)
        except ClientDisconnect:
            return
        except HTTPException as error:
            return await _refuse(error_response(error), receive, send)

        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        work = asyncio.ensure_future(self._run(scope, replay, send))
        gone = asyncio.ensure_future(receive())  # After the body, only a disconnect can come.
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            gone.cancel()

    async def _run(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.app(scope, receive, send)
        except Exception as error:
            # Its message may quote the user's text, so only its type and its place are logged.
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error("A request failed with %s:\n%s", type(error).__name__, frames)
            failure = HTTPException(500, "The translation failed. The server's log says where.")
            await error_response(failure)(scope, receive, send)

    def _check_host(self, request: Request) -> None:
        """A web page can point its own domain at this machine, and would then read our answers."""
        host = request.headers.get("host", "").partition(":")[0]
        if not self.settings.api_key and "." in host and not is_loopback(host):
            raise HTTPException(403, "Without an API key, the server answers only as localhost.")

    async def _body(self, request: Request) -> bytes:
        most = self.settings.max_bytes
        self._check_size(int(request.headers.get("content-length", 0)))
        body = bytearray()
        try:
            async with (deadline := asyncio.timeout(self.settings.upload_seconds)):
                while self._add(deadline, body, await request.receive()):
                    # The longest silent make room, so that they cannot keep prompt clients out.
                    while self._arriving_bytes > _ARRIVING_BODIES * most:
                        stalled = next(iter(self._arriving))
                        self._forget(stalled)
                        if not stalled.expired():
                            stalled.reschedule(0)
            return bytes(body)
        except TimeoutError:
            raise HTTPException(408, "The request took too long to arrive.") from None
        finally:
            self._forget(deadline)

    def _add(self, deadline: asyncio.Timeout, body: bytearray, message: Message) -> bool:
        """Whether more is to come."""
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        if not deadline.when():  # It had to make room just as this came.
            raise TimeoutError
        chunk = message.get("body", b"")
        self._check_size(len(body) + len(chunk))
        body += chunk
        self._arriving_bytes += len(chunk)
        self._arriving[deadline] = self._arriving.pop(deadline, body)
        return message.get("more_body", False)

    def _forget(self, deadline: asyncio.Timeout) -> None:
        body = self._arriving.pop(deadline, bytearray())
        self._arriving_bytes -= len(body)
        body.clear()

    def _check_size(self, size: int) -> None:
        if size > (most := self.settings.max_bytes):
            raise HTTPException(413, f"The request is larger than {most:,} bytes. Split it.")


async def _refuse(response: JSONResponse, receive: Receive, send: Send) -> None:
    """Answer at once, and close a little later: a client that is still sending would see only a reset."""
    headers = [*response.raw_headers, (b"connection", b"close")]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            while (await receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})
