"""Chat completions from an OpenAI-compatible server, with patience for one that fails."""

import ipaddress
import json
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from threading import Event, Lock, Semaphore
from typing import Any, NamedTuple

import urllib3
from pydantic import BaseModel, Field, ValidationError
from urllib3 import exceptions

from ...utils.errors import EndpointError, PenaltyBeamError
from ..sharing import TransientCache

KEY_VARIABLE = "PENALTY_BEAM_ENDPOINT_KEY"
TRUST_VARIABLE = "PENALTY_BEAM_TRUSTED_ENDPOINTS"  # Those of a project that may have the key.
MAX_CONCURRENCY = 1024
_BUSY = (408, 425, 429, 502, 503, 504, 529)
_MAY_BE_THE_TEXT = (400, 413, 422, 500)  # As for a text that is too long, or is filtered.
_TRIES = 4  # For an internal error or a malformed answer, which waiting seldom mends.
_FIRST_CONTACT_SECONDS = 5  # A server that has never answered is probably not there.
_BACKOFF_SECONDS = (0, 0.2, 0.4, 0.8, 1.6, 3.2, 4)
_RETRY_AFTER = urllib3.Retry(retry_after_max=600)  # Only to read that header.


class Answer(NamedTuple):
    text: str = ""
    is_cut: bool = False
    is_refused: bool = False
    has_reasoning: bool = False  # The server gave the model's thinking in a field of its own.


class _ChatMessage(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(BaseModel):
    message: _ChatMessage
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


@dataclass(eq=False)
class _FailedRequestError(Exception):
    """Why a request gave no completion, and how far it is worth trying again."""

    reason: str
    tries: float = math.inf
    seconds: float = math.inf  # From the first failure.
    retry_after: float = 0
    may_be_the_text: bool = False


def base_url(url: str) -> str:
    """The address below which `/chat/completions` lies. A bare host stands for its `/v1`."""
    parts = urllib3.util.Url()
    with suppress(exceptions.LocationParseError):
        parts = urllib3.util.parse_url(url.strip())
    # These errors do not repeat the address, as it may hold a secret.
    if parts.scheme not in ("http", "https") or not parts.host:
        raise PenaltyBeamError("An endpoint is an address such as http://localhost:8080/v1.")
    if parts.auth or parts.query or parts.fragment:
        raise PenaltyBeamError(
            f"An endpoint has no password and no query. Put its key in {KEY_VARIABLE}."
        )
    path = (parts.path or "").rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=path or "/v1").url


def is_on_this_machine(url: str) -> bool:
    host = urllib3.util.parse_url(url).host or ""
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


@dataclass
class _Connections:
    pool: urllib3.HTTPConnectionPool
    path: str
    slots: Semaphore  # A request keeps its slot while it waits, so a busy server gets no others.
    turnstile: Lock = field(default_factory=Lock)
    has_answered: bool = False

    @contextmanager
    def slot(self) -> Iterator[None]:
        """Without the turnstile, a thread could take its slot again at once, and starve another."""
        with self.turnstile:
            self.slots.acquire()
        try:
            yield
        finally:
            self.slots.release()


