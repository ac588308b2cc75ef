"""Choose a profile's weights on a dev set.

Settings that steer the search need a new decoding for each trial. Those that only rank finished
hypotheses are tried by the hundred on each decoding's cached n-best lists.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tqdm import tqdm

from ..corpus import Pair
from ..files import Location
from ..metrics import Scorer, Scores
from ..penalties.duplicate import SourceAwareDuplicates
from ..penalties.length import SourceAwareLength
from ..penalties.prior import LengthPrior
from ..penalties.rescoring import Evidence, Rescoring
from ..profile import Profile
from ..reranking.checkpoints import last_checkpoints
from ..translation.drafts import Draft
from ..translation.translator import Translator
from .holdout import judge_gain, merit, split
from .optimiser import CHEAP_TRIALS, Ranges, Values, maximise
from .selection import tune_selection

_SEARCH: Ranges = {
    "duplicates": (0, 3),
    "allowance": (0.5, 1.2),
    "length": (0, 3),
    "stretch": (-0.2, 0.2),
}
_FINISH: Ranges = {
    "coverage": (0, 0.03),
    "shortfall": (0, 2),
    "stretch": (-0.2, 0.2),
    "repeats": (0, 0.2),
    "length_penalty": (0.6, 1.6),
}
_DECODINGS = 10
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
    run: Location | None = None,
    budget: float = 240,
    seed: int = 0,
    progress: bool = False,
) -> Tuning:
    """Tune on two thirds of `pairs` for about `budget` seconds, and judge on the rest.

    A Q-table in the translator's profile has its weight tuned, and with a `run`, so has the reranker.
    The same `seed` gives the same result, unless the budget ends the search sooner.
    """
    began = time.monotonic()
    dev, held = split(pairs, len(pairs) // 3, seed)
    source_lang, target_lang = translator.languages
    known = translator.profile.replace(source_lang=source_lang, target_lang=target_lang)
    fitted, expected = LengthPrior.fit(dev), translator.prior
    start = known.replace(prior=expected or fitted, prompt=translator.prompting.prompt)
    folders = last_checkpoints(run, _CHECKPOINTS) if run else []
    sources, scorer = [p.source for p in dev], Scorer([p.target for p in dev], target_lang)
    # The final checks and the reranker need this many decodings' worth of time.
    reserve = 1 + 2 * len(folders)

    def search(values: Values) -> Profile:
        return start.replace(
            prior=fitted,
            duplicates=_changed(
                start.duplicates,
                SourceAwareDuplicates,
                weight=values["duplicates"],
                allowance=values["allowance"],
            ),
            length=_changed(
                start.length, SourceAwareLength, weight=values["length"], stretch=values["stretch"]
            ),
            rescoring=start.rescoring or Rescoring(),
            qtable_weight=values.get("qtable", 0.0),
        )

    tried: list[tuple[float, Profile]] = []
    shown = tqdm(total=_DECODINGS, unit="decoding", disable=not progress)

    def decode_and_rank(values: Values) -> float:
        profile = search(values)
        drafts = translator.variant(profile).draft(sources, 4 * translator.beams)
        tried.append(_tune_finish(profile, drafts, scorer, seed))
        shown.update()
        return tried[-1][0]

    def is_late() -> bool:
        spent = time.monotonic() - began
        return spent + spent / len(tried) * (1 + reserve) > budget

    ranges = dict(_SEARCH)
    first = {
        "duplicates": _changed(start.duplicates, SourceAwareDuplicates).weight,
        "allowance": _changed(start.duplicates, SourceAwareDuplicates).allowance,
        "length": _changed(start.length, SourceAwareLength).weight,
        # Under the fitted prior, this asks for the lengths that the starting profile asks for.
        "stretch": (expected or fitted).mean
        - fitted.mean
        + _changed(start.length, SourceAwareLength).stretch,
    }
    if start.qtable:
        ranges["qtable"], first["qtable"] = (0, 2 * start.qtable_weight or 1), start.qtable_weight
    with shown:
        maximise(decode_and_rank, ranges, first, _DECODINGS, seed, is_late)
    candidate = max(tried, key=lambda entry: entry[0])[1]

    judge = Scorer([pair.target for pair in held], target_lang)
    new, old = (
        judge.table(translator.variant(profile).translate([pair.source for pair in held]))
        for profile in (candidate, start)
    )
    accepted, chance = judge_gain(judge, new, old, seed)
    profile = candidate if accepted else start
    if folders:
        profile = tune_selection(translator, profile, folders, dev, held, seed)
    before, after = (judge.from_counts(table.sum(0)) for table in (old, new))
    return Tuning(profile, candidate, accepted, before, after, chance, len(tried))


def _changed(current: Any, kind: Any, **changes: float) -> Any:
    return replace(current if isinstance(current, kind) else kind(), **changes)


def _tune_finish(
    profile: Profile, drafts: list[Draft], scorer: Scorer, seed: int
) -> tuple[float, Profile]:
    lists = [piece.candidates for draft in drafts for piece in draft.pieces]
    size = max(map(len, lists), default=1)
    padded = [[some[min(rank, len(some) - 1)].evidence for rank in range(size)] for some in lists]
    evidence = Evidence(
        *np.array(padded, float).reshape(-1, size, len(Evidence._fields)).transpose(2, 0, 1)
    )
    base = profile.rescoring or Rescoring()

    def objective(values: Values) -> float:
        ranks = _changed(base, Rescoring, **values).score(evidence, 1.0).argmax(1)
        chosen = (some[rank] for some, rank in zip(lists, ranks, strict=True))
        return merit(scorer([draft.text([next(chosen) for _ in draft.pieces]) for draft in drafts]))

    ranges = dict(_FINISH)
    if not evidence.coverage.any():  # The model hides its attention.
        del ranges["coverage"]
    first = {name: 1.0 if getattr(base, name) is None else getattr(base, name) for name in ranges}
    best = maximise(objective, ranges, first, CHEAP_TRIALS, seed)
    return objective(best), profile.replace(rescoring=_changed(base, Rescoring, **best))
