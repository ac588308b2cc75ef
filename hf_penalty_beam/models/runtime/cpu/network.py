"""A network in which the encoder, the prefill and each decoder step are one call of the C kernels.

Keys and values lie in a pool whose slots never move. A beam is a list of its ancestors' slots, so
attention reads nothing else, and reordering beams or dropping a sentence moves only those lists.
"""

from ctypes import byref
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ....utils.cached import cached_property
from ..decoder import AttentionRequest, Decoder, Prediction, Survivors, last_tokens, without_last
from ..prefixes import PrefixTree
from ..torch_network import TorchNetwork
from .library import CKeys, address, buffer, call, has_avx2, reused_buffer
from .output import Logits, OutputLayer
from .weights import Layers

Indices = NDArray[np.int64]

_TOKENS_PER_CALL = 384  # So that they stay in the processor's cache.
_SPARE_SLOTS = 64  # So that a small batch need not search for free slots at every step.
_MAX_CACHED_PROMPT_TOKENS = 128
_MAX_SENTENCES_WITHOUT_AVX2 = 2  # With more, torch is faster than the default build.


@dataclass
class _PromptCache:
    """The start of the latest prompt, since the next one most likely begins with the same instruction."""

    # Tokens, and their keys and values (layers, tokens, width). One tuple, so that updates are atomic.
    entry: tuple[list[int], np.ndarray | None] = ([], None)


