"""A real translator that a test can watch, and stop at the start of a call."""

from contextlib import contextmanager
from threading import Event


class Held:
    """It fails on a text that has `boom`, with that text in the error."""

    def __init__(self, translator):
        self.translator, self.model, self.languages = (
            translator,
            translator.model,
            translator.languages,
        )
        self.calls, self.reports, self.before = [], 0, lambda: None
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

    def stream(self, messages, progress, **options):
        self.calls.append([message.text for message in messages])
        self._entered.set()
        assert self._open.wait(30)
        self.before()
        for text in self.calls[-1]:
            if "boom" in text:
                raise RuntimeError(text)

        def report(amount):
            self.reports += 1
            progress(amount)

        return self.translator.stream(messages, progress=report, **options)
