"""`auto`: choose from the pooled n-best lists of all checkpoints, a sentence at a time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..scorers.rescoring import Evidence
from ..scorers.selection import Selection
from ..translate.drafts import Candidate, Piece
from .consensus import overlaps

# How sharply a checkpoint's vote favours its likelier hypotheses.
_SHARPNESS = 5.0


class Pool:
    def __init__(self, pieces: Sequence[Piece]) -> None:
        """`pieces` are one sentence's translations, from the oldest checkpoint to the latest."""
        latest_first = pieces[::-1]  # So that ties go to the latest.
        self.candidates = [one for piece in latest_first for one in piece.candidates]
        self.ages = np.array(
            [age for age, piece in enumerate(latest_first) for _ in piece.candidates]
        )
        self.evidence = Evidence(*np.array([one.evidence for one in self.candidates], float).T)
        self.flawed = np.array([bool(one.flags) for one in self.candidates])
        self.overlaps = overlaps([one.text for one in self.candidates])
        likelihood = self.evidence.total / self.evidence.length
        odds = np.exp(_SHARPNESS * np.maximum(-20, likelihood - likelihood.max()))
        self.votes = odds / np.bincount(self.ages, odds)[self.ages]

    def _scores(self, selection: Selection) -> NDArray[np.float64]:
        votes = self.votes * selection.decay**self.ages
        scores = selection.score(self.evidence, self.overlaps @ votes / votes.sum(), self.ages)
        return scores - 1e3 * self.flawed

    def choose(self, selection: Selection) -> Candidate:
        return self.candidates[np.argmax(self._scores(selection))]

    def ranked(self, selection: Selection) -> list[Candidate]:
        """With their scores in the pool, best first."""
        scores = self._scores(selection)
        order = np.argsort(-scores, kind="stable")
        return [replace(self.candidates[place], score=scores[place]) for place in order]
