"""A real translator that a test can watch, and stop at the start of a call."""

import copy
from contextlib import contextmanager
from threading import Event


class Held:
    """Its `translator`, like any variant of it, fails on a text that has `boom`, and quotes that text."""

    def __init__(self, translator):
        class Watched(type(translator)):
            def stream(own, messages, pause, **options):
                return super().stream(messages, pause=self._enter(messages, pause), **options)

        self.translator = copy.copy(translator)
        self.translator.__class__ = Watched
        self.calls, self.pauses, self.before = [], 0, lambda: None
        self._entered, self._open = Event(), Event()
        self.release = self._open.set
        self.release()

    @contextmanager
    def at(self, start):
        """Within the block, the call that `start` leads to has begun and waits."""
        self._entered.clear()
        self._open.clear()
        try:
            started = start()
            assert self._entered.wait(30)
            yield started
        finally:
            self.release()

    def _enter(self, messages, pause):
        self.calls.append([message.text for message in messages])
        self._entered.set()
        assert self._open.wait(30)
        self.before()
        for text in self.calls[-1]:
            if "boom" in text:
                raise RuntimeError(text)

        def counted():
            self.pauses += 1
            pause()

        return counted
