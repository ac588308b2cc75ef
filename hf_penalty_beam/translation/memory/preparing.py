"""Prepare a memory for a model: its pairs as the search sees them, and their Q-table."""

import hashlib
import json
import logging
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch

from ...generation.qtable.examples import contrast_entries, segment_pairs
from ...generation.qtable.storage import PARTS
from ...generation.qtable.table import QTable
from ...generation.scorers.request import Request
from ...models.prompts import Prompting
from ...models.vocabulary import vocabulary_of
from ...text.message import Message
from ...text.pair import Pair
from ...text.protecting.verbatim import VERBATIM
from ...text.segmenting.segmenter import Segmenter
from ...text.segmenting.sentences import sentence_starts
from ...utils.languages import parse_language
from ...utils.progress import Progress, progress_bar
from .cache import Arrays, cached
from .codes import keeps_codes
from .exact import ExactIndex, Unit
from .fuzzy import FuzzyIndex, RowList
from .lookup import Lookup
from .memory import Memory
from .prepared import Prepared, text_ids

logger = logging.getLogger(__name__)

MOST_LEARNED = 50_000  # The model reads each pair of the Q-table, which takes most of the time.
_FEWEST_LEARNED = 100  # Fewer pairs have no wording beyond their fuzzy matches, and are not cached.
_PROBE = Message("Call `f` or run_all() first. Then save it.")
_BATCH = 256
_MOST_HELD = 2  # Preparations that a memory holds at once.


class Cut(NamedTuple):
    """What a pair gives: ranges that translate each other, and its segments' ids."""

    ranges: list[tuple[int, int, int, int]]
    segments: list[tuple[Sequence[int], Sequence[int]]]


