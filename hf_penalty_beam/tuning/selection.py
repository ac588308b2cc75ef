"""Choose the weights of the checkpoint reranker."""

from collections.abc import Sequence
from dataclasses import replace

from ..corpus import Pair
from ..files import Location
from ..metrics import Scorer
from ..profile import Profile
from ..reranking.choice import CANDIDATES, pools, with_evidence
from ..translation.loading import load_model
from ..translation.translator import Translator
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
) -> Profile:
    sources, device = [pair.source for pair in dev + held], str(translator.model.device)
    by_checkpoint = [
        Translator(
            load_model(folder, device),
            translator.tokenizer,
            with_evidence(profile),
            beams=translator.beams,
        ).draft(sources, CANDIDATES)
        for folder in folders
    ]
    lines = [(drafts[-1], pools(drafts)) for drafts in zip(*by_checkpoint, strict=True)]
    scorer, judge = (Scorer([p.target for p in some], profile.target_lang) for some in (dev, held))

    def selected(values: Values, part: slice) -> list[str]:
        selection = replace(profile.selection, **values)
        return [
            draft.text([pool.choose(selection) for pool in some]) for draft, some in lines[part]
        ]

    first = {name: getattr(profile.selection, name) for name in _SELECTION}
    tuning, judging = slice(len(dev)), slice(len(dev), None)
    best = maximise(
        lambda v: merit(scorer(selected(v, tuning))), _SELECTION, first, CHEAP_TRIALS, seed
    )
    new, old = (judge.table(selected(values, judging)) for values in (best, first))
    if not judge_gain(judge, new, old, seed)[0]:
        return profile
    return profile.replace(selection=replace(profile.selection, **best))
