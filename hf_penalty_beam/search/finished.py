"""Finished hypotheses, and the rule for when a sentence has enough of them."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..runtime.decoder import Survivors
from .rules import Rules

# Beams at or below this total are the copies of the first beam that a search starts with.
_DEAD = -1e8


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]  # From the decoder's start token on.
    length: int  # How many of them were generated.
    total: float  # The sum of their scores.
    score: float  # `total / length ** length_penalty`.
    coverage: list[float]  # The attention that each source token got, if it was watched.
    lineage: list[int]  # The beam that each token was added to, if `generate` returns that.


class Finished:
    def __init__(self, sentences: int, rules: Rules, device: torch.device) -> None:
        self.rules, self.count = rules, sentences
        self.best_scores = torch.full((sentences, rules.beams), -math.inf, device=device)
        self.open = torch.ones(sentences, dtype=torch.bool, device=device)
        self.groups: list[tuple[int, tuple[Tensor, ...]]] = []

    def add(
        self,
        sentences: Tensor,
        ends: Tensor,
        totals: Tensor,
        length: int,
        tokens: Tensor,
        parents: Tensor,
        coverage: Tensor,
        lineage: Tensor,
    ) -> None:
        """Keep the candidates (S, K) that end. As in stock search, only the first B may."""
        beams = self.rules.beams
        accepted = ends[:, :beams] & (totals[:, :beams] > _DEAD) & self.open[:, None]
        rows, ranks = accepted.nonzero(as_tuple=True)
        if not len(rows):
            return
        scores = totals[:, :beams] / length**self.rules.length_penalty
        both = torch.cat([self.best_scores, scores.masked_fill(~accepted, -math.inf)], 1)
        self.best_scores = both.topk(beams).values
        nothing = tokens[rows, ranks, :0]
        group = (
            sentences[rows],
            tokens[rows, ranks],
            totals[rows, ranks],
            scores[rows, ranks],
            coverage[rows, parents[rows, ranks]] if coverage.shape[2] > 1 else nothing,
            lineage[rows, ranks] if self.rules.traces_beams else nothing,
        )
        self.groups.append((length, group))

    def settle(self, best_running: Tensor, length: int, max_length: int) -> list[bool]:
        """Which sentences are done: those whose best open beam would not enter their best B."""
        rules, worst = self.rules, self.best_scores[:, -1]
        if rules.early_stopping == "never" and rules.length_penalty > 0:
            length = max_length
        self.open &= best_running / length**rules.length_penalty > worst
        if rules.early_stopping is True:
            self.open &= worst.isinf()
        return (~self.open).tolist()

    def keep(self, survivors: Survivors) -> None:
        self.best_scores, self.open = self.best_scores[survivors.order], self.open[survivors.order]

    def ranked(self) -> list[list[Hypothesis]]:
        lists: list[list[Hypothesis]] = [[] for _ in range(self.count)]
        for length, group in self.groups:
            for sentence, tokens, *rest in zip(*(part.tolist() for part in group), strict=True):
                lists[sentence].append(Hypothesis(tokens, length, *rest))
        return [sorted(found, key=lambda hypothesis: -hypothesis.score) for found in lists]
