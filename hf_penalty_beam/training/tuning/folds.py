"""Q-tables learned from a dev set, such that no line is translated with a table that has seen it."""

from collections.abc import Sequence

import numpy as np

from ...generation.profile.settings import Profile
from ...generation.qtable.contrast import contrasts
from ...generation.qtable.examples import encode_pairs, segment_pairs
from ...generation.qtable.expectation import reference_steps
from ...generation.qtable.states import Kind
from ...generation.qtable.table import QTable
from ...text.pair import Pair
from ...translation.nbest import NBest
from ...translation.translator import Translator

_FOLDS = 3
# Pairs of neighbouring tokens could be chained into the text, and a profile gets shared.
_KINDS = (Kind.READ, Kind.READ_SECOND)


class FoldedTables:
    def __init__(self, translator: Translator, dev: Sequence[Pair], held: Sequence[Pair]) -> None:
        self.translator, self.sources = translator, [pair.source for pair in dev]
        numbers = {source: number for number, source in enumerate(dict.fromkeys(self.sources))}
        self.folds = [numbers[source] % _FOLDS for source in self.sources]
        groups = segment_pairs(translator.segmenter, [*dev, *held], translator.languages.target)
        encoded = encode_pairs(translator.prompting, groups, "tune")
        chunks = list(
            reference_steps(translator.model, translator.prompting, encoded, lambda _: None)
        )
        fold_of = np.array([*self.folds, *[-1] * len(held)])

        def table(*left_out: int) -> QTable:
            kept = (steps.select(~np.isin(fold_of[steps.pair], left_out)) for steps in chunks)
            return QTable.from_entries(contrasts(kept, _KINDS), translator.tokenizer)

        self.of_all, self.of_dev = table(), table(-1)
        self.by_fold = [table(-1, fold) for fold in range(_FOLDS)]

    def nbest(self, profile: Profile, size: int) -> list[NBest]:
        """The dev lines' n-best lists under `profile`, each with the table of the other folds."""
        found = []
        for fold, table in enumerate(self.by_fold):
            own = [source for source, f in zip(self.sources, self.folds, strict=True) if f == fold]
            variant = self.translator.variant(profile.replace(qtable=table))
            found.append(iter(variant.nbest(own, size)))
        return [next(found[fold]) for fold in self.folds]
