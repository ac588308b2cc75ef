"""Finished hypotheses, and the rule for when a sentence has enough of them.

Every beam of every step is a node. A step only notes their arrays, and paths are traced back at the end.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...models.runtime.top_k import DEAD
from .hypothesis import Features, Hypothesis
from .settings import GenerationSettings


class _Ending(NamedTuple):
    sentence: int
    node: int  # The one that it extends.
    tokens: list[int]
    total: float
    score: float


class Finished:
    """A sentence's `place` is its row among those that are still searched."""

    def __init__(self, sentences: int, prompt_length: int, settings: GenerationSettings) -> None:
        self.settings, self.count, self.prompt_length = settings, sentences, prompt_length
        self.sentences = np.arange(sentences)  # By place.
        self.best_scores = np.full((sentences, settings.beams), -math.inf, np.float32)
        self.open = np.ones(sentences, bool)
        self.endings: list[_Ending] = []
        # By step: the number of its first node, and its nodes' totals, coverage and parent nodes.
        self.firsts = [0]
        self.totals: list[np.ndarray] = []
        self.coverage: list[Tensor] = []
        self.parents: list[np.ndarray] = []

    def note(self, totals: np.ndarray, coverage: Tensor | None) -> None:
        """Give each beam a node."""
        self.firsts.append(self.firsts[-1] + totals.size)
        self.totals.append(totals)
        if coverage is not None:
            self.coverage.append(coverage)

    def add(self, place: int, parent: int, tokens: np.ndarray, total: np.float32) -> None:
        if not (total > DEAD and self.open[place]):
            return
        score, best = (
            total / len(self.totals) ** self.settings.length_penalty,
            self.best_scores[place],
        )
        best[-1] = max(best[-1], score)
        best[::-1].sort()
        node = self.firsts[-2] + place * self.totals[-1].shape[1] + parent
        self.endings.append(
            _Ending(int(self.sentences[place]), node, tokens.tolist(), float(total), float(score))
        )

    def par(self) -> np.ndarray:
        """(S, 1): the total at which a beam would now have the best finished hypothesis's score."""
        return self.best_scores[:, :1] * len(self.totals) ** self.settings.length_penalty

    def settle(self, best_running: np.ndarray) -> list[bool]:
        """Which sentences are done: those whose best open beam would not enter their best B."""
        settings, worst, length = self.settings, self.best_scores[:, -1], len(self.totals)
        if settings.early_stopping == "never" and settings.length_penalty > 0:
            length = settings.max_length - self.prompt_length
        self.open &= (best_running / length**settings.length_penalty > worst) & (
            best_running > DEAD
        )
        if settings.early_stopping is True:
            self.open &= np.isinf(worst)
        return (~self.open).tolist()

    def follow(self, parents: np.ndarray) -> None:
        rows = np.arange(self.firsts[-2], self.firsts[-1], self.totals[-1].shape[1])
        self.parents.append(rows[:, None] + parents)

    def keep(self, places: np.ndarray) -> None:
        self.best_scores, self.open = self.best_scores[places], self.open[places]
        self.sentences, self.parents[-1] = self.sentences[places], self.parents[-1][places]

    def hypotheses(self, aligned: bool) -> list[list[Hypothesis]]:
        """Each sentence's, best first."""
        lists: list[list[Hypothesis]] = [[] for _ in range(self.count)]
        if not self.endings:
            return lists
        totals, firsts = np.concatenate(self.totals, None), np.array(self.firsts)
        parents = np.concatenate([np.arange(firsts[1]), *self.parents], None)
        paths = [np.array([ending.node for ending in self.endings])]
        for _ in self.totals[1:]:
            paths.append(parents[paths[-1]])  # A first node is its own parent.
        by_step = [step.flatten(0, 1) for step in self.coverage]
        coverage = torch.cat(by_step).numpy(force=True) if by_step else None
        beams, widths = self.settings.beams, np.array([step.shape[1] for step in self.totals])
        for back, (sentence, node, tokens, total, score) in zip(
            np.transpose(paths), self.endings, strict=True
        ):
            length = len(tokens) - self.prompt_length
            path = back[length - 1 :: -1]
            steps = [*totals[path[1:]].tolist(), total]
            found = Hypothesis(score, Features(total, length), tokens, steps)
            if self.settings.traces_beams:
                found.rows = (
                    sentence * beams + (path - firsts[:length]) % widths[:length]
                ).tolist()
            if coverage is not None:
                found.coverage = coverage[node].copy()
                if aligned:
                    found.alignment = np.diff(coverage[path], axis=0, prepend=np.float32(0))
            lists[sentence].append(found)
        return [sorted(some, key=lambda hypothesis: -hypothesis.score) for some in lists]
