"""Look-ups in a prepared memory, and the scorer that they make of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from ...generation.qtable.table import QTable
from ...generation.scorers.request import Request
from ...generation.scorers.source import Source
from ...generation.search.hypothesis import Hypothesis
from ...generation.search.state import Beams, Charge
from ...models.prompts import Prompting
from ...models.vocabulary import vocabulary_of
from ...text.masking import NAME
from ...text.message import Message
from ...text.pair import Pair
from ...utils.progress import Progress
from .adapting import figures
from .exact import Match, find_exact
from .meaning import Guard, Search
from .prepared import FuzzyMatch, Prepared, text_ids
from .votes import Votes

_MATCHES = 16
_QTABLE_WEIGHT = 0.8
# The Q-table fades out for a source that is foreign to the memory, unless it has a fuzzy match.
_NOVELTY, _SIMILARITY = (0.08, 0.22), (0.25, 0.45)


@dataclass(frozen=True, eq=False)
class Lookup:
    """Earlier `layers` outrank later ones, and `qtable` is that of the last."""

    layers: Sequence[Prepared]
    qtable: QTable | None
    model: Any
    prompting: Prompting

    def exact(self, message: Message) -> Match | None:
        layers = [(layer.exact, layer.pairs) for layer in self.layers]
        return find_exact(layers, message, self.prompting.languages)

    def fuzzy(self, source: Sequence[int]) -> list[FuzzyMatch]:
        """The most similar first."""
        found = list[FuzzyMatch]()
        for layer in self.layers:
            outranked = {match.source.tobytes() for match in found}
            matches = layer.nearest(source, _MATCHES)
            found += [match for match in matches if match.source.tobytes() not in outranked]
        return sorted(found, key=lambda match: -match.similarity)[:_MATCHES]

    def decode(
        self, requests: Sequence[Request], search: Search, done: Progress
    ) -> tuple[list[Request], list[list[Hypothesis]]]:
        """The requests with their fuzzy matches, and their hypotheses. `search` has this as a scorer."""
        requests = [replace(one, matches=self._matches(one)) for one in requests]
        return Guard(self.model, vocabulary_of(self.prompting.tokenizer), search).decode(
            requests, done
        )

    def _matches(self, request: Request) -> tuple[FuzzyMatch, ...]:
        vocabulary, numbers = vocabulary_of(self.prompting.tokenizer), _figures(request.text)

        def is_usable(match: FuzzyMatch) -> bool:
            """A figure of the target's own, as in `5 miles (8 km)`, goes with the old number only."""
            if match.similarity < _SIMILARITY[0]:
                return True
            old = _figures(vocabulary.source.join(match.source.tolist()))
            return old <= numbers or _figures(vocabulary.target.join(match.target.tolist())) <= old

        found = () if request.unaided else self.fuzzy(text_ids(request, vocabulary.source))
        return tuple(filter(is_usable, found))

    def steering(self, request: Request) -> list[Pair]:
        """The stored pairs that steered a decoded request most, best first."""
        return list(dict.fromkeys(one.pair for one in request.matches if one.steers and one.pair))

    def bind(self, source: Source) -> Charge:
        found = [() if one.unaided else one.matches for one in source.requests]
        charges: list[Charge] = [Votes(source, found).charge] if any(found) else []
        if self.qtable:
            table, index = source.vocabulary.source, self.layers[-1].fuzzy
            novelty = index.novelty([text_ids(one, table) for one in source.requests])
            best = [matches[0].similarity if matches else 0.0 for matches in found]
            shares = np.interp(novelty, _NOVELTY, (1, 0)), np.interp(best, _SIMILARITY, (0, 1))
            weights = np.maximum(*shares) * [not one.unaided for one in source.requests]
            if weights.any():
                on_device = source.is_text.float().new_tensor(_QTABLE_WEIGHT * weights)
                charges.insert(0, self.qtable.bind(source, on_device))

        def charge(beams: Beams, scores: Tensor) -> None:
            for one in charges:
                one(beams, scores)

        return charge


def _figures(text: str) -> set[str]:
    return set(figures(NAME.sub("", text)))
