"""Keep one text that cannot be translated from ending a dataset's run."""

import logging
from collections.abc import Callable, Iterable, Sequence

from ...formats.tables.fields import FAILED
from ...text.message import Message
from ...text.translation import Translation
from ...utils.errors import EndpointError

logger = logging.getLogger(__name__)

Stream = Callable[[Sequence[Message]], Iterable[Translation]]


def translate_rows(
    stream: Stream, may_fail: bool, messages: Sequence[Message]
) -> list[Translation]:
    """Translate `messages`. With `may_fail`, one that raises an error is flagged instead."""
    try:
        return list(stream(messages))
    except Exception as error:
        if not may_fail or isinstance(error, EndpointError):
            raise
        reason = f"{type(error).__name__}: {error}"
    # If even this fails, the fault is the model's or the server's, and the run must stop.
    list(stream([Message("Hello.")]))
    if len(messages) > 1:
        halves = messages[: len(messages) // 2], messages[len(messages) // 2 :]
        return [result for half in halves for result in translate_rows(stream, True, half)]
    logger.warning("%s failed. %s", messages[0].place.capitalize(), reason)
    return [Translation(messages[0].text, messages[0].text, None, (FAILED,), risk=1.0)]
