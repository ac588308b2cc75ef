"""Find the stored translation of a message, or of one sentence."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..corpus import Pair
from ..text.message import Message
from .adapting import Template, adapted, as_message, plain_key

# A pair's number, and a range of its source and of its target: all of them, or a sentence of each.
Unit = tuple[int, int, int, int, int]

_MOST_VOTES, _MOST_ADAPTED = 1000, 20  # Of the units with one key, only the last are read.


class Match(NamedTuple):
    message: Message
    is_disputed: bool  # Whether the memory also has another translation of the same source.


@dataclass(frozen=True)
class ExactIndex:
    """Units by the hash of their source, and by that of its template."""

    units: NDArray[np.int32]
    hashes: NDArray[np.int64]  # Ascending.
    owners: NDArray[np.int32]  # The unit of each hash.

    @classmethod
    def build(cls, pairs: Sequence[Pair], units: Iterable[Unit]) -> "ExactIndex":
        table, hashes, owners = array("i"), array("q"), array("i")
        for owner, unit in enumerate(units):
            source = pairs[unit[0]].source[unit[1] : unit[2]]
            table.extend(unit)
            for key in {plain_key(source), Template.of(source).key}:
                hashes.append(_hash(key))
                owners.append(owner)
        order = np.argsort(hashes, kind="stable")
        return cls(np.array(table).reshape(-1, 5), np.array(hashes)[order], np.array(owners)[order])

    def identical(self, pairs: Sequence[Pair], message: Message) -> Match | None:
        """Whole pairs outrank sentences of longer ones. Then the commonest wins, and then the last."""
        key = plain_key(message.text)
        found = [one for one in self._find(pairs, key, _MOST_VOTES) if plain_key(one[0][0]) == key]
        targets = [pair.target for pair, is_whole in found if is_whole] or [
            pair.target for pair, _ in found
        ]
        return _best(targets, message, is_disputed=len(set(targets)) > 1)

    def adaptable(self, pairs: Sequence[Pair], message: Message, new: Template) -> Match | None:
        targets = (adapted(pair, new) for pair, _ in self._find(pairs, new.key, _MOST_ADAPTED))
        possible = [target for target in targets if target is not None]
        return _best(possible, message, is_disputed=len(set(possible)) > 1)

    def _find(self, pairs: Sequence[Pair], key: str, most: int) -> Iterator[tuple[Pair, bool]]:
        """The last first, each with whether it is a whole pair."""
        wanted = _hash(key)
        first, last = self.hashes.searchsorted(wanted), self.hashes.searchsorted(wanted, "right")
        owners = self.owners[max(first, last - most) : last][::-1]
        for number, start, end, left, right in self.units[owners].tolist():
            source, target = pairs[number]
            yield Pair(source[start:end], target[left:right]), end - start == len(source)


def _best(targets: list[str], message: Message, is_disputed: bool) -> Match | None:
    messages = (as_message(target, message) for target, _ in Counter(targets).most_common())
    return next((Match(one, is_disputed) for one in messages if one), None)


def _hash(key: str) -> int:
    digest = hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
