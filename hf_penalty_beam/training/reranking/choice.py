"""Choose one translation for each line from the checkpoints' stored n-best lists, and score it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...generation.profile.settings import Profile
from ...generation.scorers.rescoring import Rescoring
from ...generation.scorers.selection import Selection
from ...generation.search.hypothesis import Features, Hypothesis
from ...translation.nbest import NBest
from ...utils.errors import PenaltyBeamError
from ..metrics.scores import Grader, Scores
from .measures import chrf_consensus, distinctness, overlaps
from .store import read_nbest

METHODS = ("auto", "distinct", "consensus", "oracle", "last")
LIST_SIZE = 4  # Hypotheses kept for each sentence and checkpoint, by the methods that pool them.
# The inverse temperature of the softmax that spreads a checkpoint's vote over its hypotheses.
_VOTE_SHARPNESS = 5.0


@dataclass(frozen=True)
class Reranking:
    translations: list[str]
    scores: dict[str, Scores]  # `last`, `reranked` and `oracle`, given references.


def with_recorded_features(profile: Profile) -> Profile:
    """A profile with the same search that also records the hypothesis features that `auto` needs."""
    if profile.rescoring is not None:
        return profile
    neutral = Rescoring(shortfall=0, repeats=0, numbers=0)
    return profile.replace(rescoring=neutral, attention=profile.attention or not profile.steers)


class HypothesisPool:
    """One segment's hypotheses from all checkpoints, among which the method `auto` chooses."""

    def __init__(self, lists: Sequence[list[Hypothesis]]) -> None:
        """`lists` has the segment's n-best list from each checkpoint, oldest first."""
        latest_first = lists[::-1]  # So that ties go to the latest.
        self.hypotheses = [hypothesis for nbest in latest_first for hypothesis in nbest]
        self.ages = np.array([age for age, nbest in enumerate(latest_first) for _ in nbest])
        self.features = Features(*np.array([one.features for one in self.hypotheses], float).T)
        self.has_fault = np.array([bool(hypothesis.flags) for hypothesis in self.hypotheses])
        self.overlaps = overlaps([hypothesis.text for hypothesis in self.hypotheses])
        likelihood = self.features.total / self.features.length
        odds = np.exp(_VOTE_SHARPNESS * np.maximum(-20, likelihood - likelihood.max()))
        self.votes = odds / np.bincount(self.ages, odds)[self.ages]

    def choose(self, selection: Selection, weights: Rescoring) -> Hypothesis:
        votes = self.votes * selection.decay**self.ages
        rescored = weights.score(self.features, 1.0)
        scores = rescored - selection.age * self.ages - 1e3 * self.has_fault
        agreement = selection.agreement * self.overlaps @ votes / votes.sum()
        return self.hypotheses[np.argmax(scores + agreement)]


class LinePool:
    """A line's n-best lists from each checkpoint. `rerank` and `tune` both choose with this."""

    def __init__(self, lines: Sequence[NBest]) -> None:
        by_segment = zip(*(line.contenders for line in lines), strict=True)
        self.latest, self.pools = lines[-1], list(map(HypothesisPool, by_segment))

    def choose(self, selection: Selection, weights: Rescoring) -> str:
        return self.latest.text([pool.choose(selection, weights) for pool in self.pools])


def choose(
    files: Sequence[Path],
    method: str,
    profile: Profile,
    grader: Grader | None = None,
    single_best: Sequence[str] | None = None,
) -> Reranking:
    """Choose by `method` among the n-best lists in `files`: one for each checkpoint, oldest first.

    `single_best` has the last checkpoint's translations from an ordinary search. They can differ from the
    top of its n-best lists, because an n-best search prunes no beam.
    """
    chosen: dict[str, list[str]] = {"last": [], "reranked": [], "oracle": []}
    weights = profile.selection.weights(profile.rescoring)
    for number, lines in enumerate(zip(*map(read_nbest, files), strict=True)):
        texts = [line.text() for line in lines]
        if single_best is not None:
            texts[-1] = single_best[number]
        chosen["last"].append(texts[-1])
        if grader is not None:
            chosen["oracle"].append(_best(texts, [grader.sentence_bleu(number, t) for t in texts]))
        if method == "auto":
            text = LinePool(lines).choose(profile.selection, weights)
        elif method == "distinct":
            text = _best(texts, [distinctness(text) for text in texts])
        elif method == "consensus":
            text = _best(texts, chrf_consensus(texts))
        else:
            text = chosen[method][-1]
        chosen["reranked"].append(text)
    scores = {name: grader(texts) for name, texts in chosen.items()} if grader else {}
    return Reranking(chosen["reranked"], scores)


def check_method(method: str, methods: Sequence[str], has_references: bool) -> None:
    if method not in methods:
        raise PenaltyBeamError(f"No method {method!r} here. Choose from {', '.join(methods)}.")
    if method == "oracle" and not has_references:
        raise PenaltyBeamError("The oracle needs references (--ref).")


def _best(texts: Sequence[str], scores: Sequence[float]) -> str:
    """The text with the highest score. In a tie, the latest checkpoint wins."""
    return texts[max(range(len(texts)), key=lambda index: (scores[index], index))]
