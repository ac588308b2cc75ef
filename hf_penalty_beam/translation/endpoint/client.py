"""Chat completions from an OpenAI-compatible server. urllib3 sends them, and does the waiting."""

import ipaddress
import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event, Semaphore
from typing import Any, NamedTuple, Self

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
_MAX_RETRY_AFTER_SECONDS = 600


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


class _RejectedError(EndpointError):
    """The server is there, and gave no completion for this request."""


class _PatientRetry(urllib3.Retry):
    """Retries for some seconds from the first failure, or until the work is `stopped`."""

    seconds: float
    connect_seconds: float
    stopped: Event
    is_probe: bool
    first_failure: float | None = None

    def new(self, **changes: Any) -> Self:
        other = super().new(**changes)
        vars(other).update(vars(self) | vars(other))
        other.first_failure = self.first_failure or time.monotonic()
        return other

    def is_exhausted(self) -> bool:
        if self.stopped.is_set() or super().is_exhausted():
            return True
        if not self.is_probe and sum(one.status == 500 for one in self.history) >= _TRIES:
            return True
        is_absent = all(
            isinstance(one.error, exceptions.ConnectTimeoutError) for one in self.history
        )
        waited = time.monotonic() - (self.first_failure or 0)
        return waited > (self.connect_seconds if is_absent else self.seconds)

    def parse_retry_after(self, retry_after: str) -> float:
        try:
            return super().parse_retry_after(retry_after.partition(".")[0])
        except exceptions.InvalidHeader:
            return 0  # The usual backoff applies.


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
    pool: urllib3.PoolManager
    slots: Semaphore  # A request keeps its slot while it waits, so a busy server gets no others.
    has_answered: bool = False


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
        with self._connections.slots:
            with suppress(_RejectedError):
                return self._completion(body, stopped)
            self._completion(probe, stopped, is_probe=True)
            with suppress(_RejectedError):
                return self._completion(body, stopped)
            return Answer(is_refused=True)

    @property
    def _connections(self) -> _Connections:
        """A forked process must not use its parent's sockets."""
        if os.getpid() not in self._by_process:
            pool = urllib3.PoolManager(maxsize=self.concurrency, timeout=self.timeout)
            self._by_process.setdefault(
                os.getpid(), _Connections(pool, Semaphore(self.concurrency))
            )
        return self._by_process[os.getpid()]

    @property
    def _key(self) -> str:
        """Read for each request, so that no object holds it."""
        key = os.environ.get(self.key_variable, "").strip() if self.key_variable else ""
        if not (key.isascii() and key.isprintable()):
            raise EndpointError(f"{self.key_variable} has a character that no key has.")
        return key

    def _completion(self, body: dict[str, Any], stopped: Event, is_probe: bool = False) -> Answer:
        for _ in range(_TRIES):
            response = self._post(body, stopped, is_probe)
            if response.status != 200:
                raise self._status_error(response, body["model"])
            with suppress(ValidationError):
                choice = _Completion.model_validate_json(response.data).choices[0]
                self._connections.has_answered, message = True, choice.message
                return Answer(
                    message.content or "",
                    choice.finish_reason in ("length", "abort", "error"),
                    bool(message.refusal) or choice.finish_reason == "content_filter",
                    bool(message.reasoning or message.reasoning_content),
                )
        raise _RejectedError(f"{self.url} gives malformed answers, which are no chat completions.")

    def _post(
        self, body: dict[str, Any], stopped: Event, is_probe: bool
    ) -> urllib3.BaseHTTPResponse:
        if stopped.is_set():
            raise EndpointError("The work was stopped.")
        retry = _PatientRetry(
            total=None,
            other=0,  # Such as a wrong certificate.
            allowed_methods=["POST"],
            status_forcelist=[500, *_BUSY],
            raise_on_status=False,
            backoff_factor=0.1,
            backoff_max=4,
            retry_after_max=_MAX_RETRY_AFTER_SECONDS,
        )
        retry.stopped, retry.is_probe = stopped, is_probe
        retry.seconds = retry.connect_seconds = self.timeout / 2
        if not self._connections.has_answered:
            retry.connect_seconds = min(retry.seconds, _FIRST_CONTACT_SECONDS)
        try:
            return self._connections.pool.request(
                "POST",
                f"{self.url}/chat/completions",
                body=json.dumps(body),
                headers={"Content-Type": "application/json"}
                | ({"Authorization": f"Bearer {key}"} if (key := self._key) else {}),
                retries=retry,
                redirect=False,
            )
        except exceptions.HTTPError as error:
            raise EndpointError(self._connection_fault(error)) from None

    def _connection_fault(self, error: Exception) -> str:
        reason = (error.reason or error) if isinstance(error, exceptions.MaxRetryError) else error
        if isinstance(reason, exceptions.ReadTimeoutError):
            return f"{self.url} timed out after {self.timeout:g} s. Lower --concurrency, or raise --timeout."
        if isinstance(reason, exceptions.ProtocolError):
            return f"{self.url} drops the connection before it has answered."
        cause = self._quoted(str(reason.__cause__ or reason))
        return f"Cannot connect to {self.url} ({cause}). Is the server running?"

    def _status_error(self, response: urllib3.BaseHTTPResponse, model: str) -> EndpointError:
        status = response.status
        if status in (401, 403):  # Its text may quote a part of the key.
            advice = (
                f"Set {self.key_variable} to the right one"
                if self.key_variable
                else f"None was sent: a project's endpoint gets it once {TRUST_VARIABLE} lists it"
            )
            return EndpointError(f"{self.url} does not accept the key ({status}). {advice}.")
        if response.get_redirect_location():
            return EndpointError(f"{self.url} redirects ({status}). Name the server's own address.")
        said = self._quoted(response.data.decode(errors="replace"))
        if status in _BUSY:
            return EndpointError(f"{self.url} stays busy or unavailable ({status}): {said}")
        if status == 404:
            return EndpointError(
                f"{self.url} has no model {model}, or is the wrong path (404): {said}"
            )
        kind = _RejectedError if status in _MAY_BE_THE_TEXT else EndpointError
        return kind(f"{self.url} fails for the model {model} ({status}): {said}")

    def _quoted(self, text: str) -> str:
        """A server's words, as one short line without the key."""
        with suppress(ValueError, LookupError, TypeError):
            error = json.loads(text)["error"]
            text = str(error["message"] if isinstance(error, dict) else error)
        text = text.replace(key, "***") if (key := self._key) else text
        return "".join(filter(str.isprintable, " ".join(text.split())[:200]))
