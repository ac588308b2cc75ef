"""One thread translates for every request, in batches that they share fairly."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Condition, Thread
from typing import TYPE_CHECKING

from ..text.message import Message
from ..text.translation import Translation

if TYPE_CHECKING:
    from ..translate.translator import Translator

# Characters in a batch. Larger ones gain little, and make a short request wait longer.
_CPU_BATCH, _GPU_BATCH = 5_000, 50_000
_LEAST_COST = 50  # So that a batch of very short messages is bounded too.
_GATHERING_SHARE, _GATHERING_SECONDS = 0.1, 0.05  # Of the last batch's time, and at most.


def _cost(message: Message) -> int:
    return max(_LEAST_COST, len(message.text))


@dataclass(eq=False)
class _Request:
    messages: Sequence[Message]
    alternatives: int
    served: int  # The clock's reading when it came, plus the cost of what has been taken from it.
    left: int  # The cost of the rest.
    taken: int = 0
    results: dict[int, Translation] = field(default_factory=dict)
    future: Future[list[Translation]] = field(default_factory=Future)

    @property
    def cost(self) -> int:
        """Of its next message."""
        return _cost(self.messages[self.taken])


_Batch = dict[_Request, list[int]]  # The places of the messages that are taken from each.


class Scheduler:
    """Self-clocked fair queueing, by characters: a new request joins the next batch, and none starves.

    A message that is longer than a batch goes to the translator whole, so that its translation is the
    same as anywhere else. Whenever it reports progress, shorter ones get a turn.
    """

    def __init__(self, translator: "Translator") -> None:
        self.translator = translator
        self.batch_size = _CPU_BATCH if translator.model.device.type == "cpu" else _GPU_BATCH
        self._waiting: list[_Request] = []
        self._clock, self._closed, self._changed = 0, False, Condition()
        self._thread = Thread(target=self._work, name="translator", daemon=True)
        self._thread.start()

    def submit(
        self, messages: Sequence[Message], alternatives: int = 0
    ) -> Future[list[Translation]]:
        """Cancelling the future drops the work that is left."""
        cost = sum(map(_cost, messages))
        with self._changed:
            request = _Request(messages, alternatives, self._clock, cost)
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

    def _turn(self, longest: float = math.inf) -> int:
        """Translate one batch, and count the requests that it ends."""
        taken, groups = self._take(longest), defaultdict[int, _Batch](dict)
        for request, places in taken.items():
            groups[request.alternatives][request] = places
        for alternatives, batch in groups.items():
            self._answer(batch, alternatives)
        return sum(not request.left for request in taken)

    def _take(self, longest: float) -> _Batch:
        def due(request: _Request) -> int:
            return request.served + min(request.cost, self.batch_size)

        batch, room = defaultdict[_Request, list[int]](list), self.batch_size
        with self._changed:
            self._waiting = [one for one in self._waiting if not one.future.done()]
            ready = [one for one in self._waiting if one.cost <= longest]
            while ready:
                request = min(ready, key=due)
                if batch and request.cost > room:
                    break
                room, request.served = room - request.cost, due(request)
                request.left -= request.cost
                self._clock = max(self._clock, request.served)
                batch[request].append(request.taken)
                request.taken += 1
                if not request.left:
                    self._waiting.remove(request)
                    # Its answer is not kept waiting for a request that would not end here anyway.
                    ready = [one for one in ready if 0 < one.left <= room]
                elif request.cost > longest:
                    ready.remove(request)
        return batch

    def _answer(self, batch: _Batch, alternatives: int) -> None:
        try:
            results = iter(self._translate(batch, alternatives))
        except Exception as error:
            for request, places in batch.items():
                if len(batch) > 1:  # Only the request that is at fault fails.
                    self._answer({request: places}, alternatives)
                else:
                    with suppress(InvalidStateError):
                        request.future.set_exception(error)
            return
        for request, places in batch.items():
            request.results |= {place: next(results) for place in places}
            if len(request.results) == len(request.messages):
                with suppress(InvalidStateError):  # It was cancelled.
                    request.future.set_result([one for _, one in sorted(request.results.items())])

    def _translate(self, batch: _Batch, alternatives: int) -> list[Translation]:
        messages = [one.messages[place] for one, places in batch.items() for place in places]
        length = len(messages[0].text)

        def between_batches(_: float) -> None:
            if all(request.future.done() for request in batch):
                raise CancelledError
            if length > self.batch_size:  # Halving the length bounds the depth.
                self._turn(max(self.batch_size, length // 2))

        count = alternatives and alternatives + 1  # The first is the translation itself.
        return list(self.translator.stream(messages, progress=between_batches, alternatives=count))
