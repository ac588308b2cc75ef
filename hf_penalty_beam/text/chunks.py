"""Turn a caller's texts into messages, and group them into chunks of bounded size."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..utils.errors import PenaltyBeamError
from ..utils.limits import MAX_LINE_CHARACTERS
from .message import Message

Text = str | Message


def as_messages(texts: Iterable[Text]) -> list[Message]:
    """Wrap each string as a message. Raises for other types and for overlong texts."""
    messages = [text if isinstance(text, Message) else Message(text) for text in texts]
    for message in messages:
        if not isinstance(message.text, str):
            raise TypeError(f"Only strings can be translated, not {type(message.text).__name__}.")
        if len(message.text) > MAX_LINE_CHARACTERS:
            raise PenaltyBeamError(f"A text is longer than {MAX_LINE_CHARACTERS:,} characters.")
    return messages


def chunks(
    texts: Iterable[Any], lines: int = 2048, max_characters: int = 200_000
) -> Iterator[list[Any]]:
    """Lists of texts that are long enough to batch well and short enough to bound memory."""
    chunk, characters = [], 0
    for text in texts:
        chunk.append(text)
        characters += len(text.text if isinstance(text, Message) else str(text))
        if len(chunk) == lines or characters >= max_characters:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
