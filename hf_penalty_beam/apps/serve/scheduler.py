"""One thread translates for every request, in batches that they share fairly."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Condition, Thread
from typing import NamedTuple

from ...text.message import Message
from ...text.translation import Translation
from .directions import Direction

# Characters in a batch. Larger ones gain little, and make a short request wait longer.
_CPU_BATCH, _GPU_BATCH = 5_000, 50_000
_SHORT_SHARE = 0.2  # Of a batch: the most that a short request costs.
_PATIENCE_SECONDS = 1
_LEAST_COST = 50  # So that a batch of very short messages is bounded too.
_GATHERING_SHARE, _GATHERING_SECONDS = 0.1, 0.05  # Of the last batch's time, and at most.


class _Kind(NamedTuple):
    """Requests of one kind can share a batch."""

    direction: Direction
    hypotheses: int  # To return for each message, or 0 for the translation alone.
    is_short: bool


@dataclass(eq=False)
class _Request:
    kind: _Kind
    messages: Sequence[Message]
    costs: list[int]  # Of each message.
    served: int  # The clock's reading when it came, plus the cost of what has been taken from it.
    left: int  # The cost of the rest.
    taken: int = 0
    results: dict[int, Translation] = field(default_factory=dict)
    future: Future[list[Translation]] = field(default_factory=Future)

    @property
    def cost(self) -> int:
        """Of its next message."""
        return self.costs[self.taken]


_Batch = dict[_Request, list[int]]  # The places of the messages that are taken from each.


class Scheduler:
    """Self-clocked fair queueing, by characters: a new request is served soon, and none starves.

    Characters only estimate the work, since a line may loop or be searched again. So a batch lets
    others pass when the translator pauses in it: short requests at once, and after a second any that
    cost half as much. A message goes to the translator whole, however long it is, so that its
    translation is the same as anywhere else.
    """

    def __init__(self, on_gpu: bool = False) -> None:
        self.batch_size = _GPU_BATCH if on_gpu else _CPU_BATCH
        self._waiting: list[_Request] = []
        self._running: set[_Request] = set()  # In the batch under way, or in one that it passes.
        self._clock, self._closed, self._changed = 0, False, Condition()
        self._thread = Thread(target=self._work, name="translator", daemon=True)
        self._thread.start()

    def submit(
        self, direction: Direction, messages: Sequence[Message], alternatives: int = 0
    ) -> Future[list[Translation]]:
        """Cancelling the future drops the work that is left."""
        hypotheses = alternatives and alternatives + 1  # The first is the translation itself.
        widening = max(1, hypotheses / direction.base.beams)
        costs = [int(widening * max(_LEAST_COST, len(one.text))) for one in messages]
        kind = _Kind(direction, hypotheses, sum(costs) <= _SHORT_SHARE * self.batch_size)
        with self._changed:
            request = _Request(kind, messages, costs, self._clock, sum(costs))
            if messages:
                self._waiting.append(request)
                self._changed.notify()
            else:
                request.future.set_result([])
        return request.future

    def close(self) -> None:
        """Finish what was submitted, and end the thread."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if not self._waiting:
                    return
            began = time.monotonic()
            answered = self._turn()
            self._gather(answered, _GATHERING_SHARE * (time.monotonic() - began))

    def _gather(self, answered: int, seconds: float) -> None:
        """Give the clients just answered a moment to ask again, or they stay apart in small batches."""

        def is_full() -> bool:
            cost = sum(one.left for one in self._waiting)
            return len(self._waiting) >= expected or cost >= self.batch_size

        with self._changed:
            expected = len(self._waiting) + answered
            self._changed.wait_for(is_full, min(seconds, _GATHERING_SECONDS))

    def _turn(self, most: float = math.inf) -> int:
        """Translate one batch, and count the requests that it ends."""
        if batch := self._take(most):
            self._running.update(batch)
            self._answer(batch)
            self._running.difference_update(batch)
        return sum(not request.left for request in batch)

    def _take(self, most: float) -> _Batch:
        """Messages that cost `most` in all, or short requests unless that would nest without end."""
        admits_short = not any(request.kind.is_short for request in self._running)

        def limit(request: _Request) -> float:
            return math.inf if request.kind.is_short and admits_short else most

        def due(request: _Request) -> int:
            return request.served + min(request.cost, self.batch_size)

        def is_ready(request: _Request) -> bool:
            return request.left > 0 and request.cost <= limit(request)

        batch, room = defaultdict[_Request, list[int]](list), float(self.batch_size)
        with self._changed:
            self._waiting = [one for one in self._waiting if not one.future.done()]
            ready = [one for one in self._waiting if one not in self._running and is_ready(one)]
            while ready:
                request = min(ready, key=due)
                if not batch:
                    room = min(room, limit(request))
                elif request.cost > room:
                    break
                room, request.served = room - request.cost, due(request)
                request.left -= request.cost
                self._clock = max(self._clock, request.served)
                batch[request].append(request.taken)
                request.taken += 1
                ready = [one for one in ready if one.kind == request.kind and is_ready(one)]
                if not request.left:
                    self._waiting.remove(request)
                    # Its answer is not kept waiting for a request that would not end here anyway.
                    ready = [one for one in ready if one.left <= room]
        return batch

    def _answer(self, batch: _Batch) -> None:
        try:
            results = iter(self._translate(batch))
        except Exception as error:
            for request, places in batch.items():
                if len(batch) == 1:
                    with suppress(InvalidStateError):
                        request.future.set_exception(error)
                elif not request.future.done():  # Only the request that is at fault fails.
                    self._answer({request: places})
            return
        for request, places in batch.items():
            request.results |= {place: next(results) for place in places}
            if len(request.results) == len(request.messages):
                with suppress(InvalidStateError):  # It was cancelled.
                    request.future.set_result([one for _, one in sorted(request.results.items())])

    def _translate(self, batch: _Batch) -> list[Translation]:
        messages = [one.messages[place] for one, places in batch.items() for place in places]
        cost = sum(one.costs[place] for one, places in batch.items() for place in places)
        direction, hypotheses, _ = next(iter(batch)).kind
        began = resume = time.monotonic()

        def pause() -> None:
            nonlocal resume
            if all(request.future.done() for request in batch):
                raise CancelledError
            if (now := time.monotonic()) >= resume:
                self._turn(cost / 2 if now - began > _PATIENCE_SECONDS else 0)
                resume = 2 * time.monotonic() - now  # This batch keeps half of the time.

        return list(direction.translator.stream(messages, pause=pause, alternatives=hypotheses))
