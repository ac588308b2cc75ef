"""Pairs as ids, with an account of what the vocabulary lacks."""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice

from ..corpus import Pair
from ..models.prompts import Prompting

logger = logging.getLogger(__name__)


def encode_pairs(
    prompting: Prompting, pairs: Sequence[Pair], name: str
) -> Iterator[tuple[list[int], list[int]]]:
    """Each pair's source and target ids. Once exhausted, logs the share of unknown tokens."""
    unknown_id, remaining = prompting.tokenizer.unk_token_id, iter(pairs)
    tokens, unknown, lines = [0, 0], [0, 0], 0
    while batch := list(islice(remaining, 1000)):
        sources = prompting.encode([pair.source for pair in batch])
        targets = prompting.encode_targets([pair.target for pair in batch])
        for source, target in zip(sources, targets, strict=True):
            for side, ids in enumerate((source, target)):
                tokens[side] += len(ids)
                unknown[side] += ids.count(unknown_id)
            lines += unknown_id in source or unknown_id in target
            yield source, target
    shares = [100 * missing / max(1, total) for missing, total in zip(unknown, tokens, strict=True)]
    logger.log(
        logging.WARNING if max(shares) >= 1 else logging.INFO,
        "%s: the vocabulary lacks %.2f%% of source and %.2f%% of target tokens, in %d of %d pairs.",
        *(name, *shares, lines, len(pairs)),
    )
