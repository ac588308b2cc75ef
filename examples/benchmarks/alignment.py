"""Alignment error rate (Och and Ney, 2000) of a model's attention, for `results.py`."""

from collections.abc import Iterator
from pathlib import Path

import regex
import torch

from hf_penalty_beam import Translator
from hf_penalty_beam.models.alignment_heads import alignment_heads, last_layer_heads
from hf_penalty_beam.models.attention_recorder import AttentionRecorder, attention_heads
from hf_penalty_beam.models.teacher_forcing import collate, teacher_forced
from hf_penalty_beam.models.vocabulary import vocabulary_of


def _in_words(offsets: list[tuple[int, int]], text: str) -> torch.Tensor:
    """(words, tokens): 1 where a token is part of a word."""
    words = [word.span() for word in regex.finditer(r"\S+", text)]
    return torch.tensor([[float(a < d and c < b) for a, b in offsets] for c, d in words])


@torch.inference_mode()
def _links(translator: Translator, source: str, target: str, choices: dict) -> Iterator[set]:
    """Each target word takes the source word that gets most attention while it is written."""
    model, prompting = translator.model, translator.prompting
    tables = vocabulary_of(prompting.tokenizer)
    ((ids, span),) = prompting.encode_with_spans([source])
    route = prompting.as_hypothesis(prompting.encode_targets([target])[0])
    with AttentionRecorder(model) as recorder:
        forced = teacher_forced(model, collate(model, [ids], [route]))
    read = _in_words(tables.source.offsets(ids[span.start : span.stop], source), source)
    written = _in_words(tables.target.offsets(route[1:], target), target)
    for heads in choices.values():
        weights = forced.attention(recorder, heads)[0, :, : len(route) - 1, span.start : span.stop]
        shares = (weights / weights.sum(2, keepdim=True)).mean(0)
        best = (written @ shares @ read.T).argmax(1).tolist()
        yield {(word + 1, place) for place, word in enumerate(best, 1)}


def error_rates(translator: Translator, folder: Path) -> dict[str, float]:
    """On every third pair of `enfr.src-tgt`. In `enfr.gold`, `1-2` is sure and `1p2` is possible."""
    choices = {
        "the last layer": last_layer_heads(attention_heads(translator.model)),
        "the chosen heads": alignment_heads(translator.model, translator.prompting),
    }
    pairs, golds = (
        (folder / f"enfr.{name}").read_text("utf-8").splitlines()[1::3]
        for name in ("src-tgt", "gold")
    )
    right, total = dict.fromkeys(choices, 0), dict.fromkeys(choices, 0)
    for pair, gold in zip(pairs, golds, strict=True):
        sure, possible = (
            {(int(a), int(b)) for a, b in regex.findall(rf"(\d+){sign}(\d+)", gold)}
            for sign in ("-", "[-p]")
        )
        found = _links(translator, *map(str.strip, pair.split("|||")), choices)
        for name, links in zip(choices, found, strict=True):
            right[name] += len(links & sure) + len(links & possible)
            total[name] += len(links) + len(sure)
    return {name: 100 * (1 - right[name] / total[name]) for name in choices}
