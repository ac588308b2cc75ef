"""A user's past translations."""

import copy
import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from ...formats.corpus.pairs import Corpus, is_corpus_file, read_pairs
from ...text.measures import WORD
from ...text.pair import Pair
from ...utils.errors import PenaltyBeamError
from ...utils.files import Location, writing
from .cache import default_folder
from .fuzzy import FuzzyIndex, Rows

Pairs = Corpus | Mapping[str, str] | Iterable[tuple[str, str]]

_FINISHED_PER_SOURCE, _FINISHED_AT_LEAST = 8, 500


class Memory:
    """Pairs from anything that `read_pairs` reads, or given outright. Translators may share one.

    Without `fuzzy`, only exact matches are used.
    `cache` is the folder that keeps what is prepared for a model, or False to keep nothing.
    `progress` shows a bar while that takes long. The other arguments are those of `read_pairs`.
    """

    def __init__(
        self,
        pairs: Pairs = (),
        source_lang: str | None = None,
        target_lang: str | None = None,
        *,
        fuzzy: bool = True,
        columns: Sequence[str] | None = None,
        encoding: str | None = None,
        cache: Location | Literal[False] | None = None,
        progress: bool = True,
    ) -> None:
        items: list[Any] = (
            [pairs]
            if isinstance(pairs, str | PathLike)
            else list(pairs.items() if isinstance(pairs, Mapping) else pairs)
        )
        if items and all(isinstance(item, str | PathLike) for item in items):
            is_aligned = len(items) == 2 and not any(map(is_corpus_file, items))
            self.pairs = [
                pair
                for corpus in ([items] if is_aligned else items)
                for pair in read_pairs(corpus, source_lang, target_lang, columns, encoding)
            ]
        else:
            self.pairs = list(filter(all, map(_pair, items)))
        self.cache = None if cache is False else Path(cache or default_folder())
        self.fuzzy, self.progress, self.pairs_digest = fuzzy, progress, _digest(self.pairs)
        self.added: dict[str, str] = {}
        self.finished: Sequence[Pair] = ()
        self.finished_fuzzy: Sequence[int] = ()  # Those that may serve as fuzzy matches.
        self.prepared: dict[Any, Any] = {}  # What translators have made of it.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"prepared": {}}  # Its bytes do not depend on whether it has been used.

    def add(self, source: str, target: str) -> None:
        """From the next call on, this outranks every other translation of `source`."""
        pair = _pair((source, target))
        if not all(pair):
            raise PenaltyBeamError("A pair for the memory needs both a source and a translation.")
        self.added.pop(pair.source, None)
        self.added[pair.source] = pair.target

    def with_finished(self, finished: Iterable[Pair], sources: Iterable[str]) -> "Memory":
        """A view that also has the `finished` entries of the file whose open ones are `sources`.

        Only the entries most like a source are prepared, so a few open entries take little time.
        """
        view = copy.copy(self)
        view.prepared = self.prepared
        view.finished = pairs = list(filter(all, map(_pair, finished)))
        view.finished_fuzzy, wanted = range(len(pairs)), list[str]()
        for source in sources if self.fuzzy and len(pairs) > _FINISHED_AT_LEAST else ():
            wanted.append(source)
            if len(wanted) * _FINISHED_PER_SOURCE > len(pairs):
                return view
        if wanted:
            index = FuzzyIndex.build(Rows.of(_words(pair.source) for pair in pairs))
            found = (index.nearest(_words(source), _FINISHED_PER_SOURCE)[0] for source in wanted)
            view.finished_fuzzy = sorted({number for some in found for number in some})
        return view

    def __iter__(self) -> Iterator[Pair]:
        """Its pairs, without those that `add` has replaced."""
        added = self.added.copy()
        yield from (pair for pair in self.pairs if pair.source not in added)
        yield from map(Pair._make, added.items())

    @property
    def digest(self) -> str:
        """Of its pairs. A file's finished entries may be corrected before its run is resumed."""
        return _digest([(self.pairs_digest, "" if self.fuzzy else "exact"), *self.added.items()])[
            :16
        ]

    def save(self, path: Location) -> None:
        """Write its pairs, those of `add` included, as JSON Lines."""
        if Path(path).suffix.lower() != ".jsonl":
            raise PenaltyBeamError(
                f"A memory is saved as JSON Lines, so {path} must end in .jsonl."
            )
        with writing(path) as file:
            file.writelines(json.dumps(pair._asdict(), ensure_ascii=False) + "\n" for pair in self)


MemoryLike = Memory | Pairs | Sequence[Memory | Pairs] | None


def resolve_memory(
    given: MemoryLike, source_lang: str | None, target_lang: str | None
) -> Memory | None:
    """The memories of a list add up. If one is for exact matches only, so is their sum."""
    if given is None or isinstance(given, Memory):
        return given
    if isinstance(given, str | PathLike | Mapping):
        return Memory(given, source_lang, target_lang)
    items: list[Any] = list(given)
    is_one = all(isinstance(item, str | PathLike) for item in items) or not any(
        isinstance(item, Memory | Mapping | list) and not _is_pair(item) for item in items
    )
    if is_one:
        return Memory(items, source_lang, target_lang)
    parts = [
        one if isinstance(one, Memory) else Memory(one, source_lang, target_lang) for one in items
    ]
    if len(parts) == 1:
        return parts[0]
    caches = [part.cache for part in parts]
    whole = Memory(
        [pair for part in parts for pair in part.pairs],
        fuzzy=all(part.fuzzy for part in parts),
        cache=False if None in caches else caches[0],
        progress=all(part.progress for part in parts),
    )
    whole.added = {source: target for part in parts for source, target in part.added.items()}
    return whole


def _is_pair(item: Any) -> bool:
    is_two = isinstance(item, tuple | list) and len(item) == 2
    return is_two and all(isinstance(side, str) for side in item)


def _pair(item: Any) -> Pair:
    if not _is_pair(item):
        raise PenaltyBeamError(f"A memory holds pairs of two strings, not {item!r:.60}.")
    return Pair(item[0].strip(), item[1].strip())


def _digest(pairs: Sequence[tuple[str, str]]) -> str:
    digest = hashlib.sha256()
    for source, target in pairs:
        digest.update(
            f"{len(source)} {len(target)} {source}{target}".encode(errors="surrogatepass")
        )
    return digest.hexdigest()


def _words(text: str) -> list[int]:
    return [zlib.crc32(word.encode(errors="replace")) >> 2 for word in WORD.findall(text.lower())]
