"""Prepare a memory for a model: segment, tokenize and index its pairs, and learn their Q-table."""

import hashlib
import json
import logging
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...generation.qtable.examples import contrast_entries, segment_pairs
from ...generation.qtable.storage import TENSOR_NAMES
from ...generation.qtable.table import QTable
from ...generation.scorers.request import Request
from ...models.loading import identifying_weights
from ...models.prompts import Prompting
from ...models.vocabulary import vocabulary_of
from ...text.checks.codes import keeps_codes
from ...text.message import Message
from ...text.pair import Pair
from ...text.protecting.verbatim import VERBATIM
from ...text.segmenting.segmenter import Segmenter
from ...text.segmenting.sentences import sentence_starts
from ...utils.deferred import PreTrainedModel, torch
from ...utils.languages import Languages, parse_language
from ...utils.progress import ProgressCallback, progress_bar
from .cache import Arrays, cached
from .exact import ExactIndex, Unit
from .fuzzy import FuzzyIndex, RowsBuilder
from .indexed_pairs import IndexedPairs, text_ids
from .lookup import MemoryLookup
from .memory import Memory, word_ids

if TYPE_CHECKING:
    from ...models.runtime.decoder import Network

logger = logging.getLogger(__name__)

_MAX_LEARNED_PAIRS = 50_000  # Learning runs the model on each pair, which takes most of the time.
_MIN_LEARNED_PAIRS = 100  # With fewer pairs, a Q-table adds nothing and the index is not cached.
_PROBE = Message("Call `f` or run_all() first. Then save it.")
_BATCH = 256
_MAX_HELD = 2  # How many models or settings a `Memory` keeps indexes for.


class EncodedPair(NamedTuple):
    """A pair's aligned sentences as character ranges, and its segments as token ids."""

    ranges: list[tuple[int, int, int, int]]
    segments: list[tuple[Sequence[int], Sequence[int]]]


@dataclass(frozen=True)
class PairEncoder:
    """Segments and tokenizes pairs as a translator would."""

    model: PreTrainedModel
    prompting: Prompting
    segmenter: Segmenter
    fuzzy: bool = True  # Exact matches need no token ids.
    learns_qtable: bool = True  # Whether a Q-table is learned too.

    def key(self, *more: str, sampled: bool = False) -> str:
        """A hash of all that an index depends on. A `sampled` one is fast enough for every call."""
        prompting, vocabulary = self.prompting, vocabulary_of(self.prompting.tokenizer)
        # How one probe text is split and encoded stands in for the segmenter's and prompt's settings.
        probe = [one.text for one in self.segmenter.split(_PROBE)]
        settings: list[Any] = [
            *more, vocabulary.fingerprint, prompting.languages, prompting.encode(probe), probe,
            self.fuzzy, self.learns_qtable,
        ]  # fmt: skip
        if not sampled:
            settings += [version("hf-penalty-beam"), VERBATIM.pattern, vocabulary.source.texts]
        digest = hashlib.sha256(json.dumps(settings).encode())
        for weight in identifying_weights(self.model):
            values = weight.flatten()
            values = values[:: len(values) // 61 + 1] if sampled else values
            digest.update(values.cpu().contiguous().view(torch.uint8).numpy().data)
        return digest.hexdigest()[:32]

    def encode(
        self, pairs: Sequence[Pair], done: ProgressCallback = lambda _: None
    ) -> Iterator[EncodedPair]:
        prompting, table = self.prompting, vocabulary_of(self.prompting.tokenizer).source
        groups = segment_pairs(self.segmenter, pairs, prompting.target_lang)
        remaining = zip(pairs, groups, strict=True)
        while batch := list(islice(remaining, _BATCH)):
            # A pair with a broken variable or tag would steer other translations to break it too.
            usable = [
                [one for one in group if self.fuzzy and keeps_codes(one)] for _, group in batch
            ]
            flat = [one for group in usable for one in group]
            requests = Request.of(prompting, [one.source for one in flat])
            targets = prompting.encode_targets([one.target for one in flat]) if flat else []
            encoded = zip(requests, map(prompting.as_hypothesis, targets), strict=True)
            for (pair, group), own in zip(batch, usable, strict=True):
                segments = [
                    (text_ids(request, table), target)
                    for request, target in islice(encoded, len(own))
                    if max(len(request.ids), len(target)) <= prompting.window
                ]
                ranges = _aligned_sentences(pair, prompting.languages, len(group))
                yield EncodedPair(ranges, [ids for ids in segments if ids[0]])
            done(len(batch))


@dataclass(frozen=True)
class WordEncoder:
    """Encodes pairs without a tokenizer: a source as its words, a target as its place in the pair."""

    segmenter: Segmenter
    languages: Languages
    fuzzy: bool

    def key(self, *more: str, sampled: bool = False) -> str:
        probe = [one.text for one in self.segmenter.split(_PROBE)]
        settings = [*more, self.languages, probe, self.fuzzy]
        if not sampled:
            settings += [version("hf-penalty-beam"), VERBATIM.pattern]
        return hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:32]

    def encode(
        self, pairs: Sequence[Pair], done: ProgressCallback = lambda _: None
    ) -> Iterator[EncodedPair]:
        groups = segment_pairs(self.segmenter, pairs, self.languages.target)
        for pair, group in zip(pairs, groups, strict=True):
            usable = (one for one in enumerate(group) if self.fuzzy and keeps_codes(one[1]))
            yield EncodedPair(
                _aligned_sentences(pair, self.languages, len(group)),
                [(word_ids(one.source), [place]) for place, one in usable],
            )
            done(1)


