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
from ...utils.errors import EndpointError
from .directions import ServedDirection

# Characters in a batch. Larger ones gain little, and make a short request wait longer.
_CPU_BATCH, _GPU_BATCH = 5_000, 50_000
_SHORT_FRACTION = 0.2  # A request is short if it costs at most this fraction of a batch.
_PREEMPT_AFTER_SECONDS = (
    1  # A batch that runs longer can also be preempted by requests that are not short.
)
_MIN_COST = 50  # Of a message, so that a batch of very short messages is bounded too.
# The wait for new requests between batches: this fraction of the last batch's time, up to a limit.
_WAIT_FRACTION, _MAX_WAIT_SECONDS = 0.1, 0.05


class _BatchKey(NamedTuple):
    """Requests with equal keys can share a batch."""

    direction: ServedDirection
    hypotheses: int  # How many to return for each message, or 0 for the translation alone.
    is_short: bool


@dataclass(eq=False)
class _Request:
    key: _BatchKey
    messages: Sequence[Message]
    costs: list[int]  # Each message's estimated work, in characters.
    virtual_time: (
        int  # The scheduler's clock on arrival, plus the cost of the messages batched so far.
    )
    remaining_cost: int  # The cost of the messages that are not yet batched.
    next_index: int = 0  # The index of the first of those.
    results: dict[int, Translation] = field(default_factory=dict)
    future: Future[list[Translation]] = field(default_factory=Future)

    @property
    def cost(self) -> int:
        return self.costs[self.next_index]


_Batch = dict[_Request, list[int]]  # For each request, the indices of its messages in the batch.


class Scheduler:
    """Self-clocked fair queueing, by characters: a new request is served soon, and none starves.

    Characters only estimate the work, since a line may loop or be searched again. So a running batch
    can be preempted whenever the translator calls `pause`: by short requests at once, and after a
    second by a batch of at most half its cost. A message goes to the translator whole, however long it
    is, so that the server translates it exactly as the library does.
    """

    def __init__(self, on_gpu: bool = False) -> None:
        self.batch_size = _GPU_BATCH if on_gpu else _CPU_BATCH
        self._waiting: list[_Request] = []
        self._running: set[_Request] = set()  # In the current batch, or in a preempted one.
        self._clock, self._closed, self._changed = 0, False, Condition()
        self._thread = Thread(target=self._loop, name="translator", daemon=True)
        self._thread.start()

    def submit(
        self, direction: ServedDirection, messages: Sequence[Message], alternatives: int = 0
    ) -> Future[list[Translation]]:
        """Queue messages for translation. Cancelling the future drops the work that is left."""
        hypotheses = alternatives + 1 if alternatives else 0  # The first is the translation.
        beam_factor = max(1, hypotheses / direction.base.beams)
        costs = [int(beam_factor * max(_MIN_COST, len(message.text))) for message in messages]
        key = _BatchKey(direction, hypotheses, sum(costs) <= _SHORT_FRACTION * self.batch_size)
        with self._changed:
            request = _Request(key, messages, costs, self._clock, sum(costs))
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

    def _loop(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if not self._waiting:
                    return
            began = time.monotonic()
            answered = self._run_next_batch()
            self._wait_for_requests(answered, _WAIT_FRACTION * (time.monotonic() - began))

    def _wait_for_requests(self, answered: int, seconds: float) -> None:
        """Wait briefly for the clients just answered to send again, so that they share the next batch."""

        def is_full() -> bool:
            cost = sum(other.remaining_cost for other in self._waiting)
            return len(self._waiting) >= expected or cost >= self.batch_size

        with self._changed:
            expected = len(self._waiting) + answered
            self._changed.wait_for(is_full, min(seconds, _MAX_WAIT_SECONDS))

    def _run_next_batch(self, max_cost: float = math.inf) -> int:
        """Translate one batch, and return how many requests it completes."""
        if batch := self._next_batch(max_cost):
            self._running.update(batch)
            self._run_batch(batch)
            self._running.difference_update(batch)
        return sum(not request.remaining_cost for request in batch)

    def _next_batch(self, max_cost: float) -> _Batch:
        """Choose the next messages, in order of virtual finish time, up to a cost of `max_cost`.

        Short requests may exceed that, unless one is running: preemption would then nest without end.
        """
        admits_short = not any(request.key.is_short for request in self._running)

        def limit(request: _Request) -> float:
            return math.inf if request.key.is_short and admits_short else max_cost

        def finish_time(request: _Request) -> int:
            return request.virtual_time + min(request.cost, self.batch_size)

        def is_ready(request: _Request) -> bool:
            return request.remaining_cost > 0 and request.cost <= limit(request)

        batch, room = defaultdict[_Request, list[int]](list), float(self.batch_size)
        with self._changed:
            self._waiting = [other for other in self._waiting if not other.future.done()]
            ready = [
                other for other in self._waiting if other not in self._running and is_ready(other)
            ]
            while ready:
                request = min(ready, key=finish_time)
                if not batch:
                    room = min(room, limit(request))
                elif request.cost > room:
                    break
                room, request.virtual_time = room - request.cost, finish_time(request)
                request.remaining_cost -= request.cost
                self._clock = max(self._clock, request.virtual_time)
                batch[request].append(request.next_index)
                request.next_index += 1
                ready = [other for other in ready if other.key == request.key and is_ready(other)]
                if not request.remaining_cost:
                    self._waiting.remove(request)
                    # Do not delay this response for a request that cannot finish in this batch.
                    ready = [other for other in ready if other.remaining_cost <= room]
        return batch

    def _run_batch(self, batch: _Batch) -> None:
        try:
            results = iter(self._translate(batch))
        except Exception as error:
            for request, indices in batch.items():
                if len(batch) == 1 or isinstance(error, EndpointError):
                    with suppress(InvalidStateError):
                        request.future.set_exception(error)
                elif not request.future.done():  # Retry each alone, so only the culprit fails.
                    self._run_batch({request: indices})
            return
        for request, indices in batch.items():
            request.results |= {index: next(results) for index in indices}
            if len(request.results) == len(request.messages):
                with suppress(InvalidStateError):  # It was cancelled.
                    request.future.set_result(
                        [result for _, result in sorted(request.results.items())]
                    )

    def _translate(self, batch: _Batch) -> list[Translation]:
        messages = [request.messages[i] for request, indices in batch.items() for i in indices]
        cost = sum(request.costs[i] for request, indices in batch.items() for i in indices)
        direction, hypotheses, _ = next(iter(batch)).key
        began = next_preemption = time.monotonic()

        def pause() -> None:
            nonlocal next_preemption
            if all(request.future.done() for request in batch):
                raise CancelledError
            if (now := time.monotonic()) >= next_preemption:
                self._run_next_batch(cost / 2 if now - began > _PREEMPT_AFTER_SECONDS else 0)
                # Run for as long as the preemption took, so this batch gets at least half of the time.
                next_preemption = 2 * time.monotonic() - now

        return list(direction.translator.stream(messages, pause=pause, alternatives=hypotheses))
