"""Splits and encodes training pairs the way that `Translator` prepares its inputs."""

import copy
import logging
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from ...models.prompts import Prompting
from ...text.measures import byte_length, log_ratio
from ...text.message import Message
from ...text.pair import Pair
from ...text.segmenting.segment import Segment
from ...text.segmenting.segmenter import Segmenter
from ...text.segmenting.sentences import sentence_starts
from ...utils.deferred import PreTrainedModel
from ...utils.languages import parse_language
from ...utils.progress import ProgressCallback
from .contrast import learn_contrast
from .table import Entries

if TYPE_CHECKING:
    from .predictions import Example

logger = logging.getLogger(__name__)

_MAX_RATIO_DIFFERENCE = 0.5  # Between the log length ratios of a sentence and of its whole pair.


def segment_pairs(
    segmenter: Segmenter, pairs: Iterable[Pair], target_lang: str | None
) -> Iterator[list[Pair]]:
    """Split each pair into sentence pairs with placeholders. One that does not align stays whole."""
    unsplit = copy.copy(segmenter)
    unsplit.split_sentences = False
    parsed = parse_language(target_lang or "en")
    for source, target in pairs:
        starts = sentence_starts(target, parsed.code if parsed else "en")
        sentences = [target[a:b].strip() for a, b in zip(starts, [*starts[1:], None], strict=True)]
        yield (
            _aligned_segments(segmenter, source, sentences)
            or _aligned_segments(unsplit, source, [target])
            or [Pair(source, target)]
        )


def _aligned_segments(segmenter: Segmenter, source: str, targets: list[str]) -> list[Pair]:
    """Pair the source's segments with `targets`, both with placeholders. Empty if they do not align."""
    segments = [part for part in segmenter.split(Message(source)) if isinstance(part, Segment)]
    if len(segments) != len(targets):
        return []
    whole_ratio, found = log_ratio(sum(map(byte_length, targets)), byte_length(source)), []
    for segment, target in zip(segments, targets, strict=True):
        sentence = source[segment.start : segment.end]
        if (
            len(targets) > 1
            and abs(log_ratio(byte_length(target), byte_length(sentence)) - whole_ratio)
            > _MAX_RATIO_DIFFERENCE
        ):
            return []
        masked = segment.mask_target(target)
        found.append(Pair(sentence, target) if masked is None else Pair(segment.text, masked))
    return found


def encode_pairs(
    prompting: Prompting, groups: Iterable[list[Pair]], name: str
) -> Iterator["Example"]:
    """Yield each pair's group number and ids. At the end, log the share of unknown tokens."""
    remaining = ((number, pair) for number, group in enumerate(groups) for pair in group)
    unknown_id = prompting.tokenizer.unk_token_id
    tokens = [0, 0]
    unknown = [0, 0]
    pairs_with_unknown = 0
    count = 0
    while batch := list(islice(remaining, 1000)):
        sources = prompting.encode([pair.source for _, pair in batch])
        targets = prompting.encode_targets([pair.target for _, pair in batch])
        for (number, _), source, target in zip(batch, sources, targets, strict=True):
            for side, ids in enumerate((source, target)):
                tokens[side] += len(ids)
                unknown[side] += ids.count(unknown_id)
            count += 1
            if unknown_id in source or unknown_id in target:
                pairs_with_unknown += 1
            yield number, source, target
    shares = [100 * missing / max(1, total) for missing, total in zip(unknown, tokens, strict=True)]
    logger.log(
        logging.WARNING if max(shares) >= 1 else logging.INFO,
        "%s: the vocabulary lacks %.2f%% of source and %.2f%% of target tokens, in %d of %d pairs.",
        *(name, *shares, pairs_with_unknown, count),
    )


def contrast_entries(
    model: PreTrainedModel,
    prompting: Prompting,
    segmenter: Segmenter,
    pairs: Iterable[Pair],
    progress: ProgressCallback,
    private: bool = False,
) -> list[Entries]:
    """Learn the entries of a `contrast` Q-table from `pairs`, for each kind of state."""
    from .predictions import reference_steps

    groups = segment_pairs(segmenter, pairs, prompting.target_lang)
    encoded = encode_pairs(prompting, groups, "memory" if private else "qtable")
    return learn_contrast(reference_steps(model, prompting, encoded, progress), private=private)