@dataclass(frozen=True)
class Reader:
    """How a model reads pairs. Without `fuzzy` it reads none, and unless it `learns`, there is no Q-table."""

    model: Any
    prompting: Prompting
    segmenter: Segmenter
    fuzzy: bool = True
    learns: bool = True

    def key(self, *more: str, sampled: bool = False) -> str:
        """Of all that a preparation depends on. A `sampled` key is quick enough to check at each call."""
        prompting, vocabulary = self.prompting, vocabulary_of(self.prompting.tokenizer)
        # What the segmenter and the prompt make of one text stands for their settings.
        probe = [one.text for one in self.segmenter.split(_PROBE)]
        settings: list[Any] = [
            *more, vocabulary.fingerprint, prompting.languages, prompting.encode(probe), probe,
            self.fuzzy, self.learns,
        ]  # fmt: skip
        if not sampled:
            settings += [version("hf-penalty-beam"), VERBATIM.pattern, vocabulary.source.texts]
        digest = hashlib.sha256(json.dumps(settings).encode())
        for weight in self.model.parameters():
            values = weight.detach().flatten()
            values = values[:: len(values) // 61 + 1] if sampled else values
            digest.update(values.cpu().contiguous().view(torch.uint8).numpy().data)
        return digest.hexdigest()[:32]

    def cut(self, pairs: Sequence[Pair], done: Progress = lambda _: None) -> Iterator[Cut]:
        prompting, table = self.prompting, vocabulary_of(self.prompting.tokenizer).source
        parsed = (parse_language(name or "en") for name in prompting.languages)
        languages = [language.code if language else "en" for language in parsed]
        groups = segment_pairs(self.segmenter, pairs, prompting.target_lang)
        remaining = zip(pairs, groups, strict=True)
        while batch := list(islice(remaining, _BATCH)):
            # A broken variable or tag would be voted into other translations.
            read = [[one for one in some if self.fuzzy and keeps_codes(one)] for _, some in batch]
            flat = [one for some in read for one in some]
            requests = Request.of(prompting, [one.source for one in flat])
            targets = prompting.encode_targets([one.target for one in flat]) if flat else []
            encoded = zip(requests, map(prompting.route, targets), strict=True)
            for (pair, some), own in zip(batch, read, strict=True):
                segments = [
                    (text_ids(request, table), target)
                    for request, target in islice(encoded, len(own))
                    if max(len(request.ids), len(target)) <= prompting.window
                ]
                yield Cut(_sentences(pair, languages, len(some)), [s for s in segments if s[0]])
            done(len(batch))


def prepare(
    memory: Memory, model: Any, prompting: Prompting, segmenter: Segmenter, learns: bool
) -> Lookup | None:
    """Added pairs come first, then a file's finished entries, then the rest. None if it is empty.

    It `learns` a Q-table unless the profile has one, which may be of the same pairs.
    """
    learns = learns and memory.fuzzy and len(memory.pairs) >= _FEWEST_LEARNED
    reader = Reader(model, prompting, segmenter, memory.fuzzy, learns)
    key = reader.key(sampled=True)
    held = memory.prepared[key] = memory.prepared.pop(key, {"cuts": {}})
    for old in list(memory.prepared)[:-_MOST_HELD]:
        memory.prepared.pop(old, None)

    layers, table = [], None
    if added := [Pair(*pair) for pair in memory.added.copy().items()]:
        if not (layer := held.get("added")) or layer.pairs != added:
            cuts = held["cuts"]
            new = [pair for pair in added if pair not in cuts]
            cuts.update(zip(new, reader.cut(new), strict=True))
            layer = held["added"] = index_pairs(added, map(cuts.get, added))
        layers.append(layer)
    if finished := memory.finished:
        if not (layer := held.get("finished")) or layer.pairs is not finished:
            chosen = [finished[number] for number in memory.finished_fuzzy]
            cuts = dict(zip(chosen, reader.cut(chosen), strict=True))
            layer = held["finished"] = index_pairs(finished, map(cuts.get, finished))
        layers.append(layer)
    if memory.pairs:
        layer, table = held["pairs"] = held.get("pairs") or _of_pairs(reader, memory)
        layers.append(layer)
    return Lookup(layers, table, model, prompting) if layers else None


def _of_pairs(reader: Reader, memory: Memory) -> tuple[Prepared, QTable | None]:
    pairs, tokenizer = memory.pairs, reader.prompting.tokenizer

    def work() -> Arrays:
        with progress_bar(len(pairs), "pair", memory.progress, "Indexing the memory") as done:
            arrays = index_pairs(pairs, reader.cut(pairs, done)).to_arrays()
        if reader.learns:
            if (count := min(len(pairs), MOST_LEARNED)) < len(pairs):
                logger.info(
                    "The Q-table learns from %d of the memory's %d pairs.", count, len(pairs)
                )
            spread = (pairs[number * len(pairs) // count] for number in range(count))
            sample = list(filter(keeps_codes, spread))
            with progress_bar(len(sample), "pair", memory.progress, "Learning its wording") as done:
                parts = reader.model, reader.prompting, reader.segmenter
                entries = contrast_entries(*parts, sample, done, private=True)
            table = QTable.from_entries(entries, tokenizer)
            arrays |= {f"qtable.{name}": getattr(table, name).numpy() for name in PARTS}
        return arrays

    if memory.cache is None or len(pairs) < _FEWEST_LEARNED:
        arrays = work()
    else:
        arrays = cached(memory.cache, reader.key(memory.pairs_digest), work)
    prepared = Prepared.from_arrays(pairs, arrays)
    if not reader.learns:
        return prepared, None
    states, starts, actions, values = (torch.from_numpy(arrays[f"qtable.{n}"]) for n in PARTS)
    return prepared, QTable(states, starts, actions, values, vocabulary_of(tokenizer).fingerprint)


def index_pairs(pairs: Sequence[Pair], cuts: Iterable[Cut | None]) -> Prepared:
    """A pair with no cut can only be an exact match, as a whole. A repeated segment counts once."""
    sources, targets, owners, seen = RowList(), RowList(), array("i"), set()

    def units() -> Iterator[Unit]:
        for number, (pair, cut) in enumerate(zip(pairs, cuts, strict=True)):
            ranges, segments = cut or ((), ())
            yield from ((number, *one) for one in ranges)
            yield number, 0, len(pair.source), 0, len(pair.target)
            for source, target in segments:
                if (key := hash((*source, *target))) not in seen:
                    seen.add(key)
                    sources.append(source)
                    targets.append(target)
                    owners.append(number)

    exact = ExactIndex.build(pairs, units())
    fuzzy = FuzzyIndex.build(sources.rows())
    return Prepared(pairs, exact, fuzzy, targets.rows(), np.asarray(owners))


def _sentences(pair: Pair, languages: list[str], count: int) -> list[tuple[int, int, int, int]]:
    """Where each side's sentences are, for a pair that is known to line up in `count` segments."""
    if count == 1:
        return []
    sources, targets = map(_sentence_ranges, pair, languages)
    is_aligned = len(sources) == len(targets) == count
    return [(*s, *t) for s, t in zip(sources, targets, strict=True)] if is_aligned else []


def _sentence_ranges(text: str, language: str) -> list[tuple[int, int]]:
    starts = sentence_starts(text, language)
    parts = [(a, text[a:b]) for a, b in zip(starts, [*starts[1:], len(text)], strict=True)]
    return [(a + len(part) - len(part.lstrip()), a + len(part.rstrip())) for a, part in parts]
