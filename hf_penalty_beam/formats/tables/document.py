"""A file whose rows each hold a source and its translation: a table, or JSON Lines."""

import io
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Set
from typing import TextIO

from ...text.message import Message
from ...text.pair import Pair
from ...text.translation import Translation
from ..document import Change, Document, Merge, Unit, numbered_key

# Maps a row's line number and content to its new translation, or to None to leave it unchanged.
Fill = Callable[[int, Pair], str | None]


class RowDocument(Document):
    """Fills in the rows that have a source and no translation, without holding the file in memory."""

    def pairs(self) -> Iterator[tuple[int, Pair]]:
        """Each row's line number, source and translation."""
        raise NotImplementedError

    def rewrite(self, fill: Fill, out: TextIO) -> None:
        raise NotImplementedError

    def messages(self) -> Iterator[Message]:
        for line, pair in self.pairs():
            if _is_untranslated(pair):
                yield Message(pair.source, place=f"line {line}")

    def finished(self) -> Iterator[Pair]:
        return (pair for _, pair in self.pairs() if all(map(str.strip, pair)))

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        self.rewrite(lambda _, pair: next(results).text if _is_untranslated(pair) else None, out)


def _is_untranslated(pair: Pair) -> bool:
    return bool(pair.source.strip()) and not pair.target.strip()


class RowsMerge(Merge):
    """A row's key is its source text, numbered if an earlier row has the same source."""

    def __init__(self, document: RowDocument, text: str, *_: object) -> None:
        self.document, self.text, seen = document, text, Counter[str]()
        self._units: dict[int, Unit] = {}
        for line, (source, target) in document.pairs():
            if source.strip():
                key = numbered_key(source, seen)
                message = Message(source, place=f"line {line}")
                self._units[line] = Unit(key, (message,), target if target.strip() else None, line)

    def units(self) -> Iterator[Unit]:
        return iter(self._units.values())

    def write(self, changes: Mapping[str, Change], approved: Set[str]) -> str:
        def fill(line: int, _: Pair) -> str | None:
            if line not in self._units or self._units[line].key not in changes:
                return None
            change = changes[self._units[line].key] or ""
            return change if isinstance(change, str) else change[-1].text

        if not changes:
            return self.text
        self.document.rewrite(fill, out := io.StringIO(newline=""))
        return out.getvalue()
