"""What every file format offers."""

from collections.abc import Iterator
from typing import Protocol, TextIO

from ..corpus import Pair
from ..text.message import Message
from ..text.translation import Translation


class Document(Protocol):
    def messages(self) -> Iterator[Message]:
        """What there is to translate, in order. It may be called more than once."""

    def finished(self) -> Iterator[Pair]:
        """The translations that the file holds already."""

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        """Write the document again, with a result for each message. All else stays as it was."""
