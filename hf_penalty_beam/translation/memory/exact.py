"""Find the stored translation of a message, or of one sentence."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...models.families.family import Languages
from ...text.message import Message
from ...text.pair import Pair
from .adapting import Template, adapted, as_message, plain_key
from .codes import keeps_codes
from .ends import Ends, with_ends

# A pair's number, and a range of its source and of its target: all of them, or a sentence of each.
Unit = tuple[int, int, int, int, int]

_MOST_VOTES, _MOST_ADAPTED = 1000, 20  # Of the units with one key, only the last are read.


class Match(NamedTuple):
    message: Message
    pair: Pair  # As it is stored.
    is_disputed: bool  # Whether the memory also has another translation of the same source.


@dataclass(frozen=True)
class ExactIndex:
    """Units by the hashes of their source, of its template, and of that without case and ends."""

    units: NDArray[np.int32]
    hashes: NDArray[np.int64]  # Ascending.
    owners: NDArray[np.int32]  # The unit of each hash.

    @classmethod
    def build(cls, pairs: Sequence[Pair], units: Iterable[Unit]) -> "ExactIndex":
        table, hashes, owners = array("i"), array("q"), array("i")
        for owner, unit in enumerate(units):
            source = pairs[unit[0]].source[unit[1] : unit[2]]
            table.extend(unit)
            for key in {plain_key(source), Template.of(source).key, _loose_key(source)}:
                hashes.append(_hash(key))
                owners.append(owner)
        order = np.argsort(hashes, kind="stable")
        return cls(np.array(table).reshape(-1, 5), np.array(hashes)[order], np.array(owners)[order])

    def identical(self, pairs: Sequence[Pair], text: str) -> Iterator[tuple[str, Pair]]:
        """Translations, each with its pair. Whole pairs outrank sentences of longer ones."""
        key = plain_key(text)
        found = [one for one in self._find(pairs, key, _MOST_VOTES) if plain_key(one[0][0]) == key]
        chosen = [pair for pair, is_whole in found if is_whole] or [pair for pair, _ in found]
        return ((pair.target, pair) for pair in chosen)

    def adaptable(
        self, pairs: Sequence[Pair], new: Template, languages: Languages
    ) -> Iterator[tuple[str | None, Pair]]:
        for pair, _ in self._find(pairs, new.key, _MOST_ADAPTED) if new.variables else ():
            yield adapted(pair, new, *languages), pair

    def alike(
        self, pairs: Sequence[Pair], message: Message, languages: Languages
    ) -> Iterator[tuple[str | None, Pair]]:
        """Those whose source differs in case, closing punctuation or access key, and perhaps in variables."""
        new = Ends.of(message.text.strip(), message.markup)
        template = Template.of(new.words)
        for pair, _ in self._find(pairs, _loose_key(message.text), _MOST_ADAPTED):
            old = Ends.of(pair.source)
            recased = Template.of(old.words)._replace(prose=template.prose)
            if Template.of(old.words).key.lower() == template.key.lower():
                source = recased.filled(recased.variables)
                target = adapted(Pair(source, pair.target), template, *languages)
                yield target and with_ends(target, old, new, languages.target), pair

    def _find(self, pairs: Sequence[Pair], key: str, most: int) -> Iterator[tuple[Pair, bool]]:
        """The last first, each with whether it is a whole pair."""
        wanted = _hash(key)
        first, last = self.hashes.searchsorted(wanted), self.hashes.searchsorted(wanted, "right")
        owners = self.owners[max(first, last - most) : last][::-1]
        for number, start, end, left, right in self.units[owners].tolist():
            source, target = pairs[number]
            yield Pair(source[start:end], target[left:right]), end - start == len(source)


def find_exact(
    layers: Sequence[tuple[ExactIndex, Sequence[Pair]]], message: Message, languages: Languages
) -> Match | None:
    """The same text outranks one with other variables, and that one with other case or ends."""

    def attempts() -> Iterator[Iterable[tuple[str | None, Pair]]]:
        yield from (index.identical(pairs, message.text) for index, pairs in layers)
        # A pair's text has no codes, so one that the patterns do not know is prose there.
        for codes in dict.fromkeys([message.codes, ()]):
            template = Template.of(message.text, codes)
            yield from (index.adaptable(pairs, template, languages) for index, pairs in layers)
        yield from (index.alike(pairs, message, languages) for index, pairs in layers)

    matches = (_best(found, message) for found in attempts() if message.text.strip())
    return next(filter(None, matches), None)


def _best(found: Iterable[tuple[str | None, Pair]], message: Message) -> Match | None:
    """The commonest translation that can hold the message's codes, and of equals the first."""
    sound = [(target, pair) for target, pair in found if target and keeps_codes(pair)]
    counts, pairs = Counter(target for target, _ in sound), dict(reversed(sound))
    for target, _ in counts.most_common():
        if translation := as_message(target, message):
            return Match(translation, pairs[target], is_disputed=len(counts) > 1)
    return None


def _loose_key(text: str) -> str:
    return Template.of(Ends.of(text.strip()).words).key.lower()


def _hash(key: str) -> int:
    digest = hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
