"""Choose the weights of the checkpoint reranker."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from ...generation.profile.settings import Profile
from ...generation.scorers.selection import Selection
from ...models.loading import load_model
from ...text.pair import Pair
from ...translation.nbest import NBest
from ...translation.translator import Translator
from ...utils.files import StrPath
from ..metrics.scores import Grader
from ..reranking.choice import LIST_SIZE, LinePool, with_recorded_features
from ..reranking.rerank import distributed_nbest
from .holdout import judge_gain, merit
from .optimiser import CHEAP_TRIALS, Ranges, Values, maximise

_RANGES: Ranges = {"agreement": (0, 8), "decay": (0.3, 1), "age": (0, 0.1), "shortfall": (0, 3)}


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
    best = maximise(objective, _RANGES, initial, CHEAP_TRIALS, seed)
    new, old = (chosen(values, pools[len(dev) :]) for values in (best, initial))
    is_significant = judge_gain(held_out_grader, new, old, seed)[0]
    return replace(profile.selection, **best) if is_significant else profile.selection
