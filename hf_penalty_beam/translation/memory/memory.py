"""`Memory`: a user's past translations, independent of any model."""

import copy
import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from ...formats.corpus.pairs import Corpus, is_corpus_file, read_pairs
from ...text.measures import WORD
from ...text.pair import Pair
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath, atomic_write, cache_folder
from .fuzzy import FuzzyIndex, Rows

Pairs = Corpus | Mapping[str, str] | Iterable[tuple[str, str]]

# In a file with over 500 translated entries, only the 8 nearest to each source are fuzzy matches.
_MANY_FINISHED, _FINISHED_PER_SOURCE = 500, 8


class Memory:
    """A translation memory, which translators may share.

    An exact match is reused as it is. Similar pairs (fuzzy matches) steer the search.

    Args:
        pairs (`str`, `list` or `dict`, *optional*, defaults to `()`): Anything that `read_pairs`
            reads, a list of such files, (source, target) tuples, or a dict of source to target.
        source_lang (`str`, *optional*): Chooses the source side, in a file that names languages.
        target_lang (`str`, *optional*): Chooses the target side.
        fuzzy (`bool`, *optional*, defaults to `True`): If false, only exact matches are used.
        columns (`Sequence[str]`, *optional*): The names of a table's source and target columns.
        encoding (`str`, *optional*): For files that declare none. Without it, UTF-8.
        cache (`str`, `os.PathLike` or `False`, *optional*): The folder that keeps the index built
            for each model, or `False` to keep nothing. Without it, one in the user's cache folder.
        progress (`bool`, *optional*, defaults to `True`): Show a bar if indexing takes long.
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
        cache: StrPath | Literal[False] | None = None,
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
        self.cache = None if cache is False else Path(cache or cache_folder() / "memories")
        self.fuzzy, self.progress, self.pairs_digest = fuzzy, progress, _digest(self.pairs)
        self.added: dict[str, str] = {}
        self.finished: Sequence[Pair] = ()
        self.finished_fuzzy: Sequence[int] = ()  # Indices of those that may be fuzzy matches.
        self.prepared: dict[Any, Any] = {}  # Indexes, by the model and settings that they are for.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"prepared": {}}  # Use must not change a memory's pickle.

    def add(self, source: str, target: str) -> None:
        """Add a pair. From the next call on, it overrides every other translation of `source`.

        Args:
            source (`str`): A text in the source language.
            target (`str`): Its translation.
        """
        pair = _pair((source, target))
        if not all(pair):
            raise PenaltyBeamError("A pair for the memory needs both a source and a translation.")
        self.added.pop(pair.source, None)
        self.added[pair.source] = pair.target

    def with_finished(self, finished: Iterable[Pair], sources: Iterable[str]) -> "Memory":
        """Make a view of this memory that also has the entries that a file has already translated.

        Only the entries most like a source are encoded, so a few sources take little time.

        Args:
            finished (`Iterable[Pair]`): The file's translated entries.
            sources (`Iterable[str]`): The source texts of its untranslated entries.
        """
        view = copy.copy(self)
        view.prepared = self.prepared
        view.finished = pairs = list(filter(all, map(_pair, finished)))
        view.finished_fuzzy = range(len(pairs))
        if not self.fuzzy or len(pairs) <= _MANY_FINISHED:
            return view
        enough = len(pairs) // _FINISHED_PER_SOURCE + 1  # So many sources may need every entry.
        wanted = list(islice(sources, enough))
        if 0 < len(wanted) < enough:
            index = FuzzyIndex.build(Rows.of(word_ids(pair.source) for pair in pairs))
            found = (index.nearest(word_ids(source), _FINISHED_PER_SOURCE)[0] for source in wanted)
            view.finished_fuzzy = sorted({number for some in found for number in some})
        return view

    def __iter__(self) -> Iterator[Pair]:
        """The pairs, without those that `add` has replaced."""
        added = self.added.copy()
        yield from (pair for pair in self.pairs if pair.source not in added)
        yield from map(Pair._make, added.items())

    @property
    def digest(self) -> str:
        """A hash of the pairs. It omits `finished`, which may be corrected before a run resumes."""
        header = self.pairs_digest, "" if self.fuzzy else "exact"
        return _digest([header, *self.added.items()])[:16]

    def save(self, path: StrPath) -> None:
        """Write the pairs, those of `add` included, as JSON Lines.

        Args:
            path (`str` or `os.PathLike`): The file to write. It must end in `.jsonl`.
        """
        if Path(path).suffix.lower() != ".jsonl":
            raise PenaltyBeamError(
                f"A memory is saved as JSON Lines, so {path} must end in .jsonl."
            )
        with atomic_write(path) as file:
            file.writelines(json.dumps(pair._asdict(), ensure_ascii=False) + "\n" for pair in self)


MemoryLike = Memory | Pairs | Sequence[Memory | Pairs] | None


def resolve_memory(
    given: MemoryLike, source_lang: str | None, target_lang: str | None
) -> Memory | None:
    """A list of memories is merged. If one is for exact matches only, so is the result."""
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


def word_ids(text: str) -> list[int]:
    return [zlib.crc32(word.encode(errors="replace")) >> 2 for word in WORD.findall(text.lower())]
