"""Choose the weights of the checkpoint reranker."""

from collections.abc import Sequence
from dataclasses import replace

from ...generation.profile.settings import Profile
from ...generation.scorers.selection import Selection
from ...models.loading import load_model
from ...text.pair import Pair
from ...translation.nbest import NBest
from ...translation.translator import Translator
from ...utils.files import Location
from ..metrics.scores import Grader
from ..reranking.choice import LIST_SIZE, pools, with_features
from ..reranking.rerank import nbest_of
from .holdout import judge_gain, merit
from .optimiser import CHEAP_TRIALS, Ranges, Values, maximise

_SELECTION: Ranges = {"agreement": (0, 8), "decay": (0.3, 1), "age": (0, 0.1), "shortfall": (0, 3)}


def tune_selection(
    translator: Translator,
    profile: Profile,
    folders: Sequence[Location],
    dev: list[Pair],
    held: list[Pair],
    seed: int,
) -> Selection:
    sources, device = [pair.source for pair in dev + held], str(translator.model.device)

    def lines(folder: Location) -> list[NBest]:
        model, settings = load_model(folder, device), with_features(profile)
        one = Translator(model, translator.tokenizer, settings, beams=translator.beams)
        return list(nbest_of(one, sources, LIST_SIZE))

    pooled = [(some[-1], pools(some)) for some in zip(*map(lines, folders), strict=True)]
    grader, judge = (Grader([p.target for p in some], profile.target_lang) for some in (dev, held))

    def selected(values: Values, part: slice) -> list[str]:
        selection = replace(profile.selection, **values)
        weights = selection.weights(profile.rescoring)
        return [
            line.text([pool.choose(selection, weights) for pool in some])
            for line, some in pooled[part]
        ]

    first = {name: getattr(profile.selection, name) for name in _SELECTION}
    tuning, judging = slice(len(dev)), slice(len(dev), None)
    best = maximise(
        lambda v: merit(grader(selected(v, tuning))), _SELECTION, first, CHEAP_TRIALS, seed
    )
    new, old = (judge.table(selected(values, judging)) for values in (best, first))
    is_real = judge_gain(judge, new, old, seed)[0]
    return replace(profile.selection, **best) if is_real else profile.selection
