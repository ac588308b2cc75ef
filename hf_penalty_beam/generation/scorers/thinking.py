"""Stops a language model that thinks aloud although its prompt turned thinking off."""

import math

import torch
from torch import Tensor

from ..search.hypothesis import Hypothesis
from ..search.state import Beams, Charge
from .source import Source

_COST = 3.0  # Of being stopped. It favours a direct answer, and marks the hypothesis.


class SkipThinking:
    """Writes `</think>` in place of a thought's first word, so that the answer comes next.

    Banning `<think>` would not do: the model would then think without the tag.
    """

    def bind(self, source: Source) -> Charge:
        table, (opener, closer) = source.vocabulary.target, source.vocabulary.thought_tags

        def open_thoughts(ids: Tensor) -> Tensor:
            return (ids == opener).sum(-1) - (ids == closer).sum(-1)

        opened_by_prompt = open_thoughts(source.ids[:, -3:]).clamp_min(0)

        def charge(beams: Beams, scores: Tensor) -> None:
            is_open = opened_by_prompt[beams.sentences, None] + open_thoughts(beams.tokens) > 0
            if scores.is_cpu and not is_open.any():
                return
            best = scores.argmax(2, keepdim=True)
            is_stopped = is_open[..., None] & (table.byte_lengths(best) > 0)
            forced = best.masked_fill(is_stopped, closer)
            score = torch.where(is_open[..., None], 0, scores.gather(2, forced))
            scores.masked_fill_(is_open[..., None], -math.inf).scatter_(2, forced, score)
            if beams.totals is not None:
                beams.totals = beams.totals - _COST * is_stopped[..., 0]

        return charge


def was_stopped(hypothesis: Hypothesis, closer: int) -> bool:
    """Whether `SkipThinking` ended a thought. The model may go on with it all the same."""
    steps = zip(hypothesis.tokens[1:], hypothesis.token_scores, strict=False)
    return any(token == closer and score < -_COST / 2 for token, score in steps)