def prepare(
    memory: Memory,
    network: "Network",
    prompting: Prompting,
    segmenter: Segmenter,
    learns_qtable: bool,
) -> MemoryLookup | None:
    """Index a memory for a model. Returns None for an empty memory."""
    learns_qtable = learns_qtable and memory.fuzzy and len(memory.pairs) >= _MIN_LEARNED_PAIRS
    encoder = PairEncoder(network.model, prompting, segmenter, memory.fuzzy, learns_qtable)
    layers, table = indexed_layers(memory, encoder)
    return MemoryLookup(layers, prompting.languages, table, network, prompting) if layers else None


def indexed_layers(
    memory: Memory, encoder: PairEncoder | WordEncoder
) -> tuple[list[IndexedPairs], QTable | None]:
    """Index a memory, or reuse its index.

    Added pairs rank first, then a file's finished entries, then the rest. Only the rest are
    used to learn a Q-table.
    """
    key = encoder.key(sampled=True)
    held = memory.prepared[key] = memory.prepared.pop(key, {"encoded": {}})
    for old in list(memory.prepared)[:-_MAX_HELD]:
        memory.prepared.pop(old, None)

    layers, table = [], None
    if added := [Pair(*pair) for pair in memory.added.copy().items()]:
        if not (layer := held.get("added")) or layer.pairs != added:
            encoded = held["encoded"]
            new = [pair for pair in added if pair not in encoded]
            encoded.update(zip(new, encoder.encode(new), strict=True))
            layer = held["added"] = index_pairs(added, map(encoded.get, added))
        layers.append(layer)
    if finished := memory.finished:
        if not (layer := held.get("finished")) or layer.pairs is not finished:
            chosen = [finished[number] for number in memory.finished_fuzzy]
            encoded = dict(zip(chosen, encoder.encode(chosen), strict=True))
            layer = held["finished"] = index_pairs(finished, map(encoded.get, finished))
        layers.append(layer)
    if memory.pairs:
        layer, table = held["pairs"] = held.get("pairs") or _index_and_qtable(encoder, memory)
        layers.append(layer)
    return layers, table


def _index_and_qtable(
    encoder: PairEncoder | WordEncoder, memory: Memory
) -> tuple[IndexedPairs, QTable | None]:
    pairs = memory.pairs
    learner = encoder if isinstance(encoder, PairEncoder) and encoder.learns_qtable else None

    def build() -> Arrays:
        with progress_bar(len(pairs), "pair", memory.progress, "Indexing the memory") as done:
            arrays = index_pairs(pairs, encoder.encode(pairs, done)).to_arrays()
        if learner:
            if (count := min(len(pairs), _MAX_LEARNED_PAIRS)) < len(pairs):
                logger.info(
                    "The Q-table learns from %d of the memory's %d pairs.", count, len(pairs)
                )
            spread = (pairs[number * len(pairs) // count] for number in range(count))
            sample = list(filter(keeps_codes, spread))
            with progress_bar(len(sample), "pair", memory.progress, "Learning its wording") as done:
                parts = learner.model, learner.prompting, learner.segmenter
                entries = contrast_entries(*parts, sample, done, private=True)
            table = QTable.from_entries(entries, learner.prompting.tokenizer)
            arrays |= {f"qtable.{name}": getattr(table, name).numpy() for name in TENSOR_NAMES}
        return arrays

    if memory.cache is None or len(pairs) < _MIN_LEARNED_PAIRS:
        arrays = build()
    else:
        arrays = cached(memory.cache, encoder.key(memory.pairs_digest), build)
    prepared = IndexedPairs.from_arrays(pairs, arrays)
    if not learner:
        return prepared, None
    states, starts, actions, values = (
        torch.from_numpy(arrays[f"qtable.{n}"]) for n in TENSOR_NAMES
    )
    fingerprint = vocabulary_of(learner.prompting.tokenizer).fingerprint
    return prepared, QTable(states, starts, actions, values, fingerprint)


def index_pairs(pairs: Sequence[Pair], encoded: Iterable[EncodedPair | None]) -> IndexedPairs:
    """A pair that is not encoded can only match exactly and whole. A repeated segment counts once."""
    sources, targets, owners, seen = RowsBuilder(), RowsBuilder(), array("i"), set()

    def units() -> Iterator[Unit]:
        for number, (pair, encoding) in enumerate(zip(pairs, encoded, strict=True)):
            ranges, segments = encoding or ((), ())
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
    return IndexedPairs(pairs, exact, fuzzy, targets.rows(), np.asarray(owners))


def _aligned_sentences(
    pair: Pair, languages: Languages, count: int
) -> list[tuple[int, int, int, int]]:
    """The start and end of each sentence on both sides, if both have `count` sentences."""
    if count == 1:
        return []
    sources, targets = map(_sentence_ranges, pair, languages)
    is_aligned = len(sources) == len(targets) == count
    return [(*s, *t) for s, t in zip(sources, targets, strict=True)] if is_aligned else []


def _sentence_ranges(text: str, language: str | None) -> list[tuple[int, int]]:
    parsed = parse_language(language)
    starts = sentence_starts(text, parsed.code if parsed else "en")
    parts = [(a, text[a:b]) for a, b in zip(starts, [*starts[1:], len(text)], strict=True)]
    return [(a + len(part) - len(part.lstrip()), a + len(part.rstrip())) for a, part in parts]
