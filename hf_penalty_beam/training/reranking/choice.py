"""From each checkpoint's stored n-best lists to one translation for each line, and its scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...generation.profile.settings import Profile
from ...generation.scorers.rescoring import Rescoring
from ...translation.nbest import NBest
from ...utils.errors import PenaltyBeamError
from ..metrics.scores import Grader, Scores
from .consensus import chrf_consensus
from .distinct import distinctness
from .pool import Pool
from .store import read_nbest

CHOOSING_METHODS = ("auto", "distinct", "consensus", "oracle", "last")
LIST_SIZE = 4  # Kept for each sentence and checkpoint, where the method pools them.


@dataclass(frozen=True)
class Reranking:
    translations: list[str]
    scores: dict[str, Scores]  # `last`, `reranked` and `oracle`, given references.


def with_features(profile: Profile) -> Profile:
    """A profile that searches the same way, but records what `auto` needs to know."""
    if profile.rescoring is not None:
        return profile
    neutral = Rescoring(shortfall=0, repeats=0, numbers=0)
    return profile.replace(rescoring=neutral, attention=profile.attention or not profile.steers)


def pools(lines: Sequence[NBest]) -> list[Pool]:
    return [Pool(lists) for lists in zip(*(line.lists for line in lines), strict=True)]


def choose(
    files: Sequence[Path],
    method: str,
    profile: Profile,
    grader: Grader | None = None,
    alone: Sequence[str] | None = None,
) -> Reranking:
    """`files` hold the n-best lists of each checkpoint, oldest first. They are read a line at a time.

    `alone` is what the last checkpoint gives when asked for one translation. Its lists may begin
    with another, because a search for several hypotheses prunes no beam.
    """
    chosen: dict[str, list[str]] = {"last": [], "reranked": [], "oracle": []}
    weights = profile.selection.weights(profile.rescoring)
    for number, lines in enumerate(zip(*map(read_nbest, files), strict=True)):
        texts = [line.text() for line in lines]
        if alone is not None:
            texts[-1] = alone[number]
        chosen["last"].append(texts[-1])
        if grader is not None:
            chosen["oracle"].append(_best(texts, [grader.sentence_bleu(number, t) for t in texts]))
        if method == "auto":
            text = lines[-1].text(
                [pool.choose(profile.selection, weights) for pool in pools(lines)]
            )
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
    """Ties go to the latest."""
    return texts[max(range(len(texts)), key=lambda place: (scores[place], place))]
