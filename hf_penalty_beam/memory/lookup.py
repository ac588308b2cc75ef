"""Look-ups in a prepared memory, and the scorer that they make of it."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from ..qtable.table import QTable
from ..scorers.source import Source
from ..search.state import Beams, Charge
from ..text.message import Message
from .adapting import Template
from .exact import Match
from .prepared import NearMatch, Prepared, text_ids
from .votes import Votes

_MATCHES = 16
_QTABLE_WEIGHT = 0.8
# The Q-table fades out for a source that is foreign to the memory, unless it has a near match.
_NOVELTY, _SIMILARITY = (0.08, 0.22), (0.25, 0.45)


class Lookup:
    """Earlier `layers` outrank later ones, and `qtable` is that of the last.

    It remembers what it has found, so it serves one call.
    """

    def __init__(self, layers: Sequence[Prepared], qtable: QTable | None) -> None:
        self.layers, self.qtable = layers, qtable
        self._similarities: dict[str, float] = {}

    def exact(self, message: Message) -> Match | None:
        """The same text outranks one with other numbers or placeholders."""
        if not message.text.strip():
            return None
        for layer in self.layers:
            if match := layer.exact.identical(layer.pairs, message):
                return match
        # A pair's text has no codes, so one that the patterns do not know is prose there.
        for codes in dict.fromkeys([message.codes, ()]):
            template = Template.of(message.text, codes)
            for layer in self.layers if template.variables else ():
                if match := layer.exact.adaptable(layer.pairs, message, template):
                    return match
        return None

    def near(self, source: Sequence[int]) -> list[NearMatch]:
        found = list[NearMatch]()
        for layer in self.layers:
            outranked = {match.source.tobytes() for match in found}
            matches = layer.nearest(source, _MATCHES)
            found += [match for match in matches if match.source.tobytes() not in outranked]
        return sorted(found, key=lambda match: -match.similarity)[:_MATCHES]

    def similarity(self, spelling: str) -> float:
        """That of the best near match of a source that was searched, as its tokens spell it."""
        return self._similarities.get(spelling, 0.0)

    def bind(self, source: Source) -> Charge:
        texts = text_ids(source)
        found = list(map(self.near, texts))
        best = [matches[0].similarity if matches else 0.0 for matches in found]
        for ids, similarity in zip(source.ids.tolist(), best, strict=True):
            self._similarities[source.vocabulary.source.join(ids)] = similarity
        charges: list[Charge] = [Votes(source, found).charge] if any(found) else []
        if self.qtable:
            novelty = list(map(self.layers[-1].near.novelty, texts))
            shares = np.interp(novelty, _NOVELTY, (1, 0)), np.interp(best, _SIMILARITY, (0, 1))
            weights = source.widths.new_tensor(_QTABLE_WEIGHT * np.maximum(*shares))
            charges.insert(0, self.qtable.bind(source, weights))

        def charge(beams: Beams, scores: Tensor) -> None:
            for one in charges:
                one(beams, scores)

        return charge
