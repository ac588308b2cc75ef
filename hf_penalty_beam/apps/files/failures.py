"""Keep one text that cannot be translated from ending a dataset's run."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from ...formats.tables.fields import FAILED
from ...text.message import Message
from ...text.translation import Translation
from ...utils.errors import EndpointError

logger = logging.getLogger(__name__)

Stream = Callable[[Sequence[Message]], Iterable[Translation]]


def translate_rows(
    stream: Stream, may_fail: bool, messages: Sequence[Message]
) -> Iterator[Translation]:
    """Translate `messages`. With `may_fail`, one that raises an error is flagged instead."""
    left = deque(messages)
    try:
        for result in stream(messages):
            left.popleft()
            yield result
        return
    except Exception as error:
        if not may_fail or isinstance(error, EndpointError):
            raise
        reason, rest = f"{type(error).__name__}: {error}", list(left)
    # If even this fails, the fault is the model's, and the run must stop.
    list(stream([Message("Hello.")]))
    if len(rest) == 1:
        logger.warning(
            "Could not translate %s. %s", rest[0].place or repr(rest[0].text[:40]), reason
        )
        yield Translation(rest[0].text, rest[0].text, None, (FAILED,), risk=1.0)
    elif rest:
        yield from translate_rows(stream, may_fail, rest[: len(rest) // 2])
        yield from translate_rows(stream, may_fail, rest[len(rest) // 2 :])
