"""Find exact and fuzzy matches in an indexed memory, and steer the search with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ...generation.qtable.table import QTable
from ...generation.scorers.request import Request
from ...generation.scorers.source import Source
from ...generation.search.hypothesis import Hypothesis
from ...generation.search.state import Beams, Charge
from ...models.prompts import Prompting
from ...models.vocabulary import vocabulary_of
from ...text.masking import PLACEHOLDER_NAME
from ...text.message import Message
from ...text.pair import Pair
from ...utils.deferred import Tensor
from ...utils.languages import Languages
from ...utils.progress import ProgressCallback
from .adapting import digit_runs
from .exact import ExactMatch, find_exact
from .indexed_pairs import FuzzyMatch, IndexedPairs, text_ids

if TYPE_CHECKING:
    from ...models.runtime.decoder import Network
    from .meaning_guard import Search

_MAX_MATCHES = 16
_QTABLE_WEIGHT = 0.8
# The Q-table's weight falls to 0 over this range of novelty (a source unlike the memory's text),
# and rises again over this range of the best fuzzy match's similarity.
_NOVELTY, _SIMILARITY = (0.08, 0.22), (0.25, 0.45)


@dataclass(frozen=True, eq=False)
class MatchFinder:
    """Earlier `layers` outrank later ones."""

    layers: Sequence[IndexedPairs]
    languages: Languages

    def exact(self, message: Message) -> ExactMatch | None:
        layers = [(layer.exact, layer.pairs) for layer in self.layers]
        return find_exact(layers, message, self.languages)

    def fuzzy(self, source: Sequence[int]) -> list[FuzzyMatch]:
        """The fuzzy matches of a source's token ids, most similar first."""
        found = list[FuzzyMatch]()
        for layer in self.layers:
            outranked = {match.source.tobytes() for match in found}
            matches = layer.nearest(source, _MAX_MATCHES)
            found += [match for match in matches if match.source.tobytes() not in outranked]
        return sorted(found, key=lambda match: -match.similarity)[:_MAX_MATCHES]

    def pairs_used(self, request: Request) -> list[Pair]:
        """The stored pairs that steered a decoded request most, best first."""
        return list(dict.fromkeys(one.pair for one in request.matches if one.steers and one.pair))


@dataclass(frozen=True, eq=False)
class MemoryLookup(MatchFinder):
    """A `Scorer` too. `qtable` was learned from the last layer."""

    qtable: QTable | None
    network: "Network"
    prompting: Prompting

    def decode(
        self, requests: Sequence[Request], search: "Search", done: ProgressCallback
    ) -> tuple[list[Request], list[list[Hypothesis]]]:
        """Attach fuzzy matches to the requests, and `search`, which must have `self` as a scorer."""
        from .meaning_guard import MeaningGuard

        requests = [replace(one, matches=self._matches(one)) for one in requests]
        guard = MeaningGuard(self.network, vocabulary_of(self.prompting.tokenizer), search)
        return guard.decode(requests, done)

    def _matches(self, request: Request) -> tuple[FuzzyMatch, ...]:
        vocabulary, numbers = vocabulary_of(self.prompting.tokenizer), _numbers(request.text)

        def is_usable(match: FuzzyMatch) -> bool:
            """A converted number in a target, as in `5 miles (8 km)`, is wrong for a new number."""
            if match.similarity < _SIMILARITY[0]:
                return True
            old = _numbers(vocabulary.source.join(match.source.tolist()))
            return old <= numbers or _numbers(vocabulary.target.join(match.target.tolist())) <= old

        found = () if request.ignores_memory else self.fuzzy(text_ids(request, vocabulary.source))
        return tuple(filter(is_usable, found))

    def bind(self, source: Source) -> Charge:
        from .votes import Votes

        found = [() if one.ignores_memory else one.matches for one in source.requests]
        charges: list[Charge] = [Votes(source, found).charge] if any(found) else []
        if self.qtable:
            table, index = source.vocabulary.source, self.layers[-1].fuzzy
            novelty = index.novelty([text_ids(one, table) for one in source.requests])
            best = [matches[0].similarity if matches else 0.0 for matches in found]
            shares = np.interp(novelty, _NOVELTY, (1, 0)), np.interp(best, _SIMILARITY, (0, 1))
            weights = np.maximum(*shares) * [not one.ignores_memory for one in source.requests]
            if weights.any():
                on_device = source.is_text.float().new_tensor(_QTABLE_WEIGHT * weights)
                charges.insert(0, self.qtable.bind(source, on_device))

        def charge(beams: Beams, scores: Tensor) -> None:
            for one in charges:
                one(beams, scores)

        return charge


def _numbers(text: str) -> set[str]:
    """The runs of digits outside the names of placeholders."""
    return set(digit_runs(PLACEHOLDER_NAME.sub("", text)))
