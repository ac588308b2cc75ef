"""Keys and values for the CPU kernel.

Each layer has one pool, whose rows never move. A beam is a list of its ancestors' rows, so
attention reads nothing else, and following a beam or dropping a sentence moves only those lists.
"""

import numpy as np
import torch
from torch import Tensor

from .cpu.attend import attend_of_width
from .decoder import Survivors
from .stack import Stack


class PooledCache:
    def __init__(self, stack: Stack, memory: Tensor, mask: Tensor) -> None:
        self.stack, shown = stack, mask.bool()
        tokens = memory[shown]
        # (rows, keys or values, heads, head width)
        self.sources = [
            layer.project_memory(tokens).numpy().reshape(len(tokens), 2, stack.heads, -1)
            for layer in stack.layers
            if layer.project_memory
        ]
        self.source_rows = torch.where(
            shown, shown.flatten().cumsum(0).view_as(shown) - 1, -1
        ).numpy()
        self.no_bias = np.zeros((mask.shape[1], stack.heads), np.float32)
        self.pools, self.used = [source[:0] for source in self.sources], 0
        self.ancestry = np.zeros((len(memory), 1, 0), np.int64)  # (S, B, T)
        self.attend = attend_of_width(self.sources[0].shape[3])

    def advance(self, beams: int, position: int) -> None:
        """Give each beam a new row."""
        before, sentences = self.used, len(self.ancestry)
        self.used += sentences * beams
        if self.used > len(self.pools[0]):
            room = max(2 * self.used, beams * (self.source_rows.size + 8 * sentences))
            for index, pool in enumerate(self.pools):
                self.pools[index] = np.empty((room, *pool.shape[1:]), np.float32)
                self.pools[index][:before] = pool[:before]
        ancestry = np.empty((sentences, beams, position + 1), np.int64)
        ancestry[..., :-1] = self.ancestry
        ancestry[..., -1] = np.arange(before, self.used).reshape(sentences, beams)
        self.ancestry = ancestry
        if self.stack.position_bias:
            self.bias = (
                self.stack.position_bias(1, position + 1, position)[0, :, 0].numpy().T.copy()
            )
        else:
            self.bias = np.zeros((position + 1, self.stack.heads), np.float32)

    def attend_own(self, layer: int, projected: Tensor) -> Tensor:
        rows, pool, heads = len(projected), self.pools[layer], self.stack.heads
        parts = projected.numpy().reshape(rows, 3, heads, -1)
        pool[self.used - rows : self.used] = parts[:, 1:]
        queries, slots = parts.reshape(rows, 3 * heads, -1), self.ancestry.reshape(rows, -1)
        return torch.from_numpy(self.attend(queries, pool, slots, self.bias, self.stack.scale)[0])

    def attend_source(
        self, layer: int, queries: Tensor, watch: bool
    ) -> tuple[Tensor, Tensor | None]:
        by_head = queries.numpy().reshape(len(queries), self.stack.heads, -1)
        mixed, weights = self.attend(
            by_head, self.sources[layer], self.source_rows, self.no_bias, self.stack.scale
        )
        attention = (
            torch.from_numpy(weights.reshape(*self.ancestry.shape[:2], -1)) if watch else None
        )
        return torch.from_numpy(mixed), attention

    def follow(self, parents: Tensor) -> None:
        self.ancestry = self.ancestry[np.arange(len(parents))[:, None], parents.numpy()]

    def keep(self, survivors: Survivors) -> None:
        order = survivors.order.numpy()
        self.ancestry, self.source_rows = self.ancestry[order], self.source_rows[order]
