"""A translator whose output is known, for testing what happens to a dataset's rows."""

from hf_penalty_beam.text.translation import Translation


class Shouter:
    """Writes capitals, flags a text that has a digit, and raises for one that has `crash_on`."""

    languages, on_cpu, is_served = ("en", "zh"), True, True

    def __init__(self, crash_on="crash", error=RuntimeError, setting=0):
        self.crash_on, self.error, self.setting, self.seen = crash_on, error, setting, []

    def signature(self):
        return {"setting": self.setting}

    def with_finished(self, finished, sources):
        return self

    def stream(self, messages, progress=None, **options):
        texts = [message.text for message in messages]
        if any(self.crash_on in text for text in texts):
            raise self.error("No.")
        self.seen += texts
        for text in texts:
            flags = ("numbers",) if any(map(str.isdigit, text)) else ()
            yield Translation(text, text.upper(), None, flags, risk=0.75 if flags else 0.25)
