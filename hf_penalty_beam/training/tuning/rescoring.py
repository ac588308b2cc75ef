"""Choose the weights that rank finished hypotheses, of one model or of several checkpoints."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from ...generation.profile.settings import Profile
from ...generation.scorers.rescoring import Rescoring
from ...generation.scorers.selection import Selection
from ...generation.search.hypothesis import Features
from ...models.loading import load_model
from ...text.pair import Pair
from ...translation.nbest import NBest
from ...translation.translator import Translator
from ...utils.files import StrPath
from ..metrics.scores import Grader, Scores
from ..reranking.choice import LIST_SIZE, LinePool, with_recorded_features
from ..reranking.rerank import distributed_nbest
from .holdout import judge_gain, merit
from .optimiser import CHEAP_TRIALS, Ranges, Values, maximise

_RANGES: Ranges = {
    "coverage": (0, 0.03),
    "shortfall": (0, 2),
    "stretch": (-0.3, 0.2),
    "repeats": (0, 0.3),
    "length_penalty": (0.6, 1.6),
    "fullness": (-0.5, 1.5),
}
_GUESSES: list[Values] = [
    *({"stretch": value} for value in (0, 0.1)),
    *({"fullness": value} for value in (0.2, 0.4, 0.6, 0.8, -0.2)),
]

# BLEU peaks where the output is as long as the references. Test sets differ by about 1%.
_FULL_LENGTH = 0.99
_SELECTION_RANGES: Ranges = {
    "agreement": (0, 8),
    "decay": (0.3, 1),
    "age": (0, 0.1),
    "shortfall": (0, 3),
}


def _length_aware_merit(scores: Scores) -> float:
    """The merit, minus 0.15 for each 1% by which the output is too short.

    BLEU on a dev set is too noisy to show so small a loss, but the length ratio is not.
    """
    return merit(scores) - 15 * max(0, _FULL_LENGTH - scores.length_ratio)


def tune_rescoring(
    profile: Profile, lines: list[NBest], grader: Grader, seed: int
) -> tuple[float, Rescoring]:
    """The best objective value found, and the `Rescoring` weights that give it."""
    start = profile.rescoring or Rescoring()
    lists = [nbest for line in lines for nbest in line.contenders]
    size = max(map(len, lists), default=1)
    padded = [nbest[min(rank, len(nbest) - 1)].features for nbest in lists for rank in range(size)]
    features = Features(*np.array(padded, float).T.reshape(len(Features._fields), -1, size))

    def objective(values: Values) -> float:
        ranks = replace(start, **values).score(features, 1.0).argmax(1)
        chosen = (nbest[rank] for nbest, rank in zip(lists, ranks, strict=True))
        texts = [line.text([next(chosen) for _ in line.hypothesis_lists]) for line in lines]
        return _length_aware_merit(grader(texts))

    ranges = dict(_RANGES)
    if not features.coverage.any():  # The model's attention cannot be read.
        del ranges["coverage"]
    initial = {name: 1.0 if value is None else value for name, value in asdict(start).items()}
    values = maximise(objective, ranges, initial, CHEAP_TRIALS, seed, _GUESSES)
    return objective(values), replace(start, **values)


def tune_selection(
    translator: Translator,
    profile: Profile,
    folders: Sequence[StrPath],
    dev: list[Pair],
    held_out: list[Pair],
    seed: int,
) -> Selection:
    """Tune `Selection` on `dev`, and keep the result only if it is significantly better on `held_out`."""
    sources, device = [pair.source for pair in dev + held_out], str(translator.model.device)

    def decode_checkpoint(folder: StrPath) -> list[NBest]:
        model, settings = load_model(folder, device), with_recorded_features(profile)
        checkpoint = Translator(model, translator.tokenizer, settings, beams=translator.beams)
        return list(distributed_nbest(checkpoint, sources, LIST_SIZE))

    pools = list(map(LinePool, zip(*map(decode_checkpoint, folders), strict=True)))
    grader = Grader([pair.target for pair in dev], profile.target_lang)
    held_out_grader = Grader([pair.target for pair in held_out], profile.target_lang)

    def chosen(values: Values, lines: list[LinePool]) -> list[str]:
        selection = replace(profile.selection, **values)
        weights = selection.weights(profile.rescoring)
        return [line.choose(selection, weights) for line in lines]

    def objective(values: Values) -> float:
        return merit(grader(chosen(values, pools[: len(dev)])))

    initial = asdict(profile.selection)
    best = maximise(objective, _SELECTION_RANGES, initial, CHEAP_TRIALS, seed)
    new, old = (chosen(values, pools[len(dev) :]) for values in (best, initial))
    is_significant = judge_gain(held_out_grader, new, old, seed)[0]
    return replace(profile.selection, **best) if is_significant else profile.selection
