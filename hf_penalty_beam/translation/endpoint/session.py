"""The threads of one call, which keep the server busy while each message takes its own route."""

import json
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress
from threading import Event, Lock, Thread
from typing import Any, TypeVar

from .client import Answer, Client

Item = TypeVar("Item")
Result = TypeVar("Result")

_PAUSE_SECONDS = 0.05


class Session:
    """Threads take turns to compute, and give up their turn only while they wait for answers."""

    def __init__(self, client: Client, probe: dict[str, Any]) -> None:
        self.client, self.probe = client, probe
        self._turn, self._stopped = Lock(), Event()
        self._asked: dict[str, Future[Answer]] = {}
        self._errors: list[Exception] = []

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item], pause: Callable[[], None]
    ) -> Generator[Result, None, None]:
        """Yield each item's result in order. After an error, or once closed, nothing more is sent."""

        def in_turn(item: Item) -> Result:
            with self._turn:
                return work(item)

        futures, run = self._queue(in_turn, items)
        try:
            # Twice as many, so that a request is ready whenever a slot is free.
            _start_threads(run, min(len(items), 2 * self.client.concurrency))
            for future in futures:
                pause()
                while not wait([future], _PAUSE_SECONDS).done:
                    pause()
                yield future.result()
        finally:
            self._stopped.set()

    def answers(self, bodies: Sequence[dict[str, Any]]) -> list[Answer]:
        """Called by `work`. A request that was made before is not sent again."""
        if not bodies:
            return []
        keys = [json.dumps(body) for body in bodies]
        new = {key: body for key, body in zip(keys, bodies, strict=True) if key not in self._asked}
        futures, send = self._queue(self._answer, list(new.values()))
        self._asked.update(zip(new, futures, strict=True))
        self._turn.release()
        try:
            _start_threads(send, min(len(new), self.client.concurrency) - 1)
            send()  # Most often there is one request, and this thread would only wait for it.
            return [self._asked[key].result() for key in keys]
        finally:
            self._turn.acquire()

    def _answer(self, body: dict[str, Any]) -> Answer:
        return self.client.answer(body, self.probe, self._stopped)

    def _queue(
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> tuple[list[Future[Result]], Callable[[], None]]:
        """Each item's future, and a function that works on them. Several threads may call it."""
        futures = [Future[Result]() for _ in items]
        waiting = deque(zip(items, futures, strict=True))

        def run() -> None:
            with suppress(IndexError):
                while True:
                    item, future = waiting.popleft()
                    try:
                        if self._stopped.is_set():
                            raise CancelledError
                        future.set_result(work(item))
                    except Exception as error:
                        self._errors.append(error)
                        self._stopped.set()
                        future.set_exception(self._errors[0])  # The others only follow from it.

        return futures, run


def _start_threads(run: Callable[[], None], count: int) -> None:
    """They are daemons. An executor's would hold up Ctrl-C until a stalled request ends."""
    for _ in range(count):
        Thread(target=run, daemon=True).start()
