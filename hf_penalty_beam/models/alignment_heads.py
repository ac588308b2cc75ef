"""Find the alignment heads: those that attend to a source word while its translation is written."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ..utils.errors import PenaltyBeamError
from ..utils.files import cache_folder, write_text
from .alignment_probes import ProbeLine, probe_lines
from .attention_recorder import AttentionRecorder, Heads, attention_heads
from .families.family import Languages
from .loading import eval_mode
from .prompts import Prompting
from .teacher_forcing import collate, teacher_forced
from .template import Prompt
from .vocabulary import vocabulary_of

logger = logging.getLogger(__name__)

_METHOD_VERSION = 1  # Part of the cache key. Raise it when the method of choosing changes.
_MAX_HEADS, _MIN_WORDS = 8, 4
_MIN_BEST_SCORE = 0.2  # 0 is chance, and 1 is all attention on the right word.
_MIN_SHARE_OF_BEST = 0.15  # A head below this share of the best score only adds noise.
_LAST_LAYER_SHARE = 0.85  # The last layer is preferred if it scores this share of the best heads.
_MAX_CACHE_FILES = 256
_chosen: dict[str, Heads] = {}


def alignment_heads(model: PreTrainedModel, prompting: Prompting) -> Heads:
    """The model's alignment heads, or none if no head aligns well. Cached by a checksum of the weights."""
    return cached_alignment_heads(model, prompting.languages, prompting.prompt, lambda: prompting)


def cached_alignment_heads(
    model: PreTrainedModel,
    languages: Languages,
    prompt: Prompt | None,
    prompting: Callable[[], Prompting],
) -> Heads:
    """As `alignment_heads`, but `prompting` is built only if the heads are not in the cache."""
    key = _cache_key(model, languages, prompt)
    if key not in _chosen:
        path = cache_folder() / "heads" / f"{key}.json"
        if (heads := _read_cache(path, model)) is None:
            heads = choose_heads(model, prompting())
            _write_cache(path, heads)
        if not heads:
            logger.warning(
                "No attention head of %s aligns words, so repeats, omissions, terms and tags are "
                "handled without attention.",
                model.name_or_path or "this model",
            )
        _chosen[key] = heads
    return _chosen[key]


def last_layer_heads(heads: Heads) -> Heads:
    return [head for head in heads if head[0] == heads[-1][0]]


def choose_heads(model: PreTrainedModel, prompting: Prompting) -> Heads:
    heads = attention_heads(model)
    scores = head_scores(model, prompting) if heads else None
    if scores is None or scores.max() < _MIN_BEST_SCORE:
        return []
    ranked = scores.argsort(descending=True, stable=True)
    # Word lists also favour heads that only track position, which are rarest in the last layer.
    last = last_layer_heads(heads)
    if scores[-len(last) :].mean() >= _LAST_LAYER_SHARE * scores[ranked[: len(last)]].mean():
        return last
    best = [int(n) for n in ranked[:_MAX_HEADS] if scores[n] >= _MIN_SHARE_OF_BEST * scores.max()]
    return [heads[n] for n in sorted(best)]


@torch.inference_mode()
def head_scores(model: PreTrainedModel, prompting: Prompting) -> Tensor | None:
    """Each head's share of source attention that falls on the right word, above chance.

    Only words that the model itself predicts count. Returns None if there are too few of them.
    """
    with eval_mode(model):
        lines = probe_lines(prompting.languages)
        scores = [one for pair in lines for one in _word_scores(model, prompting, *pair)]
    return torch.stack(scores).mean(0).nan_to_num() if len(scores) >= _MIN_WORDS else None


def _word_scores(
    model: PreTrainedModel, prompting: Prompting, source: ProbeLine, target: ProbeLine
) -> Iterator[Tensor]:
    """The heads' scores for each word of one line. Single lines need no more memory than translating."""
    ((ids, span),) = prompting.encode_with_spans([source.text])
    hypothesis = prompting.as_hypothesis(prompting.encode_targets([target.text])[0])
    if max(len(ids), len(hypothesis)) > prompting.window:
        return
    with AttentionRecorder(model) as recorder:
        forced = teacher_forced(model, collate(model, [ids], [hypothesis]))
    if recorder.weights.keys() != recorder.modules.keys():
        return
    attention = forced.attention(recorder, attention_heads(model))[0].cpu()
    is_expected = (forced.logits.argmax(2) == forced.labels)[0].tolist()
    vocabulary = vocabulary_of(prompting.tokenizer)
    source_offsets = vocabulary.source.offsets(ids[span.start : span.stop], source.text)
    target_offsets = vocabulary.target.offsets(hypothesis[1:], target.text)
    for word, translation in zip(source.words, target.words, strict=True):
        is_word = torch.tensor(_overlaps(source_offsets, word))
        steps = _overlaps(target_offsets, translation)
        if any(steps) and is_expected[step := steps.index(True)]:
            weights, chance = attention[:, step, span.start : span.stop], is_word.float().mean()
            share = weights[:, is_word].sum(1) / weights.sum(1).clamp_min(1e-30)
            yield (share - chance) / (1 - chance)


def _overlaps(offsets: list[tuple[int, int]], word: range) -> list[bool]:
    return [start < word.stop and word.start < end for start, end in offsets]


def _cache_key(model: PreTrainedModel, *task: Any) -> str:
    """A hash of the task and of two values from each weight, which tell checkpoints apart."""
    weights = [w for w in model.parameters() if type(w) is nn.Parameter and not w.is_meta]
    ends = [w.detach().flatten()[-2:].float() for w in weights if w.device == weights[0].device]
    values = torch.cat(ends).tolist() if ends else model.name_or_path
    kernel = model.config.get_text_config()._attn_implementation
    identity = json.dumps([_METHOD_VERSION, kernel, values, task])
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def _read_cache(path: Path, model: PreTrainedModel) -> Heads | None:
    with suppress(OSError, ValueError, TypeError):
        heads = [(layer, head) for layer, head in json.loads(path.read_bytes())]
        return heads if set(heads) <= set(attention_heads(model)) else None
    return None


def _write_cache(path: Path, heads: Heads) -> None:
    """If the cache is not writable, each process chooses the heads again."""
    with suppress(OSError, PenaltyBeamError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, json.dumps(heads))
        newest_first = sorted(path.parent.glob("*.json"), key=lambda file: -file.stat().st_mtime)
        for old in newest_first[_MAX_CACHE_FILES:]:
            old.unlink()
