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
from .directions import Direction, Directions
from .scheduler import Scheduler
from .service import Service
from .settings import Settings

logger = logging.getLogger(__name__)

_SAMPLE = "<p>Open <b>the file</b> at https://example.org. It has 2 pages, and {name} wrote it.</p>"


@contextmanager
def listening(
    directions: Directions, settings: Settings, bound: socket.socket
) -> Iterator[uvicorn.Server]:
    """A server that is ready for `run([bound])`, which returns after SIGTERM or `should_exit`."""
    own = [directions.get(*pair) for pair in directions.own]
    on_gpu = all(one.base.model.device.type != "cpu" for one in own)
    with _discreet_logs(), closing(Scheduler(on_gpu)) as scheduler:
        app = create_app(Service(directions, scheduler), settings)
        # An access log would show query strings, which may hold text and keys.
        config = uvicorn.Config(app, access_log=False, log_level="warning", ws="none")
        config.load()
        for direction in own:
            _warm_up(scheduler, direction)
        bound.listen(config.backlog)
        host, port = bound.getsockname()[:2]
        logger.info("Ready at http://%s:%d", f"[{host}]" if ":" in host else host, port)
        yield uvicorn.Server(config)


@contextmanager
def _discreet_logs() -> Iterator[None]:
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


def _warm_up(scheduler: Scheduler, direction: Direction) -> None:
    """The first calls import modules and prepare the weights, for one text and for a batch."""
    scheduler.submit(direction, list(parse(_SAMPLE, "html").messages())).result()
    scheduler.submit(direction, [Message(f"Read page {n} again.") for n in range(32)]).result()
