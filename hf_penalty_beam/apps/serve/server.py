"""Warm up, listen, and finish the accepted requests before stopping."""

import logging
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager

import python_multipart
import uvicorn

from ...formats.registry import parse
from ...text.message import Message
from .app import create_app
from .directions import ServedDirection, ServedDirections
from .scheduler import Scheduler
from .service import TranslationService
from .settings import ServerSettings

logger = logging.getLogger(__name__)

_SAMPLE = "<p>Open <b>the file</b> at https://example.org. It has 2 pages, and {name} wrote it.</p>"


@contextmanager
def listening(
    directions: ServedDirections, settings: ServerSettings, server_socket: socket.socket
) -> Iterator[uvicorn.Server]:
    """Yield a warmed-up server. Its `run([server_socket])` returns after SIGTERM or `should_exit`."""
    defaults = [directions.get(*pair) for pair in directions.default_pairs]
    on_gpu = all(not direction.base.on_cpu for direction in defaults)
    with _logs_without_user_text(), closing(Scheduler(on_gpu)) as scheduler:
        app = create_app(TranslationService(directions, scheduler), settings)
        # An access log would show query strings, which may hold text and keys.
        config = uvicorn.Config(app, access_log=False, log_level="warning", ws="none")
        config.load()
        for direction in defaults:
            _warm_up(scheduler, direction)
        server_socket.listen(config.backlog)
        host, port = server_socket.getsockname()[:2]
        logger.info("Ready at http://%s:%d", f"[{host}]" if ":" in host else host, port)
        yield uvicorn.Server(config)


@contextmanager
def _logs_without_user_text() -> Iterator[None]:
    """Warnings about a document or a form may quote it, so only the server's own lines are logged."""
    levels = {
        "hf_penalty_beam": "CRITICAL",
        python_multipart.__name__: "CRITICAL",
        "hf_penalty_beam.apps.serve": "INFO",
    }
    before = {name: logging.getLogger(name).level for name in levels}
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)
    try:
        yield
    finally:
        for name, old in before.items():
            logging.getLogger(name).setLevel(old)


def _warm_up(scheduler: Scheduler, direction: ServedDirection) -> None:
    """Translate one text and one batch, since the first calls import modules and prepare the weights."""
    scheduler.submit(direction, list(parse(_SAMPLE, "html").messages())).result()
    if not direction.base.is_served:  # Its requests may cost money.
        scheduler.submit(direction, [Message(f"Read page {n} again.") for n in range(32)]).result()