@dataclass(frozen=True, eq=False)
class CpuNetwork(TorchNetwork):
    int8: bool = False
    prompt_cache: _PromptCache = field(default_factory=_PromptCache)
    # The encoder's output for sources that will be read again. It is None until it is computed.
    encodings: dict[tuple[int, ...], np.ndarray | None] = field(default_factory=dict)

    @cached_property
    def encoder_layers(self) -> Layers:
        assert self.encoder is not None
        return Layers(self.encoder, self.int8)

    @cached_property
    def decoder_layers(self) -> Layers:
        return Layers(self.decoder, self.int8)

    @cached_property
    def output_layer(self) -> OutputLayer:
        # bfloat16 is chosen to save memory, so it gets no extra int8 copy.
        return OutputLayer(self.output, self.int8 or self.output.weight.dtype == torch.float32)

    def _encoder_output(self, ids: Tensor, mask: Tensor) -> Tensor:
        if not self.encodings:
            return self._run_encoder(ids, mask)
        is_token = mask.bool().expand_as(ids).numpy()
        sources = [tuple(row[own].tolist()) for row, own in zip(ids.numpy(), is_token, strict=True)]
        known = list(map(self.encodings.get, sources))
        is_new = torch.tensor([states is None for states in known])
        encoded = self._run_encoder(ids, mask.bool() & is_new[:, None])
        for row, own, source, states in zip(encoded.numpy(), is_token, sources, known, strict=True):
            if states is not None:
                row[own] = states
            elif source in self.encodings:
                self.encodings[source] = row[own]
        return encoded

    def _run_encoder(self, ids: Tensor, mask: Tensor) -> Tensor:
        layers, length = self.encoder_layers, ids.shape[1]
        bias, is_token = layers.bias_within(length), mask.bool().expand_as(ids).numpy()
        encoded = np.zeros((*ids.shape, layers.width), np.float32)
        size = max(1, _TOKENS_PER_CALL // length)
        rows = np.flatnonzero(is_token.any(1))
        for first in range(0, len(rows), size):
            chunk = rows[first : first + size]
            lists = _unpadded_indices(is_token[chunk])
            x = layers.embed(ids.numpy()[chunk], 0)[is_token[chunk]]
            sentences, positions = map(np.ascontiguousarray, is_token[chunk].nonzero())
            # Each layer overwrites the pool.
            pool, scratch = (np.empty((len(x), n), np.float32) for n in layers.row_widths)
            keys = CKeys(*(part.ctypes.data for part in (pool, lists, sentences)), length=length)
            if bias is not None:
                keys.bias, keys.positions = bias.data_ptr(), positions.ctypes.data
                keys.max_distance = length
            arguments = x.ctypes.data, len(x), byref(keys), None, None, scratch.ctypes.data, False
            call("run_stack", layers.pointer, *arguments)
            encoded[chunk[sentences], positions] = x
        return torch.from_numpy(encoded)

    def start(
        self,
        ids: Tensor,
        mask: Tensor,
        alignment: AttentionRequest | None,
        exact_top_k: int | None,
        encoded: Tensor | None = None,
    ) -> Decoder:
        if len(ids) > _MAX_SENTENCES_WITHOUT_AVX2 and not has_avx2():
            return super().start(ids, mask, alignment, exact_top_k, encoded)
        is_token = mask.bool() if self.encoder else without_last(mask)
        decoder = CpuDecoder(self, is_token, alignment, exact_top_k)
        if self.encoder is None:
            decoder.set_prompts(*self._prefill_pool(ids, is_token), last_tokens(ids, mask))
        else:
            decoder.store_sources(
                self._encoder_output(ids, mask) if encoded is None else encoded, is_token
            )
        return decoder

    def _prefill_pool(self, ids: Tensor, is_token: Tensor) -> tuple[np.ndarray, Indices]:
        """Return a pool with the prompts' keys and values, and each token's slot in it (S, N)."""
        layers, (known, stored) = self.decoder_layers, self.prompt_cache.entry
        tree = PrefixTree.of(ids.numpy(), is_token.numpy(), known)
        pool = reused_buffer(
            layers.depth, 3 * len(tree.tokens) + 16 * len(ids), layers.row_widths[0]
        )
        if stored is not None:
            pool[:, : len(known)] = stored
        x = layers.embed(tree.tokens[:, None], 0)[:, 0]
        run_tree(layers, tree, x, pool, first=len(known), cache_only=True)
        path = tree.nodes[0][tree.nodes[0] >= 0][:_MAX_CACHED_PROMPT_TOKENS]
        self.prompt_cache.entry = tree.tokens[path].tolist(), pool[:, path]
        return pool, tree.nodes


def run_tree(
    layers: Layers,
    tree: PrefixTree,
    x: np.ndarray,
    pool: np.ndarray,
    first: int = 0,
    cache_only: bool = False,
    source: tuple[CKeys, Indices] | None = None,
) -> None:
    """Run each node's embedding in `x` through the decoder, in place, from node `first` on.

    A node's keys and values go into its slot of `pool`. `source` has the encoder's, and each node's list.
    """
    count, length = len(x), tree.nodes.shape[1]
    scratch = np.empty((_TOKENS_PER_CALL, layers.row_widths[1]), np.float32)
    tables = layers.bias_within(length), layers.rotations_within(length)
    keys = CKeys(pool.ctypes.data, tree.nodes.ctypes.data, length=length, max_distance=length)
    keys.bias, keys.rotations = map(_address_of, tables)
    keys.layer_stride = pool[0].size
    by_node = x, tree.sentences, tree.positions, tree.columns + 1, np.arange(count)
    for start in range(first, count, _TOKENS_PER_CALL):
        states, keys.list_of_row, keys.positions, keys.ends, slots = (
            part[start:].ctypes.data for part in by_node
        )
        if source:
            source[0].list_of_row = source[1][start:].ctypes.data
        caches = byref(keys), slots, source and byref(source[0]), scratch.ctypes.data, cache_only
        call("run_stack", layers.pointer, states, min(_TOKENS_PER_CALL, count - start), *caches)


class CpuDecoder:
    def __init__(
        self,
        network: CpuNetwork,
        is_token: Tensor,
        alignment: AttentionRequest | None,
        exact_top_k: int | None,
    ) -> None:
        self.network, self.exact_top_k, self.length = network, exact_top_k, is_token.shape[1]
        self.layers = layers = network.decoder_layers
        self.self_keys, self.source = CKeys(), CKeys() if network.encoder else None
        self.alignment_keys = self.source or self.self_keys  # Where the source is attended to.
        self.columns = (
            alignment.column_mask(is_token).numpy() if alignment and alignment.heads else None
        )
        if alignment and alignment.heads:
            self.head_weights = np.zeros((layers.depth, network.decoder.heads), np.float32)
            heads = alignment.heads
            np.add.at(self.head_weights, tuple(np.transpose(heads)), 1 / len(heads))
            self.alignment_keys.head_weights = self.head_weights.ctypes.data
            self.alignment_keys.source_length = self.length

        self.pool, self.min_slots = buffer(layers.depth, 0, layers.row_widths[0]), 0
        self.first_tokens: Tensor | None = None  # They replace the tokens of the first step.
        self.positions = np.zeros(len(is_token), np.int64)
        self.ancestry = np.zeros((len(is_token), 1, 0), np.int64)  # (S, B, T): each beam's slots.
        self.free = np.zeros(0, np.int64)  # Some of the slots that no beam needs.
        self.row_numbers = np.arange(0)  # One for each row that the buffers can hold.
        self.live_rows: Indices | None = None

    def store_sources(self, encoded: Tensor, is_token: Tensor) -> None:
        layers, source, tokens = self.layers, self.source, encoded.detach()[is_token].float()
        assert source is not None
        self.sources = reused_buffer(layers.depth, len(tokens), layers.row_widths[0])
        arguments = address(tokens, len(tokens), layers.width), len(tokens)
        call("store_sources", layers.pointer, *arguments, self.sources.ctypes.data)
        self.source_slots = _unpadded_indices(is_token.numpy())  # (S, N)
        self.min_slots = 2 * len(tokens)
        source.pool, source.lists = self.sources.ctypes.data, self.source_slots.ctypes.data
        source.layer_stride, source.length = self.sources[0].size, self.length

    def set_prompts(self, pool: np.ndarray, slots: Indices, first_tokens: Tensor) -> None:
        """Make each prompt's `slots` (S, N) the ancestors of all its beams."""
        self._set_pool(pool)
        self.ancestry, self.positions = slots[:, None], (slots >= 0).sum(1)
        self.first_tokens = first_tokens

    def _set_pool(self, pool: np.ndarray) -> None:
        self.pool = pool
        self.self_keys.pool, self.self_keys.layer_stride = pool.ctypes.data, pool[0].size

    def _allocate(self, rows: int) -> None:
        """Make the buffers that steps reuse, since new memory costs page faults and address lookups."""
        layers, keys, source = self.layers, self.self_keys, self.source
        self.logits = Logits(self.network.output_layer, rows, self.exact_top_k)
        self.x, self.scratch = buffer(rows, layers.width), buffer(rows, layers.row_widths[1])
        self.attention, self.row_columns = buffer(2, rows, self.length)
        self.row_numbers, self.indices = np.arange(rows), np.zeros((4, rows), np.int64)
        keys.list_of_row, sentences, keys.positions, slots = (
            row.ctypes.data for row in self.indices
        )
        if source:
            source.list_of_row = sentences
        self.alignment_keys.alignment = self.attention.ctypes.data
        self.alignment_keys.columns = self.row_columns.ctypes.data
        self.inputs = layers.pointer, self.x.ctypes.data
        source_keys = byref(source) if source else None
        self.caches = byref(keys), slots, source_keys, self.scratch.ctypes.data, False

    def step(self, tokens: Tensor) -> Prediction:
        (sentences, _, position), beams = self.ancestry.shape, tokens.shape[1]
        if self.first_tokens is not None:
            tokens, self.first_tokens = self.first_tokens.expand_as(tokens), None
        if len(self.row_numbers) < (all_rows := sentences * beams):
            self._allocate(all_rows)
        if position >= self.self_keys.max_distance:
            self.self_keys.max_distance = max(64, 2 * position)
            self.bias = self.layers.bias_within(self.self_keys.max_distance)
            self.rotations = self.layers.rotations_within(self.self_keys.max_distance)
            self.self_keys.bias = _address_of(self.bias)
            self.self_keys.rotations = _address_of(self.rotations)
        row_numbers = self.row_numbers[:all_rows]
        rows = row_numbers if self.live_rows is None else self.live_rows
        count, slots, indices = len(rows), self._extend(rows, beams), self.indices[:, : len(rows)]
        indices[0], indices[1], indices[3] = rows, rows // beams, slots
        indices[2] = self.positions[indices[1]]
        self.positions += 1

        x, self.attention[:count] = self.x[:count], 0
        if self.columns is not None:
            self.row_columns[:count] = self.columns[indices[1]]
        x[:] = self.layers.embed(tokens.numpy().reshape(all_rows, 1)[rows], position)[:, 0]
        call("run_stack", *self.inputs, count, *self.caches)
        scale = self.network.output_scale
        logits = self.logits.project(x if scale == 1 else x * scale, rows, sentences, beams)

        # A skipped beam gets a neighbour's values.
        computed_rows = rows[:-1].searchsorted(row_numbers).reshape(sentences, beams)
        return Prediction(
            logits,
            None
            if self.columns is None
            else torch.from_numpy(self.attention.take(computed_rows, 0)),
            torch.from_numpy(x.take(computed_rows, 0)),
            None if self.logits.is_exact else self.logits,
        )

    def _extend(self, rows: Indices, beams: int) -> Indices:
        """Add a slot to the ancestry of these rows, and return the slots."""
        sentences, _, position = self.ancestry.shape
        ancestry = np.empty((sentences, beams, position + 1), np.int64)
        ancestry[..., :-1], ancestry[..., -1] = self.ancestry, -1
        self.ancestry, lists = ancestry, ancestry.reshape(-1, position + 1)
        self.self_keys.lists, self.self_keys.length = lists.ctypes.data, position + 1
        if len(self.free) < len(rows):
            self._find_free_slots(lists[rows], len(rows))
        slots, self.free = self.free[: len(rows)], self.free[len(rows) :]
        lists[rows, -1] = slots
        return slots

    def _find_free_slots(self, taken: Indices, count: int) -> None:
        """Find unused slots, growing the pool if need be. Beams share most ancestors, so most come free."""
        depth, size, width = self.pool.shape
        free = np.ones(size + 1, bool)
        free[taken], free[-1] = False, False
        self.free = free.nonzero()[0][: count + _SPARE_SLOTS]
        if len(self.free) < count:
            pool = reused_buffer(depth, max(2 * size, self.min_slots) + 16 * count, width)
            pool[:, :size] = self.pool
            self._set_pool(pool)
            self._find_free_slots(taken, count)

    def follow(self, parents: Tensor) -> None:
        self.ancestry = self.ancestry[self.row_numbers[: len(self.ancestry), None], parents.numpy()]
        self.live_rows = None

    def keep(self, survivors: Survivors) -> None:
        places, self.live_rows = survivors.host_order, None
        self.ancestry, self.positions = self.ancestry[places], self.positions[places]
        self.columns = None if self.columns is None else self.columns[places]
        if self.source:
            self.source_slots = self.source_slots[places]
            self.source.lists = self.source_slots.ctypes.data

    def skip(self, idle: np.ndarray) -> None:
        (live_rows,) = (~idle).ravel().nonzero()
        self.live_rows = live_rows if len(live_rows) else None


def _address_of(table: Tensor | None) -> int | None:
    return None if table is None else address(table, *table.shape)


def _unpadded_indices(is_token: NDArray[np.bool_]) -> Indices:
    """Each token's index once padding is removed, and -1 for padding."""
    lists = np.full(is_token.shape, -1)
    lists[is_token] = np.arange(is_token.sum())
    return lists
