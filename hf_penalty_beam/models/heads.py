"""Find the attention heads that align words: those that look at a word as its translation is written."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..utils.errors import PenaltyBeamError
from ..utils.files import cache_folder, write_text
from .families.family import Languages
from .forcing import collate, teacher_forced
from .loading import evaluating
from .probe import Line, probe_lines
from .prompts import Prompting
from .recorder import AttentionRecorder, Heads, attention_heads
from .vocabulary import vocabulary_of

logger = logging.getLogger(__name__)

_METHOD = 1  # Choices that another method made are not read from the cache.
_MOST_HEADS, _FEWEST_WORDS = 8, 4
_GOOD = 0.2  # The best head must score this, where 0 is chance and 1 is all on the right word.
_SHARE_OF_BEST = 0.15  # A head that scores less than this share of the best one adds noise.
_NEARLY_AS_GOOD = 0.85
_MOST_KEPT = 256
_chosen: dict[str, Heads] = {}


def alignment_heads(model: Any, prompting: Prompting) -> Heads:
    """Empty if the model has none that are good. The choice is kept, by a checksum of the weights."""
    return kept_heads(model, prompting.languages, prompting.prompt, lambda: prompting)


def kept_heads(
    model: Any, languages: Languages, prompt: str | None, prompting: Callable[[], Prompting]
) -> Heads:
    """`prompting` is called only if the heads are not yet known."""
    key = _key(model, languages, prompt)
    if key not in _chosen:
        path = cache_folder() / "heads" / f"{key}.json"
        if (heads := _read(path, model)) is None:
            heads = choose_heads(model, prompting())
            _write(path, heads)
        if not heads:
            logger.warning(
                "No attention head of %s aligns words, so repeats, omissions, terms and tags are "
                "handled without attention.",
                model.name_or_path or "this model",
            )
        _chosen[key] = heads
    return _chosen[key]


def last_layer(heads: Heads) -> Heads:
    return [head for head in heads if head[0] == heads[-1][0]]


def choose_heads(model: Any, prompting: Prompting) -> Heads:
    heads = attention_heads(model)
    scores = head_scores(model, prompting) if heads else None
    if scores is None or scores.max() < _GOOD:
        return []
    ranked = scores.argsort(descending=True, stable=True)
    # Lists also favour heads that only count positions, which the last layer has fewest of.
    last = last_layer(heads)
    if scores[-len(last) :].mean() >= _NEARLY_AS_GOOD * scores[ranked[: len(last)]].mean():
        return last
    best = [int(n) for n in ranked[:_MOST_HEADS] if scores[n] >= _SHARE_OF_BEST * scores.max()]
    return [heads[n] for n in sorted(best)]


@torch.inference_mode()
def head_scores(model: Any, prompting: Prompting) -> Tensor | None:
    """By head, the share of its attention on the source that is on the right word, above chance.

    Only words that the model would have written there count. None if there are too few of them.
    """
    with evaluating(model):
        lines = probe_lines(prompting.languages)
        scores = [one for pair in lines for one in _word_scores(model, prompting, *pair)]
    return torch.stack(scores).mean(0).nan_to_num() if len(scores) >= _FEWEST_WORDS else None


def _word_scores(model: Any, prompting: Prompting, source: Line, target: Line) -> Iterator[Tensor]:
    """One line at a time, so that a large model needs no more memory than it does to translate."""
    ((ids, span),) = prompting.encode_with_spans([source.text])
    route = prompting.route(prompting.encode_targets([target.text])[0])
    if max(len(ids), len(route)) > prompting.window:
        return
    with AttentionRecorder(model) as recorder:
        forced = teacher_forced(model, collate(model, [ids], [route]))
    if recorder.weights.keys() != recorder.modules.keys():
        return
    attention = forced.attention(recorder, attention_heads(model))[0].cpu()
    is_expected = (forced.logits.argmax(2) == forced.labels)[0].tolist()
    vocabulary = vocabulary_of(prompting.tokenizer)
    read = vocabulary.source.offsets(ids[span.start : span.stop], source.text)
    written = vocabulary.target.offsets(route[1:], target.text)
    for word, translation in zip(source.words, target.words, strict=True):
        is_word, steps = torch.tensor(_overlaps(read, word)), _overlaps(written, translation)
        if any(steps) and is_expected[step := steps.index(True)]:
            weights, chance = attention[:, step, span.start : span.stop], is_word.float().mean()
            share = weights[:, is_word].sum(1) / weights.sum(1).clamp_min(1e-30)
            yield (share - chance) / (1 - chance)


def _overlaps(offsets: list[tuple[int, int]], word: range) -> list[bool]:
    return [start < word.stop and word.start < end for start, end in offsets]


def _key(model: Any, *task: Any) -> str:
    """Two values of each weight tell one checkpoint from another."""
    weights = [
        one.data for one in model.parameters() if type(one) is nn.Parameter and not one.is_meta
    ]
    values = torch.cat(
        [one.flatten()[-2:] for one in weights if one.device == weights[0].device]
    ).tolist()
    kernel = model.config.get_text_config()._attn_implementation
    return hashlib.sha256(json.dumps([_METHOD, kernel, values, task]).encode()).hexdigest()[:32]


def _read(path: Path, model: Any) -> Heads | None:
    with suppress(OSError, ValueError, TypeError):
        heads = [(layer, head) for layer, head in json.loads(path.read_bytes())]
        return heads if set(heads) <= set(attention_heads(model)) else None
    return None


def _write(path: Path, heads: Heads) -> None:
    """Where the cache cannot be written, each process chooses again."""
    with suppress(OSError, PenaltyBeamError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, json.dumps(heads))
        for old in sorted(path.parent.glob("*.json"), key=lambda one: -one.stat().st_mtime)[
            _MOST_KEPT:
        ]:
            old.unlink()
