"""A lean network whose encoder, and each decoder step, is one call of the kernels.

Keys and values lie in a pool, whose slots never move. A beam is a list of its ancestors' slots, so
attention reads nothing else, and following a beam or dropping a sentence moves only those lists.
"""

from ctypes import byref
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...base.cached import cached_property
from ..decoder import Alignment, Decoder, Prediction, Survivors
from ..lean import LeanNetwork
from .library import Keys, address, buffer, call
from .output import Logits, OutputLayer
from .weights import Layers

Indices = NDArray[np.int64]

_ENCODER_TOKENS = 384  # At a time, so that they stay in the cache.
_SPARE_SLOTS = 64  # So that a small batch need not look for free ones at every step.


@dataclass(frozen=True, eq=False)
class CpuNetwork(LeanNetwork):
    int8: bool = False

    @cached_property
    def encoder_layers(self) -> Layers:
        return Layers(self.encoder, self.int8)

    @cached_property
    def decoder_layers(self) -> Layers:
        return Layers(self.decoder, self.int8)

    @cached_property
    def output_layer(self) -> OutputLayer:
        return OutputLayer(self.output)

    def encode(self, ids: Tensor, mask: Tensor) -> Tensor:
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
            arguments = x.ctypes.data, len(x), byref(keys), None, None, scratch.ctypes.data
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
        encoded = self.encode(ids, mask) if encoded is None else encoded
        return CpuDecoder(self, encoded, mask, alignment, exact)


class CpuDecoder:
    def __init__(
        self,
        network: CpuNetwork,
        encoded: Tensor,
        mask: Tensor,
        alignment: Alignment | None,
        exact: int | None,
    ) -> None:
        self.network, self.exact = network, exact
        self.layers = layers = network.decoder_layers

        shown, width = mask.bool(), layers.row_widths[0]
        tokens = encoded.detach()[shown].float()
        self.sources, self.pool = (
            buffer(layers.depth, len(tokens), width),
            buffer(layers.depth, 0, width),
        )
        arguments = address(tokens, len(tokens), layers.width), len(tokens)
        call("remember", layers.pointer, *arguments, self.sources.ctypes.data)
        self.source_slots = _numbered(shown.numpy())  # (S, N)
        self.own, self.source = (
            Keys(),
            Keys(self.sources.ctypes.data, self.source_slots.ctypes.data),
        )
        self.source.layer_stride, self.source.length = len(tokens) * width, mask.shape[1]
        self.columns = alignment.among(shown).numpy() if alignment and alignment.heads else None
        if alignment and alignment.heads:
            self.shares = np.zeros((layers.depth, network.decoder.heads), np.float32)
            np.add.at(self.shares, tuple(np.transpose(alignment.heads)), 1 / len(alignment.heads))
            self.source.shares, self.source.watched = self.shares.ctypes.data, mask.shape[1]

        self.ancestry = np.zeros((len(mask), 1, 0), np.int64)  # (S, B, T)
        self.free = np.zeros(0, np.int64)  # Some of the slots that no beam needs.
        self.numbers = np.arange(0)  # As many as there is room for rows.
        self.live: Indices | None = None

    def _allocate(self, rows: int) -> None:
        """Steps reuse these, since fresh memory costs page faults, and each address a call."""
        layers, own, source = self.layers, self.own, self.source
        self.logits = Logits(self.network.output_layer, rows, self.exact)
        self.x, self.scratch = buffer(rows, layers.width), buffer(rows, layers.row_widths[1])
        self.attention, self.row_columns = buffer(2, rows, source.length)
        self.numbers, self.indices = np.arange(rows), np.zeros((4, rows), np.int64)
        own.list_of, source.list_of, own.positions, slots = (
            row.ctypes.data for row in self.indices
        )
        source.alignment, source.columns = self.attention.ctypes.data, self.row_columns.ctypes.data
        self.inputs = layers.pointer, self.x.ctypes.data
        self.caches = byref(own), slots, byref(source), self.scratch.ctypes.data

    def step(self, tokens: Tensor) -> Prediction:
        (sentences, _, position), beams = self.ancestry.shape, tokens.shape[1]
        if len(self.numbers) < (every := sentences * beams):
            self._allocate(every)
        if position >= self.own.reach:
            self.own.reach = max(64, 2 * position)
            self.bias = self.layers.bias_within(self.own.reach)
            self.own.bias = None if self.bias is None else self.bias.data_ptr()
        numbers = self.numbers[:every]
        rows = numbers if self.live is None else self.live
        count, slots, indices = len(rows), self._extend(rows, beams), self.indices[:, : len(rows)]
        indices[0], indices[1], indices[2], indices[3] = rows, rows // beams, position, slots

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
            pool = buffer(depth, max(2 * size, 2 * self.sources.shape[1]) + 16 * count, width)
            pool[:, :size], self.pool = self.pool, pool
            self.own.pool, self.own.layer_stride = pool.ctypes.data, pool[0].size
            self._find_free_slots(taken, count)

    def refine(self, scores: Tensor) -> None:
        self.logits.refine(scores)

    def follow(self, parents: Tensor) -> None:
        self.ancestry = self.ancestry[self.numbers[: len(self.ancestry), None], parents.numpy()]
        self.live = None

    def keep(self, survivors: Survivors) -> None:
        self.ancestry = self.ancestry[survivors.places]
        self.columns = None if self.columns is None else self.columns[survivors.places]
        self.source_slots = self.source_slots[survivors.places]
        self.source.lists, self.live = self.source_slots.ctypes.data, None

    def skip(self, idle: np.ndarray) -> None:
        (live,) = (~idle).ravel().nonzero()
        self.live = live if len(live) else None


def _numbered(shown: NDArray[np.bool_]) -> Indices:
    """Each shown token's place among those that are shown, and -1 for padding."""
    lists = np.full(shown.shape, -1)
    lists[shown] = np.arange(shown.sum())
    return lists
