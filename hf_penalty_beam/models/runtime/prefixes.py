"""Prompts that begin alike have the same keys and values that far, so those tokens are read once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class PrefixTree(NamedTuple):
    """A node is a token after one particular beginning. Each comes after the nodes before it."""

    nodes: np.ndarray  # (S, N): each token's, or -1 for padding.
    # By node: its token and position, and a place in `nodes` where it stands.
    tokens: np.ndarray
    positions: np.ndarray
    sentences: np.ndarray
    columns: np.ndarray

    @staticmethod
    def of(ids: np.ndarray, shown: np.ndarray, known: Sequence[int] = ()) -> "PrefixTree":
        """For the `shown` tokens of `ids` (S, N). The first nodes are those of a `known` prompt."""
        children = {(place - 1, token): place for place, token in enumerate(known)}
        path = []
        for row, some in zip(ids, shown, strict=True):
            node = -1
            for token in row[some].tolist():
                path.append(node := children.setdefault((node, token), len(children)))
        nodes, by_node = np.full(ids.shape, -1, np.int64), np.zeros((4, len(children)), np.int64)
        nodes[shown], by_node[0, : len(known)] = path, known
        by_node[:, path] = ids[shown], shown.cumsum(1)[shown] - 1, *shown.nonzero()
        return PrefixTree(nodes, *by_node)
