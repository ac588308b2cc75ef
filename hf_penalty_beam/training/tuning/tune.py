"""Choose a profile's weights on a dev set.

Settings that steer the search need a new decoding for each trial. Those that only rank finished
hypotheses are tried by the hundred on each decoding's cached n-best lists.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ...generation.profile.settings import Profile
from ...generation.qtable.table import QTable
from ...generation.scorers.duplicate import SourceAwareDuplicates
from ...generation.scorers.length import SourceAwareLength
from ...generation.scorers.rescoring import Rescoring
from ...generation.scorers.survival import Survival
from ...text.length_prior import LengthPrior
from ...text.pair import Pair
from ...translation.translator import Translator
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ...utils.progress import progress_bar
from ..metrics.scores import Grader, Scores
from ..reranking.checkpoints import last_checkpoints
from .cross_validation import CrossValidatedTables
from .holdout import judge_gain, split
from .optimiser import Ranges, Values, maximise
from .qlearning import contrast_table
from .rescoring import tune_rescoring, tune_selection

_RANGES: Ranges = {
    "duplicates": (0, 3),
    "allowance": (0.5, 1.2),
    "length": (0, 3),
    "stretch": (-0.2, 0.2),
    "progress": (0, 0.2),
    "split_clauses": (0, 1),  # A boolean: true from 0.5 up.
}
_GUESSES: list[Values] = [{"progress": 0.15}, {"duplicates": 1.6}, {"split_clauses": 0.5}]
# A new Q-table's initial weight. It is also the maximum for a table learned from the dev set:
# a higher weight would gain on that set's few topics, and lose on others.
_TABLE_WEIGHT = 0.5
_DECODINGS = 12
_CHECKPOINTS = 5

_Scorer = TypeVar("_Scorer")


@dataclass(frozen=True)
class Tuning:
    profile: Profile  # `candidate` if its gain was significant, or else the starting profile.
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
    run: StrPath | None = None,
    budget: float = 240,
    seed: int = 0,
    progress: bool = False,
) -> Tuning:
    """Tune a translator's profile on two thirds of `pairs`, and test the result on the other third.

    Args:
        translator (`Translator`): The model, and the profile to start from.
        pairs (`Sequence[Pair]`): (source, reference) texts, with ten different sources or more.
        train (`Sequence[Pair]`, *optional*): Pairs to learn a Q-table from, before the budget starts.
            Without them, the profile's own table is used, or else one is learned from `pairs`.
        run (`str` or `Path`, *optional*): A folder with checkpoints. With it, the weights that `rerank`
            uses are tuned too.
        budget (`float`, *optional*, defaults to `240`): About how many seconds to spend.
        seed (`int`, *optional*, defaults to `0`): The same seed gives the same result, unless the
            budget ends the search.
        progress (`bool`, *optional*, defaults to `False`): Show a progress bar.

    Returns:
        `profile`, which is the tuned one if `accepted` and otherwise the starting one; the held-out
        scores `before` and `after`; and the gain's `p_value`.
    """
    dev, held_out = split(pairs, len(pairs) // 3, seed)
    table = translator.profile.qtable
    if train is not None:
        table = _learn_disjoint_table(translator, train, pairs, progress)
    started = time.monotonic()
    source_lang, target_lang = translator.languages
    fitted_prior = LengthPrior.fit(dev)
    start = translator.profile.replace(
        source_lang=source_lang,
        target_lang=target_lang,
        prior=translator.prior or fitted_prior,
        prompt=translator.prompting.prompt,
    )
    folders = last_checkpoints(run, _CHECKPOINTS) if run else []
    grader = Grader([pair.target for pair in dev], target_lang)
    dev_tables = None if table else CrossValidatedTables(translator, dev, held_out)
    tried: list[tuple[Values, Profile]] = []

    def decode_and_rank(values: Values) -> float:
        profile = _with_values(start, values).replace(
            prior=fitted_prior, qtable=table if values["qtable"] else start.qtable
        )
        nbest_size = 4 * translator.beams
        if dev_tables and profile.qtable_weight:
            lines = dev_tables.nbest(profile, nbest_size)
            profile = profile.replace(qtable=dev_tables.from_dev)
        else:
            lines = translator.variant(profile).nbest([pair.source for pair in dev], nbest_size)
        result, rescoring = tune_rescoring(profile, lines, grader, seed)
        tried.append((values, profile.replace(rescoring=rescoring)))
        advance(1)
        return result

    def is_out_of_time() -> bool:
        spent = time.monotonic() - started
        # In decodings: the next trial, the held-out test and the reranker.
        reserve = 2 + 2 * len(folders)
        return spent + spent / len(tried) * reserve > budget

    uses_profiles_table = table and table is start.qtable and start.qtable_weight
    weight = start.qtable_weight if uses_profiles_table else _TABLE_WEIGHT
    initial = _tunable_values(start) | {"qtable": weight}
    # Offset the change of prior, so that the first trial aims at the same lengths as `start`.
    initial["stretch"] += (start.prior or fitted_prior).mean - fitted_prior.mean
    ranges = _RANGES | {"qtable": (0, weight if dev_tables else 2.5 * weight)}
    factors = [0] if dev_tables else [0.6, 1.6]
    guesses = [{"qtable": weight * factor} for factor in factors] + _GUESSES
    with progress_bar(_DECODINGS, "decoding", progress) as advance:
        best = maximise(decode_and_rank, ranges, initial, _DECODINGS, seed, guesses, is_out_of_time)
    candidate = next(profile for values, profile in tried if values == best)

    held_out_grader = Grader([pair.target for pair in held_out], target_lang)
    sources = [pair.source for pair in held_out]
    new, old = (translator.variant(each).translate(sources) for each in (candidate, start))
    accepted, p_value = judge_gain(held_out_grader, new, old, seed)
    if dev_tables and candidate.qtable:
        candidate = candidate.replace(qtable=dev_tables.from_all)
    profile = candidate if accepted else start
    if folders:
        # A table that was learned from these lines would make them look too easy.
        unbiased = profile.replace(qtable=None) if dev_tables else profile
        selection = tune_selection(translator, unbiased, folders, dev, held_out, seed)
        profile = profile.replace(selection=selection)
    before, after = held_out_grader(old), held_out_grader(new)
    return Tuning(profile, candidate, accepted, before, after, p_value, len(tried))


def _learn_disjoint_table(
    translator: Translator, train: Sequence[Pair], pairs: Sequence[Pair], progress: bool
) -> QTable:
    """A Q-table from the training pairs whose sources are not in `pairs`, so that the test is fair."""
    dev_sources = {source for source, _ in pairs}
    disjoint = [Pair(*pair) for pair in train if pair[0] not in dev_sources]
    if not disjoint:
        raise PenaltyBeamError("The training pairs have no source that the dev pairs lack.")
    with progress_bar(len(disjoint), "line", progress) as advance:
        return contrast_table(translator, disjoint, advance)


def _or_default(current: object, kind: type[_Scorer]) -> _Scorer:
    return current if isinstance(current, kind) else kind()


def _tunable_values(profile: Profile) -> Values:
    duplicates = _or_default(profile.duplicates, SourceAwareDuplicates)
    length = _or_default(profile.length, SourceAwareLength)
    return {
        "duplicates": duplicates.weight,
        "allowance": duplicates.allowance,
        "length": length.weight,
        "stretch": length.stretch,
        "progress": _or_default(profile.survival, Survival).progress,
        "split_clauses": profile.split_clauses,
    }


def _with_values(profile: Profile, values: Values) -> Profile:
    duplicates = _or_default(profile.duplicates, SourceAwareDuplicates)
    length = _or_default(profile.length, SourceAwareLength)
    return profile.replace(
        duplicates=replace(duplicates, weight=values["duplicates"], allowance=values["allowance"]),
        length=replace(length, weight=values["length"], stretch=values["stretch"]),
        survival=replace(_or_default(profile.survival, Survival), progress=values["progress"]),
        rescoring=_or_default(profile.rescoring, Rescoring),
        retry_factor=max(2, profile.retry_factor),
        split_clauses=values["split_clauses"] >= 0.5,
        qtable_weight=values["qtable"],
    )
