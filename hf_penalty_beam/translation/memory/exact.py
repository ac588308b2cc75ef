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
from ...text.checks.codes import keeps_codes
from ...text.message import Message
from ...text.pair import Pair
from .adapting import Template, adapted, as_message, plain_key
from .surface_form import SurfaceForm, with_surface_form

# A whole pair or one of its sentences: the pair's index, then start and end in source and target.
Unit = tuple[int, int, int, int, int]

# Of the units that share a key, only this many of the newest are read.
_MAX_IDENTICAL, _MAX_ADAPTED = 1000, 20


class ExactMatch(NamedTuple):
    message: Message
    pair: Pair  # As it is stored.
    is_disputed: bool  # Whether the memory also has another translation of the same source.


@dataclass(frozen=True)
class ExactIndex:
    """Finds units by three keys: the source, its template, and that without its surface form."""

    units: NDArray[np.int32]
    hashes: NDArray[np.int64]  # Ascending.
    owners: NDArray[np.int32]  # For each hash, the index of its unit.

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
        """Translations of `text`, each with its pair. Whole pairs outrank sentences of longer ones."""
        key = plain_key(text)
        found = [
            one for one in self._find(pairs, key, _MAX_IDENTICAL) if plain_key(one[0][0]) == key
        ]
        chosen = [pair for pair, is_whole in found if is_whole] or [pair for pair, _ in found]
        return ((pair.target, pair) for pair in chosen)

    def adaptable(
        self, pairs: Sequence[Pair], new: Template, languages: Languages
    ) -> Iterator[tuple[str | None, Pair]]:
        """Translations of sources that differ only in variables, or None where adapting fails."""
        if new.variables:
            for pair, _ in self._find(pairs, new.key, _MAX_ADAPTED):
                yield adapted(pair, new, *languages), pair

    def loosely_matching(
        self, pairs: Sequence[Pair], message: Message, languages: Languages
    ) -> Iterator[tuple[str | None, Pair]]:
        """Like `adaptable`, but the source may also differ in case, final punctuation or access key."""
        new = SurfaceForm.of(message.text.strip(), message.markup)
        template = Template.of(new.words)
        for pair, _ in self._find(pairs, _loose_key(message.text), _MAX_ADAPTED):
            old = SurfaceForm.of(pair.source)
            recased = Template.of(old.words)._replace(prose=template.prose)
            if Template.of(old.words).key.lower() == template.key.lower():
                source = recased.filled(recased.variables)
                target = adapted(Pair(source, pair.target), template, *languages)
                yield target and with_surface_form(target, old, new, languages.target), pair

    def _find(self, pairs: Sequence[Pair], key: str, most: int) -> Iterator[tuple[Pair, bool]]:
        """The units with `key`, newest first, each with whether it is a whole pair."""
        wanted = _hash(key)
        first, last = self.hashes.searchsorted(wanted), self.hashes.searchsorted(wanted, "right")
        owners = self.owners[max(first, last - most) : last][::-1]
        for number, start, end, left, right in self.units[owners].tolist():
            source, target = pairs[number]
            yield Pair(source[start:end], target[left:right]), end - start == len(source)


def find_exact(
    layers: Sequence[tuple[ExactIndex, Sequence[Pair]]], message: Message, languages: Languages
) -> ExactMatch | None:
    """Try the identical text, then one with other variables, then one with another surface form."""

    def attempts() -> Iterator[Iterable[tuple[str | None, Pair]]]:
        yield from (index.identical(pairs, message.text) for index, pairs in layers)
        # Stored text has no marked codes, so also try with the message's codes read as plain text.
        for codes in dict.fromkeys([message.codes, ()]):
            template = Template.of(message.text, codes)
            yield from (index.adaptable(pairs, template, languages) for index, pairs in layers)
        yield from (index.loosely_matching(pairs, message, languages) for index, pairs in layers)

    matches = (_best(found, message) for found in attempts() if message.text.strip())
    return next(filter(None, matches), None)


def _best(found: Iterable[tuple[str | None, Pair]], message: Message) -> ExactMatch | None:
    """The commonest translation that has the message's codes. In a tie, the first."""
    usable = [(target, pair) for target, pair in found if target and keeps_codes(pair)]
    counts, pairs = Counter(target for target, _ in usable), dict(reversed(usable))
    for target, _ in counts.most_common():
        if translation := as_message(target, message):
            return ExactMatch(translation, pairs[target], is_disputed=len(counts) > 1)
    return None


def _loose_key(text: str) -> str:
    return Template.of(SurfaceForm.of(text.strip()).words).key.lower()


def _hash(key: str) -> int:
    digest = hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
