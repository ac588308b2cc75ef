"""A lean network whose encoder, and each decoder step, is one call of the kernels.

Keys and values lie in a pool, whose slots never move. A beam is a list of its ancestors' slots, so
attention reads nothing else, and following a beam or dropping a sentence moves only those lists.
"""

from ctypes import byref
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..decoder import Decoder, Prediction, Survivors
from ..lean import LeanNetwork
from .library import Keys, address, call
from .output import Logits, OutputLayer, Places
from .weights import Layers

Indices = NDArray[np.int64]

_ENCODER_TOKENS = 384  # At a time, so that they stay in the cache.
_SPARE_SLOTS = 64  # So that a small batch need not look for free ones at every step.


@dataclass(frozen=True)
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
        memory = ids.new_zeros(*ids.shape, layers.width, dtype=torch.float32)
        size = max(1, _ENCODER_TOKENS // length)
        for first in range(0, len(ids), size):
            some, lists = slice(first, first + size), _numbered(shown[first : first + size])
            x = self.encoder.embed(ids[some], 0).detach()[torch.from_numpy(shown[some])]
            sentences, positions = map(np.ascontiguousarray, shown[some].nonzero())
            pool = x.new_empty(1, len(x), 2 * layers.inner)  # Each layer overwrites it.
            keys = _keys(pool, lists, sentences, bias, positions)
            scratch = x.new_empty(len(x), layers.scratch_width)
            arguments = address(x, len(x), layers.width), len(x), byref(keys), None, None
            call("transform", layers.pointer, *arguments, scratch.data_ptr())
            memory.numpy()[some][shown[some]] = x.numpy()
        return memory

    def start(self, memory: Tensor, mask: Tensor, watch: bool, exact: int | None) -> Decoder:
        return CpuDecoder(self, memory, mask, watch, exact)


class CpuDecoder:
    def __init__(
        self, network: CpuNetwork, memory: Tensor, mask: Tensor, watch: bool, exact: int | None
    ) -> None:
        self.layers = layers = network.decoder_layers
        self.output, self.output_scale = network.output_layer, network.output_scale
        self.watch, self.exact = watch, exact

        shown = mask.bool()
        tokens = memory.detach()[shown].float()
        self.sources = _room(layers.depth, len(tokens), 2 * layers.inner)
        arguments = address(tokens, len(tokens), layers.width), len(tokens), self.sources.data_ptr()
        call("remember", layers.pointer, *arguments)
        self.source_slots = _numbered(shown.numpy())  # (S, N)

        self.pool = _room(layers.depth, 0, 2 * layers.inner)
        self.ancestry = np.zeros((len(mask), 1, 0), np.int64)  # (S, B, T)
        self.free = np.zeros(0, np.int64)  # Some of the slots that no beam needs.
        self.live: Places = None
        self.own, self.source = Keys(), _keys(self.sources, self.source_slots, self.free)
        self._make_room(0)

    def _make_room(self, rows: int) -> None:
        """A step reuses these, since fresh memory costs page faults, and each address a call."""
        self.table = _room(rows, self.output.size)
        self.scratch = _room(rows, self.layers.scratch_width)
        self.every, self.indices = np.arange(rows), np.zeros((4, rows), np.int64)
        places = (row.ctypes.data for row in self.indices)
        self.own.list_of, self.source.list_of, self.own.positions, self.slots = places

    def step(self, tokens: Tensor) -> Prediction:
        layers, own, source, live = self.layers, self.own, self.source, self.live
        (sentences, _, position), beams = self.ancestry.shape, tokens.shape[1]
        if len(self.every) < (every := sentences * beams):
            self._make_room(every)
        if position >= own.reach:
            own.reach = max(64, 2 * position)
            self.bias = layers.bias_within(own.reach)
            own.bias = None if self.bias is None else self.bias.data_ptr()

        rows = self.every[:every] if live is None else live
        count, ancestry = len(rows), np.empty((sentences, beams, position + 1), np.int64)
        ancestry[..., :-1], ancestry[..., -1] = self.ancestry, -1
        self.ancestry, lists = ancestry, ancestry.reshape(every, position + 1)
        if len(self.free) < count:
            self._find_free_slots(lists[rows], count)
        slots, self.free = self.free[:count], self.free[count:]
        lists[rows, -1], indices = slots, self.indices[:, :count]
        indices[0], indices[1], indices[2], indices[3] = rows, rows // beams, position, slots
        own.lists, own.length = lists.ctypes.data, position + 1
        attention = np.zeros((count, source.length), np.float32)
        source.watched = attention.ctypes.data if self.watch else None

        ids = tokens.numpy().reshape(every, 1)
        x = layers.stack.embed(torch.from_numpy(ids if live is None else ids[live]), position)
        arguments = address(x, count, 1, layers.width), count, byref(own), self.slots, byref(source)
        call("transform", layers.pointer, *arguments, self.scratch.data_ptr())

        states, logits = x.numpy(force=True)[:, 0], self.table[:every]
        read = states if self.output_scale == 1 else states * self.output_scale
        self.logits = Logits(self.output, torch.from_numpy(read), logits, live, self.exact)
        if live is not None:  # A beam that is not live shows a neighbour's values.
            shown = live[:-1].searchsorted(self.every[:every])
            attention, states = attention[shown], states[shown]
        return Prediction(
            logits.view(sentences, beams, -1),
            torch.from_numpy(attention.reshape(sentences, beams, -1)) if self.watch else None,
            torch.from_numpy(states.reshape(sentences, beams, -1)),
        )

    def _find_free_slots(self, taken: Indices, count: int) -> None:
        """Most slots are soon free again, as beams have most of their ancestors in common."""
        depth, room, width = self.pool.shape
        free = np.ones(room + 1, bool)
        free[taken], free[-1] = False, False
        self.free = free.nonzero()[0][: count + _SPARE_SLOTS]
        if len(self.free) < count:
            pool = _room(depth, max(2 * room, 2 * self.sources.shape[1]) + 16 * count, width)
            pool[:, :room], self.pool = self.pool, pool
            self.own.pool, self.own.layer_stride = pool.data_ptr(), pool.stride(0)
            self._find_free_slots(taken, count)

    def refine(self, scores: Tensor) -> None:
        self.logits.refine(scores.view(-1, scores.shape[2]))

    def follow(self, parents: Tensor) -> None:
        self.ancestry = self.ancestry[np.arange(parents.shape[0])[:, None], parents.numpy()]
        self.live = None

    def keep(self, survivors: Survivors) -> None:
        self.ancestry = self.ancestry[survivors.places]
        self.source_slots = self.source_slots[survivors.places]
        self.source.lists, self.live = self.source_slots.ctypes.data, None

    def skip(self, idle: np.ndarray) -> None:
        (live,) = (~idle).reshape(self.ancestry.shape[0] * self.ancestry.shape[1]).nonzero()
        self.live = live if 0 < len(live) < idle.size else None


def _room(*shape: int) -> Tensor:
    """NumPy asks the system for huge pages, which spares most page faults."""
    size = int(np.prod(shape))
    floats = np.zeros(size + 16, np.float32)
    start = -floats.ctypes.data % 64 // 4  # Of a cache line.
    return torch.from_numpy(floats[start : start + size].reshape(shape))


def _numbered(shown: NDArray[np.bool_]) -> Indices:
    """Each shown token's place among those that are shown, and -1 for padding."""
    lists = np.full(shown.shape, -1)
    lists[shown] = np.arange(shown.sum())
    return lists


def _keys(
    pool: Tensor,
    lists: Indices,
    list_of: Indices,
    bias: Tensor | None = None,
    positions: Indices | None = None,
) -> Keys:
    """The caller holds on to the arguments while the result is in use."""
    keys = Keys(pool.data_ptr(), lists.ctypes.data, list_of.ctypes.data)
    keys.layer_stride, keys.length = pool.stride(0) * (pool.shape[0] > 1), lists.shape[1]
    if bias is not None and positions is not None:
        keys.bias, keys.reach = bias.data_ptr(), bias.shape[1] // 2
        keys.positions = positions.ctypes.data
    return keys
