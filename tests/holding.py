"""A real translator whose calls a test can record, and block as they start."""

import copy
from contextlib import contextmanager
from threading import Event


class BlockableTranslator:
    """`translator` and its variants record their `calls`, and raise on a text that contains `boom`."""

    def __init__(self, translator):
        class Recording(type(translator)):
            def stream(instance, messages, pause, **options):
                return super().stream(messages, pause=self._enter(messages, pause), **options)

        self.translator = copy.copy(translator)
        self.translator.__class__ = Recording
        self.calls, self.pauses, self.before_call = [], 0, lambda: None
        self._entered, self._released = Event(), Event()
        self.release = self._released.set
        self.release()

    @contextmanager
    def blocked(self, start):
        """Run `start`, and block the translator call that it causes until the `with` block ends."""
        self._entered.clear()
        self._released.clear()
        try:
            started = start()
            assert self._entered.wait(30)
            yield started
        finally:
            self.release()

    def _enter(self, messages, pause):
        self.calls.append([message.text for message in messages])
        self._entered.set()
        assert self._released.wait(30)
        self.before_call()
        for text in self.calls[-1]:
            if "boom" in text:
                raise RuntimeError(text)

        def counted():
            self.pauses += 1
            pause()

        return counted
