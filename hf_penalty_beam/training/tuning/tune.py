"""Choose a profile's weights on a dev set.

Settings that steer the search need a new decoding for each trial. Those that only rank finished
hypotheses are tried by the hundred on each decoding's cached n-best lists.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...generation.profile.settings import Profile
from ...generation.qtable.table import QTable
from ...generation.scorers.duplicate import SourceAwareDuplicates
from ...generation.scorers.length import SourceAwareLength
from ...generation.scorers.prior import LengthPrior
from ...generation.scorers.rescoring import Rescoring
from ...generation.scorers.survival import Survival
from ...text.pair import Pair
from ...translation.translator import Translator
from ...utils.errors import PenaltyBeamError
from ...utils.files import Location
from ...utils.progress import progress_bar
from ..metrics.scores import Grader, Scores
from ..reranking.checkpoints import last_checkpoints
from .finish import tune_finish
from .folds import FoldedTables
from .holdout import judge_gain, split
from .optimiser import Ranges, Values, maximise
from .qlearning import contrast_table
from .selection import tune_selection

_RANGES: Ranges = {
    "duplicates": (0, 3),
    "allowance": (0.5, 1.2),
    "length": (0, 3),
    "stretch": (-0.2, 0.2),
    "progress": (0, 0.2),
    "split_clauses": (0, 1),  # On from a half.
}
_GUESSES: list[Values] = [{"progress": 0.15}, {"duplicates": 1.6}, {"split_clauses": 0.5}]
# A new table starts here. One from the dev set goes no higher: it would gain more on the dev set's
# few topics, and lose on others.
_TABLE_WEIGHT = 0.5
_DECODINGS = 12
_CHECKPOINTS = 5


@dataclass(frozen=True)
class Tuning:
    profile: Profile  # `candidate` if its gain was real, or else the one that tuning began with.
    candidate: Profile
    accepted: bool
    before: Scores  # On the held-out lines.
    after: Scores
    p_value: float
    decodings: int

    def __str__(self) -> str:
        verdict = "The tuned weights are kept" if self.accepted else "The starting weights are kept"
        if self.accepted and self.profile.qtable_weight:
            verdict += f", with a Q-table at {self.profile.qtable_weight:.2g}"
        return (
            f"On held-out lines, after {self.decodings} decoding(s):\n"
            f"  start  {self.before}\n  tuned  {self.after}\n"
            f"{verdict}: the gain is {'beyond' if self.accepted else 'within'} noise "
            f"(p = {self.p_value:.3f})."
        )


def tune(
    translator: Translator,
    pairs: Sequence[Pair],
    *,
    train: Sequence[Pair] | None = None,
    run: Location | None = None,
    budget: float = 240,
    seed: int = 0,
    progress: bool = False,
) -> Tuning:
    """Tune on two thirds of `pairs` for about `budget` seconds, and judge on the rest.

    The Q-table is learned from `train`, before the budget starts; or else it is the profile's own;
    or else it is learned from `pairs`. With a `run`, the reranker is tuned too. The same `seed`
    gives the same result, unless the budget ends the search.
    """
    dev, held = split(pairs, len(pairs) // 3, seed)
    table = (
        translator.profile.qtable
        if train is None
        else _learn_apart(translator, train, pairs, progress)
    )
    began = time.monotonic()
    source_lang, target_lang = translator.languages
    fitted = LengthPrior.fit(dev)
    start = translator.profile.replace(
        source_lang=source_lang,
        target_lang=target_lang,
        prior=translator.prior or fitted,
        prompt=translator.prompting.prompt,
    )
    folders = last_checkpoints(run, _CHECKPOINTS) if run else []
    grader = Grader([pair.target for pair in dev], target_lang)
    learned = None if table else FoldedTables(translator, dev, held)
    tried: list[tuple[Values, Profile]] = []

    def decode_and_rank(values: Values) -> float:
        profile = _with(start, values).replace(
            prior=fitted, qtable=table if values["qtable"] else start.qtable
        )
        wanted = 4 * translator.beams
        if learned and profile.qtable_weight:
            lines = learned.nbest(profile, wanted)
            profile = profile.replace(qtable=learned.of_dev)
        else:
            lines = translator.variant(profile).nbest([pair.source for pair in dev], wanted)
        result, rescoring = tune_finish(profile, lines, grader, seed)
        tried.append((values, profile.replace(rescoring=rescoring)))
        advance(1)
        return result

    def is_late() -> bool:
        spent = time.monotonic() - began
        reserve = 2 + 2 * len(folders)  # In decodings: the next one, the judging and the reranker.
        return spent + spent / len(tried) * reserve > budget

    is_own = table and table is start.qtable and start.qtable_weight
    weight = start.qtable_weight if is_own else _TABLE_WEIGHT
    first = _values(start) | {"qtable": weight}
    # Under the fitted prior, this asks for the lengths that the starting profile asks for.
    first["stretch"] += (start.prior or fitted).mean - fitted.mean
    ranges = _RANGES | {"qtable": (0, weight if learned else 2.5 * weight)}
    guesses = [
        *({"qtable": weight * factor} for factor in ([0] if learned else [0.6, 1.6])),
        *_GUESSES,
    ]
    with progress_bar(_DECODINGS, "decoding", progress) as advance:
        best = maximise(decode_and_rank, ranges, first, _DECODINGS, seed, guesses, is_late)
    candidate = next(profile for values, profile in tried if values == best)

    judge = Grader([pair.target for pair in held], target_lang)
    new, old = (
        judge.table(translator.variant(profile).translate([pair.source for pair in held]))
        for profile in (candidate, start)
    )
    accepted, chance = judge_gain(judge, new, old, seed)
    if learned and candidate.qtable:
        candidate = candidate.replace(qtable=learned.of_all)
    profile = candidate if accepted else start
    if folders:
        blind = profile.replace(qtable=None) if learned else profile  # It has seen these lines.
        selection = tune_selection(translator, blind, folders, dev, held, seed)
        profile = profile.replace(selection=selection)
    before, after = (judge.from_counts(table.sum(0)) for table in (old, new))
    return Tuning(profile, candidate, accepted, before, after, chance, len(tried))


def _learn_apart(
    translator: Translator, train: Sequence[Pair], pairs: Sequence[Pair], progress: bool
) -> QTable:
    """A table that has seen no source of `pairs`, so that they judge it fairly."""
    judging = {source for source, _ in pairs}
    apart = [Pair(*pair) for pair in train if pair[0] not in judging]
    if not apart:
        raise PenaltyBeamError("The training pairs have no source that the dev pairs lack.")
    with progress_bar(len(apart), "line", progress) as advance:
        return contrast_table(translator, apart, advance)


def _own(current: Any, kind: Any) -> Any:
    return current if isinstance(current, kind) else kind()


def _values(profile: Profile) -> Values:
    duplicates = _own(profile.duplicates, SourceAwareDuplicates)
    length = _own(profile.length, SourceAwareLength)
    return {
        "duplicates": duplicates.weight,
        "allowance": duplicates.allowance,
        "length": length.weight,
        "stretch": length.stretch,
        "progress": _own(profile.survival, Survival).progress,
        "split_clauses": profile.split_clauses,
    }


def _with(profile: Profile, values: Values) -> Profile:
    duplicates = _own(profile.duplicates, SourceAwareDuplicates)
    length = _own(profile.length, SourceAwareLength)
    return profile.replace(
        duplicates=replace(duplicates, weight=values["duplicates"], allowance=values["allowance"]),
        length=replace(length, weight=values["length"], stretch=values["stretch"]),
        survival=replace(_own(profile.survival, Survival), progress=values["progress"]),
        rescoring=_own(profile.rescoring, Rescoring),
        retry_factor=max(2, profile.retry_factor),
        split_clauses=values["split_clauses"] >= 0.5,
        qtable_weight=values["qtable"],
    )
