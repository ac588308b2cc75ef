"""Prompts with a common prefix share its keys and values, so the prefix is computed only once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class PrefixTree(NamedTuple):
    """A trie of prompts. A node is a token after a given prefix, and is numbered after its parent."""

    nodes: np.ndarray  # (S, N): each token's node, or -1 for padding.
    # For each node: its token, its position, and a row and a column of `nodes` where it occurs.
    tokens: np.ndarray
    positions: np.ndarray
    sentences: np.ndarray
    columns: np.ndarray

    @staticmethod
    def of(ids: np.ndarray, is_token: np.ndarray, known: Sequence[int] = ()) -> "PrefixTree":
        """The trie of the `is_token` tokens of `ids` (S, N). The first nodes are a `known` prompt's."""
        children = {(position - 1, token): position for position, token in enumerate(known)}
        path = []
        for row, row_mask in zip(ids, is_token, strict=True):
            node = -1
            for token in row[row_mask].tolist():
                path.append(node := children.setdefault((node, token), len(children)))
        nodes, by_node = np.full(ids.shape, -1, np.int64), np.zeros((4, len(children)), np.int64)
        nodes[is_token], by_node[0, : len(known)] = path, known
        by_node[:, path] = ids[is_token], is_token.cumsum(1)[is_token] - 1, *is_token.nonzero()
        return PrefixTree(nodes, *by_node)
