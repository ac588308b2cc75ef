"""Cross-validated Q-tables: no dev line is translated with a table that was learned from it."""

from collections.abc import Sequence

import numpy as np

from ...generation.profile.settings import Profile
from ...generation.qtable.contrast import learn_contrast
from ...generation.qtable.examples import encode_pairs, segment_pairs
from ...generation.qtable.predictions import reference_steps
from ...generation.qtable.states import StateKind
from ...generation.qtable.table import QTable
from ...text.pair import Pair
from ...translation.nbest import NBest
from ...translation.translator import Translator

_FOLDS = 3
# Profiles get shared, so leave out bigram states: they could be chained to recover the text.
_STATE_KINDS = (StateKind.SOURCE, StateKind.SOURCE_SECOND)


class CrossValidatedTables:
    """Q-tables learned from all pairs, from the dev pairs, and from the dev pairs less each fold."""

    def __init__(
        self, translator: Translator, dev: Sequence[Pair], held_out: Sequence[Pair]
    ) -> None:
        self.translator, self.sources = translator, [pair.source for pair in dev]
        numbers = {source: number for number, source in enumerate(dict.fromkeys(self.sources))}
        self.folds = [numbers[source] % _FOLDS for source in self.sources]
        groups = segment_pairs(translator.segmenter, [*dev, *held_out], translator.languages.target)
        encoded = encode_pairs(translator.prompting, groups, "tune")
        chunks = [*reference_steps(translator.model, translator.prompting, encoded, lambda _: None)]
        fold_of = np.array([*self.folds, *[-1] * len(held_out)])

        def table(*left_out: int) -> QTable:
            kept = (steps.select(~np.isin(fold_of[steps.pair], left_out)) for steps in chunks)
            return QTable.from_entries(learn_contrast(kept, _STATE_KINDS), translator.tokenizer)

        self.from_all, self.from_dev = table(), table(-1)
        self.without_fold = [table(-1, fold) for fold in range(_FOLDS)]

    def nbest(self, profile: Profile, size: int) -> list[NBest]:
        """The dev lines' n-best lists under `profile`, each with the table of the other folds."""
        found = []
        for fold, table in enumerate(self.without_fold):
            in_fold = [text for at, text in enumerate(self.sources) if self.folds[at] == fold]
            variant = self.translator.variant(profile.replace(qtable=table))
            found.append(iter(variant.nbest(in_fold, size)))
        return [next(found[fold]) for fold in self.folds]
