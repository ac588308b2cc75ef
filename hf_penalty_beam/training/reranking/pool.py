"""`auto`: choose from the pooled n-best lists of all checkpoints, a sentence at a time."""

from collections.abc import Sequence

import numpy as np

from ...generation.scorers.rescoring import Rescoring
from ...generation.scorers.selection import Selection
from ...generation.search.hypothesis import Features, Hypothesis
from .consensus import overlaps

# How sharply a checkpoint's vote favours its likelier hypotheses.
_SHARPNESS = 5.0


class Pool:
    def __init__(self, lists: Sequence[list[Hypothesis]]) -> None:
        """`lists` are one segment's, from the oldest checkpoint to the latest."""
        latest_first = lists[::-1]  # So that ties go to the latest.
        self.hypotheses = [one for some in latest_first for one in some]
        self.ages = np.array([age for age, some in enumerate(latest_first) for _ in some])
        self.features = Features(*np.array([one.features for one in self.hypotheses], float).T)
        self.flawed = np.array([bool(one.flags) for one in self.hypotheses])
        self.overlaps = overlaps([one.text for one in self.hypotheses])
        likelihood = self.features.total / self.features.length
        odds = np.exp(_SHARPNESS * np.maximum(-20, likelihood - likelihood.max()))
        self.votes = odds / np.bincount(self.ages, odds)[self.ages]

    def choose(self, selection: Selection, weights: Rescoring) -> Hypothesis:
        votes = self.votes * selection.decay**self.ages
        scores = weights.score(self.features, 1.0) - selection.age * self.ages - 1e3 * self.flawed
        return self.hypotheses[
            np.argmax(scores + selection.agreement * self.overlaps @ votes / votes.sum())
        ]
