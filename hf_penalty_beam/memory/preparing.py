"""Prepare a memory for a translator: its pairs as the search sees them, and their Q-table."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import islice
from typing import Any, NamedTuple

import torch

from ..base.languages import parse_language
from ..base.progress import Progress, progress_bar
from ..corpus import Pair
from ..models.vocabulary import vocabulary_of
from ..qtable.examples import contrast_entries, segment_pairs
from ..qtable.storage import PARTS
from ..qtable.table import QTable
from ..scorers.request import Request
from ..scorers.source import Source
from ..text.sentences import sentence_starts
from ..text.verbatim import VERBATIM
from .cache import Arrays, cached
from .exact import ExactIndex, Unit
from .lookup import Lookup
from .memory import Memory
from .near import NearIndex, RowList
from .prepared import Prepared, text_ids

logger = logging.getLogger(__name__)

MOST_LEARNED = 50_000  # The model reads each pair of the Q-table, which takes most of the time.
_FEWEST_CACHED = 100
_BATCH = 256
_MOST_HELD = 2  # Preparations that a memory holds at once.


class Cut(NamedTuple):
    """What a pair gives: ranges that translate each other, and its segments' ids."""

    ranges: list[tuple[int, int, int, int]]
    segments: list[tuple[Sequence[int], Sequence[int]]]


def prepare(translator: Any, memory: Memory) -> Lookup | None:
    """Added pairs come first, then a file's finished entries, then the rest. None if it is empty."""
    key = _key(translator, sampled=True)
    held = memory.prepared[key] = memory.prepared.pop(key, {"cuts": {}})
    for old in list(memory.prepared)[:-_MOST_HELD]:
        memory.prepared.pop(old, None)

    layers, table = [], None
    if added := [Pair(*pair) for pair in memory.added.copy().items()]:
        if not (layer := held.get("added")) or layer.pairs != added:
            cuts = held["cuts"]
            new = [pair for pair in added if pair not in cuts]
            cuts.update(zip(new, cut_pairs(translator, new), strict=True))
            layer = held["added"] = index_pairs(added, map(cuts.get, added))
        layers.append(layer)
    if finished := memory.finished:
        if not (layer := held.get("finished")) or layer.pairs is not finished:
            near = [finished[number] for number in memory.finished_near]
            cuts = dict(zip(near, cut_pairs(translator, near), strict=True))
            layer = held["finished"] = index_pairs(finished, map(cuts.get, finished))
        layers.append(layer)
    if memory.pairs:
        layer, table = held["pairs"] = held.get("pairs") or _of_pairs(translator, memory)
        layers.append(layer)
    return Lookup(layers, table) if layers else None


def _of_pairs(translator: Any, memory: Memory) -> tuple[Prepared, QTable | None]:
    pairs, learns = memory.pairs, _learns(translator)
    count = min(len(pairs), MOST_LEARNED) * learns

    def work() -> Arrays:
        if 0 < count < len(pairs):
            logger.info("The Q-table learns from %d of the memory's %d pairs.", count, len(pairs))
        with progress_bar(len(pairs), "pair", memory.progress, "Indexing the memory") as done:
            arrays = index_pairs(pairs, cut_pairs(translator, pairs, done)).to_arrays()
        if learns:
            sample = [pairs[number * len(pairs) // count] for number in range(count)]
            with progress_bar(count, "pair", memory.progress, "Learning its wording") as done:
                entries = contrast_entries(
                    translator.model,
                    translator.prompting,
                    translator.segmenter,
                    sample,
                    done,
                    private=True,
                )
            table = QTable.from_entries(entries, translator.tokenizer)
            arrays |= {f"qtable.{name}": getattr(table, name).numpy() for name in PARTS}
        return arrays

    if memory.cache is None or len(pairs) < _FEWEST_CACHED:
        arrays = work()
    else:
        arrays = cached(memory.cache, _key(translator, memory.pairs_digest), work)
    prepared = Prepared.from_arrays(pairs, arrays)
    fingerprint = vocabulary_of(translator.tokenizer).fingerprint
    if not learns:
        return prepared, None
    states, starts, actions, values = (torch.from_numpy(arrays[f"qtable.{n}"]) for n in PARTS)
    return prepared, QTable(states, starts, actions, values, fingerprint)


def _learns(translator: Any) -> bool:
    """A profile's own Q-table may be of the same pairs, which would then count twice."""
    return not (translator.profile.qtable and translator.profile.qtable_weight)


def _key(translator: Any, *more: str, sampled: bool = False) -> str:
    """Of all that a preparation depends on. A `sampled` key is quick enough to check at each call."""
    profile, prompting = translator.profile, translator.prompting
    vocabulary = vocabulary_of(prompting.tokenizer)
    settings: list[Any] = [
        *more, vocabulary.fingerprint, prompting.languages, prompting.prefix, _learns(translator),
        profile.split_sentences, profile.protect, profile.protect_identifiers,
    ]  # fmt: skip
    if not sampled:
        settings += [version("hf-penalty-beam"), VERBATIM.pattern, vocabulary.source.texts]
    digest = hashlib.sha256(json.dumps(settings).encode())
    for weight in translator.model.parameters():
        values = weight.detach().flatten()
        values = values[:: len(values) // 61 + 1] if sampled else values
        digest.update(values.cpu().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:32]


def index_pairs(pairs: Sequence[Pair], cuts: Iterable[Cut | None]) -> Prepared:
    """A pair with no cut can only be an exact match, as a whole. A repeated segment counts once."""
    sources, targets, seen = RowList(), RowList(), set()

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

    exact = ExactIndex.build(pairs, units())
    return Prepared(pairs, exact, NearIndex.build(sources.rows()), targets.rows())


def cut_pairs(
    translator: Any, pairs: Sequence[Pair], done: Progress = lambda _: None
) -> Iterator[Cut]:
    prompting = translator.prompting
    parsed = (parse_language(name or "en") for name in translator.languages)
    languages = [language.code if language else "en" for language in parsed]
    remaining = zip(
        pairs, segment_pairs(translator.segmenter, pairs, prompting.target_lang), strict=True
    )
    while batch := list(islice(remaining, _BATCH)):
        texts, references = zip(*(one for _, some in batch for one in some), strict=True)
        # What is past the model's window would only make the batch wide.
        requests = [
            one if len(one.ids) <= prompting.window else replace(one, ids=[0], span=range(0))
            for one in Request.of(prompting, texts)
        ]
        source = Source.of(prompting, requests, torch.device("cpu"))
        routes = map(prompting.route, prompting.encode_targets(references))
        encoded = zip(text_ids(source), routes, strict=True)
        for pair, some in batch:
            segments = islice(encoded, len(some))
            yield Cut(
                _sentences(pair, languages, len(some)),
                [(s, t) for s, t in segments if s and len(t) <= prompting.window],
            )
        done(len(batch))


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
