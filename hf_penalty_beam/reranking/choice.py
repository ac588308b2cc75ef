"""From each checkpoint's stored drafts to one translation for each line, and its scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..base.errors import PenaltyBeamError
from ..metrics import Scorer, Scores
from ..profile.settings import Profile
from ..scorers.rescoring import Rescoring
from ..translate.drafts import Draft
from .consensus import chrf_consensus
from .distinct import distinctness
from .pool import Pool
from .store import read_drafts

CHOOSING_METHODS = ("auto", "distinct", "consensus", "oracle", "last")
CANDIDATES = 4  # Kept for each sentence and checkpoint.


@dataclass(frozen=True)
class Reranking:
    translations: list[str]
    scores: dict[str, Scores]  # `last`, `reranked` and `oracle`, given references.


def with_evidence(profile: Profile) -> Profile:
    """A profile that searches the same way, but records what `auto` needs to know."""
    if profile.rescoring is not None:
        return profile
    neutral = Rescoring(shortfall=0, repeats=0, numbers=0)
    return profile.replace(rescoring=neutral, attention=profile.attention or not profile.steers)


def pools(drafts: Sequence[Draft]) -> list[Pool]:
    return [Pool(pieces) for pieces in zip(*(draft.pieces for draft in drafts), strict=True)]


def choose(
    files: Sequence[Path], method: str, profile: Profile, scorer: Scorer | None = None
) -> Reranking:
    """`files` hold the drafts of each checkpoint, oldest first. They are read a line at a time."""
    chosen: dict[str, list[str]] = {"last": [], "reranked": [], "oracle": []}
    for line, drafts in enumerate(zip(*map(read_drafts, files), strict=True)):
        texts = [draft.text() for draft in drafts]
        chosen["last"].append(texts[-1])
        if scorer is not None:
            chosen["oracle"].append(_best(texts, [scorer.sentence_bleu(line, t) for t in texts]))
        if method == "auto":
            ranked = (pool.ranked(profile.selection) for pool in pools(drafts))
            text = drafts[-1].with_candidates(ranked).without_echoes(profile.echoes).text()
        elif method == "distinct":
            text = _best(texts, [distinctness(text) for text in texts])
        elif method == "consensus":
            text = _best(texts, chrf_consensus(texts))
        else:
            text = chosen[method][-1]
        chosen["reranked"].append(text)
    scores = {name: scorer(texts) for name, texts in chosen.items()} if scorer else {}
    return Reranking(chosen["reranked"], scores)


def check_method(method: str, methods: Sequence[str], has_references: bool) -> None:
    if method not in methods:
        raise PenaltyBeamError(f"No method {method!r} here. Choose from {', '.join(methods)}.")
    if method == "oracle" and not has_references:
        raise PenaltyBeamError("The oracle needs references (--ref).")


def _best(texts: Sequence[str], scores: Sequence[float]) -> str:
    """Ties go to the latest."""
    return texts[max(range(len(texts)), key=lambda place: (scores[place], place))]
