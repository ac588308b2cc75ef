"""Finished hypotheses, and the rule for when a sentence has enough of them.

Each beam at each step is a numbered node. Steps only store their arrays; paths are traced back at the end.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...models.runtime.top_k import DEAD_SCORE
from .hypothesis import Features, Hypothesis
from .settings import GenerationSettings


class _Ending(NamedTuple):
    sentence: int
    node: int  # The node that the last token extends.
    tokens: list[int]
    total: float
    score: float


class FinishedHypotheses:
    """Collects finished hypotheses. A `row` is a sentence's index among those still being searched."""

    def __init__(self, sentences: int, prompt_length: int, settings: GenerationSettings) -> None:
        self.settings, self.count, self.prompt_length = settings, sentences, prompt_length
        self.sentences = np.arange(sentences)  # Each row's index in the original batch.
        self.best_scores = np.full((sentences, settings.beams), -math.inf, np.float32)
        self.is_running = np.ones(sentences, bool)
        self.endings: list[_Ending] = []
        # For each step: the number of its first node, and its nodes' totals, coverage and parents.
        self.offsets = [0]
        self.totals: list[np.ndarray] = []
        self.coverage: list[Tensor] = []
        self.parents: list[np.ndarray] = []

    def record_step(self, totals: np.ndarray, coverage: Tensor | None) -> None:
        """Give each beam of this step a node."""
        self.offsets.append(self.offsets[-1] + totals.size)
        self.totals.append(totals)
        if coverage is not None:
            self.coverage.append(coverage)

    def add(self, row: int, parent: int, tokens: np.ndarray, total: np.float32) -> None:
        if not (total > DEAD_SCORE and self.is_running[row]):
            return
        score = total / len(self.totals) ** self.settings.length_penalty
        best = self.best_scores[row]
        best[-1] = max(best[-1], score)
        best[::-1].sort()
        node = self.offsets[-2] + row * self.totals[-1].shape[1] + parent
        self.endings.append(
            _Ending(int(self.sentences[row]), node, tokens.tolist(), float(total), float(score))
        )

    def total_to_match_best(self) -> np.ndarray:
        """(S, 1): the total with which a beam ending now would tie the best finished hypothesis."""
        return self.best_scores[:, :1] * len(self.totals) ** self.settings.length_penalty

    def update_done(self, best_running: np.ndarray) -> list[bool]:
        """Which sentences are done: those whose best running beam could not enter their top B."""
        settings, worst, length = self.settings, self.best_scores[:, -1], len(self.totals)
        if settings.early_stopping == "never" and settings.length_penalty > 0:
            length = settings.max_length - self.prompt_length
        can_improve = best_running / length**settings.length_penalty > worst
        self.is_running &= can_improve & (best_running > DEAD_SCORE)
        if settings.early_stopping is True:
            self.is_running &= np.isinf(worst)
        return (~self.is_running).tolist()

    def follow(self, parents: np.ndarray) -> None:
        first_nodes = np.arange(self.offsets[-2], self.offsets[-1], self.totals[-1].shape[1])
        self.parents.append(first_nodes[:, None] + parents)

    def keep(self, kept_rows: np.ndarray) -> None:
        self.best_scores, self.is_running = self.best_scores[kept_rows], self.is_running[kept_rows]
        self.sentences, self.parents[-1] = self.sentences[kept_rows], self.parents[-1][kept_rows]

    def hypotheses(self, aligned: bool) -> list[list[Hypothesis]]:
        """Each sentence's hypotheses, best first. With `aligned`, they carry their attention."""
        lists: list[list[Hypothesis]] = [[] for _ in range(self.count)]
        if not self.endings:
            return lists
        totals, offsets = np.concatenate(self.totals, None), np.array(self.offsets)
        parents = np.concatenate([np.arange(offsets[1]), *self.parents], None)
        paths = [np.array([ending.node for ending in self.endings])]
        for _ in self.totals[1:]:
            paths.append(parents[paths[-1]])  # A first node is its own parent.
        by_step = [step.flatten(0, 1) for step in self.coverage]
        coverage = torch.cat(by_step).numpy(force=True) if by_step else None
        beams = self.settings.beams
        beams_per_step = np.array([step.shape[1] for step in self.totals])
        for reversed_path, (sentence, node, tokens, total, score) in zip(
            np.transpose(paths), self.endings, strict=True
        ):
            length = len(tokens) - self.prompt_length
            path = reversed_path[length - 1 :: -1]
            steps = [*totals[path[1:]].tolist(), total]
            hypothesis = Hypothesis(score, Features(total, length), tokens, steps)
            if self.settings.returns_beam_indices:
                hypothesis.beam_indices = (
                    sentence * beams + (path - offsets[:length]) % beams_per_step[:length]
                ).tolist()
            if coverage is not None:
                hypothesis.coverage = coverage[node].copy()
                if aligned:
                    hypothesis.alignment = np.diff(coverage[path], axis=0, prepend=np.float32(0))
            lists[sentence].append(hypothesis)
        return [sorted(nbest, key=lambda hypothesis: -hypothesis.score) for nbest in lists]