@dataclass(frozen=True)
class Client:
    """Talks to `url` alone: it follows no redirect, and takes only the key from the environment."""

    url: str
    concurrency: int
    timeout: float
    key_variable: str | None
    _by_process: TransientCache = field(default_factory=TransientCache, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not (1 <= self.concurrency <= MAX_CONCURRENCY and 0 < self.timeout <= 86400):
            raise PenaltyBeamError(
                f"`concurrency` must be from 1 to {MAX_CONCURRENCY}, and `timeout` above 0 and at most a day."
            )

    def answer(self, body: dict[str, Any], probe: dict[str, Any], stopped: Event) -> Answer:
        """`probe` asks for a harmless text. If that is rejected too, the fault is not in `body`."""
        with self._connections.slot():
            if answer := self._completion(body, stopped):
                return answer
            self._completion(probe, stopped, is_probe=True)
            return self._completion(body, stopped) or Answer(is_refused=True)

    @property
    def _connections(self) -> _Connections:
        """A forked process must not use its parent's sockets."""
        if (process := os.getpid()) not in self._by_process:
            url, size = f"{self.url}/chat/completions", self.concurrency
            pool = urllib3.connection_from_url(url, maxsize=size, timeout=self.timeout)
            path = urllib3.util.parse_url(url).request_uri
            self._by_process.setdefault(process, _Connections(pool, path, Semaphore(size)))
        return self._by_process[process]

    @property
    def _key(self) -> str:
        """Read for each request, so that no object holds it."""
        key = os.environ.get(self.key_variable, "").strip() if self.key_variable else ""
        if not (key.isascii() and key.isprintable()):
            raise EndpointError(f"{self.key_variable} has a character that no key has.")
        return key

    def _completion(
        self, body: dict[str, Any], stopped: Event, is_probe: bool = False
    ) -> Answer | None:
        """Try again for half of `timeout`. None if the server may have rejected only this text."""
        first_failure = math.inf
        for tries in count(1):
            if stopped.is_set():
                raise EndpointError("The work was stopped.")
            try:
                return self._request(body, is_probe)
            except _FailedRequestError as error:
                failure, first_failure = error, min(first_failure, time.monotonic())
            waited = time.monotonic() - first_failure
            if tries >= failure.tries or waited > min(failure.seconds, self.timeout / 2):
                break
            stopped.wait(failure.retry_after or _BACKOFF_SECONDS[:tries][-1])
        if is_probe or not failure.may_be_the_text:
            raise EndpointError(failure.reason)
        return None

    def _request(self, body: dict[str, Any], is_probe: bool) -> Answer:
        connections, headers = self._connections, {"Content-Type": "application/json"}
        if key := self._key:
            headers["Authorization"] = f"Bearer {key}"
        try:
            response = connections.pool.urlopen(
                "POST", connections.path, json.dumps(body), headers, retries=False, redirect=False
            )
            connections.has_answered = True
            if response.status != 200:
                raise self._status_failure(response, body["model"], is_probe)
            choice = _Completion.model_validate_json(response.data).choices[0]
        except exceptions.HTTPError as error:
            raise self._connection_failure(error) from None
        except ValidationError:
            reason = f"{self.url} gives malformed answers, which are no chat completions."
            raise _FailedRequestError(reason, _TRIES, may_be_the_text=True) from None
        message = choice.message
        return Answer(
            message.content or "",
            choice.finish_reason in ("length", "abort", "error"),
            bool(message.refusal) or choice.finish_reason == "content_filter",
            bool(message.reasoning or message.reasoning_content),
        )

    def _connection_failure(self, error: Exception) -> _FailedRequestError:
        if isinstance(error, exceptions.ReadTimeoutError):
            advice = "Lower --concurrency, or raise --timeout."
            return _FailedRequestError(f"{self.url} timed out after {self.timeout:g} s. {advice}")
        if isinstance(error, exceptions.ProtocolError):
            return _FailedRequestError(f"{self.url} drops the connection before it has answered.")
        cause = self._quoted(str(error.__cause__ or error))
        reason = f"Cannot connect to {self.url} ({cause}). Is the server running?"
        if not isinstance(error, exceptions.ConnectTimeoutError):  # Such as a wrong certificate.
            return _FailedRequestError(reason, tries=1)
        seconds = math.inf if self._connections.has_answered else _FIRST_CONTACT_SECONDS
        return _FailedRequestError(reason, seconds=seconds)

    def _status_failure(
        self, response: urllib3.BaseHTTPResponse, model: str, is_probe: bool
    ) -> Exception:
        status, said = response.status, self._quoted(response.data.decode(errors="replace"))
        if status in (401, 403):  # Its text may quote a part of the key.
            advice = (
                f"Set {self.key_variable} to the right one"
                if self.key_variable
                else f"None was sent: a project's endpoint gets it once {TRUST_VARIABLE} lists it"
            )
            return EndpointError(f"{self.url} does not accept the key ({status}). {advice}.")
        if response.get_redirect_location():
            return EndpointError(f"{self.url} redirects ({status}). Name the server's own address.")
        if status in _BUSY:
            reason = f"{self.url} stays busy or unavailable ({status}): {said}"
            return _FailedRequestError(reason, retry_after=_retry_after(response))
        if status == 404:
            reason = f"{self.url} has no model {model}, or is the wrong path (404): {said}"
            return EndpointError(reason)
        # An internal error for a harmless text may pass, as while a model is reloaded.
        tries = 1 if status != 500 else math.inf if is_probe else _TRIES
        reason = f"{self.url} fails for the model {model} ({status}): {said}"
        return _FailedRequestError(reason, tries, may_be_the_text=status in _MAY_BE_THE_TEXT)

    def _quoted(self, text: str) -> str:
        """A server's words, as one short line without the key."""
        with suppress(ValueError, LookupError, TypeError):
            error = json.loads(text)["error"]
            text = str(error["message"] if isinstance(error, dict) else error)
        text = text.replace(key, "***") if (key := self._key) else text
        return "".join(filter(str.isprintable, " ".join(text.split())[:200]))


def _retry_after(response: urllib3.BaseHTTPResponse) -> float:
    with suppress(exceptions.InvalidHeader):
        header = response.headers.get("Retry-After", "0")
        return _RETRY_AFTER.parse_retry_after(header.partition(".")[0])
    return 0
