"""Teacher forcing in one pass of the kernels. Rows with the same source share their common start."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from ...teacher_forcing import Rows, log_probabilities
from ..batches import pad_batch
from ..decoder import Network
from ..prefixes import PrefixTree
from ..top_k import log_sum_exp
from .library import has_avx2, reused_buffer
from .network import CpuDecoder, CpuNetwork, run_tree
from .output import Logits

_BATCH_TOKENS = 2048  # Their keys and values are in memory at once.
_ROWS_OF_LOGITS = 64  # So that they stay in the processor's cache.
_EXACT_LOGITS = 4  # Less likely tokens keep their estimates, which are off by some hundredths.


@contextmanager
def encoding_once(network: Network, sources: Rows) -> Iterator[None]:
    """Within this block, the kernels encode each of `sources` only once, for searching or scoring."""
    encodings = network.encodings if isinstance(network, CpuNetwork) else {}
    encodings.update(dict.fromkeys(map(tuple, sources)))
    try:
        yield
    finally:
        encodings.clear()


@torch.inference_mode()
def forced_log_probabilities(network: Network, sources: Rows, hypotheses: Rows) -> list[np.ndarray]:
    """As `log_probabilities`, which it calls for a network that does not run on the kernels."""
    if not (isinstance(network, CpuNetwork) and has_avx2()):
        return log_probabilities(network.model, sources, hypotheses)
    order = sorted(range(len(sources)), key=lambda row: (len(sources[row]), sources[row]))
    batches = np.cumsum([len(sources[row]) + len(hypotheses[row]) for row in order])
    found = dict[int, np.ndarray]()
    for batch in np.unique(batches // _BATCH_TOKENS):
        rows = np.extract(batches // _BATCH_TOKENS == batch, order).tolist()
        some = [hypotheses[row] for row in rows]
        states = _decoder_states(network, [sources[row] for row in rows], some)
        scores = _token_scores(network, states, np.concatenate([ids[1:] for ids in some]))
        ends = np.cumsum([len(ids) - 1 for ids in some])
        found.update(zip(rows, np.split(scores, ends[:-1]), strict=True))
    return [found[row] for row in range(len(sources))]


def _decoder_states(network: CpuNetwork, sources: Rows, hypotheses: Rows) -> np.ndarray:
    """The output layer's input for each token of each hypothesis but the start token."""
    layers, cpu, source_keys = network.decoder_layers, torch.device("cpu"), None
    distinct = {ids: number for number, ids in enumerate(dict.fromkeys(map(tuple, sources)))}
    source_of_row = np.zeros(len(sources), np.int64)
    if network.encoder:
        source_of_row[:] = [distinct[tuple(ids)] for ids in sources]
        decoder = network.start(*pad_batch(list(map(list, distinct)), 0, cpu), None, None)
        assert isinstance(decoder, CpuDecoder)
        source_keys, inputs = decoder.source, [list(ids[:-1]) for ids in hypotheses]
    else:
        inputs = [[*prompt, *ids[1:-1]] for prompt, ids in zip(sources, hypotheses, strict=True)]
    ids, mask = (one.numpy() for one in pad_batch(inputs, 0, cpu))
    tree = PrefixTree.of(source_of_row[:, None] << 32 | ids, mask > 0)
    x = layers.embed(ids, 0)[tree.sentences, tree.columns]
    pool = reused_buffer(layers.depth, len(x), layers.row_widths[0])
    source = (source_keys, source_of_row[tree.sentences]) if source_keys else None
    run_tree(layers, tree, x, pool, source=source)
    paths = zip(tree.nodes, map(len, inputs), hypotheses, strict=True)
    return x[np.concatenate([nodes[end - len(ids) + 1 : end] for nodes, end, ids in paths])]


def _token_scores(network: CpuNetwork, states: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    output, found = Logits(network.output_layer, _ROWS_OF_LOGITS, _EXACT_LOGITS), []
    for first in range(0, len(tokens), len(output.x)):
        rows = np.arange(min(len(output.x), len(tokens) - first))
        logits = output.project(states[first + rows] * network.output_scale, rows, len(rows), 1)
        output.refine(logits)
        found.append((logits[rows, 0, tokens[first + rows]] - log_sum_exp(logits)[:, 0]).numpy())
        del logits  # So that its buffer is used again.
    return np.concatenate(found)
