"""A lean network whose encoder, prompts and each decoder step are one call of the kernels.

Keys and values lie in a pool, whose slots never move. A beam is a list of its ancestors' slots, so
attention reads nothing else, and following a beam or dropping a sentence moves only those lists.
"""

from ctypes import byref
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ....utils.cached import cached_property
from ..decoder import Alignment, Decoder, Prediction, Survivors, last_tokens, without_last
from ..lean import LeanNetwork
from ..prefixes import PrefixTree
from .library import Keys, address, buffer, call, has_avx2
from .output import Logits, OutputLayer
from .weights import Layers

Indices = NDArray[np.int64]

_ENCODER_TOKENS = 384  # At a time, so that they stay in the cache.
_SPARE_SLOTS = 64  # So that a small batch need not look for free ones at every step.
_KEPT_TOKENS = 128
_MOST_SENTENCES_WITHOUT_AVX2 = 2  # For more, torch's products are quicker than the default build's.


@dataclass
class _KeptPrompt:
    """The start of the latest prompt, since the next will most likely have the same instruction."""

    # Its tokens, and their keys and values (layers, tokens, width). Threads replace both at once.
    read: tuple[list[int], np.ndarray | None] = ([], None)


@dataclass(frozen=True, eq=False)
class CpuNetwork(LeanNetwork):
    int8: bool = False
    kept: _KeptPrompt = field(default_factory=_KeptPrompt)

    @cached_property
    def encoder_layers(self) -> Layers:
        assert self.encoder is not None
        return Layers(self.encoder, self.int8)

    @cached_property
    def decoder_layers(self) -> Layers:
        return Layers(self.decoder, self.int8)

    @cached_property
    def output_layer(self) -> OutputLayer:
        # bfloat16 is chosen to save memory, which an int8 copy would take again.
        return OutputLayer(self.output, self.int8 or self.output.weight.dtype == torch.float32)

    def _encoder_output(self, ids: Tensor, mask: Tensor) -> Tensor:
        layers, length = self.encoder_layers, ids.shape[1]
        bias, shown = layers.bias_within(length), mask.bool().expand_as(ids).numpy()
        encoded = np.zeros((*ids.shape, layers.width), np.float32)
        size = max(1, _ENCODER_TOKENS // length)
        for first in range(0, len(ids), size):
            some, lists = slice(first, first + size), _numbered(shown[first : first + size])
            x = layers.embed(ids.numpy()[some], 0)[shown[some]]
            sentences, positions = map(np.ascontiguousarray, shown[some].nonzero())
            # Each layer overwrites the pool.
            pool, scratch = (np.empty((len(x), n), np.float32) for n in layers.row_widths)
            keys = Keys(*(part.ctypes.data for part in (pool, lists, sentences)), length=length)
            if bias is not None:
                keys.bias, keys.positions = bias.data_ptr(), positions.ctypes.data
                keys.reach = length
            arguments = x.ctypes.data, len(x), byref(keys), None, None, scratch.ctypes.data, False
            call("transform", layers.pointer, *arguments)
            encoded[some][shown[some]] = x
        return torch.from_numpy(encoded)

    def start(
        self,
        ids: Tensor,
        mask: Tensor,
        alignment: Alignment | None,
        exact: int | None,
        encoded: Tensor | None = None,
    ) -> Decoder:
        if len(ids) > _MOST_SENTENCES_WITHOUT_AVX2 and not has_avx2():
            return super().start(ids, mask, alignment, exact, encoded)
        shown = mask.bool() if self.encoder else without_last(mask)
        decoder = CpuDecoder(self, shown, alignment, exact)
        if self.encoder is None:
            decoder.begin_after(*self._prompts_pool(ids, shown), last_tokens(ids, mask))
        else:
            decoder.store_sources(
                self._encoder_output(ids, mask) if encoded is None else encoded, shown
            )
        return decoder

    def _prompts_pool(self, ids: Tensor, shown: Tensor) -> tuple[np.ndarray, Indices]:
        """A pool with their keys and values, and their slots in it (S, N)."""
        layers, (known, stored) = self.decoder_layers, self.kept.read
        tree = PrefixTree.of(ids.numpy(), shown.numpy(), known)
        count, length = len(tree.tokens), ids.shape[1]
        pool = buffer(layers.depth, 3 * count + 16 * len(ids), layers.row_widths[0])
        if stored is not None:
            pool[:, : len(known)] = stored
        keys = Keys(pool.ctypes.data, tree.nodes.ctypes.data, length=length)
        rotations, ends, slots = layers.rotations_within(length), tree.columns + 1, np.arange(count)
        keys.rotations, keys.layer_stride = _address_of(rotations), pool[0].size
        scratch = np.empty((_ENCODER_TOKENS, layers.row_widths[1]), np.float32)
        for first in range(len(known), count, _ENCODER_TOKENS):
            x = layers.embed(tree.tokens[first : first + _ENCODER_TOKENS, None], 0)
            keys.list_of, keys.positions, keys.ends, places = (
                part[first:].ctypes.data for part in (tree.sentences, tree.positions, ends, slots)
            )
            arguments = x.ctypes.data, len(x), byref(keys), places, None, scratch.ctypes.data, True
            call("transform", layers.pointer, *arguments)
        path = tree.nodes[0][tree.nodes[0] >= 0][:_KEPT_TOKENS]
        self.kept.read = tree.tokens[path].tolist(), pool[:, path]
        return pool, tree.nodes


class CpuDecoder:
    def __init__(
        self, network: CpuNetwork, shown: Tensor, alignment: Alignment | None, exact: int | None
    ) -> None:
        self.network, self.exact, self.length = network, exact, shown.shape[1]
        self.layers = layers = network.decoder_layers
        self.own, self.source = Keys(), Keys() if network.encoder else None
        self.aligned = self.source or self.own  # The keys whose attention is shown.
        self.columns = alignment.among(shown).numpy() if alignment and alignment.heads else None
        if alignment and alignment.heads:
            self.shares = np.zeros((layers.depth, network.decoder.heads), np.float32)
            np.add.at(self.shares, tuple(np.transpose(alignment.heads)), 1 / len(alignment.heads))
            self.aligned.shares, self.aligned.shown = self.shares.ctypes.data, self.length

        self.pool, self.least_slots = buffer(layers.depth, 0, layers.row_widths[0]), 0
        self.first: Tensor | None = None  # It stands for the first step's tokens.
        self.positions = np.zeros(len(shown), np.int64)
        self.ancestry = np.zeros((len(shown), 1, 0), np.int64)  # (S, B, T)
        self.free = np.zeros(0, np.int64)  # Some of the slots that no beam needs.
        self.numbers = np.arange(0)  # As many as there is room for rows.
        self.live: Indices | None = None

    def store_sources(self, encoded: Tensor, shown: Tensor) -> None:
        layers, source, tokens = self.layers, self.source, encoded.detach()[shown].float()
        assert source is not None
        self.sources = buffer(layers.depth, len(tokens), layers.row_widths[0])
        arguments = address(tokens, len(tokens), layers.width), len(tokens)
        call("remember", layers.pointer, *arguments, self.sources.ctypes.data)
        self.source_slots, self.least_slots = _numbered(shown.numpy()), 2 * len(tokens)  # (S, N)
        source.pool, source.lists = self.sources.ctypes.data, self.source_slots.ctypes.data
        source.layer_stride, source.length = self.sources[0].size, self.length

    def begin_after(self, pool: np.ndarray, slots: Indices, first: Tensor) -> None:
        """Make each prompt's `slots` (S, N) the ancestors of all its beams."""
        self._use(pool)
        self.ancestry, self.positions, self.first = slots[:, None], (slots >= 0).sum(1), first

    def _use(self, pool: np.ndarray) -> None:
        self.pool, self.own.pool, self.own.layer_stride = pool, pool.ctypes.data, pool[0].size

    def _allocate(self, rows: int) -> None:
        """Steps reuse these, since fresh memory costs page faults, and each address a call."""
        layers, own, source, aligned = self.layers, self.own, self.source, self.aligned
        self.logits = Logits(self.network.output_layer, rows, self.exact)
        self.x, self.scratch = buffer(rows, layers.width), buffer(rows, layers.row_widths[1])
        self.attention, self.row_columns = buffer(2, rows, self.length)
        self.numbers, self.indices = np.arange(rows), np.zeros((4, rows), np.int64)
        own.list_of, sentences, own.positions, slots = (row.ctypes.data for row in self.indices)
        if source:
            source.list_of = sentences
        aligned.alignment, aligned.columns = (
            self.attention.ctypes.data,
            self.row_columns.ctypes.data,
        )
        self.inputs = layers.pointer, self.x.ctypes.data
        self.caches = byref(own), slots, source and byref(source), self.scratch.ctypes.data, False

    def step(self, tokens: Tensor) -> Prediction:
        (sentences, _, position), beams = self.ancestry.shape, tokens.shape[1]
        tokens, self.first = tokens if self.first is None else self.first.expand_as(tokens), None
        if len(self.numbers) < (every := sentences * beams):
            self._allocate(every)
        if position >= self.own.reach:
            self.own.reach = max(64, 2 * position)
            self.bias = self.layers.bias_within(self.own.reach)
            self.rotations = self.layers.rotations_within(self.own.reach)
            self.own.bias, self.own.rotations = _address_of(self.bias), _address_of(self.rotations)
        numbers = self.numbers[:every]
        rows = numbers if self.live is None else self.live
        count, slots, indices = len(rows), self._extend(rows, beams), self.indices[:, : len(rows)]
        indices[0], indices[1], indices[3] = rows, rows // beams, slots
        indices[2] = self.positions[indices[1]]
        self.positions += 1

        x, self.attention[:count] = self.x[:count], 0
        if self.columns is not None:
            self.row_columns[:count] = self.columns[indices[1]]
        x[:] = self.layers.embed(tokens.numpy().reshape(every, 1)[rows], position)[:, 0]
        call("transform", *self.inputs, count, *self.caches)
        scale = self.network.output_scale
        logits = self.logits.project(x if scale == 1 else x * scale, rows, sentences, beams)

        # A beam that is not live shows a neighbour's values.
        shown = rows[:-1].searchsorted(numbers).reshape(sentences, beams)
        return Prediction(
            logits,
            None if self.columns is None else torch.from_numpy(self.attention.take(shown, 0)),
            torch.from_numpy(x.take(shown, 0)),
        )

    def _extend(self, rows: Indices, beams: int) -> Indices:
        """Add a slot to the ancestry of these rows, and return the slots."""
        sentences, _, position = self.ancestry.shape
        ancestry = np.empty((sentences, beams, position + 1), np.int64)
        ancestry[..., :-1], ancestry[..., -1] = self.ancestry, -1
        self.ancestry, lists = ancestry, ancestry.reshape(-1, position + 1)
        self.own.lists, self.own.length = lists.ctypes.data, position + 1
        if len(self.free) < len(rows):
            self._find_free_slots(lists[rows], len(rows))
        slots, self.free = self.free[: len(rows)], self.free[len(rows) :]
        lists[rows, -1] = slots
        return slots

    def _find_free_slots(self, taken: Indices, count: int) -> None:
        """Most slots are soon free again, as beams have most of their ancestors in common."""
        depth, size, width = self.pool.shape
        free = np.ones(size + 1, bool)
        free[taken], free[-1] = False, False
        self.free = free.nonzero()[0][: count + _SPARE_SLOTS]
        if len(self.free) < count:
            pool = buffer(depth, max(2 * size, self.least_slots) + 16 * count, width)
            pool[:, :size] = self.pool
            self._use(pool)
            self._find_free_slots(taken, count)

    def refine(self, scores: Tensor) -> None:
        self.logits.refine(scores)

    def follow(self, parents: Tensor) -> None:
        self.ancestry = self.ancestry[self.numbers[: len(self.ancestry), None], parents.numpy()]
        self.live = None

    def keep(self, survivors: Survivors) -> None:
        places, self.live = survivors.places, None
        self.ancestry, self.positions = self.ancestry[places], self.positions[places]
        self.columns = None if self.columns is None else self.columns[places]
        if self.source:
            self.source_slots = self.source_slots[places]
            self.source.lists = self.source_slots.ctypes.data

    def skip(self, idle: np.ndarray) -> None:
        (live,) = (~idle).ravel().nonzero()
        self.live = live if len(live) else None


def _address_of(table: Tensor | None) -> int | None:
    return None if table is None else address(table, *table.shape)


def _numbered(shown: NDArray[np.bool_]) -> Indices:
    """Each shown token's place among those that are shown, and -1 for padding."""
    lists = np.full(shown.shape, -1)
    lists[shown] = np.arange(shown.sum())
    return lists
