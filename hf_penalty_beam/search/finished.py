"""Finished hypotheses, and the rule for when a sentence has enough of them.

Each step only notes its tensors, so nothing waits for the device. Hypotheses are traced back at the end.
"""

import math

import numpy as np
import torch
from torch import Tensor

from .hypothesis import Features, Hypothesis
from .rules import Rules
from .state import Beams

# Beams at or below this total only fill a row: the first beam's copies, and those that are pruned.
DEAD = -1e8


class Finished:
    def __init__(self, prompt: Tensor, rules: Rules) -> None:
        self.rules, self.prompt, device = rules, prompt, prompt.device
        self.best_scores = torch.full((len(prompt), rules.beams), -math.inf, device=device)
        self.open = torch.ones(len(prompt), dtype=torch.bool, device=device)
        # Every beam of every step is a node: its parent node, last token, total and coverage.
        self.nodes: list[list[Tensor]] = []
        self.firsts = [0]  # The number of each step's first node.
        self.endings: list[list[Tensor]] = []

    def note(self, beams: Beams, totals: Tensor) -> None:
        """Give each beam a node."""
        first, count = self.firsts[-1], totals.numel()
        own = torch.arange(first, first + count, device=totals.device).view_as(totals)
        coverage = [] if beams.attention is None else [beams.coverage]
        self.nodes.append(
            [beams.carried.get("node", own), beams.tokens[..., -1], totals, *coverage]
        )
        self.firsts.append(first + count)
        beams.carried["node"] = own

    def add(
        self, beams: Beams, ends: Tensor, totals: Tensor, parents: Tensor, words: Tensor
    ) -> None:
        """Keep the candidates (S, K) that end. As in stock search, only the first B may."""
        if ends.is_cpu and not ends.any():  # Another device would be waited for.
            return
        count, length = self.rules.beams, len(self.nodes)
        totals = totals[:, :count]
        accepted = ends[:, :count] & (totals > DEAD) & self.open[:, None]
        scores = torch.where(accepted, totals / length**self.rules.length_penalty, -math.inf)
        self.best_scores = torch.cat([self.best_scores, scores], 1).topk(count).values
        nodes = beams.carried["node"].gather(1, parents[:, :count])
        sentences = beams.sentences[:, None].expand_as(nodes)
        self.endings.append([scores, sentences, nodes, words[:, :count], totals])

    def par(self) -> Tensor:
        """(S, 1): the total at which a beam would now have the best finished hypothesis's score."""
        return self.best_scores[:, :1] * len(self.nodes) ** self.rules.length_penalty

    def settle(self, best_running: Tensor) -> list[bool]:
        """Which sentences are done: those whose best open beam would not enter their best B."""
        rules, worst, length = self.rules, self.best_scores[:, -1], len(self.nodes)
        if rules.early_stopping == "never" and rules.length_penalty > 0:
            length = rules.max_length - self.prompt.shape[1]
        self.open &= (best_running / length**rules.length_penalty > worst) & (best_running > DEAD)
        if rules.early_stopping is True:
            self.open &= worst.isinf()
        return (~self.open).tolist()

    def keep(self, order: Tensor) -> None:
        self.best_scores, self.open = self.best_scores[order], self.open[order]

    def hypotheses(self, aligned: bool) -> list[list[Hypothesis]]:
        """Each sentence's, best first."""
        lists: list[list[Hypothesis]] = [[] for _ in range(len(self.prompt))]
        if not self.endings:
            return lists
        (parents, tokens, totals, *coverage), endings = map(_joined, (self.nodes, self.endings))
        scores, sentences, lasts, words, sums = (part[endings[0] > -math.inf] for part in endings)
        lengths, paths = np.searchsorted(self.firsts, lasts, "right"), [lasts]
        for _ in range(lengths.max(initial=1) - 1):
            paths.append(parents[paths[-1]])  # A first node is its own parent.
        prompts, firsts = self.prompt.tolist(), np.array(self.firsts)
        beams, widths = self.rules.beams, np.array([step[0].shape[1] for step in self.nodes])
        ended = (part.tolist() for part in (scores, sentences, words, sums, lengths))
        for back, score, sentence, word, total, length in zip(
            np.transpose(paths), *ended, strict=True
        ):
            path = back[length - 1 :: -1]
            found = Hypothesis(
                score,
                Features(total, length),
                [*prompts[sentence], *tokens[path[1:]].tolist(), word],
                [*totals[path[1:]].tolist(), total],
                (sentence * beams + (path - firsts[:length]) % widths[:length]).tolist()
                if self.rules.traces_beams
                else [],
            )
            for by_node in coverage:
                found.coverage = by_node[path[-1]].copy()
                found.alignment = (
                    np.diff(by_node[path], axis=0, prepend=np.float32(0)) if aligned else None
                )
            lists[sentence].append(found)
        return [sorted(some, key=lambda hypothesis: -hypothesis.score) for some in lists]


def _joined(steps: list[list[Tensor]]) -> list[np.ndarray]:
    columns = zip(*steps, strict=True)
    return [
        torch.cat([part.flatten(0, 1) for part in column]).numpy(force=True) for column in columns
    ]
