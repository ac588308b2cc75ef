"""Where the server listens, and what it accepts."""

import ipaddress
import re
import socket
from dataclasses import dataclass

from ...utils.errors import PenaltyBeamError

KEY_VARIABLE = "PENALTY_BEAM_API_KEY"
_RECEIVE_BUFFER = 32 << 10


@dataclass(frozen=True)
class ServerSettings:
    host: str = "127.0.0.1"
    port: int = 5000  # LibreTranslate's default.
    api_key: str | None = None
    max_bytes: int = 1 << 20  # The largest request body.
    max_queue: int = 128  # Requests that are accepted and not yet answered.
    origins: tuple[str, ...] = ()  # The CORS origins of web pages that may call the server.
    upload_seconds: float = 30

    def __post_init__(self) -> None:
        if not (self.api_key or is_loopback(self.host)):
            raise PenaltyBeamError(
                f"Listening on {self.host!r} needs an API key. Set {KEY_VARIABLE}, or pass --api-key."
            )
        for origin in self.origins:
            if not re.fullmatch(r"\*|[a-z][a-z\d+.-]*://[^\s/?#*@]+", origin):
                raise PenaltyBeamError(
                    f"{origin!r} is no origin. Give a scheme and a host, as in https://example.org."
                )

    def bind(self) -> socket.socket:
        """Bind a socket to the port. Connections are refused until the socket listens."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        # asyncio turns off Nagle's algorithm only on a socket that names its protocol.
        bound = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        try:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            # A small buffer: every connection's is read whole, before the upload limits apply.
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
            bound.bind((self.host, self.port))
        except OSError as error:
            bound.close()
            raise PenaltyBeamError(
                f"Cannot listen on {self.host}, port {self.port}: {error.strerror}."
            ) from error
        return bound


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
